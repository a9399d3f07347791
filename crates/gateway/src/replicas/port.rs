//! The peer port: requests that other replicas forward, and their questions.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use http::StatusCode;
use porthole_basics::ids::Minter;
use tower::ServiceExt;

use super::directory::STATUS_PATH;
use super::questions::{Call, Status};
use super::sending::{ADDRESSEE, CLIENT};
use super::{Directory, Replicas, tls};
use crate::edge::listener::Listener;
use crate::services::Lifecycle;
use crate::settings::{AdmissionSettings, ReplicaSettings};

/// A replica's bound peer port.
pub struct PeerPort {
    /// The way to the others.
    pub directory: Arc<Directory>,
    listener: Listener,
}

/// Fails if the gateway is a replica, and could not use its certificate.
pub fn check(settings: &ReplicaSettings) -> anyhow::Result<()> {
    let server = settings.peer_listen.map(|_| tls::server(settings));
    server.transpose().map(drop)
}

impl PeerPort {
    /// Binds it, if the gateway is a replica.
    pub async fn bind(settings: &ReplicaSettings, ids: &Minter) -> anyhow::Result<Option<Self>> {
        let Some(address) = settings.peer_listen else {
            return Ok(None);
        };
        let listener = Listener::at(address, "--peer-listen", Some(tls::server(settings)?)).await?;
        tracing::info!(address = %listener.address, replica = ids.name(), "listening for peers");
        let directory = Directory::new(settings, listener.address, ids.clone())?;
        Ok(Some(Self {
            directory,
            listener,
        }))
    }

    /// Serves `routes` until dropped.
    pub async fn serve(self, routes: Router, limits: AdmissionSettings, lifecycle: &Lifecycle) {
        // The first survey tells the others of this replica before DNS does.
        let introduction = async {
            let found = self.directory.survey(None, |_| false).await.answers.len();
            tracing::info!(found, "looked for peers");
        };
        tokio::join!(self.listener.serve(routes, limits, lifecycle), introduction);
    }
}

/// The peer port's routes. `routes` get the requests that peers forward.
pub fn peer_routes(replicas: Arc<Replicas>, routes: Router) -> Router {
    let name = replicas.directory.ids.name().to_owned();
    let own = Router::new().route(STATUS_PATH, post(status).with_state(replicas));
    Router::new()
        .fallback(receive)
        .with_state((name, own, routes))
}

/// Makes a forwarded request look as it did to the replica that it came to.
async fn receive(
    State((name, own, routes)): State<(String, Router, Router)>,
    mut request: Request,
) -> Response {
    let Some(addressee) = request.headers_mut().remove(ADDRESSEE) else {
        return own.oneshot(request).await.into_response();
    };
    let client = request.headers_mut().remove(CLIENT);
    let client = client.and_then(|client| client.to_str().ok()?.parse::<SocketAddr>().ok());
    // An address can pass from one replica to another.
    let Some(client) = client.filter(|_| addressee == name) else {
        return (StatusCode::MISDIRECTED_REQUEST, [(ADDRESSEE, addressee)]).into_response();
    };
    request.extensions_mut().insert(ConnectInfo(client));
    let mut reply = routes.oneshot(request).await.into_response();
    reply.headers_mut().remove(ADDRESSEE);
    reply
}

async fn status(
    State(replicas): State<Arc<Replicas>>,
    ConnectInfo(caller): ConnectInfo<SocketAddr>,
    Json(Call {
        mut from,
        question,
        departed,
    }): Json<Call>,
) -> Json<Status> {
    if from.ip().is_unspecified() {
        from.set_ip(caller.ip().to_canonical());
    }
    replicas.directory.introduce(from);
    replicas.directory.departures.learn(&departed);
    Json(Status {
        departed: replicas.directory.departures.names(),
        name: replicas.directory.ids.name().to_owned(),
        draining: replicas.services.lifecycle.is_draining(),
        holds: question.as_ref().is_some_and(|it| replicas.holds(it)),
        answer: replicas.answer(question).await,
    })
}
