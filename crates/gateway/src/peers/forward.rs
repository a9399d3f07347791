//! Sending a caller's request on to a peer, just as it arrived.

use std::net::SocketAddr;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, Version};
use hyper::upgrade::{self, OnUpgrade};
use hyper_util::rt::TokioIo;
use tokio::time::sleep;

use super::directory::Fault;
use super::{Missing, Peer, Peers};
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
    /// Gives `peer` the request. An app in a pod may take any time to reply, so
    /// the wait lasts for as long as the peer shows that it is alive.
    pub async fn send(&self, peer: &Peer, head: &Arrival, body: Body) -> Result<Response, Missing> {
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
        match reply.filter(|reply| !reply.headers().contains_key(ADDRESSEE)) {
            Some(reply) => Ok(reply.map(Body::new)),
            None => Err(self.doubt(peer).await),
        }
    }
}

/// If `reply` switches protocols, joins its connection to the caller's.
pub fn join(gateway: &Gateway, near: Option<OnUpgrade>, reply: &mut Response) {
    let Some(near) = near.filter(|_| reply.status() == StatusCode::SWITCHING_PROTOCOLS) else {
        return;
    };
    let far = upgrade::on(reply);
    let splice = async move {
        if let Ok((near, far)) = tokio::try_join!(near, far) {
            let (mut near, mut far) = (TokioIo::new(near), TokioIo::new(far));
            tokio::io::copy_bidirectional(&mut near, &mut far)
                .await
                .ok();
        }
    };
    let splice = gateway.shutdown.clone().run_until_cancelled_owned(splice);
    gateway.tasks.spawn(splice);
}
