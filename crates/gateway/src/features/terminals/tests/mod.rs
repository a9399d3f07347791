//! Sockets and shells together, with no network and in virtual time.

mod delivery;
mod timers;

use std::sync::Arc;
use std::time::Duration;

use porthole_access::{Access, Caller, Clusters, Identity};
use porthole_basics::ids::digest;
use porthole_cluster::{Cluster, Mode};
use porthole_protocol::api::ClusterInfo;
use porthole_protocol::channel::Size;
use porthole_protocol::session::{FromClient, Hello};
use porthole_protocol::target::Target;
use porthole_protocol::token::BearerToken;

use super::Terminals;
use super::streams::Streams;
use crate::services::Services;
use crate::settings::{DebugSettings, Limits};

const SIZE: Size = Size { cols: 80, rows: 24 };

fn terminals(buffer: usize) -> Arc<Terminals> {
    let limits = Limits {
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
    };
    let (mut clusters, name) = (Clusters::default(), "c".into());
    let entry = kube::config::Cluster {
        server: Some("http://127.0.0.1:1".into()),
        ..Default::default()
    };
    clusters.add(
        ClusterInfo {
            name,
            ..Default::default()
        },
        Cluster::new("c", &entry, Mode::Passthrough),
    );
    let services = Services {
        access: Access::new(clusters, limits.recheck),
        audit: Default::default(),
        lifecycle: Default::default(),
    };
    let node_shells = DebugSettings {
        debug_image: Vec::new(),
        node_shell_image: None,
        node_shell_namespace: None,
        node_shell_limit: Duration::ZERO,
    };
    Terminals::new(&Arc::new(services), limits, node_shells)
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
