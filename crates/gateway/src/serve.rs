//! The shared state, the routes, start-up and shutdown.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Json, Router, middleware};
use http::StatusCode;
use porthole_protocol::api::{SIGN_IN_PATH, SOCKET_CHECK_PATH, SiteConfig};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::audit::{self, Audit};
use crate::clusters::Clusters;
use crate::listener::Listener;
use crate::operations::{self, Tickets};
use crate::peers::{self, Peers};
use crate::preview::{self, Previews};
use crate::recording::{self, Recordings};
use crate::refusal::Refused;
use crate::sessions::{self, Sessions};
use crate::settings::Settings;
use crate::sign_in::{self, SignIns};
use crate::{assets, guard, kubernetes, socket};

/// How long open work may take to end once the gateway stops.
const STOP_WAIT: Duration = Duration::from_secs(10);

/// What every request can see.
pub struct Gateway {
    /// The operator's settings.
    pub config: Settings,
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
    /// The other replicas, if it is one.
    pub peers: Option<Arc<Peers>>,
    /// The audit log.
    pub audit: Audit,
    /// The recordings.
    pub recordings: Recordings,
    /// Cancelled when the gateway stops, which is after any drain.
    pub shutdown: CancellationToken,
    /// The tasks that shutdown waits for.
    pub tasks: TaskTracker,
}

/// Fails if [`Server::bind`] would for a reason in `settings` or the files that
/// they name. It binds, writes and connects to nothing.
pub fn check(settings: &Settings) -> anyhow::Result<()> {
    assets::check()?;
    crate::listener::tls(settings)?;
    peers::port::check(&settings.replicas)?;
    Recordings::check(&settings.recordings)
}

/// A gateway whose ports are bound.
pub struct Server {
    /// The console's address.
    pub url: String,
    /// Where its metrics are, if it serves them.
    pub metrics: Option<SocketAddr>,
    gateway: Arc<Gateway>,
    listener: Listener,
    peer_listener: Option<Listener>,
}

impl Server {
    /// Binds the ports, and opens the audit log and the store.
    pub async fn bind(
        config: Settings,
        clusters: Clusters,
        sign_ins: SignIns,
    ) -> anyhow::Result<Self> {
        assets::check()?;
        let listener = Listener::bind(&config).await?;
        let (peer_listener, peers) = peers::port::bind(&config.replicas).await?.unzip();
        let metrics = match config.metrics_listen {
            Some(address) => Some(crate::metrics::start(address).await?),
            None => None,
        };
        let url = format!("{}{}/", listener.origin(), config.base_path);
        let tasks = TaskTracker::new();
        let gateway = Arc::new(Gateway {
            audit: Audit::open(&config.audit)?,
            recordings: Recordings::open(&config.recordings, &tasks)?,
            sessions: Sessions::start(config.sessions),
            config,
            clusters,
            sign_ins,
            previews: Previews::default(),
            tickets: Tickets::default(),
            peers,
            shutdown: CancellationToken::new(),
            tasks,
        });
        Ok(Self {
            url,
            metrics,
            gateway,
            listener,
            peer_listener,
        })
    }

    /// Prints its addresses and, in local mode, the link that signs in.
    pub fn announce(&self) {
        let say = match self.gateway.config.audit.takes_stdout() {
            true => |line: String| eprintln!("{line}"),
            false => |line: String| println!("{line}"),
        };
        if let Some(address) = self.metrics {
            say(format!("Metrics are at http://{address}/metrics"));
        }
        tracing::info!(url = self.url, "listening");
        say(format!("Porthole is at {}", self.url));
        if let Some(launch) = &self.gateway.sign_ins.launch {
            launch.announce(&self.url);
        }
    }

    /// Serves until `stop` ends, or the drain that the end of `drain` begins is over.
    pub async fn serve(self, drain: impl Future, stop: impl Future) {
        let gateway = self.gateway;
        let routes = routes(&gateway);
        let draining = async {
            drain.await;
            peers::drain::drain(&gateway).await;
        };
        tokio::select! {
            () = self.listener.serve(peers::entry::around(routes.clone(), &gateway), &gateway) => {}
            () = peers::port::serve(self.peer_listener, routes, &gateway) => {}
            () = draining => {}
            _ = stop => {}
        }
        tracing::info!("stopping");
        gateway.shutdown.cancel();
        gateway.tasks.close();
        if tokio::time::timeout(STOP_WAIT, gateway.tasks.wait())
            .await
            .is_err()
        {
            tracing::warn!(open = gateway.tasks.len(), "stopped with connections open");
        }
        gateway.audit.close().await;
    }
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
        .route(
            &format!("{}{{ticket}}", operations::DOWNLOADS),
            get(operations::redeem),
        )
        .route(
            crate::debug::PATH,
            axum::routing::post(crate::debug::handle),
        )
        .route(
            &format!("{SIGN_IN_PATH}/{{name}}/{{step}}"),
            post(sign_in::handle),
        )
        .route(
            porthole_protocol::api::HANDLES_PATH,
            post(sessions::handles::trade),
        )
        .route("/api/clusters/{name}/health", get(cluster_health))
        .merge(recording::api::routes())
        .route("/clusters/{*rest}", any(kubernetes::handle))
        .route_layer(middleware::from_fn(crate::metrics::note_route))
        .layer(middleware::from_fn_with_state(
            gateway.clone(),
            sessions::handles::receive,
        ))
        .fallback(assets::serve)
        .with_state(gateway.clone());
    // The guard takes the base path off, so it has to run before routing.
    Router::new()
        .fallback_service(inner)
        .layer(middleware::from_fn_with_state(
            gateway.clone(),
            guard::guard,
        ))
        .layer(middleware::from_fn_with_state(
            gateway.clone(),
            audit::refusals::watch,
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
            crate::metrics::count,
        ))
        .layer(middleware::from_fn(crate::admission::track))
        .layer(middleware::from_fn_with_state(
            gateway.clone(),
            crate::source::locate,
        ))
}

/// Readiness does not depend on any cluster: one that is down must not take
/// the others, or the page that explains it, out of service.
async fn ready(State(gateway): State<Arc<Gateway>>) -> impl IntoResponse {
    if gateway.shutdown.is_cancelled() || gateway.sessions.is_draining() {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
}

async fn site_config(State(gateway): State<Arc<Gateway>>) -> Json<SiteConfig> {
    let mut clusters = gateway.clusters.infos();
    for cluster in &mut clusters {
        cluster.recorded = gateway.recordings.is_on();
    }
    Json(SiteConfig {
        gateway: true,
        clusters,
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
