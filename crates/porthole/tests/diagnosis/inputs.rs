//! Credentials and pasted errors, as people have them.

use std::os::unix::fs::PermissionsExt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, doctor, doctor_text, explain, shared};

const DENIAL: &str =
    r#"User "ann" cannot list resource "pods" in API group "" in the namespace "dev""#;

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

/// A user whose plugin, named by a relative path, prints its argument and a variable.
fn plugin(sandbox: &Sandbox, status: Value) -> Value {
    let path = sandbox.file("#!/bin/sh\ncase $KUBERNETES_EXEC_INFO in *ExecCredential*) printf %s%s \"$1\" \"$REST\"; esac");
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o700)).unwrap();
    json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": format!("./{}", path.rsplit('/').next().unwrap()),
        "args": [r#"{"kind":"ExecCredential","status":"#],
        "env": [{"name": "REST", "value": format!("{status}}}")}],
    }})
}

#[test]
fn each_kind_of_kubeconfig_user_works() {
    let sandbox = shared();
    let (token, chain, key) = (
        sandbox.read("tokens/test-sa"),
        sandbox.read("pki/admin.crt"),
        sandbox.read("pki/admin.key"),
    );
    let account = "system:serviceaccount:test-ns:test-sa";
    for (user, name, by_subprotocol) in [
        (
            json!({"tokenFile": "sandbox/tokens/test-sa"}),
            account,
            "ok",
        ),
        (
            json!({"token": sandbox.read("tokens/admin"), "as": account}),
            account,
            "ok",
        ),
        (plugin(&sandbox, json!({"token": token})), account, "ok"),
        (
            plugin(
                &sandbox,
                json!({"clientCertificateData": chain, "clientKeyData": key}),
            ),
            "admin",
            "not-tried",
        ),
        (
            json!({"client-certificate": "sandbox/pki/admin.crt", "client-key": "sandbox/pki/admin.key"}),
            "admin",
            "not-tried",
        ),
        (
            json!({"client-certificate-data": STANDARD.encode(&chain), "client-key-data": STANDARD.encode(&key)}),
            "admin",
            "not-tried",
        ),
    ] {
        let report = doctor(&sandbox.kubeconfig(user), &["test-pod"]);
        assert_eq!(report.outcome("authenticate"), Ok(format!("as {name:?}")));
        assert_eq!(report.results()[3..5], ["ok", by_subprotocol]);
        assert_eq!(report.0["ok"], true);
    }
}

#[test]
fn a_token_file_stands_alone_however_it_was_saved() {
    let sandbox = shared();
    let admin = sandbox.kubeconfig(json!({"client-certificate": "sandbox/pki/admin.crt", "client-key": "sandbox/pki/admin.key"}));
    let token = sandbox.read("tokens/nobody");
    let (head, tail) = token.split_at(80);
    for content in [
        utf16(&format!("{token}\r\n")),
        format!("Bearer {head}\r\n{tail}\r\n").into_bytes(),
        STANDARD.encode(&token).into_bytes(),
    ] {
        let report = doctor(
            &admin,
            &["--token-file", &sandbox.file(content), "test-pod"],
        );
        assert_eq!(
            report.outcome("authenticate").unwrap(),
            "as \"system:serviceaccount:test-ns:nobody\""
        );
    }
}

#[test]
fn bad_arguments_are_named() {
    let sandbox = shared();
    let empty = sandbox.file("\n");
    let no_plugin = sandbox.kubeconfig(json!({"exec": {"command": "no-such-plugin"}}));
    for (kubeconfig, args, words) in [
        (
            &sandbox.admin,
            vec!["--context", "prod", "p"],
            r#"no context "prod"; it has ["sandbox"]"#,
        ),
        (
            &sandbox.admin,
            vec!["--token-file", &empty, "p"],
            "the token is empty",
        ),
        (
            &sandbox.admin,
            vec!["--error-file", &empty, "p"],
            "no text to explain",
        ),
        (&sandbox.admin, vec!["../secrets"], "cannot name a pod"),
        (
            &no_plugin,
            vec!["p"],
            "cannot run its plugin \"no-such-plugin\"",
        ),
    ] {
        let run = doctor_text(kubeconfig, &args);
        assert_eq!((run.code, run.stdout.as_str()), (Some(1), ""));
        assert!(run.stderr.contains(words), "{run:?}");
    }
}

#[test]
fn explain_prints_only_yaml_on_stdout() {
    let plain = explain(&[], DENIAL);
    assert_eq!(plain.code, Some(0));
    assert!(
        plain
            .stdout
            .starts_with("apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\n")
    );
    assert!(plain.stderr.contains("kubectl create rolebinding"));
    assert_eq!(
        explain(&["-"], utf16(&format!("{DENIAL}\r\n"))).stdout,
        plain.stdout
    );
}

#[test]
fn explain_fails_when_it_cannot_do_its_job() {
    for (args, input, words) in [
        (
            &[][..],
            "the \x1b[2Jmoon is full".to_owned(),
            "Not understood:\nthe \\u001b[2Jmoon is full\n",
        ),
        (&[], String::new(), "no text"),
        (&[], "a".repeat(17 << 20), "limit of 8 MiB"),
        (
            &["no-such-file"],
            String::new(),
            "cannot read \"no-such-file\"",
        ),
    ] {
        let run = explain(args, input);
        assert_eq!((run.code, run.stdout.as_str()), (Some(1), ""));
        assert!(run.stderr.contains(words), "{run:?}");
    }
}
