//! The state of a pod's containers, and the `status` that follows from it. No I/O.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::api::{items, text};
use crate::runtime::container::Container;

/// The containers that the node has begun to work on, by name.
pub type PodState = BTreeMap<String, ContainerState>;

/// What is known of one container across its restarts.
#[derive(Clone)]
pub struct ContainerState {
    /// The present state.
    pub state: State,
    /// The run before the present state.
    pub last: Option<Ended>,
    /// How often it was started again.
    pub restarts: u32,
}

/// A container's state.
#[derive(Clone)]
pub enum State {
    /// Not running yet, or not running again yet.
    Waiting {
        /// Such as `CrashLoopBackOff`.
        reason: &'static str,
        /// The details, if any.
        message: String,
    },
    /// Running.
    Running(Arc<Container>),
    /// Ended for good.
    Terminated(Ended),
}

/// A run that is over.
#[derive(Clone)]
pub struct Ended {
    /// The container, or why it could not start.
    pub run: Result<Arc<Container>, String>,
    /// The exit code.
    pub code: i32,
    /// Whether it was killed for holding more memory than its limit.
    pub out_of_memory: bool,
    /// When it ended.
    pub finished: SystemTime,
}

impl ContainerState {
    /// A container that has never run.
    pub fn waiting(reason: &'static str) -> Self {
        Self {
            state: State::Waiting {
                reason,
                message: String::new(),
            },
            last: None,
            restarts: 0,
        }
    }

    fn exit_code(&self) -> Option<i32> {
        match &self.state {
            State::Terminated(ended) => Some(ended.code),
            _ => None,
        }
    }

    fn has_run(&self) -> bool {
        !matches!(self.state, State::Waiting { .. }) || self.last.is_some()
    }

    fn is_running(&self) -> bool {
        matches!(self.state, State::Running(_))
    }
}

/// A time as the API writes it.
pub fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
}

/// Whether an init container keeps running beside the others.
pub fn is_sidecar(container: &Value) -> bool {
    container["restartPolicy"] == "Always"
}

/// Whether an init container lets the next one start.
pub fn has_initialized(container: &Value, states: &PodState) -> bool {
    states.get(text(&container["name"])).is_some_and(|state| {
        if is_sidecar(container) {
            state.has_run()
        } else {
            state.exit_code() == Some(0)
        }
    })
}

/// The pod's phase.
pub fn phase(pod: &Value, states: &PodState) -> &'static str {
    let state = |container: &Value| states.get(text(&container["name"]));
    let code = |container: &Value| state(container)?.exit_code();
    let mut inits = items(&pod["spec"]["initContainers"])
        .iter()
        .filter(|init| !is_sidecar(init));
    if inits.any(|init| code(init).is_some_and(|code| code != 0)) {
        return "Failed";
    }
    let containers = items(&pod["spec"]["containers"]);
    if let Some(codes) = containers.iter().map(code).collect::<Option<Vec<_>>>() {
        return if codes.iter().all(|&code| code == 0) {
            "Succeeded"
        } else {
            "Failed"
        };
    }
    if containers
        .iter()
        .all(|container| state(container).is_some_and(ContainerState::has_run))
    {
        "Running"
    } else {
        "Pending"
    }
}

/// The pod's status. Times that have not changed are taken from the `previous` one.
pub fn render(pod: &Value, states: &PodState, previous: &Value, now: SystemTime) -> Value {
    let spec = &pod["spec"];
    let phase = phase(pod, states);
    let initialized = items(&spec["initContainers"])
        .iter()
        .all(|init| has_initialized(init, states));
    let ready = items(&spec["containers"]).iter().all(|container| {
        states
            .get(text(&container["name"]))
            .is_some_and(ContainerState::is_running)
    });
    let not_ready = if matches!(phase, "Succeeded" | "Failed") {
        "PodCompleted"
    } else {
        "ContainersNotReady"
    };
    let condition = |kind: &str, holds: bool, reason: &str| {
        let status = if holds { "True" } else { "False" };
        let since = items(&previous["conditions"])
            .iter()
            .find(|old| old["type"] == kind && old["status"] == status)
            .map_or_else(
                || json!(timestamp(now)),
                |old| old["lastTransitionTime"].clone(),
            );
        json!({"type": kind, "status": status, "lastTransitionTime": since, "reason": (!holds).then_some(reason)})
    };
    let untouched = ContainerState::waiting(if items(&spec["initContainers"]).is_empty() {
        "ContainerCreating"
    } else {
        "PodInitializing"
    });
    let statuses = |list: &str| -> Vec<Value> {
        let status = |container: &Value| {
            let state = states.get(text(&container["name"])).unwrap_or(&untouched);
            let ready = match list {
                "ephemeralContainers" => false,
                "initContainers" if !is_sidecar(container) => state.exit_code() == Some(0),
                _ => state.is_running(),
            };
            container_status(container, state, ready)
        };
        items(&spec[list]).iter().map(status).collect()
    };
    json!({
        "phase": phase,
        "hostIP": "127.0.0.1",
        "startTime": previous["startTime"].as_str().map_or_else(|| timestamp(now), String::from),
        "conditions": [
            condition("Initialized", initialized, "ContainersNotInitialized"),
            condition("Ready", ready, not_ready),
            condition("ContainersReady", ready, not_ready),
            condition("PodScheduled", true, ""),
        ],
        "initContainerStatuses": statuses("initContainers"),
        "containerStatuses": statuses("containers"),
        "ephemeralContainerStatuses": statuses("ephemeralContainers"),
    })
}

fn container_status(container: &Value, known: &ContainerState, ready: bool) -> Value {
    let (state, latest) = match &known.state {
        State::Waiting { reason, message } => (
            json!({"waiting": {"reason": reason, "message": message}}),
            known
                .last
                .as_ref()
                .and_then(|ended| ended.run.as_ref().ok()),
        ),
        State::Running(run) => (
            json!({"running": {"startedAt": timestamp(run.started)}}),
            Some(run),
        ),
        State::Terminated(ended) => (terminated(ended), ended.run.as_ref().ok()),
    };
    json!({
        "name": container["name"],
        "image": container["image"],
        "imageID": latest.map_or("", |_| text(&container["image"])),
        "containerID": latest.map(container_id),
        "ready": ready,
        "started": known.is_running(),
        "restartCount": known.restarts,
        "state": state,
        "lastState": known.last.as_ref().map_or_else(|| json!({}), terminated),
    })
}

fn terminated(ended: &Ended) -> Value {
    let reason = match (&ended.run, ended.code) {
        (Err(_), _) => "StartError",
        _ if ended.out_of_memory => "OOMKilled",
        (Ok(_), 0) => "Completed",
        (Ok(_), _) => "Error",
    };
    json!({"terminated": {
        "exitCode": ended.code,
        "reason": reason,
        "message": ended.run.as_ref().err(),
        "containerID": ended.run.as_ref().ok().map(container_id),
        "startedAt": timestamp(ended.run.as_ref().map_or(SystemTime::UNIX_EPOCH, |run| run.started)),
        "finishedAt": timestamp(ended.finished),
    }})
}

fn container_id(container: &Arc<Container>) -> String {
    format!("sandbox://{}", container.id)
}
