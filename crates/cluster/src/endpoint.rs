//! An HTTPS server, the way to it, and a pool of connections.

use std::error::Error;
use std::io;
use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Bytes;
use http::{HeaderValue, Request, Response, Uri, header};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{Client, connect::Connect};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::config::Cluster;
use porthole_protocol::failure::{Failure, Refusal};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::time::error::Elapsed;
use tokio::time::timeout;

use crate::credentials::Certificate;
use crate::dial::{CONNECT_WAIT, Dialer, dialer};
use crate::kubeconfig::given;
use crate::tls::{Trust, presenting, trusting};

/// How long a reply may take to begin. The API server's own limit is a minute.
const REPLY_WAIT: Duration = Duration::from_secs(65);

/// How long the body of a reply that the gateway reads for itself may take.
const BODY_WAIT: Duration = Duration::from_secs(10);

/// How long an unused connection is kept.
const IDLE: Duration = Duration::from_secs(50);

/// A server's reply, whose body is still to be read.
pub type Reply = Response<Incoming>;

/// Connections over a dialer `D`, for requests whose body is a `B`.
pub type Pool<D, B> = Client<HttpsConnector<D>, B>;

/// An HTTP/1 client that keeps unused connections for `idle`. A server's
/// certificate must be for `name`, or else for the host in the request.
pub fn pool<D, B>(
    tls: ClientConfig,
    name: Option<ServerName<'static>>,
    dialer: D,
    idle: Duration,
) -> Pool<D, B>
where
    HttpsConnector<D>: Connect + Clone,
    B: Body<Data: Send> + Send,
{
    let builder = HttpsConnectorBuilder::new().with_tls_config(tls);
    let mut builder = builder.https_or_http();
    if let Some(name) = name {
        builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(idle)
        .pool_max_idle_per_host(16)
        // The default would let each followed log hold 400 KiB.
        .http1_max_buf_size(64 * 1024)
        .build(builder.enable_http1().wrap_connector(dialer))
}

/// A client for one server. Clones share its connections.
#[derive(Clone)]
pub struct Endpoint {
    server: String,
    verified: bool,
    trust: Trust,
    name: Option<ServerName<'static>>,
    dialer: Dialer,
    client: Pool<Dialer, Full<Bytes>>,
}

impl Endpoint {
    /// A client for a kubeconfig's cluster entry. It holds no credential.
    pub fn new(cluster: &Cluster) -> anyhow::Result<Self> {
        let trust = trusting(cluster)?;
        let server =
            given(cluster.server.as_deref()).context("the cluster has no server address")?;
        let (scheme, rest) = server.split_once("://").unwrap_or(("https", server));
        let server = format!("{scheme}://{}", rest.trim_end_matches('/'));
        // The address is not quoted, since a wrong one may hold a password.
        let uri = Uri::try_from(&server).context("the cluster's server is not a URL")?;
        ensure!(
            matches!(uri.scheme_str(), Some("https" | "http")) && !server.contains(['@', '?', '#']),
            "the cluster's server must be an https or http URL with no user or query"
        );
        let name = given(cluster.tls_server_name.as_deref()).map(|name| name.to_owned().try_into());
        let name = (name.transpose()).context("tls-server-name is not a host name")?;
        let dialer = dialer(&uri, given(cluster.proxy_url.as_deref()))?;
        let anonymous = trust.clone().with_no_client_auth();
        Ok(Self {
            client: pool(anonymous, name.clone(), dialer.clone(), IDLE),
            verified: scheme == "https" && cluster.insecure_skip_tls_verify != Some(true),
            server,
            trust,
            name,
            dialer,
        })
    }

    /// A client that presents `certificate`. It shares neither connections nor
    /// TLS sessions with any other, since both carry the certificate's identity.
    pub fn presenting(&self, (chain, key): Certificate) -> anyhow::Result<Self> {
        let tls = presenting(self.trust.clone(), chain, key);
        let tls = tls.context("cannot use the client certificate with its key")?;
        Ok(Self {
            client: pool(tls, self.name.clone(), self.dialer.clone(), IDLE),
            ..self.clone()
        })
    }

    /// The server's address.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// Whether the server's certificate is checked.
    pub fn is_verified(&self) -> bool {
        self.verified
    }

    /// Sends `request`, whose URI is a path on the server, just as it is.
    pub async fn send(&self, mut request: Request<Bytes>) -> Result<Reply, Failure> {
        let url = format!("{}{}", self.server, request.uri());
        *request.uri_mut() = url.parse().map_err(unsendable)?;
        let agent = HeaderValue::from_static(concat!("porthole/", env!("CARGO_PKG_VERSION")));
        (request.headers_mut().entry(header::USER_AGENT)).or_insert(agent);
        match timeout(REPLY_WAIT, self.client.request(request.map(Full::new))).await {
            Ok(reply) => reply.map_err(|error| self.failure(&error)),
            Err(_) => Err(self.silent_for(REPLY_WAIT)),
        }
    }

    /// The status and body of a reply that comes whole within `wait`.
    pub async fn fetch(
        &self,
        request: http::Result<Request<Bytes>>,
        wait: Duration,
    ) -> Result<(u16, String), Failure> {
        const MAX_REPLY: usize = 1024 * 1024;
        let request = request.map_err(unsendable)?;
        let fetching = async {
            let reply = self.send(request).await?;
            Ok((reply.status().as_u16(), start_of(reply, MAX_REPLY).await))
        };
        timeout(wait, fetching)
            .await
            .unwrap_or_else(|_| Err(self.silent_for(wait)))
    }

    fn silent_for(&self, wait: Duration) -> Failure {
        self.failure(&io::Error::other(format!("no reply came within {wait:?}")))
    }

    fn failure(&self, error: &(dyn Error + 'static)) -> Failure {
        let causes: Vec<_> = std::iter::successors(Some(error), |&error| cause(error)).collect();
        let tls_error = causes.iter().find_map(|cause| cause.downcast_ref());
        // The first says only "client error", where there are more.
        let mut words: Vec<_> = causes
            .iter()
            .skip(usize::from(causes.len() > 1))
            .map(|cause| match cause.downcast_ref::<Elapsed>() {
                Some(_) => format!("no connection was made within {CONNECT_WAIT:?}"),
                None => cause.to_string(),
            })
            .collect();
        words.dedup();
        let (server, cause) = (&self.server, words.join(": "));
        tracing::warn!(server, cause, "cannot reach a server");
        if let Some(rustls::Error::InvalidCertificate(_)) = tls_error {
            let message = format!("the certificate of {server} is not trusted: {cause}");
            return Failure::gateway(Refusal::UntrustedCertificate, message);
        }
        let message = format!("cannot reach {server}: {cause}");
        Failure::gateway(Refusal::Unreachable, message)
    }
}

/// As much of a reply's body as comes in time, stopping once past `limit`.
pub async fn start_of(reply: Reply, limit: usize) -> String {
    start_while(reply, |length| length < limit).await
}

/// The same, for as long as the length so far `is_too_little`.
pub async fn start_while(reply: Reply, mut is_too_little: impl FnMut(usize) -> bool) -> String {
    let (mut body, mut bytes) = (reply.into_body(), Vec::new());
    let reading = async {
        while is_too_little(bytes.len())
            && let Some(Ok(frame)) = body.frame().await
        {
            bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        }
    };
    timeout(BODY_WAIT, reading).await.ok();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The failure of a request that cannot be put together.
pub fn unsendable(error: impl Error) -> Failure {
    let message = format!("the request cannot be sent on: {error}");
    Failure::gateway(Refusal::BadRequest, message)
}

/// `Error::source`, which passes over what an `io::Error` wraps.
fn cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    }
}
