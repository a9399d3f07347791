//! A session's state machine, with a clock and the tasks that act for it.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use porthole_basics::lock;
use porthole_basics::metrics::METRICS;
use porthole_basics::quota::Slot;
use porthole_cluster::{Permission, Subresource};
use porthole_protocol::failure::Failure;
use porthole_protocol::session::{Data, Position};
use porthole_session::{Event, Limits, Next, Request, Role, Session, ToProcess, ViewerId};
use tokio::sync::Notify;

/// A terminal that the gateway holds.
pub struct Shell {
    /// What it was opened with.
    pub request: Request,
    /// Notified when there is input or a size to send on.
    pub to_process: Notify,
    /// Notified when its deadline or its end may have changed.
    pub to_supervisor: Notify,
    state: Mutex<State>,
}

struct State {
    session: Session,
    /// How to wake each viewer's socket.
    sockets: Vec<(ViewerId, Arc<Notify>)>,
    last_viewer: ViewerId,
    /// Its place under the limits, until its screen is freed.
    slot: Option<Slot>,
}

/// One stream's place among a shell's viewers. Dropping it detaches.
pub struct Attachment {
    pub shell: Arc<Shell>,
    pub viewer: ViewerId,
}

/// The runtime's time, which tests can pause.
pub fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}

impl Shell {
    /// A shell whose process is yet to be started.
    pub fn new(request: Request, limits: Limits, slot: Slot) -> Arc<Self> {
        let session = Session::new(request.clone(), limits, now());
        Arc::new(Self {
            request,
            to_process: Notify::new(),
            to_supervisor: Notify::new(),
            state: Mutex::new(State {
                session,
                sockets: Vec::new(),
                last_viewer: 0,
                slot: Some(slot),
            }),
        })
    }

    /// Tells the session of `event`, and wakes whom it asks for.
    pub fn tell(&self, event: Event) {
        self.apply(event);
    }

    /// Ends the session for `reason`, unless it has ended. Its task then hangs up.
    pub fn stop(&self, reason: Failure) {
        self.tell(Event::Stopped(reason));
    }

    /// Gives the rule of the protocol that a viewer has broken, if one has.
    fn apply(&self, event: Event) -> Option<&'static str> {
        let state = &mut *lock(&self.state);
        let effects = state.session.update(event, now());
        state.slot.take_if(|_| state.session.is_released());
        if effects.wake_viewers {
            state.wake_viewers();
        }
        if effects.wake_process {
            self.to_process.notify_one();
        }
        if effects.wake_supervisor {
            self.to_supervisor.notify_one();
        }
        effects.violation
    }

    /// Asks the session something.
    pub fn read<T>(&self, question: impl FnOnce(&Session) -> T) -> T {
        question(&lock(&self.state).session)
    }

    /// Attaches a viewer, whose socket `wake` wakes.
    pub fn attach(
        self: &Arc<Self>,
        role: Role,
        from: Option<Position>,
        wake: &Arc<Notify>,
    ) -> Attachment {
        let viewer = {
            let state = &mut *lock(&self.state);
            state.last_viewer += 1;
            state.sockets.push((state.last_viewer, wake.clone()));
            state.last_viewer
        };
        self.tell(Event::Attached(viewer, role, from));
        Attachment {
            shell: self.clone(),
            viewer,
        }
    }

    /// What to send to the process next.
    pub fn next_for_process(&self) -> Option<ToProcess> {
        let state = &mut *lock(&self.state);
        (state.session.next_for_process()).inspect(|_| state.wake_viewers())
    }

    /// What its owner and its guests must be allowed.
    pub fn permission(&self) -> Permission {
        let attach = self.request.program.attach;
        Permission::new(
            attach.map_or(Subresource::Exec, |_| Subresource::Attach),
            &self.request.target,
        )
    }
}

impl State {
    fn wake_viewers(&self) {
        self.sockets.iter().for_each(|(_, it)| it.notify_one());
    }
}

impl Attachment {
    /// Takes input. An error is the rule of the protocol that it breaks.
    pub fn type_in(&self, data: Data) -> Result<(), &'static str> {
        let typed = Event::Typed(self.viewer, data.offset, data.payload);
        self.shell.apply(typed).map_or(Ok(()), Err)
    }

    /// Moves on by at most one message, which is compressed only if the client `inflates`.
    pub fn next(&self, inflates: bool, now: Instant) -> Next {
        let session = &mut lock(&self.shell.state).session;
        let next = session.next_for_viewer(self.viewer, inflates, now);
        if let skipped @ 1.. = session.take_skipped() {
            METRICS.skipped.inc_by(skipped);
        }
        next
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        (lock(&self.shell.state).sockets).retain(|(viewer, _)| *viewer != self.viewer);
        self.shell.tell(Event::Left(self.viewer));
    }
}
