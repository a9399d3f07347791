//! Pacing what strangers can make the gateway ask of others.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use porthole_protocol::failure::{Failure, Refusal};
use tokio::time::Instant;

use crate::lock;

/// How many attempts may be made for callers of whom nothing is known: a
/// burst, then a steady few. One that succeeds is given back.
#[derive(Clone)]
pub struct RateLimit {
    burst: u32,
    each: Duration,
    /// When it will be whole again.
    whole: Arc<Mutex<Option<Instant>>>,
}

impl Default for RateLimit {
    fn default() -> Self {
        Self::new(30, Duration::from_millis(200))
    }
}

impl RateLimit {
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

#[cfg(test)]
#[tokio::test(start_paused = true)]
async fn it_allows_a_burst_and_then_five_a_second() {
    let limit = RateLimit::default();
    let allowed = || (0..100).filter(|_| limit.spend("it").is_ok()).count();
    assert_eq!(allowed(), 30);
    tokio::time::advance(Duration::from_secs(1)).await;
    assert_eq!(allowed(), 5);
    limit.refund();
    assert_eq!(allowed(), 1);
}
