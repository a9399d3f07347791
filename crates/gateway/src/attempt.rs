//! Sparing providers, Concierges and plugins: one attempt at a time for each
//! thing asked, and a budget for the attempts of strangers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use porthole_protocol::failure::{Failure, Refusal};
use tokio::sync::SetOnce;
use tokio::time::Instant;

use crate::ids::{Digest, digest};

/// How long a failure is repeated to whoever asks, before another attempt.
const FAILURE_LIFE: Duration = Duration::from_secs(3);

/// The most attempts that [`Attempts`] remembers.
const MAX_ATTEMPTS: usize = 10_000;

/// A value, and the time until which it may be used. That is by the wall
/// clock, which also counts a laptop's sleep.
pub type Lease<T> = (T, SystemTime);

struct Outcome<T> {
    result: Result<T, Failure>,
    at: SystemTime,
    until: SystemTime,
}

/// Work whose result any number of callers can wait for. It runs in a task of
/// its own, so a caller who leaves cannot make the others start again.
#[derive(Clone)]
pub struct Attempt<T>(Arc<SetOnce<Outcome<T>>>);

impl<T: Clone + Send + Sync + 'static> Attempt<T> {
    fn start(work: impl Future<Output = Result<Lease<T>, Failure>> + Send + 'static) -> Self {
        let outcome = Arc::new(SetOnce::new());
        let attempt = Self(outcome.clone());
        tokio::spawn(async move {
            let result = work.await;
            let at = SystemTime::now();
            let until = result.as_ref().map_or(at + FAILURE_LIFE, |lease| lease.1);
            let result = result.map(|lease| lease.0);
            outcome.set(Outcome { result, at, until }).ok();
        });
        attempt
    }

    /// Its result, once it has one.
    pub async fn result(&self) -> Result<T, Failure> {
        self.0.wait().await.result.clone()
    }

    /// Whether it is running, or its result may still be used.
    fn is_current(&self) -> bool {
        self.0
            .get()
            .is_none_or(|outcome| outcome.until > SystemTime::now())
    }

    /// How long ago it succeeded, if it did.
    fn succeeded(&self) -> Option<Duration> {
        let outcome = self.0.get().filter(|outcome| outcome.result.is_ok())?;
        Some(outcome.at.elapsed().unwrap_or_default())
    }
}

/// The latest attempt for each secret, which is kept only as a digest.
pub struct Attempts<T>(Mutex<HashMap<Digest, Attempt<T>>>);

impl<T> Default for Attempts<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone + Send + Sync + 'static> Attempts<T> {
    /// The current attempt for `key`, or else a new one at what `work` gives.
    /// `work` is told whether the last attempt for this key succeeded.
    pub fn join<F>(
        &self,
        key: &str,
        work: impl FnOnce(bool) -> Result<F, Failure>,
    ) -> Result<Attempt<T>, Failure>
    where
        F: Future<Output = Result<Lease<T>, Failure>> + Send + 'static,
    {
        const REMEMBERED: Duration = Duration::from_secs(15 * 60);
        let key = digest(key);
        let mut all = lock(&self.0);
        let last = all.get(&key);
        if let Some(current) = last.filter(|last| last.is_current()) {
            return Ok(current.clone());
        }
        let attempt = Attempt::start(work(last.and_then(Attempt::succeeded).is_some())?);
        all.retain(|_, old| {
            old.is_current() || old.succeeded().is_some_and(|age| age < REMEMBERED)
        });
        if all.len() >= MAX_ATTEMPTS {
            let oldest = all.iter().max_by_key(|(_, old)| old.succeeded());
            let oldest = oldest.map(|(key, _)| *key).unwrap_or_default();
            all.remove(&oldest);
        }
        all.insert(key, attempt.clone());
        Ok(attempt)
    }

    /// Whether there is a current attempt for the key with this digest.
    pub fn has(&self, key: &Digest) -> bool {
        lock(&self.0).get(key).is_some_and(Attempt::is_current)
    }

    /// Drops the values that `is_void` picks.
    pub fn discard(&self, is_void: impl Fn(&T) -> bool) {
        let holds_void = |outcome: &Outcome<T>| outcome.result.as_ref().is_ok_and(&is_void);
        lock(&self.0).retain(|_, attempt| !attempt.0.get().is_some_and(holds_void));
    }

    /// Drops the value for `key`, unless it is too new to have gone stale.
    pub fn doubt(&self, key: &str) {
        let (key, mut all) = (digest(key), lock(&self.0));
        if all.get(&key).and_then(Attempt::succeeded) > Some(Duration::from_secs(1)) {
            all.remove(&key);
        }
    }
}

/// How many attempts may be made for callers of whom nothing is known: a
/// burst, then a steady few. One that succeeds is given back.
#[derive(Clone)]
pub struct Budget {
    burst: u32,
    each: Duration,
    /// When it will be whole again.
    whole: Arc<Mutex<Option<Instant>>>,
}

impl Default for Budget {
    fn default() -> Self {
        Self::new(30, Duration::from_millis(200))
    }
}

impl Budget {
    /// `burst` attempts at once, and then one for `each` period.
    pub fn new(burst: u32, each: Duration) -> Self {
        let whole = Arc::default();
        Self { burst, each, whole }
    }

    /// Takes one attempt at `service` out of it.
    pub fn spend(&self, service: &str) -> Result<(), Failure> {
        let (now, mut whole) = (Instant::now(), lock(&self.whole));
        let next = whole.unwrap_or(now).max(now) + self.each;
        if next > now + self.each * self.burst {
            let message = format!(
                "too many sign-ins have just failed at {service}, so this one was not tried"
            );
            return Err(Failure::gateway(Refusal::SignInBusy, message));
        }
        *whole = Some(next);
        Ok(())
    }

    /// Gives one back.
    pub fn refund(&self) {
        let mut whole = lock(&self.whole);
        *whole = whole.and_then(|whole| whole.checked_sub(self.each));
    }
}

/// Locks `mutex`, even if a holder has panicked.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_budget_allows_a_burst_and_then_five_a_second() {
        let budget = Budget::default();
        let allowed = || (0..100).filter(|_| budget.spend("it").is_ok()).count();
        assert_eq!(allowed(), 30);
        tokio::time::advance(Duration::from_secs(1)).await;
        assert_eq!(allowed(), 5);
        budget.refund();
        assert_eq!(allowed(), 1);
    }

    #[tokio::test]
    async fn a_lease_is_shared_by_key_until_it_ends() {
        let attempts = Attempts::default();
        let ask = async |key, value: u8, life| {
            let until = SystemTime::now() + Duration::from_secs(life);
            let work = |known| Ok(async move { Ok(((value, known), until)) });
            attempts.join(key, work).unwrap().result().await.unwrap()
        };
        assert_eq!(ask("a", 1, 600).await, (1, false));
        assert_eq!(ask("b", 2, 0).await, (2, false));
        assert_eq!(ask("a", 3, 600).await, (1, false));
        assert_eq!(ask("b", 4, 600).await, (4, true));
    }
}
