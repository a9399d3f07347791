//! A session socket to another replica, opened with a client's own handshake.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use futures_util::{SinkExt, Stream, StreamExt};
use http::StatusCode;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::session::{FromClient, FromGateway, Message};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::{self, Message as Wire};

use super::Client;
use super::inbound::{Inbound, Over};
use crate::edge::socket::{self, CLOSE_WAIT, Socket};
use crate::features::terminals::to_wire;
use crate::replicas::directory::{MAX_ANSWER, Missing};

/// How many heartbeats a peer may miss.
const MISSED_HEARTBEATS: u32 = 3;
/// The least time that a peer is given, however short the heartbeat.
const LEAST_PATIENCE: Duration = Duration::from_secs(9);

impl Client {
    /// Carries `frames` to the replica called `name`, and all its answers back.
    /// What is queued when the client leaves is still delivered.
    pub(super) async fn carry(self: Arc<Self>, name: String, mut frames: mpsc::Receiver<Message>) {
        let (mut sink, mut source) = match self.open(&name).await {
            Ok(socket) => socket.split(),
            Err(failure) => {
                return self
                    .tell(Inbound::Over(name, Over::Unserved(failure)))
                    .await;
            }
        };
        let writing = async {
            while let Some(frame) = frames.recv().await
                && sink.send(to_wire(frame)).await.is_ok()
            {}
            // Its last words may still be on their way.
            (_, ()) = tokio::join!(timeout(CLOSE_WAIT, sink.close()), sleep(CLOSE_WAIT));
        };
        let reading = async {
            loop {
                match self.next(&mut source).await {
                    None => return Over::Broken,
                    Some(Inbound::Frame(FromGateway::SignedOut { .. })) => return Over::SignedOut,
                    Some(inbound) => self.tell(inbound).await,
                }
            }
        };
        let over = tokio::select! {
            over = reading => over,
            () = writing => Over::Broken,
        };
        self.tell(Inbound::Over(name, over)).await;
    }

    /// A socket whose caller the replica has judged for itself, and welcomed.
    async fn open(&self, name: &str) -> Result<Socket, Failure> {
        let directory = &self.replicas.directory;
        let lost = |it: Missing| directory.failure(name, it, "this shell");
        directory.find(name).await.map_err(lost)?;
        let reply = timeout(
            self.patience(),
            directory.send(name, &self.arrival, Body::empty()),
        )
        .await;
        let reply = reply.unwrap_or(Err(Missing::Silent)).map_err(lost)?;
        if reply.status() != StatusCode::SWITCHING_PROTOCOLS {
            let status = reply.status();
            let message = format!(
                "the gateway replica that holds this shell answered {status}; its settings may differ"
            );
            return Err(Failure::gateway(Refusal::ReplicaLost, message));
        }
        let upgraded = hyper::upgrade::on(reply)
            .await
            .map_err(|_| lost(Missing::Silent))?;
        let mut socket = socket::wrap(upgraded, Role::Client, MAX_ANSWER).await;
        // If it fails, a refusal may already be waiting.
        let hello = FromClient::Hello(self.hello.clone());
        socket.send(to_wire(hello.into())).await.ok();
        match self.next(&mut socket).await {
            Some(Inbound::Frame(FromGateway::Welcome(welcome))) => {
                if let Some(seconds) = welcome.locked_seconds {
                    self.tell(Inbound::Frame(FromGateway::Locked { seconds }))
                        .await;
                }
                Ok(socket)
            }
            Some(Inbound::Frame(FromGateway::Refused(failure))) => Err(failure),
            _ => Err(lost(Missing::Silent)),
        }
    }

    /// The next message that is more than a sign of life, unless the socket is dead.
    async fn next(
        &self,
        source: &mut (impl Stream<Item = tungstenite::Result<Wire>> + Unpin),
    ) -> Option<Inbound> {
        loop {
            match timeout(self.patience(), source.next()).await.ok()??.ok()? {
                Wire::Text(text) => match serde_json::from_str(&text) {
                    Ok(FromGateway::Heartbeat) => {}
                    Ok(frame) => return Some(Inbound::Frame(frame)),
                    // A newer replica's frame, which the client may know.
                    Err(_) => return Some(Inbound::Other(Message::Text(text.to_string()))),
                },
                Wire::Binary(bytes) => return Some(Inbound::Other(Message::Binary(bytes.into()))),
                _ => {}
            }
        }
    }

    fn patience(&self) -> Duration {
        (self.replicas.terminals.limits.heartbeat * MISSED_HEARTBEATS).max(LEAST_PATIENCE)
    }
}
