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

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::Response;
use bytes::Bytes;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::operation::{Event, Operation, PIECE, SUBPROTOCOL, Stop};
use porthole_protocol::target::{Target, is_name};
use tokio::sync::mpsc;

pub use download::{Tickets, redeem};

use crate::caller::Caller;
use crate::refusal::Refused;
use crate::serve::Gateway;
use crate::socket::Handshake;
use crate::upstream::Upstream;

/// What an operation works with.
#[derive(Clone)]
struct Job {
    gateway: Arc<Gateway>,
    upstream: Upstream,
    caller: Caller,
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
    let serve = move |socket| connection::serve(shared, caller, socket);
    Ok(handshake.accept(&gateway, Some(SUBPROTOCOL), PIECE + 4, serve))
}

async fn perform(mut job: Job, operation: Operation, pieces: mpsc::Receiver<Bytes>) -> Ended {
    check_name(&job.target.namespace)?;
    if !matches!(
        operation,
        Operation::Logs(_) | Operation::SaveLogs(_) | Operation::Run { .. }
    ) {
        let mut target = job.target.clone();
        let names = pod::settle_container(&job, &mut target).await?;
        if let Some(chosen) = target.container.clone().filter(|_| !names.is_empty()) {
            job.events.send(Event::Containers(names, chosen)).await;
        }
        job.target = target;
    }
    match operation {
        Operation::Logs(options) => logs::stream(&job, &options).await,
        Operation::SaveLogs(options) => logs::save(&job, &options).await,
        Operation::List(path) => files::list(&job, &path).await,
        Operation::Directories => files::directories(&job).await,
        Operation::Download(path) => files::download(&job, &path).await,
        Operation::Upload {
            path,
            size,
            overwrite,
        } => files::upload(&job, &path, size, overwrite, pieces).await,
        Operation::MayRun => run::check(&job).await,
        Operation::Run {
            pods,
            command,
            seconds,
        } => run::on_many(&job, pods, &command, seconds).await,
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
