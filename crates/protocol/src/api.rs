//! The gateway's own HTTP routes.

use serde::{Deserialize, Serialize};

/// The request header that stands in for `Authorization` behind a proxy that
/// strips or overwrites that one.
pub const AUTHORIZATION_HEADER: &str = "x-porthole-authorization";

/// The route of a socket that needs no token and closes at once. It shows
/// whether WebSockets get through to the gateway at all.
pub const SOCKET_CHECK_PATH: &str = "/api/socket-check";

/// The route under which the page gets and renews tokens, by posting JSON to
/// `<name>/<step>`.
pub const SIGN_IN_PATH: &str = "/api/sign-in";

/// The name of local mode's sign-in.
pub const LOCAL_SIGN_IN: &str = "local";

/// A token that starts so is no secret. It asks the gateway to use the token
/// that its trusted proxy supplies.
pub const PROXY_TOKEN: &str = "porthole-proxy.";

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
    /// The name of the colour that marks it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub color: Option<String>,
    /// Where its tokens come from, if they are not just pasted for it alone.
    #[serde(rename = "signIn", skip_serializing_if = "Option::is_none")]
    pub sign_in: Option<SignInInfo>,
}

/// A source of tokens. Clusters that have the same one share its token.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SignInInfo {
    /// Its name in routes.
    pub name: String,
    /// How it gives tokens.
    pub kind: SignInKind,
    /// Its name for people.
    pub label: String,
    /// Where to go after signing out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sign_out_url: Option<String>,
}

/// How a sign-in gives tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SignInKind {
    /// The user pastes one.
    Token,
    /// The browser visits an OpenID Connect provider.
    Provider,
    /// A proxy before the gateway supplies one.
    Proxy,
    /// The gateway printed a link.
    Local,
}

impl ClusterInfo {
    /// The label, or else the name.
    pub fn title(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.name)
    }
}
