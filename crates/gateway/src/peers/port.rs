//! The peer port: requests that other replicas forward, and their questions.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use http::StatusCode;
use tower::ServiceExt;

use super::directory::{Call, Status};
use super::forward::{ADDRESSEE, CLIENT};
use super::{Peers, Question, Settings, handles, ids, tls};
use crate::listener::Listener;
use crate::serve::Gateway;

/// Where a replica says who it is, and what it holds.
pub const STATUS_PATH: &str = "/status";

/// Binds the peer port, if the gateway is a replica.
pub async fn bind(settings: &Settings) -> anyhow::Result<Option<(Listener, Arc<Peers>)>> {
    let Some(address) = settings.peer_listen else {
        return Ok(None);
    };
    let listener = Listener::at(address, "--peer-listen", Some(tls::server(settings)?)).await?;
    let address = listener.address();
    tracing::info!(%address, replica = ids::name(), "listening for peers");
    Ok(Some((listener, Peers::new(settings, address)?)))
}

/// Fails if the gateway is a replica, and could not use its certificate.
pub fn check(settings: &Settings) -> anyhow::Result<()> {
    if settings.peer_listen.is_some() {
        tls::server(settings)?;
        tls::client(settings)?;
    }
    Ok(())
}

/// Serves peers until dropped. `routes` get the requests that they forward.
pub async fn serve(listener: Option<Listener>, routes: Router, gateway: &Arc<Gateway>) {
    let (Some(listener), Some(peers)) = (listener, &gateway.peers) else {
        return std::future::pending().await;
    };
    let own = Router::new()
        .route(STATUS_PATH, post(status))
        .route(handles::FIND_PATH, post(handles::find))
        .route(handles::END_PATH, post(handles::end))
        .with_state(gateway.clone());
    let both = Router::new().fallback(receive).with_state((own, routes));
    // The first survey tells the others of this replica before DNS does.
    let introduction = async {
        let found = peers.survey(None).await.answers.len();
        tracing::info!(found, "looked for peers");
    };
    tokio::join!(listener.serve(both, gateway), introduction);
}

/// Makes a forwarded request look as it did to the replica that it came to.
async fn receive(State((own, routes)): State<(Router, Router)>, mut request: Request) -> Response {
    let headers = request.headers_mut();
    let Some(addressee) = headers.remove(ADDRESSEE) else {
        return own.oneshot(request).await.into_response();
    };
    let client = headers.remove(CLIENT);
    let client = client.and_then(|client| client.to_str().ok()?.parse::<SocketAddr>().ok());
    // An address can pass from one replica to another.
    let Some(client) = client.filter(|_| addressee == ids::name()) else {
        return (StatusCode::MISDIRECTED_REQUEST, [(ADDRESSEE, addressee)]).into_response();
    };
    request.extensions_mut().insert(ConnectInfo(client));
    let mut reply = routes.oneshot(request).await.into_response();
    reply.headers_mut().remove(ADDRESSEE);
    reply
}

async fn status(
    State(gateway): State<Arc<Gateway>>,
    ConnectInfo(caller): ConnectInfo<SocketAddr>,
    Json(Call { mut from, question }): Json<Call>,
) -> Json<Status> {
    if from.ip().is_unspecified() {
        from.set_ip(caller.ip().to_canonical());
    }
    if let Some(peers) = &gateway.peers {
        peers.introduce(from);
    }
    Json(Status {
        name: ids::name().to_owned(),
        draining: gateway.sessions.is_draining(),
        holds: question.is_some_and(|question| holds(&gateway, &question)),
    })
}

/// Whether this replica has what `question` asks for.
pub fn holds(gateway: &Gateway, question: &Question) -> bool {
    match question {
        Question::SignIn(key) => gateway.sessions.knows(key),
        Question::Holder(key, client, stream) => gateway.sessions.is_held(key, client, *stream),
        Question::Refresh(name, token) => (gateway.sign_ins.get(name))
            .and_then(|sign_in| sign_in.flow.as_ref())
            .is_some_and(|flow| flow.knows(token)),
    }
}
