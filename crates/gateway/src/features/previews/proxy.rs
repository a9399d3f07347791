//! Carrying one admitted request to the pod, and its reply back.

use std::io;
use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::response::Response;
use bytes::Bytes;
use http::{StatusCode, Version};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Incoming;
use hyper::upgrade::{self, OnUpgrade};
use hyper_util::rt::TokioIo;
use porthole_protocol::failure::{Failure, Refusal};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::headers;
use super::port::{Preview, Use};
use super::tunnel::Tunnel;

/// Forwards `request`, whose headers are fit for the pod. `void` cuts both
/// bodies, or the WebSocket, and `used` is held until they end.
pub async fn forward(
    preview: Arc<Preview>,
    mut request: Request,
    websocket: bool,
    void: CancellationToken,
    used: Use,
) -> Result<Response, Failure> {
    let near = websocket.then(|| upgrade::on(&mut request));
    *request.version_mut() = Version::HTTP_11;
    let request = request.map(|body| relay(body, void.clone(), || ()));
    let (tunnel, mut reply) = exchange(&preview, request).await?;

    let switches = reply.status() == StatusCode::SWITCHING_PROTOCOLS;
    headers::from_pod(
        &preview.site,
        preview.port.port,
        reply.headers_mut(),
        switches,
    );
    *reply.version_mut() = Version::HTTP_11;
    match near {
        _ if !switches => Ok(reply.map(|body| {
            relay(body, void, move || {
                preview.keep(tunnel);
                drop(used);
            })
        })),
        Some(near) => {
            let far = upgrade::on(&mut reply);
            tokio::spawn(async move {
                void.run_until_cancelled(splice(near, far)).await;
                drop(used);
            });
            Ok(reply.map(|_| Body::empty()))
        }
        None => Err(Failure::gateway(
            Refusal::Other,
            "the app switched protocols unasked",
        )),
    }
}

/// A runtime tells of an app's close up to a second late, so a spare
/// connection is used only for a request that can be sent again.
async fn exchange(
    preview: &Preview,
    request: Request,
) -> Result<(Tunnel, Response<Incoming>), Failure> {
    let (head, body) = request.into_parts();
    if head.method.is_safe()
        && body.is_end_stream()
        && let Some(mut tunnel) = preview.spare()
        && let Ok(reply) = tunnel
            .send(Request::from_parts(head.clone(), Body::empty()))
            .await
    {
        return Ok((tunnel, reply));
    }
    let mut tunnel = preview.dial().await?;
    let reply = tunnel.send(Request::from_parts(head, body)).await?;
    Ok((tunnel, reply))
}

/// Secrets on `from` a frame at a time, and calls `done` if it came whole. A
/// task does it, so that `void` frees everything even while nobody reads.
fn relay(
    mut from: impl HttpBody<Data = Bytes, Error: Send> + Send + Unpin + 'static,
    void: CancellationToken,
    done: impl FnOnce() + Send + 'static,
) -> Body {
    if from.is_end_stream() {
        done();
        return Body::empty();
    }
    // `None` marks the true end. Without it, the body was cut.
    let (frames, mut received) = mpsc::channel(1);
    tokio::spawn(async move {
        let copying = async {
            while let Some(frame) = from.frame().await {
                let frame = frame.ok()?;
                // The reader leaves as soon as it has the stated length.
                if from.is_end_stream() {
                    done();
                    frames.send(Some(frame)).await.ok()?;
                    return frames.send(None).await.ok();
                }
                frames.send(Some(frame)).await.ok()?;
            }
            done();
            frames.send(None).await.ok()
        };
        tokio::select! {
            biased;
            () = void.cancelled() => {}
            () = frames.closed() => {}
            _ = copying => {}
        }
    });
    Body::new(StreamBody::new(futures_util::stream::poll_fn(
        move |context| {
            received.poll_recv(context).map(|next| match next {
                Some(frame) => frame.map(Ok),
                None => Some(Err(io::Error::from(io::ErrorKind::UnexpectedEof))),
            })
        },
    )))
}

/// Copies a WebSocket's bytes both ways, whatever its frames and extensions.
async fn splice(near: OnUpgrade, far: OnUpgrade) {
    let Ok((near, far)) = tokio::try_join!(near, far) else {
        return;
    };
    let (mut from_visitor, mut to_visitor) = tokio::io::split(TokioIo::new(near));
    let (mut from_pod, mut to_pod) = tokio::io::split(TokioIo::new(far));
    let input = async {
        // If the pod reads no more, its last words are still on their way.
        tokio::io::copy(&mut from_visitor, &mut to_pod).await.ok();
        tokio::time::sleep(crate::edge::socket::CLOSE_WAIT).await;
    };
    tokio::select! {
        () = input => {}
        _ = tokio::io::copy(&mut from_pod, &mut to_visitor) => {}
    }
}
