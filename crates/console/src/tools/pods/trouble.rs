//! Which of a pod's containers is the one that fails.

use porthole_protocol::pod::{ContainerStatus, Pod, Stage};

/// An init container that fails holds up all the others, so those come first.
fn own(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    (pod.status.init_container_statuses.iter()).chain(&pod.status.container_statuses)
}

/// The first container that cannot be started at all, with its waiting state.
pub fn stuck(pod: &Pod) -> Option<(&ContainerStatus, &Stage)> {
    own(pod).find_map(|container| {
        let waiting = container.state.waiting.as_ref()?;
        let passes = ["ContainerCreating", "PodInitializing", "CrashLoopBackOff"];
        (!passes.contains(&waiting.reason.as_deref()?)).then_some((container, waiting))
    })
}

/// The container that failed last, with the end of that run. One that is down outranks one that runs again.
pub fn crashed(pod: &Pod) -> Option<(&ContainerStatus, &Stage)> {
    let failures = own(pod).filter_map(|it| Some((it, failed_run(it)?)));
    failures.max_by_key(|(it, end)| (it.state.running.is_none(), &end.finished_at))
}

/// The container's last end, if that was a failure or it keeps being restarted after it.
fn failed_run(container: &ContainerStatus) -> Option<&Stage> {
    let end = (container.state.terminated.as_ref()).or(container.last_state.terminated.as_ref())?;
    let is_looping = container.state.waiting.is_some();
    (end.exit_code != 0 || is_killed_for_memory(end) || is_looping).then_some(end)
}

pub fn is_killed_for_memory(end: &Stage) -> bool {
    end.reason.as_deref() == Some("OOMKilled")
}
