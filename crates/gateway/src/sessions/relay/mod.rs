//! The streams of a socket whose sessions are on other replicas.
//!
//! A relay stands beside the socket's link, and takes the frames of those
//! streams. For each such replica it has a leg: a session socket with the
//! client's own handshake and hello, so the owner judges the caller and keeps
//! the windows and offsets as for any client. Nothing here recovers from a
//! fault: when a leg breaks the socket closes, and the client resumes as usual.

mod leg;
mod news;
mod routes;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::header::SEC_WEBSOCKET_PROTOCOL;
use porthole_protocol::failure::Failure;
use porthole_protocol::session::{
    Data, FromClient, FromGateway, Hello, Message, SUBPROTOCOL, StreamId,
};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::Message as Wire;

use super::credential::Credential;
use super::link::Link;
use super::lock;
use super::registry::SPARE;
use super::sign_in::SignIn;
use crate::peers::{Arrival, Peers, Question, elsewhere};
use crate::serve::Gateway;
use leg::{Envoy, News};
use routes::{Role, Routes};

/// How many messages from peers may wait for the client.
const NEWS: usize = 16;
/// How many of the client's may wait for one peer.
const QUEUE: usize = 64;
/// How many heartbeats a peer may miss.
const MISSED_HEARTBEATS: u32 = 3;
/// The least time that a peer is given, however short the heartbeat.
const LEAST_PATIENCE: Duration = Duration::from_secs(9);

/// One socket's way to the other replicas.
pub struct Relay {
    gateway: Arc<Gateway>,
    sign_in: Arc<SignIn>,
    credential: Arc<Credential>,
    envoy: Arc<Envoy>,
    /// Holds a request for the list, while an earlier one is answered.
    listing: mpsc::Sender<()>,
    state: Mutex<State>,
}

struct State {
    routes: Routes,
    legs: Vec<(String, mpsc::Sender<Message>)>,
    news: mpsc::Receiver<News>,
    /// Whether the link's turn comes before the peers'.
    link_first: bool,
    sign_out: SignOut,
}

/// How far the peers are with a sign-out that this socket asked for.
#[derive(Clone, Copy, PartialEq)]
enum SignOut {
    NotAsked,
    Asked,
    Done(Option<u32>),
}

impl Relay {
    /// The relay of `link`, whose socket began with `arrival` and `hello`.
    pub fn new(
        gateway: &Arc<Gateway>,
        (peers, mut arrival): (Arc<Peers>, Arrival),
        hello: &Hello,
        link: &Link,
        credential: Arc<Credential>,
    ) -> Self {
        // The token itself, since a handle can end before its socket does.
        let caller = &credential.caller;
        if !caller.is_from_proxy() {
            let offer = format!("{SUBPROTOCOL}, {}", caller.token().subprotocol());
            let offer = offer.try_into().expect("both are printable ASCII");
            arrival.headers.insert(SEC_WEBSOCKET_PROTOCOL, offer);
        }
        let limits = gateway.config.sessions;
        let ((told, news), (listing, mut wanted)) = (mpsc::channel(NEWS), mpsc::channel(1));
        let envoy = Arc::new(Envoy {
            peers,
            arrival,
            hello: hello.clone(),
            patience: (limits.heartbeat * MISSED_HEARTBEATS).max(LEAST_PATIENCE),
            news: told,
            wake: link.presence.wake.clone(),
        });
        let (lister, sign_in) = (envoy.clone(), link.sign_in.clone());
        tokio::spawn(async move {
            while wanted.recv().await.is_some() {
                let pick = |frame| match frame {
                    FromGateway::Sessions(sessions) => Some(sessions),
                    _ => None,
                };
                let mut all = lister.ask_all(FromClient::List, pick).await.0.concat();
                all.extend(sign_in.running(&limits));
                all.sort_by(|a, b| (b.age_seconds, &b.id).cmp(&(a.age_seconds, &a.id)));
                lister.tell(News::Frame(FromGateway::Sessions(all))).await;
            }
        });
        Self {
            gateway: gateway.clone(),
            sign_in: link.sign_in.clone(),
            credential,
            envoy,
            listing,
            state: Mutex::new(State {
                routes: Routes::new(limits.max_sessions_per_user + SPARE),
                legs: Vec::new(),
                news,
                link_first: true,
                sign_out: SignOut::NotAsked,
            }),
        }
    }

    /// Takes the client's message unless it is the link's, and says whether it
    /// did. An error ends the socket.
    pub async fn take(&self, message: &Wire) -> Result<bool, Failure> {
        match message {
            Wire::Text(text) => self.control(text).await,
            Wire::Binary(bytes) => Ok(self.data(bytes).await),
            _ => Ok(false),
        }
    }

    async fn data(&self, message: &[u8]) -> bool {
        let route = |data: Data| lock(&self.state).routes.attached(data.stream);
        let Some(owner) = Data::parse(message).and_then(route) else {
            return false;
        };
        if self.credential.locked_since().is_none() {
            self.send(&owner, Message::Binary(message.to_vec())).await;
        }
        true
    }

    async fn control(&self, text: &str) -> Result<bool, Failure> {
        let Ok(frame) = serde_json::from_str(text) else {
            return Ok(false);
        };
        let named = |id| elsewhere(id).map(str::to_owned);
        let owner = match &frame {
            FromClient::Hello(_) | FromClient::Ping => None,
            FromClient::List => {
                self.listing.try_send(()).ok();
                return Ok(true);
            }
            FromClient::SignOut => {
                self.sign_out();
                None
            }
            FromClient::Close { stream, session } => {
                let owner = match session {
                    Some(id) => named(id),
                    None => self.holder_of(*stream).await,
                };
                self.route(*stream, owner, Role::Closing)?
            }
            _ if self.credential.locked_since().is_some() => None,
            FromClient::Open { stream, .. } => {
                self.route(*stream, self.successor().await, Role::Owner)?
            }
            FromClient::Resume {
                stream, session, ..
            } => self.route(*stream, named(session), Role::Owner)?,
            FromClient::Watch { stream, key, .. } => {
                self.route(*stream, named(key), Role::Guest)?
            }
            FromClient::Detach { stream } => lock(&self.state).routes.remove(*stream),
            FromClient::Ack { stream, .. }
            | FromClient::Resize { stream, .. }
            | FromClient::Share { stream, .. } => lock(&self.state).routes.owner(*stream),
        };
        let Some(owner) = owner else {
            return Ok(false);
        };
        self.send(&owner, frame.into()).await;
        Ok(true)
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
        let Some(owner) = owner else {
            return Ok(None);
        };
        state.routes.add(stream, &owner, role, state.legs.len())?;
        if state.legs.iter().all(|(name, _)| *name != owner) {
            let (queue, frames) = mpsc::channel(QUEUE);
            state.legs.push((owner.clone(), queue));
            let (envoy, owner) = (self.envoy.clone(), owner.clone());
            tokio::spawn(async move {
                let over = envoy.carry(&owner, frames).await;
                envoy.tell(News::Over(owner, over)).await;
            });
        }
        Ok(Some(owner))
    }

    /// A frame for a leg that has ended is lost, and its news deals with the stream.
    async fn send(&self, owner: &str, message: Message) {
        let leg = (lock(&self.state).legs.iter())
            .find(|(name, _)| name == owner)
            .map(|(_, queue)| queue.clone());
        if let Some(leg) = leg {
            leg.send(message).await.ok();
        }
    }

    /// Where a new session starts, unless that is here.
    async fn successor(&self) -> Option<String> {
        if !self.gateway.sessions.is_draining() {
            return None;
        }
        Some(self.envoy.peers.successor().await?.name)
    }

    /// The peer with the session that `stream` holds. It may have had it on an
    /// earlier socket, and then only the owner knows.
    async fn holder_of(&self, stream: StreamId) -> Option<String> {
        let (key, client) = (self.sign_in.key, &self.envoy.hello.client);
        let routed = lock(&self.state).routes.owner(stream);
        if routed.is_some() || self.gateway.sessions.is_held(&key, client, stream) {
            return routed;
        }
        let question = Question::Holder(key, client.clone(), stream);
        Some(self.envoy.peers.holder(question).await?.name)
    }

    /// Has the peers sign out, whether or not the client stays to hear of it.
    fn sign_out(&self) {
        let mut state = lock(&self.state);
        if state.sign_out != SignOut::NotAsked {
            return;
        }
        state.sign_out = SignOut::Asked;
        let (envoy, user) = (self.envoy.clone(), self.sign_in.identity.key);
        self.gateway.tasks.spawn(async move {
            let pick = |frame| match frame {
                FromGateway::SignedOut { remaining } => Some(remaining),
                _ => None,
            };
            // In this order, or the sign-in's other tabs would hear only that a handle has ended.
            let (counts, complete) = envoy.ask_all(FromClient::SignOut, pick).await;
            let handles_ended = envoy.peers.end_handles(user).await;
            let remaining = (complete && handles_ended).then(|| counts.into_iter().sum());
            envoy.tell(News::SignedOut(remaining)).await;
        });
    }
}
