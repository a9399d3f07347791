//! Sharing the processors, so that a flood in one session cannot slow others.

use std::num::NonZero;
use std::time::{Duration, Instant};

use porthole_basics::allowance::Allowance;
use porthole_basics::ids::Digest;
use tokio::sync::Semaphore;

use super::shell::Shell;

/// How long a session may spend on its screen in one [`PERIOD`] without queueing.
const ALLOWANCE: Duration = Duration::from_millis(1);
const PERIOD: Duration = Duration::from_millis(50);

/// The effort that one user's resizes and snapshots may take at once, and the time in
/// which that comes back. It is about a quarter of a processor.
const EFFORT: (u64, Duration) = (8_000_000, Duration::from_millis(250));

/// The processors.
pub struct Cpus {
    /// Those that floods take turns on: all but one.
    floods: Semaphore,
    /// See [`porthole_session::Session::take_effort`].
    pub effort: Allowance,
}

impl Cpus {
    /// Those of this machine.
    pub fn new() -> Self {
        let processors = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            floods: Semaphore::new(processors.saturating_sub(1).max(1)),
            effort: Allowance::new(EFFORT.0, EFFORT.1),
        }
    }

    /// Counts what `user` has had `shell` do.
    pub fn count_effort(&self, user: Digest, shell: &Shell) {
        if let effort @ 1.. = shell.take_effort() {
            self.effort.spend(user, effort as u64);
        }
    }
}

/// One session's use of the processors.
pub struct CpuShare<'a> {
    cpus: &'a Cpus,
    period_start: Instant,
    spent: Duration,
}

impl<'a> CpuShare<'a> {
    /// A whole allowance.
    pub fn new(cpus: &'a Cpus) -> Self {
        Self {
            cpus,
            period_start: Instant::now(),
            spent: Duration::ZERO,
        }
    }

    /// Does a short piece of `work`: at once within the allowance, and past it
    /// only after every other task that is ready.
    pub async fn spend(&mut self, work: impl FnOnce()) {
        let _turn = if self.spent > ALLOWANCE {
            tokio::task::yield_now().await;
            self.cpus.floods.acquire().await.ok()
        } else {
            None
        };
        let start = Instant::now();
        if start - self.period_start > PERIOD {
            (self.period_start, self.spent) = (start, Duration::ZERO);
        }
        work();
        self.spent += start.elapsed();
    }
}
