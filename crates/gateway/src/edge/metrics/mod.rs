//! Counting requests, and serving the metrics.

mod process;
mod server;

use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use porthole_basics::metrics::METRICS;

pub use server::start;

use crate::settings::Settings;

/// The middleware inside the router, which tells [`count`] the route's pattern.
pub async fn note_route(request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    let mut response = next.run(request).await;
    if let Some(route) = route {
        response.extensions_mut().insert(route);
    }
    response
}

/// The middleware that counts requests, also those that reach no route.
pub async fn count(
    State(settings): State<Arc<Settings>>,
    request: Request,
    next: Next,
) -> Response {
    let unrouted = match settings.previews.preview_host(request.headers()) {
        Some(_) => "preview",
        None => "other",
    };
    let response = next.run(request).await;
    let route = (response.extensions().get()).map_or(unrouted, MatchedPath::as_str);
    METRICS.replied(route, response.status().as_u16());
    response
}
