//! Passing on an ordinary request, or the SPDY upgrade of an older kubectl.

use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use hyper_util::rt::TokioIo;
use porthole_protocol::failure::{FROM_CLUSTER, Refusal, SOURCE_HEADER};

use super::route::Route;
use crate::audit::stream::Tap;
use crate::audit::{Actor, Outcome};
use crate::caller::Caller;
use crate::metrics::{Counted, METRICS};
use crate::refusal::Refused;
use crate::serve::Gateway;
use crate::sessions::Tether;

/// The `Upgrade` value of kubectl before 1.30, and of its fallback since.
pub const SPDY: &str = "SPDY/3.1";

/// The only headers of a caller that go upstream.
const REQUEST_HEADERS: [&str; 5] = [
    "accept",
    "accept-encoding",
    "content-type",
    "user-agent",
    "x-stream-protocol-version",
];

/// The only headers that come back. `Location` would send a token elsewhere.
const REPLY_HEADERS: [&str; 6] = [
    "audit-id",
    "content-encoding",
    "content-type",
    "retry-after",
    "warning",
    "x-stream-protocol-version",
];

/// The only bodies are self-reviews, which are small.
const MAX_BODY: usize = 64 * 1024;
const BODY_WAIT: Duration = Duration::from_secs(30);

/// Sends `request` on, and streams the reply back.
pub async fn forward(
    gateway: &Gateway,
    caller: &Caller,
    route: &Route,
    mut request: Request,
) -> Result<Response, Refused> {
    let upstream = gateway.clusters.get(&route.cluster)?;
    let caller_upgrade = hyper::upgrade::on(&mut request);
    let (head, body) = request.into_parts();
    let tether = Tether::of(&head.extensions);
    let Some(body) = crate::body::whole(body, MAX_BODY, BODY_WAIT).await else {
        return Err(Refused::new(
            Refusal::Limit,
            "a request's body must be at most 64 KiB, and arrive within 30 s",
        ));
    };
    let mut tap = None;
    if route.streams {
        let (actor, address) = (
            Actor::of(&head.extensions),
            (&*route.cluster, &*route.upstream),
        );
        tap = Box::pin(Tap::open(gateway, actor, caller, address, true)).await?;
    }
    let mut request = http::Request::builder()
        .method(head.method)
        .uri(tap.as_ref().map_or(route.upstream.as_str(), Tap::path))
        .body(body)
        .map_err(|error| Refused::new(Refusal::BadRequest, error.to_string()))?;
    *request.headers_mut() = listed(&head.headers, &REQUEST_HEADERS, route.streams);

    let is_wanted = if tap.is_some() {
        |status| status == 101
    } else {
        |_| true
    };
    let transport = crate::upstream::As(upstream, caller);
    let reply = porthole_cluster::Transport::api(&transport)
        .expect(Ok(request), is_wanted)
        .await;
    let (reply, tap) = Tap::after(tap, reply).await?;
    let switched = route.streams && reply.status() == StatusCode::SWITCHING_PROTOCOLS;
    let mut response = Response::default();
    *response.status_mut() = reply.status();
    *response.headers_mut() = listed(reply.headers(), &REPLY_HEADERS, switched);
    response
        .headers_mut()
        .insert(SOURCE_HEADER, HeaderValue::from_static(FROM_CLUSTER));
    // Or nginx would hold back the lines of a watch or a followed log.
    response
        .headers_mut()
        .insert("x-accel-buffering", HeaderValue::from_static("no"));
    if switched {
        let splice = async move {
            let _counted = Counted::in_gauge(&METRICS.relays);
            let _held = crate::peers::drain::hold();
            if let Ok((near, far)) = tokio::try_join!(caller_upgrade, hyper::upgrade::on(reply)) {
                let (mut near, mut far) = (TokioIo::new(near), TokioIo::new(far));
                tokio::select! {
                    _ = tokio::io::copy_bidirectional(&mut near, &mut far) => {}
                    _ = tether.cut() => {}
                }
            }
            if let Some(tap) = tap {
                tap.end(Outcome::Unknown).await;
            }
        };
        gateway
            .tasks
            .spawn(gateway.shutdown.clone().run_until_cancelled_owned(splice));
    } else {
        *response.body_mut() = tether.hold(Body::new(reply.into_body()));
    }
    Ok(response)
}

fn listed(headers: &HeaderMap, names: &[&'static str], upgrade: bool) -> HeaderMap {
    let mut kept = HeaderMap::new();
    for &name in names {
        for value in headers.get_all(name) {
            kept.append(name, value.clone());
        }
    }
    if upgrade {
        kept.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        kept.insert(header::UPGRADE, HeaderValue::from_static(SPDY));
    }
    kept
}
