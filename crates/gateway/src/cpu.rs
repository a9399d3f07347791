//! Sharing the processors, so that no flood or transfer can slow anyone's keys.

use std::num::NonZero;
use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use porthole_basics::allowance::Allowance;
use tokio::sync::Semaphore;

/// How long a session may spend on its screen in one [`PERIOD`] without queueing.
const ALLOWANCE: Duration = Duration::from_millis(1);
const PERIOD: Duration = Duration::from_millis(50);

/// The effort that one user's resizes and snapshots may take at once, and the time in
/// which that comes back. It is about a quarter of a processor.
const EFFORT: (u64, Duration) = (8_000_000, Duration::from_millis(250));

/// The processors.
pub struct Cpus {
    /// Those that floods and operations take turns on: all but one.
    floods: Semaphore,
    /// See [`porthole_session::Session::take_effort`].
    pub effort: Allowance,
}

impl Default for Cpus {
    /// Those of this machine.
    fn default() -> Self {
        let processors = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            floods: Semaphore::new(processors.saturating_sub(1).max(1)),
            effort: Allowance::new(EFFORT.0, EFFORT.1),
        }
    }
}

impl Cpus {
    /// Does `work`, which no key waits for. Each of its steps takes a turn with
    /// the floods, so that however much of it there is, one processor stays free.
    pub async fn in_turns<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            let turn = self.floods.acquire().await;
            if let Poll::Ready(result) = futures_util::poll!(work.as_mut()) {
                return result;
            }
            drop(turn);
            futures_util::pending!();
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

#[cfg(test)]
#[tokio::test]
async fn bulk_work_waits_for_a_turn_and_holds_none_while_it_waits() {
    use futures_util::poll;
    let cpus = Cpus::default();
    let turns = cpus.floods.available_permits();
    let (send, receive) = tokio::sync::oneshot::channel();
    let mut work = pin!(cpus.in_turns(receive));
    assert!(poll!(work.as_mut()).is_pending());
    let all = cpus.floods.try_acquire_many(turns as u32).unwrap();
    send.send(7).unwrap();
    assert!(poll!(work.as_mut()).is_pending());
    drop(all);
    assert_eq!(work.await, Ok(7));
}
