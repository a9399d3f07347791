//! `porthole serve`: the shared state, the routes, start-up and shutdown.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::extract::{Path, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Json, Router, middleware};
use http::StatusCode;
use porthole_protocol::api::{SIGN_IN_PATH, SOCKET_CHECK_PATH, SiteConfig};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::clusters::Clusters;
use crate::config::{Config, LogFormat};
use crate::listener::Listener;
use crate::operations::{self, Tickets};
use crate::preview::{self, Previews};
use crate::refusal::Refused;
use crate::sessions::{self, Sessions};
use crate::sign_in::{self, SignIns};
use crate::{assets, guard, kubernetes, socket};

/// How long open work may take to end after a signal.
const DRAIN: Duration = Duration::from_secs(10);

/// What every request can see.
pub struct Gateway {
    /// The operator's settings.
    pub config: Config,
    /// The clusters that callers can reach.
    pub clusters: Clusters,
    /// Where callers get their tokens.
    pub sign_ins: SignIns,
    /// The shells that it holds.
    pub sessions: Sessions,
    /// The pods' ports that are open.
    pub previews: Previews,
    /// The downloads that wait for their browsers.
    pub tickets: Tickets,
    /// Cancelled when the gateway is told to stop.
    pub shutdown: CancellationToken,
    /// The tasks that shutdown waits for.
    pub tasks: TaskTracker,
}

/// Serves until SIGINT or SIGTERM.
pub async fn run(config: Config) -> anyhow::Result<()> {
    let config = config.with_file(std::env::args_os().skip(2))?;
    start_log(&config);
    assets::check()?;
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot watch for signals")?;
    let mut terminate = signal(SignalKind::terminate()).context("cannot watch for signals")?;
    let sign_ins = SignIns::load(&config)?;
    let clusters = Clusters::load(&config, &sign_ins)?;
    let listener = Listener::bind(&config).await?;
    let url = format!("{}{}/", listener.origin(), config.base_path);
    let gateway = Arc::new(Gateway {
        sessions: Sessions::start(config.sessions),
        config,
        clusters,
        sign_ins,
        previews: Previews::default(),
        tickets: Tickets::default(),
        shutdown: CancellationToken::new(),
        tasks: TaskTracker::new(),
    });
    tracing::info!(url, "listening");
    println!("Porthole is at {url}");
    if let Some(launch) = &gateway.sign_ins.launch {
        launch.announce(&url);
    }

    tokio::select! {
        () = listener.serve(routes(&gateway), &gateway) => {}
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    tracing::info!("stopping");
    gateway.shutdown.cancel();
    gateway.tasks.close();
    if tokio::time::timeout(DRAIN, gateway.tasks.wait())
        .await
        .is_err()
    {
        tracing::warn!(open = gateway.tasks.len(), "stopped with connections open");
    }
    Ok(())
}

/// Only the gateway's own events are ever enabled: at their most verbose, HTTP
/// and WebSocket libraries print handshakes, and with them tokens.
fn start_log(config: &Config) {
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), config.log_level);
    let format = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false);
    let format = match config.log_format {
        LogFormat::Json => format.json().flatten_event(true).boxed(),
        LogFormat::Text => format.boxed(),
    };
    tracing_subscriber::registry()
        .with(format.with_filter(ours))
        .init();
}

fn routes(gateway: &Arc<Gateway>) -> Router {
    let inner = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/config.json", get(site_config))
        .route(SOCKET_CHECK_PATH, get(socket_check))
        .route(porthole_protocol::session::PATH, get(sessions::handle))
        .route(
            preview::api::PATH,
            axum::routing::post(preview::api::handle),
        )
        .route(porthole_protocol::operation::PATH, get(operations::handle))
        .route("/api/downloads/{ticket}", get(operations::redeem))
        .route(
            crate::debug::PATH,
            axum::routing::post(crate::debug::handle),
        )
        .route(
            &format!("{SIGN_IN_PATH}/{{name}}/{{step}}"),
            post(sign_in::handle),
        )
        .route("/api/clusters/{name}/health", get(cluster_health))
        .route("/clusters/{*rest}", any(kubernetes::handle))
        .fallback(assets::serve)
        .with_state(gateway.clone());
    // The guard takes the base path off, so it has to run before routing.
    Router::new()
        .fallback_service(inner)
        .layer(middleware::from_fn_with_state(
            gateway.clone(),
            guard::guard,
        ))
        // Outermost, so that a preview's host serves none of the above.
        .layer(middleware::from_fn_with_state(
            gateway.clone(),
            preview::door::intercept,
        ))
        .layer(middleware::from_fn_with_state(
            gateway.clone(),
            sign_in::proxy::receive,
        ))
        .layer(middleware::from_fn_with_state(
            gateway.clone(),
            crate::source::locate,
        ))
}

/// Readiness does not depend on any cluster: one that is down must not take
/// the others, or the page that explains it, out of service.
async fn ready(State(gateway): State<Arc<Gateway>>) -> impl IntoResponse {
    if gateway.shutdown.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
}

async fn site_config(State(gateway): State<Arc<Gateway>>) -> Json<SiteConfig> {
    Json(SiteConfig {
        gateway: true,
        clusters: gateway.clusters.infos(),
    })
}

/// Whether a cluster answers at all, which anyone may know. Why not is told
/// only with a request of their own.
async fn cluster_health(
    State(gateway): State<Arc<Gateway>>,
    Path(name): Path<String>,
) -> Result<Json<serde_json::Value>, Refused> {
    let reachable = gateway.clusters.get(&name)?.is_reachable().await;
    Ok(Json(serde_json::json!({"reachable": reachable})))
}

async fn socket_check(
    State(gateway): State<Arc<Gateway>>,
    mut request: Request,
) -> Result<Response, Refused> {
    let handshake = socket::Handshake::read(&mut request)?;
    Ok(handshake.accept(&gateway, None, 0, socket::close))
}
