//! Pod status follows what really runs.

use serde_json::{Value, json};

use crate::support::{SHARED, V5, assert_contains};

fn script(name: &str, script: &str) -> Value {
    json!({"name": name, "image": "localhost/busybox:1", "command": ["sh", "-c", script]})
}

#[test]
fn the_fixture_has_a_pod_in_each_state() {
    let table = SHARED.cluster.kubectl(&["get", "pods", "--all-namespaces"]);
    let table = table.split_whitespace().collect::<Vec<_>>().join(" ");
    for row in [
        "test-ns test-pod 1/1 Running",
        "test-ns bash-pod 1/1 Running",
        "test-ns no-shell-pod 1/1 Running",
        "test-ns web-7d4b9c6f58-k2x9p 2/2 Running",
        "test-ns trainer-84c5d6f7b9-h6n3w 0/1 Pending",
        "test-ns migrate-x4s8d 0/1 Completed",
        "staging cache-0 1/1 Running",
    ] {
        assert_contains(&table, row);
    }
    let reason = "/containerStatuses/0/state/waiting/reason";
    SHARED
        .cluster
        .await_pod("worker-6b8f7c9d45-v7j2c", reason, json!("CrashLoopBackOff"));
    assert_eq!(
        SHARED.cluster.kubectl(&[
            "exec",
            "web-7d4b9c6f58-k2x9p",
            "--",
            "bash",
            "-c",
            "echo app"
        ]),
        "app\n"
    );
}

#[test]
fn containers_wait_for_init_containers() {
    let cluster = &SHARED.cluster;
    let init = script("init", "until [ -e /tmp/go ]; do sleep 0.1; done");
    let pod = cluster.create_pod(
        "init",
        json!({"initContainers": [init], "containers": [script("main", "sleep 1000")]}),
    );
    let status = cluster.await_pod(&pod, "/initContainerStatuses/0/started", json!(true));
    assert_eq!(status["phase"], "Pending");
    assert_eq!(
        status["containerStatuses"][0]["state"]["waiting"]["reason"],
        "PodInitializing"
    );
    // The exec may be killed with its container, so its outcome says nothing.
    cluster
        .command(&["exec", &pod, "-cinit", "--", "touch", "/tmp/go"])
        .output()
        .unwrap();
    let status = cluster.await_pod(&pod, "/containerStatuses/0/ready", json!(true));
    assert_eq!(
        status["initContainerStatuses"][0]["state"]["terminated"]["reason"],
        "Completed"
    );
}

#[test]
fn the_restart_policy_decides_what_follows_an_exit() {
    let cluster = &SHARED.cluster;
    for (policy, code, pointer, value) in [
        ("Never", 3, "/phase", "Failed"),
        ("OnFailure", 0, "/phase", "Succeeded"),
        (
            "OnFailure",
            3,
            "/containerStatuses/0/state/waiting/reason",
            "CrashLoopBackOff",
        ),
        (
            "Always",
            0,
            "/containerStatuses/0/state/waiting/reason",
            "CrashLoopBackOff",
        ),
    ] {
        let spec = json!({"restartPolicy": policy, "containers": [script("main", &format!("exit {code}"))]});
        let status = cluster.await_pod(&cluster.create_pod("exit", spec), pointer, json!(value));
        let container = &status["containerStatuses"][0];
        let restarted = value == "CrashLoopBackOff";
        assert_eq!(container["restartCount"] != 0, restarted);
        assert_eq!(
            container[if restarted { "lastState" } else { "state" }]["terminated"]["exitCode"],
            code
        );
    }
}

#[test]
fn an_unknown_image_cannot_be_pulled() {
    let cluster = &SHARED.cluster;
    let pod = cluster.create_pod(
        "image",
        json!({"containers": [{"name": "main", "image": "localhost/other:1"}]}),
    );
    let status = cluster.await_pod(
        &pod,
        "/containerStatuses/0/state/waiting/reason",
        json!("ImagePullBackOff"),
    );
    assert_eq!(status["phase"], "Pending");
    assert_contains(
        &cluster.refusal(&["logs", &pod]),
        "is waiting to start: trying and failing to pull image",
    );
    cluster.kubectl(&["delete", "pod", &pod]);
}

#[test]
fn an_ephemeral_container_shares_the_processes_of_its_target() {
    let cluster = &SHARED.cluster;
    let pod = cluster.create_pod(
        "debugged",
        json!({"containers": [{"name": "main", "image": "localhost/no-shell:1"}]}),
    );
    cluster.await_pod(&pod, "/phase", json!("Running"));
    let debug = json!({"name": "debug", "image": "localhost/busybox:1", "stdin": true, "tty": true, "targetContainerName": "main"});
    let patch = json!({"spec": {"ephemeralContainers": [debug]}}).to_string();
    cluster.kubectl(&[
        "patch",
        "pod",
        &pod,
        "--subresource=ephemeralcontainers",
        "--patch",
        &patch,
    ]);
    cluster.await_pod(&pod, "/ephemeralContainerStatuses/0/started", json!(true));
    let command = ["sh", "-c", "ps -o args; ls /proc/1/root/sleep"];
    let seen = cluster
        .try_exec(V5, &pod, &command, "container=debug&stdout=true")
        .unwrap()
        .finish()
        .stdout;
    assert_contains(&seen, "\n/sleep 2147483647\n");
    assert_contains(&seen, "\n/proc/1/root/sleep\n");
    cluster.kubectl(&["delete", "pod", &pod]);
}

#[test]
fn a_pod_runs_in_a_new_namespace() {
    let cluster = &SHARED.cluster;
    cluster.kubectl(&["create", "namespace", "fresh"]);
    cluster.kubectl(&["-nfresh", "run", "plain", "--image=localhost/no-shell:1"]);
    cluster.kubectl(&[
        "-nfresh",
        "wait",
        "--for=condition=Ready",
        "--timeout=120s",
        "pod/plain",
    ]);
}

#[test]
fn a_container_that_outgrows_its_limit_is_killed_and_events_tell_of_it() {
    let (cluster, pod) = (&SHARED.cluster, "reports-7f5d9c8b66-r2m5x");
    let end = "/containerStatuses/0/lastState/terminated";
    cluster.await_pod(pod, &format!("{end}/reason"), json!("OOMKilled"));
    cluster.await_pod(pod, &format!("{end}/exitCode"), json!(137));
    let of_pod = format!("--field-selector=involvedObject.name={pod}");
    let events = cluster.kubectl(&["get", "events", &of_pod]);
    assert_contains(&events, "Started container reports");
}
