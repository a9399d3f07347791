//! The cases that need no server, or that no test server can give. Their
//! replies are model-written fixtures; `crates/porthole/tests/diagnosis` has the
//! cases that come from a real API server.

mod access;
mod browser;
mod cluster;
mod pasted;

use porthole_diagnosis::{Action, Code, Context, Diagnosis, Inquiry, Request};
use porthole_protocol::claims::Shape;
use porthole_protocol::failure::Failure;
use porthole_protocol::target::Target;
use serde_json::json;

const ANN: &str = r#"{"status":{"userInfo":{"username":"ann","groups":["dev"]}}}"#;

/// A page that tries to open a shell in `dev/web`.
fn context() -> Context {
    Context {
        action: Action::Exec,
        target: Target {
            cluster: "c".into(),
            namespace: "dev".into(),
            pod: "web".into(),
            container: None,
        },
        token: Some(Shape::Opaque),
        token_len: 40,
        now: 1_800_000_000,
        direct: false,
        origin: Some("https://portal.example".into()),
    }
}

fn status(status: u16, message: &str) -> Failure {
    let body = json!({"kind": "Status", "message": message, "code": status}).to_string();
    Failure::Cluster { status, body }
}

fn inquire(
    failure: Failure,
    context: Context,
    answer: impl Fn(Request) -> Result<String, Failure>,
) -> Diagnosis {
    let mut inquiry = Inquiry::new(failure, context);
    for _ in 0..10 {
        let Some(probe) = inquiry.next_probe() else {
            return inquiry.conclude();
        };
        let reply = answer(probe.request());
        inquiry.record(probe, reply);
    }
    panic!("the probes do not end");
}

fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(0x706f_7274),
        failure_persistence: None,
        ..Default::default()
    }
}

#[test]
fn the_manual_has_one_entry_for_each_code() {
    let manual = include_str!("../../../../docs/reference/troubleshooting.md");
    let entries: Vec<_> = manual
        .lines()
        .filter_map(|line| line.strip_prefix("## "))
        .collect();
    let codes: Vec<_> = Code::ALL.iter().map(|code| code.as_str()).collect();
    assert_eq!(entries, codes);
}
