//! What an operator decides. Each field is the value of a flag, and
//! `docs/reference/configuration.md` says what that means.

mod origin;
mod previews;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use http::HeaderName;
use ipnet::IpNet;
pub use porthole_access::connections::Settings as AdmissionSettings;
pub use porthole_audit::Settings as AuditSettings;
pub use porthole_audit::recording::{
    Mode as RecordingMode, Place as StoreLocation, Settings as RecordingSettings,
};

pub use origin::Origin;
pub use previews::{Domain, Settings as PreviewSettings, Site};

/// All of a gateway's settings but its clusters and sign-ins.
#[derive(Debug)]
pub struct Settings {
    pub listen: SocketAddr,
    pub metrics_listen: Option<SocketAddr>,
    /// Such as `/a/b`, or empty for the root.
    pub base_path: String,
    pub allow_origin: Vec<Origin>,
    pub allow_plain_http: bool,
    pub tls_cert: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub relay_ping: Duration,
    pub forwarding: ForwardingSettings,
    pub admission: AdmissionSettings,
    pub sessions: Limits,
    pub audit: AuditSettings,
    pub recordings: RecordingSettings,
    pub debug: DebugSettings,
    pub previews: PreviewSettings,
    pub replicas: ReplicaSettings,
}

/// Which proxies are believed.
#[derive(Debug)]
pub struct ForwardingSettings {
    pub forwarded_from: Vec<IpNet>,
    pub forwarded_header: HeaderName,
}

/// What the operator allows.
#[derive(Debug, Clone)]
pub struct DebugSettings {
    pub debug_image: Vec<String>,
    pub node_shell_image: Option<String>,
    pub node_shell_namespace: Option<String>,
    pub node_shell_limit: Duration,
}

/// How replicas find and trust each other, and how one stops.
#[derive(Debug)]
pub struct ReplicaSettings {
    pub peer_listen: Option<SocketAddr>,
    pub peers: Vec<String>,
    pub peer_cert: Option<PathBuf>,
    pub peer_key: Option<PathBuf>,
    pub peer_ca: Option<PathBuf>,
    pub drain: Duration,
}

/// The limits and timers of sessions.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub max_sessions: usize,
    pub max_sessions_per_user: usize,
    pub max_guests: usize,
    pub buffer: usize,
    pub max_frame: usize,
    pub grace: Duration,
    pub idle: Duration,
    pub lock_grace: Duration,
    pub max_age: Option<Duration>,
    pub expiry_warning: Duration,
    pub recheck: Duration,
    pub heartbeat: Duration,
    pub keep_alive: Duration,
}
