//! A session's state machine, with a clock and the tasks that act for it.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use porthole_audit::Party;
use porthole_basics::ids::Digest;
use porthole_basics::lock;
use porthole_basics::metrics::METRICS;
use porthole_basics::quota::Slot;
use porthole_cluster::{Permission, Subresource};
use porthole_protocol::api::sessions;
use porthole_protocol::failure::Failure;
use porthole_protocol::launch::End;
use porthole_protocol::session::{Data, Position, Work};
use porthole_session::{By, Event, Linked, Next, Request, Role, Session, ToProcess, ViewerId};
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};

use super::footprint::Footprint;
use crate::cpu::Cpus;

/// How long anyone waits to hear what runs in a shell. After that nobody can tell.
const CHECK_WAIT: Duration = Duration::from_secs(6);

/// A terminal that the gateway holds.
pub struct Shell {
    /// What it was opened with.
    pub request: Request,
    /// Notified when there is input or a size to send on.
    pub to_process: Notify,
    /// Changed when its deadlines or its end may have.
    pub changes: watch::Sender<()>,
    /// Notified when its owner wants to know what runs in it.
    pub check_wanted: Notify,
    /// When it was opened, by the clock that pods' times are on.
    pub opened: jiff::Timestamp,
    /// The id of its recording, once it has one.
    pub recording: OnceLock<String>,
    state: Mutex<State>,
}

struct State {
    session: Session,
    /// How to wake each viewer's socket.
    sockets: Vec<(ViewerId, Arc<Notify>)>,
    last_viewer: ViewerId,
    /// Who the guests are that ask for the keyboard, or have it.
    askers: Vec<(ViewerId, Party)>,
    /// Its place under the limits, until its screen is freed.
    slot: Option<Slot>,
    footprint: Footprint,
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
    /// A shell that has no task yet. Without a `slot`, that task must make room for it.
    pub fn new(
        request: Request,
        session: Session,
        slot: Option<Slot>,
        footprint: Footprint,
    ) -> Arc<Self> {
        Arc::new(Self {
            request,
            to_process: Notify::new(),
            changes: watch::Sender::new(()),
            check_wanted: Notify::new(),
            opened: jiff::Timestamp::now(),
            recording: OnceLock::new(),
            state: Mutex::new(State {
                session,
                sockets: Vec::new(),
                last_viewer: 0,
                askers: Vec::new(),
                slot,
                footprint,
            }),
        })
    }

    /// Tells the session of `event`, and wakes whom it asks for.
    pub fn tell(&self, event: Event) {
        self.apply(event, None);
    }

    /// Ends the session for `reason`, unless it has ended. Its task then hangs up.
    pub fn stop(&self, reason: Failure, by: By) {
        self.tell(Event::Stopped(reason, by));
    }

    /// Waits until the session `is_so`, which no input or output can bring about.
    pub async fn until(&self, is_so: impl Fn(&Session) -> bool) {
        let mut changes = self.changes.subscribe();
        changes.wait_for(|()| self.read(&is_so)).await.ok();
    }

    /// Has its task look at what runs in it, unless that is known.
    pub async fn check(&self) {
        let asked = now();
        if self.read(|it| it.is_worth_checking(asked)) {
            self.check_wanted.notify_one();
            let checked = self.until(|it| it.was_checked_since(asked));
            tokio::time::timeout(CHECK_WAIT, checked).await.ok();
        }
    }

    /// Tells the session what a check that `began` then has found.
    pub fn checked(&self, work: Work, began: tokio::time::Instant) {
        self.tell(Event::Checked(work, began.into_std()));
    }

    pub fn has_slot(&self) -> bool {
        lock(&self.state).slot.is_some()
    }

    /// Gives it this place under the limits, for any that it had.
    pub fn set_slot(&self, slot: Slot) {
        lock(&self.state).slot = Some(slot);
    }

    pub fn drop_slot(&self) {
        lock(&self.state).slot = None;
    }

    /// Stops it for `reason` if it is idle and detached, and then gives its place.
    pub fn give_up_slot(&self, reason: Failure) -> Option<Slot> {
        self.tell(Event::Crowded(reason.clone()));
        let state = &mut *lock(&self.state);
        let made_room = matches!(state.session.end(), Some(End::Failed(why)) if *why == reason);
        state
            .slot
            .take_if(|_| made_room && state.session.closed().is_none())
    }

    /// Gives the rule of the protocol that a viewer has broken, if one has.
    fn apply(&self, mut event: Event, asker: Option<Party>) -> Option<&'static str> {
        let (mut guard, now) = (lock(&self.state), now());
        let state = &mut *guard;
        if let (Some(party), Event::Wanted(viewer, _)) = (asker, &event) {
            state.askers.retain(|(other, _)| other != viewer);
            state.askers.push((*viewer, party));
        }
        // A terminal for whose new size there is no memory keeps its old one.
        if let Event::Resized(_, size)
        | Event::Attached(_, Role::Owner { size, .. }, _)
        | Event::Linked(Linked { size, .. }) = &mut event
            && let Some(old) = state.session.size()
            && !state.footprint.allows(&state.session, *size)
        {
            *size = old;
        }
        let is_key = matches!(event, Event::Typed(..) | Event::Took(..));
        let effects = state.session.update(event, now);
        if !is_key {
            state.footprint.update(&mut state.session, now);
            (state.askers).retain(|(viewer, _)| state.session.may_yet_type(*viewer));
        }
        state.slot.take_if(|_| state.session.is_released());
        if effects.wake_viewers {
            state.wake_viewers();
        }
        if effects.wake_process {
            self.to_process.notify_one();
        }
        // Those who wait read the session with the channel locked.
        drop(guard);
        if effects.wake_supervisor {
            self.changes.send_replace(());
        }
        effects.violation
    }

    /// Frees what the session can spare, if its user's memory is short.
    pub fn shed_if_tight(&self) {
        let state = &mut *lock(&self.state);
        state.footprint.shed_if_tight(&mut state.session, now());
    }

    /// Counts what `user` has had it do. See [`Session::take_effort`].
    pub fn count_effort(&self, cpus: &Cpus, user: Digest) {
        let effort = lock(&self.state).session.take_effort();
        if effort > 0 {
            cpus.effort.spend(user, effort as u64);
        }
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

    /// Who it was that asked for the keyboard as `viewer`.
    pub fn asker(&self, viewer: ViewerId) -> Option<Party> {
        let askers = &lock(&self.state).askers;
        Some(askers.iter().find(|it| it.0 == viewer)?.1.clone())
    }

    /// The fields that name it in a line about someone's dealings with it.
    pub fn about(&self) -> Value {
        let Request { id, owner, .. } = &self.request;
        json!({"session": id, "owner": owner, "recording": self.recording.get()})
    }

    pub fn scope(&self) -> &str {
        let Request {
            target, program, ..
        } = &self.request;
        sessions::scope(&target.namespace, program.node.as_deref())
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
        self.shell.apply(typed, None).map_or(Ok(()), Err)
    }

    /// Asks for the keyboard as `party`, for its input from `offset` on.
    pub fn ask_for_keyboard(&self, offset: u64, party: Party) {
        (self.shell).apply(Event::Wanted(self.viewer, offset), Some(party));
    }

    /// Moves on by at most one message, which is compressed only if the client `inflates`.
    pub fn next(&self, inflates: bool, now: Instant) -> Next {
        let State {
            session, footprint, ..
        } = &mut *lock(&self.shell.state);
        let next = session.next_for_viewer(self.viewer, inflates, now);
        if matches!(next, Next::Send(_)) {
            footprint.update(session, now);
        }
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
