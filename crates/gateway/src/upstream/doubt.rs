//! Refusals by an API server that has only just come back.
//!
//! One that is starting answers before it has loaded its roles or its providers'
//! keys, so for a moment it gives 403 or 401 to callers who have every right.

use porthole_protocol::failure::{Failure, Refusal};

/// How many refusals after an outage are not yet believed.
const TRIES: u8 = 5;

/// What a loop of retries remembers of its failures. A success calls for a new one.
#[derive(Default)]
pub struct Doubt(u8);

impl Doubt {
    /// Notes `failure`, and says whether it is a refusal that deserves another try.
    pub fn excuses(&mut self, failure: &Failure) -> bool {
        let unreachable =
            matches!(failure, Failure::Gateway { code, .. } if *code == Refusal::Unreachable);
        match failure.cluster_status() {
            Some(401 | 403) if self.0 > 0 => {
                self.0 -= 1;
                return true;
            }
            // A balancer gives these for an API server that is away.
            status if unreachable || matches!(status, Some(502..=504)) => self.0 = TRIES,
            _ => {}
        }
        false
    }
}
