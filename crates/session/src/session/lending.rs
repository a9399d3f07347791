//! Who may ask for the keyboard, give it and take it, and when it goes back by itself.

use std::time::Instant;

use super::Session;
use crate::event::{Effects, ViewerId};
use crate::keyboard::Guest;

impl Session {
    /// The stream of `viewer`, if it is one that could have the keyboard.
    fn typist_of(&self, viewer: ViewerId) -> Option<u64> {
        let found = self.present().find(|it| it.id == viewer);
        found.filter(|_| self.facts.end.is_none())?.typist
    }

    pub(super) fn type_in(
        &mut self,
        viewer: ViewerId,
        (offset, bytes): (u64, &[u8]),
        now: Instant,
    ) -> Effects {
        let mut effects = Effects::default();
        match (self.typist_of(viewer)).map(|it| self.facts.keyboard.receive(it, offset, bytes)) {
            Some(Ok(true)) => (self.timers.active, effects.wake_process) = (now, true),
            Some(Ok(false)) => effects.wake_viewers = self.facts.keyboard.changes > 0,
            Some(Err(rule)) => effects.violation = Some(rule),
            None => {}
        }
        effects
    }

    pub(super) fn want_keyboard(&mut self, viewer: ViewerId, offset: u64) -> Option<()> {
        let typist = self.typist_of(viewer)?;
        let name = self.present().find(|it| it.id == viewer)?.guest.clone();
        match name {
            None => self.facts.keyboard.take_back(offset),
            Some(name) => self.facts.keyboard.ask(Guest {
                viewer,
                name,
                typist,
                offset,
            }),
        }
        Some(())
    }

    pub(super) fn pass_keyboard(&mut self, viewer: ViewerId, to: Option<ViewerId>) -> Option<()> {
        let (typist, is_owner) = (self.typist_of(viewer)?, self.is_in_control(viewer));
        let keyboard = &mut self.facts.keyboard;
        match to {
            Some(guest) if is_owner => keyboard.give(guest),
            _ if is_owner => keyboard.keep_asking(|_| false),
            _ if keyboard.is_with(typist) => keyboard.take_back(0),
            _ => keyboard.keep_asking(|it| it != viewer),
        }
        Some(())
    }

    /// The keyboard goes back if `viewer`, who leaves on purpose, is the owner or has it.
    pub(super) fn leave_keyboard(&mut self, viewer: ViewerId) {
        let has_it = (self.typist_of(viewer)).is_some_and(|it| self.facts.keyboard.is_with(it));
        if has_it || self.is_in_control(viewer) {
            self.facts.keyboard.take_back(0);
        }
    }

    /// A guest who comes with an empty terminal has reloaded, if their stream with the keyboard
    /// is gone. That one will not be back.
    pub(super) fn begin_afresh(&mut self, name: &str, typist: u64) {
        let theirs = self.facts.keyboard.guest();
        let theirs = theirs.filter(|it| !name.is_empty() && it.name == name && it.typist != typist);
        if theirs.is_some_and(|guest| self.present().all(|it| it.typist != Some(guest.typist))) {
            self.facts.keyboard.take_back(0);
        }
    }

    /// A guest types with the owner's rights, so only while the owner is there and can take it back.
    pub(super) fn watch_over_keyboard(&mut self, now: Instant) {
        let keyboard = &mut self.facts.keyboard;
        let present = || self.viewers.iter().filter(|it| it.dismissal.is_none());
        keyboard.keep_asking(|id| present().any(|it| it.id == id));
        if self.share.is_none() || self.facts.locked.is_some() {
            keyboard.take_back(0);
        }
        let is_there = present().any(|it| it.typist.is_some_and(|it| keyboard.is_with(it)));
        keyboard.attend(is_there && self.timers.away.is_none(), now);
    }

    /// The name of the guest who has the keyboard.
    pub fn typist(&self) -> Option<&str> {
        self.facts.keyboard.guest().map(|it| it.name.as_str())
    }

    /// Whether `viewer` is a guest who asks for the keyboard, or whose turn is not over.
    pub fn may_yet_type(&self, viewer: ViewerId) -> bool {
        self.facts.end.is_none() && self.facts.keyboard.knows(viewer)
    }

    /// How many bytes the process has had since the last [`Turn`](crate::ToProcess::Turn).
    pub fn typed_in_turn(&self) -> u64 {
        self.facts.keyboard.typed()
    }
}
