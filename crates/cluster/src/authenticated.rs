//! A server together with all that makes a request someone's.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue, Request, header};
use porthole_protocol::failure::Failure;
use porthole_protocol::token::BearerToken;

use crate::api::Transport;
use crate::credentials::Credentials;
use crate::endpoint::{Endpoint, Reply};

/// Connections and headers that stand for one user.
#[derive(Clone)]
pub struct Authenticated {
    endpoint: Endpoint,
    token: Option<BearerToken>,
    /// The `Impersonate-*` headers.
    pub impersonation: HeaderMap,
}

impl Authenticated {
    /// `endpoint` with `credentials`. With a certificate it gets connections of its own.
    pub fn new(endpoint: &Endpoint, credentials: Credentials) -> anyhow::Result<Self> {
        let endpoint = match credentials.certificate {
            Some(certificate) => endpoint.presenting(certificate)?,
            None => endpoint.clone(),
        };
        Ok(Self {
            endpoint,
            token: credentials.token,
            impersonation: credentials.impersonation,
        })
    }

    /// `endpoint` with just a token.
    pub fn bearing(endpoint: &Endpoint, token: &BearerToken) -> Self {
        Self {
            endpoint: endpoint.clone(),
            token: Some(token.clone()),
            impersonation: HeaderMap::new(),
        }
    }
}

impl Transport for Authenticated {
    fn send(&self, mut request: Request<Bytes>) -> BoxFuture<'_, Result<Reply, Failure>> {
        let headers = request.headers_mut();
        let theirs = headers
            .keys()
            .filter(|name| name.as_str().starts_with("impersonate-"));
        for name in Vec::from_iter(theirs.cloned().chain([header::AUTHORIZATION])) {
            headers.remove(name);
        }
        headers.extend(self.impersonation.clone());
        if let Some(token) = &self.token {
            let mut value = HeaderValue::try_from(format!("Bearer {}", token.reveal()))
                .expect("a token is printable ASCII");
            value.set_sensitive(true);
            headers.insert(header::AUTHORIZATION, value);
        }
        Box::pin(self.endpoint.send(request))
    }

    fn redact(&self, text: &str) -> String {
        (self.token.as_ref()).map_or_else(|| text.to_owned(), |token| token.redact(text))
    }
}
