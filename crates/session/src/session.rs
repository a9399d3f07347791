//! The state machine.

mod durable;
mod ending;
mod lending;

use std::time::Instant;

use porthole_protocol::channel::Size;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::End;
use porthole_protocol::session::{FromGateway, MAX_NAME, Position, SessionInfo};

use crate::event::{By, Effects, Event, Holder, Limits, Request, Role, ToProcess, ViewerId};
use crate::flow::Flow;
use crate::input::Input;
use crate::keyboard::Keyboard;
use crate::output::Output;
use crate::seconds_until;
use crate::timers::Timers;
use crate::viewer::{Dismissal, Facts, Next, Viewer, not_shared};

use durable::Keeper;

/// One process's terminal: its input and output, who is there, and its end.
pub struct Session {
    request: Request,
    limits: Limits,
    facts: Facts,
    viewers: Vec<Viewer>,
    /// The owner's stream.
    holder: Holder,
    keeper: Option<Box<Keeper>>,
    /// The key that guests need.
    share: Option<String>,
    /// A size that the process has yet to be told.
    new_size: Option<Size>,
    name: Option<String>,
    /// Where the output ends that the owner was last known to have been sent.
    sent_to_owner: u64,
    opened: Instant,
    timers: Timers,
    /// Whether the owner has yet to see its end, and would want to.
    unread: bool,
    /// Whether the screen is kept once it is over.
    keeps_screen: bool,
    /// Who stopped it last, if anyone has.
    stopped_by: Option<By>,
    cut_off: bool,
    /// When it was closed or cut off.
    closed_at: Option<Instant>,
}

impl Session {
    /// A session whose process is yet to be started.
    pub fn new(request: Request, limits: Limits, now: Instant) -> Self {
        let output = Some(Output::new(request.size, limits.buffer));
        let keyboard = Keyboard::new(request.opener.typist(), Input::default());
        Self {
            holder: request.opener.clone(),
            keeper: None,
            request,
            limits,
            facts: Facts {
                output,
                keyboard,
                ..Facts::default()
            },
            viewers: Vec::new(),
            share: None,
            new_size: None,
            name: None,
            sent_to_owner: 0,
            opened: now,
            timers: Timers::new(now),
            unread: true,
            keeps_screen: true,
            stopped_by: None,
            cut_off: false,
            closed_at: None,
        }
    }

    /// A session that another gateway started, of which only its owner's memory is left.
    /// It is cut off, unless it is durable. Then it waits for a link.
    pub fn adopted(
        request: Request,
        limits: Limits,
        remembered: SessionInfo,
        now: Instant,
    ) -> Self {
        let mut session = Self::new(request, limits, now);
        let age = std::time::Duration::from_secs(remembered.age_seconds.into());
        (session.name, session.opened) =
            (plain(remembered.name), now.checked_sub(age).unwrap_or(now));
        session.unread = false;
        session.keeper = remembered.keeper.map(|folder| Keeper::new(folder, true));
        if session.keeper.is_none() {
            let why = "the gateway that held this shell has gone";
            let lost = Failure::gateway(Refusal::CutOff, why);
            session.change(Event::Ended(End::Failed(lost.clone())), now);
            session.change(Event::CutOff(lost), now);
        }
        session
    }

    /// Takes what has happened.
    pub fn update(&mut self, event: Event, now: Instant) -> Effects {
        let (facts, mut effects) = (&mut self.facts, Effects::default());
        // A key and its echo wake only those who must see them.
        match event {
            Event::Printed(bytes) => {
                if let (Some(output), None) = (&mut facts.output, &facts.end) {
                    output.push(bytes, now);
                    effects.wake_supervisor = self.timers.is_first_since_a_job();
                    (self.timers.active, effects.wake_viewers) = (now, true);
                }
                if !facts.running {
                    self.start_if_caught_up(now);
                    (effects.wake_process, effects.wake_supervisor) = (true, true);
                }
            }
            Event::Took(typist, offset) => {
                effects.wake_viewers = facts.keyboard.confirm(typist, offset);
                effects.wake_process = facts.keyboard.has_next();
            }
            Event::Typed(viewer, offset, bytes) => {
                effects = self.type_in(viewer, (offset, bytes), now);
            }
            Event::Parsed(id, bytes) => {
                for viewer in self.viewers.iter_mut().filter(|it| it.id == id) {
                    viewer.acknowledge(bytes);
                    let sent = viewer
                        .flow()
                        .and_then(Flow::sent)
                        .filter(|_| viewer.guest.is_none());
                    self.sent_to_owner = sent.unwrap_or(self.sent_to_owner);
                }
            }
            Event::Swept => {
                if let Some(output) = &mut self.facts.output {
                    output.forget_before(self.sent_to_owner);
                }
            }
            Event::Squeezed => self.facts.output.iter_mut().for_each(Output::shed),
            event => {
                self.change(event, now);
                (
                    effects.wake_viewers,
                    effects.wake_process,
                    effects.wake_supervisor,
                ) = (true, true, true);
            }
        }
        effects
    }

    fn change(&mut self, event: Event, now: Instant) {
        let Some(event) = self.follow_keeper(event, now) else {
            return self.start_if_caught_up(now);
        };
        match event {
            Event::Attached(id, role, from) => self.attach(id, role, from, now),
            Event::Resized(viewer, size) if self.is_in_control(viewer) => self.resize(size),
            Event::Shared(viewer, key) if self.is_in_control(viewer) => {
                self.share = key.map(|key| self.share.take().unwrap_or(key));
                if self.share.is_none() {
                    self.dismiss(Viewer::is_invited, &Dismissal::Refused(not_shared()));
                }
            }
            Event::Named(viewer, name) if self.is_in_control(viewer) => self.name = plain(name),
            Event::Wanted(viewer, offset) => drop(self.want_keyboard(viewer, offset)),
            Event::Passed(viewer, to) => drop(self.pass_keyboard(viewer, to)),
            Event::Detached(id, keep) => {
                self.leave_keyboard(id);
                if self
                    .viewers
                    .iter()
                    .any(|it| it.id == id && it.saw_the_close())
                {
                    (self.unread, self.keeps_screen) = (false, self.keeps_screen && keep);
                }
                if self.is_in_control(id) {
                    (self.timers.away, self.timers.on_purpose) = (Some(now), true);
                }
            }
            Event::Left(id) => {
                self.dismiss(|it| it.id == id, &Dismissal::TakenOver);
                self.viewers.retain(|it| it.id != id);
                if !self.present().any(|it| it.guest.is_none()) {
                    self.timers.away.get_or_insert(now);
                }
            }
            Event::Connected => self.new_size = self.facts.output.as_ref().map(Output::size),
            Event::Started => self.facts.running = true,
            Event::Recording(recording) => self.facts.recording = Some(recording),
            Event::Locked(since) => {
                // Time spent locked counts as neither detached nor idle.
                if std::mem::replace(&mut self.facts.locked, since).is_some() && since.is_none() {
                    self.timers.active = now;
                }
            }
            event => self.move_to_the_end(event, now),
        }
        self.start_if_caught_up(now);
        self.watch_over_keyboard(now);
        let is_wanted = self.keeps_screen || self.cut_off || self.present().next().is_some();
        if self.facts.closed.is_some() && !is_wanted {
            self.release();
        }
    }

    fn attach(&mut self, id: ViewerId, role: Role, from: Option<Position>, now: Instant) {
        let typist = match &role {
            Role::Guest { key: None, .. } => None,
            Role::Owner { holder, .. } | Role::Guest { holder, .. } => Some(holder.typist()),
        };
        let (stream, guest, dismissal) = match role {
            Role::Owner {
                holder,
                take: false,
                ..
            } if !self.facts.keyboard.is_owners(holder.typist()) && !self.is_unclaimed() => {
                (holder.stream, None, Some(Dismissal::TakenOver))
            }
            Role::Owner { holder, size, .. } => {
                self.facts.keyboard.set_owner(holder.typist());
                self.holder = holder;
                self.resize(size);
                self.dismiss(|it| it.guest.is_none(), &Dismissal::TakenOver);
                (self.timers.away, self.timers.on_purpose) = (None, false);
                (self.holder.stream, None, None)
            }
            Role::Guest { holder, key, name } => (
                holder.stream,
                Some(name),
                key.and_then(|it| self.refusal_of(it))
                    .map(Dismissal::Refused),
            ),
        };
        if let (Some(name), Some(typist), None, None) = (&guest, typist, &dismissal, &from) {
            self.begin_afresh(name, typist);
        }
        self.facts.comings_and_goings += u64::from(dismissal.is_none());
        let output = self.facts.output.as_mut().filter(|_| dismissal.is_none());
        let mut viewer = Viewer::new(id, stream, guest, output.map(|it| (it, from, now)));
        (viewer.dismissal, viewer.typist) = (dismissal, typist);
        self.viewers.push(viewer);
    }

    /// Why a guest with `key` may not attach.
    fn refusal_of(&self, key: String) -> Option<Failure> {
        let most = self.limits.max_guests;
        if self.share != Some(key) {
            return Some(not_shared());
        }
        let message = format!("a session may have {most} guests; --max-guests raises that");
        let invited = self.present().filter(|it| it.is_invited());
        (invited.count() >= most).then(|| Failure::gateway(Refusal::Limit, message))
    }

    fn dismiss(&mut self, which: impl Fn(&Viewer) -> bool, why: &Dismissal) {
        for viewer in (self.viewers.iter_mut()).filter(|it| it.dismissal.is_none() && which(it)) {
            viewer.dismiss(why.clone());
            self.facts.comings_and_goings += 1;
        }
    }

    fn resize(&mut self, size: Size) {
        if let Some(output) = &mut self.facts.output
            && output.resize(size)
        {
            self.new_size = Some(output.size());
        }
    }

    fn present(&self) -> impl Iterator<Item = &Viewer> {
        self.viewers.iter().filter(|it| it.dismissal.is_none())
    }

    /// The names of those who watch.
    pub fn guests(&self) -> Vec<String> {
        self.present().filter_map(|it| it.guest.clone()).collect()
    }

    /// Moves a viewer on by at most one message, which is compressed only if its client `inflates`.
    pub fn next_for_viewer(&mut self, id: ViewerId, inflates: bool, now: Instant) -> Next {
        let mut next = Next::Wait(None);
        if let Some(index) = self.viewers.iter().position(|it| it.id == id) {
            let viewer = &self.viewers[index];
            let info = viewer.is_due_a_welcome(&self.facts).then(|| self.info(now));
            let overseers = self.present().filter(|it| !it.is_invited());
            let company = (viewer.has_missed_a_visit(&self.facts)).then(|| FromGateway::Viewers {
                stream: viewer.stream,
                owner: self.timers.away.is_none(),
                guests: self.guests(),
                overseers: overseers.filter_map(|it| it.guest.clone()).collect(),
            });
            next = self.viewers[index].next(&mut self.facts, info, company, inflates, now);
        }
        match next {
            Next::Wait(_) if let Some(frame) = self.obstacle_for(id) => Next::Send(frame.into()),
            next => next,
        }
    }

    /// What to send to the process next. Input waits until it is known to run.
    pub fn next_for_process(&mut self) -> Option<ToProcess> {
        let turn = self.facts.keyboard.advance();
        if let Some(news) = turn.or_else(|| self.news_for_keeper()) {
            return Some(news);
        }
        if let Some(size) = self.new_size.take() {
            return Some(ToProcess::Size(size));
        }
        let facts = &mut self.facts;
        let input = match self.keeper {
            _ if !facts.running || facts.end.is_some() => None,
            Some(_) => facts.keyboard.delivering().1.send(),
            None => facts.keyboard.delivering().1.take(),
        }?;
        facts.output.as_mut()?.typed();
        Some(ToProcess::Input(input))
    }

    /// What its owner is told of it.
    pub fn info(&self, now: Instant) -> SessionInfo {
        SessionInfo {
            id: Some(self.request.id.clone()),
            target: self.request.target.clone(),
            program: self.request.program.clone(),
            owner: self.request.owner.clone(),
            share: self.share.clone(),
            age_seconds: (now - self.opened).as_secs() as u32,
            detached: (self.timers.away).map(|_| seconds_until(self.given_up_at(), now)),
            name: self.name.clone(),
            mark: self
                .request
                .program
                .attach
                .is_none()
                .then(|| self.request.mark.clone()),
            keeper: self.keeper().map(str::to_owned),
            work: self.timers.work(),
            ends_seconds: self.oldest_at().map(|at| seconds_until(at, now)),
            end: self.facts.end.clone(),
            cause: self.facts.cause.clone(),
            cut_off: self.cut_off || self.may_yet_be_cut_off(),
        }
    }

    /// Whether `viewer` is attached, and has not been sent away.
    pub fn has(&self, viewer: ViewerId) -> bool {
        self.present().any(|it| it.id == viewer)
    }

    /// Whether `viewer` is the owner, and so may resize and share.
    pub fn is_in_control(&self, viewer: ViewerId) -> bool {
        self.facts.end.is_none()
            && self
                .present()
                .any(|it| it.id == viewer && it.guest.is_none())
    }

    /// Whether this stream holds it, attached or not, or waits to.
    pub fn is_held_by(&self, holder: &Holder) -> bool {
        self.holder == *holder || self.keeper.as_ref().is_some_and(|it| it.awaits(holder))
    }

    /// The key that guests need, while it is shared.
    pub fn share(&self) -> Option<&str> {
        self.share.as_deref()
    }

    /// Whether its process was ever known to run.
    pub fn has_started(&self) -> bool {
        self.facts.running
    }

    /// Why there will be no more output.
    pub fn end(&self) -> Option<&End> {
        self.facts.end.as_ref()
    }

    /// Once nothing is left to try: why the process may remain, if it may.
    pub fn closed(&self) -> Option<&Option<Failure>> {
        self.facts.closed.as_ref()
    }

    /// The terminal's size, until the screen is freed.
    pub fn size(&self) -> Option<Size> {
        self.facts.output.as_ref().map(Output::size)
    }

    /// Whether its screen has been freed, so that it counts against no limit.
    pub fn is_released(&self) -> bool {
        self.facts.output.is_none()
    }

    /// About how much memory its output, its screen and its owner's viewer hold.
    pub fn bytes(&self) -> usize {
        let owners = self.viewers.iter().filter(|it| it.guest.is_none());
        let flows = owners.filter_map(Viewer::flow).map(Flow::bytes);
        self.facts.output.as_ref().map_or(0, Output::bytes) + flows.sum::<usize>()
    }

    /// The same for one viewer alone.
    pub fn bytes_of(&self, viewer: ViewerId) -> usize {
        let viewer = self.viewers.iter().find(|it| it.id == viewer);
        viewer.and_then(Viewer::flow).map_or(0, Flow::bytes)
    }

    /// Whether its next output starts with a resize of the screen, which takes effort.
    pub fn owes_a_resize(&self) -> bool {
        self.facts
            .output
            .as_ref()
            .is_some_and(Output::owes_a_resize)
    }

    /// The cells and bytes that resizes and snapshots have gone through since this was last asked.
    pub fn take_effort(&mut self) -> usize {
        (self.facts.output.as_mut()).map_or(0, |it| std::mem::take(&mut it.effort))
    }

    /// How many bytes viewers have skipped since this was last asked.
    pub fn take_skipped(&mut self) -> u64 {
        (self.facts.output.as_mut()).map_or(0, |it| std::mem::take(&mut it.skipped))
    }
}

/// A name on one short line, unless nothing is left of it.
fn plain(name: Option<String>) -> Option<String> {
    let name = name?.replace(char::is_control, " ");
    Some(name.trim().chars().take(MAX_NAME).collect::<String>()).filter(|it| !it.is_empty())
}
