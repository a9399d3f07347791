//! The routes that list what is open, and end it, for those whom the cluster lets.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, Query, Request, State};
use axum::routing::{delete, get};
use axum::{Json, Router};
use futures_util::future::BoxFuture;
use porthole_access::{Grant, Oversight, Reach, ReasonRule};
use porthole_audit::Party;
use porthole_protocol::api::sessions::{self, Ended, Farewell, Kind, List, OpenSession};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::target::is_name;
use serde_json::json;
use tokio::time::timeout;

use crate::edge::caller;
use crate::edge::refusal::{Refused, bad_request};
use crate::register::{Entry, Wanted};
use crate::services::Services;

/// Longer than a shell takes to start and then to be hung up, and shorter than proxies wait.
const END_WAIT: Duration = Duration::from_secs(50);
/// The memory of a list that is being made.
const LIST_BYTES: usize = 4 << 20;

/// Among a request's extensions, this gives the other replicas' entries, and whether all answered.
pub type OpenElsewhere = Arc<dyn Fn(Wanted) -> Gathering + Send + Sync>;
type Gathering = BoxFuture<'static, (Vec<OpenSession>, bool)>;

/// The routes.
pub fn routes(services: &Arc<Services>) -> Router {
    Router::new()
        .route("/api/clusters/{name}/sessions", get(list))
        .route("/api/clusters/{name}/sessions/{id}", delete(end))
        .with_state(services.clone())
}

/// What follows `/sessions` in the path of one of these routes.
pub fn rest_of(path: &str) -> Option<&str> {
    let (_cluster, rest) = path.strip_prefix("/api/clusters/")?.split_once('/')?;
    rest.strip_prefix("sessions")
}

async fn list(
    State(services): State<Arc<Services>>,
    Path(cluster): Path<String>,
    Query(sessions::Query { namespace }): Query<sessions::Query>,
    mut request: Request,
) -> Result<Json<List>, Refused> {
    let (caller, elsewhere) = (
        caller::of(&request)?,
        request.extensions_mut().remove::<OpenElsewhere>(),
    );
    let namespace = namespace.filter(|it| !it.is_empty());
    if !namespace.as_deref().is_none_or(is_name) {
        return Err(bad_request("namespace must be a namespace's name").into());
    }
    let grant = services.access.grant(&caller, &cluster).await?;
    let _charge = grant.memory().take(LIST_BYTES)?;
    let gather = async |namespaces, with_state| {
        let wanted = Wanted {
            cluster: cluster.clone(),
            namespaces,
            with_state,
        };
        let others = async {
            match &elsewhere {
                Some(ask) => ask(wanted.clone()).await,
                None => (Vec::new(), true),
            }
        };
        let (here, (mut all, complete)) = tokio::join!(services.register.list(&wanted), others);
        all.extend(here);
        (all, complete)
    };
    let scopes = |all: &[OpenSession]| Vec::from_iter(all.iter().map(|it| it.scope().to_owned()));

    // Looking into a shell takes an exec, so the rights come first.
    let (mut reach, mut saw_all) = (Reach::of(Oversight::ListSessions, &grant).await?, true);
    let namespaces = match namespace {
        Some(namespace) => {
            reach.learn(vec![namespace.clone()]).await?;
            if !reach.covers(&namespace) {
                return Err(Oversight::ListSessions.denial(&namespace).into());
            }
            Some(vec![namespace])
        }
        None if reach.is_everywhere() => None,
        None => {
            let all;
            (all, saw_all) = gather(None, false).await;
            reach.learn(scopes(&all)).await?;
            Some(reach.namespaces())
        }
    };
    let (mut sessions, complete) = gather(namespaces, true).await;
    let learn = async |right| {
        let mut reach = Reach::of(right, &grant).await?;
        reach.learn(scopes(&sessions)).await.map(|()| reach)
    };
    let (watches, ends) = tokio::try_join!(
        learn(Oversight::WatchSessions),
        learn(Oversight::EndSessions)
    )?;
    for it in &mut sessions {
        it.may_watch = it.kind == Kind::Shell && !it.state.cut_off && watches.covers(it.scope());
        it.may_end = ends.covers(it.scope());
    }
    sessions.sort_by(|a, b| (a.started, &a.id).cmp(&(b.started, &b.id)));
    Ok(Json(List {
        sessions,
        everywhere: reach.is_everywhere(),
        complete: complete && saw_all,
    }))
}

async fn end(
    State(services): State<Arc<Services>>,
    Path((cluster, id)): Path<(String, String)>,
    Query(Farewell { message }): Query<Farewell>,
    request: Request,
) -> Result<Json<Ended>, Refused> {
    let caller = caller::of(&request)?;
    let message = ReasonRule::default().judge(message.as_deref());
    let message = message.map_err(|it| bad_request(it.message().replace("reason", "message")))?;
    let grant = services.access.grant(&caller, &cluster).await?;
    let entry = services.register.find(&cluster, &id).ok_or_else(|| {
        let message = "nothing is open under this id; it may have ended";
        Failure::gateway(Refusal::UnknownSession, message)
    })?;
    let (owner, recording) = (&entry.session.user, entry.open.recording());
    let details =
        json!({"session": id, "owner": owner, "recording": recording, "message": message});
    services.audit.admit(&grant)?;
    let mut activity = (services.audit).begin("end-session", &grant, &entry.target, details);
    let ended = hang_up(&grant, &entry, message).await;
    activity.set(
        "mayRemain",
        ended
            .iter()
            .find_map(|it| it.may_remain.as_ref().map(|_| true)),
    );
    Ok(Json(activity.ending(ended)?))
}

async fn hang_up(grant: &Grant, entry: &Entry, message: Option<&str>) -> Result<Ended, Failure> {
    (Oversight::EndSessions.require(grant, entry.session.scope())).await?;
    let name = grant
        .identity()
        .name
        .as_deref()
        .unwrap_or("an administrator");
    let why = match message.map(|it| Party::from(grant).redact(it)) {
        Some(message) => format!("{name} closed it, saying “{message}”"),
        None => format!("{name} closed it"),
    };
    let ending = async {
        let may_remain = entry
            .open
            .end(Failure::gateway(Refusal::SessionEnded, why))
            .await;
        // A shell that could not be hung up stays listed.
        if may_remain.is_none() || entry.session.kind != Kind::Shell {
            entry.gone.cancelled().await;
        }
        may_remain
    };
    let late = |_| Some("it is still being hung up".into());
    let may_remain = timeout(END_WAIT, ending).await.unwrap_or_else(late);
    Ok(Ended { may_remain })
}
