//! Relaying the channel protocol between a caller's WebSocket and a cluster's.

use std::time::Duration;

use axum::extract::Request;
use axum::response::Response;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use porthole_protocol::channel::{V4, V5};
use porthole_protocol::failure::{EXPLAIN_SUBPROTOCOL, Failure, Refusal};
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_util::sync::CancellationToken;

use super::route::Route;
use crate::caller::{self, Caller};
use crate::metrics::{Counted, METRICS};
use crate::refusal::Refused;
use crate::serve::Gateway;
use crate::socket::{self, CLOSE_WAIT, Handshake, Socket};

/// The longest message from a caller: the API server's own limit.
const MAX_MESSAGE: usize = 32 * 1024 * 1024;

/// Opens the upstream socket, and only then answers the caller's handshake.
pub async fn open(
    gateway: &Gateway,
    route: &Route,
    mut request: Request,
) -> Result<Response, Refused> {
    let offer = caller::offer(request.headers())?;
    let handshake = Handshake::read(&mut request)?;
    let protocols: Vec<_> = offer
        .protocols
        .iter()
        .map(String::as_str)
        .filter(|name| [V5, V4].contains(name))
        .collect();
    let caller = Caller::from_headers(request.headers());
    let opening = async {
        let caller = caller?;
        if protocols.is_empty() {
            return Err(Failure::gateway(
                Refusal::BadRequest,
                format!("offer the subprotocol {V5} or {V4}"),
            ));
        }
        gateway
            .clusters
            .get(&route.cluster)?
            .open_socket(&caller, &route.upstream, &protocols)
            .await
    };
    match opening.await {
        Ok((far, protocol)) => {
            tracing::info!(cluster = route.cluster, protocol, "relaying a stream");
            let (ping, shutdown) = (gateway.config.relay_ping, gateway.shutdown.clone());
            Ok(
                handshake.accept(gateway, Some(&protocol), MAX_MESSAGE, move |near| {
                    relay(near, far, ping, shutdown)
                }),
            )
        }
        Err(failure) if offer.has(EXPLAIN_SUBPROTOCOL) => {
            METRICS.refused(&failure);
            let json = serde_json::to_string(&failure).expect("a failure is plain data");
            Ok(handshake.accept(
                gateway,
                Some(EXPLAIN_SUBPROTOCOL),
                1024,
                |mut near| async move {
                    timeout(CLOSE_WAIT, near.send(Message::text(json)))
                        .await
                        .ok();
                    socket::close(near).await;
                },
            ))
        }
        Err(failure) => Err(failure.into()),
    }
}

/// The directions run apart, so that input never waits behind output. Each
/// holds one message, so a slow reader slows its sender.
async fn relay(near: Socket, far: Socket, ping: Duration, shutdown: CancellationToken) {
    let _counted = Counted::in_gauge(&METRICS.relays);
    let _held = crate::peers::drain::hold();
    let (mut to_caller, mut from_caller) = near.split();
    let (mut to_cluster, mut from_cluster) = far.split();
    let input = async {
        pump(&mut from_caller, &mut to_cluster, ping).await?;
        // A command can end with input still coming; its status must get back.
        while let Some(Ok(_)) = from_caller.next().await {}
        Ok(())
    };
    let mut input = std::pin::pin!(input);
    let closed = tokio::select! {
        read = &mut input => {
            if let Some(close) = read.err().as_ref().and_then(socket::too_long) {
                timeout(CLOSE_WAIT, to_caller.send(close)).await.ok();
            }
            return;
        }
        closed = pump(&mut from_cluster, &mut to_caller, ping) => closed.unwrap_or(false),
        () = shutdown.cancelled() => {
            let frame = CloseFrame { code: CloseCode::Away, reason: "the gateway is stopping".into() };
            timeout(CLOSE_WAIT, to_caller.send(Message::Close(Some(frame)))).await.is_ok()
        }
    };
    // A cluster that vanished gets no close frame made up for it, which
    // clients would take for a clean end.
    if closed {
        timeout(CLOSE_WAIT, input).await.ok();
    }
}

/// Copies messages until either side ends, and says whether that was by a
/// close frame. Each message leaves as one frame, as the API server needs.
async fn pump(
    from: &mut SplitStream<Socket>,
    to: &mut SplitSink<Socket, Message>,
    ping: Duration,
) -> Result<bool, Error> {
    let mut pings = interval_at(Instant::now() + ping, ping);
    pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let message = tokio::select! {
            received = from.next() => match received {
                Some(Ok(Message::Ping(_) | Message::Pong(_))) => continue,
                Some(message) => message?,
                None => return Ok(false),
            },
            _ = pings.tick() => Message::Ping(Default::default()),
        };
        let closing = message.is_close();
        if to.send(message).await.is_err() || closing {
            return Ok(closing);
        }
    }
}
