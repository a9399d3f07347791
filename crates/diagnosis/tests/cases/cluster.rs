//! Replies that the sandbox's API server does not give.

use porthole_diagnosis::{Code, Inquiry, Request, Step};
use porthole_protocol::failure::Failure;
use proptest::prelude::*;
use serde_json::json;

use crate::{ANN, context, inquire, seeded, status};

/// Answers as a server on which ann has only `verb` on pods/exec.
fn only(verb: &'static str) -> impl Fn(Request) -> Result<String, Failure> {
    move |request| match request {
        Request::Post { path, .. } if path.ends_with("selfsubjectreviews") => Ok(ANN.into()),
        Request::Post { body, .. } => Ok(
            json!({"status": {"allowed": body.contains(&format!("\"verb\":\"{verb}\""))}})
                .to_string(),
        ),
        _ => Err(status(403, "no")),
    }
}

/// A fixture of Kubernetes 1.35's reply to a WebSocket exec with get but not
/// create, after `pkg/registry/core/pod/rest/authorize.go`.
fn denial_of_1_35(reason: &str) -> Failure {
    status(403, &format!("pods \"web\" is forbidden: {reason}"))
}

#[test]
fn kubernetes_1_35_wants_create_too() {
    for reason in [
        "",
        "RBAC: role.rbac.authorization.k8s.io \"gone\" not found",
    ] {
        let diagnosis = inquire(denial_of_1_35(reason), context(), only("get"));
        assert_eq!(diagnosis.code, Code::ExecNeedsCreate);
        let commands = diagnosis.grant.unwrap().commands(true);
        assert!(
            commands.contains("-n dev --verb=create --resource=pods/exec --resource-name=web\n")
        );
        assert!(commands.ends_with(" --user=ann\n"));
    }
    let unprobed = Inquiry::new(denial_of_1_35(""), context()).conclude();
    assert_eq!(
        (unprobed.code, unprobed.grant),
        (Code::ExecNeedsCreate, None)
    );
    let other = inquire(denial_of_1_35("not today"), context(), only("create"));
    assert_eq!((other.code, other.grant), (Code::Forbidden, None));
}

#[test]
fn kubernetes_1_35_wants_create_for_a_port_too() {
    let mut context = context();
    context.action = porthole_diagnosis::Action::Forward;
    let diagnosis = inquire(denial_of_1_35(""), context, only("get"));
    let commands = diagnosis.grant.unwrap().commands(false);
    assert!(commands.contains("--verb=create --resource=pods/portforward\n"));
}

#[test]
fn a_plain_401_on_exec_is_the_kubelets_only_if_the_token_works() {
    let plain = || Failure::Cluster {
        status: 401,
        body: "Unauthorized".into(),
    };
    let offline = Failure::Network {
        message: String::new(),
    };
    for (review, code, token_rejected) in [
        (Ok(ANN.to_owned()), Code::KubeletUnauthorized, false),
        (
            Err(status(404, "a server before 1.28")),
            Code::KubeletUnauthorized,
            false,
        ),
        (Err(plain()), Code::TokenNotRecognised, true),
        (Err(offline), Code::Unauthorized, false),
    ] {
        let diagnosis = inquire(plain(), context(), |_| review.clone());
        assert_eq!(
            (diagnosis.code, diagnosis.token_rejected),
            (code, token_rejected)
        );
    }
}

#[test]
fn a_missing_command_is_not_a_missing_shell() {
    for (tried, code) in [
        (
            &["sh", "/bin/sh", "bash", "powershell.exe", "cmd.exe"][..],
            Code::NoShell,
        ),
        (&["sh", "/bin/sh", "bash", "psql"], Code::CommandNotFound),
        (&["/bin/bash"], Code::CommandNotFound),
    ] {
        let tried = tried.iter().map(|&program| program.to_owned()).collect();
        let failure = Failure::NotStarted {
            tried,
            message: String::new(),
        };
        assert_eq!(Inquiry::new(failure, context()).conclude().code, code);
    }
}

#[test]
fn an_unknown_error_is_shown_as_it_came() {
    let diagnosis = inquire(
        status(500, "etcdserver: leader changed"),
        context(),
        only("get"),
    );
    assert_eq!((diagnosis.understood, diagnosis.fixes.len()), (false, 0));
    assert_eq!(
        diagnosis.server_said.as_deref(),
        Some("etcdserver: leader changed")
    );
}

#[test]
fn the_init_container_that_holds_a_pod_up_is_named() {
    let diagnose = |migrate: serde_json::Value| {
        let pod = json!({
            "spec": {
                "nodeName": "n",
                "containers": [{"name": "app"}],
                "initContainers": [{"name": "done"}, {"name": "mesh", "restartPolicy": "Always"}, {"name": "migrate"}],
            },
            "status": {
                "containerStatuses": [{"name": "app", "state": {"waiting": {"reason": "PodInitializing"}}}],
                "initContainerStatuses": [
                    {"name": "done", "state": {"terminated": {}}},
                    {"name": "mesh", "state": {"running": {}}},
                    migrate,
                ],
            },
        });
        let failure = status(500, "container not found (\"app\")");
        inquire(failure, context(), |_| Ok(pod.to_string()))
    };
    let start = r#"Container "app" waits for the init container "migrate", which"#;
    let looping = diagnose(json!({
        "name": "migrate",
        "restartCount": 2,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 3}},
    }));
    assert_eq!(
        looping.summary,
        format!("{start} keeps stopping (restarts: 2, exit code 3), so there is nothing to enter.")
    );
    let (step, target) = looping.fixes[0].step.clone().unwrap();
    assert_eq!(
        (step, &*target.container.unwrap()),
        (Step::PreviousLog, "migrate")
    );

    let slow = diagnose(json!({"name": "migrate", "state": {"running": {}}}));
    assert_eq!(
        (slow.code, slow.summary),
        (Code::PodPending, format!("{start} is still running."))
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_report_holds_no_token_and_no_control_character(code in 200..600_u16, before in ".{0,20}", after in ".{0,20}") {
        let failure = status(code, &format!("{before}\x1b[2J eyJhbGciOiJSUzI1NiJ9.e30.c2VjcmV0 Bearer s3cr3t {after}"));
        let report = inquire(failure, context(), |_| Ok(after.clone())).report();
        prop_assert!(report.contains("<token>") && !report.contains("c2VjcmV0") && !report.contains("s3cr3t"));
        prop_assert!(!report.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
    }
}
