//! How much of something each user may use over time.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use crate::ids::Digest;
use crate::lock;

/// For each user, an amount that can be used at once, and that comes back steadily.
pub struct Allowance {
    amount: u64,
    period: Duration,
    /// When each user's will be whole again, unless it is.
    whole: Mutex<HashMap<Digest, Instant>>,
}

impl Allowance {
    /// One of `amount`, which takes `period` to come back in full.
    pub fn new(amount: u64, period: Duration) -> Self {
        let whole = Mutex::default();
        Self {
            amount,
            period,
            whole,
        }
    }

    /// Counts what `user` has used, even if that is more than they had left.
    pub fn spend(&self, user: Digest, amount: u64) {
        let (now, mut whole) = (Instant::now(), lock(&self.whole));
        if !whole.contains_key(&user) {
            whole.retain(|_, at| *at > now);
        }
        let at = whole.entry(user).or_insert(now);
        *at = now.max(*at) + self.period.mul_f64(amount as f64 / self.amount as f64);
    }

    /// How much `user` has used that has yet to come back.
    pub fn used(&self, user: Digest) -> u64 {
        let whole = lock(&self.whole).get(&user).copied();
        let left = whole.map_or(Duration::ZERO, |at| at - Instant::now());
        (left.div_duration_f64(self.period) * self.amount as f64).round() as u64
    }

    /// Until when `user` has none left, if they have none.
    pub fn spent_until(&self, user: Digest) -> Option<Instant> {
        let whole = *lock(&self.whole).get(&user)?;
        (whole - Instant::now() > self.period).then(|| whole - self.period)
    }
}

#[cfg(test)]
#[tokio::test(start_paused = true)]
async fn it_is_each_users_own_and_comes_back_steadily() {
    let (allowance, start) = (
        Allowance::new(100, Duration::from_secs(100)),
        Instant::now(),
    );
    let (ann, bob) = ([1; 32], [2; 32]);
    allowance.spend(ann, 100);
    assert_eq!(allowance.spent_until(ann), None);
    allowance.spend(ann, 50);
    allowance.spend(bob, 25);
    assert_eq!(
        allowance.spent_until(ann),
        Some(start + Duration::from_secs(50))
    );
    assert_eq!(allowance.spent_until(bob), None);
    tokio::time::advance(Duration::from_secs(50)).await;
    assert_eq!(allowance.spent_until(ann), None);
    assert_eq!([ann, bob].map(|user| allowance.used(user)), [100, 0]);
}
