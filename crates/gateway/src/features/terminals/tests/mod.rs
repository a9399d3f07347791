//! Sockets and shells together, with no network and in virtual time.

mod delivery;
mod durable;
mod timers;

use std::sync::Arc;

use porthole_access::{Access, Caller, Identity};
use porthole_basics::ids::digest;

use porthole_protocol::channel::Size;
use porthole_protocol::session::{FromClient, Hello};
use porthole_protocol::target::Target;
use porthole_protocol::token::BearerToken;

use super::Terminals;
use super::streams::Streams;
use crate::services::Services;
use crate::settings::Limits;

const SIZE: Size = Size { cols: 80, rows: 24 };

fn terminals(buffer: usize) -> Arc<Terminals> {
    let settings = crate::tests::settings();
    let limits = Limits {
        buffer,
        ..settings.sessions
    };
    let clusters = crate::tests::clusters("http://127.0.0.1:1".into());
    let services = Services {
        access: Access::new(clusters, limits.recheck),
        audit: Default::default(),
        lifecycle: Default::default(),
        cpus: Default::default(),
        register: Default::default(),
    };
    Terminals::new(&Arc::new(services), limits, settings.debug)
}

fn target() -> Target {
    Target {
        cluster: "c".into(),
        namespace: "n".into(),
        pod: "p".into(),
        container: None,
    }
}

/// The streams of a socket whose token the cluster has accepted.
fn streams(terminals: &Arc<Terminals>, hello: &Hello, token: &str) -> Streams {
    let (access, caller) = (
        &terminals.services.access,
        Caller::new(BearerToken::new(token).unwrap()),
    );
    let identity = Identity {
        name: Some("ann".into()),
        key: digest("ann"),
    };
    let grant = access.join(
        access.clusters.get("c").unwrap(),
        identity,
        digest(&hello.secret),
        &caller,
    );
    Streams::new(terminals, hello, grant).unwrap()
}

fn hello_in(text: &str) -> Hello {
    match serde_json::from_str(text).unwrap() {
        FromClient::Hello(hello) => hello,
        other => panic!("not a hello: {other:?}"),
    }
}
