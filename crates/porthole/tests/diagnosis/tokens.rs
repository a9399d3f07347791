//! The server says "Unauthorized" to all of these. doctor tells them apart.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use crate::sandbox::{
    Report, Sandbox, doctor, eventually, exclusive, mentions, shared, snippet, text,
};

/// test-sa's token with `changes` to its claims, signed with the key in the file `key`.
fn mint(sandbox: &Sandbox, key: &str, changes: Value) -> String {
    let token = sandbox.read("tokens/test-sa");
    let parts: Vec<_> = token.split('.').collect();
    let mut claims: Value =
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(parts[1]).unwrap()).unwrap();
    claims
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    let signed = format!(
        "{}.{}",
        parts[0],
        URL_SAFE_NO_PAD.encode(claims.to_string())
    );
    let key = PrivatePkcs8KeyDer::from_pem_file(sandbox.path(key)).unwrap();
    let random = SystemRandom::new();
    let key = EcdsaKeyPair::from_pkcs8(&ES256, key.secret_pkcs8_der(), &random).unwrap();
    format!(
        "{signed}.{}",
        URL_SAFE_NO_PAD.encode(key.sign(&random, signed.as_bytes()).unwrap())
    )
}

const OWN_KEY: &str = "pki/sa.key";
/// Any key that does not sign this cluster's tokens.
const OTHER_KEY: &str = "pki/etcd.key";

fn with_token(sandbox: &Sandbox, token: &str) -> Report {
    doctor(
        &sandbox.admin,
        &["--token-file", &sandbox.file(token), "test-pod"],
    )
}

#[track_caller]
fn rejected(sandbox: &Sandbox, token: &str, code: &str) -> Value {
    let report = with_token(sandbox, token);
    let diagnosis = report.failed("authenticate", code);
    assert_eq!(diagnosis["serverSaid"], "Unauthorized");
    assert_eq!(
        (&diagnosis["hop"], &diagnosis["tokenRejected"]),
        (&json!("authentication"), &json!(true))
    );
    assert_eq!(report.results()[2..], ["not-tried"; 4]);
    assert!(!report.0.to_string().contains(token.trim()));
    diagnosis.clone()
}

#[test]
fn a_minted_token_works_until_a_claim_is_changed() {
    let sandbox = shared();
    let with = |changes| mint(&sandbox, OWN_KEY, changes);
    assert_eq!(with_token(&sandbox, &with(json!({}))).0["ok"], true);

    let expired = with(json!({"iat": 1_700_000_000, "nbf": 1_700_000_000, "exp": 1_700_003_600}));
    let diagnosis = rejected(&sandbox, &expired, "token-expired");
    mentions(&diagnosis["summary"], &["2023-11-14 23:13 UTC", "days ago"]);

    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs();
    let diagnosis = rejected(
        &sandbox,
        &with(json!({"nbf": now + 5 * 3600 + 1800})),
        "token-not-yet-valid",
    );
    mentions(&diagnosis["summary"], &["5 hours from now"]);
}

#[test]
fn no_token_is_anonymous_and_gets_no_grant() {
    let sandbox = shared();
    let report = doctor(&sandbox.kubeconfig(json!({})), &["test-pod"]);
    let diagnosis = report.failed("authenticate", "no-token");
    mentions(&diagnosis["serverSaid"], &["system:anonymous"]);
    assert_eq!(diagnosis["grant"], Value::Null);
}

#[test]
fn damaged_tokens() {
    let sandbox = shared();
    let token = sandbox.read("tokens/test-sa");
    for end in [40, token.len() / 2, token.len() - 1] {
        rejected(&sandbox, &token[..end], "token-cut-short");
    }
    rejected(&sandbox, &token.replacen('.', ".!", 1), "token-malformed");
    rejected(&sandbox, &token[5..], "token-not-recognised");
}

#[test]
fn the_command_for_a_wrong_audience_gives_a_working_token() {
    let sandbox = shared();
    let token = sandbox.run("kubectl create token test-sa --audience vault");
    let diagnosis = rejected(&sandbox, &token, "token-wrong-audience");
    mentions(&diagnosis["summary"], &["vault"]);
    let token = sandbox.run(snippet(&diagnosis, "shell"));
    assert_eq!(with_token(&sandbox, &token).0["ok"], true);
}

#[test]
fn another_issuer_is_certain_only_where_the_cluster_names_its_own() {
    let sandbox = exclusive();
    let issuer = "https://oidc.other.example";
    let token = mint(&sandbox, OTHER_KEY, json!({"iss": issuer, "aud": [issuer]}));
    let diagnosis = rejected(&sandbox, &token, "token-check-issuer");
    mentions(&diagnosis["summary"], &[issuer]);
    mentions(
        &diagnosis["causes"],
        &["another cluster's issuer", "was deleted"],
    );

    sandbox.run("kubectl create clusterrolebinding issuer --clusterrole=system:service-account-issuer-discovery --group=system:unauthenticated");
    let diagnosis =
        eventually(|| with_token(&sandbox, &token).fails("authenticate", "token-other-issuer"));
    mentions(
        &diagnosis["summary"],
        &[issuer, "https://kubernetes.default.svc"],
    );
}

#[test]
fn a_deleted_account_a_deleted_pod_and_a_foreign_signer_share_a_code() {
    let sandbox = shared();
    // Neither token is used before the deletion, since the server caches a success.
    let of_account = sandbox
        .run("kubectl create sa gone >&2; kubectl create token gone; kubectl delete sa gone >&2");
    let of_pod = sandbox.run(
        r#"kubectl run bound --image=none --overrides='{"spec":{"serviceAccountName":"test-sa","nodeSelector":{"a":"b"}}}' >&2
           kubectl create token test-sa --bound-object-kind=Pod --bound-object-name=bound
           kubectl delete pod bound >&2"#,
    );
    for token in [&of_account, &of_pod, &mint(&sandbox, OTHER_KEY, json!({}))] {
        let diagnosis = rejected(&sandbox, token, "token-rejected");
        mentions(
            &diagnosis["causes"],
            &["service account", "bound to", "signed by another"],
        );
        assert_eq!(
            text(&diagnosis["causes"][1]).contains("\"bound\""),
            *token == of_pod
        );
    }
}

#[test]
fn an_identity_providers_jwt_points_to_pinniped_or_a_proxy() {
    let sandbox = shared();
    let claims = json!({"iss": "https://login.example", "sub": "ann", "aud": "cli"});
    let diagnosis = rejected(
        &sandbox,
        &mint(&sandbox, OTHER_KEY, claims),
        "jwt-not-accepted",
    );
    mentions(
        &diagnosis,
        &["https://login.example", "Pinniped", "OIDC proxy"],
    );
}
