//! What kind of failure a cluster's reply is.

use porthole_protocol::failure::{Failure, Refusal};
use serde::Deserialize;

/// How many refusals after an outage are not yet believed.
const TRIES: u8 = 5;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    reason: String,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    kind: String,
}

fn status(failure: &Failure) -> Status {
    match failure {
        Failure::Cluster { body, .. } => serde_json::from_str(body).unwrap_or_default(),
        _ => Status::default(),
    }
}

/// Whether the API server says that there is no such object. A kubelet's 404 is
/// plain text, and one that has just restarted gives it for pods that are running.
pub fn is_gone(failure: &Failure) -> bool {
    failure.cluster_status() == Some(404) && status(failure).reason == "NotFound"
}

/// Whether the API server, or a policy of its, forbids the request. A kubelet's 403 is plain text.
pub fn is_forbidden(failure: &Failure) -> bool {
    failure.cluster_status() == Some(403) && status(failure).reason == "Forbidden"
}

/// Whether the kubelet refused a log, and not the API server. The statuses are
/// the same, but the kubelet's have their own kind.
pub fn is_from_node(failure: &Failure) -> bool {
    status(failure).details.kind == "pods/log"
}

/// Whether the API server refuses the user.
pub fn is_denial(failure: &Failure) -> bool {
    matches!(failure.cluster_status(), Some(401 | 403)) && !is_from_node(failure)
}

/// What a loop of retries remembers of an outage. A success calls for a new one.
///
/// An API server that is starting answers before it has loaded its roles or its
/// providers' keys, so for a moment it refuses users who have every right.
#[derive(Default)]
pub struct RetryAfterOutage(u8);

impl RetryAfterOutage {
    /// Notes `failure`, and says whether it is a refusal that deserves another try.
    pub fn excuses(&mut self, failure: &Failure) -> bool {
        let unreachable =
            matches!(failure, Failure::Gateway { code, .. } if *code == Refusal::Unreachable);
        if is_denial(failure) && self.0 > 0 {
            self.0 -= 1;
            return true;
        }
        // A balancer gives these for an API server that is away.
        if unreachable || matches!(failure.cluster_status(), Some(502..=504)) {
            self.0 = TRIES;
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(status: u16, body: &str) -> Failure {
        let body = body.into();
        Failure::Cluster { status, body }
    }

    #[test]
    fn a_kind_comes_from_the_fields_of_a_status_and_not_from_its_words() {
        assert!(is_gone(&reply(404, r#"{"reason": "NotFound"}"#)));
        assert!(!is_gone(&reply(404, r#"pod "NotFound" does not exist"#)));
        assert!(!is_denial(&reply(
            401,
            r#"{"details": {"kind": "pods/log"}}"#
        )));
        assert!(is_denial(&reply(
            403,
            r#"{"message": "\"kind\":\"pods/log\""}"#
        )));
    }

    #[test]
    fn only_a_few_refusals_just_after_an_outage_are_excused() {
        let (mut retry, denial) = (RetryAfterOutage::default(), reply(403, ""));
        assert!(!retry.excuses(&denial) && !retry.excuses(&reply(503, "")));
        assert_eq!((0..9).filter(|_| retry.excuses(&denial)).count(), 5);
    }
}
