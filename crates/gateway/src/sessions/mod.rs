//! Shells that outlive the browser's socket: the gateway's side of the session
//! protocol.
//!
//! Each socket has a [`link::Link`], whose streams are attached to the
//! [`session::Session`]s of a [`sign_in::SignIn`]. None of those does I/O. The
//! tasks that do are [`connection`] for a socket and [`process`] for a session.
//!
//! Locks are taken in this order: relay, link, registry, sign-in, session, quota.

mod access;
mod attachment;
mod budget;
mod connection;
mod credential;
mod exec;
mod flood;
mod greeting;
mod guest;
pub mod handles;
mod hang_up;
mod input;
mod limits;
mod link;
mod node_shell;
mod output;
mod packer;
mod process;

mod recheck;
mod registry;
mod relay;
mod replica;
mod seat;
mod session;
mod sign_in;
#[cfg(test)]
mod tests;
mod tether;
mod trail;
mod viewer;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::Response;
use porthole_protocol::failure::Refusal;
use porthole_protocol::session::SUBPROTOCOL;
use tokio::time::Instant;

pub use access::{Identity, identify};
pub use exec::open as open_exec;
pub use limits::Limits;
pub use porthole_basics::quota::{self, Quota, Slot};
pub use registry::sign_in_key;
pub use seat::{Over, Owner, Seat};
pub use tether::Tether;

use crate::audit::Actor;
use crate::caller::Caller;
use crate::ids::{Digest, digest_parts, random_text};
use crate::refusal::Refused;
use crate::serve::Gateway;
use crate::socket::Handshake;
use porthole_basics::lock;

/// What all sockets and sessions share.
pub struct Sessions {
    registry: Arc<registry::Registry>,
    lanes: budget::Lanes,
}

impl Sessions {
    /// No sessions yet. Starts the task that forgets unused sign-ins.
    pub fn start(limits: Limits) -> Self {
        let registry = Arc::new(registry::Registry::new(limits));
        tokio::spawn(registry::sweep(Arc::downgrade(&registry)));
        Self {
            registry,
            lanes: budget::Lanes::new(),
        }
    }
}

/// Accepts a session socket. What is wrong with its token is said in band.
pub async fn handle(
    State(gateway): State<Arc<Gateway>>,
    mut request: Request,
) -> Result<Response, Refused> {
    let handshake = Handshake::read(&mut request)?;
    // The offer is not parsed here, since a bad token in it would hide the rest.
    let lines = request.headers().get_all("sec-websocket-protocol").iter();
    let offered = lines
        .filter_map(|line| line.to_str().ok())
        .flat_map(|line| line.split(','))
        .any(|entry| entry.trim() == SUBPROTOCOL);
    if !offered {
        let message = format!("offer the subprotocol {SUBPROTOCOL}");
        return Err(Refused::new(Refusal::BadRequest, message));
    }
    let caller = Caller::from_headers(request.headers());
    let (shared, max_frame) = (gateway.clone(), gateway.config.sessions.max_frame);
    // Only a replica's public port leaves this, so nothing is forwarded twice.
    let arrival = request.extensions_mut().remove();
    let actor = Actor::of(request.extensions()).bearing(caller.as_ref().ok());
    let tether = Tether::of(request.extensions());
    let serve = move |socket| connection::serve(shared, caller, tether, actor, arrival, socket);
    Ok(handshake.accept(&gateway, Some(SUBPROTOCOL), max_frame, serve))
}

/// The time left until `deadline`, to the nearest second.
fn seconds_until(deadline: Instant) -> u32 {
    let left = deadline.saturating_duration_since(Instant::now());
    left.as_secs_f64().round() as u32
}
