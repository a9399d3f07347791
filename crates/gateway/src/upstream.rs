//! A cluster as callers reach it: behind the pacing of new tokens.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::Request;
pub use porthole_cluster::Mode;
pub use porthole_cluster::failure::is_gone;
pub use porthole_cluster::tls::{crypto, roots_in};
use porthole_cluster::{Cluster, Endpoint, Reply, Transport};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::BearerToken;
use serde_json::Value;

use crate::admission::Gate;
use crate::caller::Caller;
use crate::socket::Socket;

/// One cluster. Clones share everything.
#[derive(Clone)]
pub struct Upstream(Arc<(Cluster, Gate, bool)>);

/// One caller in one cluster.
pub struct As<'a>(pub &'a Upstream, pub &'a Caller);

impl Transport for As<'_> {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Reply, Failure>> {
        Box::pin(self.0.request(self.1, request))
    }

    fn redact(&self, text: &str) -> String {
        self.1.token().redact(text)
    }
}

impl Upstream {
    /// Only with `takes_proxy_token` does it accept a token that the trusted proxy supplied.
    pub fn new(
        name: &str,
        entry: &kube::config::Cluster,
        mode: Mode,
        takes_proxy_token: bool,
    ) -> anyhow::Result<Self> {
        let gate = Gate::new(matches!(mode, Mode::Passthrough));
        Ok(Self(Arc::new((
            Cluster::new(name, entry, mode)?,
            gate,
            takes_proxy_token,
        ))))
    }

    /// The API server's address.
    pub fn server(&self) -> &str {
        self.endpoint().server()
    }

    /// The server, with no credential.
    pub fn endpoint(&self) -> &Endpoint {
        &self.0.0.endpoint
    }

    /// The name of its sign-in mode.
    pub fn mode(&self) -> &'static str {
        self.0.0.mode.name()
    }

    /// Whether the server answers an anonymous request.
    pub async fn is_reachable(&self) -> bool {
        self.0.0.is_reachable().await
    }

    /// Sends `request` with `token`, at once.
    pub async fn send(
        &self,
        token: &BearerToken,
        request: Request<Bytes>,
    ) -> Result<Reply, Failure> {
        self.0.0.send(token, request).await
    }

    /// Sends `request` as `caller`. A reply of any status is `Ok`.
    pub async fn request(
        &self,
        caller: &Caller,
        request: Request<Bytes>,
    ) -> Result<Reply, Failure> {
        let (cluster, gate, takes_proxy_token) = &*self.0;
        caller.may_reach(&cluster.name)?;
        if caller.is_from_proxy() && !takes_proxy_token {
            let message = "this cluster does not share the trusted proxy's sign-in";
            return Err(Failure::gateway(Refusal::ProxyTokenMissing, message));
        }
        Box::pin(gate.pass(caller, Box::pin(cluster.send(caller.token(), request)))).await
    }

    /// Gets `path` as JSON or, with a `body`, posts to it.
    pub async fn json(
        &self,
        caller: &Caller,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value, Failure> {
        match body {
            Some(body) => As(self, caller).api().post(path, body.to_string()).await,
            None => As(self, caller).api().get(path).await,
        }
    }

    /// Opens a WebSocket on `path`, and gives it with the protocol that the server chose.
    pub async fn open_socket(
        &self,
        caller: &Caller,
        path: &str,
        protocols: &[&str],
    ) -> Result<(Socket, String), Failure> {
        let (socket, chosen) = As(self, caller).api().socket(path, protocols).await?;
        Ok((socket, chosen.to_owned()))
    }
}
