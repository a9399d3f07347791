//! The gateway's state machines, with no sockets and in virtual time.

mod delivery;
mod timers;
mod viewing;

use std::sync::Arc;
use std::time::Duration;

use porthole_protocol::channel::Size;
use porthole_protocol::session::{FromClient, Hello};
use porthole_protocol::target::Target;
use porthole_protocol::token::BearerToken;

use super::access::Identity;
use super::credential::Credential;
use super::link::Link;
use super::registry::Registry;
use super::{Limits, digest_parts};
use crate::caller::Caller;

const SIZE: Size = Size { cols: 80, rows: 24 };

fn registry(buffer: usize) -> Arc<Registry> {
    Arc::new(Registry::new(Limits {
        max_sessions: 2000,
        max_sessions_per_user: 64,
        max_guests: 16,
        buffer,
        max_frame: 64 << 10,
        grace: Duration::from_mins(5),
        idle: Duration::from_hours(4),
        lock_grace: Duration::from_hours(1),
        expiry_warning: Duration::from_mins(2),
        recheck: Duration::from_mins(1),
        heartbeat: Duration::from_secs(3),
        keep_alive: Duration::from_secs(20),
    }))
}

fn target() -> Target {
    Target {
        cluster: "c".into(),
        namespace: "n".into(),
        pod: "p".into(),
        container: None,
    }
}

fn credential(token: &str) -> Arc<Credential> {
    Arc::new(Credential::new(Caller::new(
        BearerToken::new(token).unwrap(),
    )))
}

/// The link of a socket whose token the cluster has accepted.
fn link(registry: &Arc<Registry>, hello: &Hello, credential: Arc<Credential>) -> Link {
    let identity = Identity {
        name: Some("ann".into()),
        key: digest_parts(&["ann"]),
    };
    Link::new(registry, hello, identity, credential).unwrap()
}

fn hello_in(text: &str) -> Hello {
    match serde_json::from_str(text).unwrap() {
        FromClient::Hello(hello) => hello,
        other => panic!("not a hello: {other:?}"),
    }
}
