//! doctor's requests to the API server.
//!
//! A token in a header goes through the gateway's own [`Upstream`], and so through
//! the cluster's sign-in mode. The other requests go straight to its [`Endpoint`].

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Request, Response, StatusCode, header};
use hyper::body::Incoming;
use porthole_protocol::channel::{V4, V5};
use porthole_protocol::failure::{Failure, MAX_BODY};
use porthole_protocol::token::BearerToken;

use crate::body;
use crate::caller::Caller;
use crate::credentials::Credentials;
use crate::socket::Socket;
use crate::upstream::{Endpoint, Upstream, json_request, socket_request};

/// How long one step may take. The API server gives up on a node after 30 s.
pub const WAIT: Duration = Duration::from_secs(45);

/// The longest reply that is read: room for a page of 500 large pods.
const MAX_REPLY: usize = 32 * 1024 * 1024;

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
    with_certificate: Option<Endpoint>,
    /// Whether the server's certificate is checked.
    pub verified: bool,
}

impl Link {
    pub fn new(upstream: Upstream, credentials: Credentials) -> anyhow::Result<Self> {
        let with_certificate = credentials
            .certificate
            .map(|certificate| upstream.endpoint().presenting(certificate));
        Ok(Self {
            with_certificate: with_certificate.transpose()?,
            verified: upstream.endpoint().is_verified(),
            caller: credentials.token.map(Caller::new),
            impersonation: credentials.impersonation,
            upstream,
        })
    }

    pub fn server(&self) -> &str {
        self.upstream.server()
    }

    /// The sign-in mode, unless the token is just sent on.
    pub fn mode(&self) -> Option<&'static str> {
        Some(self.upstream.mode()).filter(|mode| *mode != "passthrough")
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
        let reply = self.send(json_request(path, body)?, proof).await?;
        match reply.status() {
            StatusCode::OK | StatusCode::CREATED => Ok(read(reply, MAX_REPLY).await),
            _ => Err(self.refusal(reply).await),
        }
    }

    /// Opens a channel-protocol socket on `path`.
    pub async fn open_socket(&self, path: &str, proof: Proof) -> Result<Socket, Failure> {
        let token = self.token().filter(|_| proof == Proof::Subprotocol);
        let token = token.map(BearerToken::subprotocol);
        let offer: Vec<_> = [V5, V4].into_iter().chain(token.as_deref()).collect();
        let reply = self.send(socket_request(path, &offer)?, proof).await?;
        if reply.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Err(self.refusal(reply).await);
        }
        self.upstream.endpoint().upgrade(reply).await
    }

    async fn send(
        &self,
        mut request: Request<Bytes>,
        proof: Proof,
    ) -> Result<Response<Incoming>, Failure> {
        if proof != Proof::Anonymous {
            request.headers_mut().extend(self.impersonation.clone());
        }
        let client = match (proof, &self.with_certificate, &self.caller) {
            (Proof::Usual, None, Some(caller)) if self.impersonation.is_empty() => {
                return self.upstream.request(caller, request).await;
            }
            (Proof::Usual, client, caller) => {
                let authorization = caller
                    .as_ref()
                    .map(|caller| (header::AUTHORIZATION, caller.authorization()));
                request.headers_mut().extend(authorization);
                client.as_ref()
            }
            _ => None,
        };
        client
            .unwrap_or(self.upstream.endpoint())
            .send(request)
            .await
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
}

async fn read(reply: Response<Incoming>, limit: usize) -> String {
    let bytes = body::start_of(reply.into_body(), limit, WAIT).await;
    String::from_utf8_lossy(&bytes).into_owned()
}
