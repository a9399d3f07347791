//! Which permissions give more than they seem to.

use porthole_protocol::claims::service_account;

use crate::denial::Denial;
use crate::text::quoted;

/// The warnings that granting `need` deserves.
pub(super) fn of(need: &Denial) -> impl Iterator<Item = String> {
    let power = power(need).map(|power| format!("Dangerous: {power}."));
    let shared = match service_account(&need.user) {
        Some((namespace, "default")) => Some(format!(
            "Every pod in namespace {} that names no service account gets these rights too.",
            quoted(namespace)
        )),
        _ if need.user.starts_with("system:node:") => Some(
            "A node gets its rights from the Node authorizer, which limits it to its own pods. \
             Check the node's name and registration before granting it more."
                .to_owned(),
        ),
        _ => None,
    };
    let unlimited = (is_escalating(need) && need.name.is_empty()).then(|| {
        format!(
            "The error names no object, so {} would cover them all, and could lead to \
             cluster-admin. Add resourceNames to that rule before you apply it.",
            need.verb
        )
    });
    power.into_iter().chain(unlimited).chain(shared)
}

/// Whether `need` leads to cluster-admin unless it is limited by name.
pub(super) fn is_escalating(need: &Denial) -> bool {
    matches!(need.verb.as_str(), "impersonate" | "bind" | "escalate")
}

fn power(need: &Denial) -> Option<&'static str> {
    let verb = need.verb.as_str();
    let writes = matches!(verb, "create" | "update" | "patch");
    let builtin =
        matches!(need.group.as_str(), "" | "apps" | "batch") || need.group.ends_with(".k8s.io");
    Some(match (verb, need.resource.as_str()) {
        ("escalate", _) => "escalate lets its holder write any permission into a role",
        ("bind", _) => "bind lets its holder hand out a role's permissions, even to itself",
        ("impersonate", _) => "impersonate gives every right of whoever is impersonated",
        _ if !builtin => return None,
        (_, "secrets") => {
            "secrets hold passwords and other accounts' tokens, and list and watch reveal \
             them just as get does"
        }
        (_, "nodes/proxy") => {
            "nodes/proxy, even with get alone, can run commands in every pod on a node"
        }
        (_, "serviceaccounts/token") => {
            "serviceaccounts/token gives every right of the accounts that it covers"
        }
        (_, "pods/exec" | "pods/attach" | "pods/ephemeralcontainers") => {
            "a shell in a pod can read that pod's secrets and use its service account"
        }
        (_, "certificatesigningrequests/approval") | ("approve", "signers") => {
            "whoever approves certificate requests can get a certificate for another user"
        }
        (_, "mutatingwebhookconfigurations" | "validatingwebhookconfigurations") if writes => {
            "an admission webhook sees, and can block or change, what is written to the cluster"
        }
        (_, "persistentvolumes") if writes => "a persistent volume can expose a node's files",
        (
            _,
            "pods" | "deployments" | "daemonsets" | "statefulsets" | "replicasets" | "jobs"
            | "cronjobs",
        ) if writes => "whoever can start a pod can use every secret and account in its namespace",
        _ => return None,
    })
}
