//! Session sockets to other replicas, opened with a client's own handshake.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use futures_util::future::join_all;
use futures_util::{SinkExt, Stream, StreamExt};
use http::StatusCode;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::session::{FromClient, FromGateway, Hello, Message, Welcome};
use tokio::sync::{Notify, mpsc};
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::{self, Message as Wire};

use crate::ids::random_text;
use crate::peers::{Arrival, Missing, Peer, Peers, Question};
use crate::sessions::connection::to_wire;
use crate::sessions::sign_in_key;
use crate::socket::{self, CLOSE_WAIT, Socket};

/// The longest message from a peer, which is a list of sessions.
const MAX_MESSAGE: usize = 2 << 20;

/// What the tasks of a relay tell it.
pub enum News {
    /// A control frame for the client.
    Frame(FromGateway),
    /// Any other message for the client.
    Other(Message),
    /// The leg to the replica with this name is over.
    Over(String, Over),
    /// The peers have signed out. This many processes may remain, if all answered.
    SignedOut(Option<u32>),
}

/// How a leg ended.
pub enum Over {
    /// It carried nothing, for this reason.
    Unserved(Failure),
    /// It broke, or its replica is stopping.
    Broken,
    /// Its sign-in has signed out.
    SignedOut,
}

/// All that it takes to speak for one client's socket.
pub struct Envoy {
    /// The other replicas.
    pub peers: Arc<Peers>,
    /// The socket's handshake.
    pub arrival: Arrival,
    /// Its hello.
    pub hello: Hello,
    /// How long a peer may stay silent.
    pub patience: Duration,
    /// Where the relay looks for news.
    pub news: mpsc::Sender<News>,
    /// Has it look.
    pub wake: Arc<Notify>,
}

impl Envoy {
    /// Waits until the relay has room for `news`, or is gone.
    pub async fn tell(&self, news: News) {
        self.news.send(news).await.ok();
        self.wake.notify_one();
    }

    /// Carries `frames` to the replica called `name`, and all its answers back.
    /// What is queued when the client leaves is still delivered.
    pub async fn carry(&self, name: &str, mut frames: mpsc::Receiver<Message>) -> Over {
        let opening = async {
            let peer = self.peers.find(name).await.map_err(lost)?;
            self.open(&peer, self.hello.clone()).await
        };
        let (socket, welcome) = match opening.await {
            Ok(opened) => opened,
            Err(failure) => return Over::Unserved(failure),
        };
        if let Some(seconds) = welcome.locked_seconds {
            self.tell(News::Frame(FromGateway::Locked { seconds }))
                .await;
        }
        let (mut sink, mut source) = socket.split();
        let writing = async {
            while let Some(frame) = frames.recv().await
                && sink.send(to_wire(frame)).await.is_ok()
            {}
            // Its last words may still be on their way.
            let (closing, waiting) = (timeout(CLOSE_WAIT, sink.close()), sleep(CLOSE_WAIT));
            (_, ()) = tokio::join!(closing, waiting);
        };
        let reading = async {
            loop {
                match self.next(&mut source).await {
                    None => return Over::Broken,
                    Some(News::Frame(FromGateway::SignedOut { .. })) => return Over::SignedOut,
                    Some(news) => self.tell(news).await,
                }
            }
        };
        tokio::select! {
            over = reading => over,
            () = writing => Over::Broken,
        }
    }

    /// Sends `frame` to each replica that knows the sign-in, and gives what `pick`
    /// makes of their answers, and whether every replica was heard.
    pub async fn ask_all<T>(
        &self,
        frame: FromClient,
        pick: fn(FromGateway) -> Option<T>,
    ) -> (Vec<T>, bool) {
        let key = sign_in_key(&self.hello.cluster, &self.hello.secret);
        let survey = self.peers.survey(Some(Question::SignIn(key))).await;
        let asking = survey.holders().map(|peer| self.ask(peer, &frame, pick));
        let answers = join_all(asking).await;
        let complete = survey.complete && answers.iter().all(Option::is_some);
        (answers.into_iter().flatten().collect(), complete)
    }

    async fn ask<T>(
        &self,
        peer: &Peer,
        frame: &FromClient,
        pick: fn(FromGateway) -> Option<T>,
    ) -> Option<T> {
        // As another client, or it would take the place of a leg.
        let hello = Hello {
            client: random_text::<16>(),
            ..self.hello.clone()
        };
        let (mut socket, _) = self.open(peer, hello).await.ok()?;
        socket.send(to_wire(frame.clone().into())).await.ok()?;
        loop {
            if let News::Frame(frame) = self.next(&mut socket).await?
                && let Some(answer) = pick(frame)
            {
                tokio::spawn(socket::close(socket));
                return Some(answer);
            }
        }
    }

    /// A socket whose caller `peer` has judged for itself, and welcomed.
    async fn open(&self, peer: &Peer, hello: Hello) -> Result<(Socket, Welcome), Failure> {
        let sending = self.peers.send(peer, &self.arrival, Body::empty());
        let reply = timeout(self.patience, sending).await;
        let reply = reply.unwrap_or(Err(Missing::Silent)).map_err(lost)?;
        if reply.status() != StatusCode::SWITCHING_PROTOCOLS {
            let message = format!(
                "the gateway replica that holds this shell answered {}; its settings may differ",
                reply.status()
            );
            return Err(Failure::gateway(Refusal::ReplicaLost, message));
        }
        let silent = || lost(Missing::Silent);
        let upgraded = hyper::upgrade::on(reply).await.map_err(|_| silent())?;
        let mut socket = socket::wrap(upgraded, Role::Client, MAX_MESSAGE).await;
        // If it fails, a refusal may already be waiting.
        (socket.send(to_wire(FromClient::Hello(hello).into())).await).ok();
        match self.next(&mut socket).await {
            Some(News::Frame(FromGateway::Welcome(welcome))) => Ok((socket, welcome)),
            Some(News::Frame(FromGateway::Refused(failure))) => Err(failure),
            _ => Err(silent()),
        }
    }

    /// The next message that is more than a sign of life, unless the link is dead.
    async fn next(
        &self,
        source: &mut (impl Stream<Item = tungstenite::Result<Wire>> + Unpin),
    ) -> Option<News> {
        loop {
            match timeout(self.patience, source.next()).await.ok()??.ok()? {
                Wire::Text(text) => match serde_json::from_str(&text) {
                    Ok(FromGateway::Heartbeat) => {}
                    Ok(frame) => return Some(News::Frame(frame)),
                    // A newer replica's frame, which the client may know.
                    Err(_) => return Some(News::Other(Message::Text(text.to_string()))),
                },
                Wire::Binary(bytes) => return Some(News::Other(Message::Binary(bytes.into()))),
                _ => {}
            }
        }
    }
}

fn lost(missing: Missing) -> Failure {
    missing.failure("this shell")
}
