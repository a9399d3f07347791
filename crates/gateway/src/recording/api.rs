//! The routes that list and send recordings, to their owners and to auditors.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header;
use http::request::Parts;
use porthole_diagnosis::access::Review;
use porthole_protocol::failure::{FROM_GATEWAY, Failure, Refusal, SOURCE_HEADER};
use porthole_protocol::target::{Target, is_name};
use serde_json::{Value, json};

use super::name::{Name, day};
use super::store::{Store, cause, is_missing};
use crate::audit::{Actor, Outcome};
use crate::caller::Caller;
use crate::refusal::{Refused, bad_request};
use crate::serve::Gateway;
use crate::upstream::Upstream;

/// What an auditor must be allowed to `get`. No API server has it; it exists only in rules.
const GROUP: &str = "audit.porthole";
const RESOURCE: &str = "recordings";

/// The most recordings in one reply, and the most days that are searched for them.
const PAGE: usize = 50;
const DAYS: usize = 31;
/// How many objects one request reads at once.
const AT_ONCE: usize = 8;
/// The most bytes in a segment that is read ahead.
const LIGHT: u64 = 128 * 1024;

/// The routes.
pub fn routes() -> Router<Arc<Gateway>> {
    Router::new()
        .route("/api/clusters/{name}/recordings", get(list))
        .route("/api/clusters/{name}/recordings/{id}", get(send))
}

/// A caller whom the cluster has accepted.
struct Reader<'a> {
    store: &'a Store,
    upstream: &'a Upstream,
    caller: Caller,
    actor: Actor,
}

impl<'a> Reader<'a> {
    async fn admit(gateway: &'a Gateway, cluster: &str, head: &Parts) -> Result<Self, Failure> {
        let caller = Caller::from_headers(&head.headers)?;
        let upstream = gateway.clusters.get(cluster)?;
        let store = gateway
            .recordings
            .store
            .as_ref()
            .ok_or_else(|| bad_request("this gateway keeps no recordings"))?;
        let mut actor = Actor::of(&head.extensions);
        actor.identify(upstream, cluster, &caller).await?;
        Ok(Self {
            store,
            upstream,
            caller,
            actor,
        })
    }

    fn owns(&self, name: &Name) -> bool {
        self.actor.key().is_some_and(|key| key == name.owner)
    }

    /// Whether they are an auditor of `namespace`, or with none of the whole cluster.
    async fn audits(&self, namespace: &str) -> Result<bool, Failure> {
        let body = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": {
                "verb": "get", "group": GROUP, "resource": RESOURCE, "namespace": namespace,
            }},
        });
        let review = self.upstream.json(&self.caller, Review::PATH, Some(&body));
        Ok(review.await?["status"]["allowed"] == true)
    }

    /// The segments of a recording that they may read, and their lengths.
    async fn open(
        &self,
        name: &Name,
    ) -> Result<(Vec<object_store::path::Path>, Vec<u64>), Failure> {
        if !self.owns(name) && !self.audits(&name.namespace).await? {
            let message = format!(
                "this recording is another user's, and you may not get {RESOURCE}.{GROUP} where it was made"
            );
            return Err(Failure::gateway(Refusal::RecordingDenied, message));
        }
        let objects = self.store.objects(name).await.map_err(unreadable)?;
        // A list that is made during a write may skip a segment, and stops there.
        let in_order = (0..).zip(objects);
        let in_order = in_order.take_while(|(number, it)| it.location == name.segment(*number));
        let (segments, sizes): (Vec<_>, Vec<_>) =
            in_order.map(|(_, it)| (it.location, it.size)).unzip();
        if segments.is_empty() {
            return Err(no_such_recording());
        }
        Ok((segments, sizes))
    }
}

/// Lists what the caller may read, newest first. The query may have a
/// `namespace` that they audit, `mine`, and the last reply's `next` as `before`.
async fn list(
    State(gateway): State<Arc<Gateway>>,
    Path(cluster): Path<String>,
    request: Request,
) -> Result<Response, Refused> {
    let head = request.into_parts().0;
    let parameter = |key: &str| {
        let pairs = head.uri.query().unwrap_or_default().split('&');
        let mut pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        pairs.find(|pair| pair.0 == key).map(|pair| pair.1)
    };
    let reader = Reader::admit(&gateway, &cluster, &head).await?;
    let namespace = parameter("namespace").filter(|name| is_name(name));
    let audits = match namespace {
        _ if reader.audits("").await? => Some("cluster"),
        Some(namespace) if reader.audits(namespace).await? => Some("namespace"),
        _ => None,
    };
    let is_shown = |name: &Name| match audits.filter(|_| parameter("mine").is_none()) {
        _ if reader.owns(name) => true,
        Some("namespace") => namespace == Some(&name.namespace),
        scope => scope.is_some(),
    };
    let found = search(reader.store, &cluster, parameter("before"), is_shown).await;
    let (names, next) = found.map_err(unreadable)?;
    let rows = stream::iter(names).map(|name| describe(reader.store, name));
    let rows: Vec<_> = rows
        .buffered(AT_ONCE)
        .try_collect()
        .await
        .map_err(unreadable)?;
    let rows: Vec<_> = rows.into_iter().flatten().collect();
    let reply = json!({"recordings": rows, "audits": audits, "next": next});
    Ok(([(SOURCE_HEADER, FROM_GATEWAY)], Json(reply)).into_response())
}

/// A page of the names that sort under `before`, and where to go on from.
async fn search(
    store: &Store,
    cluster: &str,
    before: Option<&str>,
    is_shown: impl Fn(&Name) -> bool,
) -> object_store::Result<(Vec<Name>, Option<String>)> {
    let is_earlier = |text: &str| {
        before
            .filter(|it| day(it).is_some())
            .is_none_or(|it| text < it)
    };
    let mut days = store.days(cluster).await?;
    days.retain(|day| is_earlier(day));
    let mut found = Vec::new();
    for day in days.iter().take(DAYS) {
        let names = store.names(cluster, day).await?.into_iter();
        found.extend(names.filter(|name| is_earlier(&name.id) && is_shown(name)));
        if found.len() > PAGE {
            found.truncate(PAGE);
            let next = found.last().map(|name| name.id.clone());
            return Ok((found, next));
        }
    }
    Ok((found, days.get(DAYS).map(|_| days[DAYS - 1].clone())))
}

/// A row of the list, unless the recording has no header, as while it is deleted.
async fn describe(store: &Store, name: Name) -> object_store::Result<Option<Value>> {
    let read = async |path| match store.get(&path).await {
        missing if is_missing(&missing) => Ok(Value::Null),
        found => found.map(|bytes| serde_json::from_slice(&bytes).unwrap_or_default()),
    };
    let (header, end) = tokio::try_join!(read(name.segment(0)), read(name.end()))?;
    let mut row = header["porthole"].clone();
    Ok(row.is_object().then(|| {
        row["id"] = name.id.into();
        row["started"] = header["timestamp"].clone();
        row["command"] = header["command"].clone();
        row["end"] = end;
        row
    }))
}

/// Sends one recording as an asciicast file, as far as it is written.
async fn send(
    State(gateway): State<Arc<Gateway>>,
    Path((cluster, id)): Path<(String, String)>,
    request: Request,
) -> Result<Response, Refused> {
    let reader = Reader::admit(&gateway, &cluster, &request.into_parts().0).await?;
    let name = Name::parse(&cluster, &id).ok_or_else(no_such_recording)?;
    let target = Target {
        cluster,
        namespace: name.namespace.clone(),
        ..Target::default()
    };
    let details = || json!({"recording": id});
    let mut activity = (gateway.audit).begin("replay", &reader.actor, &target, details);
    let (segments, sizes) = match reader.open(&name).await {
        Ok(opened) => opened,
        Err(failure) => {
            activity.end(&failure);
            return Err(failure.into());
        }
    };
    let store = reader.store.clone();
    let pieces = stream::iter(segments).map(move |path| {
        let store = store.clone();
        async move { store.get(&path).await }
    });
    // What is read ahead stays in memory for as long as the reader stalls.
    let is_light = sizes.iter().all(|size| *size <= LIGHT);
    let length: u64 = sizes.iter().sum();
    let mut left = length;
    let pieces = pieces.buffered(if is_light { AT_ONCE } else { 1 });
    let pieces = pieces.inspect(move |piece| {
        left = left.saturating_sub(piece.as_ref().map_or(0, |bytes| bytes.len() as u64));
        let mut end = |outcome| std::mem::take(&mut activity).end(outcome);
        match piece {
            Ok(_) if left > 0 => {}
            Ok(_) => end(Outcome::Succeeded),
            Err(error) => end(Outcome::Problem(format!("The store {}.", cause(error)))),
        }
    });
    let headers = [
        (SOURCE_HEADER, FROM_GATEWAY.to_owned()),
        (
            header::CONTENT_TYPE.as_str(),
            "application/x-asciicast".to_owned(),
        ),
        (header::CONTENT_LENGTH.as_str(), length.to_string()),
    ];
    Ok((headers, Body::from_stream(pieces)).into_response())
}

fn no_such_recording() -> Failure {
    let message = "there is no such recording; it may be past its retention";
    Failure::gateway(Refusal::UnknownRecording, message)
}

fn unreadable(error: object_store::Error) -> Failure {
    tracing::error!(%error, "cannot read recordings");
    let message = format!(
        "the recordings cannot be read, because their store {}",
        cause(&error)
    );
    Failure::gateway(Refusal::NotRecorded, message)
}
