//! The privileged pod through which a node shell runs.

use std::time::Duration;

use http::Method;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::target::{Target, pods_path};
use serde_json::{Value, json};

use super::subject::is_windows;
use super::{Progress, Settings, change};
use crate::caller::Caller;
use crate::upstream::{Upstream, is_gone};

const CONTAINER: &str = "shell";

/// Whether the node of `pod` can be entered, and through which namespace.
pub fn offer(settings: &Settings, pod: &Value) -> Value {
    let name = &pod["spec"]["nodeName"];
    let obstacle = if settings.node_shell_image.is_none() {
        Some("the operator has not turned it on with --node-shell-image")
    } else if name.is_null() {
        Some("the pod has no node yet")
    } else {
        is_windows(pod).then_some("the node runs Windows")
    };
    let namespace = settings.node_shell_namespace.as_deref();
    let namespace = namespace.or(pod["metadata"]["namespace"].as_str());
    let limit = humantime::format_duration(settings.node_shell_limit);
    let note = format!(
        "It starts a privileged pod in {}, which is deleted when the shell ends, after {limit} at most.",
        namespace.unwrap_or_default()
    );
    json!({"name": name, "namespace": namespace, "obstacle": obstacle, "notes": [note]})
}

/// Points `target` at a helper pod that has yet to be made. The name is random,
/// so a pod that has it is this session's own.
pub fn aim(target: &mut Target) {
    let random = u64::from_be_bytes(crate::ids::random());
    target.pod = format!("porthole-node-{random:016x}");
    target.container = Some(CONTAINER.into());
}

/// The helper pod `target` on `node`, if the operator allows one.
pub fn pod(settings: &Settings, target: &Target, node: &str) -> Result<Value, Failure> {
    let refuse = |message: String| Failure::gateway(Refusal::RouteNotAllowed, message);
    let Some(image) = &settings.node_shell_image else {
        return Err(refuse(
            "node shells are off; --node-shell-image turns them on".into(),
        ));
    };
    if let Some(only) = &settings.node_shell_namespace
        && *only != target.namespace
    {
        return Err(refuse(format!(
            "node shells run only in the namespace {only}"
        )));
    }
    // A little longer than the gateway allows, so that it is the one to say why.
    let seconds = (settings.node_shell_limit + Duration::from_secs(10)).as_secs();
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

/// Makes `pod`.
pub async fn create(
    upstream: &Upstream,
    caller: &Caller,
    target: &Target,
    pod: &Value,
) -> Result<(), Failure> {
    change(
        upstream,
        caller,
        Method::POST,
        &pods_path(&target.namespace),
        pod,
    )
    .await
}

/// Whether the helper pod runs yet. An error says that it will not.
pub async fn runs(upstream: &Upstream, caller: &Caller, target: &Target) -> Result<bool, Failure> {
    let pod = upstream.json(caller, &target.pod_path(), None).await?;
    let status = &pod["status"];
    let why = match Progress::of(&status["containerStatuses"][0]) {
        Progress::Stuck(why) | Progress::Ended(why) => why,
        _ if status["phase"] == "Failed" => {
            status["message"].as_str().unwrap_or("it failed").into()
        }
        progress => return Ok(progress == Progress::Running),
    };
    let message = format!("the node shell's pod did not start: {why}");
    Err(Failure::gateway(Refusal::SessionEnded, message))
}

/// Deletes the helper pod, if it exists. A `trial` only learns whether that is allowed.
pub async fn delete(
    upstream: &Upstream,
    caller: &Caller,
    target: &Target,
    trial: bool,
) -> Result<(), Failure> {
    let dry_run: &[_] = if trial { &["All"] } else { &[] };
    let options = json!({"gracePeriodSeconds": 0, "dryRun": dry_run});
    match change(
        upstream,
        caller,
        Method::DELETE,
        &target.pod_path(),
        &options,
    )
    .await
    {
        Err(failure) if is_gone(&failure) => Ok(()),
        result => result,
    }
}
