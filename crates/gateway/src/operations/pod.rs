//! What operations need to know of a pod.

use porthole_protocol::failure::Failure;
use porthole_protocol::operation::Stop;
use porthole_protocol::target::Target;
use serde_json::Value;

use super::{Job, check_name};
use crate::pod;

/// A pod as the API server gave it. For a caller who may not read it, it is
/// blank, and the API server is left to pick the container.
#[derive(Clone, Default)]
pub struct Pod(pub Value);

impl Pod {
    /// Reads the pod of `target`.
    pub async fn read(job: &Job, target: &Target) -> Result<Self, Failure> {
        let path = target.pod_path();
        match job.upstream.json(&job.caller, &path, None).await {
            Err(failure) if failure.cluster_status() == Some(403) => Ok(Self::default()),
            reply => reply.map(Self),
        }
    }

    /// A text in its metadata.
    pub fn meta(&self, key: &str) -> &str {
        self.0["metadata"][key].as_str().unwrap_or_default()
    }

    /// The names of its containers, the regular ones first.
    pub fn containers(&self) -> impl Iterator<Item = &str> {
        pod::containers(&self.0)
    }

    /// `wanted`, or else the container that kubectl would choose.
    pub fn choose(&self, wanted: Option<&String>) -> Option<String> {
        let default = || pod::default_container(&self.0).map(str::to_owned);
        wanted.cloned().or_else(default)
    }

    /// Whether `container` has stopped and will not run again.
    pub fn is_over(&self, container: &str) -> bool {
        let ended = &pod::status_of(&self.0, container)["state"]["terminated"];
        let init = pod::named(&self.0["spec"]["initContainers"], container);
        // An init container with a restart policy is a sidecar.
        let prepared =
            init.is_object() && init["restartPolicy"].is_null() && ended["exitCode"] == 0;
        let once = prepared || pod::is_ephemeral(&self.0, container);
        pod::has_finished(&self.0) || (ended.is_object() && once)
    }
}

/// Gives `target` its pod's default container, if it names none. In that case
/// the result is the containers that there were to choose from.
pub async fn settle_container(job: &Job, target: &mut Target) -> Result<Vec<String>, Stop> {
    check_name(&target.pod)?;
    if target.container.is_some() {
        return Ok(Vec::new());
    }
    let pod = Pod::read(job, target).await?;
    target.container = pod.choose(None);
    Ok(pod.containers().map(str::to_owned).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn in_a_running_pod_only_a_container_that_runs_once_is_ever_over() {
        let ended = |name, code| json!({"name": name, "state": {"terminated": {"exitCode": code}}});
        let sidecar = json!({"name": "sidecar", "restartPolicy": "Always"});
        let pod = Pod(json!({
            "spec": {
                "containers": [{"name": "app"}],
                "initContainers": [{"name": "done"}, {"name": "failed"}, sidecar],
                "ephemeralContainers": [{"name": "debug"}, {"name": "new"}],
            },
            "status": {
                "containerStatuses": [ended("app", 0)],
                "initContainerStatuses": [ended("done", 0), ended("failed", 1), ended("sidecar", 0)],
                "ephemeralContainerStatuses": [ended("debug", 1)],
            },
        }));
        let over: Vec<_> = pod.containers().filter(|name| pod.is_over(name)).collect();
        assert_eq!(over, ["done", "debug"]);
    }
}
