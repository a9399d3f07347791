//! Reading HTTP bodies within a size and a time.

use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;

use tokio::time::timeout;

/// A caller's body, if it has at most `limit` bytes and comes within `wait`.
pub async fn whole(body: Body, limit: usize, wait: Duration) -> Option<Bytes> {
    timeout(wait, axum::body::to_bytes(body, limit))
        .await
        .ok()?
        .ok()
}
