//! The channel protocols over WebSocket, which the API server passes through unchanged.

use anyhow::{Result, bail};
use futures_util::{SinkExt, Stream, StreamExt};
use hyper::StatusCode;
use hyper::header::{
    HeaderMap, HeaderValue, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL,
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::routes::{Refusal, header_list};
use super::streams::{CommandStreams, Input, LINGER, Outgoing};
use crate::runtime::stdio::{Output, WantedStreams};

const V4: &str = "v4.channel.k8s.io";
const V5: &str = "v5.channel.k8s.io";
const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;
const RESIZE: u8 = 4;
const CLOSE: u8 = 255;
/// The limit of the Go library that real runtimes use.
const MAX_MESSAGE: usize = 32 << 20;
const READ_BUFFER: usize = 16 * 1024;

/// Picks the first protocol on offer that the node speaks, and completes the `reply`.
pub fn negotiate(
    request: &HeaderMap,
    reply: &mut HeaderMap,
    speaks_v5: bool,
) -> Result<&'static str, Refusal> {
    let key = request.get(SEC_WEBSOCKET_KEY).ok_or_else(|| {
        Refusal(
            StatusCode::BAD_REQUEST,
            "mismatch challenge/response".into(),
        )
    })?;
    let protocol = header_list(request, "sec-websocket-protocol")
        .find_map(|offer| match offer {
            V4 => Some(V4),
            V5 if speaks_v5 => Some(V5),
            _ => None,
        })
        .ok_or(Refusal(StatusCode::FORBIDDEN, String::new()))?;
    let accept = derive_accept_key(key.as_bytes())
        .try_into()
        .expect("base64 is a valid header value");
    reply.insert(SEC_WEBSOCKET_ACCEPT, accept);
    reply.insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(protocol));
    Ok(protocol)
}

/// Carries the streams until the command or the connection ends.
pub async fn serve(
    socket: impl AsyncRead + AsyncWrite + Unpin,
    protocol: &str,
    wanted: WantedStreams,
    command_streams: CommandStreams,
) -> Result<()> {
    let CommandStreams {
        connected,
        input,
        mut outgoing,
    } = command_streams;
    let config = WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER)
        .max_frame_size(Some(MAX_MESSAGE))
        .max_message_size(Some(MAX_MESSAGE));
    let (mut sink, stream) = WebSocketStream::from_raw_socket(socket, Role::Server, Some(config))
        .await
        .split();
    let _ = connected.send(());
    let send = async {
        let message = |channel: u8, data: &[u8]| Message::binary([&[channel], data].concat());
        // An empty message on the lowest writable channel says that the streams are open.
        let lowest = if wanted.stdout {
            STDOUT
        } else if wanted.stderr {
            STDERR
        } else {
            STATUS
        };
        sink.send(message(lowest, &[])).await?;
        while let Some(next) = outgoing.recv().await {
            let next = match next {
                Outgoing::Output(Output::Stdout(data)) if wanted.stdout => message(STDOUT, &data),
                Outgoing::Output(Output::Stderr(data)) if wanted.stderr => message(STDERR, &data),
                Outgoing::Output(_) => continue,
                Outgoing::Status(status) => message(STATUS, status.to_string().as_bytes()),
            };
            sink.send(next).await?;
        }
        sink.send(Message::Close(Some(CloseFrame {
            code: CloseCode::Normal,
            reason: "".into(),
        })))
        .await?;
        tokio::time::sleep(LINGER).await;
        Ok(())
    };
    tokio::select! {
        outcome = send => outcome,
        outcome = receive(stream, protocol, wanted, input) => outcome,
    }
}

async fn receive(
    mut stream: impl Stream<Item = Result<Message, Error>> + Unpin,
    protocol: &str,
    wanted: WantedStreams,
    mut input: Input,
) -> Result<()> {
    while let Some(message) = stream.next().await {
        let message @ (Message::Binary(_) | Message::Text(_)) = message? else {
            continue;
        };
        let data = message.into_data();
        match data[..] {
            [STDIN, _, ..] if wanted.stdin => input.stdin(data.slice(1..)).await,
            [RESIZE, ..] => input.resize(&data[1..]),
            [CLOSE, STDIN] if protocol == V5 => input.close_stdin(),
            [CLOSE, STDOUT..=RESIZE] => {}
            [CLOSE, ..] if protocol == V5 => bail!("a close message must name one channel"),
            _ => {}
        }
    }
    Ok(())
}
