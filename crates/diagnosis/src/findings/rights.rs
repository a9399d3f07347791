//! Refusals by an authorizer or by admission.

use porthole_protocol::claims::Shape;
use porthole_protocol::paste::shell_quote;
use porthole_protocol::target::Target;

use super::{client, token};
use crate::access::Allowed;
use crate::code::Code;
use crate::denial::Denial;
use crate::diagnosis::{Diagnosis, Suggestion};
use crate::evidence::{Action, Evidence};
use crate::fix::Fix;
use crate::grant::MissingRights;
use crate::text::{between, has_any, list, quoted};

const OUTRIGHT: &str =
    "An authorizer other than RBAC denies this outright, so a Role may not help.";

/// Explains a denial that the server spelled out in `message`.
pub(crate) fn denied(evidence: &Evidence, denial: &Denial, message: &str) -> Diagnosis {
    if denial.is_anonymous() {
        return token::anonymous(evidence);
    }
    let mut code = Code::RbacDenied;
    let mut verbs = vec![denial.verb.clone()];
    let mut why = "";
    let mut warnings = Vec::new();
    let mut needs = vec![denial.clone()];
    if denial.is_stream() {
        let review =
            |verb| evidence.review(verb, &denial.resource, &denial.namespace, &denial.name);
        let other = if denial.verb == "get" {
            "create"
        } else {
            "get"
        };
        match review(&denial.verb) {
            Some(review) if review.allowed => {
                warnings.push("An access review says that this is allowed by now. Try again first.")
            }
            Some(review) if review.denied => warnings.push(OUTRIGHT),
            _ => {}
        }
        let other_allowed = review(other).map(|review| review.allowed);
        if other_allowed == Some(true) {
            (code, why) = if other == "create" {
                (
                    Code::ExecNeedsGet,
                    ", which a WebSocket needs; create alone serves only SPDY clients",
                )
            } else {
                (
                    Code::ExecNeedsCreate,
                    ", which SPDY clients need, and from Kubernetes 1.35 all do",
                )
            };
        } else {
            needs = vec![denial.with_verb("get"), denial.with_verb("create")];
            why = "; between them, clients need both get and create";
            verbs.extend(other_allowed.map(|_| other.to_owned()));
        }
    }
    if has_any(message, &["RBAC: role.", "RBAC: clusterrole.", "RBAC: ["]) {
        warnings.push("A binding for this user names a role that does not exist. Restoring that role may be the real fix.");
    }
    let grant = MissingRights::of(needs);
    if grant.is_none() {
        warnings.push("No rule is offered, since it would be a wildcard, amount to cluster-admin, or hold a name that Kubernetes does not use.");
    }
    let summary = format!("{}{why}.", sentence(denial, &verbs));
    let mut diagnosis = Diagnosis::new(code, &summary).granting(grant);
    diagnosis
        .warnings
        .extend(warnings.into_iter().map(str::to_owned));
    diagnosis.suggestions = named_pods(evidence, denial);
    diagnosis
}

fn sentence(denial: &Denial, verbs: &[String]) -> String {
    let place = match denial.namespace.as_str() {
        "" if denial.is_path() => String::new(),
        "" => " at the cluster scope".to_owned(),
        namespace => format!(" in namespace {}", quoted(namespace)),
    };
    let (user, resource) = (quoted(&denial.user), denial.kubectl_resource());
    format!("{user} is denied {} on {resource}{place}", list(verbs))
}

/// The pods in which rules limited by name do let the user open a shell.
fn named_pods(evidence: &Evidence, denial: &Denial) -> Vec<Suggestion> {
    let target = &evidence.context.target;
    let about_pods = matches!(denial.resource.as_str(), "pods" | "pods/exec");
    if !about_pods || target.namespace.is_empty() {
        return Vec::new();
    }
    let allowed = evidence
        .rules(&target.namespace)
        .map(|rules| rules.allows("get", "pods/exec"));
    let Some(Allowed::Only(pods)) = allowed else {
        return Vec::new();
    };
    let others = pods.into_iter().filter(|pod| *pod != target.pod).take(10);
    others
        .map(|pod| Suggestion {
            label: format!("{pod} (your role names it)"),
            target: Target {
                pod,
                container: None,
                ..target.clone()
            },
        })
        .collect()
}

/// Whether `text` ends as the second check of Kubernetes 1.35 words a denial:
/// with no user, verb or reason.
pub(super) fn is_bare_pod_denial(text: &str) -> bool {
    text.split_once("\" is forbidden:")
        .is_some_and(|(before, after)| {
            let after = after.trim_start();
            before.contains("pods \"") && (after.is_empty() || after.starts_with("\","))
        })
}

/// Explains a 403 that does not say who was denied what.
pub(super) fn forbidden(evidence: &Evidence, message: &str) -> Diagnosis {
    let context = &evidence.context;
    let resource = match context.action {
        _ if !message.contains(" is forbidden:") => return no_details(),
        Action::Exec => "pods/exec",
        Action::Forward => "pods/portforward",
        _ => return no_details(),
    };
    let Target { namespace, pod, .. } = &context.target;
    let review = evidence.review("create", resource, namespace, pod);
    if !review
        .as_ref()
        .map_or(is_bare_pod_denial(message), |review| !review.allowed)
    {
        return no_details();
    }
    // The server accepted this token, so an account that it names is the user.
    let claims = context.token.as_ref().and_then(Shape::claims);
    let account = claims.filter(|claims| claims.service_account().is_some());
    let user = evidence.identity().map(|identity| identity.username);
    let denial = user
        .or_else(|| account?.subject.clone())
        .map(|user| Denial {
            user,
            verb: "create".to_owned(),
            group: String::new(),
            resource: resource.to_owned(),
            namespace: namespace.clone(),
            name: pod.clone(),
        });
    let diagnosis = needs_create(denial.filter(|denial| !denial.namespace.is_empty()));
    match review {
        Some(review) if review.denied => diagnosis.warn(OUTRIGHT),
        _ => diagnosis,
    }
}

pub(super) fn needs_create(denial: Option<Denial>) -> Diagnosis {
    const WHY: &str = "which from Kubernetes 1.35 a WebSocket needs as well as get.";
    match denial {
        Some(denial) => {
            let summary = format!("{}, {WHY}", sentence(&denial, &["create".to_owned()]));
            Diagnosis::new(Code::ExecNeedsCreate, &summary).granting(MissingRights::of([denial]))
        }
        None => {
            let summary = format!(
                "The user is denied create on pods/exec, pods/attach or pods/portforward, {WHY}"
            );
            Diagnosis::new(Code::ExecNeedsCreate, &summary)
                .fix(Fix::new("Add create to the rule that grants get").text(
                "The error does not name the user; porthole doctor finds it and writes the Role.",
            ))
        }
    }
}

pub(super) fn no_details() -> Diagnosis {
    Diagnosis::new(
        Code::Forbidden,
        "The request was forbidden, and the reply does not say who lacks which right.",
    )
    .causes(&[
        "The user lacks get or create on pods/exec, or no token was sent.",
        "An authorization webhook or an admission plugin refused it.",
        "A proxy refused it; kubectl proxy refuses exec unless told otherwise.",
    ])
    .fix(client::run_doctor())
}

pub(super) fn escalation() -> Diagnosis {
    Diagnosis::new(
        Code::RbacEscalation,
        "The user tried to grant permissions that it does not hold itself.",
    )
    .fix(
        Fix::new("Have someone who holds them apply the role").text(
            "The verbs escalate and bind would also lift this, but they lead to cluster-admin.",
        ),
    )
}

/// Explains `text` if admission wrote it. A policy chooses its own words, so
/// ask this before looking for anything else in them.
pub(crate) fn admission(text: &str) -> Option<Diagnosis> {
    let show = |title, command: &str| Fix::new(title).shell(command);
    let webhooks = "kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations";
    if let Some(name) = between(text, "failed calling webhook \"", "\"") {
        let summary = format!(
            "The admission webhook {} could not be asked, so the request was refused.",
            quoted(name)
        );
        let fix = show("Find the webhook's service, and bring it back", webhooks);
        return Some(Diagnosis::new(Code::AdmissionWebhookFailed, &summary).fix(fix));
    }
    let title = "Read the policy, and ask its owner for an exception";
    let (who, fix) = if let Some(name) = between(text, "ValidatingAdmissionPolicy '", "'") {
        let command = format!(
            "kubectl get validatingadmissionpolicy -o yaml -- {}",
            shell_quote(name)
        );
        (
            format!("The admission policy {}", quoted(name)),
            show(title, &command),
        )
    } else if let Some(name) = between(text, "admission webhook \"", "\" denied") {
        (
            format!("The admission webhook {}", quoted(name)),
            show(title, webhooks),
        )
    } else if text.contains("forbidden: violates PodSecurity") {
        let fix = Fix::new("Change the pod as the error says");
        ("Pod Security admission".to_owned(), fix)
    } else if has_any(
        text,
        &["forbidden: exceeded quota", "forbidden: failed quota"],
    ) {
        let fix = show(
            "See what the quota allows",
            "kubectl describe quota -n NAMESPACE",
        );
        ("A resource quota".to_owned(), fix)
    } else {
        return None;
    };
    let summary = format!("{who} refused the request; this is not RBAC, and no Role will lift it.");
    Some(Diagnosis::new(Code::AdmissionDenied, &summary).fix(fix))
}
