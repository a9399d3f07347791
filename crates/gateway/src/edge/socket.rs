//! WebSocket handshakes with callers.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use hyper_util::rt::TokioIo;
use porthole_access::connections::Connection;

use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use hyper::upgrade::OnUpgrade;
pub use porthole_cluster::socket::*;
use porthole_protocol::failure::{Failure, Refusal};

use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::refusal::bad_request;
use crate::services::Lifecycle;

/// The close that answers `error`, if that is a message past the socket's limit.
pub fn too_long(error: &Error) -> Option<Message> {
    let why = format!("a message may have {} bytes", passed_limit(error)?);
    Some(closing(CloseCode::Size, why))
}

/// The close for a peer that has passed some other limit. `why` must fit in 123 bytes.
pub fn past_limit(why: String) -> Message {
    closing(CloseCode::Policy, why)
}

fn closing(code: CloseCode, why: String) -> Message {
    porthole_basics::metrics::METRICS.refused(&Failure::gateway(Refusal::Limit, &why));
    close_frame(code, &why)
}

/// The message that closes a socket.
pub fn close_frame(code: CloseCode, reason: &str) -> Message {
    let reason = reason.into();
    Message::Close(Some(CloseFrame { code, reason }))
}

/// Whether a request asks to upgrade to `protocol`.
pub fn asks_for(headers: &HeaderMap, protocol: &str) -> bool {
    headers
        .get(header::UPGRADE)
        .is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(protocol.as_bytes()))
}

/// Copies bytes both ways between two connections, once both have switched protocols.
pub async fn splice(near: OnUpgrade, far: OnUpgrade) {
    if let Ok((near, far)) = tokio::try_join!(near, far) {
        let (mut near, mut far) = (TokioIo::new(near), TokioIo::new(far));
        (tokio::io::copy_bidirectional(&mut near, &mut far).await).ok();
    }
}

/// A caller's valid request for a WebSocket.
pub struct Handshake {
    accept_key: String,
    upgrade: OnUpgrade,
    connection: Option<Arc<Connection>>,
}

impl Handshake {
    /// Checks `request`, and takes its connection.
    pub fn read(request: &mut Request) -> Result<Self, Failure> {
        let upgrade = request.extensions_mut().remove::<OnUpgrade>();
        let headers = request.headers();
        let Some(upgrade) = upgrade.filter(|_| asks_for(headers, "websocket")) else {
            let message = "this route needs a WebSocket, and the request has no Upgrade header; a proxy may have dropped it";
            return Err(Failure::gateway(Refusal::UpgradeMissing, message));
        };
        let is_13 = headers
            .get(header::SEC_WEBSOCKET_VERSION)
            .is_some_and(|version| version == "13");
        match headers.get(header::SEC_WEBSOCKET_KEY) {
            Some(key) if is_13 && request.method() == Method::GET => Ok(Self {
                accept_key: derive_accept_key(key.as_bytes()),
                upgrade,
                connection: request.extensions().get().cloned(),
            }),
            _ => Err(bad_request(
                "a WebSocket handshake is a GET with a key and version 13",
            )),
        }
    }

    /// The 101 reply that chooses `protocol`. Once it is sent, `run` gets the
    /// socket, in a task that shutdown waits for.
    pub fn accept<F: Future<Output = ()> + Send>(
        self,
        lifecycle: &Lifecycle,
        protocol: Option<&str>,
        max_message: usize,
        run: impl FnOnce(Socket) -> F + Send + 'static,
    ) -> Response {
        let Self {
            accept_key,
            upgrade,
            connection,
        } = self;
        let serving = Box::pin(async move {
            if let Ok(upgraded) = upgrade.await {
                run(wrap(upgraded, Role::Server, max_message).await).await;
            }
        });
        lifecycle.tasks.spawn(async move {
            let Some(connection) = connection else {
                return serving.await;
            };
            // A caller can make the gateway allocate this much without sending it.
            connection.hold(max_message);
            connection.run(serving).await;
        });
        let headers = [
            (header::CONNECTION, "Upgrade"),
            (header::UPGRADE, "websocket"),
            (header::SEC_WEBSOCKET_ACCEPT, &accept_key),
        ];
        let mut response = (StatusCode::SWITCHING_PROTOCOLS, headers).into_response();
        if let Some(protocol) = protocol.and_then(|protocol| HeaderValue::from_str(protocol).ok()) {
            response
                .headers_mut()
                .insert(header::SEC_WEBSOCKET_PROTOCOL, protocol);
        }
        response
    }
}
