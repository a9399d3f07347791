//! A shell in a pod that is made first, and deleted when the session ends: a privileged
//! one that leads to a node, or a copy of another. A busy shell that is only cut off keeps it until
//! its deadline, and so does any in a copy, where its user may have files.

use std::time::Duration;

use http::Method;
use porthole_basics::ids::random;
use porthole_cluster::failure::{RetryAfterOutage, is_denial, is_gone};
use porthole_cluster::pod_copy::PodCopy;
use porthole_cluster::{Transport, pods};
use porthole_protocol::api::Feature;
use porthole_protocol::api::debug::Progress;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::Program;
use porthole_protocol::target::{Target, pods_path};

use porthole_session::{By, Session};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use super::ended;
use super::life::until_stopped;
use super::process::Process;
use super::processes::{Left, Processes};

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

/// Points `target` at the helper pod that has yet to be made, if `program` has one.
/// The name is random, so a pod that has it is this session's own.
pub fn name_helper(target: &mut Target, program: &Program) {
    if program.node.is_some() {
        target.container = Some(CONTAINER.into());
    }
    if let Some(stem) = program.own_pod_stem() {
        target.pod = format!("{stem}-{:016x}", u64::from_be_bytes(random()));
    }
}

/// Whether `target` is in a pod that was made for `program`.
pub fn is_helper(target: &Target, program: &Program) -> bool {
    let stem = target.pod.rsplit_once('-').map(|it| it.0);
    stem.is_some() && stem == program.own_pod_stem()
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
    /// Runs the session in a pod of its own.
    pub async fn run_in_own_pod(&self) -> Left {
        let stop = |reason| {
            self.shell.stop(reason, By::Gateway);
            Left::Nothing
        };
        let pod = match self.helper_pod().await {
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
    async fn helper_pod(&self) -> Result<String, Failure> {
        // A little longer than the gateway allows, so that it is the one to say why.
        let life = self.terminals.helper_pods.node_shell_limit + Duration::from_secs(10);
        let Program { node, copy, .. } = &self.shell.request.program;
        let pod = match copy {
            Some(original) => self.copy_of(original, life).await?,
            None => self.node_pod(node.as_deref().unwrap_or_default(), life.as_secs())?,
        };
        delete_helper(self, &["All"]).await?;
        Ok(pod.to_string())
    }

    async fn copy_of(&self, original: &str, life: Duration) -> Result<Value, Failure> {
        let target = &self.shell.request.target;
        (self.terminals.services.access.clusters).allow(&target.cluster, Feature::PodCopies)?;
        let original = Target {
            pod: original.into(),
            ..target.clone()
        };
        let original: Value = self.grant.api().get(&original.pod_path()).await?;
        let copy = PodCopy::of(&original, target.container.as_deref().unwrap_or_default());
        let copy = copy.map_err(|why| ended(&format!("no copy can be made: {why}")))?;
        Ok(copy.pod(&target.pod, life))
    }

    fn node_pod(&self, node: &str, seconds: u64) -> Result<Value, Failure> {
        let (settings, target) = (&self.terminals.helper_pods, &self.shell.request.target);
        let refuse = |message: &str| Err(Failure::gateway(Refusal::RouteNotAllowed, message));
        let Some(image) = &settings.node_shell_image else {
            return refuse("node shells are off; --node-shell-image turns them on");
        };
        if let Some(only) =
            (settings.node_shell_namespace.iter()).find(|it| **it != target.namespace)
        {
            return refuse(&format!("node shells run only in the namespace {only}"));
        }
        Ok(json!({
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
        }))
    }

    async fn run_in_helper(&self) -> Result<Left, Failure> {
        tokio::select! {
            biased;
            () = until_stopped(self.terminals, self.shell) => return Ok(Left::Nothing),
            started = self.until_helper_runs() => started?,
        }
        Ok(self.run(false).await)
    }

    async fn until_helper_runs(&self) -> Result<(), Failure> {
        let (target, deadline) = (&self.shell.request.target, Instant::now() + START_WAIT);
        let late = |why: &str| {
            ended(&format!(
                "the shell's pod did not start in 3 minutes: {why}"
            ))
        };
        let why = loop {
            let pod = timeout_at(deadline + START_POLL * 10, self.grant.api().pod(target)).await;
            let pod = pod.map_err(|_| late("the cluster does not answer"))??;
            match pods::start_of(&pod, target.container.as_deref().unwrap_or_default()) {
                (Progress::Stuck | Progress::Ended, why) => break why,
                (Progress::Running, _) => return Ok(()),
                (Progress::Starting, why) if Instant::now() > deadline => return Err(late(&why)),
                (Progress::Starting, _) => sleep(START_POLL).await,
            }
        };
        Err(ended(&format!("the shell's pod did not start: {why}")))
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
                let why =
                    "the token is about to expire, and could not delete the shell's pod after that";
                self.shell.stop(ended(why), By::Gateway);
            }
            renewed().await;
        }
    }
}
