//! Failures that only a browser meets.

use porthole_diagnosis::{Code, Context, Hop, Inquiry, Request};
use porthole_protocol::claims::{Claims, Shape};
use porthole_protocol::failure::{Failure, Refusal};

use crate::{ANN, context, inquire, status};

const CLOSED: Failure = Failure::Handshake { direct: false };

fn offline() -> Failure {
    Failure::Network {
        message: "Failed to fetch".into(),
    }
}

fn proxy(status: u16, body: &str) -> Failure {
    Failure::Proxy {
        status,
        body: body.into(),
    }
}

#[test]
fn probes_tell_why_a_socket_to_the_gateway_never_opened() {
    let works = || Ok(ANN.to_owned());
    let foreign = Failure::gateway(Refusal::OriginNotAllowed, "no");
    for (rest, socket_opens, token_len, code, advice) in [
        (
            Err(offline()),
            false,
            40,
            Code::GatewayDown,
            "porthole serve",
        ),
        (
            Err(foreign),
            false,
            40,
            Code::OriginNotAllowed,
            "--allow-origin https://portal.example",
        ),
        (
            Err(proxy(200, "<html>Sign in")),
            false,
            40,
            Code::ProxyAnswered,
            "<html>Sign in",
        ),
        (
            Err(proxy(502, "<html>")),
            false,
            40,
            Code::ProxyAnswered,
            "the gateway is down",
        ),
        (
            Err(proxy(400, "Request Header Or Cookie Too Large")),
            true,
            4000,
            Code::HeaderTooLarge,
            "4000",
        ),
        (
            works(),
            false,
            9000,
            Code::UpgradeDropped,
            "proxy_set_header Upgrade $http_upgrade;",
        ),
        (
            Err(status(404, "old server")),
            false,
            40,
            Code::UpgradeDropped,
            "proxy_http_version 1.1;",
        ),
        (
            works(),
            true,
            4000,
            Code::HeaderTooLarge,
            "large_client_header_buffers",
        ),
        (works(), true, 900, Code::SocketFailed, "Possible causes"),
        // It travelled as a handle, so its length is not to blame.
        (works(), true, 9000, Code::SocketFailed, "Possible causes"),
    ] {
        let diagnosis = inquire(
            CLOSED,
            Context {
                token_len,
                ..context()
            },
            |request| match request {
                Request::SocketCheck if socket_opens => Ok(String::new()),
                Request::SocketCheck => Err(CLOSED),
                Request::Post { .. } => rest.clone(),
                Request::Get { path } => panic!("asked for {path}"),
            },
        );
        assert_eq!((diagnosis.code, diagnosis.token_rejected), (code, false));
        assert!(
            diagnosis.report().contains(advice),
            "{}",
            diagnosis.report()
        );
    }
}

#[test]
fn without_probes_the_causes_are_listed() {
    let mut inquiry = Inquiry::new(CLOSED, context());
    assert!(inquiry.next_probe().is_some());
    assert_eq!(inquiry.next_probe(), None);
    let diagnosis = inquiry.conclude();
    assert_eq!(
        (diagnosis.code, diagnosis.causes.len()),
        (Code::SocketFailed, 2)
    );
}

#[test]
fn direct_mode_makes_no_probe_and_reads_the_token() {
    let diagnose = |failure, expires| {
        let token = Some(Shape::Jwt(Claims {
            expires: Some(expires),
            ..Claims::default()
        }));
        inquire(
            failure,
            Context {
                direct: true,
                token,
                ..context()
            },
            |request| panic!("{request:?}"),
        )
    };
    let closed = || Failure::Handshake { direct: true };
    let current = diagnose(closed(), context().now + 1);
    assert_eq!(
        (current.code, current.token_rejected),
        (Code::DirectSocketFailed, false)
    );
    assert_eq!(current.causes.len(), 5);
    let expired = diagnose(closed(), context().now - 300);
    assert_eq!(
        expired.summary,
        "The token expired on 2027-01-15 07:55 UTC, 5 minutes ago."
    );
    assert!(expired.token_rejected);
    let message = "unable to upgrade connection: Unauthorized".to_owned();
    assert_eq!(
        diagnose(Failure::Stream { message }, 0).code,
        Code::KubeletUnauthorized
    );
}

#[test]
fn only_refusals_of_the_token_end_the_sign_in() {
    for (refusal, code, token_rejected) in [
        ("bad-token", "token-malformed", true),
        ("no-token", "no-token", false),
        ("host-not-allowed", "host-not-allowed", false),
        ("impersonation", "request-refused", false),
        ("upgrade-missing", "upgrade-dropped", false),
        ("unreachable", "api-server-unreachable", false),
        ("untrusted-certificate", "untrusted-ca", false),
        ("limit", "gateway-limit", false),
        ("session-ended", "session-ended", false),
        ("from-the-future", "unknown", false),
    ] {
        let failure = Failure::from_reply(400, Some(refusal), "its words");
        let diagnosis = inquire(failure.clone(), context(), |_| Err(failure.clone()));
        assert_eq!(
            (diagnosis.code.as_str(), diagnosis.token_rejected),
            (code, token_rejected)
        );
        assert_eq!(diagnosis.server_said.as_deref(), Some("its words"));
    }
}

#[test]
fn a_shell_that_was_ended_on_purpose_says_by_whom_and_blames_no_hop() {
    let failure = Failure::gateway(Refusal::SessionEnded, "olga closed it, saying “Freeze”");
    let diagnosis = inquire(failure.clone(), context(), |_| Err(failure.clone()));
    assert_eq!(
        diagnosis.summary,
        "The gateway ended this shell: olga closed it, saying “Freeze”."
    );
    assert_eq!(diagnosis.broken_hop(), None);
}

#[test]
fn a_lost_connection_says_what_is_wrong_now() {
    for (reply, hop) in [
        (offline(), Hop::Gateway),
        (
            Failure::gateway(Refusal::Unreachable, "refused"),
            Hop::ApiServer,
        ),
        (status(404, "pods \"web\" not found"), Hop::Container),
        (status(403, "no"), Hop::Kubelet),
    ] {
        let lost = Failure::Lost {
            message: "no status".into(),
        };
        let diagnosis = inquire(lost, context(), |_| Err(reply.clone()));
        assert_eq!((diagnosis.code, diagnosis.hop), (Code::ConnectionLost, hop));
    }
}

#[test]
fn an_unexplained_failure_keeps_its_words_and_still_asks_for_a_token() {
    let diagnosis = porthole_diagnosis::Diagnosis::unexplained(&crate::status(401, "Unauthorized"));
    assert_eq!(diagnosis.server_said.as_deref(), Some("Unauthorized"));
    assert!(diagnosis.token_rejected && !diagnosis.understood);
}
