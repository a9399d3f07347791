//! A command in a container, or an attach to one: the only reader of the
//! channel protocol.

use bytes::Bytes;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use porthole_protocol::channel::{Incoming, KEEP_ALIVE, Outcome, V4, V5};
use porthole_protocol::failure::{Failure, MAX_BODY};
use tokio_tungstenite::tungstenite::Message;

use crate::api::Api;
use crate::socket::{Socket, cluster_too_long};

/// An open exec. Its directions can run in different tasks, so that input
/// never waits behind output.
pub struct Exec {
    /// The way to the process.
    pub input: Input,
    /// The way from it.
    pub output: Output,
    /// Whether it speaks v5, where a success proves nothing.
    pub v5: bool,
}

/// What is sent to a process. Once a send has failed, the output says why.
pub struct Input(SplitSink<Socket, Message>);

/// What comes from a process.
pub struct Output {
    messages: SplitStream<Socket>,
    status: Vec<u8>,
}

/// One message from the cluster.
pub enum Received {
    /// Output.
    Stdout(Bytes),
    /// Error output.
    Stderr(Bytes),
    /// The answer to the ping with this number.
    Pong(u64),
    /// Only a sign of life.
    Other,
    /// The stream is over, with this status if a whole one came.
    End(Option<Outcome>),
}

impl Api<'_> {
    /// Opens the exec or attach at `path`. v5 is offered only where v4 is
    /// refused, since it reports a dead node as success.
    pub async fn exec(self, path: &str) -> Result<Exec, Failure> {
        match self.exec_offering(path, &[V4]).await {
            // This is how the server says that no subprotocol is shared.
            Err(Failure::Cluster { status: 403, body }) if body.is_empty() => {
                self.exec_offering(path, &[V5]).await
            }
            opened => opened,
        }
    }

    /// The same, with just these `protocols`.
    pub async fn exec_offering(self, path: &str, protocols: &[&str]) -> Result<Exec, Failure> {
        let (socket, protocol) = self.socket(path, protocols).await?;
        let ((sink, messages), status) = (socket.split(), Vec::new());
        Ok(Exec {
            input: Input(sink),
            output: Output { messages, status },
            v5: protocol == V5,
        })
    }
}

impl Exec {
    /// The start of all that a short command prints, and how it ended.
    pub async fn finish(mut self) -> Result<(Vec<u8>, Option<Outcome>), Failure> {
        let mut printed = Vec::new();
        while printed.len() < MAX_BODY {
            match self.output.next().await? {
                Received::Stdout(bytes) | Received::Stderr(bytes) => printed.extend(bytes),
                Received::End(outcome) => return Ok((printed, outcome)),
                Received::Pong(_) | Received::Other => {}
            }
        }
        Ok((printed, None))
    }
}

impl Input {
    /// Sends one message of the channel protocol, and says whether it left.
    pub async fn send(&mut self, message: Vec<u8>) -> bool {
        self.0.send(Message::binary(message)).await.is_ok()
    }

    /// Sends a ping with this `number`, and empty input: only a ping is
    /// answered, and only data resets the cluster's idle timers.
    pub async fn keep_alive(&mut self, number: u64) -> bool {
        let ping = Message::Ping(number.to_be_bytes().to_vec().into());
        self.send(KEEP_ALIVE.into()).await && self.0.send(ping).await.is_ok()
    }
}

impl Output {
    /// The next message. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Received, Failure> {
        let message = match self.messages.next().await {
            Some(Ok(Message::Binary(message))) => message,
            Some(Ok(Message::Pong(number))) => {
                return Ok(Received::Pong(
                    number[..].try_into().map_or(0, u64::from_be_bytes),
                ));
            }
            Some(Err(error)) if let Some(message) = cluster_too_long(&error) => {
                return Err(Failure::Lost { message });
            }
            Some(Ok(Message::Close(_)) | Err(_)) | None => {
                return Ok(Received::End(Outcome::parse(&self.status)));
            }
            Some(Ok(_)) => return Ok(Received::Other),
        };
        Ok(match Incoming::parse(&message) {
            Incoming::Stdout(bytes) => Received::Stdout(message.slice_ref(bytes)),
            Incoming::Stderr(bytes) => Received::Stderr(message.slice_ref(bytes)),
            Incoming::Status(part) => {
                self.status
                    .extend(part.iter().take(MAX_BODY - self.status.len()));
                Received::Other
            }
            Incoming::Nothing => Received::Other,
        })
    }
}
