//! Relaying a stream between a caller's WebSocket and a cluster's.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::response::Response;
use futures_util::{Sink, SinkExt, Stream, StreamExt, stream};
use porthole_access::Via;
use porthole_audit::Outcome;
use porthole_basics::metrics::{Counted, METRICS};
use porthole_cluster::{Api, Transport};
use porthole_protocol::channel::{V4, V5};
use porthole_protocol::failure::{EXPLAIN_SUBPROTOCOL, Failure};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_util::either::Either;

use super::pieces::{PIECE, in_pieces};
use super::route::Route;
use super::tap::{Tap, Watch, needs_v5};
use super::traffic::Framing;
use crate::edge::caller;
use crate::edge::refusal::{Refused, bad_request};
use crate::edge::socket::{self, CLOSE_WAIT, Handshake, Socket, close_frame};
use crate::services::{Lifecycle, Services};

/// The subprotocol in which kubectl forwards ports.
const TUNNEL: &str = "SPDY/3.1+portforward.k8s.io";

/// Opens the upstream socket, and only then answers the caller's handshake.
pub async fn open(
    services: &Arc<Services>,
    ping: Duration,
    route: &Route,
    mut request: Request,
) -> Result<Response, Refused> {
    let offer = caller::offer(request.headers())?;
    let handshake = Handshake::read(&mut request)?;
    let (known, framing): (&[&'static str], _) = match route.forwards() {
        true if offer.has(TUNNEL) => (&[TUNNEL], Framing::Tunnel),
        true => (&[V4], Framing::Channel),
        false => (&[V5, V4], Framing::Channel),
    };
    let is_known = |name: &String| known.iter().copied().find(|known| known == name);
    let (protocols, caller) = (
        Vec::from_iter(offer.protocols.iter().filter_map(is_known)),
        caller::of(&request),
    );
    let via = caller.as_ref().map_or(Via::Caller, |it| it.via.clone());
    let opening = async {
        let caller = caller?;
        if protocols.is_empty() {
            let best = if route.forwards() { TUNNEL } else { V5 };
            return Err(bad_request(format!("offer the subprotocol {best} or {V4}")));
        }
        let cluster = services.access.clusters.get(&route.cluster)?;
        let tap = Box::pin(Tap::open(services, &caller, route, framing)).await?;
        let user = cluster.for_caller(&caller)?;
        let opened = dial(user.api(), tap.path(), &protocols, needs_v5(route)).await;
        tap.after(opened).await
    };
    match opening.await {
        Ok(((far, spoken), tap)) => {
            // v5 is v4 and one more message, which a v4 server ignores.
            let protocol = if protocols.contains(&spoken) {
                spoken
            } else {
                V5
            };
            tracing::info!(cluster = route.cluster, protocol, "relaying a stream");
            // The page takes any output for proof that its shell exists.
            let eager = !offer.has(EXPLAIN_SUBPROTOCOL);
            let lifecycle = services.lifecycle.clone();
            let serve = move |upgraded| async move {
                // A tunnel's messages start with no channel, so they cannot be cut that way.
                let near = match framing {
                    Framing::Tunnel => Either::Left(upgraded),
                    _ => Either::Right(in_pieces(upgraded)),
                };
                let near = Socket::new(near, Role::Server, PIECE).await;
                let outcome = relay(near, far, ping, lifecycle, via, tap.watch(eager)).await;
                tap.end(outcome, spoken == V5).await;
            };
            Ok(handshake.upgrade(&services.lifecycle, Some(protocol), PIECE, serve))
        }
        Err(failure) if offer.has(EXPLAIN_SUBPROTOCOL) => {
            METRICS.refused(&failure);
            let json = serde_json::to_string(&failure).expect("a failure is plain data");
            let explain = |mut near: Socket| async move {
                timeout(CLOSE_WAIT, near.send(Message::text(json)))
                    .await
                    .ok();
                socket::close(near).await;
            };
            Ok(handshake.accept(
                &services.lifecycle,
                Some(EXPLAIN_SUBPROTOCOL),
                1024,
                explain,
            ))
        }
        Err(failure) => Err(failure.into()),
    }
}

/// Opens the cluster's socket by v4 if that will do, since v5 reports a dead node
/// as success. Should the node refuse, the caller hears of it in its own protocol.
async fn dial(
    api: Api<'_>,
    path: &str,
    offered: &[&'static str],
    needs_v5: bool,
) -> Result<(Socket, &'static str), Failure> {
    if offered.contains(&V5) && !needs_v5 {
        match api.socket(path, &[V4]).await {
            // The API server's own refusals are the same under both.
            Err(Failure::Cluster { status, body }) if status >= 500 || !body.starts_with('{') => {}
            opened => return opened,
        }
    }
    api.socket(path, offered).await
}

/// The directions run side by side, so that input never waits behind output. Each
/// holds one message, so a slow reader slows its sender. The result is how it
/// ended, should the cluster have given no status.
async fn relay(
    near: Socket<impl AsyncRead + AsyncWrite + Unpin>,
    far: Socket,
    ping: Duration,
    lifecycle: Lifecycle,
    via: Via,
    watch: Watch<'_>,
) -> Outcome {
    let _counted = (Counted::in_gauge(&METRICS.relays), lifecycle.work.token());
    let (mut to_caller, mut from_caller) = near.split();
    let (mut to_cluster, mut from_cluster) = far.split();
    let tap = watch.tap;
    let input = async {
        pump(&mut from_caller, &mut to_cluster, ping, Watch::input(tap)).await?;
        // A command can end with input still coming; its status must get back.
        while let Some(Ok(_)) = from_caller.next().await {}
        Ok(())
    };
    let mut input = Box::pin(input);
    let mut stopped = None;
    let mut outcome = Outcome::Closed;
    let closed = tokio::select! {
        read = &mut input => {
            if let Some(close) = read.err().as_ref().and_then(socket::bad_frame) {
                timeout(CLOSE_WAIT, to_caller.send(close)).await.ok();
            }
            return outcome;
        }
        closed = pump(&mut from_cluster, &mut to_caller, ping, watch) => {
            outcome = Outcome::Unknown;
            match closed {
                Err(error) if let Some(why) = socket::cluster_too_long(&error) => {
                    let last = close_frame(CloseCode::Size, &why);
                    timeout(CLOSE_WAIT, to_caller.send(last)).await.is_ok()
                }
                closed => closed.unwrap_or(false),
            }
        }
        // Not a part of either direction, which a peer that does not read could stall.
        failure = tap.must_stop() => {
            let mut last = stream::iter(tap.last_words(&failure)).map(Ok);
            timeout(CLOSE_WAIT, to_caller.send_all(&mut last)).await.ok();
            stopped = Some(failure);
            false
        }
        failure = via.handle_ended() => {
            let last = close_frame(CloseCode::Policy, "the handle's user has signed out");
            timeout(CLOSE_WAIT, to_caller.send(last)).await.ok();
            stopped = Some(failure);
            false
        }
        () = lifecycle.shutdown.cancelled() => {
            let last = close_frame(CloseCode::Away, "the gateway is stopping");
            timeout(CLOSE_WAIT, to_caller.send(last)).await.is_ok()
        }
    };
    if let Some(failure) = stopped {
        // Input is no longer passed on, but read, or the last words could be lost to a reset.
        drop(input);
        timeout(CLOSE_WAIT, from_caller.count()).await.ok();
        return Outcome::Failed(failure);
    }
    // A cluster that vanished gets no close frame made up for it, which
    // clients would take for a clean end.
    if closed {
        timeout(CLOSE_WAIT, input).await.ok();
    }
    outcome
}

/// Copies messages until either side ends, and says whether that was by a
/// close frame. Each message leaves as one frame, as the API server needs.
async fn pump(
    from: &mut (impl Stream<Item = Result<Message, Error>> + Unpin),
    to: &mut (impl Sink<Message> + Unpin),
    ping: Duration,
    mut watch: Watch<'_>,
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
            notice = watch.notice() => {
                to.send(notice).await.ok();
                continue;
            }
            _ = pings.tick() => Message::Ping(Default::default()),
        };
        if let Some(notice) = watch.see(&message).await {
            to.send(notice).await.ok();
        }
        let closing = message.is_close();
        if to.send(message).await.is_err() || closing {
            return Ok(closing);
        }
    }
}
