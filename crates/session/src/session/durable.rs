//! What is different where a keeper holds the terminal.
//!
//! The session's offsets are then the keeper's, and input counts as delivered only
//! once the keeper says so. So any gateway can go on where another stopped.

use std::time::{Duration, Instant};

use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::End;
use porthole_protocol::session::{FromGateway, Position};

use super::Session;
use crate::event::{Event, Holder, Linked, Role, ToProcess, ViewerId};
use crate::input::Input;
use crate::keyboard::Keyboard;
use crate::viewer::Viewer;

/// What a session knows of its keeper.
pub struct Keeper {
    folder: String,
    /// Whether another gateway started the shell.
    is_taken_up: bool,
    /// Where the output ended at the first link.
    first_end: Option<u64>,
    /// Who has asked to attach while the screen is yet to be drawn again from that output.
    waiting: Vec<(ViewerId, Role, Option<Position>)>,
    /// What this link has been told. A turn is known by its alias and its first offset.
    typist: Option<(u64, u64)>,
    grace: Option<Duration>,
    /// Why there is no link, and the viewers who have been told.
    obstacle: Option<(Failure, Vec<ViewerId>)>,
}

impl Keeper {
    pub fn new(folder: String, is_taken_up: bool) -> Box<Self> {
        Box::new(Self {
            folder,
            is_taken_up,
            first_end: None,
            waiting: Vec::new(),
            typist: None,
            grace: None,
            obstacle: None,
        })
    }

    /// Whether this stream waits to attach.
    pub fn awaits(&self, wanted: &Holder) -> bool {
        let is_it = |role: &Role| matches!(role, Role::Owner { holder, .. } if holder == wanted);
        self.waiting.iter().any(|(_, role, _)| is_it(role))
    }
}

impl Session {
    /// Takes `event` if it is only a keeper's matter, and else gives it back.
    pub(super) fn follow_keeper<'a>(
        &mut self,
        event: Event<'a>,
        now: Instant,
    ) -> Option<Event<'a>> {
        let Some(keeper) = &mut self.keeper else {
            let Event::Kept(folder) = event else {
                return Some(event);
            };
            self.keeper = Some(Keeper::new(folder, false));
            return None;
        };
        let is_behind = keeper.is_taken_up && !self.facts.running && self.facts.end.is_none();
        match event {
            Event::NotKept => self.keeper = None,
            Event::Linked(linked) => self.link(linked, now),
            Event::Unlinked => self.facts.unlinked = true,
            Event::Unreached(why) => keeper.obstacle = Some((why, Vec::new())),
            Event::Skipped(offset, bytes) => self.facts.output.as_mut()?.skip_to(offset, bytes),
            Event::Attached(id, role, from) if is_behind => keeper.waiting.push((id, role, from)),
            Event::Resized(id, new) if is_behind => {
                if let (_, Role::Owner { size, .. }, _) =
                    keeper.waiting.iter_mut().find(|it| it.0 == id)?
                {
                    *size = new;
                }
            }
            Event::Left(id) if is_behind => keeper.waiting.retain(|it| it.0 != id),
            // It outlives this gateway.
            Event::Draining => {}
            Event::Ended(End::Failed(ref why)) if why.is(Refusal::Moved) => {
                (self.unread, self.keeps_screen) = (false, false);
                return Some(event);
            }
            event => return Some(event),
        }
        None
    }

    fn link(&mut self, linked: Linked, now: Instant) {
        let (Some(keeper), Some(output)) = (&mut self.keeper, &mut self.facts.output) else {
            return;
        };
        let (typist, offset) = linked.typed;
        if keeper.is_taken_up && keeper.first_end.is_none() {
            if typist != 0 {
                self.facts.keyboard = Keyboard::new(typist, Input::at_least(offset));
            }
            output.resize(linked.size);
            self.opened = now.checked_sub(linked.age).unwrap_or(self.opened);
            (self.timers.on_purpose, self.unread) = (linked.grace > self.limits.grace, true);
        } else {
            self.facts.keyboard.confirm(typist, offset);
        }
        keeper.first_end.get_or_insert(linked.end);
        (keeper.typist, keeper.grace, keeper.obstacle) = (None, None, None);
        (self.facts.unlinked, self.new_size) = (false, Some(output.size()));
    }

    /// Lets in those who wait, once they would be shown the present screen or the end.
    pub(super) fn start_if_caught_up(&mut self, now: Instant) {
        let Some(keeper) = &mut self.keeper else {
            return;
        };
        let reached = self.facts.output.as_ref().map_or(0, |it| it.end());
        self.facts.running |= keeper.first_end.is_some_and(|end| end <= reached);
        if self.facts.running || self.facts.end.is_some() {
            for (id, role, from) in std::mem::take(&mut keeper.waiting) {
                self.attach(id, role, from, now);
            }
        }
    }

    /// Tells the owner, attached or waiting to be, why there is no link.
    pub(super) fn obstacle_for(&mut self, id: ViewerId) -> Option<FromGateway> {
        let keeper = self.keeper.as_mut().filter(|_| self.facts.end.is_none())?;
        let (why, told) = keeper.obstacle.as_mut().filter(|it| !it.1.contains(&id))?;
        let is_attached = |it: &Viewer| it.id == id && it.guest.is_none() && it.dismissal.is_none();
        let stream = match keeper.waiting.iter().find(|it| it.0 == id) {
            Some((_, Role::Owner { holder, .. }, _)) => holder.stream,
            _ if self.viewers.iter().any(is_attached) => self.holder.stream,
            _ => return None,
        };
        told.push(id);
        let failure = why.clone();
        Some(FromGateway::Unreached { stream, failure })
    }

    /// Whether it was to be taken up, and no keeper has said who held it.
    pub(super) fn is_unclaimed(&self) -> bool {
        (self.keeper.as_ref()).is_some_and(|it| it.is_taken_up && it.first_end.is_none())
    }

    /// What the link to the keeper must be told before any more input.
    pub(super) fn news_for_keeper(&mut self) -> Option<ToProcess> {
        let (keeper, grace) = (self.keeper.as_mut()?, self.timers.grace(&self.limits));
        let (alias, input) = self.facts.keyboard.delivering();
        if keeper.typist.replace((alias, input.start())) != Some((alias, input.start())) {
            return Some(ToProcess::Typist(alias, input.rewind()));
        }
        (keeper.grace.replace(grace) != Some(grace)).then_some(ToProcess::Grace(grace))
    }

    /// The folder of its keeper, if it is durable.
    pub fn keeper(&self) -> Option<&str> {
        self.keeper.as_ref().map(|it| it.folder.as_str())
    }

    /// Whether it is durable, and this gateway has let it go.
    pub fn has_moved(&self) -> bool {
        matches!(&self.facts.end, Some(End::Failed(why)) if why.is(Refusal::Moved))
    }

    /// Whether it is durable and cut off, so that a new session could try a link again.
    pub fn can_be_taken_up(&self) -> bool {
        self.keeper.is_some() && self.cut_off && self.facts.closed.is_some()
    }
}
