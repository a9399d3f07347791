//! One process's terminal: its input and output, who is there, and its end.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use porthole_protocol::channel::Size;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::{End, Program};
use porthole_protocol::session::{Recording, SessionInfo, StreamId};
use porthole_protocol::target::Target;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::input::Input;
use super::limits::Limits;
use super::output::Output;
use super::quota::Slot;
use super::{lock, seconds_until};
use crate::recording::Recorder;

/// A stream of one client, whichever socket carries it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Holder {
    /// The client's random name.
    pub client: String,
    /// Its number for the stream.
    pub stream: StreamId,
}

/// What a session was opened with.
pub struct Request {
    /// The stream that opened it.
    pub opener: Holder,
    /// The user's name, if the API server gives one.
    pub owner: Option<String>,
    /// Where it runs.
    pub target: Target,
    /// What it runs.
    pub program: Program,
}

/// A terminal that the gateway holds.
pub struct Session {
    /// Its random id.
    pub id: String,
    /// What it was opened with.
    pub request: Request,
    /// Notified when there is input or a size to send on.
    pub to_process: Notify,
    /// Notified when its deadline or its end may have changed.
    pub to_supervisor: Notify,
    /// Its recording, which is set before its process starts.
    pub recorder: OnceLock<Box<Recorder>>,
    opened: Instant,
    state: Mutex<State>,
}

/// Someone attached to a session.
struct Seat {
    number: u64,
    /// A guest's name, or nothing for the owner.
    guest: Option<String>,
    wake: Arc<Notify>,
}

/// The part of a session that changes.
pub struct State {
    /// The output, until the session is released.
    pub output: Option<Output>,
    /// The holder's input.
    pub input: Input,
    /// A size that the process has yet to be told.
    pub new_size: Option<Size>,
    /// The one stream that may type.
    pub holder: Holder,
    /// The key that guests need.
    pub share: Option<String>,
    /// What is recorded.
    pub recording: Option<Recording>,
    /// Whether the process is known to have started.
    pub running: bool,
    /// Whether the owner's token is no longer good.
    pub locked: bool,
    /// Why there will be no more output.
    pub end: Option<End>,
    /// Set when nothing is left to try: why the process may remain, if it may.
    pub closed: Option<Option<Failure>>,
    /// Whether the owner has yet to see the last output, and would want to.
    pub unread: bool,
    /// When there was last input or output.
    pub active: Instant,
    /// How many times anyone has come or gone.
    pub comings_and_goings: u64,
    detached: Option<Instant>,
    seats: Vec<Seat>,
    slot: Option<Slot>,
}

impl Session {
    /// A session whose process is yet to be started.
    pub fn new(request: Request, output: Output, slot: Slot) -> Self {
        let now = Instant::now();
        let state = State {
            output: Some(output),
            input: Input::default(),
            new_size: None,
            holder: request.opener.clone(),
            share: None,
            recording: None,
            running: false,
            locked: false,
            end: None,
            closed: None,
            unread: true,
            active: now,
            comings_and_goings: 0,
            detached: Some(now),
            seats: Vec::new(),
            slot: Some(slot),
        };
        Self {
            id: crate::peers::mint(),
            request,
            to_process: Notify::new(),
            to_supervisor: Notify::new(),
            recorder: OnceLock::new(),
            opened: now,
            state: Mutex::new(state),
        }
    }

    /// Locks the state.
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Changes the state, and has every viewer and the supervisor look at it.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state();
        let result = change(&mut state);
        if state.closed.is_some() && state.seats.is_empty() && !state.unread {
            state.release();
        }
        state.wake_viewers();
        self.to_supervisor.notify_one();
        result
    }

    /// Takes the process's next output, unless the session has ended.
    pub fn print(&self, bytes: &[u8]) {
        let state = &mut *self.state();
        if let (Some(output), None) = (&mut state.output, &state.end) {
            state.active = Instant::now();
            output.push(bytes, state.active);
            state.wake_viewers();
        }
    }

    /// The next input for the process, unless the session has ended.
    pub fn take_input(&self) -> Option<Vec<u8>> {
        let mut state = self.state();
        let input = state.end.is_none().then(|| state.input.take())??;
        state.output.as_mut()?.typed();
        state.wake_viewers();
        Some(input)
    }

    /// Sets the terminal's size.
    pub fn resize(&self, state: &mut State, size: Size) {
        if let Some(output) = &mut state.output
            && output.resize(size)
        {
            state.new_size = Some(output.size());
            state.wake_viewers();
            self.to_process.notify_one();
        }
    }

    /// Ends the session for `reason`, unless it has ended. Its task then hangs up.
    pub fn stop(&self, reason: Failure) {
        self.update(|state| {
            state.end.get_or_insert(End::Failed(reason));
            state.unread = false;
        });
    }

    /// What its owner is told.
    pub fn info(&self, state: &State, limits: &Limits) -> SessionInfo {
        SessionInfo {
            id: Some(self.id.clone()),
            target: self.request.target.clone(),
            program: self.request.program.clone(),
            owner: self.request.owner.clone(),
            share: state.share.clone(),
            age_seconds: self.opened.elapsed().as_secs() as u32,
            detached: (state.detached).map(|since| seconds_until(since + limits.grace)),
        }
    }
}

impl State {
    /// Seats a guest, or the owner in place of any earlier owner.
    pub fn sit(&mut self, guest: Option<String>, wake: Arc<Notify>) -> u64 {
        if guest.is_none() {
            self.evict(|seat| seat.guest.is_none());
            self.detached = None;
        }
        self.comings_and_goings += 1;
        let number = self.comings_and_goings;
        self.seats.push(Seat {
            number,
            guest,
            wake,
        });
        number
    }

    /// Whether nobody has taken that seat away.
    pub fn is_seated(&self, number: u64) -> bool {
        self.seats.iter().any(|seat| seat.number == number)
    }

    /// Gives up a seat.
    pub fn leave(&mut self, number: u64) {
        self.evict(|seat| seat.number == number);
        if self.seats.iter().all(|seat| seat.guest.is_some()) {
            self.detached.get_or_insert_with(Instant::now);
        }
    }

    /// Retires the share key, which it gives, and sends the guests away.
    pub fn unshare(&mut self) -> Option<String> {
        self.evict(|seat| seat.guest.is_some());
        self.share.take()
    }

    /// Whether the owner is attached.
    pub fn has_owner(&self) -> bool {
        self.detached.is_none()
    }

    /// The guests' names.
    pub fn guests(&self) -> Vec<String> {
        let names = self.seats.iter().filter_map(|seat| seat.guest.clone());
        names.collect()
    }

    /// Takes note of whether the owner's token is good. Time spent locked
    /// counts as neither detached nor idle.
    pub fn set_locked(&mut self, locked: bool) {
        if std::mem::replace(&mut self.locked, locked) && !locked {
            self.active = Instant::now();
            self.detached = self.detached.and(Some(self.active));
            self.wake_viewers();
        }
    }

    /// When the session is due to end if nothing happens, and why.
    pub fn deadline(&self, locked: Option<Instant>, limits: &Limits) -> (Instant, Failure) {
        let (since, limit, what) = match (locked, self.detached) {
            (Some(since), _) => (since, limits.lock_grace, "had no valid token"),
            (None, Some(since)) if since + limits.grace < self.active + limits.idle => {
                (since, limits.grace, "was detached")
            }
            (None, _) => (self.active, limits.idle, "had no input or output"),
        };
        let message = format!(
            "the session {what} for {}",
            humantime::format_duration(limit)
        );
        let reason = Failure::gateway(Refusal::SessionEnded, message);
        (since + limit, reason)
    }

    /// Frees the screen and the session's place under the limits. What is left
    /// says only how it ended.
    pub fn release(&mut self) {
        (self.output, self.slot, self.share) = (None, None, None);
        self.input = Input::default();
    }

    /// Whether [`State::release`] has happened.
    pub fn is_released(&self) -> bool {
        self.output.is_none()
    }

    fn evict(&mut self, which: impl Fn(&Seat) -> bool) {
        for seat in self.seats.extract_if(.., |seat| which(seat)) {
            seat.wake.notify_one();
            self.comings_and_goings += 1;
        }
    }

    fn wake_viewers(&self) {
        self.seats.iter().for_each(|seat| seat.wake.notify_one());
    }
}
