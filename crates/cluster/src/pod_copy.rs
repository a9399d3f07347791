//! A copy of a pod in which one container sleeps, so that it can be entered
//! though its own program crashes.

use std::time::Duration;

use serde_json::{Map, Value, json};

/// The one label of a copy. No Service or controller of the original selects it.
const LABEL: (&str, &str) = ("app.kubernetes.io/name", "porthole-pod-copy");
const APP_ARMOR: &str = "container.apparmor.security.beta.kubernetes.io/";

/// What a pod may not be made with, what would keep it from the original's side,
/// and what would let it push other pods off a node.
const NOT_OF_THE_POD: [&str; 7] = [
    "ephemeralContainers",
    "readinessGates",
    "schedulingGates",
    "topologySpreadConstraints",
    "priorityClassName",
    "priority",
    "preemptionPolicy",
];
/// A host port is the original's, and the policies are for pods that restart.
const NOT_OF_A_CONTAINER: [&str; 6] = [
    "livenessProbe",
    "readinessProbe",
    "startupProbe",
    "ports",
    "resizePolicy",
    "restartPolicyRules",
];

/// The plan for a copy.
pub struct PodCopy<'a> {
    original: &'a Value,
    /// The container that sleeps.
    subject: &'a Value,
    /// The init containers and sidecars that start before it.
    before: &'a [Value],
    /// The containers that start with it.
    beside: Vec<&'a Value>,
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn without(object: &Value, keys: &[&str]) -> Value {
    let mut fields = object.as_object().cloned().unwrap_or_default();
    fields.retain(|key, _| !keys.contains(&key.as_str()));
    fields.into()
}

fn list<'a>(names: impl Iterator<Item = &'a Value>) -> Option<String> {
    let names = Vec::from_iter(names.filter_map(Value::as_str));
    (!names.is_empty()).then(|| names.join(", "))
}

impl<'a> PodCopy<'a> {
    /// `original` is a pod as the API server gave it. The error says why it cannot be copied.
    pub fn of(original: &'a Value, container: &str) -> Result<Self, &'static str> {
        let spec = &original["spec"];
        if spec["os"]["name"] == "windows" || spec["nodeSelector"]["kubernetes.io/os"] == "windows"
        {
            return Err("the pod runs on Windows");
        }
        let (inits, regular) = (items(&spec["initContainers"]), items(&spec["containers"]));
        let is_it = |each: &Value| each["name"] == container;
        let (subject, before, beside) = match inits.iter().position(is_it) {
            // Nothing that waits for an init container may start.
            Some(place) => (&inits[place], &inits[..place], Vec::new()),
            None => (
                (regular.iter().find(|it| is_it(it)))
                    .ok_or("the container is not one that the pod was made with")?,
                inits,
                regular.iter().filter(|it| !is_it(it)).collect(),
            ),
        };
        Ok(Self {
            original,
            subject,
            before,
            beside,
        })
    }

    fn volumes(&self) -> impl Iterator<Item = &'a Value> {
        items(&self.original["spec"]["volumes"]).iter()
    }

    /// What the user should know before it is made, the gravest first.
    pub fn notes(&self) -> Vec<String> {
        let subject = self.subject["name"].as_str().unwrap_or_default();
        let before = |sidecars| {
            let chosen =
                (self.before.iter()).filter(|it| (it["restartPolicy"] == "Always") == sidecars);
            list(chosen.map(|it| &it["name"]))
        };
        let running = [
            ("init containers", before(false)),
            ("sidecars", before(true)),
            ("containers", list(self.beside.iter().map(|it| &it["name"]))),
        ];
        let running = Vec::from_iter(
            running
                .into_iter()
                .filter_map(|(kind, names)| Some(format!("{kind}: {}", names?))),
        );
        let mut notes = vec![match running.is_empty() {
            true => format!("Nothing else runs in it, and {subject} only sleeps."),
            false => format!(
                "While {subject} only sleeps, these run their own commands, with the pod's credentials. The {}.",
                running.join("; the ")
            ),
        }];
        let is_own = |volume: &&Value| {
            let own = [
                "emptyDir",
                "ephemeral",
                "configMap",
                "secret",
                "projected",
                "downwardAPI",
                "image",
            ];
            own.iter().any(|kind| volume.get(kind).is_some())
        };
        let shared = list(
            self.volumes()
                .filter(|it| !is_own(it))
                .map(|it| &it["name"]),
        );
        notes.extend(shared.map(|names| {
            format!("It shares these volumes with the original, so a write there is real: {names}.")
        }));
        let fresh = self
            .volumes()
            .filter(|it| it.get("emptyDir").or(it.get("ephemeral")).is_some());
        notes.extend(
            list(fresh.map(|it| &it["name"]))
                .map(|names| format!("These volumes start empty: {names}.")),
        );
        if self.original["spec"]["hostNetwork"] == true {
            notes.push(
                "It uses its node's network, where a port may already be the original's.".into(),
            );
        }
        notes.push("It has none of the pod's labels, so no Service or controller takes it, and no NetworkPolicy that selects by them applies. It has no probes.".into());
        notes
    }

    /// The pod to make, which stops by itself after `life`.
    pub fn pod(&self, name: &str, life: Duration) -> Value {
        let (metadata, seconds) = (&self.original["metadata"], life.as_secs());
        let mut subject = without(
            &self.container(self.subject),
            &["args", "lifecycle", "restartPolicy"],
        );
        subject["command"] = json!(["sleep", seconds.to_string()]);
        let before = Vec::from_iter(self.before.iter().map(|it| self.container(it)));
        let containers = Vec::from_iter(
            [subject]
                .into_iter()
                .chain(self.beside.iter().map(|it| self.container(it))),
        );

        let mut annotations = Map::new();
        for container in before.iter().chain(&containers) {
            let key = format!(
                "{APP_ARMOR}{}",
                container["name"].as_str().unwrap_or_default()
            );
            annotations.extend(
                metadata["annotations"]
                    .get(&key)
                    .map(|it| (key.clone(), it.clone())),
            );
        }
        let mut spec = without(&self.original["spec"], &NOT_OF_THE_POD);
        // Only such volumes tie it to the original's node. Elsewhere there may be more room.
        if !self.volumes().any(|it| {
            it.get("persistentVolumeClaim")
                .or(it.get("hostPath"))
                .is_some()
        }) {
            spec = without(&spec, &["nodeName"]);
        }
        if let Some(affinity) = spec.get_mut("affinity") {
            *affinity = without(affinity, &["podAntiAffinity"]);
        }
        spec["initContainers"] = before.into();
        spec["containers"] = containers.into();
        spec["restartPolicy"] = "Never".into();
        spec["activeDeadlineSeconds"] = seconds.into();
        spec["terminationGracePeriodSeconds"] = 0.into();
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "labels": {LABEL.0: LABEL.1}, "annotations": annotations},
            "spec": spec,
        })
    }

    fn container(&self, original: &Value) -> Value {
        let mut container = without(original, &NOT_OF_A_CONTAINER);
        let variables = container.get_mut("env").and_then(Value::as_array_mut);
        for variable in variables.into_iter().flatten() {
            // The copy lacks the label or annotation that it refers to.
            let path = variable["valueFrom"]["fieldRef"]["fieldPath"].as_str();
            let parts = path.and_then(|it| {
                it.strip_prefix("metadata.")?
                    .strip_suffix("']")?
                    .split_once("['")
            });
            if let Some((map, key)) = parts {
                let value = self.original["metadata"][map][key]
                    .as_str()
                    .unwrap_or_default();
                *variable = json!({"name": variable["name"], "value": value.replace('$', "$$")});
            }
        }
        container
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn original() -> Value {
        let label = json!({"name": "APP", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['app']"}}});
        let secret =
            json!({"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "db", "key": "k"}}});
        json!({
            "metadata": {"name": "web", "labels": {"app": "web"}, "annotations": {"a": "b"}, "ownerReferences": [{}]},
            "spec": {
                "nodeName": "n",
                "priorityClassName": "system-node-critical",
                "affinity": {"podAntiAffinity": {}},
                "volumes": [{"name": "scratch", "emptyDir": {}}],
                "initContainers": [{"name": "migrate"}, {"name": "proxy", "restartPolicy": "Always"}, {"name": "warm"}],
                "containers": [
                    {"name": "worker", "command": ["work"], "livenessProbe": {}, "ports": [{"hostPort": 80}]},
                    {"name": "app", "image": "i", "args": ["serve"], "lifecycle": {}, "env": [label, secret]},
                ],
            },
        })
    }

    fn copied(original: &Value, container: &str) -> (Value, String) {
        let copy = PodCopy::of(original, container).unwrap();
        (
            copy.pod("copy", Duration::from_secs(9)),
            copy.notes().join(" "),
        )
    }

    #[test]
    fn the_app_sleeps_with_its_environment_and_the_rest_is_named() {
        let original = original();
        let (pod, notes) = copied(&original, "app");
        let env =
            json!([{"name": "APP", "value": "web"}, original["spec"]["containers"][1]["env"][1]]);
        let spec = json!({
            "affinity": {},
            "volumes": original["spec"]["volumes"],
            "initContainers": original["spec"]["initContainers"],
            "containers": [
                {"name": "app", "image": "i", "command": ["sleep", "9"], "env": env},
                {"name": "worker", "command": ["work"]},
            ],
            "restartPolicy": "Never",
            "activeDeadlineSeconds": 9,
            "terminationGracePeriodSeconds": 0,
        });
        assert_eq!(pod["spec"], spec);
        assert_eq!(
            pod["metadata"],
            json!({"name": "copy", "labels": {LABEL.0: LABEL.1}, "annotations": {}})
        );
        assert!(notes.contains(
            "init containers: migrate, warm; the sidecars: proxy; the containers: worker."
        ));
    }

    #[test]
    fn nothing_starts_that_comes_after_a_sidecar() {
        let (pod, notes) = copied(&original(), "proxy");
        assert_eq!(pod["spec"]["initContainers"], json!([{"name": "migrate"}]));
        assert_eq!(
            pod["spec"]["containers"],
            json!([{"name": "proxy", "command": ["sleep", "9"]}])
        );
        assert!(notes.contains("The init containers: migrate."), "{notes}");
        assert!(
            copied(&original(), "migrate")
                .1
                .starts_with("Nothing else runs")
        );
        assert!(PodCopy::of(&original(), "debugger").is_err());
    }

    #[test]
    fn a_claim_keeps_it_on_the_node_and_is_warned_of() {
        let mut original = original();
        original["spec"]["volumes"][0] = json!({"name": "data", "persistentVolumeClaim": {}});
        let (pod, notes) = copied(&original, "app");
        assert_eq!(pod["spec"]["nodeName"], "n");
        assert!(notes.contains("a write there is real: data."));
    }
}
