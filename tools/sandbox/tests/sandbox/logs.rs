//! Container logs, through the API server.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::support::{SHARED, assert_contains, wait_for};

#[test]
fn options_select_and_stamp_lines() {
    let cluster = &SHARED.cluster;
    let pod = cluster.run_pod(
        "options",
        "echo one; echo two; until [ -e /tmp/go ]; do sleep 0.1; done; echo three; exec sleep 1000",
    );
    let logs = |options: &[&str]| cluster.kubectl(&[&["logs", &pod], options].concat());
    wait_for("two lines", || (logs(&[]) == "one\ntwo\n").then_some(()));
    // So the third is in a later second, which is all that --since-time can tell apart.
    wait_for("the lines to age", || {
        logs(&["--since=1s"]).is_empty().then_some(())
    });
    cluster.sh(&pod, "touch /tmp/go");
    wait_for("three lines", || {
        (logs(&[]) == "one\ntwo\nthree\n").then_some(())
    });
    assert_eq!(logs(&["--tail=2"]), "two\nthree\n");
    assert_eq!(logs(&["--limit-bytes=6", "--follow"]), "one\ntw");
    assert_eq!(logs(&["--since=1h"]), "one\ntwo\nthree\n");
    let last = logs(&["--timestamps", "--tail=1"]);
    let (time, text) = last.split_once(' ').unwrap();
    assert_eq!(
        (time.len(), text),
        ("2000-01-01T00:00:00.000000000Z".len(), "three\n")
    );
    assert_eq!(logs(&["--since-time", time]), "three\n");
    assert_contains(
        &cluster.refusal(&["logs", &pod, "--previous"]),
        r#"previous terminated container "main""#,
    );
}

#[test]
fn following_ends_with_the_container_whose_log_becomes_the_previous_one() {
    let cluster = &SHARED.cluster;
    let pod = cluster.run_pod(
        "follow",
        "echo first; until [ -e /tmp/go ]; do sleep 0.1; done; printf last >&2",
    );
    let mut follow = cluster
        .command(&["logs", "--follow", &pod])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(follow.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "first");
    // The exec may be killed with its container, so its outcome says nothing.
    cluster
        .command(&["exec", &pod, "--", "touch", "/tmp/go"])
        .output()
        .unwrap();
    assert_eq!(lines.collect::<Vec<_>>(), ["last"]);
    assert!(follow.wait().unwrap().success());
    cluster.await_pod(&pod, "/containerStatuses/0/restartCount", json!(1));
    assert_eq!(
        cluster.kubectl(&["logs", "--previous", &pod]),
        "first\nlast"
    );
    cluster.kubectl(&["delete", "pod", &pod, "--wait=false"]);
}
