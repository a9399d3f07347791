//! Where each connection stands: waiting among strangers, or let in.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use futures_util::future::{AbortHandle, abortable};
use porthole_protocol::failure::Failure;

use super::{Settings, VISIT};
use crate::ids::Digest;
use crate::metrics::{Counted, METRICS};
use crate::sessions::{Quota, Slot};
use porthole_basics::lock;

/// The most connections that serve nobody who has signed in.
const PLACES: usize = 512;
/// The most bytes that they may have sent between them, or been promised room for.
const ROOM: usize = 32 << 20;
/// No buffer grows past this, so what a connection sends beyond it is not held.
const MOST_HELD: usize = 256 << 10;

/// The connections of strangers, and idle ones. When it is full the one that has
/// waited longest goes, so that callers who only wait cannot keep others out.
///
/// A visit's lock is taken before the lobby's.
pub struct Lobby {
    waiting: Mutex<Waiting>,
    seats: Arc<Quota>,
}

#[derive(Default)]
struct Waiting {
    /// Each with the bytes that it holds.
    by_number: BTreeMap<u64, (Weak<Visit>, usize)>,
    last_number: u64,
    held: usize,
}

impl Waiting {
    fn remove(&mut self, number: u64) -> Option<Weak<Visit>> {
        let (visit, held) = self.by_number.remove(&number)?;
        self.held -= held;
        Some(visit)
    }
}

/// One connection, for as long as it is open.
pub struct Visit {
    lobby: Arc<Lobby>,
    state: Mutex<State>,
    /// So that a signed-in socket's reads take no lock.
    is_waiting: AtomicBool,
    _open: Counted,
}

#[derive(Default)]
struct State {
    standing: Standing,
    address: Option<IpAddr>,
    owes_reply: bool,
    /// The bytes of the present request.
    sent: usize,
    /// The most of any request, since buffers do not shrink.
    held: usize,
    work: Vec<AbortHandle>,
}

#[derive(Default)]
enum Standing {
    Waiting(Place),
    Seated {
        _slot: Slot,
    },
    #[default]
    Welcome,
    PushedOut,
}

/// A place in the lobby, until it is dropped.
struct Place {
    lobby: Arc<Lobby>,
    number: u64,
    _waiting: Counted,
}

impl Drop for Place {
    fn drop(&mut self) {
        lock(&self.lobby.waiting).remove(self.number);
    }
}

impl Lobby {
    /// An empty lobby.
    pub fn new(settings: Settings) -> Arc<Self> {
        let (per_user, in_all) = (settings.max_connections_per_user, settings.max_connections);
        Arc::new(Self {
            waiting: Mutex::default(),
            seats: Quota::new("connections", "--max-connections", per_user, in_all),
        })
    }

    /// A new connection.
    pub fn enter(self: &Arc<Self>) -> Arc<Visit> {
        let visit = Arc::new(Visit {
            lobby: self.clone(),
            state: Mutex::default(),
            is_waiting: AtomicBool::default(),
            _open: Counted::in_gauge(&METRICS.connections),
        });
        visit.wait();
        visit
    }

    fn place(self: &Arc<Self>, visit: Weak<Visit>, held: usize) -> Place {
        let mut waiting = lock(&self.waiting);
        waiting.last_number += 1;
        let number = waiting.last_number;
        waiting.by_number.insert(number, (visit, held));
        waiting.held += held;
        Place {
            lobby: self.clone(),
            number,
            _waiting: Counted::in_gauge(&METRICS.waiting),
        }
    }

    fn reweigh(&self, place: &Place, now: usize) {
        let waiting = &mut *lock(&self.waiting);
        if let Some((_, held)) = waiting.by_number.get_mut(&place.number) {
            waiting.held = waiting.held - *held + now;
            *held = now;
        }
    }

    /// Pushes out the oldest until the rest fit. The caller holds no lock.
    fn trim(&self) {
        while let Some((number, oldest)) = self.take_excess() {
            if let Some(oldest) = oldest.upgrade() {
                oldest.push_out(number);
            }
        }
    }

    fn take_excess(&self) -> Option<(u64, Weak<Visit>)> {
        let mut waiting = lock(&self.waiting);
        let mut all = waiting.by_number.iter();
        let (&number, _) = if all.len() > PLACES {
            all.next()?
        } else if waiting.held > ROOM {
            // Closing one that holds little would free nothing.
            all.find(|(_, (_, held))| *held >= ROOM / PLACES / 2)?
        } else {
            return None;
        };
        Some((number, waiting.remove(number)?))
    }
}

impl Visit {
    /// Runs `work` as this visit's, unless the visit is pushed out first.
    pub async fn attend<T>(self: &Arc<Self>, work: impl Future<Output = T>) -> Option<T> {
        let (work, handle) = abortable(work);
        {
            let mut state = lock(&self.state);
            if matches!(state.standing, Standing::PushedOut) {
                return None;
            }
            state.work.push(handle);
        }
        VISIT.scope(self.clone(), work).await.ok()
    }

    /// Whether a request has come whose reply has not begun.
    pub fn owes_reply(&self) -> bool {
        lock(&self.state).owes_reply
    }

    /// A request has come from `address`.
    pub(super) fn begin(self: &Arc<Self>, address: Option<IpAddr>) {
        self.wait();
        let mut state = lock(&self.state);
        (state.address, state.owes_reply) = (address, true);
    }

    /// Its reply has begun.
    pub(super) fn answer(&self) {
        lock(&self.state).owes_reply = false;
    }

    pub(super) fn address(&self) -> Option<IpAddr> {
        lock(&self.state).address
    }

    /// Takes the newest place in the lobby.
    pub(super) fn wait(self: &Arc<Self>) {
        {
            let mut state = lock(&self.state);
            let place = self.lobby.place(Arc::downgrade(self), state.held);
            self.stand(&mut state, Standing::Waiting(place));
            state.sent = 0;
        }
        self.lobby.trim();
    }

    /// It has sent `bytes` more, or may.
    pub(super) fn hold(&self, bytes: usize) {
        if !self.is_waiting.load(Relaxed) {
            return;
        }
        {
            let state = &mut *lock(&self.state);
            state.sent = (state.sent + bytes).min(MOST_HELD);
            state.held = state.held.max(state.sent);
            if let Standing::Waiting(place) = &state.standing {
                self.lobby.reweigh(place, state.held);
            }
        }
        self.lobby.trim();
    }

    pub(super) fn slot(&self, token: Digest) -> Result<Slot, Failure> {
        self.lobby.seats.take(token)
    }

    pub(super) fn seat(&self, token: Digest) -> Result<(), Failure> {
        let mut state = lock(&self.state);
        if let Standing::Waiting(_) = state.standing {
            let _slot = self.slot(token)?;
            self.stand(&mut state, Standing::Seated { _slot });
        }
        Ok(())
    }

    pub(super) fn check_room(&self, token: Digest) -> Result<(), Failure> {
        match lock(&self.state).standing {
            Standing::Waiting(_) => self.slot(token).map(drop),
            _ => Ok(()),
        }
    }

    pub(super) fn welcome(&self) {
        self.stand(&mut lock(&self.state), Standing::Welcome);
    }

    fn stand(&self, state: &mut State, standing: Standing) {
        if !matches!(state.standing, Standing::PushedOut) {
            let is_waiting = matches!(standing, Standing::Waiting(_));
            self.is_waiting.store(is_waiting, Relaxed);
            state.standing = standing;
        }
    }

    /// Ends its work, unless it has left the place of this `number` meanwhile.
    fn push_out(&self, number: u64) {
        let mut state = lock(&self.state);
        if matches!(&state.standing, Standing::Waiting(place) if place.number == number) {
            self.stand(&mut state, Standing::PushedOut);
            state.work.iter().for_each(AbortHandle::abort);
            METRICS.pushed_out.inc();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn lobby() -> Arc<Lobby> {
        Lobby::new(Settings {
            max_connections: 3,
            max_connections_per_user: 2,
        })
    }

    fn is_out(visit: &Arc<Visit>) -> bool {
        visit.attend(std::future::pending::<()>()).now_or_never() == Some(None)
    }

    #[test]
    fn a_full_lobby_pushes_out_only_the_one_that_has_waited_longest() {
        let lobby = lobby();
        let [seated, welcome, active, oldest, next] = [(); 5].map(|()| lobby.enter());
        seated.seat([1; 32]).unwrap();
        welcome.welcome();
        active.begin(None);
        let mut work = Box::pin(oldest.attend(std::future::pending::<()>()));
        let _others: Vec<_> = (3..PLACES).map(|_| lobby.enter()).collect();
        drop(lobby.enter());
        assert_eq!((&mut work).now_or_never(), Some(None));

        let _in_the_freed_place = lobby.enter();
        assert!(![seated, welcome, active, next].iter().any(is_out));
    }

    #[test]
    fn what_strangers_send_is_bounded_too() {
        let lobby = lobby();
        let welcome = lobby.enter();
        welcome.welcome();
        welcome.hold(ROOM);
        let light = lobby.enter();
        let full: Vec<_> = (0..ROOM / MOST_HELD).map(|_| lobby.enter()).collect();
        for visit in &full {
            visit.hold(ROOM);
            visit.wait();
        }
        assert!(!full.iter().any(is_out));
        lobby.enter().hold(1);
        assert_eq!(full.iter().rposition(is_out), Some(0));
        assert!(!is_out(&light));
        drop(full);
        assert_eq!(lock(&lobby.waiting).held, 0);
    }

    #[test]
    fn a_seat_is_counted_by_token_until_its_reply_ends() {
        let lobby = lobby();
        let [a, b, c, d] = [(); 4].map(|()| lobby.enter());
        let refusal = |visit: &Visit, token| visit.seat([token; 32]).unwrap_err().message();
        for visit in [&a, &a, &b] {
            visit.seat([1; 32]).unwrap();
        }
        assert!(refusal(&c, 1).ends_with("--max-connections-per-user"));
        c.seat([2; 32]).unwrap();
        assert!(refusal(&d, 3).contains("limit of 3 connections"));
        a.wait();
        d.seat([1; 32]).unwrap();
        drop(c);
        a.seat([3; 32]).unwrap();
    }
}
