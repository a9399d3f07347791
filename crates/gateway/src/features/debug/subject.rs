//! The container that the user wants to get at, and what its state allows.

use std::time::Duration;

use jiff::Timestamp;
use porthole_protocol::api::debug::AttachOffer;
use porthole_protocol::failure::Failure;
use porthole_protocol::launch::Attach;
use porthole_protocol::pod::{Container, ContainerStatus, Pod, Stage};
use porthole_protocol::target::Target;

use super::terms;
use crate::edge::refusal::bad_request;

/// A container that ran for less than this, and has run for less since, is
/// taken to be about to crash again.
const STEADY: Duration = Duration::from_secs(60);

/// One container of a pod.
pub struct Subject<'a> {
    pub pod: &'a Pod,
    pub spec: &'a Container,
    status: ContainerStatus,
    /// Whether a debug container can join its processes. A runtime refuses a
    /// target that does not run, and a target that stops takes the other along.
    pub joinable: bool,
}

impl<'a> Subject<'a> {
    /// The container that `target` names, or the pod's default one.
    pub fn of(pod: &'a Pod, target: &Target, now: Timestamp) -> Result<Self, Failure> {
        let name = (target.container.as_deref().or(pod.default_container())).unwrap_or_default();
        let spec = (pod.container(name))
            .ok_or_else(|| bad_request(format!("the pod has no container {name:?}")))?;
        let status = pod.status_of(name).cloned().unwrap_or_default();
        let time = |text: &Option<String>| text.as_ref()?.parse::<Timestamp>().ok();
        let is_brief = |run: &Stage| {
            let end = time(&run.finished_at).unwrap_or(now);
            time(&run.started_at)
                .is_some_and(|start| end.duration_since(start).unsigned_abs() < STEADY)
        };
        let crashed = status.last_state.terminated.as_ref().is_some_and(is_brief);
        let is_steady =
            (status.state.running.as_ref()).is_some_and(|run| !(crashed && is_brief(run)));
        Ok(Self {
            pod,
            spec,
            status,
            joinable: is_steady && !pod.is_ephemeral(name),
        })
    }

    /// Its user and its group: from its spec, else its pod's, else as newer runtimes report them.
    pub fn ids(&self) -> (Option<u64>, Option<u64>) {
        let (own, pods) = (&self.spec.security_context, &self.pod.spec.security_context);
        let reported = self.status.user.and_then(|user| user.linux);
        let user = own.run_as_user.or(pods.run_as_user);
        let group = own.run_as_group.or(pods.run_as_group);
        (
            user.or(reported.map(|it| it.uid)),
            group.or(reported.map(|it| it.gid)),
        )
    }

    pub fn forbids_root(&self) -> bool {
        let own = self.spec.security_context.run_as_non_root;
        own.or(self.pod.spec.security_context.run_as_non_root) == Some(true)
    }

    /// Why its pod cannot take a debug container.
    pub fn obstacle(&self) -> Option<&'static str> {
        let (pod, metadata) = (self.pod, &self.pod.metadata);
        let obstacles = [
            (pod.has_finished(), "the pod has finished"),
            (
                metadata.deletion_timestamp.is_some(),
                "the pod is being deleted",
            ),
            (pod.spec.node_name.is_none(), "the pod has no node yet"),
            (
                metadata
                    .annotations
                    .contains_key("kubernetes.io/config.mirror"),
                "Kubernetes adds no containers to a static pod",
            ),
            (pod.is_windows(), "the pod runs on Windows"),
        ];
        obstacles
            .into_iter()
            .find_map(|(holds, why)| holds.then_some(why))
    }

    /// How to attach to it, and what the user should know first.
    pub fn attach(&self) -> AttachOffer {
        // The runtime closes such a container's input when the first client
        // leaves, which ends most programs.
        let once = self.spec.stdin_once;
        let (stdin, tty) = (self.spec.stdin && !once, self.spec.tty);
        let note = match (stdin, tty) {
            (true, true) => {
                "What you type goes to that process, so Ctrl-C or exit can stop the container."
            }
            (true, _) => {
                "What you type goes to that process. It has no terminal, so nothing is echoed."
            }
            _ if once => {
                "You cannot type: the container has stdinOnce, so leaving would close its input for good."
            }
            _ => "You cannot type: the container was started without stdin.",
        };
        let obstacle =
            (self.status.state.running.is_none()).then_some("the container is not running");
        AttachOffer {
            terms: terms(obstacle, vec![note.into()]),
            how: Attach { stdin, tty },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_container_between_two_crashes_is_not_joined() {
        let at = |minute: u8| format!("1970-01-01T00:{minute:02}:00Z");
        let joinable = |last: Option<(u8, u8)>, since: Option<u8>| {
            let last = last.map(|(from, to)| json!({"startedAt": at(from), "finishedAt": at(to)}));
            let running = since.map(|from| json!({"startedAt": at(from)}));
            let status = json!({"name": "a", "state": {"running": running}, "lastState": {"terminated": last}});
            let pod = json!({"spec": {"containers": [{"name": "a"}]}, "status": {"containerStatuses": [status]}});
            let now = at(30).parse().unwrap();
            let pod = serde_json::from_value(pod).unwrap();
            Subject::of(&pod, &Target::default(), now).unwrap().joinable
        };
        assert!(joinable(None, Some(30)));
        assert!(joinable(Some((0, 29)), Some(30)));
        assert!(joinable(Some((9, 9)), Some(10)));
        assert!(!joinable(Some((29, 29)), Some(30)));
        assert!(!joinable(Some((0, 29)), None));
    }
}
