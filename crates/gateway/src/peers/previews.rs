//! A call about previews, when a sign-in may have some on every replica. One
//! replica acts on it, and the reply lists the previews of all.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::future::join_all;
use http::header;
use serde_json::{Value, json};

use super::entry::Entry;
use super::{Missing, Peer, Question, elsewhere};
use crate::refusal::Refused;
use crate::sessions::sign_in_key;

/// The longest reply, in bytes.
const MAX_REPLY: usize = 4 << 20;

/// The previews on one replica, which is this one if there is no peer.
type Part<'a> = (Option<&'a Peer>, Vec<Value>);

/// Answers the call in `body`.
pub async fn call(entry: &Entry, body: Bytes) -> Response {
    let call: Value = serde_json::from_slice(&body).unwrap_or_default();
    let Some((cluster, secret)) = call["cluster"].as_str().zip(call["secret"].as_str()) else {
        return entry.here(body).await;
    };
    let list = json!({"cluster": cluster, "secret": secret, "action": "list"});
    let list = Bytes::from(list.to_string());
    // This comes first, so that only an accepted caller makes work for peers.
    let own = entry.here(list.clone()).await;
    if !own.status().is_success() {
        return own;
    }
    let (own_head, own) = own.into_parts();
    let mut parts = vec![(None, listed(&parse(own).await))];
    let question = Question::SignIn(sign_in_key(cluster, secret));
    let survey = entry.peers.survey(Some(question)).await;
    let lists = survey.holders().map(|peer| async {
        let reply = entry.there(peer, list.clone()).await.ok()?;
        Some((Some(&*peer), listed(&parse(reply.into_body()).await)))
    });
    parts.extend(join_all(lists).await.into_iter().flatten());

    let actor = match (call["id"].as_str().and_then(elsewhere), &call["action"]) {
        (Some(owner), _) => match parts
            .iter()
            .find_map(|(peer, _)| peer.filter(|it| it.name == owner))
        {
            None if !survey.complete => Err(Missing::Silent),
            found => Ok(found),
        },
        (None, action) if action == "open" => Ok(match twin(&parts, &call) {
            Some(holder) => holder,
            None if entry.gateway.sessions.is_draining() => survey.ready().next(),
            None => None,
        }),
        (None, _) => Ok(None),
    };
    let reply = match actor {
        Ok(Some(peer)) => entry.there(peer, body).await,
        Ok(None) => Ok(entry.here(body).await),
        Err(missing) => Err(missing),
    };
    let (mut head, reply) = match reply {
        Ok(reply) if reply.status().is_success() => reply.into_parts(),
        Ok(refusal) => return refusal,
        Err(missing) => {
            // The guard's headers let a page on another origin read it.
            let refusal = Refused(missing.failure("this preview")).into_response();
            let (mut head, body) = refusal.into_parts();
            let own = std::mem::replace(&mut head.headers, own_head.headers);
            head.headers.remove(header::CONTENT_LENGTH);
            head.headers.extend(own);
            return Response::from_parts(head, body);
        }
    };
    let mut reply = parse(reply).await;
    parts.retain(|(peer, _)| Ok(*peer) != actor);
    let mut all = listed(&reply);
    all.extend(parts.into_iter().flat_map(|(_, previews)| previews));
    // Each replica's own order stands, and the whole is the same whoever is asked.
    all.sort_by_key(|preview| {
        let id = preview["id"].as_str().unwrap_or_default();
        let replica = elsewhere(id).unwrap_or(super::ids::name()).to_owned();
        (!preview["ended"].is_null(), replica)
    });
    reply["previews"] = all.into();
    head.headers.remove(header::CONTENT_LENGTH);
    Response::from_parts(head, reply.to_string().into())
}

/// The replica that has, or last had, a preview of the port that `call` opens.
fn twin<'a>(parts: &[Part<'a>], call: &Value) -> Option<Option<&'a Peer>> {
    let fields = ["namespace", "pod", "port"];
    let is_twin = |preview: &Value| fields.iter().all(|name| preview[name] == call[name]);
    let found = parts.iter().find(|(_, all)| all.iter().any(is_twin));
    found.map(|(peer, _)| *peer)
}

/// A reply's object, or an empty one.
async fn parse(body: Body) -> Value {
    let bytes = axum::body::to_bytes(body, MAX_REPLY).await;
    Value::Object(serde_json::from_slice(&bytes.unwrap_or_default()).unwrap_or_default())
}

fn listed(reply: &Value) -> Vec<Value> {
    reply["previews"].as_array().cloned().unwrap_or_default()
}
