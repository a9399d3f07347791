//! What a container is made of, and who may enter it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::{SHARED, V4, V5, assert_contains, program, wait_for};

#[test]
fn a_container_sees_only_itself() {
    let cluster = &SHARED.cluster;
    assert_eq!(SHARED.info()["confined"], true, "{}", SHARED.messages());
    let container = json!({
        "name": "main",
        "image": "localhost/busybox:1",
        "command": ["sleep", "1000"],
        "env": [{"name": "GREETING", "value": "hello"}],
    });
    let pod = cluster.create_pod("alone", json!({"containers": [container]}));
    cluster.await_pod(&pod, "/phase", json!("Running"));
    let run = |command: &[&str]| cluster.exec(V5, &pod, command).finish().stdout;
    assert_eq!(
        run(&["ps", "-o", "args"]),
        "COMMAND\nsleep 1000\nps -o args\n"
    );
    assert_eq!(
        run(&["env"]),
        format!("GREETING=hello\nHOME=/root\nHOSTNAME={pod}\nPATH=/bin\n")
    );
    assert_eq!(run(&["hostname"]), format!("{pod}\n"));
    assert_eq!(run(&["ls", "/proc/self/fd"]), "0\n1\n2\n3\n");
    assert_eq!(
        run(&["sh", "-c", "tail -n +3 /proc/net/dev | cut -d: -f1 | xargs"]),
        "lo\n"
    );
    assert_eq!(
        run(&[
            "grep",
            "-E",
            "^(SigBlk|SigIgn|CapEff|CapBnd)",
            "/proc/self/status"
        ])
        .matches("0000000000000000")
        .count(),
        4
    );
    cluster.sh(&pod, "touch /tmp/only-here");
    cluster.sh("test-pod", "! test -e /tmp/only-here");
    assert_eq!(
        cluster
            .exec(V5, &pod, &["test", "-e", SHARED.dir.to_str().unwrap()])
            .finish()
            .exit_code(),
        Some(1)
    );
    cluster.sh(&pod, "which sh vi less top stty sha256sum");
}

#[test]
fn a_client_that_does_not_read_stalls_the_writer_and_loses_nothing() {
    let cluster = &SHARED.cluster;
    for protocol in [V5, V4] {
        // More than all the buffers on the way hold.
        let script =
            format!("echo $$ >/tmp/{protocol}; exec dd if=/dev/zero bs=1M count=64 status=none");
        let socket = cluster.exec(protocol, "test-pod", &["sh", "-c", &script]);
        let mut last = String::new();
        wait_for("the writer to stall", || {
            let now = cluster.sh(
                "test-pod",
                &format!("sleep 0.2; grep wchar /proc/$(cat /tmp/{protocol})/io; true"),
            );
            (now.contains("wchar") && std::mem::replace(&mut last, now) == last).then_some(())
        });
        assert_eq!(socket.finish().stdout.len(), 64 << 20);
    }
}

#[test]
fn a_terminal_loses_none_of_its_last_output() {
    let expected: String = (1..=20_000).map(|number| format!("{number}\r\n")).collect();
    for protocol in [V5, V4] {
        let ending = SHARED
            .cluster
            .terminal(protocol, "test-pod", &["sh", "-c", "seq 20000 | cat"])
            .finish();
        assert!(
            ending.stdout == expected,
            "{} of {} bytes came",
            ending.stdout.len(),
            expected.len()
        );
    }
}

#[test]
fn attach_joins_the_first_process() {
    let cluster = &SHARED.cluster;
    let container =
        json!({"name": "main", "image": "localhost/busybox:1", "stdin": true, "command": ["cat"]});
    let pod = cluster.create_pod("attached", json!({"containers": [container]}));
    cluster.await_pod(&pod, "/phase", json!("Running"));
    let mut attach = cluster
        .command(&["attach", "-qi", &pod])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    attach
        .stdin
        .as_ref()
        .unwrap()
        .write_all(b"echoed\n")
        .unwrap();
    assert_eq!(
        BufReader::new(attach.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap(),
        "echoed"
    );
    assert!(attach.wait().unwrap().success());
    assert_eq!(cluster.kubectl(&["logs", &pod]), "echoed\n");
}

#[test]
fn each_persona_has_its_rights_and_no_more() {
    for (persona, expected) in [
        (
            "test-sa",
            vec!["pods [] [] [get list]", "pods/exec [] [] [get create]"],
        ),
        ("create-only", vec!["pods/exec [] [] [create]"]),
        ("nobody", vec![]),
    ] {
        let token = format!("--token={}", SHARED.read(&format!("tokens/{persona}")));
        let table = SHARED
            .cluster
            .kubectl(&[&token, "auth", "can-i", "--list", "--no-headers"]);
        let mut rules: Vec<_> = table
            .lines()
            .filter(|rule| !rule.starts_with([' ']) && !rule.starts_with("selfsubject"))
            .map(|rule| rule.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect();
        rules.sort();
        assert_eq!(rules, expected);
    }
}

#[test]
fn the_administrators_certificate_opens_the_api_server_but_neither_node_nor_etcd() {
    let curl = |authority: &str, identity: Option<&str>, url: &str| {
        let mut curl = Command::new(program("curl"));
        curl.current_dir(SHARED.dir.join("pki")).args([
            "-s",
            "--noproxy",
            "*",
            "--cacert",
            authority,
            url,
        ]);
        if let Some(name) = identity {
            curl.args([
                "--cert",
                &format!("{name}.crt"),
                "--key",
                &format!("{name}.key"),
            ]);
        }
        String::from_utf8(curl.output().unwrap().stdout).unwrap()
    };
    let nodes = format!("{}/api/v1/nodes", SHARED.info()["server"].as_str().unwrap());
    let nodes: serde_json::Value =
        serde_json::from_str(&curl("ca.crt", Some("admin"), &nodes)).unwrap();
    assert_eq!(nodes["items"][0]["metadata"]["name"], SHARED.info()["node"]);

    let port = &nodes["items"][0]["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"];
    let node = format!("https://127.0.0.1:{port}/healthz");
    assert_eq!(curl("node-ca.crt", Some("kubelet-client"), &node), "ok");
    assert_eq!(curl("node-ca.crt", None, &node), "Unauthorized");
    assert_eq!(curl("node-ca.crt", Some("admin"), &node), "");

    let flags = crate::lifetime::descendants(SHARED.pid())
        .into_iter()
        .map(|process| process.command);
    let flags = flags.collect::<Vec<_>>().join(" ");
    let etcd = flags
        .split(' ')
        .find_map(|flag| flag.strip_prefix("--etcd-servers="))
        .unwrap();
    let etcd = format!("{etcd}/version");
    assert_contains(
        &curl("etcd-ca.crt", Some("etcd-client"), &etcd),
        "etcdserver",
    );
    assert_eq!(curl("etcd-ca.crt", None, &etcd), "");
    assert_eq!(curl("etcd-ca.crt", Some("admin"), &etcd), "");
}
