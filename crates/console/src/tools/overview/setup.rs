//! How a container is set up, in words. A reference to a Secret stays a reference.

use porthole_protocol::paste::shell_quote;
use serde_json::Value;

use super::usage::quantity;

/// A container's entry in its pod.
pub struct Setup<'a> {
    pod: &'a Value,
    container: &'a Value,
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn named<'a>(list: &'a Value, name: &Value) -> Option<&'a Value> {
    items(list).iter().find(|it| it["name"] == *name)
}

/// A string or a number as text. Anything else is empty.
fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

/// The one field of a union that is set, apart from those `beside` it.
fn variant<'a>(union: &'a Value, beside: &[&str]) -> (&'a str, &'a Value) {
    let mut fields = union.as_object().into_iter().flatten();
    let found = fields.find(|(key, _)| !beside.contains(&key.as_str()));
    found.map_or(("", &Value::Null), |(key, value)| (key, value))
}

fn joined(parts: impl IntoIterator<Item = String>, between: &str) -> String {
    Vec::from_iter(parts.into_iter().filter(|it| !it.is_empty())).join(between)
}

/// `words` as a shell would take them.
fn command_line<'a>(words: impl Iterator<Item = &'a Value>) -> String {
    joined(words.map(|it| shell_quote(&plain(it))), " ")
}

/// What a reference or a volume leads to.
fn source((kind, source): (&str, &Value)) -> String {
    let kind = match kind {
        "secret" | "secretRef" | "secretKeyRef" => "Secret",
        "configMap" | "configMapRef" | "configMapKeyRef" => "ConfigMap",
        "persistentVolumeClaim" => "claim",
        "fieldRef" | "resourceFieldRef" => "field",
        other => other,
    };
    let names = [
        "name",
        "secretName",
        "claimName",
        "path",
        "fieldPath",
        "resource",
    ];
    let name = joined(names.map(|key| plain(&source[key])), "");
    let key = source["key"].as_str().map(|key| format!(", key {key}"));
    joined([kind.into(), name], " ") + &key.unwrap_or_default()
}

impl<'a> Setup<'a> {
    pub fn of(pod: &'a Value, name: &str) -> Self {
        let lists = ["containers", "initContainers", "ephemeralContainers"];
        let container = (lists.iter()).find_map(|list| named(&pod["spec"][list], &name.into()));
        let container = container.unwrap_or(&Value::Null);
        Self { pod, container }
    }

    /// In cores or bytes.
    pub fn limit(&self, resource: &str) -> Option<f64> {
        quantity(self.container["resources"]["limits"][resource].as_str()?)
    }

    /// Each topic's name and lines. One that is not set is empty.
    pub fn facts(&self) -> [(&'static str, String); 8] {
        let own = |key: &str| items(&self.container[key]).iter();
        let ports = own("ports").map(|it| {
            joined(
                ["containerPort", "protocol", "name"].map(|key| plain(&it[key])),
                " ",
            )
        });
        let probes = ["startup", "readiness", "liveness"].map(|kind| self.probe(kind));
        [
            ("Image", plain(&self.container["image"])),
            ("Command", command_line(own("command").chain(own("args")))),
            ("Requests", self.resources("requests")),
            ("Limits", self.resources("limits")),
            ("Ports", joined(ports, ", ")),
            (
                "Environment",
                joined(
                    own("envFrom").map(all_of).chain(own("env").map(variable)),
                    "\n",
                ),
            ),
            (
                "Mounts",
                joined(own("volumeMounts").map(|it| self.mount(it)), "\n"),
            ),
            ("Probes", joined(probes, "\n")),
        ]
    }

    fn resources(&self, kind: &str) -> String {
        let all = self.container["resources"][kind]
            .as_object()
            .into_iter()
            .flatten();
        joined(
            all.map(|(name, amount)| format!("{name} {}", plain(amount))),
            ", ",
        )
    }

    fn mount(&self, mount: &Value) -> String {
        let volume = named(&self.pod["spec"]["volumes"], &mount["name"]);
        let from = source(variant(volume.unwrap_or(&Value::Null), &["name"]));
        let access = if mount["readOnly"] == true {
            "read-only"
        } else {
            ""
        };
        let notes = joined([from, plain(&mount["subPath"]), access.into()], ", ");
        format!("{} ← {notes}", plain(&mount["mountPath"]))
    }

    fn probe(&self, kind: &str) -> String {
        let probe = &self.container[format!("{kind}Probe")];
        let port = |way: &str| probe.get(way).map(|it| plain(&it["port"]));
        let test = match (port("httpGet"), port("tcpSocket"), port("grpc")) {
            _ if probe.is_null() => return String::new(),
            (Some(port), ..) => format!("GET :{port}{}", plain(&probe["httpGet"]["path"])),
            (_, Some(port), _) => format!("TCP :{port}"),
            (.., Some(port)) => format!("gRPC :{port}"),
            _ => command_line(items(&probe["exec"]["command"]).iter()),
        };
        let [period, timeout, tries] =
            ["periodSeconds", "timeoutSeconds", "failureThreshold"].map(|key| plain(&probe[key]));
        format!("{kind}: {test}, every {period} s, within {timeout} s, failing after {tries}")
    }
}

fn variable(variable: &Value) -> String {
    let name = plain(&variable["name"]);
    match variable.get("valueFrom") {
        Some(from) => format!("{name} ← {}", source(variant(from, &[]))),
        None => format!("{name}={}", plain(&variable["value"])),
    }
}

fn all_of(from: &Value) -> String {
    format!(
        "{}* ← {}",
        plain(&from["prefix"]),
        source(variant(from, &["prefix"]))
    )
}
