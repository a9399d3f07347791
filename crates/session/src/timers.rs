//! When an idle shell is given up. Nothing here ends a busy one.

use std::time::{Duration, Instant};

use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::session::Work;

use crate::event::Limits;

/// How many times longer the grace is when the owner chose to detach.
const DETACH_FACTOR: u32 = 24;
/// How long a draining gateway waits for an owner, who may only be reloading.
const DRAIN_GRACE: Duration = Duration::from_secs(10);
/// Where a limit is shorter, the checks of a silent job slow down to this.
const SLOWEST_CHECKS: Duration = Duration::from_secs(5 * 60);
/// How long after input or output a shell may still be about to start something.
const SETTLING: Duration = Duration::from_secs(1);
/// How long a silent job is taken to be still running.
const JOB_BELIEVED: Duration = Duration::from_secs(5);
/// How long a shell must be detached, or else quiet, to count as left alone.
const ALONE_DETACHED: Duration = Duration::from_secs(30);
const ALONE_QUIET: Duration = Duration::from_secs(10 * 60);

/// The times that a shell's limits count from.
pub struct Timers {
    /// When there was last input or output.
    pub active: Instant,
    /// Since when no terminal of its owner's is attached.
    pub away: Option<Instant>,
    /// Whether the owner chose that.
    pub on_purpose: bool,
    pub draining: bool,
    /// What the last check found, and when that began.
    pub checked: Option<(Work, Instant)>,
}

impl Timers {
    pub fn new(now: Instant) -> Self {
        Self {
            active: now,
            away: Some(now),
            on_purpose: false,
            draining: false,
            checked: None,
        }
    }

    /// How long an idle shell is kept while its owner is away.
    pub fn grace(&self, limits: &Limits) -> Duration {
        let factor = if self.on_purpose { DETACH_FACTOR } else { 1 };
        limits.grace.saturating_mul(factor)
    }

    /// The first limit that an idle shell reaches: when, its length, and the
    /// reason to give. Its token has been no good since `locked`.
    pub fn limit(&self, limits: &Limits, locked: Option<Instant>) -> (Instant, Duration, Reason) {
        let idle = Some((self.active, limits.idle, Reason::Quiet));
        let lock = locked.map(|since| (since, limits.lock_grace, Reason::Locked));
        let away = |limit, reason| self.away.map(|since| (since, limit, reason));
        let usual = match (locked, self.away) {
            _ if self.on_purpose => [away(self.grace(limits), Reason::Detached), None],
            // It was the lock that sent the owner away.
            (Some(since), left) if left.is_none_or(|left| left >= since) => [lock, None],
            _ => [away(limits.grace, Reason::Detached), lock.or(idle)],
        };
        let drain = away(DRAIN_GRACE, Reason::Draining).filter(|_| self.draining);
        // A job's end brings a prompt, so the last output is when the shell became idle.
        (usual.into_iter().chain([drain]).flatten())
            .map(|(since, limit, reason)| (since.max(self.active) + limit, limit, reason))
            .min_by_key(|(at, ..)| *at)
            .expect("one limit always applies")
    }

    /// When to look whether the shell is idle.
    pub fn next_check(&self, limits: &Limits, locked: Option<Instant>) -> Instant {
        let (due, limit, _) = self.limit(limits, locked);
        match self.checked {
            Some((_, at)) if at >= due => {
                at + (at - self.active).clamp(limit, limit.max(SLOWEST_CHECKS))
            }
            _ => due,
        }
    }

    /// Whether output now would be the first since a job was found. It may be the
    /// prompt after that job, so the next check can be sooner than was planned.
    pub fn is_first_since_a_job(&self) -> bool {
        (self.checked.as_ref()).is_some_and(|(work, at)| work.is_busy() && *at >= self.active)
    }

    /// What runs in the shell, as far as is known.
    pub fn work(&self) -> Work {
        match &self.checked {
            Some((Work::Idle, at)) if *at < self.active => Work::Unknown,
            checked => checked.clone().map(|(work, _)| work).unwrap_or_default(),
        }
    }

    /// Whether another check would find the same.
    pub fn is_work_known(&self, now: Instant) -> bool {
        self.checked.as_ref().is_some_and(|(work, at)| {
            *at >= self.active + SETTLING && (!work.is_busy() || now < *at + JOB_BELIEVED)
        })
    }

    /// When it counts as left alone, if nothing happens before.
    pub fn left_alone_at(&self) -> Instant {
        let quiet = self.active + ALONE_QUIET;
        self.away
            .map_or(quiet, |since| quiet.min(since + ALONE_DETACHED))
    }
}

/// Why an idle shell is given up.
#[derive(Clone, Copy)]
pub enum Reason {
    Quiet,
    Detached,
    Locked,
    Draining,
}

impl Reason {
    /// What its owner is told, when a limit of this length was reached.
    pub fn failure(self, limit: Duration) -> Failure {
        let what = match self {
            Self::Quiet => "had no input or output",
            Self::Detached => "was detached",
            Self::Locked => "had no valid token",
            Self::Draining => return stopping(),
        };
        let time = humantime::format_duration(limit);
        Failure::gateway(
            Refusal::SessionEnded,
            format!("the session {what} for {time}"),
        )
    }
}

/// Why things end when the gateway does.
pub fn stopping() -> Failure {
    Failure::gateway(Refusal::ShuttingDown, "the gateway is stopping")
}
