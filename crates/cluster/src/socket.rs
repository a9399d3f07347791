//! WebSockets on upgraded connections.

use std::time::Duration;

use futures_util::StreamExt;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Error;
use tokio_tungstenite::tungstenite::error::CapacityError;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

/// An open WebSocket, to a caller or to a cluster.
pub type Socket = WebSocketStream<TokioIo<Upgraded>>;

/// How long a peer may take to answer a close.
pub const CLOSE_WAIT: Duration = Duration::from_secs(3);

/// Speaks WebSocket on an upgraded connection, taking messages of up to
/// `max_message` bytes.
pub async fn wrap(upgraded: Upgraded, role: Role, max_message: usize) -> Socket {
    // The default buffers would cost every idle socket 128 KiB.
    let config = WebSocketConfig::default()
        .read_buffer_size(16 * 1024)
        .write_buffer_size(0)
        // A peer that pings and never reads would grow it without end. It
        // must hold the longest message that is sent, which is relayed input.
        .max_write_buffer_size(if role == Role::Client {
            33 << 20
        } else {
            2 << 20
        })
        .max_message_size(Some(max_message))
        .max_frame_size(Some(max_message));
    WebSocketStream::from_raw_socket(TokioIo::new(upgraded), role, Some(config)).await
}

/// Closes `socket`, and waits a little for the peer's answer. Dropping it with
/// input unread would reset the connection and could lose the last messages.
pub async fn close(mut socket: Socket) {
    let closing = async {
        socket.close(None).await.ok();
        while let Some(Ok(_)) = socket.next().await {}
    };
    tokio::time::timeout(CLOSE_WAIT, closing).await.ok();
}

/// Why a cluster's socket was given up, if `error` is a message past its limit.
pub fn cluster_too_long(error: &Error) -> Option<String> {
    let most = passed_limit(error)?;
    Some(format!(
        "the cluster sent a message longer than the {most} bytes that the gateway takes"
    ))
}

/// The limit on messages, if `error` is one past it.
pub fn passed_limit(error: &Error) -> Option<usize> {
    match error {
        Error::Capacity(CapacityError::MessageTooLong { max_size, .. }) => Some(*max_size),
        _ => None,
    }
}
