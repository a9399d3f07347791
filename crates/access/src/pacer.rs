//! Pacing the requests whose tokens a cluster has not accepted.
//!
//! Only the cluster can tell a new user from a flood of guesses, so none is
//! refused on sight. They queue in lanes, and the lanes take turns.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use http::{Response, StatusCode};
use porthole_basics::ids::{Digest, digest, digest_parts};
use porthole_basics::lock;
use porthole_basics::memory::Share;
use porthole_basics::metrics::METRICS;
use porthole_basics::rate::RateLimit;
use porthole_protocol::claims::Shape;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::BearerToken;
use tokio::sync::Mutex as Queue;
use tokio::time::{sleep, timeout};

use crate::caller::{Caller, Via};

/// How many such requests may go at once, after a quiet time.
const BURST: u32 = 100;
/// The time between two of them after that.
const EACH: Duration = Duration::from_millis(20);
/// How long one waits for its turn.
const WAIT: Duration = Duration::from_secs(5);
/// How many accepted tokens are remembered at the least, and as many refused
/// ones and users.
const REMEMBERED: usize = 10_000;

/// What one cluster has said of tokens, and the queues before it.
pub struct TokenPacer {
    /// Whether it is the cluster that is asked about new tokens. The other
    /// sign-in modes judge them first, and spare their own judges.
    paced: bool,
    limit: RateLimit,
    /// The first of each lane.
    front: Queue<()>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    accepted: Recent,
    refused: Recent,
    users: Recent,
    lanes: HashMap<Lane, Weak<Queue<()>>>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Lane {
    /// All tokens that have been refused before, such as a script's expired one.
    Refused,
    /// Tokens that claim a user whom the cluster has accepted, as a renewed one does.
    User(Digest),
    /// Any other token from this address.
    From(Option<IpAddr>),
}

impl TokenPacer {
    /// One that knows no token.
    pub fn new(paced: bool) -> Self {
        Self {
            paced,
            limit: RateLimit::new(BURST, EACH),
            front: Queue::default(),
            memory: Mutex::default(),
        }
    }

    /// Runs `sending` when it is the turn of `bearer`, and learns from its reply.
    /// A `caller` who is found good no longer counts as anonymous.
    pub async fn run<B>(
        &self,
        bearer: &BearerToken,
        caller: Option<&Caller>,
        share: impl FnOnce() -> Share,
        sending: impl Future<Output = Result<Response<B>, Failure>>,
    ) -> Result<Response<B>, Failure> {
        let (token, connection) = (
            digest(bearer.reveal()),
            caller.and_then(|it| Some((it.connection.as_ref()?, share()))),
        );
        let known = lock(&self.memory).accepted.touch(token);
        let spends = self.paced && !known;
        match &connection {
            Some((connection, share)) if known => connection.admit(token, share)?,
            Some((connection, share)) => connection.check_room(token, share)?,
            None => {}
        }
        if spends {
            self.turn(self.lane(token, claimed_user(bearer), caller))
                .await?;
        }
        let reply = sending.await;
        let verdict = reply.as_ref().map(|reply| verdict(reply.status()));
        // What did not reach the cluster has cost it nothing.
        if spends && matches!(verdict, Ok(Some(true)) | Err(_)) {
            self.limit.refund();
        }
        match verdict {
            Ok(Some(true)) if !known => {
                self.accept(token, claimed_user(bearer));
                // The cluster has acted, so it is too late to refuse.
                if let Some((connection, share)) = &connection {
                    (connection.admit(token, share))
                        .unwrap_or_else(|_| connection.admit_anyway(share));
                }
            }
            Ok(Some(false)) => self.refuse(token),
            _ => {}
        }
        reply
    }

    fn lane(&self, token: Digest, user: Option<Digest>, caller: Option<&Caller>) -> Lane {
        let from_proxy = caller.is_some_and(|it| matches!(it.via, Via::Proxy));
        let memory = lock(&self.memory);
        if memory.refused.has(&token) {
            return Lane::Refused;
        }
        // Nobody chooses the token that the trusted proxy supplies.
        match user.filter(|user| from_proxy || memory.users.has(user)) {
            Some(user) => Lane::User(user),
            None => Lane::From(caller.and_then(|it| Some(network(it.address?.address)))),
        }
    }

    /// Both queues are first come, first served, and a lane has only its first
    /// in the front one.
    async fn turn(&self, lane: Lane) -> Result<(), Failure> {
        let queue = {
            let lanes = &mut lock(&self.memory).lanes;
            lanes.retain(|_, queue| queue.strong_count() > 0);
            let queue = lanes.get(&lane).and_then(Weak::upgrade).unwrap_or_default();
            lanes.insert(lane, Arc::downgrade(&queue));
            queue
        };
        let waiting = async {
            let _first = (queue.lock().await, self.front.lock().await);
            while self.limit.spend("the cluster").is_err() {
                sleep(EACH).await;
            }
        };
        timeout(WAIT, waiting).await.map_err(|_| {
            let message =
                "the cluster has just refused too many tokens, so this new one was not tried";
            Failure::gateway(Refusal::SignInBusy, message)
        })
    }

    fn accept(&self, token: Digest, user: Option<Digest>) {
        let mut memory = lock(&self.memory);
        memory.refused.remove(&token);
        memory.accepted.insert(token);
        if let Some(user) = user {
            memory.users.insert(user);
        }
    }

    fn refuse(&self, token: Digest) {
        METRICS.bad_tokens.inc();
        let mut memory = lock(&self.memory);
        memory.accepted.remove(&token);
        memory.refused.insert(token);
    }
}

/// Whether a reply of this status shows a token to be good, if it shows either.
fn verdict(status: StatusCode) -> Option<bool> {
    match status.as_u16() {
        401 => Some(false),
        101 | 200..300 | 403 | 404 | 409 | 422 => Some(true),
        _ => None,
    }
}

/// The issuer and the subject that a token claims.
pub fn claimed_user(token: &BearerToken) -> Option<Digest> {
    let shape = Shape::of(token);
    let claims = shape.claims()?;
    let (issuer, subject) = (claims.issuer.as_deref()?, claims.subject.as_deref()?);
    Some(digest_parts(&[issuer, subject]))
}

/// One machine may use every address of an IPv6 network.
fn network(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
    }
}

/// The last [`REMEMBERED`] digests that were used, and up to as many before them.
#[derive(Default)]
struct Recent {
    newer: HashSet<Digest>,
    older: HashSet<Digest>,
}

impl Recent {
    fn has(&self, key: &Digest) -> bool {
        self.newer.contains(key) || self.older.contains(key)
    }

    /// Whether it has `key`, which then counts as just used.
    fn touch(&mut self, key: Digest) -> bool {
        let has = self.has(&key);
        if has {
            self.insert(key);
        }
        has
    }

    fn insert(&mut self, key: Digest) {
        if self.newer.insert(key) && self.newer.len() >= REMEMBERED {
            self.older = std::mem::take(&mut self.newer);
        }
    }

    fn remove(&mut self, key: &Digest) {
        self.newer.remove(key);
        self.older.remove(key);
    }
}

#[cfg(test)]
mod tests;
