//! The shells of one owner, and the sockets through which they are viewed.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use porthole_access::Grant;
use porthole_basics::ids::random_text;
use porthole_basics::lock;
use porthole_protocol::failure::Failure;
use porthole_protocol::session::SessionInfo;
use porthole_session::{By, Holder, Session};
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::ended;
use super::shell::{Shell, now};

/// How many released sessions are remembered, to say how they ended.
const REMEMBERED: usize = 64;
/// How long a token is kept when nothing needs it, for a socket that may come back.
const TOKEN_KEPT: Duration = Duration::from_secs(5 * 60);
const SIGNED_OUT: &str = "the session's owner signed out";

/// One owner's shells on this replica.
pub struct OwnedShells {
    /// Notified, for all who wait, when one of the shells has closed.
    closed: Notify,
    state: Mutex<State>,
}

struct State {
    epoch: String,
    /// Keeps their standing known between two sockets, until it is of no more use.
    grant: Option<Grant>,
    shells: Vec<Arc<Shell>>,
    sockets: Vec<Arc<ClientSocket>>,
    /// After a sign-out, the shells that it had to hang up.
    signed_out: Option<Vec<Arc<Shell>>>,
    used: Instant,
}

/// One socket of one client.
pub struct ClientSocket {
    /// Its client's random name.
    pub client: String,
    /// Its number among that client's sockets.
    pub attempt: u32,
    /// Notified when it may have something to send.
    pub wake: Arc<Notify>,
    /// Cancelled when its client has opened a later one.
    pub superseded: CancellationToken,
}

impl OwnedShells {
    pub(super) fn new() -> Arc<Self> {
        let state = Mutex::new(State {
            epoch: random_text::<16>(),
            grant: None,
            shells: Vec::new(),
            sockets: Vec::new(),
            signed_out: None,
            used: Instant::now(),
        });
        let closed = Notify::new();
        Arc::new(Self { closed, state })
    }

    /// Counts a socket in. Of two from one client only the later is heeded,
    /// since a stalled link can deliver the earlier one's frames at any time.
    pub(super) fn join(&self, grant: Grant, socket: &Arc<ClientSocket>) {
        let mut state = lock(&self.state);
        state.grant = Some(grant);
        for other in state.sockets.iter().filter(|s| s.client == socket.client) {
            let is_late = other.attempt > socket.attempt;
            if is_late { socket } else { other }.superseded.cancel();
        }
        state.sockets.push(socket.clone());
    }

    /// Counts a socket out.
    pub(super) fn part(&self, socket: &Arc<ClientSocket>) {
        let mut state = lock(&self.state);
        state.sockets.retain(|other| !Arc::ptr_eq(other, socket));
        state.used = Instant::now();
    }

    /// Has its sockets look at their streams, as after a shell has closed.
    pub(super) fn wake_sockets(&self) {
        let mut state = lock(&self.state);
        state.used = Instant::now();
        state.sockets.iter().for_each(|s| s.wake.notify_one());
        self.closed.notify_waiters();
    }

    /// Text that stays the same for as long as no `open` has been forgotten.
    pub(super) fn epoch(&self) -> String {
        lock(&self.state).epoch.clone()
    }

    /// The first shell that `is_it` picks, ended or not.
    pub(super) fn find(&self, is_it: impl Fn(&Shell) -> bool) -> Option<Arc<Shell>> {
        lock(&self.state)
            .shells
            .iter()
            .find(|it| is_it(it))
            .cloned()
    }

    /// Whether this stream holds one of the shells.
    pub fn is_held_by(&self, holder: &Holder) -> bool {
        self.find(|shell| shell.read(|it| it.is_held_by(holder)))
            .is_some()
    }

    /// The shells whose sessions `are_so`, the oldest first.
    pub(super) fn all(&self, are_so: impl Fn(&Session) -> bool) -> Vec<Arc<Shell>> {
        let state = lock(&self.state);
        state
            .shells
            .iter()
            .filter(|it| it.read(&are_so))
            .cloned()
            .collect()
    }

    /// Looks at what runs in the shells with these `ids`, or in all.
    pub async fn check(&self, ids: Option<&[String]>) {
        let all = self.all(Session::is_listed);
        let chosen = all
            .iter()
            .filter(|it| ids.is_none_or(|ids| ids.contains(&it.request.id)));
        join_all(chosen.map(|it| it.check())).await;
    }

    /// What the owner is told of those that may run, or ended unseen.
    pub fn listed(&self) -> Vec<SessionInfo> {
        (self.all(Session::is_listed).iter())
            .map(|shell| shell.read(|it| it.info(now())))
            .collect()
    }

    /// The shell that `is_it`, or else the one from `make`, which is shown the rest; and whether it is that one.
    pub(super) fn find_or_add(
        &self,
        is_it: impl Fn(&Shell) -> bool,
        make: impl FnOnce(&[Arc<Shell>]) -> Result<Arc<Shell>, Failure>,
    ) -> Result<(Arc<Shell>, bool), Failure> {
        let state = &mut *lock(&self.state);
        if state.signed_out.is_some() {
            return Err(ended(SIGNED_OUT));
        }
        if let Some(found) = state.shells.iter().find(|it| is_it(it)) {
            return Ok((found.clone(), false));
        }
        let shell = make(&state.shells)?;
        let released = |index: &usize| state.shells[*index].read(Session::is_released);
        let released: Vec<_> = (0..state.shells.len()).filter(released).collect();
        for index in released.into_iter().rev().skip(REMEMBERED) {
            state.shells.remove(index);
            state.epoch = random_text::<16>();
        }
        state.shells.push(shell.clone());
        Ok((shell, true))
    }

    /// Stops every shell, and lets no other start.
    pub(super) fn sign_out(&self) {
        let state = &mut *lock(&self.state);
        let open = (state.shells.iter())
            .filter(|shell| shell.read(|it| it.closed().is_none() || it.is_cut_off()));
        (state.signed_out).get_or_insert_with(|| open.cloned().collect());
        for shell in &state.shells {
            shell.stop(ended(SIGNED_OUT), By::Owner);
        }
        state.sockets.iter().for_each(|s| s.wake.notify_one());
    }

    /// Whether a sign-out has begun.
    pub fn is_signing_out(&self) -> bool {
        lock(&self.state).signed_out.is_some()
    }

    /// Once a sign-out is complete, how many processes may remain.
    pub(super) fn signed_out(&self) -> Option<u32> {
        let remains = |shell: &Arc<Shell>| shell.read(|it| Some(u32::from(it.closed()?.is_some())));
        lock(&self.state)
            .signed_out
            .as_ref()?
            .iter()
            .map(remains)
            .sum()
    }

    /// Waits for that.
    pub async fn until_signed_out(&self) -> u32 {
        loop {
            let closed = self.closed.notified();
            match self.signed_out() {
                Some(remaining) => return remaining,
                None => closed.await,
            }
        }
    }

    /// Whether there is no socket, no shell and no screen.
    pub(super) fn is_unused(&self) -> bool {
        let state = lock(&self.state);
        state.sockets.is_empty() && state.shells.iter().all(|it| it.read(Session::is_released))
    }

    /// Forgets the token if nothing has needed it for a while, and says whether it is gone.
    /// One that is of no use to anyone is kept for `lock_grace`, to tell its holder how their shells ended.
    pub(super) fn forget_unused_token(&self, lock_grace: Duration) -> bool {
        let state = &mut *lock(&self.state);
        let is_over = |it: &Session| it.closed().is_some() && !it.is_cut_off();
        if state.sockets.is_empty() && state.shells.iter().all(|it| it.read(is_over)) {
            let kept = |grant: &Grant| grant.locked_since().map_or(TOKEN_KEPT, |_| lock_grace);
            state
                .grant
                .take_if(|grant| state.used.elapsed() >= kept(grant));
        }
        state.grant.is_none()
    }
}
