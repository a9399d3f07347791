//! One stream that is attached to a session, and what it has been told of it.

use std::time::{Duration, Instant};

use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::End;
use porthole_protocol::session::{
    FromGateway, Message, Position, Recording, SessionInfo, StreamId, Work,
};

use crate::event::ViewerId;
use crate::flow::{Flow, Step};
use crate::keyboard::Keyboard;
use crate::output::Output;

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

/// The part of a session that its viewers are told.
#[derive(Default)]
pub struct Facts {
    /// The output, until the session is released.
    pub output: Option<Output>,
    pub keyboard: Keyboard,
    pub recording: Option<Recording>,
    /// Whether the process is known to have started.
    pub running: bool,
    /// Whether it is durable, and there is no link to its keeper.
    pub unlinked: bool,
    /// Since when the owner's token has not been good.
    pub locked: Option<Instant>,
    pub end: Option<End>,
    /// What happened to the pod.
    pub cause: Option<String>,
    pub closed: Option<Option<Failure>>,
    /// How many times anyone has come or gone.
    pub comings_and_goings: u64,
}

/// Why a viewer was sent away, or not let in.
#[derive(Clone)]
pub enum Dismissal {
    TakenOver,
    Refused(Failure),
}

pub struct Viewer {
    pub id: ViewerId,
    /// A guest's name, or nothing for the owner.
    pub guest: Option<String>,
    /// Its stream's number as a typist. An overseer has none.
    pub typist: Option<u64>,
    pub dismissal: Option<Dismissal>,
    pub stream: StreamId,
    /// Nothing for a session that was already released.
    flow: Option<Flow>,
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
    keyboard_changes: Option<u64>,
    recording: Option<Recording>,
    cause: bool,
    unlinked: bool,
    ended: bool,
    closed: bool,
}

impl Viewer {
    /// A viewer that has the output up to a position at this time, if there is any to show.
    pub fn new(
        id: ViewerId,
        stream: StreamId,
        guest: Option<String>,
        start: Option<(&mut Output, Option<Position>, Instant)>,
    ) -> Self {
        let flow =
            start.map(|(output, from, now)| Flow::new(stream, guest.is_some(), from, output, now));
        Self {
            id,
            guest,
            typist: None,
            dismissal: None,
            stream,
            flow,
            told: Told::default(),
        }
    }

    pub fn acknowledge(&mut self, bytes: u32) {
        if let Some(flow) = &mut self.flow {
            flow.acknowledge(bytes);
        }
    }

    /// Sends it away, and frees what it held.
    pub fn dismiss(&mut self, why: Dismissal) {
        (self.dismissal, self.flow) = (Some(why), None);
    }

    pub fn flow(&self) -> Option<&Flow> {
        self.flow.as_ref()
    }

    /// Whether it is a guest who came by the share key.
    pub fn is_invited(&self) -> bool {
        self.guest.is_some() && self.typist.is_some()
    }

    pub fn saw_the_close(&self) -> bool {
        self.told.closed && self.guest.is_none()
    }

    pub fn is_due_a_welcome(&self, facts: &Facts) -> bool {
        facts.running && facts.output.is_some() && !self.told.attached
    }

    pub fn has_missed_a_visit(&self, facts: &Facts) -> bool {
        self.told.comings_and_goings != facts.comings_and_goings
    }

    /// The next message. `info` is given when a welcome is due, and `company`,
    /// which says who is there, after a visit.
    pub fn next(
        &mut self,
        facts: &mut Facts,
        info: Option<SessionInfo>,
        company: Option<FromGateway>,
        inflates: bool,
        now: Instant,
    ) -> Next {
        let (is_invited, typist) = (self.is_invited(), self.typist);
        let (stream, is_guest, told) = (self.stream, self.guest.is_some(), &mut self.told);
        let send = |frame: FromGateway| Next::Send(frame.into());
        match &self.dismissal {
            _ if told.closed => return Next::Wait(None),
            Some(Dismissal::TakenOver) => return Next::Last(FromGateway::TakenOver { stream }),
            Some(Dismissal::Refused(failure)) => return Next::Refuse(failure.clone()),
            None => {}
        }
        if let Some(mut session) = info.map(Box::new) {
            told.attached = true;
            if is_guest {
                (session.id, session.share, session.mark) = (None, None, None);
                (session.work, session.keeper, session.program.reason) =
                    (Work::Unknown, None, None);
            }
            return send(FromGateway::Attached { stream, session });
        }
        if told.attached && !told.ended {
            let (keyboard, relinked) = (&mut facts.keyboard, told.unlinked != facts.unlinked);
            let offset = typist.map_or(0, |it| keyboard.settled(it));
            if offset > told.input {
                let due = *told.input_due.get_or_insert(now + ACK_DELAY);
                if now >= due || offset - told.input > FEW_KEYS || facts.end.is_some() || relinked {
                    (told.input, told.input_due) = (offset, None);
                    return send(FromGateway::Ack { stream, offset });
                }
            }
            // Of one that nobody has asked for, only those are told who could.
            let changes = Some(keyboard.changes).filter(|it| *it > 0 || is_invited);
            if std::mem::replace(&mut told.keyboard_changes, changes) != changes
                && changes.is_some()
            {
                let state = keyboard.state_for(self.id, typist);
                return send(FromGateway::Keyboard { stream, state });
            }
            if let Some(bytes @ 1..) = typist.map(|it| keyboard.take_dropped(it)) {
                return send(FromGateway::Dropped { stream, bytes });
            }
            if relinked {
                let up = std::mem::replace(&mut told.unlinked, facts.unlinked);
                return send(FromGateway::Link { stream, up });
            }
            if let Some(state) = facts.recording.filter(|now| told.recording != Some(*now)) {
                told.recording = Some(state);
                return send(FromGateway::Recording { stream, state });
            }
            if let Some(frame) = company {
                told.comings_and_goings = facts.comings_and_goings;
                return send(frame);
            }
            // While the owner is locked out, so is everyone.
            if let (Some(flow), Some(output)) = (&mut self.flow, &mut facts.output)
                && !(is_guest && facts.locked.is_some())
            {
                flow.set_answering(typist.is_some_and(|it| keyboard.is_with(it)), output);
                match flow.step(output, inflates, now) {
                    Step::Send(message) => return Next::Send(message),
                    Step::Wait(until) => {
                        return Next::Wait(until.into_iter().chain(told.input_due).min());
                    }
                    Step::CaughtUp => {}
                }
            }
        }
        if let Some(words) = facts.cause.clone().filter(|_| !told.cause) {
            told.cause = true;
            return send(FromGateway::Cause { stream, words });
        }
        match (facts.end.clone(), facts.closed.clone()) {
            (Some(end), _) if !told.ended => {
                told.ended = true;
                send(FromGateway::Ended { stream, end })
            }
            (Some(_), _) if is_guest => Next::Last(FromGateway::Closed {
                stream,
                remains: None,
            }),
            (Some(_), Some(remains)) => {
                told.closed = true;
                send(FromGateway::Closed { stream, remains })
            }
            _ => Next::Wait(told.input_due),
        }
    }
}

/// The one answer to a key that is wrong, retired or for another cluster.
pub fn not_shared() -> Failure {
    let message = "no session is shared under this link; it was revoked, or the session has ended";
    Failure::gateway(Refusal::NotShared, message)
}
