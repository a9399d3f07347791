//! One browser's sign-in: the owner of sessions.

use std::sync::{Arc, Mutex};

use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::session::SessionInfo;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::access::Identity;
use super::credential::Credential;
use super::limits::Limits;
use super::session::Session;
use super::{Digest, lock, random_text};

/// How many released sessions are remembered, to say how they ended.
const REMEMBERED: usize = 64;

/// An identity together with a secret.
pub struct SignIn {
    /// The digest of its cluster and secret.
    pub key: Digest,
    /// Its user.
    pub identity: Identity,
    /// The token that its sessions are checked and hung up with.
    pub credential: watch::Sender<Arc<Credential>>,
    state: Mutex<State>,
}

struct State {
    epoch: String,
    sessions: Vec<Arc<Session>>,
    sockets: Vec<Arc<Presence>>,
    /// After a sign-out, the sessions that it had to hang up.
    signed_out: Option<Vec<Arc<Session>>>,
    used: Instant,
    /// The token that was last passed over.
    reserve: Option<Arc<Credential>>,
}

/// A socket, as its sign-in knows it.
pub struct Presence {
    /// Its client's random name.
    pub client: String,
    /// Its number among that client's sockets.
    pub attempt: u32,
    /// Notified when it may have something to send.
    pub wake: Arc<Notify>,
    /// Cancelled when its client has opened a later one.
    pub superseded: CancellationToken,
}

impl SignIn {
    /// A sign-in with no sessions.
    pub fn new(key: Digest, identity: Identity, credential: Arc<Credential>) -> Self {
        Self {
            key,
            identity,
            credential: watch::Sender::new(credential),
            state: Mutex::new(State {
                epoch: random_text::<16>(),
                sessions: Vec::new(),
                sockets: Vec::new(),
                signed_out: None,
                used: Instant::now(),
                reserve: None,
            }),
        }
    }

    /// The best token that it has been given.
    pub fn credential(&self) -> Arc<Credential> {
        self.credential.borrow().clone()
    }

    /// Takes a token that the cluster has just accepted, unless the present
    /// one is good and is known to last longer.
    pub fn offer(&self, new: &Arc<Credential>) {
        self.credential.send_if_modified(|old| {
            let outlasts = old.expires.zip(new.expires).is_some_and(|(a, b)| a > b);
            let replace = !Arc::ptr_eq(old, new) && (old.locked_since().is_some() || !outlasts);
            if replace {
                *old = new.clone();
            }
            replace
        });
        if !Arc::ptr_eq(&self.credential(), new) {
            lock(&self.state).reserve = Some(new.clone());
        }
    }

    /// The token that was last passed over.
    pub fn reserve(&self) -> Option<Arc<Credential>> {
        lock(&self.state).reserve.clone()
    }

    /// Offers again the token that was last passed over, if that is still
    /// good: the one that was to last longer may have been revoked.
    pub fn fall_back(&self) {
        let reserve = lock(&self.state).reserve.take();
        if let Some(reserve) = reserve.filter(|reserve| reserve.locked_since().is_none()) {
            self.offer(&reserve);
        }
    }

    /// Counts a socket in. Of two from one client only the later is heeded,
    /// since a stalled link can deliver the earlier one's frames at any time.
    pub fn join(&self, socket: &Arc<Presence>) {
        let mut state = lock(&self.state);
        for other in state.sockets.iter().filter(|s| s.client == socket.client) {
            let earlier = if other.attempt > socket.attempt {
                socket
            } else {
                other
            };
            earlier.superseded.cancel();
        }
        state.sockets.push(socket.clone());
    }

    /// Counts a socket out.
    pub fn part(&self, socket: &Arc<Presence>) {
        let mut state = lock(&self.state);
        state.sockets.retain(|other| !Arc::ptr_eq(other, socket));
        state.used = Instant::now();
    }

    /// Has its sockets look at their streams, after a session has closed.
    pub fn wake_sockets(&self) {
        let mut state = lock(&self.state);
        state.used = Instant::now();
        state.sockets.iter().for_each(|s| s.wake.notify_one());
    }

    /// Text that stays the same for as long as no `open` has been forgotten.
    pub fn epoch(&self) -> String {
        lock(&self.state).epoch.clone()
    }

    /// Its sessions, ended ones included.
    pub fn sessions(&self) -> Vec<Arc<Session>> {
        lock(&self.state).sessions.clone()
    }

    /// What its owner is told of those that have not ended.
    pub fn running(&self, limits: &Limits) -> Vec<SessionInfo> {
        let describe = |session: Arc<Session>| {
            let state = session.state();
            (state.end.is_none()).then(|| session.info(&state, limits))
        };
        self.sessions().into_iter().filter_map(describe).collect()
    }

    /// The session that `is_it` picks, or else the one from `make`, and
    /// whether it is that one.
    pub fn find_or_add(
        &self,
        is_it: impl Fn(&Session) -> bool,
        make: impl FnOnce() -> Result<Session, Failure>,
    ) -> Result<(Arc<Session>, bool), Failure> {
        let mut state = lock(&self.state);
        if state.signed_out.is_some() {
            return Err(signed_out());
        }
        if let Some(found) = state.sessions.iter().find(|session| is_it(session)) {
            return Ok((found.clone(), false));
        }
        let session = Arc::new(make()?);
        let released = |index: &usize| state.sessions[*index].state().is_released();
        let released: Vec<_> = (0..state.sessions.len()).filter(released).collect();
        for index in released.into_iter().rev().skip(REMEMBERED) {
            state.sessions.remove(index);
            state.epoch = random_text::<16>();
        }
        state.sessions.push(session.clone());
        Ok((session, true))
    }

    /// Stops every session, and lets no other start.
    pub fn sign_out(&self) {
        let state = &mut *lock(&self.state);
        state.signed_out.get_or_insert_with(|| {
            let mut open = state.sessions.clone();
            open.retain(|session| session.state().closed.is_none());
            open
        });
        state.sessions.iter().for_each(|s| s.stop(signed_out()));
        state.sockets.iter().for_each(|s| s.wake.notify_one());
    }

    /// Whether a sign-out has begun.
    pub fn is_signing_out(&self) -> bool {
        lock(&self.state).signed_out.is_some()
    }

    /// Once a sign-out is complete, how many processes may remain.
    pub fn signed_out(&self) -> Option<u32> {
        let remains = |s: &Arc<Session>| Some(u32::from(s.state().closed.as_ref()?.is_some()));
        let state = lock(&self.state);
        state.signed_out.as_ref()?.iter().map(remains).sum()
    }

    /// Since when it has had no socket and no session, if it has none.
    pub fn unused_since(&self) -> Option<Instant> {
        let state = lock(&self.state);
        let released = |session: &Arc<Session>| session.state().is_released();
        (state.sockets.is_empty() && state.sessions.iter().all(released)).then_some(state.used)
    }
}

fn signed_out() -> Failure {
    Failure::gateway(Refusal::SessionEnded, "the session's owner signed out")
}
