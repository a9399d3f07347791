//! What is wrong with a pod, in words.

use porthole_protocol::pod::{ContainerStatus, Pod, Stage};
use serde_json::Value;

use super::PodEvent;
use super::setup::Setup;
use super::usage::memory;
use crate::time::seconds;
use crate::tools::pods::trouble::{crashed, is_killed_for_memory, stuck};
use crate::words;

#[derive(Debug, Default, PartialEq)]
pub struct Cause {
    pub headline: String,
    /// What is happening now, and what the cluster said.
    pub details: Vec<String>,
    /// Whether the pod has been ready since.
    pub is_past: bool,
    pub witness: Option<Witness>,
}

/// The run of a container whose log may say more.
#[derive(Debug, Clone, PartialEq)]
pub struct Witness {
    pub container: String,
    /// Whether it is the run before the present one.
    pub previous: bool,
    /// When it ended, which tells it from other runs.
    ended: Option<String>,
}

impl Cause {
    fn new(headline: impl Into<String>, details: &[&Option<String>]) -> Self {
        Self {
            headline: headline.into(),
            details: details.iter().filter_map(|it| (*it).clone()).collect(),
            ..Self::default()
        }
    }
}

/// What keeps the pod from working or, failing that, how it last crashed.
pub(super) fn find(pod: &Pod, whole: &Value, events: &[PodEvent], now: i64) -> Option<Cause> {
    let status = &pod.status;
    if pod.metadata.deletion_timestamp.is_some() {
        return Some(Cause::new("It is being deleted", &[]));
    }
    if let Some(reason) = status.reason.as_ref().filter(|_| status.phase == "Failed") {
        let headline = format!("The cluster ended it: {reason}");
        return Some(Cause::new(headline, &[&status.message]));
    }
    if let Some(unmet) = pod
        .condition("PodScheduled")
        .filter(|it| it.status == "False")
    {
        return Some(Cause::new("No node has taken it", &[&unmet.message]));
    }
    if let Some((container, waiting)) = stuck(pod) {
        return Some(cannot_start(pod, &container.name, waiting));
    }
    let is_ready = pod.condition("Ready").is_some_and(|it| it.status == "True");
    if let Some((container, end)) = crashed(pod) {
        let mut cause = ended(pod, whole, container, end, now);
        cause.is_past = is_ready;
        // A failed probe is why the kubelet itself stops a container.
        let probe = events.iter().find(|it| it.reason == "Unhealthy");
        cause.details.extend(probe.map(|it| it.message.clone()));
        return Some(cause);
    }
    if is_ready || status.phase == "Succeeded" {
        return None;
    }
    let warning = events.iter().find(|it| it.is_warning());
    let mut unmet = status.conditions.iter().filter(|it| it.status == "False");
    let headline = match &*status.phase {
        "Running" => "It runs, but is not ready",
        _ => "It has not started yet",
    };
    let (warning, unmet) = (
        warning.map(|it| it.message.clone()),
        unmet.find_map(|it| it.message.clone()),
    );
    Some(Cause::new(headline, &[&warning, &unmet]))
}

fn cannot_start(pod: &Pod, name: &str, waiting: &Stage) -> Cause {
    let reason = waiting.reason.as_deref().unwrap_or_default();
    let headline = match pod.container(name).filter(|_| reason.contains("Image")) {
        Some(container) => format!("The image {} cannot be pulled", container.image),
        None => format!("The container {name} cannot be started: {reason}"),
    };
    Cause::new(headline, &[&waiting.message])
}

fn ended(pod: &Pod, whole: &Value, container: &ContainerStatus, end: &Stage, now: i64) -> Cause {
    let (name, state) = (&container.name, &container.state);
    let at = end.finished_at.as_deref().and_then(seconds);
    let when = at.map_or(String::new(), |at| {
        format!(" {} ago", words::span(now - at))
    });
    let headline = match (end.reason.as_deref(), end.exit_code) {
        _ if is_killed_for_memory(end) => match Setup::of(whole, name).limit("memory") {
            Some(limit) => format!("Killed for memory{when}: its limit is {}", memory(limit)),
            None => format!("Killed for memory{when}: it has no limit of its own"),
        },
        (Some("StartError" | "ContainerCannotRun"), _) => format!("Could not be started{when}"),
        (_, 0) => format!("Exited{when} with code 0, but is meant to keep running"),
        (_, code) => format!("Exited{when} with code {code}{}", usual_meaning(code)),
    };
    let init = pod.spec.init_containers.iter().find(|it| it.name == *name);
    let kind = match init {
        Some(init) if init.restart_policy.is_some() => "sidecar",
        Some(_) => "init container",
        None => "container",
    };
    let restarts = words::count(container.restart_count as usize, "restart");
    let present = match (&state.running, &state.waiting) {
        (Some(_), _) => "is running again",
        (_, Some(_)) => "is waiting for its next try",
        _ if pod.is_over(name) => "will not run again",
        _ => "has stopped",
    };
    let present = Some(format!(
        "The {kind} {name} has had {restarts}, and {present}."
    ));
    Cause {
        witness: Some(Witness {
            container: name.clone(),
            previous: state.terminated.is_none(),
            ended: end.finished_at.clone(),
        }),
        ..Cause::new(headline, &[&present, &end.message])
    }
}

fn usual_meaning(code: i64) -> &'static str {
    match code {
        126 => ", as when a command cannot be run",
        127 => ", as when a command is not found",
        134 => ", as after SIGABRT",
        137 => ", as after SIGKILL",
        139 => ", as after a segmentation fault",
        143 => ", as after SIGTERM",
        _ => "",
    }
}
