//! The errors of other programs.

use porthole_diagnosis::{ExplainError, MAX_EXPLAIN_LEN, explain};
use proptest::prelude::*;
use serde_json::json;

use crate::seeded;

const DENIAL: &str = r#"deployments.apps "web" is forbidden: User "ann@example.com" cannot patch resource "deployments/scale" in API group "apps" in the namespace "dev""#;

fn denial(verb: &str, resource: &str, name: &str) -> String {
    format!(
        r#"x "{name}" is forbidden: User "ann" cannot {verb} resource "{resource}" in API group "" in the namespace "dev""#
    )
}

#[track_caller]
fn yaml(text: &str) -> String {
    let grant = explain(text).unwrap().grant;
    grant
        .unwrap_or_else(|| panic!("no grant for {text}"))
        .yaml(true)
}

#[test]
fn a_cluster_scoped_denial_gives_a_cluster_role_with_one_verb() {
    let text = r#"User "system:serviceaccount:default:default" cannot create resource "customresourcedefinitions" in API group "apiextensions.k8s.io" at the cluster scope"#;
    let grant = explain(text).unwrap().grant.unwrap();
    let yaml = grant.yaml(false);
    let name = yaml.split("name: ").nth(1).unwrap().lines().next().unwrap();
    assert_eq!(
        yaml.replace(name, "NAME"),
        r#"apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: NAME
rules:
  - apiGroups: ["apiextensions.k8s.io"]
    resources: ["customresourcedefinitions"]
    verbs: ["create"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: NAME
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: NAME
subjects:
  - kind: ServiceAccount
    name: default
    namespace: default
"#
    );
    assert_eq!(grant.fixes(false).len(), 4);
}

#[test]
fn a_denial_reads_the_same_however_it_is_quoted() {
    let status = json!({"kind": "Status", "message": DENIAL}).to_string();
    let expected = yaml(DENIAL);
    assert!(expected.contains("resourceNames: [\"web\"]"));
    for text in [
        json!({"level": "error", "error": status}).to_string(),
        format!("b'{}'", status.replace('\\', "\\\\")),
        format!(
            "\u{feff}\x1b[31mError\x1b[0m: {}\r\n",
            DENIAL.replace("User", "\x1b[1mUser\x1b[m")
        ),
        format!("1,\"{}\"", DENIAL.replace('"', "\"\"")),
        DENIAL.replace('"', "&quot;"),
        DENIAL.replace('"', "\\u0022"),
        DENIAL.replace(" \"", " “").replace('"', "”"),
        DENIAL.replace(' ', "\u{a0}"),
        DENIAL.replace(' ', "\n    "),
        DENIAL.replace(
            r#"resource "deployments/scale" in API group "apps""#,
            "deployments.apps/scale",
        ),
        status,
    ] {
        assert_eq!(yaml(&text), expected, "{text}");
    }
}

#[test]
fn a_terminal_may_wrap_it_at_any_width() {
    let status = json!({"message": DENIAL}).to_string();
    for text in [DENIAL, &status] {
        for width in 20..120 {
            let lines: Vec<_> = text.as_bytes().chunks(width).collect();
            let wrapped = String::from_utf8(lines.join(&b"\r\n"[..])).unwrap();
            assert_eq!(yaml(&wrapped), yaml(DENIAL), "{wrapped}");
        }
    }
}

/// `text` in lines of at most `width` bytes, broken at spaces where it can be.
fn at_words(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < width => *line += &format!(" {word}"),
            _ => lines.push(word.into()),
        }
    }
    lines
}

#[test]
fn any_margin_may_stand_beside_its_lines() {
    let margins: [fn(usize, &str) -> String; 10] = [
        |_, line| format!("│ {line}"),
        |_, line| format!("\x1b[31m│\x1b[0m \x1b[0m{line}"),
        |_, line| format!("│ {line:120} │"),
        |_, line| format!(">{line}"),
        |_, line| format!("E       {line}"),
        |_, line| format!("deploy-1  | {line}"),
        |_, line| format!("helm_release.web (local-exec): {line}"),
        |n, line| format!("{:>3} {line}", n + 8),
        |n, line| format!("Unit tests\tApply\t2026-03-02T09:14:{n:02}.21Z │ {line}"),
        |n, line| format!("[9:{n:02} AM] ann: {line}"),
    ];
    let (text, expected) = (format!("Error: {DENIAL}"), yaml(DENIAL));
    for width in 20..120 {
        let cut = text.as_bytes().chunks(width);
        let cut = cut.map(|it| String::from_utf8_lossy(it).into_owned());
        for lines in [at_words(&text, width), cut.collect()] {
            for margin in margins {
                let lines = lines.iter().enumerate().map(|(n, line)| margin(n, line));
                let text = Vec::from_iter(lines).join("\n");
                assert_eq!(yaml(&text), expected, "{text}");
            }
        }
    }
}

#[test]
fn a_name_is_whole_or_there_is_no_rule() {
    let expected = yaml(DENIAL);
    for (at, _) in DENIAL.char_indices().skip(DENIAL.find("User").unwrap()) {
        let text = format!("{}\nnoise {}", &DENIAL[..at], &DENIAL[at..]);
        let grant = explain(&text).unwrap().grant;
        let rules = grant.map(|it| it.yaml(false));
        assert!(rules.is_none_or(|it| !it.contains("noise")), "{text}");
    }
    let person = DENIAL.replace("ann@example.com", "Ann Lee");
    assert_eq!(yaml(&person.replace(" Lee", "\n│ Lee")), yaml(&person));
    assert_ne!(yaml(&person), expected);
}

#[test]
fn older_wordings() {
    let current = r#"User "ann" cannot list resource "nodes" in API group "" at the cluster scope"#;
    for old in [
        "nodes at the cluster scope. (get nodes)",
        "all nodes in the cluster",
    ] {
        assert_eq!(
            yaml(&format!("User \"ann\" cannot list {old}")),
            yaml(current)
        );
    }
}

#[test]
fn a_log_is_merged_and_its_other_errors_are_kept() {
    let lines = [
        denial("list", "pods", ""),
        "I0101 synced".into(),
        denial("watch", "pods", ""),
        "E0101 disk is full".into(),
    ];
    let explanation = explain(&(lines.join("\n") + "\n").repeat(1000)).unwrap();
    assert_eq!(explanation.diagnoses.len(), 2);
    assert_eq!(explanation.unknown, ["E0101 disk is full"]);
    let yaml = explanation.grant.unwrap().yaml(false);
    assert_eq!(yaml.matches("verbs:").count(), 1);
    assert!(yaml.contains(r#"verbs: ["list", "watch"]"#));
}

#[test]
fn names_limit_only_the_requests_that_carry_one() {
    for (verb, resource, limited) in [
        ("get", "pods", true),
        ("create", "pods/eviction", true),
        ("create", "pods", false),
        ("list", "pods", false),
    ] {
        let grant = explain(&denial(verb, resource, "web"))
            .unwrap()
            .grant
            .unwrap();
        assert_eq!(
            (
                grant.can_narrow(),
                grant.yaml(true).contains("resourceNames")
            ),
            (limited, limited)
        );
    }
}

#[test]
fn nothing_is_granted_that_is_a_wildcard_or_cluster_admin() {
    for text in [
        denial("*", "pods", ""),
        denial("get", "*", ""),
        denial("get", "pods,secrets", ""),
        denial("get;reboot", "pods", ""),
        denial("impersonate", "groups", "system:masters"),
        denial("bind", "clusterroles", "cluster-admin"),
        denial("get", "pods", "").replacen("ann", "system:anonymous", 1),
        r#"User "ann" cannot get path "/*""#.to_owned(),
    ] {
        let explanation = explain(&text).unwrap();
        assert_eq!(
            (explanation.grant, explanation.diagnoses.len()),
            (None, 1),
            "{text}"
        );
    }
}

#[test]
fn dangerous_grants_say_so() {
    for (verb, resource, word) in [
        ("watch", "secrets", "secrets"),
        ("escalate", "roles", "escalate"),
        ("bind", "roles", "bind"),
        ("impersonate", "users", "impersonate"),
        ("get", "nodes/proxy", "nodes/proxy"),
    ] {
        let warnings = explain(&denial(verb, resource, "x")).unwrap().warnings;
        assert!(
            warnings[0].starts_with(&format!("Dangerous: {word}")),
            "{warnings:?}"
        );
    }
    let unnamed = explain(&denial("impersonate", "users", ""))
        .unwrap()
        .warnings;
    assert!(unnamed[1].contains("Add resourceNames"));
    assert!(
        explain(&denial("get", "services", "x"))
            .unwrap()
            .warnings
            .is_empty()
    );
}

#[test]
fn other_errors_are_recognised() {
    for (code, text) in [
        (
            "unauthorized",
            "the server has asked for the client to provide credentials (get nodes)",
        ),
        ("unauthorized", "failed to list *v1.Pod: Unauthorized"),
        (
            "kubelet-unauthorized",
            "Reason: Unauthorized\nthe server has asked for the client to provide credentials ( pods/log web)",
        ),
        (
            "unauthorized",
            "error: You must be logged in to the server (Unauthorized)",
        ),
        (
            "exec-needs-create",
            r#"Error from server (Forbidden): pods "web" is forbidden: "#,
        ),
        (
            "kubelet-unreachable",
            "Error from server: error dialing backend: dial tcp 192.0.2.7:10250: i/o timeout",
        ),
        (
            "kubelet-certificate",
            "Error from server: error dialing backend: remote error: tls: internal error",
        ),
        (
            "kubelet-forbidden",
            "Forbidden (user=kubernetes, verb=get, resource=nodes, subresource=proxy) ( pods/log web)",
        ),
        (
            "rbac-escalation",
            r#"user "ann" (groups=["dev"]) is attempting to grant RBAC permissions not currently held:"#,
        ),
        (
            "admission-denied",
            r#"admission webhook "policy.example" denied the request: no"#,
        ),
        (
            "admission-webhook-failed",
            r#"failed calling webhook "policy.example": No agent available"#,
        ),
        (
            "no-previous-logs",
            r#"previous terminated container "app" in pod "web" not found"#,
        ),
        (
            "pod-completed",
            "error: cannot exec into a container in a completed pod; current phase is Failed",
        ),
    ] {
        let diagnoses = explain(text).unwrap().diagnoses;
        let codes: Vec<_> = diagnoses.iter().map(|d| d.code.as_str()).collect();
        assert_eq!(codes, [code], "{text}");
    }
}

#[test]
fn what_is_not_understood_is_kept_as_it_came() {
    let lines = [
        "Get \"http://metrics.example/api/v1/query\": connection refused",
        "Failed to scrape node: Get \"https://192.0.2.7:10250/metrics/resource\": x509: no IP SANs",
        "getting credentials: exec: exec: \"aws\": executable file not found in $PATH",
        "registry login: Unauthorized",
        "  User \"ann\" cannot swim",
    ];
    let explanation = explain(&lines.join("\n")).unwrap();
    assert_eq!((explanation.diagnoses.len(), explanation.grant), (0, None));
    assert_eq!(explanation.unknown, lines);
}

#[test]
fn limits() {
    assert_eq!(explain(" \n"), Err(ExplainError::Empty));
    assert_eq!(
        explain(&"a".repeat(MAX_EXPLAIN_LEN + 1)),
        Err(ExplainError::TooLong)
    );
    let log =
        |count, line: fn(usize) -> String| (0..count).map(line).collect::<Vec<_>>().join("\n");
    assert_eq!(
        explain(&log(501, |n| denial("get", &format!("r{n}"), ""))),
        Err(ExplainError::TooMany)
    );
    // One missing right, met on many objects, is one error.
    let many = explain(&log(2000, |n| denial("get", "pods", &format!("p{n}")))).unwrap();
    assert_eq!(many.diagnoses.len(), 1);
    assert_eq!(
        many.grant
            .unwrap()
            .yaml(true)
            .matches("resourceNames")
            .count(),
        500
    );
    assert!(many.warnings[0].contains("first 500 objects"));
    assert_eq!(
        explain(&log(600, |n| format!("line {n}")))
            .unwrap()
            .unknown_left_out,
        100
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_user_name_survives_layers_of_escaping(name in r#"[A-Z]([a-z é'"\\<&]|" cannot |User ")*"#, layers in 0..4) {
        let escaped = json!(name).to_string().replace('&', "&amp;").replace('<', "&lt;");
        let mut text = denial("get", "pods", "web").replace("\"ann\"", &escaped);
        for _ in 0..layers {
            text = json!(text).to_string();
        }
        let subject = format!("    name: {}\n", json!(name));
        prop_assert!(yaml(&text).ends_with(&subject));
    }

    #[test]
    fn any_damage_gives_a_diagnosis_or_the_text_back(at in 0..DENIAL.len(), cut in 0..20_usize, junk in r#"[\\"é\n U]{0,5}"#) {
        let text = format!("{}{junk}{}", &DENIAL[..at], &DENIAL[DENIAL.len().min(at + cut)..]);
        let explanation = explain(&text).unwrap();
        prop_assert!(explanation.diagnoses.len() == 1 || !explanation.unknown.is_empty());
    }
}
