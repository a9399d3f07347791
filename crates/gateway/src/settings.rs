//! What an operator decides. Each field is the value of a flag, and
//! `docs/configuration.md` says what that means.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

pub use crate::admission::Settings as AdmissionSettings;
pub use crate::audit::Settings as AuditSettings;
pub use crate::debug::Settings as DebugSettings;
pub use crate::guard::Origin;
pub use crate::peers::Settings as ReplicaSettings;
pub use crate::preview::{Domain, Settings as PreviewSettings};
pub use crate::recording::{
    Mode as RecordingMode, Place as StoreLocation, Settings as RecordingSettings,
};
pub use crate::sessions::Limits;
pub use crate::source::Settings as SourceSettings;

/// All of a gateway's settings but its clusters and sign-ins.
#[derive(Debug)]
pub struct Settings {
    pub listen: SocketAddr,
    pub metrics_listen: Option<SocketAddr>,
    /// Such as `/a/b`, or empty for the root.
    pub base_path: String,
    pub allow_origin: Vec<Origin>,
    pub tls_cert: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub relay_ping: Duration,
    pub source: SourceSettings,
    pub admission: AdmissionSettings,
    pub sessions: Limits,
    pub audit: AuditSettings,
    pub recordings: RecordingSettings,
    pub debug: DebugSettings,
    pub previews: PreviewSettings,
    pub replicas: ReplicaSettings,
}
