//! Which container a request is for, and the Kubernetes paths that lead to it.

use serde::{Deserialize, Serialize};

/// A container in a pod in a cluster.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// The cluster's name in the gateway's routes.
    pub cluster: String,
    /// The pod's namespace.
    pub namespace: String,
    /// The pod's name.
    pub pod: String,
    /// The container. The API server picks only where the pod has just one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
}

impl Target {
    /// A whole namespace, with no pod.
    pub fn namespace(cluster: &str, namespace: &str) -> Self {
        Self {
            cluster: cluster.into(),
            namespace: namespace.into(),
            ..Self::default()
        }
    }

    /// The path of the pod on the API server.
    pub fn pod_path(&self) -> String {
        format!("{}/{}", pods_path(&self.namespace), encode(&self.pod))
    }

    /// The path and query that run `command` with stdin, on a terminal or
    /// with stderr apart.
    pub fn exec_path(&self, command: &[String], tty: bool) -> String {
        let last = if tty { "tty" } else { "stderr" };
        let mut path = format!(
            "{}/exec?stdin=true&stdout=true&{last}=true",
            self.pod_path()
        );
        if let Some(container) = &self.container {
            path += &format!("&container={}", encode(container));
        }
        for argument in command {
            path += &format!("&command={}", encode(argument));
        }
        path
    }
}

/// The path of a namespace's pods.
pub fn pods_path(namespace: &str) -> String {
    format!("/api/v1/namespaces/{}/pods", encode(namespace))
}

/// Whether `text` can name a namespace, pod or container: a DNS subdomain.
pub fn is_name(text: &str) -> bool {
    let edge = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.len() <= 253
        && text.starts_with(edge)
        && text.ends_with(edge)
        && text.chars().all(|c| edge(c) || c == '-' || c == '.')
}

/// The kind and name in `deployment/web`. A label selector can hold a slash too,
/// but only after a domain.
pub fn workload(wanted: &str) -> Option<(&str, &str)> {
    let (kind, name) = wanted.split_once('/')?;
    let kind = match kind {
        "deploy" => "deployment",
        "sts" => "statefulset",
        "ds" => "daemonset",
        kind => kind,
    };
    (kind.chars().all(|c| c.is_ascii_alphanumeric()) && is_name(name)).then_some((kind, name))
}

#[cfg(test)]
#[test]
fn a_selector_with_a_slash_is_not_a_workload() {
    assert_eq!(workload("deploy/web"), Some(("deployment", "web")));
    for selector in ["app=web", "a.io/name", "a.io/name=web", "app,a/b"] {
        assert_eq!(workload(selector), None, "{selector}");
    }
}

/// Percent-encodes `text` for one path segment or query value.
pub fn encode(text: &str) -> String {
    let mut encoded = String::with_capacity(text.len());
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            encoded.push(char::from(byte));
        } else {
            encoded += &format!("%{byte:02X}");
        }
    }
    encoded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_arguments_stay_text() {
        let target = Target {
            namespace: "a/b".into(),
            pod: "c?d".into(),
            container: Some("e&tty=0".into()),
            ..Target::default()
        };
        assert_eq!(
            target.exec_path(&["echo".into(), "é #+".into()], true),
            "/api/v1/namespaces/a%2Fb/pods/c%3Fd/exec?stdin=true&stdout=true&tty=true\
             &container=e%26tty%3D0&command=echo&command=%C3%A9%20%23%2B"
        );
    }

    #[test]
    fn only_dns_names_are_names() {
        assert!(is_name("web-0.eu"));
        for text in ["", "..", "-a", "a-", "A", "a/b", &"a".repeat(254)] {
            assert!(!is_name(text), "{text}");
        }
    }
}
