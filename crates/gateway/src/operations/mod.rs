//! Logs, files and commands: the operations of the page's tools.
//!
//! Each is a task that belongs to a [`connection`], acts as that socket's
//! caller through [`Upstream`], and ends when the socket does. All start in
//! [`perform`].

mod connection;
mod download;
mod files;
mod logs;
mod pod;
mod run;
mod script;
mod styled;
mod trail;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::Response;
use bytes::Bytes;
use porthole_protocol::api::Feature;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::operation::{Event, Operation, PIECE, SUBPROTOCOL, Stop};
use porthole_protocol::target::{Target, is_name};
use tokio::sync::mpsc;

pub use download::{DOWNLOADS, Tickets, redeem};

use crate::audit::{Activity, Actor};
use crate::caller::Caller;
use crate::refusal::Refused;
use crate::serve::Gateway;
use crate::sessions::Tether;
use crate::socket::Handshake;
use crate::upstream::Upstream;

/// What an operation works with.
#[derive(Clone)]
struct Job {
    gateway: Arc<Gateway>,
    upstream: Upstream,
    caller: Caller,
    actor: Arc<Actor>,
    target: Target,
    events: connection::Events,
}

/// A sentence about an operation's success, or what stopped it.
type Ended = Result<String, Stop>;

/// Accepts an operations socket.
pub async fn handle(
    State(gateway): State<Arc<Gateway>>,
    mut request: Request,
) -> Result<Response, Refused> {
    let handshake = Handshake::read(&mut request)?;
    let caller = Caller::from_headers(request.headers())?;
    let shared = gateway.clone();
    let actor = Actor::of(request.extensions());
    let tether = Tether::of(request.extensions());
    let serve = move |socket| async move {
        tokio::select! {
            biased;
            _ = tether.cut() => {}
            () = connection::serve(shared, caller, actor, socket) => {}
        }
    };
    Ok(handshake.accept(&gateway, Some(SUBPROTOCOL), PIECE + 4, serve))
}

/// Does `operation`, and logs it.
async fn perform(mut job: Job, operation: Operation, pieces: mpsc::Receiver<Bytes>) -> Ended {
    let (gateway, (action, details)) = (job.gateway.clone(), trail::describe(&operation));
    // A command has lines for each pod, so the whole needs one only if it is refused.
    if matches!(operation, Operation::MayRun | Operation::Run { .. }) {
        let ended = work(&mut job, operation, pieces, &mut Activity::default()).await;
        return ended.inspect_err(|stop| {
            (gateway.audit).note(action, &job.actor, &job.target, stop, || details)
        });
    }
    let mut activity = (gateway.audit).begin(action, &job.actor, &job.target, || details);
    let ended = work(&mut job, operation, pieces, &mut activity).await;
    activity.end(&ended);
    ended
}

async fn work(
    job: &mut Job,
    operation: Operation,
    pieces: mpsc::Receiver<Bytes>,
    activity: &mut Activity,
) -> Ended {
    if let Some(feature) = feature_of(&operation) {
        job.gateway.clusters.allow(&job.target.cluster, feature)?;
    }
    check_name(&job.target.namespace)?;
    // A followed log has no end, and loses nothing by being cut.
    let _held = (!matches!(operation, Operation::Logs(_))).then(crate::peers::drain::hold);
    if !matches!(
        operation,
        Operation::Logs(_) | Operation::SaveLogs(_) | Operation::Run { .. }
    ) {
        let mut target = job.target.clone();
        let names = pod::settle_container(job, &mut target).await?;
        if let Some(chosen) = target.container.clone().filter(|_| !names.is_empty()) {
            job.events.send(Event::Containers(names, chosen)).await;
        }
        activity.set("container", target.container.clone());
        job.target = target;
    }
    match operation {
        Operation::Logs(options) => logs::stream(job, &options).await,
        Operation::SaveLogs(options) => logs::save(job, &options).await,
        Operation::List(path) => files::list(job, &path).await,
        Operation::Directories => files::directories(job).await,
        Operation::Download(path) => files::download(job, &path, activity).await,
        Operation::Upload {
            path,
            size,
            overwrite,
        } => files::upload(job, &path, size, overwrite, pieces).await,
        Operation::MayRun => run::check(job).await,
        Operation::Run {
            pods,
            command,
            seconds,
        } => run::on_many(job, pods, &command, seconds).await,
    }
}

/// What must not be turned off for `operation` to run.
fn feature_of(operation: &Operation) -> Option<Feature> {
    match operation {
        Operation::Logs(_) | Operation::SaveLogs(_) => None,
        Operation::List(_)
        | Operation::Directories
        | Operation::Download(_)
        | Operation::Upload { .. } => Some(Feature::Files),
        Operation::MayRun | Operation::Run { .. } => Some(Feature::RunOnMany),
    }
}

/// Only a name may become part of a path upstream: `..` would lead elsewhere.
fn check_name(name: &str) -> Result<(), Stop> {
    if is_name(name) {
        return Ok(());
    }
    Err(problem(format!("{name:?} is not a Kubernetes name.")))
}

fn problem(words: impl Into<String>) -> Stop {
    Stop::Problem(words.into())
}

fn lost(message: &str) -> Stop {
    let message = message.to_owned();
    Failure::Lost { message }.into()
}

fn past_limit(message: String) -> Stop {
    Failure::gateway(Refusal::Limit, message).into()
}
