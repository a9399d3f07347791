//! The gateway's own HTTP routes.

use serde::{Deserialize, Serialize};

/// The request header that stands in for `Authorization` behind a proxy that
/// strips or overwrites that one.
pub const AUTHORIZATION_HEADER: &str = "x-porthole-authorization";

/// The route of a socket that needs no token and closes at once. It shows
/// whether WebSockets get through to the gateway at all.
pub const SOCKET_CHECK_PATH: &str = "/api/socket-check";

/// The reply of `/config.json`, which tells the page what it can reach. The
/// gateway makes it; a static site has it as a file.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SiteConfig {
    /// Whether a gateway serves the page. Without one it is in direct mode.
    pub gateway: bool,
    /// The clusters, the default one first.
    pub clusters: Vec<ClusterInfo>,
}

/// What anyone may know of a cluster before signing in.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterInfo {
    /// Its name in routes and links.
    pub name: String,
    /// Its name for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The API server's address. Only direct mode has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The namespace to start in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// A sentence to show on every page of this cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
    /// Why it cannot be used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl ClusterInfo {
    /// The label, or else the name.
    pub fn title(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.name)
    }
}
