//! Passing on an ordinary request, or the SPDY upgrade of an older kubectl.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::BoxError;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::{HeaderMap, HeaderValue, header};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use porthole_access::Via;
use porthole_audit::Outcome;
use porthole_basics::metrics::{Counted, METRICS};
use porthole_cluster::Transport;

use porthole_protocol::failure::{FROM_CLUSTER, Failure, SOURCE_HEADER};

use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};

use super::route::Route;
use super::tap::{self, Tap};
use super::traffic::{Framing, Toward};
use crate::edge::refusal::{Refused, too_large};
use crate::edge::{body, caller};
use crate::services::Services;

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
const COPY_BUFFER: usize = 16 * 1024;

/// Sends `request` on, and streams the reply back.
pub async fn forward(
    services: &Arc<Services>,
    route: &Route,
    mut request: Request,
) -> Result<Response, Refused> {
    let (caller, cluster) = (
        caller::of(&request)?,
        services.access.clusters.get(&route.cluster)?,
    );
    let caller_upgrade = hyper::upgrade::on(&mut request);
    let (head, body) = request.into_parts();

    let Some(body) = body::whole(body, MAX_BODY, BODY_WAIT).await else {
        return Ok(too_large(
            "a request's body must be at most 64 KiB, and arrive within 30 s",
        ));
    };
    let tap = match route.streams {
        true => Some(Box::pin(Tap::open(services, &caller, route, Framing::Spdy)).await?),
        false => None,
    };
    let path = tap.as_ref().map_or(route.upstream.as_str(), Tap::path);
    let mut request = http::Request::builder().method(head.method).uri(path);
    if let Some(headers) = request.headers_mut() {
        *headers = listed(&head.headers, &REQUEST_HEADERS, route.streams);
    }
    let logs_denial =
        tap.is_none() && services.audit.is_on() && tap::is_from_kubectl(&head.headers);
    let is_wanted = if tap.is_some() {
        |status| status == 101
    } else if logs_denial {
        |status| status != 403
    } else {
        |_| true
    };
    let reply = cluster
        .for_caller(&caller)?
        .api()
        .expect(request.body(body), is_wanted)
        .await;
    if let Err(denial @ Failure::Cluster { status: 403, .. }) = &reply
        && logs_denial
    {
        Box::pin(tap::note_denial(
            services,
            &caller,
            route,
            &head.headers,
            denial,
        ))
        .await;
    }
    let (reply, tap) = match tap {
        Some(tap) => Box::pin(tap.after(reply))
            .await
            .map(|(reply, tap)| (reply, Some(tap)))?,
        None => (reply?, None),
    };

    let mut headers = listed(reply.headers(), &REPLY_HEADERS, tap.is_some());
    headers.insert(SOURCE_HEADER, HeaderValue::from_static(FROM_CLUSTER));
    // Or nginx would hold back the lines of a watch or a followed log.
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    let (mut response, via) = (Response::default(), caller.via);
    (*response.status_mut(), *response.headers_mut()) = (reply.status(), headers);
    if let Some(tap) = tap {
        services.lifecycle.spawn_work(async move {
            let _counted = Counted::in_gauge(&METRICS.relays);
            let outcome = tokio::select! {
                outcome = splice(caller_upgrade, hyper::upgrade::on(reply), &tap) => outcome,
                failure = tap.must_stop() => Outcome::Failed(failure),
                failure = via.handle_ended() => Outcome::Failed(failure),
            };
            tap.end(outcome, false).await;
        });
    } else {
        *response.body_mut() = until_sign_out(Body::new(reply.into_body()), via);
    }
    Ok(response)
}

/// Copies both ways until both have ended, or one breaks. A port-forward has
/// no exit code to miss, so its caller's leaving is a known end.
async fn splice(near: OnUpgrade, far: OnUpgrade, tap: &Tap) -> Outcome {
    let Ok((near, far)) = tokio::try_join!(near, far) else {
        return Outcome::Unknown;
    };
    let (from_caller, to_caller) = tokio::io::split(TokioIo::new(near));
    let (from_pod, to_pod) = tokio::io::split(TokioIo::new(far));
    let first = OnceLock::new();
    let copy = async |mut from: ReadHalf<_>, mut to: WriteHalf<_>, toward| {
        let (mut buffer, ended) = (vec![0; COPY_BUFFER], || first.set(toward).unwrap_or(()));
        while let length @ 1.. = from.read(&mut buffer).await.inspect_err(|_| ended())? {
            tap.count(toward, &buffer[..length]).await;
            to.write_all(&buffer[..length]).await?;
            to.flush().await?;
        }
        ended();
        to.shutdown().await
    };
    let input = copy(from_caller, to_pod, Toward::Pod);
    tokio::try_join!(input, copy(from_pod, to_caller, Toward::Caller)).ok();
    match first.get() {
        Some(Toward::Pod) if tap.forwards() => Outcome::Closed,
        _ => Outcome::Unknown,
    }
}

/// `body`, which breaks off when the user of the caller's handle signs out.
fn until_sign_out(body: Body, via: Via) -> Body {
    if !matches!(via, Via::Handle { .. }) {
        return body;
    }
    let pieces = body.into_data_stream().map_err(BoxError::from);
    Body::from_stream(stream::unfold((via, pieces), async |(via, mut pieces)| {
        let piece = tokio::select! {
            biased;
            failure = via.handle_ended() => Err(failure.message().into()),
            piece = pieces.next() => piece?,
        };
        Some((piece, (via, pieces)))
    }))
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
