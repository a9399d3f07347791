//! Sockets that never opened, and clients that left the token off them.

use porthole_protocol::failure::Failure;
use porthole_protocol::target::Target;

use super::{of_failure, path, token};
use crate::code::Code;
use crate::diagnosis::Diagnosis;
use crate::evidence::Evidence;
use crate::fix::Fix;
use crate::text::quoted;

/// From this length, a token in base64 is past a header limit of 4 KiB.
const LONG_TOKEN: usize = 3000;

const DID_NOT_OPEN: &str = "The WebSocket did not open, and the browser does not say why.";

/// Explains why the browser's socket to the gateway never opened.
pub(super) fn gateway_socket(evidence: &Evidence) -> Diagnosis {
    let rest = evidence.self_review();
    // What the cluster says is beside the point: the socket did not get that far.
    if let Some(Err(failure)) = rest
        && !matches!(failure, Failure::Cluster { .. } | Failure::Handshake { .. })
    {
        return of_failure(evidence, failure);
    }
    let token_len = path::token_in_headers(evidence);
    let unexplained = Diagnosis::new(Code::SocketFailed, DID_NOT_OPEN);
    let unexplained = match rest.and_then(|_| evidence.socket_opens()) {
        Some(false) => return path::upgrade_dropped(false),
        Some(true) if token_len >= LONG_TOKEN => return path::header_too_large(token_len),
        Some(true) => unexplained.causes(&[
            "The gateway or the network was away for a moment: a test socket opens now.",
            "A proxy or firewall lets sockets through on some paths only, or removes Sec-WebSocket-Protocol.",
        ]),
        None => unexplained.causes(&[
            "The gateway is down, or does not allow this page's origin.",
            "A proxy does not pass WebSocket upgrades, or limits the size of headers.",
        ]),
    };
    unexplained.fix(
        Fix::new("Try again")
            .text("If it fails again, the proxy's log has the status that the browser hides."),
    )
}

/// Explains close code 1006 from an API server, where nothing can be probed.
pub(super) fn direct_socket(evidence: &Evidence) -> Diagnosis {
    token::plainly_bad(evidence).unwrap_or_else(|| {
        Diagnosis::new(Code::DirectSocketFailed, DID_NOT_OPEN)
            .causes(&[
                "The browser does not trust the API server's certificate, or cannot reach it.",
                "The API server rejects the token.",
                "You may not get, or from Kubernetes 1.35 create, pods/exec in that namespace.",
                "The pod or container does not exist, or has no node yet.",
                "A proxy in front of the API server does not read a token in the subprotocol.",
            ])
            .fix(
                Fix::new("Open the API server's /version in a tab")
                    .text("That shows whether the browser reaches and trusts it."),
            )
            .fix(run_doctor())
    })
}

pub(super) fn run_doctor() -> Fix {
    Fix::new("Let porthole doctor tell these apart")
        .shell("porthole doctor --kubeconfig KUBECONFIG --token-file FILE -n NAMESPACE POD")
}

pub(super) fn pasted_handshake_401() -> Diagnosis {
    Diagnosis::new(Code::Unauthorized, "The WebSocket handshake was answered with 401.")
        .causes(&[
            "The client sends its token on REST requests, but not on the socket.",
            "The API server rejects the token.",
            "The kubelet rejects the API server's certificate, and the token is fine.",
        ])
        .fix(Fix::new("Give porthole doctor the token and this error").shell(
            "porthole doctor --kubeconfig KUBECONFIG --token-file FILE --error-file ERROR -n NAMESPACE POD",
        ))
}

pub(crate) fn token_not_on_socket(target: &Target) -> Diagnosis {
    let mut python = String::new();
    for line in include_str!("exec.py").lines() {
        let value = match line.trim_start().split_once('=') {
            Some((key @ "name", _)) => Some((key, target.pod.as_str())),
            Some((key @ "namespace", _)) => Some((key, target.namespace.as_str())),
            Some((key @ "container", _)) => target.container.as_deref().map(|name| (key, name)),
            _ => None,
        };
        python += &match value.filter(|(_, value)| !value.is_empty()) {
            Some((key, value)) => format!("    {key}={},\n", quoted(value)),
            None => format!("{line}\n"),
        };
    }
    Diagnosis::new(Code::TokenNotOnSocket, "The cluster accepts the token, but it did not arrive with the WebSocket.")
        .causes(&[
            "The client leaves the Authorization header off the handshake, or sends another token there.",
            "A proxy removes the token from upgrades, or does not read one in the subprotocol.",
        ])
        .fix(
            Fix::new("Send the token with the handshake")
                .text("This works in Python's kubernetes client. Set the three variables that it reads.")
                .snippet("python", &python),
        )
}
