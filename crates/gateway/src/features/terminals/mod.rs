//! Shells that outlive the browser's socket: the gateway's side of the session protocol.
//!
//! A [`Shell`] holds one session's state machine, and wakes the tasks that its
//! effects name: `life` for the shell, and `socket` for each viewer. A
//! socket's [`Streams`] are attached to the shells of one owner.
//!
//! Locks are taken in this order: relay, streams, terminals, owner, shell, quota.

mod durable;
mod exec;
mod footprint;
mod helper_pod;
mod life;
mod listing;
mod orders;
mod overseen;
mod owner;
mod process;
mod processes;
mod remembered;
mod room;
mod shell;
mod socket;
mod streams;
#[cfg(test)]
mod tests;
mod turns;
mod typists;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use porthole_access::{Grant, Owner};
use porthole_basics::ids::Digest;
use porthole_basics::lock;
use porthole_basics::quota::Quota;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::Program;
use porthole_protocol::target::{Target, is_name};
use porthole_session::Event;
use tokio::time::sleep;

use crate::services::Services;
use crate::settings::{DebugSettings, Limits};
pub use listing::OthersShells;
pub use owner::{ClientSocket, OwnedShells};
use shell::Shell;
pub use socket::{Elsewhere, ElsewhereFactory, to_wire};
pub use streams::Poll;

/// How many more sockets, or streams on one socket, there may be than
/// sessions: those of guests, and of tabs with no terminal.
const SPARE: usize = 64;

/// All that outlives sockets.
pub struct Terminals {
    /// The operator's settings.
    pub limits: Limits,
    services: Arc<Services>,
    helper_pods: DebugSettings,
    sessions: Arc<Quota>,
    /// Sessions that are over or cut off.
    screens: Arc<Quota>,
    turns: turns::Turns,
    sockets: Arc<Quota>,
    owners: Mutex<HashMap<Owner, Arc<OwnedShells>>>,
    /// By the digests of their share keys, for guests, and of their ids, for overseers.
    shared: Mutex<HashMap<Digest, Weak<Shell>>>,
}

/// The route of the session socket.
pub fn routes(terminals: &Arc<Terminals>) -> Router {
    let accept = get(socket::accept).with_state(terminals.clone());
    Router::new().route(porthole_protocol::session::PATH, accept)
}

impl Terminals {
    /// No shells yet.
    pub fn new(services: &Arc<Services>, limits: Limits, helper_pods: DebugSettings) -> Arc<Self> {
        let (per_user, in_all) = (limits.max_sessions_per_user, limits.max_sessions);
        let quota = |noun, per_user, in_all| Quota::new(noun, "--max-sessions", per_user, in_all);
        Arc::new(Self {
            limits,
            services: services.clone(),
            helper_pods,
            sessions: quota("sessions", per_user, in_all),
            screens: quota("finished sessions", per_user, in_all),
            turns: turns::Turns::new(services.lifecycle.shutdown.clone()),
            // Only the memory limits them in all, so that a few accounts cannot take every place.
            sockets: quota("session sockets", per_user + SPARE, usize::MAX),
            owners: Mutex::default(),
            shared: Mutex::default(),
        })
    }

    /// The most streams on one socket.
    pub fn max_streams(&self) -> usize {
        self.limits.max_sessions_per_user + SPARE
    }

    /// The limits of one session that runs `program`.
    fn limits_of(&self, program: &Program) -> porthole_session::Limits {
        let of_its_pod = (program.has_own_pod()).then_some(self.helper_pods.node_shell_limit);
        porthole_session::Limits {
            buffer: self.limits.buffer,
            max_guests: self.limits.max_guests,
            grace: self.limits.grace,
            idle: self.limits.idle,
            lock_grace: self.limits.lock_grace,
            max_age: self.limits.max_age.into_iter().chain(of_its_pod).min(),
        }
    }

    /// The shells of `owner`, if they have used this replica lately.
    pub fn of(&self, owner: Owner) -> Option<Arc<OwnedShells>> {
        lock(&self.owners).get(&owner).cloned()
    }

    /// Hangs up the shells of `owner`, and ends their grants and handles.
    pub fn sign_out(&self, owner: Owner) -> Option<Arc<OwnedShells>> {
        // First, so that their sockets are told of that and not of their handle.
        let owned = self.of(owner).inspect(|owned| owned.sign_out());
        self.services.access.sign_out(owner);
        owned
    }

    /// Forgets an owner who has signed out, and with them their token.
    pub fn forget(&self, owned: &Arc<OwnedShells>) {
        lock(&self.owners).retain(|_, other| !Arc::ptr_eq(other, owned));
    }

    /// Adds `socket` to the shells of the owner of `grant`.
    fn join(&self, grant: &Grant, socket: &Arc<ClientSocket>) -> Arc<OwnedShells> {
        let mut owners = lock(&self.owners);
        if owners.len() >= 3 * self.limits.max_sessions + SPARE {
            let is_spare = |owner: &Owner, it: &mut Arc<OwnedShells>| {
                *owner != grant.owner() && it.is_unused()
            };
            owners.extract_if(is_spare).next();
        }
        let owned = (owners.entry(grant.owner())).or_insert_with(OwnedShells::new);
        owned.join(grant.lasting(), socket);
        owned.clone()
    }

    /// Warns sockets of a drain, frees what is unused or must be shed, until the gateway stops.
    pub async fn maintain(self: Arc<Self>) {
        let warning = async {
            self.services.lifecycle.drain.wait().await;
            lock(&self.owners).values().for_each(|it| it.wake_sockets());
        };
        let sweeping = async {
            loop {
                sleep(Duration::from_secs(30)).await;
                self.forget_unused();
                self.visit_shells(|it| it.tell(Event::Swept)).await;
            }
        };
        let shedding = async {
            loop {
                self.services
                    .access
                    .clusters
                    .memory
                    .tightened
                    .notified()
                    .await;
                self.visit_shells(Shell::shed_if_tight).await;
                sleep(Duration::from_millis(250)).await;
            }
        };
        let all = async { tokio::join!(warning, sweeping, shedding) };
        (self.services.lifecycle.shutdown)
            .run_until_cancelled(all)
            .await;
    }

    async fn visit_shells(&self, visit: impl Fn(&Shell)) {
        let owners = Vec::from_iter(lock(&self.owners).values().cloned());
        for shell in owners
            .iter()
            .flat_map(|it| it.all(|_| true))
            .collect::<Vec<_>>()
        {
            visit(&shell);
            tokio::task::yield_now().await;
        }
    }

    fn forget_unused(&self) {
        lock(&self.owners)
            .retain(|_, it| !(it.forget_unused_token(self.limits.lock_grace) && it.is_unused()));
        lock(&self.shared).retain(|_, shell| shell.strong_count() > 0);
        self.services.access.handles.sweep();
    }
}

/// Fails unless `grant` could run `program` in `target`, rights aside.
fn check_target(grant: &Grant, target: &Target, program: &Program) -> Result<(), Failure> {
    if target.cluster != grant.cluster() {
        return Err(malformed("the target is not in this socket's cluster"));
    }
    if program.attach.is_some() && (program.has_own_pod() || program.command.is_some()) {
        return Err(malformed(
            "an attach can have no node, no copy and no command",
        ));
    }
    if program.copy.is_some() && (program.node.is_some() || target.container.is_none()) {
        return Err(malformed("a copy needs a container, and can have no node"));
    }
    let names = [&target.namespace, &target.pod].into_iter();
    match (names
        .chain(&target.container)
        .chain(&program.node)
        .chain(&program.copy))
    .find(|it| !is_name(it))
    {
        Some(name) => Err(malformed(&format!(
            "no namespace, pod, container or node can be named {name:?}"
        ))),
        None => Ok(()),
    }
}

fn malformed(message: &str) -> Failure {
    Failure::gateway(
        Refusal::BadRequest,
        &message[..message.floor_char_boundary(500)],
    )
}

/// The gateway's own reason for ending a session.
fn ended(why: &str) -> Failure {
    Failure::gateway(Refusal::SessionEnded, why)
}
