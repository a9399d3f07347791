//! doctor's requests to the API server.
//!
//! A token in a header goes through the gateway's own [`Upstream`]. That always
//! sends `Authorization` and never a certificate, so the other requests use a
//! second client, made from the same dialer and trust settings.

use std::error::Error;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use http::{HeaderMap, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use kube::config::Cluster;
use porthole_protocol::channel::{V4, V5};
use porthole_protocol::failure::{Failure, MAX_BODY, Refusal};
use porthole_protocol::token::BearerToken;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::Role;

use super::credentials::{Certificate, Credentials};
use crate::caller::Caller;
use crate::socket::{self, Socket};
use crate::upstream::Upstream;

#[expect(clippy::duplicate_mod, reason = "private to `upstream`")]
#[path = "../upstream/dial.rs"]
mod dial;
#[expect(clippy::duplicate_mod, reason = "private to `upstream`")]
#[path = "../upstream/tls.rs"]
mod tls;

/// How long one step may take. The API server gives up on a node after 30 s.
pub const WAIT: Duration = Duration::from_secs(45);

/// The longest reply that is read: room for a page of 500 large pods.
const MAX_REPLY: usize = 32 * 1024 * 1024;

/// The longest socket message that is taken.
const MAX_MESSAGE: usize = 1024 * 1024;

type PlainClient = Client<HttpsConnector<dial::Dialer>, Full<Bytes>>;

/// How a request shows who makes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Proof {
    /// As kubectl does: a header, a client certificate, or both.
    Usual,
    /// As a browser does: a token in the subprotocol, and nothing else.
    Subprotocol,
    /// Not at all.
    Anonymous,
}

/// The way to one API server, with one user's credentials.
pub struct Link {
    upstream: Upstream,
    caller: Option<Caller>,
    impersonation: HeaderMap,
    with_certificate: Option<PlainClient>,
    without_certificate: PlainClient,
    /// Whether the server's certificate is checked.
    pub verified: bool,
}

impl Link {
    pub fn new(cluster: &Cluster, credentials: Credentials) -> anyhow::Result<Self> {
        let upstream = Upstream::new(cluster)?;
        let server = upstream.server();
        let with_certificate = credentials
            .certificate
            .map(|certificate| client(cluster, server, Some(certificate)));
        Ok(Self {
            with_certificate: with_certificate.transpose()?,
            without_certificate: client(cluster, server, None)?,
            verified: server.starts_with("https:")
                && cluster.insecure_skip_tls_verify != Some(true),
            caller: credentials.token.map(Caller::new),
            impersonation: credentials.impersonation,
            upstream,
        })
    }

    pub fn server(&self) -> &str {
        self.upstream.server()
    }

    pub fn token(&self) -> Option<&BearerToken> {
        self.caller.as_ref().map(Caller::token)
    }

    /// `text` without the token.
    pub fn redact(&self, text: &str) -> String {
        self.token()
            .map_or_else(|| text.to_owned(), |token| token.redact(text))
    }

    /// Gets `path` or, with a `body`, posts JSON to it. Any status but 200 and
    /// 201 is a failure.
    pub async fn fetch(
        &self,
        path: &str,
        body: Option<String>,
        proof: Proof,
    ) -> Result<String, Failure> {
        let request = match body {
            Some(body) => Request::post(path)
                .header(header::CONTENT_TYPE, "application/json")
                .body(body.into()),
            None => Request::get(path).body(Bytes::new()),
        };
        let reply = self.send(request, proof).await?;
        match reply.status() {
            StatusCode::OK | StatusCode::CREATED => Ok(read(reply, MAX_REPLY).await),
            _ => Err(self.refusal(reply).await),
        }
    }

    /// Opens a channel-protocol socket on `path`.
    pub async fn open_socket(&self, path: &str, proof: Proof) -> Result<Socket, Failure> {
        let mut offer = format!("{V5}, {V4}");
        if let (Proof::Subprotocol, Some(token)) = (proof, self.token()) {
            offer += &format!(", {}", token.subprotocol());
        }
        let request = Request::get(path)
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, generate_key())
            .header(header::SEC_WEBSOCKET_PROTOCOL, offer)
            .body(Bytes::new());
        let reply = self.send(request, proof).await?;
        if reply.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Err(self.refusal(reply).await);
        }
        let upgraded = hyper::upgrade::on(reply)
            .await
            .map_err(|error| self.failure(&error))?;
        Ok(socket::wrap(upgraded, Role::Client, MAX_MESSAGE).await)
    }

    async fn send(
        &self,
        request: http::Result<Request<Bytes>>,
        proof: Proof,
    ) -> Result<Response<Incoming>, Failure> {
        let bad = |error: &dyn Error| Failure::gateway(Refusal::BadRequest, error.to_string());
        let mut request = request.map_err(|error| bad(&error))?;
        if proof != Proof::Anonymous {
            request.headers_mut().extend(self.impersonation.clone());
        }
        let client = match (proof, &self.with_certificate, &self.caller) {
            (Proof::Usual, None, Some(caller)) => {
                return self.upstream.request(caller, request).await;
            }
            (Proof::Usual, Some(client), caller) => {
                let authorization = caller
                    .as_ref()
                    .map(|caller| (header::AUTHORIZATION, caller.authorization()));
                request.headers_mut().extend(authorization);
                client
            }
            _ => &self.without_certificate,
        };
        let uri = format!("{}{}", self.server(), request.uri()).parse();
        *request.uri_mut() = uri.map_err(|error| bad(&error))?;
        match timeout(WAIT, client.request(request.map(Full::new))).await {
            Ok(reply) => reply.map_err(|error| self.failure(&error)),
            Err(elapsed) => Err(self.failure(&elapsed)),
        }
    }

    async fn refusal(&self, reply: Response<Incoming>) -> Failure {
        let status = reply.status().as_u16();
        // Enough more than is kept that a token cut by the limit is still found.
        self.unwanted(status, &read(reply, MAX_BODY * 8).await)
    }

    /// A reply that is not what was asked for, as a failure.
    pub fn unwanted(&self, status: u16, body: &str) -> Failure {
        let mut body = self.redact(body);
        body.truncate(body.floor_char_boundary(MAX_BODY));
        Failure::Cluster { status, body }
    }

    fn failure(&self, error: &(dyn Error + 'static)) -> Failure {
        let causes = std::iter::successors(Some(error), |&error| error.source());
        let cause = causes.last().unwrap_or(error).to_string();
        let code = if cause.contains("invalid peer certificate") {
            Refusal::UntrustedCertificate
        } else {
            Refusal::Unreachable
        };
        Failure::gateway(
            code,
            format!("cannot connect to {}: {cause}", self.server()),
        )
    }
}

fn client(
    cluster: &Cluster,
    server: &str,
    certificate: Option<Certificate>,
) -> anyhow::Result<PlainClient> {
    let trusting = tls::trusting(cluster)?;
    let tls = match certificate {
        Some((chain, key)) => trusting
            .with_client_auth_cert(chain, key)
            .context("cannot use the client certificate with its key")?,
        None => trusting.with_no_client_auth(),
    };
    let mut builder = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http();
    if let Some(name) = given(&cluster.tls_server_name) {
        builder = builder
            .with_server_name_resolver(FixedServerNameResolver::new(name.to_owned().try_into()?));
    }
    let dialer = dial::Dialer::new(&server.parse()?, given(&cluster.proxy_url))?;
    Ok(Client::builder(TokioExecutor::new()).build(builder.enable_http1().wrap_connector(dialer)))
}

/// As much of a reply's body as comes in time, stopping once past `limit`.
async fn read(reply: Response<Incoming>, limit: usize) -> String {
    let (mut body, mut bytes) = (reply.into_body(), Vec::new());
    let reading = async {
        while bytes.len() < limit
            && let Some(Ok(frame)) = body.frame().await
        {
            bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        }
    };
    timeout(WAIT, reading).await.ok();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A kubeconfig field, where an empty one counts as absent.
fn given(field: &Option<String>) -> Option<&str> {
    field
        .as_deref()
        .map(str::trim)
        .filter(|text| !text.is_empty())
}
