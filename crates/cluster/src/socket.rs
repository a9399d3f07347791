//! WebSockets on upgraded connections.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::{Sink, SinkExt, Stream, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::error::CapacityError;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

/// How long a peer may take to answer a close.
pub const CLOSE_WAIT: Duration = Duration::from_secs(3);
/// How many pings a peer may send while it reads nothing. Each one's answer has to be held.
const UNREAD_PONGS: u32 = 500;

/// An open WebSocket, to a caller or to a cluster.
pub struct Socket<Io = TokioIo<Upgraded>> {
    messages: WebSocketStream<Io>,
    unread_pongs: u32,
}

impl<Io: AsyncRead + AsyncWrite + Unpin> Socket<Io> {
    /// Speaks WebSocket on `io`, taking messages of up to `max_message` bytes.
    pub async fn new(io: Io, role: Role, max_message: usize) -> Self {
        // The default buffers would cost every idle socket 128 KiB.
        let config = WebSocketConfig::default()
            .read_buffer_size(16 * 1024)
            .write_buffer_size(0)
            .max_message_size(Some(max_message))
            .max_frame_size(Some(max_message));
        Self {
            messages: WebSocketStream::from_raw_socket(io, role, Some(config)).await,
            unread_pongs: 0,
        }
    }
}

impl<Io: AsyncRead + AsyncWrite + Unpin> Stream for Socket<Io> {
    type Item = Result<Message, Error>;

    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<Option<Self::Item>> {
        let next = ready!(self.messages.poll_next_unpin(task));
        if let Some(Ok(Message::Ping(_))) = next {
            let is_stalled = self.messages.poll_flush_unpin(task).is_pending();
            self.unread_pongs = if is_stalled { self.unread_pongs + 1 } else { 0 };
            if self.unread_pongs > UNREAD_PONGS {
                let why = std::io::Error::other("the peer pings, and reads nothing");
                return Poll::Ready(Some(Err(why.into())));
            }
        }
        Poll::Ready(next)
    }
}

impl<Io: AsyncRead + AsyncWrite + Unpin> Sink<Message> for Socket<Io> {
    type Error = Error;

    fn poll_ready(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<Result<(), Error>> {
        self.messages.poll_ready_unpin(task)
    }

    fn start_send(mut self: Pin<&mut Self>, message: Message) -> Result<(), Error> {
        self.messages.start_send_unpin(message)
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<Result<(), Error>> {
        self.messages.poll_flush_unpin(task)
    }

    fn poll_close(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<Result<(), Error>> {
        self.messages.poll_close_unpin(task)
    }
}

/// [`Socket::new`] on an upgraded connection.
pub async fn wrap(upgraded: Upgraded, role: Role, max_message: usize) -> Socket {
    Socket::new(TokioIo::new(upgraded), role, max_message).await
}

/// Closes `socket`, and waits a little for the peer's answer. Dropping it with
/// input unread would reset the connection and could lose the last messages.
pub async fn close(mut socket: Socket) {
    let closing = async {
        socket.messages.close(None).await.ok();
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

#[cfg(test)]
#[tokio::test]
async fn a_peer_that_pings_and_reads_nothing_is_given_up() {
    use tokio::io::AsyncWriteExt;
    let (near, mut far) = tokio::io::duplex(256);
    let socket = Socket::new(near, Role::Server, 1024).await;
    let pinging = async { while far.write_all(&[0x89, 0x80, 0, 0, 0, 0]).await.is_ok() {} };
    let taken = socket
        .take(10_000)
        .take_while(|it| std::future::ready(it.is_ok()));
    let ((), taken) = tokio::join!(pinging, taken.count());
    assert!((500..1000).contains(&taken), "{taken}");
}
