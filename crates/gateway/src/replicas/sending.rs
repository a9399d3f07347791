//! Sending a caller's request on to a peer, just as it arrived.

use std::net::SocketAddr;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::response::Response;
use http::{HeaderMap, HeaderValue, Method, Uri, Version, header};

use super::directory::{Directory, Fault, Missing, Peer};

/// The address that the request's connection came from. Only the peer port reads it.
pub const CLIENT: &str = "x-porthole-peer-client";
/// The name of the replica that the request is for. Another one sends it back.
pub const ADDRESSEE: &str = "x-porthole-peer-to";

/// The head of a request to the public port, before anything has changed it.
#[derive(Clone)]
pub struct Arrival {
    method: Method,
    uri: Uri,
    version: Version,
    pub headers: HeaderMap,
    client: SocketAddr,
}

impl Arrival {
    /// The head of `request`, whose connection is from `client`.
    pub fn of(request: &Request, client: SocketAddr) -> Self {
        Self {
            method: request.method().clone(),
            uri: request.uri().clone(),
            version: request.version(),
            headers: request.headers().clone(),
            client,
        }
    }

    /// The same for a body that has been read, and may be of another length.
    pub fn unframed(mut self) -> Self {
        self.headers.remove(header::TRANSFER_ENCODING);
        self.headers.remove(header::CONTENT_LENGTH);
        self
    }

    fn to(&self, peer: &Peer, body: Body) -> Result<Request, Fault> {
        let path = self.uri.path_and_query().ok_or("the request has no path")?;
        let request = Request::builder()
            .method(&self.method)
            .version(self.version);
        let mut request = request
            .uri(format!("https://{}{path}", peer.address))
            .body(body)?;
        let headers = request.headers_mut();
        *headers = self.headers.clone();
        // These replace any that the caller made up.
        headers.insert(CLIENT, HeaderValue::try_from(self.client.to_string())?);
        headers.insert(ADDRESSEE, HeaderValue::try_from(&peer.name)?);
        Ok(request)
    }
}

impl Directory {
    /// Gives the request to the replica called `name`. One that can be repeated gets a
    /// second try if the peer turns out to be there, as when a spare connection had just closed.
    pub async fn send(&self, name: &str, head: &Arrival, body: Body) -> Result<Response, Missing> {
        let (peer, can_repeat) = (
            self.find(name).await?,
            head.method.is_safe() && body.is_end_stream(),
        );
        if let Some(reply) = self.exchange(&peer, head, body).await {
            return Ok(reply);
        }
        self.forget(&peer);
        let peer = Some(self.find(name).await?).filter(|_| can_repeat);
        let again = self.exchange(peer.as_ref().ok_or(Missing::Silent)?, head, Body::empty());
        again.await.ok_or(Missing::Silent)
    }

    async fn exchange(&self, peer: &Peer, head: &Arrival, body: Body) -> Option<Response> {
        let sending = self.client.get().request(head.to(peer, body).ok()?);
        let reply = self.while_alive(peer, sending).await?.ok()?;
        (!reply.headers().contains_key(ADDRESSEE)).then(|| reply.map(Body::new))
    }
}
