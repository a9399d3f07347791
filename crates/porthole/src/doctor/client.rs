//! doctor's requests to the API server, with each kind of proof.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, header};
use porthole_cluster::credentials::Credentials;
use porthole_cluster::{Authenticated, Reply, Transport};
use porthole_protocol::failure::Failure;
use porthole_protocol::token::BearerToken;

use porthole_access::Served;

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
#[derive(Clone)]
pub struct Client {
    pub cluster: Arc<Served>,
    pub token: Option<BearerToken>,
    user: Authenticated,
    proof: Proof,
}

impl Client {
    pub fn new(cluster: Arc<Served>, credentials: Credentials) -> anyhow::Result<Self> {
        let token = credentials.token.clone();
        let user = Authenticated::new(&cluster.endpoint, credentials)?;
        Ok(Self {
            cluster,
            token,
            user,
            proof: Proof::Usual,
        })
    }

    /// The same client with another `proof`.
    pub fn by(&self, proof: Proof) -> Self {
        Self {
            proof,
            ..self.clone()
        }
    }

    /// The sign-in mode, unless the token is just sent on.
    pub fn mode(&self) -> Option<&'static str> {
        Some(self.cluster.mode.name()).filter(|mode| *mode != "passthrough")
    }
}

impl Transport for Client {
    fn send(&self, mut request: Request<Bytes>) -> BoxFuture<'_, Result<Reply, Failure>> {
        match (self.proof, &self.token) {
            (Proof::Usual, Some(token)) if self.mode().is_some() => {
                return Box::pin(self.cluster.send(token, request));
            }
            (Proof::Usual, _) => return self.user.send(request),
            (Proof::Subprotocol, Some(token)) => {
                let headers = request.headers_mut();
                headers.extend(self.user.impersonation.clone());
                if let Some(offer) = headers.get_mut(header::SEC_WEBSOCKET_PROTOCOL) {
                    let both = [offer.as_bytes(), token.subprotocol().as_bytes()].join(&b", "[..]);
                    *offer = both.try_into().expect("both are printable ASCII");
                }
            }
            _ => {}
        }
        Box::pin(self.cluster.endpoint.send(request))
    }

    fn redact(&self, text: &str) -> String {
        self.user.redact(text)
    }
}
