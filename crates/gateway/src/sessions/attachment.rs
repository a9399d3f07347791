//! One stream's hold on a session, and what it has been told of it.

use std::sync::Arc;
use std::time::Duration;

use porthole_protocol::channel::Size;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::session::{Data, FromGateway, Message, Position, SessionInfo, StreamId};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::input::Input;
use super::limits::Limits;
use super::session::{Holder, Session, State};
use super::viewer::{Step, Viewer};

/// How long the acknowledgement of a few keys waits, so that a quick echo goes first.
/// It must be short: keys that a dropped link leaves unacknowledged count as waiting.
const ACK_DELAY: Duration = Duration::from_millis(1);
const FEW_KEYS: u64 = 64;

/// What a stream can do now.
pub enum Next {
    /// Send this.
    Send(Message),
    /// Nothing, until it is woken or, if there is one, this time.
    Wait(Option<Instant>),
    /// It is over, and this is its last frame.
    Last(FromGateway),
    /// It is over, because of this.
    Refuse(Failure),
}

/// A seat at a session. Dropping it detaches.
pub struct Attachment {
    /// The session.
    pub session: Arc<Session>,
    stream: StreamId,
    seat: u64,
    guest: bool,
    /// Nothing for a session that was already released.
    viewer: Option<Viewer>,
    told: Told,
}

/// What the client has been sent.
#[derive(Default)]
struct Told {
    attached: bool,
    input: u64,
    /// When it must be told of the input since.
    input_due: Option<Instant>,
    comings_and_goings: u64,
    recording: Option<porthole_protocol::session::Recording>,
    ended: bool,
    closed: bool,
}

impl Attachment {
    /// Attaches the owner. It fails if `holder` does not hold the session and
    /// may not `take` it.
    pub fn owner(
        session: Arc<Session>,
        holder: Holder,
        take: bool,
        size: Size,
        from: Option<Position>,
        wake: Arc<Notify>,
    ) -> Option<Self> {
        session.update(|state| {
            let stream = holder.stream;
            if state.holder != holder {
                if !take {
                    return None;
                }
                (state.holder, state.input) = (holder, Input::default());
            }
            session.resize(state, size);
            Some(Self::seat(&session, state, stream, None, from, wake))
        })
    }

    /// Attaches a guest, whose rights have been checked.
    pub fn guest(
        session: Arc<Session>,
        stream: StreamId,
        (key, name): (&str, String),
        from: Option<Position>,
        wake: Arc<Notify>,
        limits: &Limits,
    ) -> Result<Self, Failure> {
        session.update(|state| {
            if state.share.as_deref() != Some(key) {
                return Err(not_shared());
            }
            let most = limits.max_guests;
            if state.guests().len() >= most {
                let message = format!("a session may have {most} guests; --max-guests raises that");
                return Err(Failure::gateway(Refusal::Limit, message));
            }
            Ok(Self::seat(&session, state, stream, Some(name), from, wake))
        })
    }

    fn seat(
        session: &Arc<Session>,
        state: &mut State,
        stream: StreamId,
        name: Option<String>,
        from: Option<Position>,
        wake: Arc<Notify>,
    ) -> Self {
        let guest = name.is_some();
        let viewer = |output| Viewer::new(stream, guest, from, output);
        Self {
            session: session.clone(),
            stream,
            viewer: state.output.as_ref().map(viewer),
            seat: state.sit(name, wake),
            guest,
            told: Told::default(),
        }
    }

    /// Changes the session, if this stream is in control of it.
    pub fn control<T>(&self, change: impl FnOnce(&mut State) -> T) -> Option<T> {
        let mut state = self.session.state();
        let allowed = !self.guest && state.is_seated(self.seat) && state.end.is_none();
        allowed.then(|| change(&mut state))
    }

    /// Takes input, if this stream is in control.
    pub fn input(&self, data: Data) -> Result<(), &'static str> {
        let taken = self.control(|state| {
            state.active = Instant::now();
            self.session.to_process.notify_one();
            state.input.receive(data.offset, data.payload)
        });
        taken.unwrap_or(Ok(()))
    }

    /// The terminal has parsed `bytes` more.
    pub fn acknowledge(&mut self, bytes: u32) {
        if let Some(viewer) = &mut self.viewer {
            viewer.acknowledge(bytes);
        }
    }

    /// Detaches at the client's wish, which proves that it saw what was sent.
    pub fn detach(self) {
        if self.told.closed && !self.guest {
            self.session.state().unread = false;
        }
    }

    /// Moves on by at most one message, which is compressed only if the client `inflates`.
    pub fn next(&mut self, limits: &Limits, inflates: bool, now: Instant) -> Next {
        let (stream, told) = (self.stream, &mut self.told);
        let send = |frame: FromGateway| Next::Send(frame.into());
        let state = &mut *self.session.state();
        if told.closed {
            return Next::Wait(None);
        }
        match (state.is_seated(self.seat), self.guest) {
            (true, _) => {}
            (false, true) => return Next::Refuse(not_shared()),
            (false, false) => return Next::Last(FromGateway::TakenOver { stream }),
        }
        if state.running && !state.is_released() && !std::mem::replace(&mut told.attached, true) {
            let mut session = self.session.info(state, limits);
            if self.guest {
                session = SessionInfo {
                    id: None,
                    share: None,
                    ..session
                };
            }
            return send(FromGateway::Attached { stream, session });
        }
        if told.attached && !told.ended {
            let offset = state.input.delivered();
            if !self.guest && offset > told.input {
                let due = *told.input_due.get_or_insert(now + ACK_DELAY);
                if now >= due || offset - told.input > FEW_KEYS || state.end.is_some() {
                    (told.input, told.input_due) = (offset, None);
                    return send(FromGateway::Ack { stream, offset });
                }
            }
            if let Some(state) = state.recording.filter(|now| told.recording != Some(*now)) {
                told.recording = Some(state);
                return send(FromGateway::Recording { stream, state });
            }
            if told.comings_and_goings != state.comings_and_goings {
                told.comings_and_goings = state.comings_and_goings;
                return send(FromGateway::Viewers {
                    stream,
                    owner: state.has_owner(),
                    guests: state.guests(),
                });
            }
            // While the owner is locked out, so is everyone.
            if let (Some(viewer), Some(output)) = (&mut self.viewer, &mut state.output)
                && !(self.guest && state.locked)
            {
                match viewer.step(output, inflates, now) {
                    Step::Send(message) => return Next::Send(message),
                    Step::Wait(until) => {
                        return Next::Wait(until.into_iter().chain(told.input_due).min());
                    }
                    Step::CaughtUp => {}
                }
            }
        }
        match (&state.end, &state.closed) {
            (Some(end), _) if !told.ended => {
                told.ended = true;
                let end = end.clone();
                send(FromGateway::Ended { stream, end })
            }
            (Some(_), _) if self.guest => Next::Last(FromGateway::Closed {
                stream,
                remains: None,
            }),
            (Some(_), Some(remains)) => {
                told.closed = true;
                let remains = remains.clone();
                send(FromGateway::Closed { stream, remains })
            }
            _ => Next::Wait(told.input_due),
        }
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.session.update(|state| state.leave(self.seat));
    }
}

/// The one answer to a key that is wrong, retired or for another cluster.
pub fn not_shared() -> Failure {
    let message = "no session is shared under this link; it was revoked, or the session has ended";
    Failure::gateway(Refusal::NotShared, message)
}
