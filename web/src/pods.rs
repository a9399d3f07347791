//! Reading pods and namespaces: only the fields that the page shows.

pub mod feed;
pub mod roster;
pub mod selector;

use porthole_protocol::failure::Failure;
use porthole_protocol::target::{Target, encode, pods_path};
use serde_json::Value;

use crate::api::Api;
use crate::json::{items, parse, text};

/// As a table, the API server words each pod's state as `kubectl get pods` does.
const TABLE: &str = "application/json;as=Table;g=meta.k8s.io;v=v1";

/// A pod, in a list or by itself.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub ready: String,
    pub status: String,
    pub restarts: String,
    /// When it was made, in RFC 3339.
    pub created: String,
    /// Changes whenever the pod does.
    pub version: String,
    pub labels: Vec<(String, String)>,
    /// The kind and name of what controls it.
    pub workload: Option<(String, String)>,
    /// Whether a Service would send it traffic.
    pub is_ready: bool,
    pub windows: bool,
    /// The regular containers with the default one first, then any init and
    /// ephemeral ones that are running.
    pub containers: Vec<Container>,
    /// What a filter's words are looked for in.
    words: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Container {
    pub name: String,
    /// `init` or `ephemeral`, unless it is a regular one.
    pub role: Option<&'static str>,
}

/// The names of a table's columns, which a watch sends only once.
#[derive(Default)]
struct Columns(Vec<String>);

impl Pod {
    /// Reads the API server's object, which lacks the words of a table's row.
    pub fn from_object(object: &Value) -> Self {
        let (metadata, spec) = (&object["metadata"], &object["spec"]);
        let mut containers: Vec<_> = items(&spec["containers"])
            .iter()
            .map(|entry| Container {
                name: text(&entry["name"]),
                role: None,
            })
            .collect();
        for (role, key) in [
            ("init", "initContainerStatuses"),
            ("ephemeral", "ephemeralContainerStatuses"),
        ] {
            let running = items(&object["status"][key])
                .iter()
                .filter(|status| status["state"]["running"].is_object());
            containers.extend(running.map(|status| Container {
                name: text(&status["name"]),
                role: Some(role),
            }));
        }
        let default = &metadata["annotations"]["kubectl.kubernetes.io/default-container"];
        if let Some(place) = containers
            .iter()
            .position(|container| *default == container.name)
        {
            containers[..=place].rotate_right(1);
        }
        let labels = metadata["labels"].as_object().into_iter().flatten();
        let is_ready = items(&object["status"]["conditions"])
            .iter()
            .any(|condition| condition["type"] == "Ready" && condition["status"] == "True");
        let (namespace, name) = (text(&metadata["namespace"]), text(&metadata["name"]));
        let mut words = format!("{namespace}/{name} ");
        words.extend(containers.iter().flat_map(|each| [each.name.as_str(), " "]));
        Self {
            namespace,
            name,
            words,
            created: text(&metadata["creationTimestamp"]),
            version: text(&metadata["resourceVersion"]),
            labels: labels
                .map(|(key, value)| (key.clone(), text(value)))
                .collect(),
            workload: workload(metadata),
            is_ready: is_ready && metadata["deletionTimestamp"].is_null(),
            windows: spec["os"]["name"] == "windows"
                || spec["nodeSelector"]["kubernetes.io/os"] == "windows",
            containers,
            ..Self::default()
        }
    }

    /// The pod's `container`, or its default one.
    pub fn target(&self, cluster: &str, container: Option<&str>) -> Target {
        Target {
            cluster: cluster.into(),
            namespace: self.namespace.clone(),
            pod: self.name.clone(),
            container: container
                .or(self.containers.first().map(|first| first.name.as_str()))
                .map(Into::into),
        }
    }

    /// Whether every word of `filter`, which is in lower case, is in its name,
    /// state or containers, or `with_namespace` in `namespace/name`.
    pub fn matches(&self, filter: &str, with_namespace: bool) -> bool {
        let words = match self.words.split_once('/') {
            Some((_, rest)) if !with_namespace => rest,
            _ => &self.words,
        };
        filter
            .split_ascii_whitespace()
            .all(|word| words.contains(word))
    }

    /// `good`, `wait`, `done` or `bad`.
    pub fn health(&self) -> &'static str {
        let all_ready = self
            .ready
            .split_once('/')
            .is_some_and(|(ready, all)| ready == all);
        match self.status.as_str() {
            "Running" if all_ready => "good",
            "Completed" | "Succeeded" => "done",
            "Running" | "Pending" | "ContainerCreating" | "PodInitializing" | "Terminating"
            | "SchedulingGated" => "wait",
            init if init.starts_with("Init:") && init.contains('/') => "wait",
            _ => "bad",
        }
    }
}

/// A Deployment names each of its ReplicaSets by itself and the template's hash.
fn workload(metadata: &Value) -> Option<(String, String)> {
    let owners = items(&metadata["ownerReferences"]);
    let owner = owners.iter().find(|owner| owner["controller"] == true)?;
    let (kind, name) = (owner["kind"].as_str()?, owner["name"].as_str()?);
    let hash = &metadata["labels"]["pod-template-hash"];
    let (kind, name) = match name.rsplit_once('-') {
        Some((name, tail)) if kind == "ReplicaSet" && hash == tail => ("Deployment", name),
        _ => (kind, name),
    };
    Some((kind.into(), name.into()))
}

impl Columns {
    fn pods(&mut self, table: &Value) -> Vec<Pod> {
        if let defined @ [_, ..] = items(&table["columnDefinitions"]) {
            self.0 = defined.iter().map(|column| text(&column["name"])).collect();
        }
        let pod = |row: &Value| {
            let cell = |name: &str| {
                let column = self.0.iter().position(|column| column == name);
                column.map_or(String::new(), |column| text(&row["cells"][column]))
            };
            let mut pod = Pod::from_object(&row["object"]);
            (pod.ready, pod.status, pod.restarts) =
                (cell("Ready"), cell("Status"), cell("Restarts"));
            // The "(5m ago)" after the count would go stale under a watch.
            pod.restarts
                .truncate(pod.restarts.find(' ').unwrap_or(usize::MAX));
            pod.words += &pod.status.to_ascii_lowercase();
            pod
        };
        items(&table["rows"]).iter().map(pod).collect()
    }
}

/// Reads one pod.
pub async fn get(api: &Api, target: &Target) -> Result<Pod, Failure> {
    Ok(Pod::from_object(&parse(
        api.get(&target.pod_path()).await?,
    )?))
}

/// Lists the pods of `namespace`, or of all, whose labels fit `selector`, and
/// gives each page to `take` for as long as that returns true.
pub async fn list(
    api: &Api,
    namespace: Option<&str>,
    selector: &str,
    take: &mut dyn FnMut(Vec<Pod>) -> bool,
) -> Result<(), Failure> {
    let path = namespace.map_or("/api/v1/pods".into(), pods_path);
    let query = format!("includeObject=Object&labelSelector={}", encode(selector));
    let mut columns = Columns::default();
    pages(api, &path, &query, &mut |table| take(columns.pods(table))).await
}

/// The names of all namespaces.
pub async fn namespaces(api: &Api) -> Result<Vec<String>, Failure> {
    let mut names = Vec::new();
    let take = &mut |table: &Value| {
        names.extend(
            items(&table["rows"])
                .iter()
                .map(|row| text(&row["cells"][0])),
        );
        true
    };
    pages(api, "/api/v1/namespaces", "includeObject=None", take).await?;
    Ok(names)
}

async fn pages(
    api: &Api,
    path: &str,
    query: &str,
    take: &mut dyn FnMut(&Value) -> bool,
) -> Result<(), Failure> {
    let mut next = String::new();
    loop {
        let page = format!("{path}?limit=500&{query}&continue={}", encode(&next));
        let table = parse(api.request(&page, TABLE, None).await?)?;
        next = text(&table["metadata"]["continue"]);
        if !take(&table) || next.is_empty() {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn containers(default: &str) -> Vec<String> {
        let pod = Pod::from_object(&json!({
            "metadata": {"annotations": {"kubectl.kubernetes.io/default-container": default}},
            "spec": {"containers": [{"name": "a"}, {"name": "b"}, {"name": "c"}]},
            "status": {
                "initContainerStatuses": [{"name": "done", "state": {"terminated": {}}}, {"name": "side", "state": {"running": {}}}],
                "ephemeralContainerStatuses": [{"name": "debug", "state": {"running": {}}}],
            },
        }));
        pod.containers
            .into_iter()
            .map(|container| container.name)
            .collect()
    }

    #[test]
    fn the_default_container_comes_first_and_finished_ones_not_at_all() {
        assert_eq!(containers("c"), ["c", "a", "b", "side", "debug"]);
        assert_eq!(containers("missing"), ["a", "b", "c", "side", "debug"]);
    }
}
