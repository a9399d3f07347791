//! One Kubernetes API server: the way to it, the credential modes, and the
//! requests that Porthole makes. It knows tokens, but no callers and no routes.
//!
//! A [`Cluster`] sends a request with a token. An [`Api`] makes typed requests
//! through any [`Transport`], which decides whose token that is.

mod api;
mod auth_provider;
mod authenticated;
pub mod credentials;
mod dial;
mod endpoint;
pub mod exec;
pub mod failure;
mod impersonate;
mod jwt;
pub mod kubeconfig;
mod large_reads;
mod mode;
mod own;
mod pinniped;
pub mod pod_copy;
pub mod pods;
pub mod provider;
mod review;
pub mod socket;
pub mod tls;

use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use http::Request;
use porthole_basics::attempt::Attempts;
use porthole_basics::metrics::METRICS;
use porthole_protocol::failure::Failure;
use porthole_protocol::token::BearerToken;

pub use api::{Api, Transport};
pub use authenticated::Authenticated;
pub use dial::{is_loopback, tcp};
pub use endpoint::{Endpoint, Pool, Reply, pool, start_of};
pub use impersonate::{Impersonate, Impersonator};
pub use mode::Mode;
pub use own::{CredentialSource, OwnCredential};
pub use pinniped::{Concierge, Pinniped};
pub use review::{Permission, Resource, Subresource, User};

/// How long a check of health may take, and how long its answer stands.
const HEALTH_WAIT: Duration = Duration::from_secs(3);

/// The one way to a cluster. Tokens share only those of its connections that
/// carry no identity.
pub struct Cluster {
    /// Its name in routes.
    pub name: String,
    /// The server, with no credential.
    pub endpoint: Endpoint,
    /// How a token becomes a credential there.
    pub mode: Mode,
    health: Attempts<()>,
}

impl Cluster {
    /// The cluster of a kubeconfig's `entry`. It connects to nothing yet.
    pub fn new(name: &str, entry: &kube::config::Cluster, mode: Mode) -> anyhow::Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            endpoint: Endpoint::new(entry)?,
            mode,
            health: Attempts::default(),
        })
    }

    /// Sends `request`, whose URI is a path on the API server, for the bearer of `token`.
    pub async fn send(
        &self,
        token: &BearerToken,
        request: Request<Bytes>,
    ) -> Result<Reply, Failure> {
        let start = Instant::now();
        let reply = self.mode.send(&self.endpoint, token, request).await;
        METRICS.answered(&self.name, start.elapsed());
        reply
    }

    /// Whether the server answers an anonymous request, if only to refuse it.
    pub async fn is_reachable(&self) -> bool {
        let endpoint = self.endpoint.clone();
        let asking = async move {
            let request = Request::get("/version").body(Bytes::new());
            match endpoint.fetch(request, HEALTH_WAIT).await? {
                (status @ 500.., body) => Err(Failure::Cluster { status, body }),
                _ => Ok(((), SystemTime::now() + HEALTH_WAIT)),
            }
        };
        match self.health.join("", |_| Ok(asking)) {
            Ok(attempt) => attempt.result().await.is_ok(),
            Err(_) => false,
        }
    }
}
