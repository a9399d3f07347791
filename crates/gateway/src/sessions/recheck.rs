//! Asking the cluster again and again about a socket's token.

use std::sync::Arc;
use std::time::Duration;

use porthole_protocol::failure::Failure;
use tokio::time::{Instant, sleep, sleep_until};

use super::access::identify;
use super::credential::Credential;
use super::sign_in::SignIn;
use crate::upstream::Upstream;

/// The first wait after a refusal. Each is twice the one before, up to the usual.
const FIRST_WAIT: Duration = Duration::from_secs(1);

/// The checks on one token.
pub struct Checks<'a> {
    /// The cluster.
    pub upstream: &'a Upstream,
    /// Its name.
    pub cluster: &'a str,
    /// The token.
    pub credential: &'a Arc<Credential>,
    /// The time between two checks while it is good.
    pub every: Duration,
}

impl Checks<'_> {
    /// Waits until the token has expired or is refused, and gives the time of
    /// that. Meanwhile it stands in for a token of `sign_in` that has.
    pub async fn until_locked(&self, sign_in: &SignIn) -> Instant {
        let credential = self.credential;
        let asking = async {
            let mut asked = credential.verified();
            loop {
                sleep_until(asked + self.every).await;
                asked = Instant::now();
                match self.ask().await {
                    Ok(()) => {
                        credential.confirm();
                        if sign_in.credential().locked_since().is_some() {
                            sign_in.offer(credential);
                        }
                    }
                    Err(failure) if failure.cluster_status() == Some(401) => credential.refuse(),
                    Err(_) => {}
                }
            }
        };
        tokio::select! {
            since = credential.locked() => since,
            since = asking => since,
        }
    }

    /// Returns if the cluster takes its refusal back. An API server that has
    /// just started refuses every OIDC token until it has reached the provider,
    /// and says so in the same words as for a bad one.
    pub async fn until_accepted(&self) {
        for wait in waits(self.every) {
            sleep(wait).await;
            if !self.credential.has_expired() && self.ask().await.is_ok() {
                return;
            }
        }
    }

    async fn ask(&self) -> Result<(), Failure> {
        let asking = identify(self.upstream, self.cluster, &self.credential.caller);
        Box::pin(asking).await.map(drop)
    }
}

fn waits(every: Duration) -> impl Iterator<Item = Duration> {
    let longest = every.max(FIRST_WAIT);
    std::iter::successors(Some(FIRST_WAIT), move |wait| Some(longest.min(*wait * 2)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_token_is_asked_about_soon_and_then_as_often_as_any() {
        let waits = waits(Duration::from_secs(10)).map(|wait| wait.as_secs());
        assert!(waits.take(6).eq([1, 2, 4, 8, 10, 10]));
    }
}
