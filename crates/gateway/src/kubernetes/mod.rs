//! The routes under `/clusters/<name>/`: the API server's own, cut down to a list.

#[cfg(test)]
mod fuzz;
mod relay;
mod rest;
mod route;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};

use crate::caller::Caller;
use crate::refusal::Refused;
use crate::serve::Gateway;
use crate::socket;
use route::Route;

/// Judges a request, and sends it on.
pub async fn handle(
    State(gateway): State<Arc<Gateway>>,
    request: Request,
) -> Result<Response, Refused> {
    let route = Route::judge(request.method(), request.uri())?;
    let method = request.method().clone();
    let response = if route.streams && !socket::asks_for(request.headers(), rest::SPDY) {
        relay::open(&gateway, &route, request).await
    } else {
        let caller = Caller::from_headers(request.headers())?;
        rest::forward(&gateway, &caller, &route, request).await
    };
    let response = response.into_response();
    // Only the route's pattern is logged. Names and commands are the caller's
    // text, and people paste secrets in the wrong places.
    tracing::debug!(%method, route = route.pattern, status = response.status().as_u16(), "answered");
    Ok(response)
}
