//! Reads from a pod what the runtime needs to run one of its containers.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{PodState, State};
use crate::api::{items, text};
use crate::runtime::container::Spec;
use crate::runtime::image::Image;
use crate::runtime::memory;

const MAX_HOSTNAME: usize = 63;

/// How to run `container` of `pod`.
pub fn read(pod: &Value, container: &Value, image: &Image, states: &PodState) -> Spec {
    let mut env = BTreeMap::new();
    for variable in items(&container["env"]) {
        let value = match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
            Some(path) => text(path.split('.').fold(pod, |field, key| &field[key])).to_owned(),
            None => expand(text(&variable["value"]), &env),
        };
        env.insert(text(&variable["name"]).to_owned(), value);
    }
    let words = items(&container["command"])
        .iter()
        .chain(items(&container["args"]));
    let command: Vec<_> = words.map(|word| expand(text(word), &env)).collect();
    let name = pod["spec"]["hostname"]
        .as_str()
        .unwrap_or(text(&pod["metadata"]["name"]));
    let hostname: String = name.chars().take(MAX_HOSTNAME).collect();
    let target = match states
        .get(text(&container["targetContainerName"]))
        .map(|known| &known.state)
    {
        Some(State::Running(target)) => Some(target.clone()),
        _ => None,
    };
    Spec {
        wants_host: pod["spec"]["hostPID"] == true
            || container["securityContext"]["privileged"] == true,
        target,
        memory_limit: memory::bytes_in(text(&container["resources"]["limits"]["memory"])),
        command: if command.is_empty() {
            image.command.clone()
        } else {
            command
        },
        env,
        hostname: hostname.trim_end_matches(['-', '.']).to_owned(),
        working_dir: format!(
            "/{}",
            text(&container["workingDir"]).trim_start_matches('/')
        ),
        stdin: container["stdin"] == true,
        tty: container["tty"] == true,
        read_only: container["securityContext"]["readOnlyRootFilesystem"] == true,
    }
}

/// Replaces `$(NAME)` where the variable is set, and `$$` with `$`, as the kubelet does.
fn expand(mut rest: &str, env: &BTreeMap<String, String>) -> String {
    let mut expanded = String::new();
    while let Some((before, after)) = rest.split_once('$') {
        expanded.push_str(before);
        if let Some((name, tail)) = after
            .strip_prefix('(')
            .and_then(|inner| inner.split_once(')'))
        {
            expanded.push_str(
                &env.get(name)
                    .cloned()
                    .unwrap_or_else(|| format!("$({name})")),
            );
            rest = tail;
        } else {
            expanded.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
        }
    }
    expanded + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_variables_are_expanded() {
        let env = BTreeMap::from([("A".to_owned(), "1".to_owned())]);
        assert_eq!(
            expand("$(A) $(B) $$(A) $A $((n + 1)) $(A $", &env),
            "1 $(B) $(A) $A $((n + 1)) $(A $"
        );
    }
}
