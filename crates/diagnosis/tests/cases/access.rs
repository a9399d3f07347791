//! Reading the self reviews.

use porthole_diagnosis::access::{Allowed, Identity, Review, Rules};
use serde_json::json;

#[test]
fn rules_with_wildcards_and_names() {
    let body = json!({"status": {
        "resourceRules": [
            {"verbs": ["get"], "apiGroups": [""], "resources": ["pods/exec"], "resourceNames": ["a", "b"]},
            {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*/log"]},
            {"verbs": ["list"], "apiGroups": ["metrics.k8s.io"], "resources": ["pods"]},
        ],
        "nonResourceRules": [{"verbs": ["get"], "nonResourceURLs": ["/api"]}],
        "incomplete": true,
    }});
    let rules = Rules::parse(&body.to_string()).unwrap();
    assert_eq!(
        rules.allows("get", "pods/exec"),
        Allowed::Only(vec!["a".into(), "b".into()])
    );
    assert_eq!(rules.allows("create", "pods/exec"), Allowed::No);
    assert_eq!(rules.allows("get", "pods/log"), Allowed::Yes);
    assert_eq!(rules.allows("list", "pods"), Allowed::No);
    assert_eq!(rules.rules[3].paths, ["/api"]);
    assert!(rules.incomplete);
}

#[test]
fn other_replies_are_not_reviews() {
    assert_eq!(Identity::parse(crate::ANN).unwrap().groups, ["dev"]);
    for body in ["<html>", "[]", r#"{"status":"Failure"}"#] {
        assert_eq!(
            (
                Identity::parse(body),
                Review::parse(body),
                Rules::parse(body)
            ),
            (None, None, None)
        );
    }
}
