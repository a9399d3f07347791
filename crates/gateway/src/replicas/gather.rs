//! Requests that are served where they arrive, with what other replicas hold.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use porthole_access::handles::Traded;
use porthole_protocol::api::previews::{Action, Preview, Reply};
use porthole_protocol::token::BearerToken;

use super::Replicas;
use super::directory::{MAX_ANSWER, Missing};
use super::questions::{Answer, Question};
use super::sending::Arrival;
use crate::edge::caller;
use crate::edge::refusal::Refused;
use crate::features::open_now::OpenElsewhere;
use crate::features::ownership::CodesElsewhere;
use crate::features::previews::read_call;

/// The middleware that fetches the token of another replica's handle. It does so
/// each time, so that a handle which has ended is at once no good on any replica.
/// If that replica is lost, so is the handle, and its holder trades the token again.
pub async fn fetch_handle(
    State(replicas): State<Arc<Replicas>>,
    mut request: Request,
    next: Next,
) -> Response {
    let directory = &replicas.directory;
    if let Some(id) = caller::handle_id(&request)
        && let Some(name) = directory.ids.elsewhere(&id)
        && let Ok(peer) = directory.find(name).await
        && let Some(Some(Answer::Handle(cluster, token, user))) =
            directory.ask(&peer, Question::Handle(id.clone())).await
        && let Ok(token) = BearerToken::new(&token)
    {
        (request.extensions_mut()).insert(Traded {
            cluster,
            token,
            user,
        });
    }
    next.run(request).await
}

/// What redeems a one-time code at the other replicas. It is too short to name its own.
pub fn codes_elsewhere(replicas: Arc<Replicas>) -> CodesElsewhere {
    Arc::new(move |user, code| {
        let (directory, question) = (replicas.directory.clone(), Question::Handover(user, code));
        Box::pin(async move {
            let survey = (directory.survey(Some(question), |it| it.answer.is_some())).await;
            let mut answers = survey.answers.into_iter();
            match answers.find_map(|(_, status)| status.answer) {
                Some(Answer::Secret(secret)) => Ok(Some(secret)),
                _ if survey.complete => Ok(None),
                _ => Err(Missing::Silent.failure("this code")),
            }
        })
    })
}

/// What asks the other replicas what they have open.
pub fn open_elsewhere(replicas: Arc<Replicas>) -> OpenElsewhere {
    Arc::new(move |wanted| {
        let directory = replicas.directory.clone();
        Box::pin(async move {
            let survey = directory
                .survey(Some(Question::Open(wanted)), |_| false)
                .await;
            let theirs = survey
                .answers
                .into_iter()
                .flat_map(|(_, it)| match it.answer {
                    Some(Answer::Open(theirs)) => theirs,
                    _ => Vec::new(),
                });
            (theirs.collect(), survey.complete)
        })
    })
}

/// The middleware around a call about previews, which an owner may have on every
/// replica. One replica acts on it, and the reply lists the previews of all.
pub async fn gather_previews(
    State(replicas): State<Arc<Replicas>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Refused> {
    let (Some(arrival), Ok(caller)) = (
        request.extensions_mut().remove::<Arrival>(),
        caller::of(&request),
    ) else {
        return Ok(next.run(request).await);
    };
    let (directory, call) = (
        &replicas.directory,
        read_call(std::mem::take(request.body_mut())).await?,
    );
    let body = Body::from(serde_json::to_vec(&call).expect("a call is plain data"));
    // Only an accepted caller makes work for peers.
    let grant = (replicas.services.access)
        .owners_grant(&caller, &call.cluster, &call.secret)
        .await?;
    let survey = directory
        .survey(Some(Question::Previews((&grant).into())), |_| false)
        .await;
    let successor = survey.answers.iter().find(|(_, it)| !it.draining);
    let successor = successor.map(|(peer, _)| peer.name.clone());
    let mut all = replicas.previews.list(grant.owner());
    for (_, status) in survey.answers {
        if let Some(Answer::Previews(theirs)) = status.answer {
            all.extend(theirs);
        }
    }
    let place = |it: &Preview| directory.ids.elsewhere(&it.id).map(str::to_owned);
    let is_meant = |it: &&Preview| match &call.action {
        Action::Open(port) => it.port == *port,
        action => action.preview() == Some(&it.id),
    };
    let actor = match (all.iter().find(is_meant), &call.action) {
        (Some(preview), _) => place(preview),
        (None, Action::Open(_)) => successor.filter(|_| replicas.services.lifecycle.is_draining()),
        (None, action) if action.preview().is_some() && !survey.complete => {
            return Err(Missing::Silent.failure("this preview").into());
        }
        (None, _) => None,
    };
    let reply = match &actor {
        Some(name) => (directory.send(name, &arrival.unframed(), body).await)
            .map_err(|it| it.failure("this preview"))?,
        None => next.run(request.map(|_| body)).await,
    };
    if !reply.status().is_success() {
        return Ok(reply);
    }
    let reply = axum::body::to_bytes(reply.into_body(), MAX_ANSWER).await;
    let reply = serde_json::from_slice(&reply.unwrap_or_default());
    let mut reply: Reply = reply.map_err(|_| Missing::Silent.failure("this preview"))?;
    (reply.previews).extend(all.into_iter().filter(|it| place(it) != actor));
    // Each replica's own order stands, and the whole is the same whoever is asked.
    let replica = |it: &Preview| place(it).unwrap_or_else(|| directory.ids.name().into());
    (reply.previews).sort_by_key(|it| (it.ended.is_some(), replica(it)));
    Ok(Json(reply).into_response())
}
