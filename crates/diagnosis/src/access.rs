//! The three self reviews: who am I, may I do this, and what may I do here.
//!
//! Each is a POST of a body to a path on the API server.

use porthole_protocol::json::items;
use serde_json::{Value, json};

use crate::text::add;

/// Who the API server takes the caller for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Identity {
    /// The name that RBAC subjects must match.
    pub username: String,
    /// The groups.
    pub groups: Vec<String>,
}

impl Identity {
    /// Where to POST [`Identity::BODY`]. Before Kubernetes 1.28 it gives 404.
    pub const PATH: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
    /// A SelfSubjectReview.
    pub const BODY: &str =
        r#"{"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"}"#;

    /// Reads the reply.
    pub fn parse(body: &str) -> Option<Self> {
        let user = &status(body)?["userInfo"];
        Some(Self {
            username: user["username"].as_str()?.to_owned(),
            groups: strings(&user["groups"]),
        })
    }
}

/// Whether the caller may make one request.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Review {
    /// Whether it is allowed.
    pub allowed: bool,
    /// Whether an authorizer forbids it outright, which RBAC never does.
    pub denied: bool,
}

impl Review {
    /// Where to POST [`Review::body`].
    pub const PATH: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

    /// A SelfSubjectAccessReview of a core resource such as `pods/exec`. An
    /// empty `namespace` or `name` means all.
    pub fn body(verb: &str, resource: &str, namespace: &str, name: &str) -> String {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let attributes = json!({
            "verb": verb,
            "resource": resource,
            "subresource": subresource,
            "namespace": namespace,
            "name": name,
        });
        request("SelfSubjectAccessReview", "resourceAttributes", attributes)
    }

    /// Reads the reply.
    pub fn parse(body: &str) -> Option<Self> {
        let status = status(body)?;
        Some(Self {
            allowed: status["allowed"].as_bool()?,
            denied: status["denied"] == true,
        })
    }
}

/// What the caller may do in one namespace.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Rules {
    /// The rules, those on resources first.
    pub rules: Vec<Rule>,
    /// Whether an authorizer could not list its rules, so more may be allowed.
    pub incomplete: bool,
    /// What went wrong while listing them.
    pub evaluation_error: Option<String>,
}

/// One rule. Any list but `names` may hold `*`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Rule {
    /// The verbs.
    pub verbs: Vec<String>,
    /// The API groups; the core group is the empty string.
    pub groups: Vec<String>,
    /// The resources.
    pub resources: Vec<String>,
    /// The objects that it is limited to, if any.
    pub names: Vec<String>,
    /// The URL paths, in a rule that is not about resources.
    pub paths: Vec<String>,
}

/// How far some rules allow a verb on a resource.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Allowed {
    /// On every object.
    Yes,
    /// On the objects with these names.
    Only(Vec<String>),
    /// By no listed rule.
    No,
}

impl Rules {
    /// Where to POST [`Rules::body`].
    pub const PATH: &str = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews";

    /// A SelfSubjectRulesReview. `namespace` must not be empty.
    pub fn body(namespace: &str) -> String {
        request("SelfSubjectRulesReview", "namespace", namespace.into())
    }

    /// Reads the reply.
    pub fn parse(body: &str) -> Option<Self> {
        let status = status(body)?;
        let mut rules = Vec::new();
        for rule in items(&status["resourceRules"])
            .iter()
            .chain(items(&status["nonResourceRules"]))
        {
            let rule = Rule {
                verbs: strings(&rule["verbs"]),
                groups: strings(&rule["apiGroups"]),
                resources: strings(&rule["resources"]),
                names: strings(&rule["resourceNames"]),
                paths: strings(&rule["nonResourceURLs"]),
            };
            add(&mut rules, rule);
        }
        Some(Self {
            rules,
            incomplete: status["incomplete"].as_bool()?,
            evaluation_error: status["evaluationError"].as_str().map(str::to_owned),
        })
    }

    /// Whether `verb` is allowed on a core resource such as `pods/exec`.
    pub fn allows(&self, verb: &str, resource: &str) -> Allowed {
        let covers = |list: &[String], item: &str| list.iter().any(|x| x == "*" || x == item);
        let any_parent = resource.find('/').map(|at| format!("*{}", &resource[at..]));
        let mut names = Vec::new();
        for rule in &self.rules {
            let on_resource = covers(&rule.resources, resource)
                || any_parent
                    .as_ref()
                    .is_some_and(|any| rule.resources.contains(any));
            if on_resource && covers(&rule.verbs, verb) && covers(&rule.groups, "") {
                if rule.names.is_empty() {
                    return Allowed::Yes;
                }
                for name in &rule.names {
                    add(&mut names, name.clone());
                }
            }
        }
        if names.is_empty() {
            Allowed::No
        } else {
            Allowed::Only(names)
        }
    }
}

fn request(kind: &str, key: &str, value: Value) -> String {
    format!(
        r#"{{"apiVersion":"authorization.k8s.io/v1","kind":"{kind}","spec":{{"{key}":{value}}}}}"#
    )
}

fn status(body: &str) -> Option<Value> {
    let mut reply: Value = serde_json::from_str(body).ok()?;
    reply.get_mut("status").map(Value::take)
}

fn strings(list: &Value) -> Vec<String> {
    let texts = items(list).iter().filter_map(Value::as_str);
    texts.map(str::to_owned).collect()
}
