//! The container that the user wants to get at, and what its state allows.

use std::time::{Duration, SystemTime};

use porthole_protocol::failure::Failure;
use porthole_protocol::launch::Attach;
use porthole_protocol::target::Target;
use serde_json::{Value, json};

use crate::pod::{default_container, has_finished, is_ephemeral, spec_of, status_of};
use crate::refusal::bad_request;

/// A container that ran for less than this, and has run for less since, is
/// taken to be about to crash again.
const STEADY: Duration = Duration::from_secs(60);

/// One container of a pod.
pub struct Subject<'a> {
    /// The whole pod.
    pub pod: &'a Value,
    /// Its name.
    pub name: &'a str,
    /// Its entry in the pod's spec.
    pub spec: &'a Value,
    /// Its entry in the pod's status, or null.
    pub status: &'a Value,
    /// Whether a debug container can join its processes. A runtime refuses a
    /// target that does not run, and a target that stops takes the other along.
    pub joinable: bool,
}

impl<'a> Subject<'a> {
    /// The container that `target` names, or the pod's default one.
    pub fn of(pod: &'a Value, target: &'a Target, now: SystemTime) -> Result<Self, Failure> {
        let name = (target.container.as_deref())
            .or(default_container(pod))
            .unwrap_or_default();
        let (spec, status) = (spec_of(pod, name), status_of(pod, name));
        if spec.is_null() {
            return Err(bad_request(format!("the pod has no container {name:?}")));
        }
        let time = |time: &Value| humantime::parse_rfc3339(time.as_str()?).ok();
        let (running, last) = (
            &status["state"]["running"],
            &status["lastState"]["terminated"],
        );
        let brief = |run: &Value, end: Option<SystemTime>| {
            let span = time(&run["startedAt"]).zip(end);
            span.is_some_and(|(start, end)| end < start + STEADY)
        };
        let looping = brief(last, time(&last["finishedAt"])) && brief(running, Some(now));
        Ok(Self {
            pod,
            name,
            spec,
            status,
            joinable: running.is_object() && !looping && !is_ephemeral(pod, name),
        })
    }

    /// A field of its security context, or of the pod's where it has none.
    pub fn security(&self, field: &str) -> &'a Value {
        match &self.spec["securityContext"][field] {
            Value::Null => &self.pod["spec"]["securityContext"][field],
            own => own,
        }
    }

    /// Why its pod cannot take a debug container.
    pub fn obstacle(&self) -> Option<&'static str> {
        let (metadata, spec) = (&self.pod["metadata"], &self.pod["spec"]);
        Some(if has_finished(self.pod) {
            "the pod has finished"
        } else if metadata["deletionTimestamp"].is_string() {
            "the pod is being deleted"
        } else if spec["nodeName"].is_null() {
            "the pod has no node yet"
        } else if metadata["annotations"]["kubernetes.io/config.mirror"].is_string() {
            "Kubernetes adds no containers to a static pod"
        } else if is_windows(self.pod) {
            "the pod runs on Windows"
        } else {
            return None;
        })
    }

    /// How to attach to it, and what the user should know first.
    pub fn attach(&self) -> Value {
        // The runtime closes such a container's input when the first client
        // leaves, which ends most programs.
        let once = self.spec["stdinOnce"] == true;
        let how = Attach {
            stdin: self.spec["stdin"] == true && !once,
            tty: self.spec["tty"] == true,
        };
        let note = match how {
            Attach {
                stdin: true,
                tty: true,
            } => "What you type goes to that process, so Ctrl-C or exit can stop the container.",
            Attach { stdin: true, .. } => {
                "What you type goes to that process. It has no terminal, so nothing is echoed."
            }
            _ if once => {
                "You cannot type: the container has stdinOnce, so leaving would close its input for good."
            }
            _ => "You cannot type: the container was started without stdin.",
        };
        let stopped = !self.status["state"]["running"].is_object();
        json!({"how": how, "notes": [note], "obstacle": stopped.then_some("the container is not running")})
    }
}

/// Whether `pod` asks for a Windows node.
pub fn is_windows(pod: &Value) -> bool {
    let spec = &pod["spec"];
    spec["os"]["name"] == "windows" || spec["nodeSelector"]["kubernetes.io/os"] == "windows"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_between_two_crashes_is_not_joined() {
        let at = |minute: u8| format!("1970-01-01T00:{minute:02}:00Z");
        let joinable = |last: Option<(u8, u8)>, since: Option<u8>| {
            let last = last.map(|(from, to)| json!({"startedAt": at(from), "finishedAt": at(to)}));
            let running = since.map(|from| json!({"startedAt": at(from)}));
            let status = json!({"name": "a", "state": {"running": running}, "lastState": {"terminated": last}});
            let pod = json!({"spec": {"containers": [{"name": "a"}]}, "status": {"containerStatuses": [status]}});
            let now = humantime::parse_rfc3339(&at(30)).unwrap();
            Subject::of(&pod, &Target::default(), now).unwrap().joinable
        };
        assert!(joinable(None, Some(30)));
        assert!(joinable(Some((0, 29)), Some(30)));
        assert!(joinable(Some((9, 9)), Some(10)));
        assert!(!joinable(Some((29, 29)), Some(30)));
        assert!(!joinable(Some((0, 29)), None));
    }
}
