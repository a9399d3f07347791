//! The errors of Python's kubernetes client.

use std::process::Command;

use serde_json::json;

use crate::sandbox::{Run, Sandbox, doctor, eventually, explain, shared, snippet};

/// A client that REST accepts, but whose header never reaches the socket.
const PRELUDE: &str = r#"
import os
from kubernetes import client, stream
config = client.Configuration()
config.host = os.environ["KUBE_SERVER"]
config.ssl_ca_cert = os.environ["KUBE_CA_FILE"]
token = open(os.environ["KUBE_TOKEN_FILE"]).read().strip()
api = client.CoreV1Api(client.ApiClient(config, "Authorization", "Bearer " + token))
"#;

fn python(sandbox: &Sandbox, token_file: &str, script: &str) -> Result<String, String> {
    let python = std::env::var_os("PORTHOLE_TEST_PYTHON")
        .expect("PORTHOLE_TEST_PYTHON is not set; run `cargo xtask test`");
    let mut command = Command::new(python);
    command.arg("-").envs([
        ("KUBE_SERVER", sandbox.server()),
        ("KUBE_CA_FILE", &sandbox.path("pki/ca.crt")),
        ("KUBE_TOKEN_FILE", token_file),
        ("NO_PROXY", "127.0.0.1"),
    ]);
    Run::of(&mut command, script).result()
}

#[test]
fn a_token_that_never_reached_the_socket_gets_a_snippet_that_works() {
    let sandbox = shared();
    let token = sandbox.path("tokens/test-sa");
    let blame = |traceback: &str| {
        let error = sandbox.file(traceback);
        let report = doctor(
            &sandbox.admin,
            &["--token-file", &token, "--error-file", &error, "test-pod"],
        );
        snippet(
            report.failed("pasted-error", "token-not-on-socket"),
            "python",
        )
        .to_owned()
    };
    let script = format!(
        "{PRELUDE}api.read_namespaced_pod('test-pod', 'test-ns')
stream.stream(api.connect_get_namespaced_pod_exec, 'test-pod', 'test-ns', command=['true'], stdout=True)"
    );
    let without_token = python(&sandbox, &token, &script).unwrap_err();
    assert!(
        without_token.contains("Handshake status 403"),
        "{without_token}"
    );
    let fixed = blame(&without_token);
    assert_eq!(python(&sandbox, &token, &fixed).unwrap().trim(), "it works");

    let stale_token = python(&sandbox, &sandbox.file("stale"), &fixed).unwrap_err();
    assert!(
        stale_token.contains("Handshake status 401"),
        "{stale_token}"
    );
    assert_eq!(blame(&stale_token), fixed);
    let alone = explain(&["--json"], &stale_token).json();
    assert_eq!(alone["diagnoses"][0]["code"], "unauthorized");
}

#[test]
fn a_tracebacks_yaml_lifts_its_denial() {
    let sandbox = shared();
    let token =
        sandbox.file(sandbox.run("kubectl create sa script >&2; kubectl create token script"));
    let script = format!("{PRELUDE}api.list_namespaced_config_map('staging')");
    let traceback = python(&sandbox, &token, &script).unwrap_err();
    let explanation = explain(&["--json"], &traceback).json();
    assert_eq!(
        explanation["diagnoses"].as_array().unwrap().len(),
        1,
        "{traceback}"
    );
    assert_eq!(explanation["unknown"], json!([]), "{traceback}");
    sandbox.apply(&explain(&[], &traceback).stdout);
    eventually(|| python(&sandbox, &token, &script));
}
