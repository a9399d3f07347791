//! Each fault, as a user meets it through the real API server.

use std::process::Command;

use porthole_sandbox::Fault;
use serde_json::Value;

use crate::support::{PROGRAM, SHARED, Sandbox, V4, V5, assert_contains};

const LOGS: [&str; 2] = ["logs", "migrate-x4s8d"];

/// Checks what v5, v4 and logs each say under `fault`, and that a shell outlasts it.
fn check(sandbox: &Sandbox, fault: Fault, v5: &str, v4: (u16, &str), logs: &str) {
    let cluster = &sandbox.cluster;
    // This leaves a connection in the API server's pool.
    assert_eq!(cluster.kubectl(&LOGS), "applied 3 migrations\n");
    let mut earlier = cluster.exec(
        V5,
        "test-pod",
        &["sh", "-c", "echo started; read -r _; exit 5"],
    );
    earlier.expect("started");
    sandbox.fault(fault);
    assert_contains(&cluster.refusal(&LOGS), logs);
    let ending = cluster.exec(V5, "test-pod", &["true"]).finish();
    assert_eq!(ending.status["code"], 500);
    assert_contains(ending.message(), v5);
    let (status, _) = cluster
        .try_exec(V4, "test-pod", &["true"], "stdout=true")
        .err()
        .unwrap();
    assert_eq!(status, v4.0);
    // SPDY is passed through as v4 is, and kubectl reads the whole of the refusal.
    let mut spdy = cluster.command(&["exec", "test-pod", "--", "true"]);
    let spdy = spdy
        .env("KUBECTL_REMOTE_COMMAND_WEBSOCKETS", "false")
        .output()
        .unwrap();
    assert_contains(&String::from_utf8_lossy(&spdy.stderr), v4.1);
    earlier.send(0, "\n");
    assert_eq!(earlier.finish().exit_code(), Some(5));
    sandbox.fault(Fault::None);
    assert_eq!(cluster.sh("test-pod", "echo healed"), "healed\n");
}

/// A dying kubelet looks like exit 0 under v5, and like nothing at all under v4.
fn check_drop(sandbox: &Sandbox) {
    let [v5, v4] = [V5, V4].map(|protocol| {
        let mut terminal = sandbox.cluster.terminal(
            protocol,
            "test-pod",
            &["sh", "-c", "echo started; exec sleep 987"],
        );
        terminal.expect("started");
        terminal
    });
    sandbox.fault(Fault::Drop);
    let (v5, v4) = (v5.finish(), v4.finish());
    assert_eq!((v5.exit_code(), v5.close), (Some(0), Some(1000)));
    assert_eq!((v4.status, v4.close), (Value::Null, None));
    assert_eq!(
        sandbox
            .cluster
            .sh("test-pod", "ps -o args | grep -c '^[^/]*sleep 98[7]$'"),
        "2\n"
    );
}

#[test]
fn faults_of_the_node() {
    let sandbox = Sandbox::start(&[]);
    let upgrade = "unable to upgrade connection: Unauthorized";
    check(
        &sandbox,
        Fault::Unauthorized,
        upgrade,
        (401, upgrade),
        "the server has asked for the client to provide credentials",
    );
    let forbidden = |verb| {
        format!(
            "Forbidden (user=kube-apiserver-kubelet-client, verb={verb}, resource=nodes, subresource(s)=[proxy])"
        )
    };
    check(
        &sandbox,
        Fault::Forbidden,
        &forbidden("create"),
        (403, &forbidden("create")),
        &forbidden("get"),
    );
    for (fault, cause) in [
        (
            Fault::BadCertificate,
            "x509: certificate signed by unknown authority",
        ),
        (Fault::Unreachable, "connect: connection refused"),
    ] {
        check(&sandbox, fault, cause, (500, cause), cause);
    }
    check_drop(&sandbox);
}

#[test]
fn faults_of_the_tunnel() {
    let sandbox = Sandbox::start(&["--tunnel"]);
    let cause = "No agent available";
    check(&sandbox, Fault::NoAgent, cause, (500, cause), cause);
    check_drop(&sandbox);
}

#[test]
fn a_fault_that_cannot_be_set_says_why() {
    let empty = tempfile::tempdir().unwrap();
    for (dir, name, reason) in [
        (SHARED.dir.as_path(), "no-agent", "up --tunnel"),
        (SHARED.dir.as_path(), "flood", "bad-certificate"),
        (empty.path(), "none", "no sandbox is running in"),
    ] {
        let output = Command::new(PROGRAM)
            .args(["fault", name, "--dir"])
            .arg(dir)
            .output()
            .unwrap();
        assert!(!output.status.success());
        assert_contains(&String::from_utf8_lossy(&output.stderr), reason);
    }
}
