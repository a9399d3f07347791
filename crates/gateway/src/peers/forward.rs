//! Sending a caller's request on to a peer, just as it arrived.

use std::net::SocketAddr;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::response::Response;
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, Version};
use hyper::upgrade::{self, OnUpgrade};
use hyper_util::rt::TokioIo;
use tokio::time::sleep;

use super::directory::Fault;
use super::{Missing, Peer, Peers, drain};
use crate::serve::Gateway;

/// The address that the request's connection came from. Only the peer port reads it.
pub const CLIENT: &str = "x-porthole-peer-client";
/// The name of the replica that the request is for. Another one sends it back.
pub const ADDRESSEE: &str = "x-porthole-peer-to";

/// How often a peer that has yet to reply is asked whether it is still there.
const CHECK_EVERY: Duration = Duration::from_secs(5);

/// The head of a request to the public port, before anything has changed it.
#[derive(Clone)]
pub struct Arrival {
    method: Method,
    uri: Uri,
    version: Version,
    /// Its headers.
    pub headers: HeaderMap,
    client: SocketAddr,
}

impl Arrival {
    /// The head of `request`, whose connection is from `client`.
    pub(super) fn of(request: &Request, client: SocketAddr) -> Self {
        Self {
            method: request.method().clone(),
            uri: request.uri().clone(),
            version: request.version(),
            headers: request.headers().clone(),
            client,
        }
    }

    fn to(&self, peer: &Peer, body: Body) -> Result<Request, Fault> {
        let path = self.uri.path_and_query().ok_or("the request has no path")?;
        let mut request = Request::builder()
            .method(&self.method)
            .uri(format!("https://{}{path}", peer.address))
            .version(self.version)
            .body(body)?;
        let headers = request.headers_mut();
        *headers = self.headers.clone();
        // These replace any that the caller made up.
        headers.insert(CLIENT, HeaderValue::try_from(self.client.to_string())?);
        headers.insert(ADDRESSEE, HeaderValue::try_from(&peer.name)?);
        Ok(request)
    }
}

impl Peers {
    /// Gives `peer` the request. One that can be repeated gets a second try if
    /// the peer turns out to be there, as when a spare connection had just closed.
    pub async fn send(&self, peer: &Peer, head: &Arrival, body: Body) -> Result<Response, Missing> {
        let can_repeat = head.method.is_safe() && body.is_end_stream();
        if let Some(reply) = self.exchange(peer, head, body).await {
            return Ok(reply);
        }
        self.forget(peer);
        let peer = self.find(&peer.name).await?;
        if !can_repeat {
            return Err(Missing::Silent);
        }
        let reply = self.exchange(&peer, head, Body::empty()).await;
        reply.ok_or(Missing::Silent)
    }

    /// An app in a pod may take any time to reply, so the wait lasts for as long
    /// as the peer shows that it is alive.
    async fn exchange(&self, peer: &Peer, head: &Arrival, body: Body) -> Option<Response> {
        let sending = async {
            let request = head.to(peer, body).ok()?;
            self.client.get().request(request).await.ok()
        };
        let silence = async {
            sleep(CHECK_EVERY).await;
            while self.is_alive(peer).await {
                sleep(CHECK_EVERY).await;
            }
        };
        let reply = tokio::select! {
            reply = sending => reply,
            () = silence => None,
        };
        let reply = reply.filter(|reply| !reply.headers().contains_key(ADDRESSEE))?;
        Some(reply.map(Body::new))
    }
}

/// Makes a peer's `reply` the caller's, and joins their connections if it
/// switches protocols. A drain waits for either, as the owner's would.
pub fn hand_on(gateway: &Gateway, near: Option<OnUpgrade>, mut reply: Response) -> Response {
    let held = drain::hold();
    let Some(near) = near.filter(|_| reply.status() == StatusCode::SWITCHING_PROTOCOLS) else {
        return crate::admission::keeping(reply, held);
    };
    let far = upgrade::on(&mut reply);
    let splice = async move {
        if let Ok((near, far)) = tokio::try_join!(near, far) {
            let (mut near, mut far) = (TokioIo::new(near), TokioIo::new(far));
            let copying = tokio::io::copy_bidirectional(&mut near, &mut far);
            copying.await.ok();
        }
        drop(held);
    };
    let splice = gateway.shutdown.clone().run_until_cancelled_owned(splice);
    gateway.tasks.spawn(splice);
    reply
}
