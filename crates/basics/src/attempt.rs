//! Sparing providers, Concierges and plugins: one attempt at a time for each
//! thing asked.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use porthole_protocol::failure::Failure;
use tokio::sync::SetOnce;

use crate::ids::{Digest, digest};
use crate::lock;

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
    pub fn forget_stale(&self, key: &str) {
        let (key, mut all) = (digest(key), lock(&self.0));
        if all.get(&key).and_then(Attempt::succeeded) > Some(Duration::from_secs(1)) {
            all.remove(&key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
