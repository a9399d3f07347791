//! The operations socket, on which logs, files and commands run.
//!
//! Each operation is a task that acts with its socket's grant, and ends when the
//! socket does, unless it is a user's command or a transfer that is resumed. What it does is up to its feature.

mod download;
mod events;
mod running;
pub mod script;
mod socket;
pub mod styled;
mod tickets;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use porthole_access::Grant;
use porthole_audit::Activity;
use porthole_basics::allowance::Allowance;
use porthole_cluster::Transport;
use porthole_protocol::api::Feature;
use porthole_protocol::failure::Failure;
use porthole_protocol::operation::{DOWNLOADS, Operation, PATH, Stop};
use porthole_protocol::target::{Target, is_name};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::services::Services;
pub use download::{Download, Then, changed};
pub use events::Events;
pub use running::TRANSFER_BYTES;

/// How many turns one user gets at once, and in what time they come back.
const PACE: (u64, Duration) = (16, Duration::from_millis(50));

/// A sentence about an operation's success, or what stopped it.
pub type Ended = Result<String, Stop>;
/// What the page uploads.
pub type Pieces = mpsc::Receiver<Bytes>;
/// Does an operation.
pub type Perform = fn(Job, Operation, Pieces) -> BoxFuture<'static, Ended>;

/// The routes of the socket and of downloads.
pub fn routes(services: &Arc<Services>, perform: Perform) -> Router {
    let operations = Arc::new(Operations {
        services: services.clone(),
        perform,
        tickets: Arc::default(),
        resumable: running::Resumable::default(),
        pace: Arc::new(Allowance::new(PACE.0, PACE.1)),
    });
    let redeem = get(tickets::redeem).with_state(operations.tickets.clone());
    let accept = get(socket::accept).with_state(operations);
    Router::new()
        .route(PATH, accept.clone())
        .route(&format!("{PATH}/{{key}}"), accept)
        .route(&format!("{DOWNLOADS}{{ticket}}"), redeem)
}

/// What all sockets share.
struct Operations {
    services: Arc<Services>,
    perform: Perform,
    tickets: Arc<tickets::Tickets>,
    resumable: running::Resumable,
    pace: Arc<Allowance>,
}

/// What an operation works with.
#[derive(Clone)]
pub struct Job {
    /// The layers below.
    pub services: Arc<Services>,
    /// Whom to act as.
    pub grant: Grant,
    /// What it was started on.
    pub target: Target,
    /// Its way to the page.
    pub events: Events,
    /// Whether the page has asked it to stop, and still listens.
    pub interrupt: CancellationToken,
    tickets: Arc<tickets::Tickets>,
    pace: Arc<Allowance>,
}

impl Job {
    /// Waits for its user's turn to ask about one of many pods. Each may take a
    /// TLS handshake, and hundreds at once would hold up everyone's keys.
    pub async fn take_turn(&self) {
        let user = self.grant.identity().key;
        self.pace.spend(user, 1);
        if let Some(turn) = self.pace.spent_until(user) {
            tokio::time::sleep_until(turn).await;
        }
    }

    /// Logs that it starts on `action`.
    pub fn begin(&self, action: &'static str, details: Value) -> Activity {
        (self.services.audit).begin(action, &self.grant, &self.target, details)
    }

    /// Fails if the operator has turned `feature` off.
    pub fn allow(&self, feature: Feature) -> Result<(), Failure> {
        (self.services.access.clusters).allow(&self.target.cluster, feature)
    }

    /// Gives `target` its pod's default container, if it names none. In that case
    /// the result is the containers that there were to choose from.
    pub async fn settle_container(&self, target: &mut Target) -> Result<Vec<String>, Stop> {
        check_name(&target.namespace).and(check_name(&target.pod))?;
        if target.container.is_some() {
            return Ok(Vec::new());
        }
        let pod = self.grant.api().pod_if_allowed(target).await?;
        target.container = pod.default_container().map(str::to_owned);
        Ok(pod.containers().map(|it| it.name.clone()).collect())
    }
}

/// Only a name may become part of a path upstream: `..` would lead elsewhere.
pub fn check_name(name: &str) -> Result<(), Stop> {
    (is_name(name).then_some(()))
        .ok_or_else(|| problem(format!("{name:?} is not a Kubernetes name.")))
}

/// A stop whose words say it all.
pub fn problem(words: impl Into<String>) -> Stop {
    Stop::Problem(words.into())
}

/// A stop because something ended unseen.
pub fn lost(message: &str) -> Stop {
    let message = message.to_owned();
    Failure::Lost { message }.into()
}
