//! A shell on a node, through a privileged pod that is made first, and deleted
//! when the session ends. A busy shell that is only cut off keeps it, until its deadline.

use std::time::Duration;

use http::Method;
use porthole_basics::ids::random;
use porthole_cluster::failure::{RetryAfterOutage, is_denial, is_gone};
use porthole_cluster::{Transport, pods};
use porthole_protocol::api::debug::Progress;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::target::{Target, pods_path};

use porthole_session::{By, Session};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout_at};

use super::ended;
use super::life::until_stopped;
use super::process::Process;
use super::processes::{Left, Processes};

const PREFIX: &str = "porthole-node-";
const CONTAINER: &str = "shell";
/// How long the pod may take to start, with the pull of its image.
const START_WAIT: Duration = Duration::from_secs(180);
const START_POLL: Duration = Duration::from_millis(500);
/// How long before its token expires an idle shell ends, so that the token can
/// still delete the pod.
const EXPIRY_MARGIN: Duration = Duration::from_secs(30);
/// How long to keep trying to delete the pod.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(1);

/// Points `target` at a helper pod that has yet to be made. The name is random,
/// so a pod that has it is this session's own.
pub fn name_helper(target: &mut Target) {
    target.pod = format!("{PREFIX}{:016x}", u64::from_be_bytes(random()));
    target.container = Some(CONTAINER.into());
}

/// Whether `target` is in a helper pod.
pub fn is_helper(target: &Target) -> bool {
    target.pod.starts_with(PREFIX)
}

/// Deletes the helper pod, unless what is `left` in it must be spared.
pub async fn remove_helper(processes: &Processes<'_>, left: Left) -> Left {
    if matches!(left, Left::CutOff(_)) && !processes.shell.read(Session::must_hang_up) {
        return left;
    }
    let (began, mut retry) = (Instant::now(), RetryAfterOutage::default());
    loop {
        match delete_helper(processes, &[]).await {
            Ok(()) => return Left::Nothing,
            Err(failure)
                if began.elapsed() < PATIENCE
                    && (retry.excuses(&failure) || !is_denial(&failure)) =>
            {
                sleep(RETRY).await
            }
            Err(failure) => return Left::Maybe(failure),
        }
    }
}

/// Deletes the helper pod, if it exists. A dry run only learns whether that is allowed.
async fn delete_helper(processes: &Processes<'_>, dry_run: &[&str]) -> Result<(), Failure> {
    let options = json!({"gracePeriodSeconds": 0, "dryRun": dry_run}).to_string();
    let path = processes.shell.request.target.pod_path();
    match processes
        .grant
        .api()
        .write(Method::DELETE, &path, options)
        .await
    {
        Err(failure) if !is_gone(&failure) => Err(failure),
        _ => Ok(()),
    }
}

impl Process<'_> {
    /// Runs the session on `node`.
    pub async fn run_on_node(&self, node: &str) -> Left {
        let stop = |reason| {
            self.shell.stop(reason, By::Gateway);
            Left::Nothing
        };
        let pod = match self.helper_pod(node).await {
            Ok(pod) => pod,
            Err(failure) => return stop(failure),
        };
        // This is never given up midway, or the pod could appear after its deletion.
        let path = pods_path(&self.shell.request.target.namespace);
        let left = match self.grant.api().write(Method::POST, &path, pod).await {
            Ok(_) => tokio::select! {
                biased;
                never = self.end_before_the_token() => never,
                left = self.run_in_helper() => left.unwrap_or_else(stop),
            },
            Err(failure) if matches!(failure.cluster_status(), Some(400..500)) => {
                return stop(failure);
            }
            Err(failure) => stop(failure),
        };
        remove_helper(self, left).await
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
        delete_helper(self, &["All"]).await?;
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

    async fn run_in_helper(&self) -> Result<Left, Failure> {
        tokio::select! {
            biased;
            () = until_stopped(self.terminals, self.shell) => return Ok(Left::Nothing),
            () = sleep(START_WAIT) => return Err(ended("the node shell's pod did not start in 3 minutes")),
            started = self.until_helper_runs() => started?,
        }
        Ok(self.run(false).await)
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

    /// Stops a shell that is idle when its token is about to expire, and has not been renewed.
    async fn end_before_the_token<Never>(&self) -> Never {
        loop {
            let expires = self.grant.expires();
            let renewed = || self.grant.until(move |it| it.expires() != expires);
            if let Some(at) = expires
                && timeout_at(at - EXPIRY_MARGIN, renewed()).await.is_err()
                && self.check().await.is_some_and(|work| !work.is_busy())
            {
                let why = "the token is about to expire, and could not delete the node shell's pod after that";
                self.shell.stop(ended(why), By::Gateway);
            }
            renewed().await;
        }
    }
}
