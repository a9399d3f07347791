//! The routes that list and send recordings, to their owners and to auditors.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Query, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use futures_util::StreamExt;
use http::header;
use porthole_access::Grant;
use porthole_audit::Outcome;
use porthole_audit::recording::Library;
use porthole_protocol::api::recordings::{self, Page};
use porthole_protocol::failure::Failure;
use porthole_protocol::target::Target;
use serde_json::json;

use crate::edge::caller;
use crate::edge::refusal::{Refused, bad_request};
use crate::services::Services;

/// The memory of the segments that are on their way.
const REPLAY_BYTES: usize = 4 << 20;

/// The routes.
pub fn routes(services: &Arc<Services>) -> Router {
    Router::new()
        .route("/api/clusters/{name}/recordings", get(list))
        .route("/api/clusters/{name}/recordings/{id}", get(send))
        .with_state(services.clone())
}

async fn admit(
    services: &Services,
    cluster: &str,
    request: Request,
) -> Result<(Library, Grant), Failure> {
    let (caller, library) = (caller::of(&request)?, services.audit.recordings.library());
    services.access.clusters.get(cluster)?;
    let library = library.ok_or_else(|| bad_request("this gateway keeps no recordings"))?;
    Ok((library, services.access.grant(&caller, cluster).await?))
}

async fn list(
    State(services): State<Arc<Services>>,
    Path(cluster): Path<String>,
    Query(query): Query<recordings::Query>,
    request: Request,
) -> Result<Json<Page>, Refused> {
    let (library, grant) = admit(&services, &cluster, request).await?;
    Ok(Json(library.list(&grant, &query).await?))
}

/// Sends one recording as an asciicast file, as far as it is written.
async fn send(
    State(services): State<Arc<Services>>,
    Path((cluster, id)): Path<(String, String)>,
    request: Request,
) -> Result<Response, Refused> {
    let (library, grant) = admit(&services, &cluster, request).await?;
    let name = Library::name(&cluster, &id)?;
    services.audit.admit(&grant)?;
    let charge = grant.memory().take(REPLAY_BYTES)?;
    let target = Target {
        cluster,
        namespace: name.namespace.clone(),
        ..Target::default()
    };
    let mut activity = (services.audit).begin("replay", &grant, &target, json!({"recording": id}));
    let opened = library.open(&grant, name).await;
    let (length, pieces) = opened.inspect_err(|failure| activity.set_outcome(failure))?;
    let mut left = length;
    let pieces = pieces.inspect(move |piece| {
        let _held = &charge;
        left = left.saturating_sub(piece.as_ref().map_or(0, |bytes| bytes.len() as u64));
        match piece {
            Ok(_) if left > 0 => {}
            Ok(_) => activity.set_outcome(Outcome::Succeeded),
            Err(words) => activity.set_outcome(Outcome::Problem(words.clone())),
        }
    });
    let headers = [
        (header::CONTENT_TYPE, "application/x-asciicast".to_owned()),
        (header::CONTENT_LENGTH, length.to_string()),
    ];
    Ok((headers, Body::from_stream(pieces)).into_response())
}
