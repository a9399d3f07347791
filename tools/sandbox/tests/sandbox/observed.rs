//! What a real kubelet and containerd do. These tests pass on any cluster that has
//! the sandbox's fixture and images; `PORTHOLE_TEST_KUBECONFIG` points them at one.

use std::io::Write;
use std::process::Stdio;

use crate::support::{ANY_CLUSTER as CLUSTER, V4, V5, assert_contains, wait_for};

#[test]
fn an_exit_code_is_reported_and_the_socket_closed_normally() {
    for protocol in [V5, V4] {
        let ending = CLUSTER
            .exec(
                protocol,
                "test-pod",
                &["sh", "-c", "echo out; echo err >&2; exit 7"],
            )
            .finish();
        assert_eq!(
            (ending.exit_code(), ending.close),
            (Some(7), Some(1000)),
            "{ending:?}"
        );
        assert_eq!(
            (ending.stdout.as_str(), ending.stderr.as_str()),
            ("out\n", "err\n")
        );
    }
    assert_eq!(
        CLUSTER
            .exec(V4, "test-pod", &["sh", "-c", "exit 7"])
            .finish()
            .message(),
        "command terminated with non-zero exit code: error executing command [sh -c exit 7], exit code 7"
    );
}

#[test]
fn a_program_that_cannot_start_is_an_internal_error_in_the_words_of_runc() {
    for protocol in [V5, V4] {
        for (pod, program, cause) in [
            ("no-shell-pod", "sh", "executable file not found in $PATH"),
            ("test-pod", "bash", "executable file not found in $PATH"),
            (
                "test-pod",
                "/bin/bash",
                "stat /bin/bash: no such file or directory",
            ),
            ("test-pod", "/etc/passwd", "permission denied"),
        ] {
            let ending = CLUSTER.exec(protocol, pod, &[program]).finish();
            assert_eq!(
                (&ending.status["code"], ending.close),
                (&500.into(), Some(1000))
            );
            assert_eq!(ending.status["reason"], "InternalError");
            assert_contains(
                ending.message(),
                "Internal error occurred: error executing command in container: \
                 failed to exec in container: failed to start exec \"",
            );
            let expected = format!(
                "\": OCI runtime exec failed: exec failed: unable to start container process: \
                 exec: \"{program}\": {cause}: unknown"
            );
            assert_contains(ending.message(), &expected);
        }
    }
}

#[test]
fn a_terminal_has_its_size_from_the_start_and_follows_changes() {
    let script = r#"first="$TERM $(stty size)"; echo started
        until [ "$(stty size)" = "50 132" ]; do sleep 0.1; done; echo "$first""#;
    for protocol in [V5, V4] {
        // The first size races the command's start, and on a busy machine can lose.
        wait_for("a terminal with its first size", || {
            let mut terminal = CLUSTER.terminal(protocol, "test-pod", &["sh", "-c", script]);
            terminal.expect("started\r\n");
            terminal.resize(132, 50);
            (terminal.finish().stdout == "xterm 30 100\r\n").then_some(())
        });
    }
}

#[test]
fn control_c_interrupts_a_flood_and_spares_the_shell() {
    for protocol in [V5, V4] {
        let mut shell = CLUSTER.terminal(protocol, "test-pod", &["sh"]);
        shell.expect("# ");
        shell.send(0, "yes\n");
        shell.expect("y\r\ny\r\n");
        shell.send(0, "\x03");
        shell.expect("# ");
        shell.send(0, "exit $?\n");
        assert_eq!(shell.finish().exit_code(), Some(130));
    }
}

#[test]
fn a_client_that_leaves_causes_no_hang_up() {
    for (number, (protocol, politely)) in [(V5, true), (V5, false), (V4, true), (V4, false)]
        .into_iter()
        .enumerate()
    {
        let file = format!("/tmp/left-{}-{number}", std::process::id());
        // Only a shell and a foreground child that both outlive the client make the last file.
        let script = format!(
            "sh -c 'echo started; until [ -e {file} ]; do sleep 0.1; done' && touch {file}.done"
        );
        let mut terminal = CLUSTER.terminal(protocol, "test-pod", &["sh", "-c", &script]);
        terminal.expect("started");
        if politely {
            terminal.close()
        } else {
            drop(terminal)
        }
        CLUSTER.sh("test-pod", &format!("sleep 0.3; touch {file}"));
        wait_for("the shell to go on", || {
            CLUSTER
                .sh("test-pod", &format!("ls {file}*"))
                .contains(".done")
                .then_some(())
        });
    }
}

#[test]
fn deleting_the_pod_ends_its_shells_with_137() {
    let pod = CLUSTER.run_pod("deleted", "exec sleep 1000");
    let shells = [V5, V4].map(|protocol| {
        let mut shell = CLUSTER.terminal(protocol, &pod, &["sh"]);
        shell.expect("# ");
        shell
    });
    CLUSTER.kubectl(&["delete", "pod", &pod]);
    for shell in shells {
        assert_eq!(shell.finish().exit_code(), Some(137));
    }
    assert_contains(&CLUSTER.refusal(&["get", "pod", &pod]), "NotFound");
}

#[test]
fn a_second_exec_sees_and_can_signal_the_first() {
    let file = format!("/tmp/first-{}", std::process::id());
    let script = format!("echo $$ >{file}; echo started; WHO=first exec sleep 1000");
    let mut first = CLUSTER.terminal(V5, "bash-pod", &["bash", "-c", &script]);
    first.expect("started");
    let look = format!("cd /proc/$(cat {file}); tr '\\0' ' ' <environ; readlink fd/0; cat stat");
    let seen = wait_for("sleep", || {
        Some(CLUSTER.sh("bash-pod", &look)).filter(|seen| seen.contains("(sleep) S"))
    });
    assert_contains(&seen, "WHO=first");
    assert_contains(&seen, "/dev/pts/");
    CLUSTER.sh("bash-pod", &format!("kill -HUP $(cat {file})"));
    assert_eq!(first.finish().exit_code(), Some(129));
}

#[test]
fn kubectl_passes_megabytes_both_ways_and_the_end_of_input() {
    let input: String = (0..300_000).map(|number| format!("{number}\n")).collect();
    for websockets in ["true", "false"] {
        let mut command =
            CLUSTER.command(&["exec", "-i", "test-pod", "--", "sh", "-c", "cat; exit 3"]);
        command.env("KUBECTL_REMOTE_COMMAND_WEBSOCKETS", websockets);
        let mut kubectl = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (mut stdin, input) = (kubectl.stdin.take().unwrap(), input.as_bytes());
        let output = std::thread::scope(|threads| {
            threads.spawn(move || stdin.write_all(input).unwrap());
            kubectl.wait_with_output().unwrap()
        });
        assert_eq!(output.status.code(), Some(3));
        assert!(
            output.stdout == input,
            "{} of {} bytes came back",
            output.stdout.len(),
            input.len()
        );
    }
}

#[test]
fn a_container_that_does_not_run_takes_no_exec() {
    let container =
        serde_json::json!({"name": "main", "image": "localhost/busybox:1", "command": ["nope"]});
    let pod = CLUSTER.create_pod("broken", serde_json::json!({"containers": [container]}));
    let status = CLUSTER.await_pod(
        &pod,
        "/containerStatuses/0/state/waiting/reason",
        "CrashLoopBackOff".into(),
    );
    let end = &status["containerStatuses"][0]["lastState"]["terminated"];
    assert_eq!(
        (&end["reason"], &end["exitCode"]),
        (&"StartError".into(), &128.into())
    );
    assert_contains(
        end["message"].as_str().unwrap(),
        r#"exec: "nope": executable file not found in $PATH"#,
    );
    let refusal = CLUSTER.try_exec(V4, &pod, &["sh"], "stdout=true").err();
    assert_eq!(
        refusal,
        Some((500, r#"container not found ("main")"#.into()))
    );
    let ending = CLUSTER.exec(V5, &pod, &["sh"]).finish();
    assert_contains(
        ending.message(),
        r#"unable to upgrade connection: container not found ("main")"#,
    );
    CLUSTER.kubectl(&["delete", "pod", &pod, "--wait=false"]);
}
