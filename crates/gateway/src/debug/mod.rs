//! Other ways into a container than an exec: a debug container, an attach, and
//! a shell on its node.
//!
//! The gateway writes every object itself, so a caller's PATCH, POST or DELETE
//! never passes. It acts with the caller's rights alone.

mod container;
pub mod node;
mod subject;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::Json;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::Method;
use porthole_protocol::api::Feature;
use porthole_protocol::failure::{FROM_GATEWAY, Failure, Refusal, SOURCE_HEADER};
use porthole_protocol::target::{Target, is_name};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::audit::{Activity, Actor};
use crate::caller::Caller;
use crate::refusal::{Refused, bad_request};
use crate::serve::Gateway;
use crate::upstream::{self, Upstream};
use container::Wish;
use subject::Subject;

/// The route of [`handle`].
pub const PATH: &str = "/api/debug";

const MAX_BODY: usize = 4096;
const BODY_WAIT: Duration = Duration::from_secs(30);

/// What the operator allows.
#[derive(Debug)]
pub struct Settings {
    pub debug_image: Vec<String>,
    pub node_shell_image: Option<String>,
    pub node_shell_namespace: Option<String>,
    pub node_shell_limit: Duration,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Question {
    target: Target,
    /// Without it, nothing is changed.
    add: Option<Wish>,
}

/// Says what can be done about a container, after adding a debug container if asked.
pub async fn handle(
    State(gateway): State<Arc<Gateway>>,
    request: Request,
) -> Result<Response, Refused> {
    let caller = Caller::from_headers(request.headers())?;
    let mut actor = Actor::of(request.extensions());
    let question = question(request).await?;
    let mut activity = Activity::default();
    if let Some(wish) = question.add.as_ref().filter(|_| gateway.audit.is_on()) {
        let target = &question.target;
        let upstream = gateway.clusters.get(&target.cluster)?;
        actor.identify(upstream, &target.cluster, &caller).await?;
        let details = || json!({"image": wish.image, "runAsUser": wish.user});
        activity = (gateway.audit).begin("debug-container", &actor, target, details);
    }
    let answer = answer(&gateway, caller, question, &mut activity).await;
    activity.end(&answer);
    Ok(([(SOURCE_HEADER, FROM_GATEWAY)], Json(answer?)).into_response())
}

async fn answer(
    gateway: &Gateway,
    caller: Caller,
    Question { target, add }: Question,
    activity: &mut Activity,
) -> Result<Value, Failure> {
    let upstream = gateway.clusters.get(&target.cluster)?;
    let settings = &gateway.config.debug;
    let read = async || upstream.json(&caller, &target.pod_path(), None).await;
    let mut pod = read().await?;
    let mut added = None;
    let allowed = (gateway.clusters).allow(&target.cluster, Feature::DebugContainers);
    let off = allowed
        .is_err()
        .then_some("the gateway's operator has turned debug containers off");
    if let Some(wish) = add {
        allowed?;
        if !settings.debug_image.contains(&wish.image) {
            let message = format!("{:?} is not among the gateway's debug images", wish.image);
            return Err(bad_request(message));
        }
        let subject = Subject::of(&pod, &target, SystemTime::now())?;
        let (name, patch) = container::addition(&subject, &wish)?;
        activity.set("added", name.as_str());
        if let Some(patch) = patch {
            let path = format!("{}/ephemeralcontainers", target.pod_path());
            change(upstream, &caller, Method::PATCH, &path, &patch).await?;
            tracing::info!(
                cluster = target.cluster,
                namespace = target.namespace,
                pod = target.pod,
                container = name.as_str(),
                image = wish.image,
                "added a debug container"
            );
            pod = read().await?;
        }
        added = Some(name);
    }
    let subject = Subject::of(&pod, &target, SystemTime::now())?;
    Ok(json!({
        "container": subject.name,
        "debug": {
            "images": settings.debug_image,
            "obstacle": off.or(subject.obstacle()),
            "notes": container::notes(&subject),
            "containers": container::existing(&subject),
            "added": added,
        },
        "attach": subject.attach(),
        "node": node::offer(settings, &pod),
    }))
}

async fn question(request: Request) -> Result<Question, Failure> {
    let Some(body) = crate::body::whole(request.into_body(), MAX_BODY, BODY_WAIT).await else {
        let message = "the request's body must be at most 4 KiB, and arrive within 30 s";
        return Err(Failure::gateway(Refusal::Limit, message));
    };
    let question: Question = serde_json::from_slice(&body)
        .map_err(|error| bad_request(format!("the request cannot be read: {error}")))?;
    let target = &question.target;
    let names = [
        Some(&target.namespace),
        Some(&target.pod),
        target.container.as_ref(),
    ];
    if let Some(name) = names.into_iter().flatten().find(|name| !is_name(name)) {
        return Err(bad_request(format!(
            "no namespace, pod or container can be named {name:?}"
        )));
    }
    Ok(question)
}

/// Sends a request whose reply matters only if it is a refusal.
async fn change(
    upstream: &Upstream,
    caller: &Caller,
    method: Method,
    path: &str,
    body: &Value,
) -> Result<(), Failure> {
    let transport = upstream::As(upstream, caller);
    porthole_cluster::Transport::api(&transport)
        .write(method, path, body.to_string())
        .await
        .map(drop)
}

/// How far a container has come.
#[derive(Debug, PartialEq, Eq)]
enum Progress {
    Running,
    /// It is on its way, at this step.
    Starting(String),
    /// The node keeps trying, and failed last in this way.
    Stuck(String),
    Ended(String),
}

impl Progress {
    fn of(status: &Value) -> Self {
        let state = &status["state"];
        let words = |state: &Value| {
            let parts = [&state["reason"], &state["message"]].map(Value::as_str);
            parts.into_iter().flatten().collect::<Vec<_>>().join(": ")
        };
        let (waiting, ended) = (&state["waiting"], &state["terminated"]);
        match waiting["reason"].as_str() {
            _ if state["running"].is_object() => Self::Running,
            _ if ended.is_object() => Self::Ended(format!(
                "{} (exit code {})",
                words(ended),
                ended["exitCode"]
            )),
            None => Self::Starting("Waiting for the node".into()),
            Some("ContainerCreating" | "PodInitializing") => {
                Self::Starting("Pulling the image and starting".into())
            }
            Some(_) => Self::Stuck(words(waiting)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pull_is_progress_and_one_that_failed_is_stuck() {
        let waiting = |state| Progress::of(&json!({"state": {"waiting": state}}));
        assert_eq!(
            waiting(Value::Null),
            Progress::Starting("Waiting for the node".into())
        );
        assert_eq!(
            waiting(json!({"reason": "ContainerCreating"})),
            Progress::Starting("Pulling the image and starting".into())
        );
        assert_eq!(
            waiting(json!({"reason": "ErrImagePull", "message": "not found"})),
            Progress::Stuck("ErrImagePull: not found".into())
        );
    }
}
