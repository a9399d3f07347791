//! The three self reviews: who am I, may I do this, and what may I do here.
//!
//! Each is a POST of a body to a path on the API server.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::text::add;

/// Who the API server takes the caller for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Identity {
    /// The name that RBAC subjects must match.
    pub username: String,
    /// The groups.
    #[serde(default, deserialize_with = "list")]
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
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Status {
            user_info: Identity,
        }
        status(body).map(|status: Status| status.user_info)
    }
}

/// Whether the caller may make one request.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Review {
    /// Whether it is allowed.
    pub allowed: bool,
    /// Whether an authorizer forbids it outright, which RBAC never does.
    #[serde(default)]
    pub denied: bool,
}

impl Review {
    /// Where to POST [`Review::body`].
    pub const PATH: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

    /// A SelfSubjectAccessReview of a core resource such as `pods/exec`. An
    /// empty `namespace` or `name` means all.
    pub fn body(verb: &str, resource: &str, namespace: &str, name: &str) -> String {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let spec = Spec::ResourceAttributes {
            name,
            namespace,
            resource,
            subresource,
            verb,
        };
        request("SelfSubjectAccessReview", spec)
    }

    /// Reads the reply.
    pub fn parse(body: &str) -> Option<Self> {
        status(body)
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
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Rule {
    /// The verbs.
    #[serde(deserialize_with = "list")]
    pub verbs: Vec<String>,
    /// The API groups; the core group is the empty string.
    #[serde(rename = "apiGroups", deserialize_with = "list")]
    pub groups: Vec<String>,
    /// The resources.
    #[serde(deserialize_with = "list")]
    pub resources: Vec<String>,
    /// The objects that it is limited to, if any.
    #[serde(rename = "resourceNames", deserialize_with = "list")]
    pub names: Vec<String>,
    /// The URL paths, in a rule that is not about resources.
    #[serde(rename = "nonResourceURLs", deserialize_with = "list")]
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
        request("SelfSubjectRulesReview", Spec::Namespace(namespace))
    }

    /// Reads the reply.
    pub fn parse(body: &str) -> Option<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Status {
            resource_rules: Option<Vec<Rule>>,
            non_resource_rules: Option<Vec<Rule>>,
            incomplete: bool,
            evaluation_error: Option<String>,
        }
        let status: Status = status(body)?;
        let mut rules = Vec::new();
        let lists = [status.resource_rules, status.non_resource_rules];
        for rule in lists.into_iter().flatten().flatten() {
            add(&mut rules, rule);
        }
        Some(Self {
            rules,
            incomplete: status.incomplete,
            evaluation_error: status.evaluation_error,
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

/// What a review asks about.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Spec<'a> {
    ResourceAttributes {
        name: &'a str,
        namespace: &'a str,
        resource: &'a str,
        subresource: &'a str,
        verb: &'a str,
    },
    Namespace(&'a str),
}

fn request(kind: &str, spec: Spec) -> String {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Request<'a> {
        api_version: &'a str,
        kind: &'a str,
        spec: Spec<'a>,
    }
    let request = Request {
        api_version: "authorization.k8s.io/v1",
        kind,
        spec,
    };
    serde_json::to_string(&request).unwrap_or_default()
}

fn status<T: DeserializeOwned>(body: &str) -> Option<T> {
    #[derive(Deserialize)]
    struct Reply<T> {
        status: T,
    }
    let reply: Reply<T> = serde_json::from_str(body).ok()?;
    Some(reply.status)
}

/// Go writes an empty list as `null`.
fn list<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}
