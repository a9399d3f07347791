//! WebSocket handshakes with callers.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use hyper_util::rt::TokioIo;
use porthole_access::connections::Connection;

use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use hyper::upgrade::{OnUpgrade, Upgraded};
pub use porthole_cluster::socket::*;
use porthole_protocol::failure::{Failure, Refusal};

use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::refusal::bad_request;
use crate::services::Lifecycle;

/// The close that answers `error`, unless that is only a broken link.
pub fn bad_frame(error: &Error) -> Option<Message> {
    if let Some(most) = passed_limit(error) {
        return Some(closing(
            CloseCode::Size,
            format!("a message may have {most} bytes"),
        ));
    }
    let (code, why) = broken_rule(error)?;
    Some(close_frame(code, why))
}

/// The close code and the reason, if `error` is a frame that breaks the WebSocket protocol.
pub fn broken_rule(error: &Error) -> Option<(CloseCode, &'static str)> {
    match error {
        Error::Protocol(ProtocolError::ResetWithoutClosingHandshake) => None,
        Error::Protocol(_) => Some((CloseCode::Protocol, "a frame breaks the WebSocket protocol")),
        Error::Utf8(_) => Some((CloseCode::Invalid, "a text message must be UTF-8")),
        _ => None,
    }
}

/// The close for a message that its subprotocol has no reading of.
pub fn unreadable(why: &str) -> Message {
    close_frame(CloseCode::Invalid, why)
}

/// The close that follows the refusal of a socket or of a frame.
pub fn refusing(failure: &Failure) -> Message {
    let code = match failure {
        Failure::Gateway {
            code: Refusal::ShuttingDown,
            ..
        } => CloseCode::Away,
        _ => CloseCode::Policy,
    };
    close_frame(code, &failure.message())
}

/// The close for a peer that has passed some other limit.
pub fn past_limit(why: String) -> Message {
    closing(CloseCode::Policy, why)
}

fn closing(code: CloseCode, why: String) -> Message {
    porthole_basics::metrics::METRICS.refused(&Failure::gateway(Refusal::Limit, &why));
    close_frame(code, &why)
}

/// The message that closes a socket.
pub fn close_frame(code: CloseCode, reason: &str) -> Message {
    // A control frame has room for no more.
    let reason = reason[..reason.floor_char_boundary(123)].into();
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
        let run =
            move |io| async move { run(Socket::new(io, Role::Server, max_message).await).await };
        self.upgrade(lifecycle, protocol, max_message, run)
    }

    /// The same, but `run` gets the bare connection.
    pub fn upgrade<F: Future<Output = ()> + Send>(
        self,
        lifecycle: &Lifecycle,
        protocol: Option<&str>,
        max_message: usize,
        run: impl FnOnce(TokioIo<Upgraded>) -> F + Send + 'static,
    ) -> Response {
        let Self {
            accept_key,
            upgrade,
            connection,
        } = self;
        let serving = Box::pin(async move {
            if let Ok(upgraded) = upgrade.await {
                run(TokioIo::new(upgraded)).await;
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
