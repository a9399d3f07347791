//! Reading HTTP bodies within a size and a time.

use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::timeout;

/// A caller's body, if it has at most `limit` bytes and comes within `wait`.
pub async fn whole(body: Body, limit: usize, wait: Duration) -> Option<Bytes> {
    timeout(wait, axum::body::to_bytes(body, limit))
        .await
        .ok()?
        .ok()
}

/// As much of a server's body as comes within `wait`, stopping once past `limit`.
pub async fn start_of(mut body: Incoming, limit: usize, wait: Duration) -> Vec<u8> {
    let mut bytes = Vec::new();
    let reading = async {
        while bytes.len() < limit
            && let Some(Ok(frame)) = body.frame().await
        {
            bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        }
    };
    timeout(wait, reading).await.ok();
    bytes
}
