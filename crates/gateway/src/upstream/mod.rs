//! The one door to a cluster. Every request goes through [`Upstream::request`],
//! under the identity of a [`Caller`].

mod dial;
mod tls;

use std::error::Error;
use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, Uri, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::config::Cluster;
use porthole_protocol::failure::{Failure, MAX_BODY, Refusal};
use rustls::ClientConfig;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::Role;

use crate::caller::Caller;
use crate::socket::{self, Socket};
use dial::Dialer;
pub use tls::crypto;

/// How long a reply may take to begin. The API server's own limit is a minute.
const REPLY_WAIT: Duration = Duration::from_secs(65);

/// The longest message taken from a cluster. Real ones are at most 32 KiB.
const MAX_MESSAGE: usize = 1024 * 1024;

/// The longest reply that the gateway reads for itself.
const MAX_JSON: usize = 4 * 1024 * 1024;

/// A client for one API server. It holds no credential, so callers can share
/// its connections. Clones share them too.
#[derive(Clone)]
pub struct Upstream {
    server: String,
    client: Client<HttpsConnector<Dialer>, Full<Bytes>>,
}

impl Upstream {
    /// A client for a kubeconfig's cluster entry.
    pub fn new(cluster: &Cluster) -> anyhow::Result<Self> {
        Self::with_tls(cluster, tls::trusting(cluster)?.with_no_client_auth())
    }

    fn with_tls(cluster: &Cluster, tls: ClientConfig) -> anyhow::Result<Self> {
        let server = given(&cluster.server).context("the cluster has no server address")?;
        let scheme = if server.contains("://") {
            ""
        } else {
            "https://"
        };
        let server = format!("{scheme}{}", server.trim_end_matches('/'));
        // The address is not quoted, since a wrong one may hold a password.
        let uri: Uri = server
            .parse()
            .context("the cluster's server is not a URL")?;
        ensure!(
            matches!(uri.scheme_str(), Some("https" | "http")) && !server.contains(['@', '?', '#']),
            "the cluster's server must be an https or http URL with no user or query"
        );
        let mut builder = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_or_http();
        if let Some(name) = given(&cluster.tls_server_name) {
            let name = name
                .to_owned()
                .try_into()
                .context("tls-server-name is not a host name")?;
            builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        let connector = builder
            .enable_http1()
            .wrap_connector(Dialer::new(&uri, given(&cluster.proxy_url))?);
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(Duration::from_secs(50))
            .pool_max_idle_per_host(16)
            .build(connector);
        Ok(Self { server, client })
    }

    /// The API server's address.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// Sends `request`, whose URI is a path on the API server, as `caller`.
    /// A reply of any status is `Ok`.
    pub async fn request(
        &self,
        caller: &Caller,
        mut request: Request<Bytes>,
    ) -> Result<Response<Incoming>, Failure> {
        request
            .headers_mut()
            .insert(header::AUTHORIZATION, caller.authorization());
        self.send(request).await
    }

    async fn send(&self, mut request: Request<Bytes>) -> Result<Response<Incoming>, Failure> {
        *request.uri_mut() = format!("{}{}", self.server, request.uri())
            .parse()
            .map_err(bad_request)?;
        let agent = HeaderValue::from_static(concat!("porthole/", env!("CARGO_PKG_VERSION")));
        request
            .headers_mut()
            .entry(header::USER_AGENT)
            .or_insert(agent);
        match timeout(REPLY_WAIT, self.client.request(request.map(Full::new))).await {
            Ok(reply) => reply.map_err(|error| self.failure(&error)),
            Err(elapsed) => Err(self.failure(&elapsed)),
        }
    }

    /// Gets `path` as JSON or, with a `body`, posts to it. Any status but 2xx
    /// is a failure.
    pub async fn json(
        &self,
        caller: &Caller,
        path: &str,
        body: Option<&serde_json::Value>,
    ) -> Result<serde_json::Value, Failure> {
        let request = match body {
            Some(body) => Request::post(path)
                .header(header::CONTENT_TYPE, "application/json")
                .body(body.to_string().into()),
            None => Request::get(path).body(Bytes::new()),
        };
        let reply = self.request(caller, request.map_err(bad_request)?).await?;
        let status = reply.status();
        if !status.is_success() {
            return Err(refusal(caller, reply).await);
        }
        let body = read_up_to(reply.into_body(), MAX_JSON).await;
        serde_json::from_slice(&body).map_err(|_| cluster_failure(caller, status, &body))
    }

    /// Opens a WebSocket on `path`, and gives it with the one of `protocols`
    /// that the server chose.
    pub async fn open_socket(
        &self,
        caller: &Caller,
        path: &str,
        protocols: &[&str],
    ) -> Result<(Socket, String), Failure> {
        let request = Request::get(path)
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, generate_key())
            // The API server reads only the first such line.
            .header(header::SEC_WEBSOCKET_PROTOCOL, protocols.join(", "))
            .body(Bytes::new());
        let reply = self.request(caller, request.map_err(bad_request)?).await?;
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
        let upgraded = hyper::upgrade::on(reply)
            .await
            .map_err(|error| self.failure(&error))?;
        Ok((
            socket::wrap(upgraded, Role::Client, MAX_MESSAGE).await,
            (*chosen).to_owned(),
        ))
    }

    /// An error on the way to the API server.
    fn failure(&self, error: &(dyn Error + 'static)) -> Failure {
        let causes: Vec<_> = std::iter::successors(Some(error), |&error| cause(error)).collect();
        let untrusted = causes.iter().any(|cause| {
            matches!(
                cause.downcast_ref(),
                Some(rustls::Error::InvalidCertificate(_))
            )
        });
        // The first says only "client error", where there are more.
        let mut words: Vec<_> = causes
            .iter()
            .skip(usize::from(causes.len() > 1))
            .map(ToString::to_string)
            .collect();
        words.dedup();
        let cause = words.join(": ");
        tracing::warn!(server = self.server, cause, "cannot reach an API server");
        if untrusted {
            let message = format!("the certificate of {} is not trusted: {cause}", self.server);
            Failure::gateway(Refusal::UntrustedCertificate, message)
        } else {
            Failure::gateway(
                Refusal::Unreachable,
                format!("cannot reach {}: {cause}", self.server),
            )
        }
    }
}

/// `Error::source`, which passes over what an `io::Error` wraps.
fn cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error
        .downcast_ref::<std::io::Error>()
        .and_then(std::io::Error::get_ref)
    {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    }
}

/// An unwanted reply as a failure.
pub async fn refusal(caller: &Caller, reply: Response<Incoming>) -> Failure {
    let status = reply.status();
    // Enough more than is kept that a token cut by the limit is still found.
    cluster_failure(
        caller,
        status,
        &read_up_to(reply.into_body(), MAX_BODY * 4).await,
    )
}

fn cluster_failure(caller: &Caller, status: StatusCode, body: &[u8]) -> Failure {
    let mut body = caller.token().redact(&String::from_utf8_lossy(body));
    body.truncate(body.floor_char_boundary(MAX_BODY));
    Failure::Cluster {
        status: status.as_u16(),
        body,
    }
}

/// As much of `body` as comes in a few seconds, stopping once past `limit`.
async fn read_up_to(mut body: Incoming, limit: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    let reading = async {
        while bytes.len() < limit
            && let Some(Ok(frame)) = body.frame().await
        {
            bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        }
    };
    timeout(Duration::from_secs(10), reading).await.ok();
    bytes
}

fn bad_request(error: impl Error) -> Failure {
    Failure::gateway(
        Refusal::BadRequest,
        format!("the request cannot be sent on: {error}"),
    )
}

/// A kubeconfig field, where an empty one counts as absent.
fn given(field: &Option<String>) -> Option<&str> {
    field
        .as_deref()
        .map(str::trim)
        .filter(|text| !text.is_empty())
}
