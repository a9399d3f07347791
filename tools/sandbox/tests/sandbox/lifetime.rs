//! Starting and stopping: the folder, and the processes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;

use crate::support::{PROGRAM, SHARED, Sandbox, V5, assert_contains, wait_for};

/// A process of this machine that has not ended.
#[derive(Clone, PartialEq)]
pub struct Process {
    pid: i32,
    parent: i32,
    pub command: String,
}

fn processes() -> Vec<Process> {
    let read = |entry: fs::DirEntry| {
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        fields.next().filter(|state| *state != "Z")?;
        Some(Process {
            pid: entry.file_name().to_str()?.parse().ok()?,
            parent: fields.next()?.parse().ok()?,
            command: fs::read_to_string(entry.path().join("cmdline"))
                .ok()?
                .replace('\0', " "),
        })
    };
    fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(read)
        .collect()
}

pub fn descendants(ancestor: i32) -> Vec<Process> {
    let all = processes();
    let (mut found, mut parents) = (Vec::new(), vec![ancestor]);
    while let Some(parent) = parents.pop() {
        for child in all.iter().filter(|process| process.parent == parent) {
            parents.push(child.pid);
            found.push(child.clone());
        }
    }
    found
}

/// Ends the sandbox with `signal`, under a shell that has a daemon, and sees all go.
fn check_nothing_is_left(sandbox: &Sandbox, signal: Signal) {
    let daemon = format!("sleep 9{}", sandbox.pid());
    let mut shell = sandbox.cluster.terminal(
        V5,
        "test-pod",
        &[
            "sh",
            "-c",
            &format!("(setsid {daemon} &); echo started; sleep 1000"),
        ],
    );
    shell.expect("started");
    let is_daemon = |process: &Process| process.command.trim_end() == daemon;
    wait_for("the daemon", || processes().into_iter().find(is_daemon));
    let before = descendants(sandbox.pid());
    assert!(
        before
            .iter()
            .any(|process| process.command.contains("kube-apiserver"))
    );
    sandbox.signal(signal);
    wait_for("every process to end", || {
        let is_ours = |process: &Process| {
            is_daemon(process)
                || process.pid == sandbox.pid()
                || before.iter().any(|old| old.pid == process.pid)
        };
        (!processes().iter().any(is_ours)).then_some(())
    });
    assert!(!sandbox.dir.join("kubeconfig").exists());
}

fn refusal(dir: &Path) -> String {
    let output = Command::new(PROGRAM)
        .args(["up", "--dir"])
        .arg(dir)
        .output()
        .unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn no_signal_leaves_a_process_and_the_folder_can_be_used_again() {
    let dir = tempfile::tempdir().unwrap();
    let mut tokens = Vec::new();
    for signal in [Signal::KILL, Signal::TERM] {
        let sandbox = Sandbox::start_with(Some(dir.path()), &[], &[]);
        tokens.push(sandbox.read("tokens/admin"));
        check_nothing_is_left(&sandbox, signal);
    }
    assert_ne!(tokens[0], tokens[1]);
}

#[test]
fn without_a_working_bubblewrap_shells_run_and_are_called_unconfined() {
    let programs = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/bin/false", programs.path().join("bwrap")).unwrap();
    let path = format!(
        "{}:{}",
        programs.path().display(),
        std::env::var("PATH").unwrap()
    );
    let sandbox = Sandbox::start_with(None, &[], &[("PATH", path.as_ref())]);
    assert_eq!(sandbox.info()["confined"], false);
    assert_contains(&sandbox.messages(), "UNCONFINED");
    assert_contains(&sandbox.read("kubeconfig"), "UNCONFINED");
    assert_eq!(
        sandbox.cluster.sh("test-pod", "echo \"[$HOST_SECRET]\""),
        "[]\n"
    );
    assert_contains(
        sandbox
            .cluster
            .exec(V5, "no-shell-pod", &["sh"])
            .finish()
            .message(),
        "executable file not found",
    );
    check_nothing_is_left(&sandbox, Signal::KILL);
}

#[test]
fn the_folder_is_private_and_the_kubeconfig_says_what_this_is() {
    assert_eq!(
        SHARED.dir.metadata().unwrap().permissions().mode() & 0o777,
        0o700
    );
    let extension =
        "-ojsonpath={.contexts[0].context.extensions[?(@.name=='porthole')].extension.notice}";
    assert_contains(
        &SHARED.cluster.kubectl(&["config", "view", extension]),
        "stand-in node, whose shells run on this machine",
    );
    assert!(!SHARED.messages().contains(&SHARED.read("tokens/admin")));
}

#[test]
fn a_live_folder_is_refused_and_left_alone() {
    assert_contains(&refusal(&SHARED.dir), "already running");
    assert_eq!(
        SHARED
            .cluster
            .kubectl(&["exec", "test-pod", "--", "echo", "alive"]),
        "alive\n"
    );
}

#[test]
fn a_folder_with_someone_elses_kubeconfig_is_refused_and_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("kubeconfig"), "precious").unwrap();
    assert_contains(&refusal(dir.path()), "its kubeconfig would be lost");
    assert_eq!(
        fs::read_to_string(dir.path().join("kubeconfig")).unwrap(),
        "precious"
    );
}
