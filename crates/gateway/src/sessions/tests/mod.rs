//! The gateway's state machines, with no sockets and in virtual time.

mod delivery;
mod timers;
mod viewing;

use std::sync::Arc;

use clap::{Args, Command, FromArgMatches};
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

fn registry(flags: &[&str]) -> Arc<Registry> {
    let command = Limits::augment_args(Command::new("serve").no_binary_name(true));
    let limits = Limits::from_arg_matches(&command.get_matches_from(flags));
    Arc::new(Registry::new(limits.unwrap()))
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
