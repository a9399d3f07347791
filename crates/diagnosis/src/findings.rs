//! From a failure and its evidence to a diagnosis: which module explains what.

use porthole_protocol::failure::Failure;
use porthole_protocol::launch::is_missing_program;
use porthole_protocol::paste::shell_quote;

use crate::code::Hop;
use crate::denial;
use crate::diagnosis::Diagnosis;
use crate::evidence::{Action, Evidence};
use crate::text::{between, has_any};

pub(crate) mod client;
mod kubelet;
pub(crate) mod nearby;
mod path;
mod pod;
pub(crate) mod rights;
mod sign_in;
mod token;

pub(crate) fn of_failure(evidence: &Evidence, failure: &Failure) -> Diagnosis {
    let message = failure.message();
    let diagnosis = match failure {
        Failure::Cluster { status, body } => of_reply(evidence, *status, body, &message),
        Failure::Proxy { status, body } => path::proxy_reply(evidence, *status, body),
        Failure::Gateway { code, .. } => path::refusal(evidence, *code, &message),
        Failure::Stream { .. } => of_server_words(evidence, &message)
            .or_else(|| pod::by_state(evidence))
            .unwrap_or_else(|| Diagnosis::unknown(Hop::Kubelet)),
        Failure::NotStarted { tried, .. } => pod::not_started(evidence, tried),
        Failure::Network { .. } if evidence.context.direct => path::api_server_unreachable(),
        Failure::Network { .. } => path::gateway_down(),
        Failure::Handshake { direct: true } => return client::direct_socket(evidence),
        Failure::Handshake { direct: false } => return client::gateway_socket(evidence),
        Failure::Lost { .. } => pod::lost(evidence),
    };
    diagnosis.said(&message)
}

/// Explains an HTTP error from the cluster.
fn of_reply(evidence: &Evidence, status: u16, body: &str, message: &str) -> Diagnosis {
    let is_status = message != body.trim();
    if !is_status && let Some(diagnosis) = path::cluster_proxy_reply(evidence, status, body) {
        return diagnosis;
    }
    if let Some(diagnosis) = rights::admission(message) {
        return diagnosis;
    }
    if let Some((denial, _)) = denial::find(message).first() {
        return rights::denied(evidence, denial, message);
    }
    if let Some(diagnosis) = of_server_words(evidence, message) {
        return diagnosis;
    }
    let on_node = matches!(
        evidence.context.action,
        Action::Exec | Action::Logs | Action::Forward
    );
    let by_state = || on_node.then(|| pod::by_state(evidence)).flatten();
    let known = match status {
        401 if message.contains("provide credentials")
            && evidence.context.action == Action::Logs =>
        {
            Some(kubelet::unauthorized(evidence))
        }
        401 => Some(token::unauthorized(evidence, is_status)),
        403 => Some(rights::forbidden(evidence, message)),
        429 => Some(path::too_many_requests()),
        204 | 400 | 404 | 500 => by_state(),
        _ => None,
    };
    known.unwrap_or_else(|| {
        let words = if message.is_empty() {
            format!("HTTP {status}")
        } else {
            message.to_owned()
        };
        Diagnosis::unknown(Hop::ApiServer).said(&words)
    })
}

/// Explains the sentences of the API server, kubelets and runtimes that mean
/// the same whichever way they arrive.
fn of_server_words(evidence: &Evidence, text: &str) -> Option<Diagnosis> {
    if let Some(diagnosis) = rights::admission(text).or_else(|| kubelet::of_words(evidence, text)) {
        return Some(diagnosis);
    }
    // Go words a missing credential plugin in the same way.
    if is_missing_program(text) && has_any(text, &["container", "OCI runtime", "executable file `"])
    {
        let program = between(text, "exec: \"", "\"").or_else(|| between(text, "`", "`"));
        return Some(pod::not_started(
            evidence,
            &[program.unwrap_or("the program").to_owned()],
        ));
    }
    if text.contains("attempting to grant RBAC permissions not currently held") {
        return Some(rights::escalation());
    }
    if text.contains("Upgrade request required") {
        return Some(path::upgrade_dropped(true));
    }
    pod::of_words(evidence, text)
}

/// Explains one line of another program's output.
pub(crate) fn of_line(evidence: &Evidence, line: &str) -> Option<Diagnosis> {
    if let Some(diagnosis) = of_server_words(evidence, line) {
        return Some(diagnosis);
    }
    let has = |phrases: &[&str]| has_any(line, phrases);
    // A log also tells of servers that are not Kubernetes.
    let of_api = has(&[
        "Unable to connect to the server",
        "The connection to the server",
        "/api/v1/namespaces",
        "/apis/",
        "/api?timeout",
        "*v1.",
        ":6443",
    ]);
    Some(if has(&["Handshake status 401"]) {
        client::pasted_handshake_401()
    } else if has(&[
        "must be logged in to the server",
        "asked for the client to provide credentials",
        "Reason: Unauthorized",
    ]) || has(&[
        "\"reason\":\"Unauthorized\"",
        "\"reason\": \"Unauthorized\"",
    ]) || (of_api && line.contains(": Unauthorized"))
    {
        token::no_details()
    } else if rights::is_bare_pod_denial(line) {
        rights::needs_create(None)
    } else if has(&["Handshake status 403"]) {
        rights::no_details()
    } else if has(&[
        "Too many requests, please",
        "received too many requests",
        "(TooManyRequests)",
    ]) {
        path::too_many_requests()
    } else if has(&["Header Or Cookie Too Large", "Header Fields Too Large"]) {
        path::header_too_large(0)
    } else if of_api && has(&["x509:", "CERTIFICATE_VERIFY_FAILED"]) {
        path::untrusted_ca()
    } else if of_api && has(&["refused", "i/o timeout", "no such host", "no route to host"]) {
        path::api_server_unreachable()
    } else {
        return None;
    })
}

/// The target as kubectl's arguments, with placeholders for what is unknown.
fn pod_arguments(evidence: &Evidence) -> String {
    let target = &evidence.context.target;
    let word = |name: &str, blank| shell_quote(if name.is_empty() { blank } else { name });
    format!(
        "-n {} {}",
        word(&target.namespace, "NAMESPACE"),
        word(&target.pod, "POD")
    )
}
