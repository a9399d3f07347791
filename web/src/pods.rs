//! Reading pods and namespaces: only the fields that the page shows.

use porthole_protocol::failure::Failure;
use porthole_protocol::target::{Target, encode, pods_path};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::Api;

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
    pub age: String,
    pub windows: bool,
    /// The regular containers with the default one first, then any init and
    /// ephemeral ones that are running.
    pub containers: Vec<Container>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Container {
    pub name: String,
    /// `init` or `ephemeral`, unless it is a regular one.
    pub role: Option<&'static str>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Table {
    metadata: Value,
    column_definitions: Vec<Value>,
    rows: Option<Vec<Row>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Row {
    cells: Vec<Value>,
    object: Value,
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

impl Pod {
    fn from_object(object: &Value) -> Self {
        let (metadata, spec) = (&object["metadata"], &object["spec"]);
        let each = |list: &Value| list.as_array().cloned().unwrap_or_default().into_iter();
        let mut containers: Vec<_> = each(&spec["containers"])
            .map(|entry| Container {
                name: text(&entry["name"]),
                role: None,
            })
            .collect();
        for (role, key) in [
            ("init", "initContainerStatuses"),
            ("ephemeral", "ephemeralContainerStatuses"),
        ] {
            let running = each(&object["status"][key])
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
        Self {
            namespace: text(&metadata["namespace"]),
            name: text(&metadata["name"]),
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

    /// Whether every word of `filter` is in its name, state or containers.
    pub fn matches(&self, filter: &str) -> bool {
        let mut all = format!(
            "{}/{} {}",
            self.namespace,
            self.name,
            self.status.to_lowercase()
        );
        all.extend(
            self.containers
                .iter()
                .flat_map(|container| [" ", &container.name]),
        );
        filter
            .to_lowercase()
            .split_whitespace()
            .all(|word| all.contains(word))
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

impl Table {
    fn pods(self) -> Vec<Pod> {
        let cell = |row: &Row, name: &str| {
            let column = self
                .column_definitions
                .iter()
                .position(|column| column["name"] == name);
            column
                .and_then(|column| row.cells.get(column))
                .map(text)
                .unwrap_or_default()
        };
        let pod = |row: &Row| Pod {
            ready: cell(row, "Ready"),
            status: cell(row, "Status"),
            restarts: cell(row, "Restarts"),
            age: cell(row, "Age"),
            ..Pod::from_object(&row.object)
        };
        self.rows.iter().flatten().map(pod).collect()
    }
}

fn parse<T: DeserializeOwned>(body: String) -> Result<T, Failure> {
    serde_json::from_str(&body).map_err(|_| Failure::from_reply(200, None, &body))
}

/// Reads one pod.
pub async fn get(api: &Api, target: &Target) -> Result<Pod, Failure> {
    Ok(Pod::from_object(&parse(
        api.get(&target.pod_path()).await?,
    )?))
}

/// Lists the pods of `namespace`, or of all, and gives each page to `take`
/// for as long as that returns true.
pub async fn list(
    api: &Api,
    namespace: Option<&str>,
    mut take: impl FnMut(Vec<Pod>) -> bool,
) -> Result<(), Failure> {
    let path = namespace.map_or("/api/v1/pods".into(), pods_path);
    pages(api, &path, "Object", |table| take(table.pods())).await
}

/// The names of all namespaces.
pub async fn namespaces(api: &Api) -> Result<Vec<String>, Failure> {
    let mut names = Vec::new();
    let take = |table: Table| {
        names.extend(
            table
                .rows
                .iter()
                .flatten()
                .filter_map(|row| row.cells.first())
                .map(text),
        );
        true
    };
    pages(api, "/api/v1/namespaces", "None", take).await?;
    Ok(names)
}

async fn pages(
    api: &Api,
    path: &str,
    include: &str,
    mut take: impl FnMut(Table) -> bool,
) -> Result<(), Failure> {
    let mut next = String::new();
    loop {
        let page = format!(
            "{path}?limit=500&includeObject={include}&continue={}",
            encode(&next)
        );
        let table: Table = parse(api.request(&page, TABLE, None).await?)?;
        next = text(&table.metadata["continue"]);
        if !take(table) || next.is_empty() {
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
