//! What anyone may know: the gateway's health, its clusters, which reasons
//! they take, and whether sockets get through.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, Request, State};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use http::StatusCode;
use porthole_protocol::api::reason::Stated;
use porthole_protocol::api::{Health, SOCKET_CHECK_PATH, SiteConfig};

use crate::edge::body;
use crate::edge::refusal::{Refused, bad_request};
use crate::edge::socket::{self, Handshake};
use crate::services::Services;

/// The routes.
pub fn routes(services: &Arc<Services>, allow_plain_http: bool) -> Router {
    let config = move |State(services): State<Arc<Services>>| async move {
        Json(site_config(&services, allow_plain_http))
    };
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/config.json", get(config))
        .route("/api/clusters/{name}/health", get(cluster_health))
        .route("/api/clusters/{name}/reason", post(check_reason))
        .route(SOCKET_CHECK_PATH, get(socket_check))
        .with_state(services.clone())
}

/// Readiness does not depend on any cluster: one that is down must not take
/// the others, or the page that explains it, out of service.
async fn ready(State(services): State<Arc<Services>>) -> (StatusCode, &'static str) {
    match services.lifecycle.shutdown.is_cancelled() || services.lifecycle.is_draining() {
        true => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
        false => (StatusCode::OK, "ok\n"),
    }
}

fn site_config(services: &Services, allow_plain_http: bool) -> SiteConfig {
    let (gateway, mut clusters) = (true, services.access.clusters.infos());
    for cluster in &mut clusters {
        cluster.recorded = services.audit.recordings.is_on();
    }
    SiteConfig {
        gateway,
        allow_plain_http,
        clusters,
    }
}

/// Why a cluster does not answer is told only with a request of one's own.
async fn cluster_health(
    State(services): State<Arc<Services>>,
    Path(name): Path<String>,
) -> Result<Json<Health>, Refused> {
    let reachable = services.access.clusters.get(&name)?.is_reachable().await;
    Ok(Json(Health { reachable }))
}

/// Says whether a reason would do, so that the page starts nothing with one that will not.
async fn check_reason(
    State(services): State<Arc<Services>>,
    Path(name): Path<String>,
    request: Request,
) -> Result<Json<Stated>, Refused> {
    let cluster = services.access.clusters.get(&name)?;
    let stated = body::json(request.into_body(), 4096, Duration::from_secs(10)).await;
    let Stated { reason } =
        stated.ok_or_else(|| bad_request("expected up to 4 KiB of JSON, with a reason"))?;
    let reason = cluster
        .reasons
        .judge(Some(&reason))?
        .unwrap_or_default()
        .into();
    Ok(Json(Stated { reason }))
}

async fn socket_check(
    State(services): State<Arc<Services>>,
    mut request: Request,
) -> Result<Response, Refused> {
    Ok(Handshake::read(&mut request)?.accept(&services.lifecycle, None, 0, socket::close))
}
