//! What operations need to know of a pod.

use porthole_protocol::failure::Failure;
use porthole_protocol::operation::Stop;
use porthole_protocol::target::Target;
use serde_json::Value;

use super::{Job, check_name};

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

    fn lists(&self, part: &str, keys: [&str; 3]) -> impl Iterator<Item = &Value> {
        let lists = keys.map(|key| self.0[part][key].as_array());
        lists.into_iter().flatten().flatten()
    }

    /// The names of its containers, the regular ones first.
    pub fn containers(&self) -> impl Iterator<Item = &str> {
        let keys = ["containers", "initContainers", "ephemeralContainers"];
        self.lists("spec", keys)
            .filter_map(|it| it["name"].as_str())
    }

    /// `wanted`, or else the container that kubectl would choose.
    pub fn choose(&self, wanted: Option<&String>) -> Option<String> {
        let marked = &self.0["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"];
        let default = self.containers().find(|name| marked == name);
        let default = default.or(self.containers().next());
        wanted.cloned().or(default.map(str::to_owned))
    }

    /// The status of a container, which is null until it has one.
    pub fn status(&self, container: &str) -> &Value {
        let keys = [
            "containerStatuses",
            "initContainerStatuses",
            "ephemeralContainerStatuses",
        ];
        let found = self
            .lists("status", keys)
            .find(|it| it["name"] == container);
        found.unwrap_or(&Value::Null)
    }

    /// Whether `container` has stopped and will not run again.
    pub fn is_over(&self, container: &str) -> bool {
        let spec = &self.0["spec"];
        let among = |key: &str| {
            let mut list = spec[key].as_array().into_iter().flatten();
            list.find(|it| it["name"] == container)
        };
        let ended = &self.status(container)["state"]["terminated"];
        let prepared = among("initContainers").is_some_and(|it| it["restartPolicy"].is_null());
        let once = among("ephemeralContainers").is_some() || (prepared && ended["exitCode"] == 0);
        matches!(
            self.0["status"]["phase"].as_str(),
            Some("Succeeded" | "Failed")
        ) || (ended.is_object() && once)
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
