//! Pods and containers that cannot be entered.

use serde_json::{Value, json};

use crate::sandbox::{doctor, doctor_text, eventually, mentions, shared, snippet, text};

fn suggested<'a>(diagnosis: &'a Value, field: &str) -> Vec<&'a str> {
    let suggestions = diagnosis["suggestions"].as_array().unwrap().iter();
    suggestions
        .map(|suggestion| text(&suggestion["target"][field]))
        .collect()
}

#[test]
fn a_healthy_pod_passes_every_check_in_its_default_container() {
    let run = doctor_text(
        &shared().admin,
        &["-n", "test-ns", "pod/web-7d4b9c6f58-k2x9p"],
    );
    assert_eq!(run.code, Some(0));
    let lines: Vec<_> = run.stdout.lines().collect();
    assert_eq!(lines.len(), 6, "{run:?}");
    assert!(lines.iter().all(|line| line.starts_with("ok ")));
    assert!(lines[2].ends_with("trying container app"));
}

#[test]
fn a_missing_pod_offers_near_names_and_the_workloads_pod() {
    let sandbox = shared();
    for (name, expected) in [
        ("tset-pod", vec!["test-pod"]),
        ("bash", vec!["bash-pod"]),
        ("api-79c5d8f6b4-zzzzz", vec!["api-5f6c8d7b94-m8r4t"]),
        ("unheard-of", vec![]),
    ] {
        let report = doctor(&sandbox.admin, &[name]);
        assert_eq!(
            suggested(report.failed("exec-header", "pod-not-found"), "pod"),
            expected
        );
    }
}

#[test]
fn a_missing_container_offers_the_others() {
    let report = doctor(&shared().admin, &["web-7d4b9c6f58-k2x9p", "-c", "ap"]);
    for check in ["exec-header", "logs"] {
        assert_eq!(
            suggested(report.failed(check, "container-not-found"), "container"),
            ["proxy", "app", "prepare"]
        );
    }
}

#[test]
fn a_finished_init_container_offers_the_running_ones() {
    let report = doctor(&shared().admin, &["web-7d4b9c6f58-k2x9p", "-c", "prepare"]);
    let mut others = suggested(
        report.failed("exec-header", "container-not-running"),
        "container",
    );
    others.sort_unstable();
    assert_eq!(others, ["app", "proxy"]);
}

#[test]
fn pods_that_do_not_run() {
    let sandbox = shared();
    for (pod, code, words) in [
        ("trainer-84c5d6f7b9-h6n3w", "pod-pending", "Unschedulable"),
        ("worker-6b8f7c9d45-v7j2c", "crash-loop", "exit code 1"),
        ("migrate-x4s8d", "pod-completed", "Succeeded"),
    ] {
        // A crashing container does run now and then.
        let diagnosis = eventually(|| doctor(&sandbox.admin, &[pod]).fails("exec-header", code));
        assert_eq!(diagnosis["hop"], "container");
        mentions(&diagnosis["summary"], &[words]);
        eventually(|| sandbox.shell(&sandbox.admin, snippet(&diagnosis, "shell"), ""));
    }
}

#[test]
fn no_shell_points_to_a_debug_container() {
    let report = doctor(&shared().admin, &["no-shell-pod"]);
    assert_eq!(
        snippet(report.failed("exec-header", "no-shell"), "shell"),
        "kubectl debug -it -n test-ns no-shell-pod --image=busybox --target=test-container"
    );
}

#[test]
fn a_user_who_cannot_read_the_pod_gets_what_the_reply_shows() {
    let sandbox = shared();
    let user = sandbox.account("blind");
    sandbox.run(
        "kubectl create role blind --verb=get,create --resource=pods/exec
         kubectl create rolebinding blind --role=blind --serviceaccount=test-ns:blind",
    );
    eventually(|| doctor(&user, &["test-pod"]).outcome("exec-header"));
    let report = doctor(&user, &["migrate-x4s8d"]);
    mentions(
        &report.failed("exec-header", "container-not-running")["causes"],
        &["crashed or finished"],
    );
    let report = doctor(&user, &["web-7d4b9c6f58-k2x9p"]);
    assert!(
        suggested(
            report.failed("exec-header", "container-not-chosen"),
            "container"
        )
        .contains(&"app")
    );
}

#[test]
fn text_from_a_pod_cannot_drive_the_terminal() {
    let sandbox = shared();
    let spec =
        json!({"schedulingGates": [{"name": "example.com/hold"}], "nodeSelector": {"a": "b"}});
    sandbox.run(&format!(
        "kubectl run sly --image=none -n staging --overrides='{}'",
        json!({"spec": spec})
    ));
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "\x1b[2J\u{9b}\rok", "message": "\x1b]0;x\x07"});
    let patch = sandbox.file(json!({"status": {"conditions": [condition]}}).to_string());
    for format in [&[][..], &["--json"]] {
        // The node may write its own condition over this one.
        let output = eventually(|| {
            sandbox.run(&format!(
                "kubectl patch pod sly -n staging --subresource=status --patch-file {patch}"
            ));
            let output = doctor_text(
                &sandbox.admin,
                &[&["-n", "staging", "sly"], format].concat(),
            )
            .stdout;
            if output.contains("[2J") {
                Ok(output)
            } else {
                Err(output)
            }
        });
        assert!(
            !output.contains(|c: char| c.is_control() && c != '\n'),
            "{output:?}"
        );
    }
}
