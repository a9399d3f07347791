//! What this identity can do in a namespace.

use std::convert::Infallible;
use std::rc::Rc;

use porthole_diagnosis::access::{Allowed, Review, Rules};
use porthole_diagnosis::{Action, Diagnosis, MissingRights};
use porthole_protocol::failure::Failure;
use porthole_protocol::target::Target;

use super::{Job, Reply, Request, Tool, ToolEffect, ToolMessage};

const ASK: Job = Job(0);

/// What people want to do, and the verbs and resource that each takes.
const ABILITIES: [(&str, &[&str], &str); 6] = [
    ("List pods", &["list"], "pods"),
    ("Read a pod", &["get"], "pods"),
    ("Open a shell", &["get", "create"], "pods/exec"),
    ("Read logs", &["get"], "pods/log"),
    ("Forward a port", &["get", "create"], "pods/portforward"),
    (
        "Add a debug container",
        &["patch"],
        "pods/ephemeralcontainers",
    ),
];

/// A verb and a resource.
type Right = (&'static str, &'static str);

/// Rules are only a hint where a webhook decides, so each of these is asked about.
fn rights() -> impl Iterator<Item = Right> {
    (ABILITIES.iter()).flat_map(|(_, verbs, resource)| verbs.iter().map(|verb| (*verb, *resource)))
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Allowed,
    OnlyNamedPods,
    /// These verbs, on this resource.
    Needs(Vec<&'static str>, &'static str),
}

impl Verdict {
    /// The Role that would give `user` what they need in `namespace`.
    pub fn role(&self, user: &str, namespace: &str) -> Option<MissingRights> {
        let Self::Needs(verbs, resource) = self else {
            return None;
        };
        let rights = Vec::from_iter(verbs.iter().map(|verb| (*verb, *resource)));
        MissingRights::reviewed(user, namespace, "", &rights)
    }
}

pub struct Findings {
    pub rules: Rules,
    denied: Vec<Right>,
    reviewed: usize,
}

impl Findings {
    /// Each ability's name, and whether the user has it.
    pub fn abilities(&self) -> [(&'static str, Verdict); ABILITIES.len()] {
        ABILITIES.map(|(name, verbs, resource)| {
            let mut missing = verbs.to_vec();
            missing.retain(|verb| self.denied.contains(&(verb, resource)));
            let by_name =
                |verb: &&str| matches!(self.rules.allows(verb, resource), Allowed::Only(_));
            let verdict = if missing.is_empty() {
                Verdict::Allowed
            } else if missing.iter().all(by_name) {
                Verdict::OnlyNamedPods
            } else {
                Verdict::Needs(missing, resource)
            };
            (name, verdict)
        })
    }
}

pub struct Access {
    /// A cluster and a namespace.
    place: Target,
    unfinished: Option<Findings>,
    pub found: Option<Result<Findings, Rc<Diagnosis>>>,
}

impl Access {
    pub fn new(cluster: &str, namespace: &str) -> Self {
        Self {
            place: Target::namespace(cluster, namespace),
            unfinished: None,
            found: None,
        }
    }

    /// Takes the rules or a review, and gives the next request, if there is one.
    fn take(&mut self, reply: Reply) -> Result<Option<Request>, Failure> {
        let findings = match self.unfinished.take() {
            None => Findings {
                rules: reply.read(Rules::parse)?,
                denied: Vec::new(),
                reviewed: 0,
            },
            Some(mut findings) => {
                if !reply.read(Review::parse)?.allowed {
                    findings.denied.extend(rights().nth(findings.reviewed));
                }
                findings.reviewed += 1;
                findings
            }
        };
        let next = rights().nth(findings.reviewed);
        match next {
            Some(_) => self.unfinished = Some(findings),
            None => self.found = Some(Ok(findings)),
        }
        Ok(next.map(|(verb, resource)| Request::review(verb, resource, &self.place.namespace, "")))
    }
}

impl Tool for Access {
    type Input = Infallible;

    fn update(&mut self, message: ToolMessage<Infallible>) -> Vec<ToolEffect> {
        match message {
            ToolMessage::Opened | ToolMessage::Renewed => {
                self.unfinished = None;
                vec![ASK.request(Request::rules(&self.place.namespace))]
            }
            ToolMessage::Replied(_, reply) => match self.take(reply) {
                Ok(next) => Vec::from_iter(next.map(|next| ASK.request(next))),
                Err(failure) => vec![ASK.diagnose(failure, Action::SignIn, &self.place)],
            },
            ToolMessage::Diagnosed(_, diagnosis) => {
                self.found = Some(Err(diagnosis));
                Vec::new()
            }
            _ => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tools::testing::{Harness, refused};

    #[test]
    fn reviews_decide_and_rules_tell_of_named_pods() {
        let mut page = Harness::open(Access::new("c", "ns"));
        let rule = json!({"verbs": ["get"], "apiGroups": [""], "resources": ["pods/log"], "resourceNames": ["web"]});
        let status =
            json!({"incomplete": false, "resourceRules": [rule], "nonResourceRules": null});
        page.answer(ASK, json!({"status": status}));
        for (verb, resource) in rights() {
            assert!(page.tool.found.is_none());
            page.allow(ASK, verb != "create" && resource != "pods/log");
        }
        let [list, _, shell, logs, ..] = page.tool.found.unwrap().unwrap().abilities();
        assert_eq!(list.1, Verdict::Allowed);
        assert_eq!(shell.1, Verdict::Needs(vec!["create"], "pods/exec"));
        let role = shell.1.role("ann", "ns").unwrap().yaml(false);
        assert!(role.contains(r#"verbs: ["create"]"#), "{role}");
        assert_eq!(list.1.role("ann", "ns"), None);
        assert_eq!(logs.1, Verdict::OnlyNamedPods);
    }

    #[test]
    fn a_failed_review_is_explained_and_a_new_token_starts_over() {
        let mut page = Harness::open(Access::new("c", "ns"));
        page.answer(ASK, json!({"status": {"incomplete": false}}));
        page.fail(ASK, refused(401));
        page.diagnose(ASK);
        assert!(matches!(page.tool.found, Some(Err(_))));
        page.send(ToolMessage::Renewed);
        assert_eq!(*page.request(ASK), Request::rules("ns"));
    }
}
