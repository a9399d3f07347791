//! Finding a container in a pod's JSON, as the API server gives it.

use porthole_protocol::json::items;
use serde_json::Value;

/// The keys of each list of containers in a pod's spec, and in its status.
const LISTS: [(&str, &str); 3] = [
    ("containers", "containerStatuses"),
    ("initContainers", "initContainerStatuses"),
    ("ephemeralContainers", "ephemeralContainerStatuses"),
];

/// The entry of `list` that has this name, or null.
pub fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let found = items(list).iter().find(|entry| entry["name"] == name);
    found.unwrap_or(&Value::Null)
}

/// The names of the containers of `pod`, the regular ones first.
pub fn containers(pod: &Value) -> impl Iterator<Item = &str> {
    let specs = LISTS.iter().flat_map(|(key, _)| items(&pod["spec"][key]));
    specs.filter_map(|spec| spec["name"].as_str())
}

/// The container that kubectl would choose.
pub fn default_container(pod: &Value) -> Option<&str> {
    let marked = &pod["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"];
    let marked = containers(pod).find(|name| marked == name);
    marked.or_else(|| containers(pod).next())
}

/// A container's entry in the spec of `pod`, or null.
pub fn spec_of<'a>(pod: &'a Value, container: &str) -> &'a Value {
    find(&pod["spec"], LISTS.map(|keys| keys.0), container)
}

/// A container's status, which is null until it has one.
pub fn status_of<'a>(pod: &'a Value, container: &str) -> &'a Value {
    find(&pod["status"], LISTS.map(|keys| keys.1), container)
}

/// Whether `container` is an ephemeral one.
pub fn is_ephemeral(pod: &Value, container: &str) -> bool {
    named(&pod["spec"]["ephemeralContainers"], container).is_object()
}

/// Whether none of the containers of `pod` will run again.
pub fn has_finished(pod: &Value) -> bool {
    matches!(
        pod["status"]["phase"].as_str(),
        Some("Succeeded" | "Failed")
    )
}

fn find<'a>(part: &'a Value, keys: [&str; 3], name: &str) -> &'a Value {
    let mut entries = keys.into_iter().map(|key| named(&part[key], name));
    entries
        .find(|entry| entry.is_object())
        .unwrap_or(&Value::Null)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_default_container_is_the_marked_one_of_any_kind_or_else_the_first() {
        let spec = json!({
            "initContainers": [{"name": "sidecar"}],
            "containers": [{"name": "first"}, {"name": "second"}],
        });
        for (marked, chosen) in [
            ("second", "second"),
            ("sidecar", "sidecar"),
            ("gone", "first"),
        ] {
            let annotations = json!({"kubectl.kubernetes.io/default-container": marked});
            let pod = json!({"metadata": {"annotations": annotations}, "spec": spec});
            assert_eq!(default_container(&pod), Some(chosen));
        }
        assert_eq!(default_container(&Value::Null), None);
    }
}
