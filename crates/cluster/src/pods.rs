//! Reading pods.

use jiff::Timestamp;
use porthole_protocol::api::debug::Progress;
use porthole_protocol::failure::Failure;
use porthole_protocol::pod::{ContainerStatus, Pod, Stage};
use porthole_protocol::target::Target;

use crate::api::Api;
use crate::failure::is_gone;

impl Api<'_> {
    /// The pod of `target`.
    pub async fn pod(self, target: &Target) -> Result<Pod, Failure> {
        self.get(&target.pod_path()).await
    }

    /// The same, or a blank one for a user who may not read it. The API server
    /// is then left to pick the container.
    pub async fn pod_if_allowed(self, target: &Target) -> Result<Pod, Failure> {
        match self.pod(target).await {
            Err(failure) if failure.cluster_status() == Some(403) => Ok(Pod::default()),
            pod => pod,
        }
    }

    /// What has ended the container of `target` since it was `known` to run, as a sentence.
    pub async fn fate(self, target: &Target, known: Timestamp) -> Result<Option<String>, Failure> {
        match self.pod(target).await {
            Err(failure) if is_gone(&failure) => Ok(Some(DELETED.into())),
            pod => Ok(fate(&pod?, target.container.as_deref(), known)),
        }
    }
}

const DELETED: &str = "The pod was deleted.";

fn fate(pod: &Pod, container: Option<&str>, known: Timestamp) -> Option<String> {
    let is_since = |time: &Option<String>| {
        let time = time.as_ref().and_then(|it| it.parse::<Timestamp>().ok());
        time.is_some_and(|it| it > known)
    };
    let disruption = pod
        .condition("DisruptionTarget")
        .filter(|it| it.status == "True");
    if disruption.is_some() || pod.status.reason.as_deref() == Some("Evicted") {
        let why = (pod.status.message.as_ref()).or(disruption.and_then(|it| it.message.as_ref()));
        return Some(why.map_or("The pod was evicted.".into(), |why| {
            format!("The pod was evicted: {}", why.trim())
        }));
    }
    if pod.metadata.deletion_timestamp.is_some() || is_since(&pod.metadata.creation_timestamp) {
        return Some(DELETED.into());
    }
    let status = pod.status_of(container.or(pod.default_container())?)?;
    let last = (status.last_state.terminated.as_ref()).filter(|it| is_since(&it.finished_at));
    let end = status.state.terminated.as_ref().or(last)?;
    Some(match end.reason.as_deref() {
        Some("OOMKilled") => "The container was killed for using too much memory.".into(),
        _ => format!("The container stopped, with exit code {}.", end.exit_code),
    })
}

/// The same as [`progress`], or what holds up its whole pod, which is never restarted.
pub fn start_of(pod: &Pod, container: &str) -> (Progress, String) {
    let (own, status) = (progress(pod.status_of(container)), &pod.status);
    let failed = status.init_container_statuses.iter().find_map(|init| {
        let has_failed = (init.state.terminated.as_ref()).is_some_and(|end| end.exit_code != 0);
        let is_sidecar = pod.container(&init.name)?.restart_policy.is_some();
        let (state, why) = progress(Some(init));
        ((has_failed && !is_sidecar) || state == Progress::Stuck)
            .then(|| format!("its init container {} failed: {why}", init.name))
    });
    let unscheduled = pod
        .condition("PodScheduled")
        .filter(|it| it.status == "False");
    match (own.0, failed, unscheduled.and_then(|it| it.message.clone())) {
        (Progress::Running, ..) => own,
        (_, Some(why), _) => (Progress::Stuck, why),
        (Progress::Starting, ..) if status.phase == "Failed" => (
            Progress::Ended,
            status.message.clone().unwrap_or("it failed".into()),
        ),
        (Progress::Starting, _, Some(why)) => (Progress::Starting, why),
        _ => own,
    }
}

/// How far a container has come, and the same in words.
pub fn progress(status: Option<&ContainerStatus>) -> (Progress, String) {
    let state = status.map(|it| it.state.clone()).unwrap_or_default();
    let words =
        |stage: Stage| Vec::from_iter(stage.reason.into_iter().chain(stage.message)).join(": ");
    let waiting = state.waiting.unwrap_or_default();
    match (state.running, state.terminated, waiting.reason.as_deref()) {
        (Some(_), ..) => (Progress::Running, "Running".into()),
        (_, Some(end), _) => {
            let code = end.exit_code;
            (
                Progress::Ended,
                format!("{} (exit code {code})", words(end)),
            )
        }
        (.., None) => (Progress::Starting, "Waiting for the node".into()),
        (.., Some("ContainerCreating" | "PodInitializing")) => {
            (Progress::Starting, "Pulling the image and starting".into())
        }
        _ => (Progress::Stuck, words(waiting)),
    }
}

#[cfg(test)]
#[test]
fn a_pull_is_progress_and_one_that_failed_is_stuck() {
    let waiting = |state: &str| {
        let status = format!(r#"{{"state": {{"waiting": {state}}}}}"#);
        progress(Some(&serde_json::from_str(&status).unwrap()))
    };
    assert_eq!(
        waiting("null"),
        (Progress::Starting, "Waiting for the node".into())
    );
    assert_eq!(
        waiting(r#"{"reason": "ContainerCreating"}"#),
        (Progress::Starting, "Pulling the image and starting".into())
    );
    assert_eq!(
        waiting(r#"{"reason": "ErrImagePull", "message": "not found"}"#),
        (Progress::Stuck, "ErrImagePull: not found".into())
    );
}

#[cfg(test)]
#[test]
fn a_pod_that_went_is_told_from_one_that_restarted_long_ago() {
    let fate = |json: &str| {
        fate(
            &serde_json::from_str(json).unwrap(),
            Some("c"),
            "2026-01-01T00:00:00Z".parse().unwrap(),
        )
    };
    let killed = |at: &str| {
        let end = format!(r#"{{"terminated": {{"reason": "OOMKilled", "finishedAt": "{at}"}}}}"#);
        fate(&format!(
            r#"{{"status": {{"containerStatuses": [{{"name": "c", "lastState": {end}}}]}}}}"#
        ))
    };
    assert_eq!(killed("2025-01-01T00:00:00Z"), None);
    assert!(killed("2026-01-01T00:05:00Z").unwrap().contains("memory"));
    assert_eq!(
        fate(r#"{"metadata": {"deletionTimestamp": "x"}}"#).unwrap(),
        DELETED
    );
    assert_eq!(
        fate(r#"{"metadata": {"creationTimestamp": "2026-01-02T00:00:00Z"}}"#).unwrap(),
        DELETED
    );
    assert_eq!(
        fate(r#"{"status": {"reason": "Evicted", "message": "The node was low on disk. "}}"#)
            .unwrap(),
        "The pod was evicted: The node was low on disk."
    );
    let drained = r#"{"metadata": {"deletionTimestamp": "x"}, "status": {"conditions": [{"type": "DisruptionTarget", "status": "True"}]}}"#;
    assert_eq!(fate(drained).unwrap(), "The pod was evicted.");
}
