//! The one door to a cluster. Every request goes through [`Upstream::request`],
//! under the identity of a [`Caller`], by the cluster's sign-in [`Mode`].

mod ahead;
mod dial;
pub mod doubt;
mod endpoint;
mod impersonate;
mod mode;
mod own;
mod pinniped;
mod tls;

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use http::{Request, Response, StatusCode, header};
use hyper::body::Incoming;
use kube::config::Cluster;
use porthole_protocol::failure::{Failure, MAX_BODY, Refusal};
use tokio_tungstenite::tungstenite::handshake::client::generate_key;

use crate::admission::Gate;
use crate::attempt::Attempts;
use crate::body;
use crate::caller::Caller;
use crate::metrics::METRICS;
use crate::refusal::bad_request;
use crate::socket::Socket;
pub use endpoint::Endpoint;
pub use impersonate::Impersonator;
pub use mode::Mode;
pub use own::{Own, Source};
pub use pinniped::Concierge;
pub use tls::{crypto, roots_in, system_roots};

/// How long a check of health may take, and how long its answer stands.
const HEALTH_WAIT: Duration = Duration::from_secs(3);

/// How long the body of a reply that the gateway reads for itself may take.
const BODY_WAIT: Duration = Duration::from_secs(10);

/// The longest reply that the gateway reads for itself.
const MAX_JSON: usize = 4 * 1024 * 1024;

/// A client for one cluster. Callers share only those of its connections
/// that carry no identity of theirs. Clones share everything.
#[derive(Clone)]
pub struct Upstream(Arc<Shared>);

struct Shared {
    name: String,
    endpoint: Endpoint,
    mode: Mode,
    takes_proxy_token: bool,
    health: Attempts<()>,
    gate: Gate,
}

impl Upstream {
    /// A client for the cluster called `name`. Only with `takes_proxy_token`
    /// does it accept a token that the trusted proxy supplied.
    pub fn new(
        name: &str,
        cluster: &Cluster,
        mode: Mode,
        takes_proxy_token: bool,
    ) -> anyhow::Result<Self> {
        Ok(Self(Arc::new(Shared {
            name: name.to_owned(),
            endpoint: Endpoint::new(cluster)?,
            gate: Gate::new(matches!(mode, Mode::Passthrough)),
            mode,
            takes_proxy_token,
            health: Attempts::default(),
        })))
    }

    /// The API server's address.
    pub fn server(&self) -> &str {
        self.0.endpoint.server()
    }

    /// The server, with no credential.
    pub fn endpoint(&self) -> &Endpoint {
        &self.0.endpoint
    }

    /// The name of its sign-in mode.
    pub fn mode(&self) -> &'static str {
        self.0.mode.name()
    }

    /// Whether the server answers an anonymous request, if only to refuse it.
    pub async fn is_reachable(&self) -> bool {
        let endpoint = self.0.endpoint.clone();
        let asking = async move {
            match endpoint
                .fetch(Request::get("/version").body(Bytes::new()), HEALTH_WAIT)
                .await?
            {
                (status @ 500.., body) => Err(Failure::Cluster { status, body }),
                _ => Ok(((), SystemTime::now() + HEALTH_WAIT)),
            }
        };
        match self.0.health.join("", |_| Ok(asking)) {
            Ok(attempt) => attempt.result().await.is_ok(),
            Err(_) => false,
        }
    }

    /// Sends `request`, whose URI is a path on the API server, as `caller`.
    /// A reply of any status is `Ok`.
    pub async fn request(
        &self,
        caller: &Caller,
        request: Request<Bytes>,
    ) -> Result<Response<Incoming>, Failure> {
        caller.may_reach(&self.0.name)?;
        if caller.is_from_proxy() && !self.0.takes_proxy_token {
            let message = "this cluster does not share the trusted proxy's sign-in";
            return Err(Failure::gateway(Refusal::ProxyTokenMissing, message));
        }
        // Boxed, or every session would carry room for an exchange.
        let sending = Box::pin(async {
            let start = Instant::now();
            let reply = self.0.mode.send(&self.0.endpoint, caller, request).await;
            METRICS.answered(&self.0.name, start.elapsed());
            reply
        });
        Box::pin(self.0.gate.pass(caller, sending)).await
    }

    /// Gets `path` as JSON or, with a `body`, posts to it. Any status but 2xx
    /// is a failure.
    pub async fn json(
        &self,
        caller: &Caller,
        path: &str,
        body: Option<&serde_json::Value>,
    ) -> Result<serde_json::Value, Failure> {
        let request = json_request(path, body.map(ToString::to_string))?;
        let reply = self.request(caller, request).await?;
        let status = reply.status();
        if !status.is_success() {
            return Err(refusal(caller, reply).await);
        }
        let body = body::start_of(reply.into_body(), MAX_JSON, BODY_WAIT).await;
        serde_json::from_slice(&body).map_err(|_| match body.len() {
            MAX_JSON.. => {
                let message = "the cluster's reply is longer than the 4 MiB that the gateway reads";
                Failure::gateway(Refusal::Limit, message)
            }
            _ => cluster_failure(caller, status, &body),
        })
    }

    /// Opens a WebSocket on `path`, and gives it with the one of `protocols`
    /// that the server chose.
    pub async fn open_socket(
        &self,
        caller: &Caller,
        path: &str,
        protocols: &[&str],
    ) -> Result<(Socket, String), Failure> {
        let reply = self
            .request(caller, socket_request(path, protocols)?)
            .await?;
        if reply.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Err(refusal(caller, reply).await);
        }
        let chosen = reply.headers().get(header::SEC_WEBSOCKET_PROTOCOL);
        let Some(chosen) = protocols
            .iter()
            .find(|protocol| chosen.is_some_and(|chosen| chosen == *protocol))
        else {
            let body = format!(
                "the server chose none of the subprotocols {}",
                protocols.join(", ")
            );
            return Err(Failure::Cluster { status: 502, body });
        };
        Ok((self.0.endpoint.upgrade(reply).await?, (*chosen).to_owned()))
    }
}

/// An unwanted reply as a failure.
pub async fn refusal(caller: &Caller, reply: Response<Incoming>) -> Failure {
    let status = reply.status();
    // Enough more than is kept that a token cut by the limit is still found.
    let body = body::start_of(reply.into_body(), MAX_BODY * 4, BODY_WAIT).await;
    cluster_failure(caller, status, &body)
}

fn cluster_failure(caller: &Caller, status: StatusCode, body: &[u8]) -> Failure {
    let mut body = caller.token().redact(&String::from_utf8_lossy(body));
    body.truncate(body.floor_char_boundary(MAX_BODY));
    Failure::Cluster {
        status: status.as_u16(),
        body,
    }
}

/// Whether the API server says that there is no such object. A kubelet's 404 is
/// plain text, and one that has just restarted gives it for pods that are running.
pub fn is_gone(failure: &Failure) -> bool {
    matches!(failure, Failure::Cluster { status: 404, body } if body.contains("\"NotFound\""))
}

/// A GET of `path` or, with a `body`, a POST of that JSON.
pub fn json_request(path: &str, body: Option<String>) -> Result<Request<Bytes>, Failure> {
    let request = match body {
        Some(body) => Request::post(path)
            .header(header::CONTENT_TYPE, "application/json")
            .body(body.into()),
        None => Request::get(path).body(Bytes::new()),
    };
    request.map_err(unsendable)
}

/// The handshake of a WebSocket on `path` that offers `protocols`.
pub fn socket_request(path: &str, protocols: &[&str]) -> Result<Request<Bytes>, Failure> {
    let request = Request::get(path)
        .header(header::CONNECTION, "Upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_VERSION, "13")
        .header(header::SEC_WEBSOCKET_KEY, generate_key())
        // The API server reads only the first such line.
        .header(header::SEC_WEBSOCKET_PROTOCOL, protocols.join(", "))
        .body(Bytes::new());
    request.map_err(unsendable)
}

fn unsendable(error: impl Error) -> Failure {
    bad_request(format!("the request cannot be sent on: {error}"))
}
