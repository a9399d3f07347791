//! Asking the cluster who a user is, and what they may do.

use porthole_diagnosis::access::{Identity, Review};
use porthole_protocol::channel::V4;
use porthole_protocol::failure::Failure;
use porthole_protocol::target::Target;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::api::Api;

/// Whom a request without a credential is taken for.
const ANONYMOUS: &str = "system:anonymous";

/// A user, as the API server names them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct User {
    /// The name that RBAC subjects must match.
    pub username: String,
    /// What distinguishes two users who had that name, if anything does.
    pub uid: String,
}

/// The subject of an access review. What is empty means all.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Resource<'a> {
    /// The API group.
    pub group: &'a str,
    /// Such as `pods`.
    pub resource: &'a str,
    /// Such as `exec`.
    pub subresource: &'a str,
    /// The namespace.
    pub namespace: &'a str,
    /// The object.
    pub name: &'a str,
    /// Such as `get`.
    pub verb: &'a str,
}

/// A way into a pod that stays open once the API server has allowed it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subresource {
    /// `pods/exec`.
    Exec,
    /// `pods/attach`.
    Attach,
    /// `pods/log`.
    Log,
    /// `pods/portforward`, to this port.
    PortForward(u16),
}

/// The right to one such way into one pod.
#[derive(Debug, Clone)]
pub struct Permission {
    subresource: Subresource,
    pod: Target,
    /// Before Kubernetes 1.35, a WebSocket needs only `get`.
    needs_create: bool,
}

#[derive(Deserialize)]
struct Reviewed<T> {
    status: T,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SelfStatus {
    user_info: User,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AccessStatus {
    allowed: bool,
    #[serde(default)]
    denied: bool,
    #[serde(default)]
    evaluation_error: String,
}

impl Api<'_> {
    /// Has the cluster judge the credential, and gives the user if it names one.
    /// It does not before Kubernetes 1.28.
    pub async fn identify(self) -> Result<Option<User>, Failure> {
        match self.self_review().await {
            // With a proxy that drops the token, everyone would be anonymous.
            Ok(user) if !["", ANONYMOUS].contains(&&*user.username) => return Ok(Some(user)),
            Err(failure) if refuses_only_the_review(&failure) => return Ok(None),
            Err(failure) if !matches!(failure.cluster_status(), Some(403..=405)) => {
                return Err(failure);
            }
            _ => {}
        }
        let any = Resource {
            verb: "get",
            resource: "pods",
            ..Resource::default()
        };
        self.access_review(any).await.map(|_| None)
    }

    /// Whom the cluster takes the request for, even if that is nobody.
    pub(crate) async fn self_review(self) -> Result<User, Failure> {
        let review: Reviewed<SelfStatus> = self.post(Identity::PATH, Identity::BODY.into()).await?;
        Ok(review.status.user_info)
    }

    /// Whether the user may do this. An authoriser that is down has denied
    /// nothing, so that is a failure with the status 500.
    pub async fn may(self, resource: Resource<'_>) -> Result<bool, Failure> {
        let status = self.access_review(resource).await?;
        // RBAC puts its own errors, such as a deleted Role, in `reason`.
        if !status.allowed && !status.denied && !status.evaluation_error.is_empty() {
            let body = format!("the access review failed: {}", status.evaluation_error);
            return Err(Failure::Cluster { status: 500, body });
        }
        Ok(status.allowed)
    }

    async fn access_review(self, resource: Resource<'_>) -> Result<AccessStatus, Failure> {
        let body = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": resource},
        });
        let review: Reviewed<_> = self.post(Review::PATH, body.to_string()).await?;
        Ok(review.status)
    }
}

/// Whether the server knew the user. Only its words say so.
fn refuses_only_the_review(failure: &Failure) -> bool {
    let words = failure.message();
    matches!(failure, Failure::Cluster { status: 403, .. })
        && words.contains("\"selfsubjectreviews\"")
        && !words.contains(&format!("{ANONYMOUS:?}"))
}

impl Permission {
    /// The right to `subresource` in the pod of `target`.
    pub fn new(subresource: Subresource, target: &Target) -> Self {
        // No container can have this name, so an attempt runs nothing.
        let pod = Target {
            container: Some("-".into()),
            ..target.clone()
        };
        Self {
            subresource,
            pod,
            needs_create: subresource != Subresource::Log,
        }
    }

    /// Makes a request that needs it and does nothing. The API server
    /// authorises first, and its refusal is the one that users know.
    pub async fn attempt(&self, api: Api<'_>) -> Result<(), Failure> {
        let path = format!("{}/{}", self.pod.pod_path(), self.name());
        let socket = async |query: &str| {
            api.socket(&format!("{path}?{query}"), &[V4])
                .await
                .map(drop)
        };
        let result = match self.subresource {
            Subresource::Log => api.stream(&format!("{path}?container=-")).await.map(drop),
            Subresource::PortForward(port) => socket(&format!("ports={port}")).await,
            Subresource::Exec | Subresource::Attach => {
                socket("container=-&stdout=true&command=true").await
            }
        };
        result.or_else(|failure| match failure.cluster_status() {
            Some(400 | 404) => Ok(()),
            _ => Err(failure),
        })
    }

    /// The cluster's refusal, if the user lacks it. A review is only a hint,
    /// and the verdict is an attempt's. An error means that there was none.
    pub async fn denial(&mut self, api: Api<'_>) -> Result<Option<Failure>, Failure> {
        let (namespace, name, subresource) = (&*self.pod.namespace, &*self.pod.pod, self.name());
        let may = |verb| {
            api.may(Resource {
                group: "",
                resource: "pods",
                subresource,
                namespace,
                name,
                verb,
            })
        };
        let review = match may("get").await {
            Ok(true) if self.needs_create => may("create").await.map(|create| (true, create)),
            get => get.map(|get| (get, true)),
        };
        let (get, reviewed) = match review {
            Ok((true, true)) => return Ok(None),
            Ok((get, _)) => (get, true),
            // Whoever may not even ask is judged by the attempt alone.
            Err(failure) if failure.cluster_status() == Some(403) => (true, false),
            Err(failure) => return Err(failure),
        };
        match self.attempt(api).await {
            Err(failure) if failure.cluster_status() == Some(403) => Ok(Some(failure)),
            _ if !get => {
                let body = format!(
                    "pods {name:?} is forbidden: an access review denies get on pods/{subresource}"
                );
                Ok(Some(Failure::Cluster { status: 403, body }))
            }
            Err(failure) => Err(failure),
            Ok(()) => {
                self.needs_create &= !reviewed;
                Ok(None)
            }
        }
    }

    fn name(&self) -> &'static str {
        match self.subresource {
            Subresource::Exec => "exec",
            Subresource::Attach => "attach",
            Subresource::Log => "log",
            Subresource::PortForward(_) => "portforward",
        }
    }
}
