//! Pasted errors.

use porthole_diagnosis::{explain, printable, scrub};
use porthole_fuzz::run;
use serde_json::json;
use yaml_rust2::YamlLoader;

use crate::{SECRET, jwt};

const DENIAL: &str = r#"deployments.apps "web" is forbidden: User "system:serviceaccount:dev:ci" cannot patch resource "deployments/scale" in API group "apps" in the namespace "dev""#;
const WORDS: [&str; 12] = [
    "User \"",
    "\\\"",
    "\\n",
    "\\u000a",
    "\\x1b",
    "\\u202e",
    "&quot;",
    "*",
    "$(id)",
    "\n---\nkind: Pod\n",
    " at the cluster scope",
    "\x1b[31m",
];

fn samples() -> [String; 7] {
    [
        DENIAL.into(),
        json!({"kind": "Status", "message": DENIAL, "code": 403}).to_string(),
        r#"E0101 User "ann" cannot list deployments.apps/scale in the namespace "dev""#.into(),
        r#"forbidden: User "ann" cannot get path "/metrics""#.into(),
        "Handshake status 401 Unauthorized\nerror: x509: certificate signed by unknown authority"
            .into(),
        r#"Error from server (NotFound): pods "web" not found"#.into(),
        r#"error: unable to upgrade connection: container not found ("app")"#.into(),
    ]
}

#[test]
fn fuzz_a_grant_is_only_roles_and_bindings_in_plain_sight() {
    let samples = samples();
    run(1500, |fuzzer| {
        let Ok(explanation) = explain(&fuzzer.text(&samples, &WORDS)) else {
            return;
        };
        for report in explanation.diagnoses.iter().map(|it| it.report()) {
            assert_eq!(printable(&report), report);
        }
        let Some(grant) = explanation.grant else {
            return;
        };
        let narrow = fuzzer.rng.bool();
        let (yaml, commands) = (grant.yaml(narrow), grant.commands(narrow));
        assert_eq!(printable(&commands), commands);
        assert_eq!(printable(&yaml), yaml);
        for object in YamlLoader::load_from_str(&yaml).unwrap() {
            let kind = object["kind"]
                .as_str()
                .unwrap()
                .trim_start_matches("Cluster");
            assert!(["Role", "RoleBinding"].contains(&kind), "{yaml}");
            let name = object["metadata"]["name"].as_str().unwrap();
            assert!(!name.is_empty() && !name.contains(['/', '%']), "{yaml}");
        }
    });
}

#[test]
fn a_token_in_place_of_a_name_is_not_repeated() {
    let text = DENIAL.replace("system:serviceaccount:dev:ci", &jwt(&json!({})));
    let explanation = explain(&text).unwrap();
    assert!(explanation.diagnoses[0].summary.contains("<token>"));
    assert!(!json!(explanation).to_string().contains(SECRET));
}

#[test]
fn fuzz_an_explanation_holds_no_token() {
    let (samples, token) = (samples(), jwt(&json!({})));
    run(1500, |fuzzer| {
        let mut text = fuzzer.text(&samples, &WORDS);
        let at = text.floor_char_boundary(fuzzer.rng.usize(..=text.len()));
        let lead = fuzzer.pick(&[" ", " Bearer ", " token=", " --token "]);
        text.insert_str(at, &format!("{lead}{token} "));
        assert!(!scrub(&text).contains(SECRET));
        let shown = json!(explain(&text).unwrap()).to_string();
        assert!(!shown.contains(SECRET), "{text}\n{shown}");
    });
}
