//! The routes under `/clusters/<name>/`: the API server's own, cut down to a list.
//!
//! The cluster judges each request itself, so only a stream needs a grant first.

#[cfg(test)]
mod fuzz;
mod pieces;
mod relay;
mod rest;
mod route;
mod spdy;
mod tap;
mod traffic;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::any;

use crate::edge::refusal::Refused;
use crate::edge::{caller, socket};
use crate::services::Services;
use route::Route;

/// The routes. Both ends of a relayed socket get a ping every `ping`.
pub fn routes(services: &Arc<Services>, ping: Duration) -> Router {
    Router::new().route(
        "/clusters/{*rest}",
        any(handle).with_state((services.clone(), ping)),
    )
}

/// Judges a request, and sends it on.
async fn handle(
    State((services, ping)): State<(Arc<Services>, Duration)>,
    request: Request,
) -> Result<Response, Refused> {
    let (mut route, method) = (
        Route::judge(request.method(), request.uri())?,
        request.method().clone(),
    );
    route.reason = caller::reason(request.headers()).or(route.reason);
    let response = match route.streams && !socket::asks_for(request.headers(), rest::SPDY) {
        true => relay::open(&services, ping, &route, request).await,
        false => rest::forward(&services, &route, request).await,
    };
    let response = response.into_response();
    // Only the route's pattern is logged. Names and commands are the caller's
    // text, and people paste secrets in the wrong places.
    tracing::debug!(%method, route = route.pattern, status = response.status().as_u16(), "answered");
    Ok(response)
}
