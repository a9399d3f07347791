//! Failures before the API server has looked at the request.

use porthole_protocol::api::MAX_HEADER_TOKEN;
use porthole_protocol::failure::Refusal;
use porthole_protocol::paste::shell_quote;

use super::token;
use crate::code::{Code, Hop};
use crate::diagnosis::Diagnosis;
use crate::evidence::Evidence;
use crate::fix::Fix;
use crate::text::{has_any, quoted};

pub(super) fn refusal(evidence: &Evidence, refusal: Refusal, message: &str) -> Diagnosis {
    let context = &evidence.context;
    let simple =
        |code, summary, fix, text| Diagnosis::new(code, summary).fix(Fix::new(fix).text(text));
    match refusal {
        Refusal::NoToken => token::anonymous(evidence),
        Refusal::BadToken => token::malformed(),
        Refusal::UpgradeMissing => upgrade_dropped(false),
        Refusal::Unreachable => api_server_unreachable(),
        Refusal::UntrustedCertificate => untrusted_ca(),
        Refusal::OriginNotAllowed => {
            let origin = context.origin.as_deref().unwrap_or("ORIGIN");
            let summary = format!(
                "The gateway does not take requests from pages at {}.",
                quoted(origin)
            );
            Diagnosis::new(Code::OriginNotAllowed, &summary).fix(
                Fix::new("Allow that origin, if you trust it")
                    .text("If it is the gateway's own address, have the proxy pass the Host header on instead.")
                    .shell(&format!("porthole serve --allow-origin {}", shell_quote(origin))),
            )
        }
        Refusal::HostNotAllowed => simple(
            Code::HostNotAllowed,
            "The gateway listens on loopback, and was called by another name.",
            "Open it as localhost or 127.0.0.1",
            "Behind a proxy on the same machine, name the public address with --allow-origin.",
        ),
        Refusal::BadRequest | Refusal::RouteNotAllowed => simple(
            Code::RequestRefused,
            "The gateway does not pass this request on.",
            "Reload the page, or ask the API server itself",
            "The gateway relays only well-formed requests on the routes that the console needs.",
        ),
        Refusal::Impersonation => simple(
            Code::RequestRefused,
            "The gateway does not pass Impersonate headers on.",
            "Use that identity's own token",
            "If you set no such header, a proxy adds it.",
        ),
        Refusal::UnknownCluster => simple(
            Code::UnknownCluster,
            "The gateway has no cluster of that name.",
            "Choose a cluster from the list",
            "The clusters are the contexts of the gateway's kubeconfig.",
        ),
        Refusal::BrokenCluster => simple(
            Code::BrokenCluster,
            "This cluster's entry in the kubeconfig cannot be used.",
            "Correct the entry",
            "The gateway reads its kubeconfig when it starts.",
        ),
        Refusal::Limit => Diagnosis::new(
            Code::GatewayLimit,
            &format!("The gateway is at a limit: {message}."),
        )
        .fix(Fix::new("Close what you no longer need, and try again")),
        Refusal::ShuttingDown => simple(
            Code::GatewayStopping,
            "The gateway is stopping.",
            "Try again in a moment",
            "If it is being restarted, it will be back.",
        ),
        Refusal::UnknownSession => simple(
            Code::UnknownSession,
            "The gateway holds no such shell for this sign-in. If the gateway was killed, the process may still be running.",
            "Open a new shell",
            "The old one has ended, belongs to another sign-in, or was lost when the gateway restarted.",
        ),
        Refusal::SessionEnded => Diagnosis::new(
            Code::SessionEnded,
            &format!("The gateway ended this shell: {message}."),
        )
        .fix(Fix::new("Open a new shell, if you still need one")),
        Refusal::CutOff => simple(
            Code::CutOff,
            "The link to this shell is gone, and what ran in it was left running.",
            "Let it finish, or end it from your list of shells",
            "It stalls once its output has nowhere to go, after 120 to 170 KB.",
        ),
        Refusal::Moved => simple(
            Code::Moved,
            "This durable shell runs on, and another gateway takes it over.",
            "If you were watching, ask its owner for a new link",
            "Its owner’s page follows it by itself.",
        ),
        Refusal::NoKeeper => Diagnosis::new(
            Code::NoKeeper,
            &format!("A durable shell cannot run here: {message}."),
        )
        .fix(Fix::new("Open an ordinary shell")),
        Refusal::KeeperGone => simple(
            Code::KeeperGone,
            "This durable shell is no longer in its container.",
            "Open a new shell",
            "It ends with its container, and when it is left idle. Its keeper may also have been killed or deleted.",
        ),
        Refusal::ReplicaLost => simple(
            Code::ReplicaLost,
            match context.action {
                crate::Action::Forward => {
                    "The preview was lost with the gateway replica that held it."
                }
                _ => "The shell was lost with the gateway replica that held it.",
            },
            "Open a new one",
            "That replica has stopped, or does not answer. The others still work.",
        ),
        Refusal::NotRecorded => simple(
            Code::NotRecorded,
            "The gateway requires a recording, and cannot keep one of this.",
            "Tell the gateway's operator",
            "The error gives the cause, and the gateway's log has the rest.",
        ),
        Refusal::UnknownRecording | Refusal::RecordingDenied => simple(
            Code::RecordingRefused,
            "The gateway has no such recording for you.",
            "Choose one from the list",
            "A recording is for its owner and for auditors, until its retention ends.",
        ),
        Refusal::SessionsDenied => simple(
            Code::SessionsDenied,
            "You may not oversee other people's sessions in this namespace.",
            "Ask its owner for a link, or an administrator for the Role",
            "The Role is porthole-overseer, with list, get and delete on sessions.audit.porthole.",
        ),
        Refusal::NotShared => simple(
            Code::NotShared,
            "No shell is shared under this link.",
            "Ask its owner for a new link",
            "The sharing was stopped, or the shell has ended.",
        ),
        Refusal::UnknownHandle => simple(
            Code::UnknownHandle,
            "The gateway no longer knows the handle that stands for your token.",
            "Try again",
            "If it keeps happening, the gateway's replicas cannot reach each other.",
        ),
        Refusal::TurnedOff => simple(
            Code::TurnedOff,
            "This feature is turned off for this cluster.",
            "Ask the gateway's operator",
            "The setting is disable. No right in Kubernetes changes it.",
        ),
        Refusal::ReasonRequired => simple(
            Code::ReasonRequired,
            "Nothing starts in this cluster's pods without a reason.",
            "Give a reason, and try again",
            "The error says what the gateway's operator asks for.",
        ),
        Refusal::ProviderUnreachable
        | Refusal::ProviderRefused
        | Refusal::ProxyTokenMissing
        | Refusal::SignInBusy
        | Refusal::GatewayCredential
        | Refusal::ConciergeMissing
        | Refusal::ExchangeRefused
        | Refusal::WrongAudience
        | Refusal::TokenRefused
        | Refusal::CannotImpersonate => super::sign_in::refusal(evidence, refusal),
        Refusal::NotHttp | Refusal::Other => Diagnosis::unknown(Hop::Gateway),
    }
}

/// The length of the token in the page's headers, which a handle makes nothing.
pub(super) fn token_in_headers(evidence: &Evidence) -> usize {
    let context = &evidence.context;
    let has_handle = context.origin.is_some() && context.token_len > MAX_HEADER_TOKEN;
    if has_handle { 0 } else { context.token_len }
}

/// Explains a reply made between the browser and the gateway.
pub(super) fn proxy_reply(evidence: &Evidence, status: u16, body: &str) -> Diagnosis {
    if is_about_headers(status, body) {
        return header_too_large(token_in_headers(evidence));
    }
    if status == 429 {
        return Diagnosis::new(
            Code::TooManyRequests,
            "A proxy is limiting the rate of requests.",
        )
        .at(Hop::Proxy)
        .fix(Fix::new("Wait a few seconds, and try again"));
    }
    proxy_answered(status, body, "the gateway")
}

/// Explains a reply from the cluster's address that no API server would make.
pub(super) fn cluster_proxy_reply(
    evidence: &Evidence,
    status: u16,
    body: &str,
) -> Option<Diagnosis> {
    if is_about_headers(status, body) {
        return Some(header_too_large(evidence.context.token_len));
    }
    let foreign = is_html(body) || matches!(status, 300..400 | 407 | 502);
    (foreign && status != 429).then(|| proxy_answered(status, body, "the API server"))
}

fn is_html(body: &str) -> bool {
    body.trim_start_matches(['\u{feff}', ' ', '\r', '\n', '\t'])
        .starts_with('<')
}

fn is_about_headers(status: u16, body: &str) -> bool {
    let phrases = [
        "Header Or Cookie Too Large",
        "request header field exceeds",
        "Headers Too Long",
    ];
    matches!(status, 431 | 494) || (status == 400 && has_any(body, &phrases))
}

fn proxy_answered(status: u16, body: &str, behind: &str) -> Diagnosis {
    let page = if is_html(body) { " and a web page" } else { "" };
    let summary = format!("A proxy answered in place of {behind}, with HTTP {status}{page}.");
    let diagnosis = Diagnosis::new(Code::ProxyAnswered, &summary);
    match status {
        500.. => diagnosis
            .causes(&[
                &format!("The proxy is up, but {behind} is down or too slow."),
                "The proxy has the wrong address for it.",
            ])
            .fix(Fix::new("Read the proxy's error log").text("It names the address that failed.")),
        _ => diagnosis
            .causes(&[
                "The proxy wants you to sign in to it, or your session there has ended.",
                "The proxy blocks this path, or sends it to another server.",
            ])
            .fix(
                Fix::new("Sign in to the proxy again, then check its routes")
                    .text("In a browser, reloading the page does the first."),
            ),
    }
}

/// `upstream` says that it was the API server that missed the header.
pub(super) fn upgrade_dropped(upstream: bool) -> Diagnosis {
    let diagnosis = if upstream {
        Diagnosis::new(Code::UpgradeDropped, "The request reached the API server without its Upgrade header.").causes(&[
            "A proxy in front of the API server does not pass WebSocket upgrades.",
            "The client made a plain request; in Python, wrap the call in kubernetes.stream.stream.",
        ])
    } else {
        Diagnosis::new(
            Code::UpgradeDropped,
            "Plain requests reach the gateway, but a proxy on the way does not pass WebSocket upgrades.",
        )
    };
    diagnosis.fix(
        Fix::new("Have the proxy pass Upgrade")
            .text("For nginx, put these beside proxy_pass.")
            .snippet(
                "nginx",
                "proxy_http_version 1.1;\n\
                 proxy_set_header Upgrade $http_upgrade;\n\
                 proxy_set_header Connection \"upgrade\";\n\
                 proxy_set_header Host $http_host;",
            ),
    )
}

pub(super) fn header_too_large(token_len: usize) -> Diagnosis {
    let mut summary = "The request's headers are too large for a proxy on the way".to_owned();
    if token_len > 0 {
        summary += &format!(
            "; the token alone has {token_len} characters, and a third more on a WebSocket"
        );
    }
    Diagnosis::new(Code::HeaderTooLarge, &(summary + "."))
        .fix(
            Fix::new("Raise the proxy's limit")
                .text("For nginx, put this in the http block.")
                .snippet("nginx", "large_client_header_buffers 4 64k;"),
        )
        .fix(
            Fix::new("Or send less")
                .text("Use a token with fewer groups in it, or clear this site's cookies."),
        )
}

pub(super) fn gateway_down() -> Diagnosis {
    Diagnosis::new(Code::GatewayDown, "The gateway does not answer.")
        .causes(&[
            "The gateway has stopped, or the port-forward to it has.",
            "This computer is offline, or off the VPN.",
            "The browser withheld the reply: a sign-in proxy redirected it, or this page's origin is not allowed.",
        ])
        .fix(Fix::new("Reload the page").text("If it does not load, check that porthole serve is running."))
}

pub(super) fn api_server_unreachable() -> Diagnosis {
    Diagnosis::new(
        Code::ApiServerUnreachable,
        "The API server cannot be reached.",
    )
    .causes(&[
        "The cluster is down, or the kubeconfig has the wrong address for it.",
        "A firewall, a missing VPN or a wrong proxy setting is in the way.",
    ])
    .fix(
        Fix::new("Try it from the machine that makes the connection").shell("kubectl cluster-info"),
    )
}

pub(super) fn untrusted_ca() -> Diagnosis {
    Diagnosis::new(
        Code::UntrustedCa,
        "The API server's certificate is not trusted, so nothing was sent to it.",
    )
    .causes(&[
        "The kubeconfig has no CA for this cluster, or that of another or an earlier one.",
        "The certificate has expired, or is for another name; tls-server-name sets the name.",
        "A proxy intercepts TLS.",
    ])
    .fix(
        Fix::new("Put the cluster's CA in the kubeconfig")
            .text("Do not turn verification off: whoever is in between would get your token.")
            .shell(
                "kubectl config set-cluster CLUSTER --certificate-authority=ca.crt --embed-certs",
            ),
    )
}

pub(super) fn too_many_requests() -> Diagnosis {
    Diagnosis::new(
        Code::TooManyRequests,
        "The API server is turning requests away because it has too many.",
    )
    .fix(Fix::new("Wait a few seconds, and try again"))
    .fix(
        Fix::new("If it lasts, see which priority level is full")
            .shell("kubectl get --raw /debug/api_priority_and_fairness/dump_priority_levels"),
    )
}
