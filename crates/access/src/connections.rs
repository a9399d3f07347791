//! What connections may take of the gateway.
//!
//! Each is anonymous, and has one of a fixed number of places, except while it
//! serves a caller who has signed in.

use std::collections::BTreeMap;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use futures_util::future::{AbortHandle, abortable};
use porthole_basics::ids::Digest;
use porthole_basics::memory::{Charge, Share};
use porthole_basics::metrics::{Counted, METRICS};
use porthole_basics::quota::{Quota, Slot};
use porthole_protocol::failure::Failure;

use porthole_basics::lock;

/// The most connections that serve nobody who has signed in.
const PLACES: usize = 512;
/// The most bytes that they may have sent between them, or been promised room for.
const ROOM: usize = 32 << 20;
/// No buffer grows past this, so what a connection sends beyond it is not held.
const MOST_HELD: usize = 256 << 10;

/// The most that the buffers of one stream hold, between a caller and a cluster.
pub const STREAM_BYTES: usize = 512 << 10;

/// The limits on connections of callers who have signed in.
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    /// The most in all.
    pub max_connections: usize,
    /// The most with one token.
    pub max_connections_per_user: usize,
}

/// The connections of one port. When the anonymous ones are too many the oldest
/// goes, so that callers who only wait cannot keep others out.
///
/// A connection's lock is taken before this one's.
pub struct Connections {
    anonymous: Mutex<Anonymous>,
    quota: Arc<Quota>,
}

#[derive(Default)]
struct Anonymous {
    /// Each with the bytes that it holds.
    by_number: BTreeMap<u64, (Weak<Connection>, usize)>,
    last_number: u64,
    held: usize,
}

impl Anonymous {
    fn remove(&mut self, number: u64) -> Option<Weak<Connection>> {
        let (connection, held) = self.by_number.remove(&number)?;
        self.held -= held;
        Some(connection)
    }
}

/// One connection, for as long as it is open.
pub struct Connection {
    connections: Arc<Connections>,
    state: Mutex<State>,
    /// So that a signed-in socket's reads take no lock.
    is_anonymous: AtomicBool,
    _open: Counted,
}

#[derive(Default)]
struct State {
    standing: Standing,

    owes_reply: bool,
    /// The bytes of the present request.
    sent: usize,
    /// The most of any request, since buffers do not shrink.
    held: usize,
    work: Vec<AbortHandle>,
}

#[derive(Default)]
enum Standing {
    Anonymous(Place),
    Counted {
        _slot: Option<Slot>,
        _charge: Charge,
    },
    #[default]
    Exempt,
    Evicted,
}

/// A place among the anonymous, until it is dropped.
struct Place {
    connections: Arc<Connections>,
    number: u64,
    _counted: Counted,
}

impl Drop for Place {
    fn drop(&mut self) {
        lock(&self.connections.anonymous).remove(self.number);
    }
}

impl Connections {
    /// None yet.
    pub fn new(settings: Settings) -> Arc<Self> {
        let (per_user, in_all) = (settings.max_connections_per_user, settings.max_connections);
        Arc::new(Self {
            anonymous: Mutex::default(),
            quota: Quota::new("connections", "--max-connections", per_user, in_all),
        })
    }

    /// A new connection.
    pub fn open(self: &Arc<Self>) -> Arc<Connection> {
        let connection = Arc::new(Connection {
            connections: self.clone(),
            state: Mutex::default(),
            is_anonymous: AtomicBool::default(),
            _open: Counted::in_gauge(&METRICS.connections),
        });
        connection.become_anonymous();
        connection
    }

    fn place(self: &Arc<Self>, connection: Weak<Connection>, held: usize) -> Place {
        let mut anonymous = lock(&self.anonymous);
        anonymous.last_number += 1;
        let number = anonymous.last_number;
        anonymous.by_number.insert(number, (connection, held));
        anonymous.held += held;
        Place {
            connections: self.clone(),
            number,
            _counted: Counted::in_gauge(&METRICS.waiting),
        }
    }

    fn reweigh(&self, place: &Place, now: usize) {
        let anonymous = &mut *lock(&self.anonymous);
        if let Some((_, held)) = anonymous.by_number.get_mut(&place.number) {
            anonymous.held = anonymous.held - *held + now;
            *held = now;
        }
    }

    /// Pushes out the oldest until the rest fit. The caller holds no lock.
    fn trim(&self) {
        while let Some((number, oldest)) = self.take_excess() {
            if let Some(oldest) = oldest.upgrade() {
                oldest.evict(number);
            }
        }
    }

    fn take_excess(&self) -> Option<(u64, Weak<Connection>)> {
        let mut anonymous = lock(&self.anonymous);
        let mut all = anonymous.by_number.iter();
        let (&number, _) = if all.len() > PLACES {
            all.next()?
        } else if anonymous.held > ROOM {
            // Closing one that holds little would free nothing.
            all.find(|(_, (_, held))| *held >= ROOM / PLACES / 2)?
        } else {
            return None;
        };
        Some((number, anonymous.remove(number)?))
    }
}

impl Connection {
    /// Runs `work` as this connection's, unless that is evicted first.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let (work, handle) = abortable(work);
        {
            let mut state = lock(&self.state);
            if matches!(state.standing, Standing::Evicted) {
                return None;
            }
            state.work.push(handle);
        }
        work.await.ok()
    }

    /// Whether a request has come whose reply has not begun.
    pub fn owes_reply(&self) -> bool {
        lock(&self.state).owes_reply
    }

    /// A request has come.
    pub fn begin(self: &Arc<Self>) {
        self.become_anonymous();
        lock(&self.state).owes_reply = true;
    }

    /// Its reply has begun.
    pub fn answer(&self) {
        lock(&self.state).owes_reply = false;
    }

    /// Takes the newest place among the anonymous: a proxy may use it for anyone next.
    pub fn become_anonymous(self: &Arc<Self>) {
        {
            let mut state = lock(&self.state);
            let place = self.connections.place(Arc::downgrade(self), state.held);
            self.stand(&mut state, Standing::Anonymous(place));
            state.sent = 0;
        }
        self.connections.trim();
    }

    /// It has sent `bytes` more, or may.
    pub fn hold(&self, bytes: usize) {
        if !self.is_anonymous.load(Relaxed) {
            return;
        }
        {
            let state = &mut *lock(&self.state);
            state.sent = (state.sent + bytes).min(MOST_HELD);
            state.held = state.held.max(state.sent);
            if let Standing::Anonymous(place) = &state.standing {
                self.connections.reweigh(place, state.held);
            }
        }
        self.connections.trim();
    }

    pub(crate) fn slot(&self, token: Digest) -> Result<Slot, Failure> {
        self.connections.quota.take(token)
    }

    /// Counts it, for the rest of its request, against `share` and the limits of the accepted token with this digest.
    pub fn admit(&self, token: Digest, share: &Share) -> Result<(), Failure> {
        let mut state = lock(&self.state);
        if let Standing::Anonymous(_) = state.standing {
            self.stand(&mut state, self.counted(token, share)?);
        }
        Ok(())
    }

    /// Counts it against `share` alone, whether or not that has room.
    pub(crate) fn admit_anyway(&self, share: &Share) {
        let (_slot, mut _charge) = (None, share.charge());
        _charge.set(STREAM_BYTES);
        self.stand(&mut lock(&self.state), Standing::Counted { _slot, _charge });
    }

    /// Fails if [`Connection::admit`] would.
    pub(crate) fn check_room(&self, token: Digest, share: &Share) -> Result<(), Failure> {
        match lock(&self.state).standing {
            Standing::Anonymous(_) => self.counted(token, share).map(drop),
            _ => Ok(()),
        }
    }

    fn counted(&self, token: Digest, share: &Share) -> Result<Standing, Failure> {
        Ok(Standing::Counted {
            _slot: Some(self.slot(token)?),
            _charge: share.take_for_request(STREAM_BYTES)?,
        })
    }

    /// Lets it in uncounted, for what other limits count.
    pub fn exempt(&self) {
        self.stand(&mut lock(&self.state), Standing::Exempt);
    }

    fn stand(&self, state: &mut State, standing: Standing) {
        if !matches!(state.standing, Standing::Evicted) {
            let is_anonymous = matches!(standing, Standing::Anonymous(_));
            self.is_anonymous.store(is_anonymous, Relaxed);
            state.standing = standing;
        }
    }

    /// Ends its work, unless it has left the place of this `number` meanwhile.
    fn evict(&self, number: u64) {
        let mut state = lock(&self.state);
        if matches!(&state.standing, Standing::Anonymous(place) if place.number == number) {
            self.stand(&mut state, Standing::Evicted);
            state.work.iter().for_each(AbortHandle::abort);
            METRICS.pushed_out.inc();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn connections() -> Arc<Connections> {
        Connections::new(Settings {
            max_connections: 3,
            max_connections_per_user: 2,
        })
    }

    fn share() -> Share {
        Arc::new(porthole_basics::memory::Memory::default()).share([0; 32])
    }

    fn is_out(connection: &Arc<Connection>) -> bool {
        connection.run(std::future::pending::<()>()).now_or_never() == Some(None)
    }

    #[test]
    fn a_full_port_evicts_only_the_one_that_has_waited_longest() {
        let connections = connections();
        let [admitted, exempt, active, oldest, next] = [(); 5].map(|()| connections.open());
        admitted.admit([1; 32], &share()).unwrap();
        exempt.exempt();
        active.begin();
        let mut work = Box::pin(oldest.run(std::future::pending::<()>()));
        let _others: Vec<_> = (3..PLACES).map(|_| connections.open()).collect();
        drop(connections.open());
        assert_eq!((&mut work).now_or_never(), Some(None));

        let _in_the_freed_place = connections.open();
        assert!(![admitted, exempt, active, next].iter().any(is_out));
    }

    #[test]
    fn what_strangers_send_is_bounded_too() {
        let connections = connections();
        let exempt = connections.open();
        exempt.exempt();
        exempt.hold(ROOM);
        let light = connections.open();
        let full: Vec<_> = (0..ROOM / MOST_HELD).map(|_| connections.open()).collect();
        for connection in &full {
            connection.hold(ROOM);
            connection.become_anonymous();
        }
        assert!(!full.iter().any(is_out));
        connections.open().hold(1);
        assert_eq!(full.iter().rposition(is_out), Some(0));
        assert!(!is_out(&light));
        drop(full);
        assert_eq!(lock(&connections.anonymous).held, 0);
    }

    #[test]
    fn an_admitted_connection_is_counted_by_token_until_its_reply_ends() {
        let connections = connections();
        let [a, b, c, d] = [(); 4].map(|()| connections.open());
        let refusal = |connection: &Connection, token| {
            connection
                .admit([token; 32], &share())
                .unwrap_err()
                .message()
        };
        for connection in [&a, &a, &b] {
            connection.admit([1; 32], &share()).unwrap();
        }
        assert!(refusal(&c, 1).ends_with("--max-connections-per-user"));
        c.admit([2; 32], &share()).unwrap();
        assert!(refusal(&d, 3).contains("limit of 3 connections"));
        a.become_anonymous();
        d.admit([1; 32], &share()).unwrap();
        drop(c);
        a.admit([3; 32], &share()).unwrap();
    }
}
