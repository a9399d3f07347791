//! Finding the other replicas, and asking them what they hold.
//!
//! Nothing is polled. Each survey resolves `--peers` afresh and asks every
//! address, and only the address of each name is remembered in between.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use http::{Request, header};
use porthole_basics::ids::Minter;
use porthole_basics::watched::Watched;
use porthole_protocol::failure::{Failure, Refusal};

use tokio::net::lookup_host;
use tokio::sync::Semaphore;
use tokio::time::error::Elapsed;
use tokio::time::{Instant, sleep, timeout};

use super::departures::Departures;
use super::questions::{Answer, Call, Question, Status};
use super::tls;
use crate::settings::ReplicaSettings;
use porthole_basics::lock;

/// Where a replica takes a [`Call`].
pub const STATUS_PATH: &str = "/status";
/// How often a peer that has yet to reply is asked whether it is still there.
const CHECK_EVERY: Duration = Duration::from_secs(5);
/// How long DNS or a peer may take to answer.
const ANSWER_WAIT: Duration = Duration::from_secs(10);
/// How long a stop waits for the others to hear of it.
const GOODBYE_WAIT: Duration = Duration::from_secs(2);
/// The most surveys at once. Others wait their turn.
const MAX_SURVEYS: usize = 64;
/// The most addresses that are remembered.
const MAX_KNOWN: usize = 1024;
/// How long an address that DNS has dropped is taken for a frozen replica's.
const FROZEN_LIFE: Duration = Duration::from_secs(5 * 60);
/// The longest answer, in bytes.
pub const MAX_ANSWER: usize = 4 << 20;

/// Why a call to a peer failed.
pub type Fault = Box<dyn Error + Send + Sync>;

/// Another replica.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Peer {
    /// Its random name.
    pub name: String,
    pub(super) address: SocketAddr,
}

/// Why a replica was not found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    /// Every replica answered, and none has that name.
    Gone,
    /// Some replica, or DNS, did not answer.
    Silent,
}

impl Missing {
    /// What to tell someone who wanted `thing` of that replica.
    pub fn failure(self, thing: &str) -> Failure {
        let message = match self {
            Self::Gone => format!("the gateway replica that held {thing} has stopped"),
            Self::Silent => format!("the gateway replica that holds {thing} does not answer"),
        };
        Failure::gateway(Refusal::ReplicaLost, message)
    }
}

/// What the other replicas said.
pub struct Survey {
    /// Those that answered.
    pub answers: Vec<(Peer, Status)>,
    /// Whether that is all of them.
    pub complete: bool,
}

/// An address that has called or answered.
struct Known {
    address: SocketAddr,
    /// The name that it gave, unless a call to it has failed since.
    name: Option<String>,
    frozen_since: Option<Instant>,
}

impl Known {
    /// Notes a call that it took and left unanswered, and says whether it still counts.
    fn freeze(&mut self, now: Instant) -> bool {
        self.name = None;
        now < *self.frozen_since.get_or_insert(now) + FROZEN_LIFE
    }
}

/// The way to the other replicas.
pub struct Directory {
    /// This replica's name.
    pub(super) ids: Minter,
    hosts: Vec<String>,
    listening: SocketAddr,
    pub(super) client: Watched<tls::Client>,
    pub(super) departures: Departures,
    /// The newest first.
    known: Mutex<Vec<Known>>,
    /// When the last fruitless search began, and how it ended.
    search: tokio::sync::Mutex<Option<(Instant, Missing)>>,
    surveys: Semaphore,
    /// Turns at the surveys that anyone can cause, so that they leave room for the rest.
    pub(super) open_surveys: Semaphore,
}

impl Directory {
    /// The peers of a replica whose own peer port is at `listening`.
    pub(super) fn new(
        settings: &ReplicaSettings,
        listening: SocketAddr,
        ids: Minter,
    ) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            ids,
            hosts: settings.peers.clone(),
            listening,
            client: tls::client(settings)?,
            departures: Departures::default(),
            known: Mutex::default(),
            search: Default::default(),
            surveys: Semaphore::new(MAX_SURVEYS),
            open_surveys: Semaphore::new(MAX_SURVEYS / 4),
        }))
    }

    /// The replica called `name`. Anyone can make a name up, so only one search
    /// runs at a time, and its outcome serves all who were waiting when it began.
    pub async fn find(&self, name: &str) -> Result<Peer, Missing> {
        let asked = Instant::now();
        if let Some(peer) = self.remembered(name) {
            return Ok(peer);
        }
        let mut last = self.search.lock().await;
        let missing = match *last {
            Some((began, missing)) if began > asked => missing,
            _ => {
                let began = Instant::now();
                let survey = self.survey(None, |status| status.name == name).await;
                if let Some(peer) = self.remembered(name) {
                    return Ok(peer);
                }
                let missing = if survey.complete {
                    Missing::Gone
                } else {
                    Missing::Silent
                };
                last.insert((began, missing)).1
            }
        };
        self.remembered(name).ok_or(missing)
    }

    /// What to tell someone who wanted `thing` of the replica called `name`, which is `missing`.
    pub(super) fn failure(&self, name: &str, missing: Missing, thing: &str) -> Failure {
        if !self.departures.names().iter().any(|it| it == name) {
            return missing.failure(thing);
        }
        let message =
            format!("the gateway replica that held {thing} was shut down, as in a rollout");
        Failure::gateway(Refusal::ShuttingDown, message)
    }

    /// Tells the others that this replica is about to stop in good order.
    pub async fn say_goodbye(&self) {
        self.departures.learn(&[self.ids.name().to_owned()]);
        timeout(GOODBYE_WAIT, self.survey(None, |_| false))
            .await
            .ok();
    }

    /// Has the next request for `peer`, to which one has just failed, search for it.
    pub(super) fn forget(&self, peer: &Peer) {
        self.note(peer.address, None);
    }

    /// The name of the first replica whose answer to `question` is `wanted`.
    pub(super) async fn first(
        &self,
        question: Option<Question>,
        wanted: fn(&Status) -> bool,
    ) -> Option<String> {
        let (peer, status) = self.survey(question, wanted).await.answers.pop()?;
        wanted(&status).then_some(peer.name)
    }

    /// Asks every other replica, until one answer is `enough`.
    pub(super) async fn survey(
        &self,
        question: Option<Question>,
        enough: impl Fn(&Status) -> bool,
    ) -> Survey {
        let _turn = self.surveys.acquire().await;
        let (listed, complete) = self.resolve().await;
        let mut addresses = listed.clone();
        addresses.extend(lock(&self.known).iter().map(|known| known.address));
        addresses.sort_unstable();
        addresses.dedup();
        let (question, answers) = (&question, Vec::new());
        let mut survey = Survey { answers, complete };
        let mut calls: FuturesUnordered<_> = (addresses.into_iter())
            .map(|address| async move { (address, self.status(address, question.clone()).await) })
            .collect();
        while let Some((address, answer)) = calls.next().await {
            let status = match answer {
                Ok(status) => status,
                Err(fault) => {
                    // Connecting has a shorter limit, so this took the call and left it unanswered.
                    let is_frozen = fault.is::<Elapsed>();
                    lock(&self.known).retain_mut(|known| {
                        known.address != address || (is_frozen && known.freeze(Instant::now()))
                    });
                    // Where nothing listens there is no replica, and nothing that one held.
                    // An address that DNS has dropped and nothing reaches is a deleted pod's.
                    if is_frozen || (listed.contains(&address) && !is_refusal(&fault)) {
                        tracing::warn!(%address, cause = words(&fault), "a peer does not answer");
                        survey.complete = false;
                    }
                    continue;
                }
            };
            self.departures.learn(&status.departed);
            let name = status.name.clone();
            self.note(address, Some(name.clone()));
            // A replica with two addresses answers twice.
            if name == self.ids.name() || survey.answers.iter().any(|(peer, _)| peer.name == name) {
                continue;
            }
            let is_enough = enough(&status);
            survey.answers.push((Peer { name, address }, status));
            if is_enough {
                survey.complete = false;
                break;
            }
        }
        survey
    }

    /// Takes note of a replica that has called, which DNS may not list yet.
    pub(super) fn introduce(&self, address: SocketAddr) {
        let is_new = lock(&self.known).iter().all(|it| it.address != address);
        if is_new {
            self.note(address, None);
        }
    }

    /// What `peer` answers, if it does. A sign-out may take longer than a survey waits.
    pub(super) async fn ask(&self, peer: &Peer, question: Question) -> Option<Option<Answer>> {
        let status = self
            .while_alive(peer, self.call(peer.address, Some(question)))
            .await;
        let status = status
            .and_then(Result::ok)
            .filter(|it| it.name == peer.name);
        if status.is_none() {
            self.forget(peer);
        }
        Some(status?.answer)
    }

    /// Waits for `reply` for as long as `peer` shows that it is alive, as itself.
    pub(super) async fn while_alive<T>(
        &self,
        peer: &Peer,
        reply: impl Future<Output = T>,
    ) -> Option<T> {
        let silence = async {
            sleep(CHECK_EVERY).await;
            while (self.status(peer.address, None).await).is_ok_and(|it| it.name == peer.name) {
                sleep(CHECK_EVERY).await;
            }
        };
        tokio::select! {
        reply = reply => Some(reply),
        () = silence => None,
        }
    }

    async fn status(
        &self,
        address: SocketAddr,
        question: Option<Question>,
    ) -> Result<Status, Fault> {
        timeout(ANSWER_WAIT, self.call(address, question)).await?
    }

    async fn call(&self, address: SocketAddr, question: Option<Question>) -> Result<Status, Fault> {
        let call = Call {
            from: self.listening,
            question,
            departed: self.departures.names(),
        };
        let request = Request::post(format!("https://{address}{STATUS_PATH}"))
            .header(header::CONTENT_TYPE, "application/json")
            .body(Body::from(serde_json::to_vec(&call)?))?;
        let reply = self.client.get().request(request).await?;
        let status = reply.status();
        let body = axum::body::to_bytes(Body::new(reply.into_body()), MAX_ANSWER).await?;
        // A parser's error could quote a token.
        serde_json::from_slice(&body).map_err(|_| format!("an unreadable {status}").into())
    }

    /// The addresses of `--peers`, and whether every name gave its own.
    async fn resolve(&self) -> (Vec<SocketAddr>, bool) {
        let lookups = self.hosts.iter().map(|host| async move {
            let found = timeout(ANSWER_WAIT, lookup_host(host.as_str())).await;
            (found.unwrap_or_else(|late| Err(late.into())))
                .map(Vec::from_iter)
                .inspect_err(|error| tracing::warn!(host, %error, "cannot resolve the peers"))
        });
        let found = join_all(lookups).await;
        let complete = found.iter().all(Result::is_ok);
        (found.into_iter().flatten().flatten().collect(), complete)
    }

    fn remembered(&self, name: &str) -> Option<Peer> {
        let known = lock(&self.known);
        let found = known.iter().find(|it| it.name.as_deref() == Some(name))?;
        let (name, address) = (name.to_owned(), found.address);
        Some(Peer { name, address })
    }

    fn note(&self, address: SocketAddr, name: Option<String>) {
        let mut known = lock(&self.known);
        known.retain(|other| other.address != address);
        known.truncate(MAX_KNOWN - 1);
        let frozen_since = None;
        known.insert(
            0,
            Known {
                address,
                name,
                frozen_since,
            },
        );
    }
}

fn causes(fault: &Fault) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(Some(&**fault as &dyn Error), |&cause| cause.source())
}

fn is_refusal(fault: &Fault) -> bool {
    let mut errors = causes(fault).filter_map(|cause| cause.downcast_ref::<io::Error>());
    errors.any(|error| error.kind() == ErrorKind::ConnectionRefused)
}

fn words(fault: &Fault) -> String {
    Vec::from_iter(causes(fault).map(ToString::to_string)).join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_that_stays_frozen_is_given_up() {
        let mut known = Known {
            address: ([127, 0, 0, 1], 1).into(),
            name: Some("a".into()),
            frozen_since: None,
        };
        let start = Instant::now();
        let times = [start, start + FROZEN_LIFE / 2, start + FROZEN_LIFE];
        assert_eq!(times.map(|now| known.freeze(now)), [true, true, false]);
        assert_eq!(known.name, None);
    }
}
