//! Reading pods.

use porthole_protocol::api::debug::Progress;
use porthole_protocol::failure::Failure;
use porthole_protocol::pod::{ContainerStatus, Pod, Stage};
use porthole_protocol::target::Target;

use crate::api::Api;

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
