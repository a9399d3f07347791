//! A session whose program runs on a node: its helper pod is made first, and
//! deleted however the session ends.

use std::time::Duration;

use porthole_protocol::failure::{Failure, Refusal};
use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::process::{live, overdue, stopping};
use super::session::Session;
use super::sign_in::SignIn;
use crate::debug::node;
use crate::serve::Gateway;
use crate::upstream::Upstream;
use porthole_cluster::failure::RetryAfterOutage as Doubt;

/// How long the pod may take to start, with the pull of its image.
const START_WAIT: Duration = Duration::from_secs(180);
const START_POLL: Duration = Duration::from_millis(500);
/// How long before its token expires the shell ends, so that the token can
/// still delete the pod.
const LAST_CALL: Duration = Duration::from_secs(30);
/// How long to keep trying to delete the pod.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(1);

/// One node shell.
pub struct NodeShell<'a> {
    /// The gateway.
    pub gateway: &'a Gateway,
    /// The cluster.
    pub upstream: &'a Upstream,
    /// Whom to act as.
    pub sign_in: &'a SignIn,
    /// The session, whose target is the helper pod.
    pub session: &'a Session,
}

fn ended(why: &str) -> Failure {
    Failure::gateway(Refusal::SessionEnded, why)
}

impl NodeShell<'_> {
    /// Runs the session on `node`. An error says why its pod may remain.
    pub async fn run(&self, node: &str) -> Result<(), Failure> {
        let (settings, target) = (&self.gateway.config.debug, &self.session.request.target);
        let deadline = Instant::now() + settings.node_shell_limit;
        let pod = match self.prepare(node).await {
            Ok(pod) => pod,
            Err(failure) => {
                self.session.stop(failure);
                return Ok(());
            }
        };
        // This is never given up midway, or the pod could appear after its deletion.
        let made = node::create(
            self.upstream,
            &self.sign_in.credential().caller,
            target,
            &pod,
        )
        .await;
        match made {
            Ok(()) => tokio::select! {
                biased;
                () = sleep_until(deadline) => self.session.stop(ended("the node shell reached its time limit")),
                () = self.last_call() => self.session.stop(ended("the token is about to expire, and could not delete the node shell's pod after that")),
                () = self.attend() => {}
            },
            Err(failure) => {
                let refused = matches!(failure.cluster_status(), Some(400..500));
                self.session.stop(failure);
                if refused {
                    return Ok(());
                }
            }
        }
        self.remove().await
    }

    /// The pod to make, for a user who could also delete it.
    async fn prepare(&self, node: &str) -> Result<Value, Failure> {
        let target = &self.session.request.target;
        let pod = node::pod(&self.gateway.config.debug, target, node)?;
        node::delete(
            self.upstream,
            &self.sign_in.credential().caller,
            target,
            true,
        )
        .await?;
        Ok(pod)
    }

    async fn attend(&self) {
        let target = &self.session.request.target;
        let starting = async {
            while !node::runs(self.upstream, &self.sign_in.credential().caller, target).await? {
                sleep(START_POLL).await;
            }
            Ok(())
        };
        let started = tokio::select! {
            biased;
            () = self.gateway.shutdown.cancelled() => Err(stopping()),
            reason = overdue(self.session, self.sign_in, &self.gateway.config.sessions) => Err(reason),
            () = sleep(START_WAIT) => Err(ended("the node shell's pod did not start in 3 minutes")),
            started = starting => started,
        };
        match started {
            // Deleting the pod ends whatever remains.
            Ok(()) => drop(live(self.gateway, self.upstream, self.sign_in, self.session).await),
            Err(failure) => self.session.stop(failure),
        }
    }

    /// Returns when the token is about to expire, and has not been renewed.
    async fn last_call(&self) {
        let mut credentials = self.sign_in.credential.subscribe();
        loop {
            let expires = credentials.borrow_and_update().expires;
            let left = expires.map_or(Duration::MAX, |at| {
                at.saturating_duration_since(Instant::now())
            });
            if timeout(left.saturating_sub(LAST_CALL), credentials.changed())
                .await
                .is_err()
            {
                return;
            }
        }
    }

    async fn remove(&self) -> Result<(), Failure> {
        let (target, began) = (&self.session.request.target, Instant::now());
        let mut doubt = Doubt::default();
        loop {
            match node::delete(
                self.upstream,
                &self.sign_in.credential().caller,
                target,
                false,
            )
            .await
            {
                Err(failure)
                    if began.elapsed() < PATIENCE
                        && (doubt.excuses(&failure)
                            || !matches!(failure.cluster_status(), Some(401 | 403))) =>
                {
                    sleep(RETRY).await;
                }
                result => return result,
            }
        }
    }
}
