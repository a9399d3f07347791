//! Failures of the target itself: the pod, its container, or the program.

use porthole_protocol::failure::Failure;
use porthole_protocol::paste::shell_quote;
use porthole_protocol::pod::{ContainerStatus, Pod, State};
use porthole_protocol::target::Target;

use super::{nearby, of_failure, pod_arguments};
use crate::code::{Code, Hop};
use crate::diagnosis::{Diagnosis, Suggestion};
use crate::evidence::{Action, Evidence};
use crate::fix::{Fix, Step};
use crate::text::{between, has_any, list, quoted};

/// Explains a sentence about the target, by the pod's state if that can be read.
pub(super) fn of_words(evidence: &Evidence, text: &str) -> Option<Diagnosis> {
    let has = |phrases: &[&str]| has_any(text, phrases);
    if has(&["previous terminated container"]) {
        let summary = "The container has not restarted, so it has no previous log.";
        return Some(
            Diagnosis::new(Code::NoPreviousLogs, summary).fix(Fix::new("Read the current log")),
        );
    }
    if let Some(name) = between(text, "pods \"", "\" not found").filter(|name| !name.contains('"'))
    {
        return Some(not_found(evidence, name));
    }
    if has(&["a container name must be specified"]) {
        let mut diagnosis = Diagnosis::new(
            Code::ContainerNotChosen,
            "The pod has several containers, and none was chosen.",
        );
        let listed = between(text, "choose one of: [", "]").unwrap_or_default();
        diagnosis.suggestions = containers(evidence, listed.split_whitespace());
        return Some(diagnosis.fix(Fix::new("Name one of them")));
    }
    let by_words = if has(&["is not valid for pod"])
        || (has(&["container "]) && has(&[" not found in pod "]))
    {
        no_container(evidence, &Pod::default())
    } else if has(&["does not have a host assigned", "is waiting to start"]) {
        pending(evidence, "The container has not started yet")
    } else if has(&["in a completed pod"]) {
        completed(evidence, "The pod has finished")
    } else if has(&[
        "container not found (",
        "CONTAINER_EXITED",
        "container not running",
        "container is not running",
    ]) || has(&["pod does not exist", "cannot exec in a stopped"])
    {
        Diagnosis::new(
            Code::ContainerNotRunning,
            "The container is not running on its node.",
        )
        .causes(&[
            "It has not started yet.",
            "It has crashed or finished, or is just restarting.",
        ])
        .fix(describe(evidence))
    } else {
        return None;
    };
    Some(by_state(evidence).unwrap_or(by_words))
}

/// What is wrong with the pod as it is now, if anything.
pub(super) fn by_state(evidence: &Evidence) -> Option<Diagnosis> {
    let target = &evidence.context.target;
    if evidence.pod_is_gone() {
        return Some(not_found(evidence, &target.pod));
    }
    let pod = evidence.pod()?;
    let name = chosen(target, &pod);
    if pod.container(name).is_none() {
        return Some(no_container(evidence, &pod));
    }
    let own = pod.status_of(name).cloned().unwrap_or_default();
    let mut container = format!("Container {}", quoted(name));
    let awaited = awaited(&pod, &own);
    if let Some(init) = awaited {
        container += " waits for the init container ";
        container += &quoted(&init.name);
        container += ", which";
    }
    let (name, status) = awaited.map_or((name, &own), |init| (&init.name, init));
    let (state, phase) = (&status.state, &pod.status.phase);
    let waiting = state.waiting.clone().unwrap_or_default();
    let has_run = status.last_state.terminated.is_some() || state.terminated.is_some();
    // A log outlives its container, so a stop does not explain a failure to read it.
    let is_readable = has_run && evidence.context.action == Action::Logs;
    if awaited.is_none() && (state.running.is_some() || is_readable) {
        return None;
    }
    let mut diagnosis = if pod.has_finished() {
        let mut diagnosis = completed(
            evidence,
            &format!("The pod has finished ({phase}{})", exit(state)),
        );
        diagnosis.suggestions = nearby::newer(evidence);
        diagnosis
    } else if waiting.reason.as_deref() == Some("CrashLoopBackOff")
        || (has_run && restarts(&pod, status))
    {
        let last = if state.terminated.is_some() {
            state
        } else {
            &status.last_state
        };
        let summary = format!(
            "{container} keeps stopping (restarts: {}{}), so there is nothing to enter.",
            status.restart_count,
            exit(last)
        );
        let crashing = Target {
            container: Some(name.to_owned()),
            ..target.clone()
        };
        let (arguments, name) = (pod_arguments(evidence), shell_quote(name));
        Diagnosis::new(Code::CrashLoop, &summary)
            .fix(
                Fix::new("Read its last log")
                    .shell(&format!("kubectl logs {arguments} -c {name} --previous")).step(Step::PreviousLog, &crashing),
            )
            .fix(
                Fix::new("Or open a shell in a copy of the pod").shell(&format!(
                    "kubectl debug -it {arguments} --copy-to=debug-copy --container={name} -- sh"
                )).step(Step::Copy, &crashing),
            )
            .fix(describe(evidence))
    } else if state.terminated.is_some() {
        let summary = format!("{container} has stopped{}.", exit(state));
        Diagnosis::new(Code::ContainerNotRunning, &summary).fix(logs(evidence))
    } else if state.running.is_some() {
        pending(evidence, &(container + " is still running")).fix(logs(evidence))
    } else if pod.spec.node_name.is_none() {
        let scheduled = pod.condition("PodScheduled");
        let why = scheduled.map_or(String::new(), |it| reason(&it.reason, &it.message));
        pending(evidence, &format!("The pod is waiting for a node{why}"))
    } else {
        pending(
            evidence,
            &format!(
                "{container} has not started yet{}",
                reason(&waiting.reason, &waiting.message)
            ),
        )
    };
    diagnosis.suggestions.extend(running(evidence, &pod));
    Some(diagnosis)
}

/// The init container that keeps the container of `status` from starting.
fn awaited<'a>(pod: &'a Pod, status: &ContainerStatus) -> Option<&'a ContainerStatus> {
    let reason = status.state.waiting.as_ref()?.reason.as_deref();
    let holds_up = |it: &&ContainerStatus| {
        let is_sidecar = (pod.container(&it.name)).is_some_and(|it| it.restart_policy.is_some());
        !(pod.is_over(&it.name) || (is_sidecar && it.state.running.is_some()))
    };
    let first = pod.status.init_container_statuses.iter().find(holds_up);
    first.filter(|it| reason == Some("PodInitializing") && it.name != status.name)
}

/// Whether a container that has stopped is being started again and again.
fn restarts(pod: &Pod, status: &ContainerStatus) -> bool {
    let regular = pod.spec.containers.iter().any(|it| it.name == status.name);
    let succeeded = (status.state.terminated.as_ref()).is_some_and(|end| end.exit_code == 0);
    let again = !succeeded || (regular && pod.spec.restart_policy.as_deref() == Some("Always"));
    again && status.restart_count > 0
}

fn chosen<'a>(target: &'a Target, pod: &'a Pod) -> &'a str {
    let named = target.container.as_deref();
    named.or(pod.default_container()).unwrap_or_default()
}

/// ", exit code 137, OOMKilled", from a container's state.
fn exit(state: &State) -> String {
    let Some(end) = &state.terminated else {
        return String::new();
    };
    match end.reason.as_deref() {
        None | Some("Error" | "Completed") => format!(", exit code {}", end.exit_code),
        Some(why) => format!(", exit code {}, {why}", end.exit_code),
    }
}

/// " (Reason: message)", from a condition or a waiting state.
fn reason(reason: &Option<String>, message: &Option<String>) -> String {
    match (reason, message) {
        (Some(reason), Some(message)) => format!(" ({reason}: {})", quoted(message)),
        (Some(reason), None) => format!(" ({reason})"),
        _ => String::new(),
    }
}

fn containers<'a>(evidence: &Evidence, names: impl Iterator<Item = &'a str>) -> Vec<Suggestion> {
    let target = &evidence.context.target;
    names
        .map(|name| Suggestion {
            label: format!("container {name}"),
            target: Target {
                container: Some(name.to_owned()),
                ..target.clone()
            },
        })
        .collect()
}

/// The pod's other running containers.
fn running(evidence: &Evidence, pod: &Pod) -> Vec<Suggestion> {
    let this = chosen(&evidence.context.target, pod);
    let up = pod.statuses().filter(|it| it.state.running.is_some());
    containers(
        evidence,
        up.map(|status| status.name.as_str())
            .filter(|name| *name != this),
    )
}

fn describe(evidence: &Evidence) -> Fix {
    Fix::new("Read the pod's state and events")
        .shell(&format!("kubectl describe pod {}", pod_arguments(evidence)))
        .step(Step::Overview, &evidence.context.target)
}

fn logs(evidence: &Evidence) -> Fix {
    Fix::new("Read its log instead")
        .shell(&format!(
            "kubectl logs {} --all-containers",
            pod_arguments(evidence)
        ))
        .step(Step::Logs, &evidence.context.target)
}

fn pending(evidence: &Evidence, what: &str) -> Diagnosis {
    Diagnosis::new(Code::PodPending, &format!("{what}.")).fix(describe(evidence))
}

fn completed(evidence: &Evidence, what: &str) -> Diagnosis {
    Diagnosis::new(
        Code::PodCompleted,
        &format!("{what}, so nothing runs in it."),
    )
    .fix(logs(evidence))
}

fn not_found(evidence: &Evidence, name: &str) -> Diagnosis {
    let (place, flag) = match evidence.context.target.namespace.as_str() {
        "" => ("that namespace".to_owned(), "--all-namespaces".to_owned()),
        namespace => (
            format!("namespace {}", quoted(namespace)),
            format!("-n {}", shell_quote(namespace)),
        ),
    };
    let summary = format!("There is no pod {} in {place}.", quoted(name));
    let mut diagnosis = Diagnosis::new(Code::PodNotFound, &summary).fix(
        Fix::new("List the pods")
            .shell(&format!("kubectl get pods {flag}"))
            .step(Step::Pods, &evidence.context.target),
    );
    diagnosis.suggestions = nearby::instead(evidence);
    diagnosis
}

fn no_container(evidence: &Evidence, pod: &Pod) -> Diagnosis {
    let name = evidence.context.target.container.as_deref();
    let summary = format!(
        "The pod has no container {}.",
        name.map_or("of that name".to_owned(), quoted)
    );
    let mut diagnosis = Diagnosis::new(Code::ContainerNotFound, &summary).fix(describe(evidence));
    let names = pod.containers().map(|container| container.name.as_str());
    diagnosis.suggestions = containers(evidence, names);
    diagnosis
}

/// Explains that none of the programs `tried` exists.
pub(super) fn not_started(evidence: &Evidence, tried: &[String]) -> Diagnosis {
    let shells = ["sh", "bash", "ash", "zsh", "powershell.exe", "cmd.exe"];
    let is_shell =
        |program: &&String| shells.contains(&program.rsplit('/').next().unwrap_or_default());
    let missing = tried.iter().find(|program| !is_shell(program));
    let only_bash = tried.iter().all(|program| program.ends_with("bash"));
    let diagnosis = match missing.or(tried.first().filter(|_| only_bash)) {
        Some(program) => Diagnosis::new(
            Code::CommandNotFound,
            &format!("The container's image does not have {}.", quoted(program)),
        )
        .fix(Fix::new("Give the program's full path, or try sh")),
        None => Diagnosis::new(
            Code::NoShell,
            &format!(
                "The container's image has no shell (tried {}).",
                list(tried)
            ),
        ),
    };
    let pod = evidence.pod().unwrap_or_default();
    let container = Some(chosen(&evidence.context.target, &pod)).filter(|name| !name.is_empty());
    let command = format!(
        "kubectl debug -it {} --image=busybox --target={}",
        pod_arguments(evidence),
        shell_quote(container.unwrap_or("CONTAINER"))
    );
    let mut diagnosis = diagnosis.fix(
        Fix::new("Bring a shell in a debug container")
            .text("It sees the container's processes, and its files under /proc/1/root. It needs patch on pods/ephemeralcontainers, and stays listed until the pod is deleted.")
            .shell(&command).step(Step::DebugContainer, &evidence.context.target),
    );
    diagnosis.suggestions = running(evidence, &pod);
    diagnosis
}

/// Explains a stream that ended with no outcome.
pub(super) fn lost(evidence: &Evidence) -> Diagnosis {
    let summary = "The connection was lost, so it is not known how the process ended.";
    let mut diagnosis = Diagnosis::new(Code::ConnectionLost, summary);
    if let Some(now) = by_state(evidence) {
        diagnosis = diagnosis.at(Hop::Container).warn(&now.summary);
        (diagnosis.fixes, diagnosis.suggestions) = (now.fixes, now.suggestions);
        return diagnosis;
    }
    if let Some(Err(
        failure @ (Failure::Network { .. } | Failure::Proxy { .. } | Failure::Gateway { .. }),
    )) = evidence.self_review()
    {
        let now = of_failure(evidence, failure);
        diagnosis.fixes = now.fixes;
        return diagnosis.at(now.hop).warn(&now.summary);
    }
    diagnosis
        .causes(&[
            "The node, its kubelet or its container runtime stopped or restarted.",
            "The API server or the gateway restarted.",
            "A proxy or the network closed the connection.",
        ])
        .fix(
            Fix::new("Connect again")
                .text("The old process may still be running in the container."),
        )
}
