//! A shell on a node, through a privileged pod that is made first, and deleted
//! however the session ends.

use std::time::Duration;

use http::Method;
use porthole_basics::ids::random;
use porthole_cluster::failure::{RetryAfterOutage, is_denial, is_gone};
use porthole_cluster::{Transport, pods};
use porthole_protocol::api::debug::Progress;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::target::{Target, pods_path};

use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::ended;
use super::process::Process;

const CONTAINER: &str = "shell";
/// How long the pod may take to start, with the pull of its image.
const START_WAIT: Duration = Duration::from_secs(180);
const START_POLL: Duration = Duration::from_millis(500);
/// How long before its token expires the shell ends, so that the token can
/// still delete the pod.
const EXPIRY_MARGIN: Duration = Duration::from_secs(30);
/// How long to keep trying to delete the pod.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(1);

/// Points `target` at a helper pod that has yet to be made. The name is random,
/// so a pod that has it is this session's own.
pub fn name_helper(target: &mut Target) {
    target.pod = format!("porthole-node-{:016x}", u64::from_be_bytes(random()));
    target.container = Some(CONTAINER.into());
}

impl Process<'_> {
    /// Runs the session on `node`. An error says why its pod may remain.
    pub async fn run_on_node(&self, node: &str) -> Result<(), Failure> {
        let stop = |reason| self.shell.stop(reason);
        let deadline = Instant::now() + self.terminals.node_shells.node_shell_limit;
        let pod = match self.helper_pod(node).await {
            Ok(pod) => pod,
            Err(failure) => {
                stop(failure);
                return Ok(());
            }
        };
        // This is never given up midway, or the pod could appear after its deletion.
        let path = pods_path(&self.shell.request.target.namespace);
        match self.grant.api().write(Method::POST, &path, pod).await {
            Ok(_) => tokio::select! {
                biased;
                () = sleep_until(deadline) => stop(ended("the node shell reached its time limit")),
                () = self.until_expiring() => stop(ended("the token is about to expire, and could not delete the node shell's pod after that")),
                result = self.run_in_helper() => result.unwrap_or_else(stop),
            },
            Err(failure) => {
                let was_refused = matches!(failure.cluster_status(), Some(400..500));
                stop(failure);
                if was_refused {
                    return Ok(());
                }
            }
        }
        let (began, mut retry) = (Instant::now(), RetryAfterOutage::default());
        loop {
            match self.delete_helper(&[]).await {
                Err(failure)
                    if began.elapsed() < PATIENCE
                        && (retry.excuses(&failure) || !is_denial(&failure)) =>
                {
                    sleep(RETRY).await
                }
                result => return result,
            }
        }
    }

    /// The pod to make, if the operator allows one and the user could also delete it.
    async fn helper_pod(&self, node: &str) -> Result<String, Failure> {
        let (settings, target) = (&self.terminals.node_shells, &self.shell.request.target);
        let refuse = |message: &str| Err(Failure::gateway(Refusal::RouteNotAllowed, message));
        let Some(image) = &settings.node_shell_image else {
            return refuse("node shells are off; --node-shell-image turns them on");
        };
        if let Some(only) =
            (settings.node_shell_namespace.iter()).find(|it| **it != target.namespace)
        {
            return refuse(&format!("node shells run only in the namespace {only}"));
        }
        self.delete_helper(&["All"]).await?;
        // A little longer than the gateway allows, so that it is the one to say why.
        let seconds = (settings.node_shell_limit + Duration::from_secs(10)).as_secs();
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "name": target.pod,
                "labels": {"app.kubernetes.io/name": "porthole-node-shell"},
            },
            "spec": {
                "nodeName": node,
                "hostPID": true,
                // A node whose pod network is broken is one that needs a shell.
                "hostNetwork": true,
                "tolerations": [{"operator": "Exists"}],
                "restartPolicy": "Never",
                "activeDeadlineSeconds": seconds,
                "terminationGracePeriodSeconds": 0,
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "containers": [{
                    "name": CONTAINER,
                    "image": image,
                    "command": ["sleep", seconds.to_string()],
                    "securityContext": {"privileged": true, "runAsUser": 0},
                }],
            },
        });
        Ok(pod.to_string())
    }

    async fn run_in_helper(&self) -> Result<(), Failure> {
        tokio::select! {
            biased;
            () = self.until_stopped() => return Ok(()),
            () = sleep(START_WAIT) => return Err(ended("the node shell's pod did not start in 3 minutes")),
            started = self.until_helper_runs() => started?,
        }
        // Deleting the pod ends whatever remains.
        self.run().await.or(Ok(()))
    }

    async fn until_helper_runs(&self) -> Result<(), Failure> {
        let why = loop {
            let pod = self.grant.api().pod(&self.shell.request.target).await?;
            match pods::progress(pod.status_of(CONTAINER)) {
                (Progress::Stuck | Progress::Ended, why) => break why,
                _ if pod.status.phase == "Failed" => {
                    break pod.status.message.unwrap_or("it failed".into());
                }
                (Progress::Running, _) => return Ok(()),
                (Progress::Starting, _) => sleep(START_POLL).await,
            }
        };
        Err(ended(&format!("the node shell's pod did not start: {why}")))
    }

    /// Returns when the token is about to expire, and has not been renewed.
    async fn until_expiring(&self) {
        loop {
            self.grant.until(|it| it.expires().is_some()).await;
            let expires = self.grant.expires();
            let renewed = self.grant.until(|it| it.expires() != expires);
            if let Some(at) = expires
                && timeout_at(at - EXPIRY_MARGIN, renewed).await.is_err()
            {
                return;
            }
        }
    }

    /// Deletes the helper pod, if it exists. A dry run only learns whether that is allowed.
    async fn delete_helper(&self, dry_run: &[&str]) -> Result<(), Failure> {
        let options = json!({"gracePeriodSeconds": 0, "dryRun": dry_run}).to_string();
        let path = self.shell.request.target.pod_path();
        match self.grant.api().write(Method::DELETE, &path, options).await {
            Err(failure) if !is_gone(&failure) => Err(failure),
            _ => Ok(()),
        }
    }
}
