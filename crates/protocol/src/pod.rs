//! The parts of a Kubernetes pod that Porthole reads. Fields have the API's
//! own names and meanings, and any may be absent.
#![allow(missing_docs, reason = "the Kubernetes API documents these fields")]

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// One page of a list.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct PodList {
    pub metadata: ListMetadata,
    /// An empty page of metadata has `null` here.
    #[serde(deserialize_with = "null_as_empty")]
    pub items: Vec<Pod>,
}

fn null_as_empty<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Pod>, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListMetadata {
    /// Where the next page starts. It is empty on the last.
    #[serde(rename = "continue")]
    pub next: String,
    pub resource_version: String,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub owner_references: Vec<Owner>,
    pub creation_timestamp: Option<String>,
    pub deletion_timestamp: Option<String>,
}

impl Metadata {
    /// The kind and name of what controls the pod. A Deployment, like Argo's Rollout,
    /// names each of its ReplicaSets by itself and the template's hash.
    pub fn workload(&self) -> Option<(&str, &str)> {
        let owner = self.owner_references.iter().find(|it| it.controller)?;
        let parts = (owner.name.rsplit_once('-')).filter(|_| owner.kind == "ReplicaSet");
        let has = |label, hash| self.labels.get(label).is_some_and(|it| it == hash);
        Some(match parts {
            Some((name, hash)) if has("pod-template-hash", hash) => ("Deployment", name),
            Some((name, hash)) if has("rollouts-pod-template-hash", hash) => ("Rollout", name),
            _ => (&owner.kind, &owner.name),
        })
    }

    /// Whether the workload of this kind, in any case, and name owns the pod.
    pub fn is_owned_by(&self, (kind, name): (&str, &str)) -> bool {
        (self.workload()).is_some_and(|own| own.0.eq_ignore_ascii_case(kind) && own.1 == name)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Owner {
    pub kind: String,
    pub name: String,
    pub controller: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub ephemeral_containers: Vec<Container>,
    pub node_name: Option<String>,
    pub node_selector: BTreeMap<String, String>,
    pub os: Os,
    pub restart_policy: Option<String>,
    pub security_context: SecurityContext,
    pub share_process_namespace: bool,
    #[serde(rename = "hostPID")]
    pub host_pid: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Os {
    pub name: String,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    pub image: String,
    pub env: Vec<Variable>,
    pub ports: Vec<ContainerPort>,
    pub stdin: bool,
    pub stdin_once: bool,
    pub tty: bool,
    pub restart_policy: Option<String>,
    pub security_context: SecurityContext,
    pub volume_mounts: Vec<Mount>,
    pub target_container_name: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Variable {
    pub name: String,
    pub value: String,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerPort {
    pub name: String,
    pub container_port: u16,
    pub protocol: Option<String>,
}

/// The fields that a debug container takes over from its container. Those that
/// Porthole only copies stay JSON. `privileged` is only read, and never copied.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SecurityContext {
    #[serde(skip_serializing)]
    pub privileged: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_as_user: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_as_group: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_as_non_root: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_privilege_escalation: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seccomp_profile: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub se_linux_options: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_armor_profile: Option<Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Mount {
    pub name: String,
    pub mount_path: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recursive_read_only: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mount_propagation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sub_path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sub_path_expr: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: String,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub container_statuses: Vec<ContainerStatus>,
    pub init_container_statuses: Vec<ContainerStatus>,
    pub ephemeral_container_statuses: Vec<ContainerStatus>,
    pub conditions: Vec<Condition>,
    #[serde(rename = "podIP")]
    pub pod_ip: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: Option<String>,
    pub message: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    pub name: String,
    pub restart_count: u64,
    pub state: State,
    pub last_state: State,
    /// The ids that its first process has, as newer runtimes report them.
    pub user: Option<User>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct User {
    pub linux: Option<LinuxUser>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct LinuxUser {
    pub uid: u64,
    pub gid: u64,
}

/// At most one of the three is set.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct State {
    pub waiting: Option<Stage>,
    pub running: Option<Stage>,
    pub terminated: Option<Stage>,
}

/// The fields of any of a container's three states.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Stage {
    pub reason: Option<String>,
    pub message: Option<String>,
    pub exit_code: i64,
    pub started_at: Option<String>,
    pub finished_at: Option<String>,
}

impl Pod {
    /// Its containers: the regular ones, then init and ephemeral ones.
    pub fn containers(&self) -> impl Iterator<Item = &Container> {
        let spec = &self.spec;
        (spec.containers.iter())
            .chain(&spec.init_containers)
            .chain(&spec.ephemeral_containers)
    }

    /// The container of this name.
    pub fn container(&self, name: &str) -> Option<&Container> {
        self.containers().find(|each| each.name == name)
    }

    /// The name of the container that kubectl would choose.
    pub fn default_container(&self) -> Option<&str> {
        let annotations = &self.metadata.annotations;
        let marked = annotations.get("kubectl.kubernetes.io/default-container");
        let marked = marked.and_then(|name| self.container(name));
        Some(&marked.or(self.containers().next())?.name)
    }

    /// The statuses of its containers, in the same order.
    pub fn statuses(&self) -> impl Iterator<Item = &ContainerStatus> {
        let status = &self.status;
        (status.container_statuses.iter())
            .chain(&status.init_container_statuses)
            .chain(&status.ephemeral_container_statuses)
    }

    /// A container's status, once it has one.
    pub fn status_of(&self, container: &str) -> Option<&ContainerStatus> {
        self.statuses().find(|each| each.name == container)
    }

    /// Whether `container` is an ephemeral one.
    pub fn is_ephemeral(&self, container: &str) -> bool {
        (self.spec.ephemeral_containers.iter()).any(|each| each.name == container)
    }

    /// Whether none of its containers will run again.
    pub fn has_finished(&self) -> bool {
        matches!(&*self.status.phase, "Succeeded" | "Failed")
    }

    /// Whether `container` has stopped and will not run again.
    pub fn is_over(&self, container: &str) -> bool {
        let ended = (self.status_of(container)).and_then(|it| it.state.terminated.as_ref());
        // An init container with a restart policy is a sidecar.
        let prepares = |each: &Container| each.name == container && each.restart_policy.is_none();
        let runs_once = |end: &Stage| {
            self.is_ephemeral(container)
                || (end.exit_code == 0 && self.spec.init_containers.iter().any(prepares))
        };
        self.has_finished() || ended.is_some_and(runs_once)
    }

    /// Its condition of this type, such as `Ready`.
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|it| it.kind == kind)
    }

    /// Whether it asks for a Windows node.
    pub fn is_windows(&self) -> bool {
        let selected = self.spec.node_selector.get("kubernetes.io/os");
        self.spec.os.name == "windows" || selected.is_some_and(|os| os == "windows")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(json: Value) -> Pod {
        serde_json::from_value(json).unwrap()
    }

    #[test]
    fn the_default_container_is_the_annotated_one_if_that_exists() {
        let marked = |name: &str| {
            pod(json!({
                "metadata": {"annotations": {"kubectl.kubernetes.io/default-container": name}},
                "spec": {"containers": [{"name": "a"}, {"name": "b"}]},
            }))
        };
        assert_eq!(marked("b").default_container(), Some("b"));
        assert_eq!(marked("gone").default_container(), Some("a"));
        assert_eq!(Pod::default().default_container(), None);
    }

    #[test]
    fn only_a_container_that_runs_once_is_over_when_it_ends() {
        let ended = |name, code| json!({"name": name, "state": {"terminated": {"exitCode": code}}});
        let pod = pod(json!({
            "spec": {
                "containers": [{"name": "app"}],
                "initContainers": [
                    {"name": "done"}, {"name": "failed"}, {"name": "side", "restartPolicy": "Always"},
                ],
                "ephemeralContainers": [{"name": "debug"}],
            },
            "status": {
                "containerStatuses": [ended("app", 0)],
                "initContainerStatuses": [ended("done", 0), ended("failed", 1), ended("side", 0)],
                "ephemeralContainerStatuses": [ended("debug", 1)],
            },
        }));
        let over = pod.containers().filter(|it| pod.is_over(&it.name));
        assert_eq!(Vec::from_iter(over.map(|it| &it.name)), ["done", "debug"]);
    }
}

#[cfg(test)]
#[test]
fn a_page_with_null_items_is_empty() {
    let page = r#"{"metadata":{"resourceVersion":"7"},"items":null}"#;
    let page: PodList = serde_json::from_str(page).unwrap();
    assert_eq!(
        (page.items.len(), &*page.metadata.resource_version),
        (0, "7")
    );
}
