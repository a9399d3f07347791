//! HTTP requests to a cluster, as the user.

use std::cell::Cell;
use std::rc::Rc;

use gloo_net::http::{Method, Request, RequestBuilder};
use porthole_diagnosis::{Action, Context, Diagnosis, Inquiry};
use porthole_protocol::api::{AUTHORIZATION_HEADER, SOCKET_CHECK_PATH, SiteConfig};
use porthole_protocol::claims::{Shape, service_account};
use porthole_protocol::failure::{Failure, Refusal, SOURCE_HEADER};
use porthole_protocol::target::{Target, encode};
use porthole_protocol::token::BearerToken;
use web_sys::{AbortSignal, RequestCredentials, RequestMode, RequestRedirect, Url};

use crate::host::{self, Host, Keep};
use crate::socket;

/// Longer than the gateway waits, so that its account of a delay comes first.
const REPLY_WAIT_MS: u32 = 70_000;

/// One token, and the one place that it may be sent.
#[derive(Clone)]
pub struct Api {
    pub host: Rc<Host>,
    pub cluster: String,
    /// In direct mode, the API server's address.
    pub server: Option<String>,
    pub token: BearerToken,
    header: Rc<Cell<&'static str>>,
}

impl Api {
    pub fn new(
        host: Rc<Host>,
        cluster: String,
        server: Option<String>,
        token: BearerToken,
    ) -> Self {
        let header = if host.behind_proxy.get() {
            AUTHORIZATION_HEADER
        } else {
            "authorization"
        };
        Self {
            host,
            cluster,
            server,
            token,
            header: Rc::new(Cell::new(header)),
        }
    }

    /// Whether there is no gateway, so that only sockets can be used.
    pub fn is_direct(&self) -> bool {
        self.server.is_some()
    }

    /// The address of one of the API server's paths.
    pub fn url(&self, path: &str) -> String {
        match &self.server {
            Some(server) => format!("{server}{path}"),
            // Without the first slash, it is one of the gateway's own.
            None if !path.starts_with('/') => self.host.url(path),
            None => self
                .host
                .url(&format!("clusters/{}{path}", encode(&self.cluster))),
        }
    }

    /// The JSON at `path`.
    pub async fn get(&self, path: &str) -> Result<String, Failure> {
        self.request(path, "application/json, */*", None).await
    }

    /// The JSON that posting `body` gives.
    pub async fn post(&self, path: &str, body: &str) -> Result<String, Failure> {
        self.request(path, "application/json", Some(body)).await
    }

    /// The body of a successful reply.
    pub async fn request(
        &self,
        path: &str,
        accept: &str,
        body: Option<&str>,
    ) -> Result<String, Failure> {
        let reply = self.send(path, accept, body).await;
        if !matches!(
            reply,
            Err(Failure::Gateway {
                code: Refusal::NoToken,
                ..
            })
        ) {
            return reply;
        }
        // A proxy took `Authorization` off. It stays the first choice, because
        // proxies know to keep that header out of their logs.
        self.header.set(AUTHORIZATION_HEADER);
        self.send(path, accept, body).await
    }

    /// The body of a successful reply as it comes, until `stop`. An ordinary
    /// request must have come first, to learn which header carries the token.
    pub async fn stream(
        &self,
        path: &str,
        accept: &str,
        stop: &AbortSignal,
    ) -> Result<web_sys::ReadableStream, Failure> {
        let request = self.builder(path, accept).abort_signal(Some(stop));
        let reply = request.send().await.map_err(|error| Failure::Network {
            message: error.to_string(),
        })?;
        let source = reply.headers().get(SOURCE_HEADER);
        let body = reply.body().filter(|_| reply.ok() && source.is_some());
        body.ok_or_else(|| Failure::from_reply(reply.status(), source.as_deref(), ""))
    }

    fn builder(&self, path: &str, accept: &str) -> RequestBuilder {
        RequestBuilder::new(&self.url(path))
            .header(
                self.header.get(),
                &format!("Bearer {}", self.token.reveal()),
            )
            .header("accept", accept)
            // Following a redirect could take the token somewhere else.
            .redirect(RequestRedirect::Manual)
    }

    async fn send(&self, path: &str, accept: &str, body: Option<&str>) -> Result<String, Failure> {
        let request = self
            .builder(path, accept)
            .abort_signal(Some(&AbortSignal::timeout_with_u32(REPLY_WAIT_MS)));
        let request = match body {
            Some(body) => request
                .method(Method::POST)
                .header("content-type", "application/json")
                .body(body),
            None => request.build(),
        };
        let network = |error: gloo_net::Error| Failure::Network {
            message: error.to_string(),
        };
        let reply = request.map_err(network)?.send().await.map_err(network)?;
        if reply.status() == 0 {
            return Err(Failure::Proxy {
                status: 302,
                body: "a redirect, which the page does not follow with a token".into(),
            });
        }
        let source = reply.headers().get(SOURCE_HEADER);
        let text = reply.text().await.map_err(network)?;
        if reply.ok() && (source.is_some() || text.starts_with('{')) {
            return Ok(text);
        }
        Err(Failure::from_reply(
            reply.status(),
            source.as_deref(),
            &self.token.redact(&text),
        ))
    }

    /// In direct mode, a request with no token. An API server asks for an
    /// optional client certificate, and Chromium cancels a WebSocket that is
    /// asked unless an ordinary request has already settled the answer.
    pub async fn settle_certificate(&self) {
        let request = Request::get(&self.url("/version"))
            .mode(RequestMode::NoCors)
            .credentials(RequestCredentials::Include)
            .abort_signal(Some(&AbortSignal::timeout_with_u32(15_000)));
        request.send().await.ok();
    }

    /// The cluster has accepted the token as `user`. If that is a service
    /// account, its issuer later tells another cluster's token from a bad one.
    pub fn note_issuer(&self, user: &str) {
        let claims = Shape::of(&self.token).claims().cloned().unwrap_or_default();
        if let (Some(_), Some(issuer)) = (service_account(user), claims.issuer) {
            self.host.store(Keep::ForGood, &self.issuer_key(), &issuer);
        }
    }

    fn issuer_key(&self) -> String {
        format!("issuer:{}", self.cluster)
    }

    /// Explains `failure`, asking the cluster whatever that takes.
    pub async fn diagnose(&self, failure: Failure, action: Action, target: Target) -> Diagnosis {
        let context = Context {
            action,
            target,
            token: Some(Shape::of(&self.token)),
            token_len: self.token.reveal().len(),
            now: host::now(),
            direct: self.is_direct(),
            origin: Some(host::window().origin()),
        };
        let mut inquiry = Inquiry::new(failure, context);
        if let Some(issuer) = self.host.load(Keep::ForGood, &self.issuer_key()) {
            inquiry.set_cluster_issuer(issuer);
        }
        while let Some(probe) = inquiry.next_probe() {
            let reply = match probe.request() {
                porthole_diagnosis::Request::Get { path } => self.get(&path).await,
                porthole_diagnosis::Request::Post { path, body } => self.post(&path, &body).await,
                porthole_diagnosis::Request::SocketCheck => {
                    let opened =
                        socket::collect(&self.host.url(SOCKET_CHECK_PATH), &[], None).await;
                    opened
                        .map(|_| String::new())
                        .ok_or(Failure::Handshake { direct: false })
                }
            };
            inquiry.record(probe, reply);
        }
        inquiry.conclude()
    }
}

/// Reads the site's `config.json`. A static site need not have one.
pub async fn site_config(host: &Host) -> Result<SiteConfig, String> {
    let unreadable = |why: String| format!("cannot read config.json: {why}");
    let reply = Request::get(&host.url("config.json"))
        .send()
        .await
        .map_err(|error| unreadable(error.to_string()))?;
    let text = reply
        .text()
        .await
        .map_err(|error| unreadable(error.to_string()))?;
    match reply.status() {
        200 => serde_json::from_str(&text).map_err(|error| unreadable(error.to_string())),
        404 => Ok(SiteConfig::default()),
        status => Err(unreadable(format!("the server answered {status}"))),
    }
}

/// An API server's address as it was typed, in the form that paths are added to.
pub fn server_address(typed: &str) -> Result<String, &'static str> {
    let typed = typed.trim().trim_matches(['"', '\'']);
    let scheme = if typed.contains("://") {
        ""
    } else {
        "https://"
    };
    let url = Url::new(&format!("{scheme}{typed}"))
        .map_err(|_| "That is not an address. One looks like https://api.example.com:6443.")?;
    if url.protocol() != "https:" {
        return Err("The address must start with https://, or the token would travel unencrypted.");
    }
    if [url.username(), url.password(), url.search(), url.hash()]
        .iter()
        .any(|part| !part.is_empty())
    {
        return Err("The address must have no user name, query or # part.");
    }
    Ok(format!(
        "{}{}",
        url.origin(),
        url.pathname().trim_end_matches('/')
    ))
}
