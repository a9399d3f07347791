//! The way from running to forgotten.
//!
//! A session's output ends, by itself or because it was stopped. Its driver then
//! deals with the processes, and says that it is closed or cut off. One that is cut
//! off keeps its timers, and goes round again if it is stopped. Last, it is released.

use std::time::{Duration, Instant};

use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::End;
use porthole_protocol::session::Work;

use super::Session;
use crate::event::{By, Event};

/// How long the screen of a session that is over waits for its owner.
const KEPT: Duration = Duration::from_hours(24);

impl Session {
    pub(super) fn move_to_the_end(&mut self, event: Event, now: Instant) {
        match event {
            Event::Explained(cause) => self.facts.cause = Some(cause),
            Event::Ended(end) => drop(self.facts.end.get_or_insert(end)),
            Event::Stopped(reason, by) => self.stop(reason, by),
            Event::Checked(work, began) => {
                let is_idle = !work.is_busy() && began >= self.timers.active;
                self.timers.checked = Some((work, began));
                let (due, limit, reason) = self.timers.limit(&self.limits, self.facts.locked);
                // A keeper without our link has its own timer, or another gateway.
                let is_ours = !(self.cut_off && self.keeper.is_some());
                if is_idle && due <= now && self.has_timers() && is_ours {
                    self.stop(reason.failure(limit), By::Gateway);
                }
            }
            Event::Crowded(reason) if self.may_make_room() && self.timers.work() == Work::Idle => {
                self.stop(reason, By::Gateway);
            }
            Event::CutOff(why) => {
                (self.facts.closed, self.cut_off) = (Some(Some(why)), true);
                self.closed_at.get_or_insert(now);
                self.timers.away.get_or_insert(now);
            }
            Event::Closed(remains) => {
                (self.facts.closed, self.closed_at, self.cut_off) =
                    (Some(remains), Some(now), false);
            }
            Event::Draining => self.timers.draining = true,
            Event::Forgotten => self.release(),
            Event::Tick if self.forgotten_at().is_some_and(|at| at <= now) => self.release(),
            Event::Tick if self.oldest_at().is_some_and(|at| at <= now) => {
                let age =
                    humantime::format_duration(self.limits.max_age.take().unwrap_or_default());
                let why = format!("the session reached its time limit of {age}");
                self.stop(Failure::gateway(Refusal::SessionEnded, why), By::Operator);
            }
            _ => {}
        }
    }

    fn stop(&mut self, reason: Failure, by: By) {
        self.facts.end.get_or_insert(End::Failed(reason));
        if self.cut_off {
            self.facts.closed = None;
        }
        if by == By::Owner {
            (self.unread, self.keeps_screen) = (false, false);
        }
        self.stopped_by = self.stopped_by.filter(|_| by == By::Gateway).or(Some(by));
    }

    /// Frees the screen. What is left says only how it ended.
    pub(super) fn release(&mut self) {
        (self.facts.output, self.share) = (None, None);
        self.facts.keyboard.forget_input();
        (self.unread, self.cut_off) = (false, false);
    }

    /// Whether it runs, or is cut off with nothing under way.
    fn has_timers(&self) -> bool {
        self.facts.end.is_none() || (self.cut_off && self.facts.closed.is_some())
    }

    fn forgotten_at(&self) -> Option<Instant> {
        let waits = self.facts.closed.is_some() && !self.is_released();
        self.closed_at.filter(|_| waits).map(|at| at + KEPT)
    }

    /// When it reaches the operator's limit.
    pub(super) fn oldest_at(&self) -> Option<Instant> {
        let age = self.limits.max_age.filter(|_| self.has_timers())?;
        Some(self.opened + age)
    }

    /// When it is hung up if it is idle or, once it has ended, forgotten.
    pub(super) fn given_up_at(&self) -> Instant {
        let idle = || self.timers.next_check(&self.limits, self.facts.locked);
        self.forgotten_at().unwrap_or_else(idle)
    }

    /// When it must be given an [`Event::Tick`], if nothing happens before.
    pub fn deadline(&self) -> Option<Instant> {
        self.oldest_at()
            .into_iter()
            .chain(self.forgotten_at())
            .chain(self.facts.keyboard.deadline())
            .min()
    }

    /// When it must be told what runs in it, if nothing happens before.
    pub fn next_check(&self) -> Option<Instant> {
        (self.has_timers()).then(|| self.timers.next_check(&self.limits, self.facts.locked))
    }

    /// Whether a check could tell anything new.
    pub fn is_worth_checking(&self, now: Instant) -> bool {
        self.has_timers() && !self.timers.is_work_known(now)
    }

    /// Whether a check that began at `time` or later has ended, or none is of use any more.
    pub fn was_checked_since(&self, time: Instant) -> bool {
        !self.has_timers() || (self.timers.checked.as_ref()).is_some_and(|(_, at)| *at >= time)
    }

    /// When nobody will have attended to it for a while, if nothing happens before.
    pub fn left_alone_at(&self) -> Instant {
        self.timers.left_alone_at()
    }

    /// Whether it is detached, and so would give up its place if it were idle.
    pub fn may_make_room(&self) -> bool {
        self.facts.end.is_none() && self.facts.running && self.timers.away.is_some()
    }

    /// Whether someone who may has asked for it to be hung up even if it is busy.
    pub fn must_hang_up(&self) -> bool {
        matches!(self.stopped_by, Some(By::Owner | By::Operator))
    }

    /// Whether its processes may run on with no link to them.
    pub fn is_cut_off(&self) -> bool {
        self.cut_off
    }

    /// Whether its link is gone, and its driver is still finding out if it is busy.
    /// An owner who took it for finished, and dismissed it, would end its job.
    pub(super) fn may_yet_be_cut_off(&self) -> bool {
        let is_lost = match &self.facts.end {
            Some(End::Failed(why)) => matches!(why, Failure::Lost { .. }) || self.keeper.is_some(),
            _ => false,
        };
        is_lost && self.facts.closed.is_none() && !self.must_hang_up()
    }

    /// Whether it is in its owner's list: it may run, or they have yet to see its end.
    pub fn is_listed(&self) -> bool {
        self.facts.end.is_none() || self.cut_off || self.unread
    }
}
