//! Other ways into a container than an exec: a debug container, a copy of its pod,
//! an attach, and a shell on its node.
//!
//! The gateway writes every object itself, so a caller's PATCH, POST or DELETE
//! never passes. It acts with the caller's rights alone.

mod container;
mod subject;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use http::Method;
use jiff::Timestamp;
use porthole_access::Grant;
use porthole_audit::Activity;
use porthole_cluster::Transport;
use porthole_cluster::pod_copy::PodCopy;
use porthole_protocol::api::Feature;
use porthole_protocol::api::debug::{DebugOffer, NodeOffer, PATH, Plan, Question, Terms};
use porthole_protocol::failure::Failure;
use porthole_protocol::pod::Pod;
use porthole_protocol::target::is_name;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::edge::refusal::{Refused, bad_request, too_large};
use crate::edge::{body, caller};
use crate::services::Services;
use crate::settings::DebugSettings;
use subject::Subject;

const MAX_BODY: usize = 4096;
const BODY_WAIT: Duration = Duration::from_secs(30);

struct Debugging {
    services: Arc<Services>,
    settings: DebugSettings,
}

/// The route.
pub fn routes(services: &Arc<Services>, settings: DebugSettings) -> Router {
    let services = services.clone();
    Router::new().route(
        PATH,
        post(handle).with_state(Arc::new(Debugging { services, settings })),
    )
}

/// Says what can be done about a container, after adding a debug container if asked.
async fn handle(
    State(debugging): State<Arc<Debugging>>,
    request: Request,
) -> Result<Response, Refused> {
    let (caller, Services { access, audit, .. }) = (caller::of(&request)?, &*debugging.services);
    let reason = caller::reason(request.headers());
    let Some(body) = body::whole(request.into_body(), MAX_BODY, BODY_WAIT).await else {
        let message = "the request's body must be at most 4 KiB, and arrive within 30 s";
        return Ok(too_large(message));
    };
    let question = question(&body)?;
    let mut grant = access.grant(&caller, &question.target.cluster).await?;
    if question.add.is_some() {
        audit.admit(&grant)?;
        grant = grant.for_reason(reason.as_deref()).inspect_err(|refusal| {
            audit.note(
                "debug-container",
                &grant,
                &question.target,
                refusal,
                json!({}),
            );
        })?;
    }
    let mut activity = question
        .add
        .as_ref()
        .map_or_else(Activity::default, |wish| {
            let details = json!({"image": wish.image, "runAsUser": wish.user});
            audit.begin("debug-container", &grant, &question.target, details)
        });
    let plan = debugging.answer(&grant, question, &mut activity).await;
    Ok(Json(activity.ending(plan)?).into_response())
}

fn question(body: &[u8]) -> Result<Question, Failure> {
    let question: Question = serde_json::from_slice(body)
        .map_err(|error| bad_request(format!("the request cannot be read: {error}")))?;
    let target = &question.target;
    let names = [&target.namespace, &target.pod].into_iter();
    if let Some(name) = names.chain(&target.container).find(|name| !is_name(name)) {
        return Err(bad_request(format!(
            "no namespace, pod or container can be named {name:?}"
        )));
    }
    Ok(question)
}

impl Debugging {
    async fn answer(
        &self,
        grant: &Grant,
        Question { target, add }: Question,
        activity: &mut Activity,
    ) -> Result<Plan, Failure> {
        let whole: Value = grant.api().get(&target.pod_path()).await?;
        let pod = Pod::deserialize(&whole)
            .map_err(|error| bad_request(format!("the pod cannot be read: {error}")))?;
        let (mut pod, mut added) = (pod, None);
        let allowed =
            (self.services.access.clusters).allow(&target.cluster, Feature::DebugContainers);
        let off =
            (allowed.is_err()).then_some("the gateway's operator has turned debug containers off");
        if let Some(wish) = add {
            allowed?;
            if !self.settings.debug_image.contains(&wish.image) {
                return Err(bad_request(format!(
                    "{:?} is not among the gateway's debug images",
                    wish.image
                )));
            }
            let (name, patch) =
                container::addition(&Subject::of(&pod, &target, Timestamp::now())?, &wish)?;
            activity.set("added", name.as_str());
            if let Some(patch) = patch {
                let path = format!("{}/ephemeralcontainers", target.pod_path());
                grant
                    .api()
                    .write(Method::PATCH, &path, patch.to_string())
                    .await?;
                tracing::info!(
                    cluster = target.cluster,
                    namespace = target.namespace,
                    pod = target.pod,
                    container = name,
                    image = wish.image,
                    "added a debug container"
                );
                pod = grant.api().pod(&target).await?;
            }
            added = Some(name);
        }
        let subject = Subject::of(&pod, &target, Timestamp::now())?;
        let debug = DebugOffer {
            terms: terms(off.or(subject.obstacle()), container::notes(&subject)),
            images: self.settings.debug_image.clone(),
            containers: container::existing(&subject),
            added,
            root: container::root(&subject),
        };
        Ok(Plan {
            container: subject.spec.name.clone(),
            debug,
            copy: self.copy(&target.cluster, &whole, &subject.spec.name),
            is_down: !subject.joinable && !pod.is_ephemeral(&subject.spec.name),
            attach: subject.attach(),
            node: self.node(&pod),
        })
    }

    fn copy(&self, cluster: &str, pod: &Value, container: &str) -> Terms {
        let allowed = (self.services.access.clusters).allow(cluster, Feature::PodCopies);
        let allowed = allowed.map_err(|_| "the gateway's operator has turned pod copies off");
        let copy = allowed.and_then(|()| PodCopy::of(pod, container));
        let mut notes = copy.as_ref().map(PodCopy::notes).unwrap_or_default();
        let limit = humantime::format_duration(self.settings.node_shell_limit);
        notes.push(format!("It is deleted when the shell ends, after {limit} at most. The image needs sleep and a shell."));
        terms(copy.err(), notes)
    }

    /// Whether the node of `pod` can be entered, and through which namespace.
    fn node(&self, pod: &Pod) -> NodeOffer {
        let (settings, name) = (&self.settings, pod.spec.node_name.clone());
        let obstacle = match (&settings.node_shell_image, &name) {
            (None, _) => Some("the operator has not turned it on with --node-shell-image"),
            (_, None) => Some("the pod has no node yet"),
            _ => pod.is_windows().then_some("the node runs Windows"),
        };
        let namespace =
            (settings.node_shell_namespace.clone()).unwrap_or(pod.metadata.namespace.clone());
        let limit = humantime::format_duration(settings.node_shell_limit);
        let note = format!(
            "It starts a privileged pod in {namespace}, which is deleted when the shell ends, after {limit} at most."
        );
        NodeOffer {
            terms: terms(obstacle, vec![note]),
            name,
            namespace,
        }
    }
}

fn terms(obstacle: Option<&str>, notes: Vec<String>) -> Terms {
    let obstacle = obstacle.map(str::to_owned);
    Terms { obstacle, notes }
}
