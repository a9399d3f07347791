//! What a list shows of a pod.

use porthole_protocol::pod::Pod;
use porthole_protocol::target::Target;

use super::trouble;
use crate::time::seconds;

/// For how many seconds after a crash a pod counts as failing.
const SHAKY: i64 = 300;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PodSummary {
    pub namespace: String,
    pub name: String,
    /// This and the next two are in a table's words, and empty for a pod that
    /// was read by itself.
    pub ready: String,
    pub status: String,
    pub restarts: String,
    /// When it was made, in seconds since the Unix epoch.
    pub created: i64,
    /// When a container that was then restarted last ended.
    pub restarted: Option<i64>,
    /// The same, of those that failed.
    crashed: Option<i64>,
    pub node: String,
    pub labels: Vec<(String, String)>,
    /// The kind and name of what controls it.
    pub workload: Option<(String, String)>,
    /// Whether a Service would send it traffic.
    pub is_ready: bool,
    pub windows: bool,
    /// The default container, the other regular ones, then sidecars, and any init and
    /// ephemeral ones that are running or failing.
    pub containers: Vec<ListedContainer>,
    /// The container that its overview blames, unless that is the default one.
    culprit: Option<String>,
    /// What a filter's words are looked for in.
    pub(super) words: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListedContainer {
    pub name: String,
    /// `init` or `ephemeral`, unless it is a regular one.
    pub role: Option<&'static str>,
}

/// The worst comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Failing,
    NotReady,
    Ready,
    Completed,
}

impl From<Pod> for PodSummary {
    fn from(pod: Pod) -> Self {
        let default = pod.default_container();
        let mut containers = Vec::new();
        let culprit = trouble::stuck(&pod).or_else(|| trouble::crashed(&pod));
        let culprit = culprit.map(|it| it.0.name.clone());
        for container in pod.containers() {
            let name = container.name.as_str();
            let matters = container.restart_policy.is_some() || culprit.as_deref() == Some(name);
            let (role, is_default) = (role(&pod, name), Some(name) == default);
            let runs = || (pod.status_of(name)).is_some_and(|it| it.state.running.is_some());
            if role.is_none() || is_default || matters || runs() {
                let place = if is_default { 0 } else { containers.len() };
                let name = name.into();
                containers.insert(place, ListedContainer { name, role });
            }
        }
        let culprit = culprit.filter(|it| Some(&**it) != default);
        let is_ready = pod.condition("Ready").is_some_and(|it| it.status == "True");
        let last_end = |failed_only: bool| {
            let ends = (pod.statuses()).filter_map(|it| it.last_state.terminated.as_ref());
            let ends = ends.filter(|end| !failed_only || end.exit_code != 0);
            (ends.filter_map(|end| seconds(end.finished_at.as_ref()?))).max()
        };
        let (restarted, crashed) = (last_end(false), last_end(true));
        let (windows, metadata) = (pod.is_windows(), pod.metadata);
        let mut words = format!("{}/{} ", metadata.namespace, metadata.name);
        words.extend(containers.iter().flat_map(|each| [each.name.as_str(), " "]));
        Self {
            workload: (metadata.workload()).map(|(kind, name)| (kind.into(), name.into())),
            namespace: metadata.namespace,
            name: metadata.name,
            words,
            created: (metadata.creation_timestamp.as_deref().and_then(seconds)).unwrap_or_default(),
            restarted,
            crashed,
            node: pod.spec.node_name.unwrap_or_default(),
            labels: metadata.labels.into_iter().collect(),
            is_ready: is_ready && metadata.deletion_timestamp.is_none(),
            windows,
            containers,
            culprit,
            ..Self::default()
        }
    }
}

impl PodSummary {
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
    /// state or containers, or `with_namespace` in `namespace/name`. `node:x` asks for its node.
    pub fn matches(&self, filter: &str, with_namespace: bool) -> bool {
        let words = match self.words.split_once('/') {
            Some((_, rest)) if !with_namespace => rest,
            _ => &self.words,
        };
        let on_node =
            |word: &str| (word.strip_prefix("node:")).is_some_and(|it| self.node.contains(it));
        (filter.split_ascii_whitespace()).all(|word| words.contains(word) || on_node(word))
    }

    /// The container that `filter` means, by words that fit nothing else about the pod.
    pub fn container_meant(&self, filter: &str) -> Option<&str> {
        let (place, status) = (self.place(), self.status.to_ascii_lowercase());
        let is_left = |word: &&str| {
            !(place.contains(word) || status.contains(word) || word.starts_with("node:"))
        };
        let left = Vec::from_iter(filter.split_ascii_whitespace().filter(is_left));
        let names = || self.containers.iter().map(|it| it.name.as_str());
        let fits = |name: &&str| !left.is_empty() && left.iter().all(|word| name.contains(word));
        (names().find(|name| left.contains(name))).or_else(|| names().find(fits))
    }

    /// The one of `pods` to look into first. A crash counts however long ago it was.
    pub(super) fn worst<'a>(pods: impl Iterator<Item = &'a Self>) -> Option<&'a Self> {
        pods.min_by_key(|it| it.health(0))
    }

    /// `namespace/name`.
    pub fn place(&self) -> &str {
        self.words.split(' ').next().unwrap_or_default()
    }

    /// The container whose log says why the pod is failing, unless that is the default one.
    pub fn failing_container(&self, now: i64) -> Option<&str> {
        (self.culprit.as_deref()).filter(|_| self.health(now) == Health::Failing)
    }

    /// `now` is in seconds since the Unix epoch.
    pub fn health(&self, now: i64) -> Health {
        let all_ready = self
            .ready
            .split_once('/')
            .is_some_and(|(ready, all)| ready == all);
        match self.status.as_str() {
            "Running" if self.crashed.is_some_and(|at| now - at < SHAKY) => Health::Failing,
            "Running" if all_ready => Health::Ready,
            "Completed" | "Succeeded" => Health::Completed,
            "Running" | "Pending" | "ContainerCreating" | "PodInitializing" | "Terminating"
            | "SchedulingGated" => Health::NotReady,
            init if init.starts_with("Init:") && init.contains('/') => Health::NotReady,
            _ => Health::Failing,
        }
    }
}

/// `init` or `ephemeral`, unless `container` is a regular one.
pub fn role(pod: &Pod, container: &str) -> Option<&'static str> {
    if (pod.spec.init_containers.iter()).any(|it| it.name == container) {
        return Some("init");
    }
    pod.is_ephemeral(container).then_some("ephemeral")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::tools::testing::summary;

    fn containers(default: &str) -> Vec<String> {
        let pod = summary(json!({
            "metadata": {"annotations": {"kubectl.kubernetes.io/default-container": default}},
            "spec": {
                "containers": [{"name": "a"}, {"name": "b"}, {"name": "c"}],
                "initContainers": [{"name": "done"}, {"name": "side"}],
                "ephemeralContainers": [{"name": "debug"}],
            },
            "status": {
                "initContainerStatuses": [{"name": "done", "state": {"terminated": {}}}, {"name": "side", "state": {"running": {}}}],
                "ephemeralContainerStatuses": [{"name": "debug", "state": {"running": {}}}],
            },
        }));
        pod.containers.into_iter().map(|it| it.name).collect()
    }

    #[test]
    fn a_pod_that_has_just_crashed_is_failing_though_it_runs_again() {
        use super::{Health, SHAKY};
        let restarted = |code| {
            let end = json!({"exitCode": code, "finishedAt": "1970-01-01T00:01:00Z"});
            let statuses = json!([{"lastState": {"terminated": end}}]);
            let mut pod = summary(json!({"status": {"initContainerStatuses": statuses}}));
            (pod.status, pod.ready) = ("Running".into(), "1/1".into());
            pod
        };
        assert_eq!(restarted(137).health(120), Health::Failing);
        assert_eq!(restarted(137).health(60 + SHAKY), Health::Ready);
        assert_eq!(restarted(0).health(120), Health::Ready);
        assert_eq!(restarted(0).restarted, Some(60));
    }

    #[test]
    fn the_default_container_comes_first_and_finished_ones_not_at_all() {
        assert_eq!(containers("c"), ["c", "a", "b", "side", "debug"]);
        assert_eq!(containers("side"), ["side", "a", "b", "c", "debug"]);
        assert_eq!(containers("missing"), ["a", "b", "c", "side", "debug"]);
    }

    #[test]
    fn the_container_that_fails_is_listed_and_found_whatever_its_kind() {
        let failing = |list: &str, name: &str, status: &str| {
            let state = json!({"waiting": {"reason": "CrashLoopBackOff"}});
            let looping =
                json!({"name": name, "state": state, "lastState": {"terminated": {"exitCode": 1}}});
            let mut pod = summary(json!({
                "spec": {
                    "containers": [{"name": "app"}, {"name": "agent"}],
                    "initContainers": [{"name": "migrate"}, {"name": "envoy", "restartPolicy": "Always"}],
                },
                "status": {list: [looping]},
            }));
            (pod.status, pod.ready) = (status.into(), "2/2".into());
            assert!(pod.matches(name, false) && pod.matches("envoy", false));
            pod.failing_container(0).map(str::to_owned)
        };
        for (list, name) in [
            ("containerStatuses", "agent"),
            ("initContainerStatuses", "migrate"),
            ("initContainerStatuses", "envoy"),
        ] {
            assert_eq!(failing(list, name, "CrashLoopBackOff").unwrap(), name);
            assert_eq!(failing(list, name, "Running"), None);
        }
        assert_eq!(failing("containerStatuses", "app", "Error"), None);
    }

    #[test]
    fn only_a_word_that_fits_nothing_else_means_a_container() {
        let names = ["app", "web-proxy", "proxy"].map(|name| json!({"name": name}));
        let pod = summary(json!({"metadata": {"name": "web-1"}, "spec": {"containers": names}}));
        let meant = ["", "web", "web prox", "proxy -1"].map(|it| pod.container_meant(it));
        assert_eq!(meant, [None, None, Some("web-proxy"), Some("proxy")]);
    }
}
