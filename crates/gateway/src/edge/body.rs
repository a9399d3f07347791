//! The bodies of requests and replies.

use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

/// A caller's body, if it has at most `limit` bytes and comes within `wait`.
pub async fn whole(body: Body, limit: usize, wait: Duration) -> Option<Bytes> {
    let reading = axum::body::to_bytes(body, limit);
    timeout(wait, reading).await.ok()?.ok()
}

/// The same as JSON. There is no error, since a parser's could quote a secret.
pub async fn json<T: DeserializeOwned>(body: Body, limit: usize, wait: Duration) -> Option<T> {
    serde_json::from_slice(&whole(body, limit, wait).await?).ok()
}

/// `response`, with `kept` living until its body is sent or given up.
pub fn keeping(response: Response, kept: impl Send + 'static) -> Response {
    let keep = move |error| {
        let _moved_in = &kept;
        error
    };
    response.map(|body| Body::new(body.map_err(keep)))
}
