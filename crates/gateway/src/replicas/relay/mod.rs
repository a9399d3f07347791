//! The streams of a socket whose shells are on other replicas.
//!
//! For each such replica the relay opens a session socket with the client's own
//! handshake and hello, so the owner judges the caller and keeps the windows and
//! offsets as for any client. Nothing here recovers from a fault: when such a
//! socket breaks the client's closes, and the client resumes as usual.

mod inbound;
mod peer_socket;
mod routes;

use std::sync::{Arc, Mutex};

use futures_util::future::{BoxFuture, join_all};
use http::header::SEC_WEBSOCKET_PROTOCOL;
use porthole_access::{Grant, Via};
use porthole_basics::lock;
use porthole_protocol::failure::Failure;
use porthole_protocol::session::{Data, FromClient, Hello, Message, SUBPROTOCOL, StreamId};
use porthole_session::Holder;
use tokio::sync::{Notify, mpsc};
use tokio_tungstenite::tungstenite::Message as Wire;

use super::Replicas;
use super::questions::{Answer, Question};
use super::sending::Arrival;
use crate::features::terminals::{Elsewhere, ElsewhereFactory, OthersShells, OwnedShells, Poll};
use inbound::{Inbound, SignOut};
use routes::{Role, Routes};

/// How many messages from peers may wait for the client.
const INBOUND: usize = 16;
/// How many of the client's may wait for one peer.
const OUTBOUND: usize = 64;

/// One socket's way to the other replicas.
struct Relay {
    client: Arc<Client>,
    owned: Arc<OwnedShells>,
    state: Mutex<State>,
}

/// All that it takes to speak for one client's socket.
struct Client {
    replicas: Arc<Replicas>,
    arrival: Arrival,
    hello: Hello,
    grant: Grant,
    inbound: mpsc::Sender<Inbound>,
    wake: Arc<Notify>,
}

struct State {
    routes: Routes,
    /// The open sockets, by their replicas' names.
    peers: Vec<(String, mpsc::Sender<Message>)>,
    inbound: mpsc::Receiver<Inbound>,
    /// Whether this replica's turn comes before the peers'.
    here_first: bool,
    sign_out: SignOut,
}

/// What gives a relay to the session socket that began with `arrival`.
pub fn factory(replicas: Arc<Replicas>, arrival: Arrival) -> ElsewhereFactory {
    Arc::new(move |hello, streams| {
        let (mut arrival, grant) = (arrival.clone(), streams.grant.clone());
        // The token itself, since a handle can end before its socket does.
        if !matches!(grant.via, Via::Proxy) {
            let offer = format!("{SUBPROTOCOL}, {}", grant.token().subprotocol());
            let offer = offer.try_into().expect("both are printable ASCII");
            arrival.headers.insert(SEC_WEBSOCKET_PROTOCOL, offer);
        }
        let (sender, inbound) = mpsc::channel(INBOUND);
        let client = Arc::new(Client {
            replicas: replicas.clone(),
            arrival,
            hello: hello.clone(),
            grant,
            inbound: sender,
            wake: streams.socket.wake.clone(),
        });

        let state = Mutex::new(State {
            routes: Routes::new(replicas.terminals.max_streams()),
            peers: Vec::new(),
            inbound,
            here_first: true,
            sign_out: SignOut::NotAsked,
        });
        Box::new(Relay {
            client,
            owned: streams.owned.clone(),
            state,
        })
    })
}

impl Elsewhere for Relay {
    fn take<'a>(&'a self, message: &'a Wire) -> BoxFuture<'a, Result<bool, Failure>> {
        Box::pin(async move {
            let (owner, message) = match message {
                Wire::Text(text) if let Ok(frame) = serde_json::from_str::<FromClient>(text) => {
                    (self.owner_of(&frame).await?, Message::from(frame))
                }
                Wire::Binary(bytes) if self.client.grant.locked_since().is_none() => {
                    let route = |data: Data| lock(&self.state).routes.attached(data.stream);
                    (
                        Data::parse(bytes).and_then(route),
                        Message::Binary(bytes.to_vec()),
                    )
                }
                _ => return Ok(false),
            };
            // A frame for a socket that has ended is lost, and that end deals with its stream.
            let peer = (lock(&self.state).peers.iter())
                .find(|(name, _)| Some(name) == owner.as_ref())
                .cloned();
            if let Some((_, queue)) = peer {
                queue.send(message).await.ok();
            }
            Ok(owner.is_some())
        })
    }

    fn shells(&self, check: Option<Vec<String>>) -> OthersShells<'_> {
        Box::pin(async move {
            let question = Some(Question::Shells((&self.client.grant).into(), check));
            let survey = self
                .client
                .replicas
                .directory
                .survey(question, |_| false)
                .await;
            let shells = survey
                .answers
                .into_iter()
                .flat_map(|(_, it)| match it.answer {
                    Some(Answer::Shells(theirs)) => theirs,
                    _ => Vec::new(),
                });
            (shells.collect(), survey.complete)
        })
    }

    fn poll(&self, here: &dyn Fn() -> Poll) -> Poll {
        self.next_in_turn(here)
    }
}

impl Relay {
    /// The replica that `frame` is for, unless that is this one.
    async fn owner_of(&self, frame: &FromClient) -> Result<Option<String>, Failure> {
        let Client {
            replicas, grant, ..
        } = &*self.client;
        let named = |id| replicas.directory.ids.elsewhere(id).map(str::to_owned);
        match *frame {
            FromClient::SignOut => {
                self.sign_out();
                Ok(None)
            }
            FromClient::Close {
                stream,
                session: Some(ref id),
            } => self.route(stream, named(id), Role::Closing),
            FromClient::Close { stream, .. } => {
                self.route(stream, self.holder_of(stream).await, Role::Closing)
            }
            _ if grant.locked_since().is_some() => Ok(None),
            FromClient::Open { stream, .. } | FromClient::TakeUp { stream, .. }
                if replicas.services.lifecycle.is_draining() =>
            {
                let successor = replicas.directory.first(None, |it| !it.draining).await;
                self.route(stream, successor, Role::Owner)
            }
            FromClient::Open { stream, .. } | FromClient::TakeUp { stream, .. } => {
                self.route(stream, None, Role::Owner)
            }
            FromClient::Resume {
                stream,
                ref session,
                ..
            } => self.route(stream, named(session), Role::Owner),
            FromClient::Watch {
                stream, ref key, ..
            } => self.route(stream, named(key), Role::Guest),
            FromClient::Detach { stream, .. } => Ok(lock(&self.state).routes.remove(stream)),
            FromClient::Ack { stream, .. }
            | FromClient::Resize { stream, .. }
            | FromClient::Name { stream, .. }
            | FromClient::WantKeyboard { stream, .. }
            | FromClient::PassKeyboard { stream, .. }
            | FromClient::Share { stream, .. } => Ok(lock(&self.state).routes.owner(stream)),
            FromClient::Hello(_) | FromClient::Ping | FromClient::List | FromClient::Inspect(_) => {
                Ok(None)
            }
        }
    }

    /// Says where `stream` is from now on, which is here if it has no `owner`.
    fn route(
        &self,
        stream: StreamId,
        owner: Option<String>,
        role: Role,
    ) -> Result<Option<String>, Failure> {
        let state = &mut *lock(&self.state);
        state.routes.remove(stream);
        if let Some(owner) = &owner {
            state.routes.add(stream, owner, role, state.peers.len())?;
            if state.peers.iter().all(|(name, _)| name != owner) {
                let (queue, frames) = mpsc::channel(OUTBOUND);
                state.peers.push((owner.clone(), queue));
                tokio::spawn(self.client.clone().carry(owner.clone(), frames));
            }
        }
        Ok(owner)
    }

    /// The peer with the shell that `stream` holds. It may have had it on an
    /// earlier socket, and then only the owner knows.
    async fn holder_of(&self, stream: StreamId) -> Option<String> {
        let (client, routed) = (
            self.client.hello.client.clone(),
            lock(&self.state).routes.owner(stream),
        );
        let (replicas, question) = (
            &self.client.replicas,
            Question::Holds(self.client.grant.owner(), Holder { client, stream }),
        );
        if routed.is_some() || replicas.holds(&question) {
            return routed;
        }
        replicas
            .directory
            .first(Some(question), |it| it.holds)
            .await
    }

    /// Has the peers sign out, whether or not the client stays to hear of it.
    fn sign_out(&self) {
        let mut state = lock(&self.state);
        if state.sign_out == SignOut::NotAsked {
            state.sign_out = SignOut::Asked;
            let tasks = &self.client.replicas.services.lifecycle.tasks;
            tasks.spawn(self.client.clone().sign_out_peers());
        }
    }
}

impl Client {
    /// Waits until the relay has room for `inbound`, or is gone.
    async fn tell(&self, inbound: Inbound) {
        self.inbound.send(inbound).await.ok();
        self.wake.notify_one();
    }

    async fn sign_out_peers(self: Arc<Self>) {
        let (directory, question) = (
            &self.replicas.directory,
            Question::SignOut((&self.grant).into()),
        );
        let survey = directory.survey(None, |_| false).await;
        let asking = (survey.answers.iter()).map(|(peer, _)| directory.ask(peer, question.clone()));
        let counts = join_all(asking)
            .await
            .into_iter()
            .map(|answer| match answer? {
                Some(Answer::SignedOut(remaining)) => Some(remaining),
                _ => Some(0),
            });
        let remaining = counts.sum::<Option<u32>>().filter(|_| survey.complete);
        self.tell(Inbound::SignedOut(remaining)).await;
    }
}
