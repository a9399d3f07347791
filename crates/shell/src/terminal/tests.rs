//! With this machine's `sh`, which on Debian is dash. The gateway's tests run
//! the commands on terminals in containers.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use porthole_protocol::channel::Size;
use porthole_protocol::launch::Program;
use porthole_protocol::target::Target;

use super::*;
use crate::launch::Launch;

/// Starts a launch script in a new session, and gives orders with `path` for PATH.
fn check(name: &str, path: &str) {
    let mark = format!("{name}{}", std::process::id());
    let program = Program {
        command: Some("sleep 30 & echo; sleep 30; echo survived".into()),
        ..Program::default()
    };
    let launch = Launch::new(&program, Size { cols: 80, rows: 24 }, &mark);
    // Under nohup, the script would inherit an ignored signal.
    let mut child = Command::new("env")
        .args(["--default-signal=HUP", "setsid"])
        .args(launch.argv())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut printed = BufReader::new(child.stdout.take().unwrap());
    printed.read_line(&mut String::new()).unwrap();
    let give = |order: Order| {
        let argv = order.command("/bin/sh", &mark);
        let output = Command::new(&argv[0])
            .args(&argv[1..])
            .env("PATH", path)
            .output();
        Report::read(&mark, &output.unwrap().stdout).unwrap()
    };
    for order in [Order::Check, Order::EndIfIdle] {
        let report = give(order);
        assert!(
            matches!(report, Report::Found(Work::Running(_))),
            "{report:?}"
        );
    }
    assert_eq!(give(Order::End), Report::Gone);
    child.wait().unwrap();
    assert_eq!(std::io::read_to_string(printed).unwrap(), "");
    assert_eq!(give(Order::Check), Report::Gone);
}

#[test]
fn a_command_and_its_children_end_only_when_that_is_the_order() {
    check("tools", "/usr/bin:/bin");
}

#[test]
fn builtins_are_enough() {
    check("bare", "/nonexistent");
}

#[test]
fn only_a_whole_line_with_this_mark_is_a_report_and_its_text_is_plain() {
    for output in ["", "b2:gone \n", "a1:gone", "a1:busy sle"] {
        assert_eq!(Report::read("a1", output.as_bytes()), None);
    }
    let work = Work::Running("x a1:gone \u{fffd}[2J".into());
    assert_eq!(
        Report::read("a1", b"a1:busy x a1:gone \x1b[2J \n"),
        Some(Report::Found(work))
    );
}

#[test]
fn the_longest_command_passes_a_proxy_with_8_kib_for_the_request_line() {
    let argv = stand_by("/bin/sh", &"m".repeat(22), Duration::from_hours(1));
    let length = Target::default().exec_path(&argv, false).len();
    assert!(length < 7600, "{length}");
}
