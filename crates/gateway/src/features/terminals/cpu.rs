//! Sharing the processors, so that a flood in one session cannot slow others.

use std::num::NonZero;
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

/// How long a session may spend on its screen in one [`PERIOD`] without queueing.
const ALLOWANCE: Duration = Duration::from_millis(1);
const PERIOD: Duration = Duration::from_millis(50);

/// The processors that floods take turns on: all but one.
pub struct Cpus(Semaphore);

impl Cpus {
    /// Those of this machine.
    pub fn new() -> Self {
        let processors = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self(Semaphore::new(processors.saturating_sub(1).max(1)))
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
            self.cpus.0.acquire().await.ok()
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
