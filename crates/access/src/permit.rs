//! Asking the cluster again and again whether a grant still holds. An API server
//! never authorises an open stream a second time.

use std::time::Duration;

use porthole_cluster::{Permission, Transport};
use porthole_protocol::failure::Failure;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};

use crate::grant::Grant;
use crate::oversight::Oversight;
use crate::token::AcceptedToken;

/// The first wait after a refusal. Each is twice the one before, up to the usual.
const FIRST_WAIT: Duration = Duration::from_secs(1);

/// One thing that a grant is taken to be allowed, until the cluster says otherwise.
pub struct Permit {
    grant: Grant,
    /// With none, only the token is in question.
    right: Option<Right>,
    recheck_now: Notify,
}

#[derive(Clone)]
enum Right {
    InPod(Permission),
    InNamespace(Oversight, String),
}

impl Grant {
    /// A permit for what the cluster has allowed, or will be asked to.
    pub fn permit(&self, permission: Permission) -> Permit {
        Permit::new(self, Some(Right::InPod(permission)))
    }

    /// The same for a right over other people's work in `namespace`.
    pub fn permit_over(&self, right: Oversight, namespace: &str) -> Permit {
        Permit::new(self, Some(Right::InNamespace(right, namespace.into())))
    }

    /// Keeps asking about its token, and returns once that has expired or is refused.
    pub async fn until_locked(&self) {
        let permit = Permit::new(self, None);
        tokio::select! {
            () = self.until(|it| it.locked_since().is_some()) => {}
            _ = permit.revoked() => {}
        }
    }

    /// Returns if the cluster takes back its refusal of the token. An API server
    /// that has just started refuses every OIDC token until it has reached the
    /// provider, and says so in the same words as for a bad one.
    pub async fn until_accepted_again(&self) {
        for wait in waits(self.standing.recheck) {
            sleep(wait).await;
            if !self.current().has_expired() && Box::pin(self.api().identify()).await.is_ok() {
                return;
            }
        }
    }

    /// Waits until a lasting grant has a good token again: a new one, or the same.
    pub async fn until_unlocked(&self) {
        tokio::select! {
            () = self.until(|it| it.locked_since().is_none()) => {}
            () = self.until_accepted_again() => {
                self.standing.offer(&AcceptedToken::new(&self.token()));
            }
        }
    }
}

impl Permit {
    fn new(grant: &Grant, right: Option<Right>) -> Self {
        Self {
            grant: grant.clone(),
            right,
            recheck_now: Notify::new(),
        }
    }

    /// Fails unless the cluster says yes now.
    pub async fn check(&self) -> Result<(), Failure> {
        self.denial(&mut self.right.clone())
            .await?
            .map_or(Ok(()), Err)
    }

    /// Brings the next check forward, after a refusal that may mean the worst.
    pub fn recheck_now(&self) {
        self.recheck_now.notify_one();
    }

    /// Waits until the cluster says no, and gives its words. Silence is no
    /// refusal. A refused token locks the grant, and is the end only of one that
    /// is tied to it: a lasting grant is checked again once it has a new one.
    pub async fn revoked(&self) -> Failure {
        let (grant, mut right) = (&self.grant, self.right.clone());
        let mut asked = match right {
            Some(_) => Instant::now(),
            None => grant.current().verified(),
        };
        loop {
            let due = asked + grant.standing.recheck;
            timeout_at(due, self.recheck_now.notified()).await.ok();
            if grant.own.is_none() {
                grant.until(|it| it.locked_since().is_none()).await;
            }
            asked = Instant::now();
            match Box::pin(self.denial(&mut right)).await {
                Ok(Some(denial)) => return denial,
                Err(failure) if failure.cluster_status() == Some(401) && grant.own.is_some() => {
                    return failure;
                }
                _ => {}
            }
        }
    }

    /// The cluster's refusal of `right`. An error means that it gave no verdict on that.
    async fn denial(&self, right: &mut Option<Right>) -> Result<Option<Failure>, Failure> {
        let token = self.grant.current();
        let mut grant = self.grant.clone();
        grant.own = Some(token.clone());
        let verdict = match right {
            Some(Right::InPod(permission)) => permission.denial(grant.api()).await,
            Some(Right::InNamespace(right, namespace)) => {
                let is_held = right.is_held(&grant, namespace).await;
                is_held.map(|is_held| (!is_held).then(|| right.denial(namespace)))
            }
            None => grant.api().identify().await.map(|_| {
                token.confirm();
                if grant.lasting().locked_since().is_some() {
                    grant.standing.offer(&token);
                }
                None
            }),
        };
        match verdict {
            Err(failure) if failure.cluster_status() == Some(401) => {
                token.refuse();
                Err(failure)
            }
            verdict => verdict,
        }
    }
}

fn waits(every: Duration) -> impl Iterator<Item = Duration> {
    let longest = every.max(FIRST_WAIT);
    std::iter::successors(Some(FIRST_WAIT), move |wait| Some(longest.min(*wait * 2)))
}

#[cfg(test)]
#[test]
fn a_refused_token_is_asked_about_soon_and_then_as_often_as_any() {
    let waits = waits(Duration::from_secs(10)).map(|wait| wait.as_secs());
    assert!(waits.take(6).eq([1, 2, 4, 8, 10, 10]));
}
