//! Asking the cluster who a caller is, and whether they may still exec.

use porthole_diagnosis::access;
use porthole_protocol::channel::V4;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::Attach;
use porthole_protocol::target::Target;
use serde_json::{Value, json};

use super::session::Request;
use super::{Digest, digest_parts};
use crate::caller::Caller;
use crate::upstream::Upstream;

/// Who a caller is, in one cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    /// Their name, if the API server gives one.
    pub name: Option<String>,
    /// Equal for two tokens only if the API server says that they are one user.
    pub key: Digest,
}

/// Has the cluster judge a token. Where it will not name the user, the token
/// itself is the identity.
pub async fn identify(
    upstream: &Upstream,
    cluster: &str,
    caller: &Caller,
) -> Result<Identity, Failure> {
    let path = access::Identity::PATH;
    let body = serde_json::from_str(access::Identity::BODY).ok();
    match upstream.json(caller, path, body.as_ref()).await {
        Ok(review) => {
            let user = &review["status"]["userInfo"];
            // With a proxy that drops the token, everyone would be this user.
            let name = user["username"].as_str();
            if let Some(name) = name.filter(|name| !["", "system:anonymous"].contains(name)) {
                let uid = user["uid"].as_str().unwrap_or_default();
                return Ok(Identity {
                    name: Some(name.to_owned()),
                    key: digest_parts(&["user", cluster, name, uid]),
                });
            }
        }
        Err(failure) if matches!(failure.cluster_status(), Some(403..=405)) => {}
        Err(failure) => return Err(failure),
    }
    review(upstream, caller, json!({"verb": "get", "resource": "pods"})).await?;
    Ok(Identity {
        name: None,
        key: digest_parts(&["token", cluster, caller.token().reveal()]),
    })
}

/// What the cluster says of a caller's right to exec in a pod.
pub enum Verdict {
    /// They have it.
    Allowed,
    /// They do not, in the cluster's words.
    Denied(Failure),
    /// Their token is refused.
    BadToken,
    /// The cluster did not say.
    Unknown(Failure),
}

/// One caller's right to exec in one pod, checked again and again.
pub struct Rights<'a> {
    upstream: &'a Upstream,
    target: &'a Target,
    /// `exec` or `attach`.
    subresource: &'static str,
    /// Before Kubernetes 1.35, a WebSocket exec needs only `get`.
    needs_create: bool,
}

impl<'a> Rights<'a> {
    /// The right that a session takes. Nothing is checked yet.
    pub fn of(upstream: &'a Upstream, request: &'a Request) -> Self {
        Self {
            upstream,
            target: &request.target,
            subresource: request.program.attach.map_or("exec", |_| "attach"),
            needs_create: true,
        }
    }

    /// Asks the cluster.
    pub async fn check(&mut self, caller: &Caller) -> Verdict {
        match self.denial(caller).await {
            Ok(None) => Verdict::Allowed,
            Ok(Some(failure)) => Verdict::Denied(failure),
            Err(failure) if failure.cluster_status() == Some(401) => Verdict::BadToken,
            Err(
                failure @ Failure::Gateway {
                    code: Refusal::CannotImpersonate,
                    ..
                },
            ) => Verdict::Denied(failure),
            Err(failure) => Verdict::Unknown(failure),
        }
    }

    async fn denial(&mut self, caller: &Caller) -> Result<Option<Failure>, Failure> {
        let review = match self.may(caller, "get").await {
            Ok(true) if self.needs_create => self
                .may(caller, "create")
                .await
                .map(|create| (true, create)),
            get => get.map(|get| (get, true)),
        };
        let (get, reviewed) = match review {
            Ok((true, true)) => return Ok(None),
            Ok((get, _)) => (get, true),
            // Whoever may not even ask is judged by the request below alone.
            Err(failure) if failure.cluster_status() == Some(403) => (true, false),
            Err(failure) => return Err(failure),
        };
        // No container can have this name, so nothing runs. The API server
        // authorises first, and its refusal is the one that users know.
        let nowhere = Target {
            container: Some("-".into()),
            ..self.target.clone()
        };
        let path = match self.subresource {
            "attach" => Attach::default().path(&nowhere),
            _ => nowhere.exec_path(&["true".into()], false),
        };
        let refusal = self.upstream.open_socket(caller, &path, &[V4]).await.err();
        let status = refusal.as_ref().and_then(Failure::cluster_status);
        match refusal {
            Some(failure) if status == Some(403) => Ok(Some(failure)),
            _ if !get => Ok(Some(Failure::Cluster {
                status: 403,
                body: format!(
                    "pods {:?} is forbidden: an access review denies get on pods/{}",
                    self.target.pod, self.subresource
                ),
            })),
            Some(failure) if !matches!(status, Some(400 | 404)) => Err(failure),
            _ => {
                self.needs_create &= !reviewed;
                Ok(None)
            }
        }
    }

    async fn may(&self, caller: &Caller, verb: &str) -> Result<bool, Failure> {
        let attributes = json!({
            "namespace": self.target.namespace,
            "name": self.target.pod,
            "verb": verb,
            "resource": "pods",
            "subresource": self.subresource,
        });
        let status = review(self.upstream, caller, attributes).await?;
        let trouble = status["evaluationError"].as_str().unwrap_or_default();
        // An authoriser that is down has withdrawn nothing. RBAC puts its own
        // errors, such as a deleted Role, in `reason`.
        if status["allowed"] == false && status["denied"] != true && !trouble.is_empty() {
            let body = format!("the access review failed: {trouble}");
            return Err(Failure::Cluster { status: 500, body });
        }
        Ok(status["allowed"] == true)
    }
}

/// The status of an access review.
async fn review(upstream: &Upstream, caller: &Caller, attributes: Value) -> Result<Value, Failure> {
    let path = access::Review::PATH;
    let body = json!({
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": attributes},
    });
    let review = upstream.json(caller, path, Some(&body)).await?;
    if !review["status"]["allowed"].is_boolean() {
        let body = "the reply to an access review is not one".to_owned();
        return Err(Failure::Cluster { status: 502, body });
    }
    Ok(review["status"].clone())
}
