//! The gateway's own HTTP routes, with their requests and replies.

pub mod debug;
pub mod ownership;
pub mod previews;
pub mod reason;
pub mod recordings;
pub mod sessions;
pub mod sign_in;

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

/// The route at which posting a [`Trade`] gives a [`Handle`].
pub const HANDLES_PATH: &str = "/api/handles";

/// What a handle starts with. It travels wherever its token would.
pub const HANDLE_PREFIX: &str = "porthole-handle.";

/// The longest token that the page puts in a header. It trades a longer one
/// for a handle, since many proxies allow all headers together only 8 KiB.
pub const MAX_HEADER_TOKEN: usize = 4096;

/// A token to trade for a handle.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trade {
    /// The one cluster that the handle will reach.
    pub cluster: String,
    /// The token.
    pub token: String,
}

/// A short stand-in for a token, and as secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct Handle {
    /// Its text, which starts with [`HANDLE_PREFIX`].
    pub handle: String,
}

/// The reply of `/api/clusters/<name>/health`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Health {
    /// Whether the API server answers, if only to refuse.
    pub reachable: bool,
}

/// The reply of `/config.json`, which tells the page what it can reach. The
/// gateway makes it; a static site has it as a file.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SiteConfig {
    /// Whether a gateway serves the page. Without one it is in direct mode.
    pub gateway: bool,
    /// Whether tokens may be taken on an origin that is neither HTTPS nor loopback.
    #[serde(rename = "allowPlainHttp", skip_serializing_if = "std::ops::Not::not")]
    pub allow_plain_http: bool,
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
    /// The namespaces to offer someone who cannot list them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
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
    /// Whether its shells and commands are recorded.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub recorded: bool,
    /// The names of the features that the operator has turned off.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub disabled: Vec<String>,
    /// Whether its shells may run under a keeper. Direct mode does not say.
    #[serde(rename = "durableShells", skip_serializing_if = "Option::is_none")]
    pub durable_shells: Option<DurableShells>,
    /// Set if nothing starts in its pods without a reason.
    #[serde(rename = "requireReason", skip_serializing_if = "Option::is_none")]
    pub require_reason: Option<reason::Requirement>,
}

/// Whether shells may run under a keeper.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DurableShells {
    /// None does.
    Off,
    /// Those do whose users ask for it.
    #[default]
    Offered,
    /// All do that can.
    Always,
}

/// What the operator can turn off in a cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Feature {
    /// Listing, downloading and uploading files.
    Files,
    /// Letting guests watch a shell.
    Sharing,
    /// Opening a pod's port.
    Previews,
    /// A Kubernetes client's port-forward.
    PortForward,
    /// Adding a debug container.
    DebugContainers,
    /// Running one command in many pods.
    RunOnMany,
    /// Opening a shell in a copy of a pod.
    PodCopies,
}

impl Feature {
    /// Every one.
    pub const ALL: [Self; 7] = [
        Self::Files,
        Self::Sharing,
        Self::Previews,
        Self::PortForward,
        Self::DebugContainers,
        Self::RunOnMany,
        Self::PodCopies,
    ];

    /// Its name in the configuration.
    pub fn name(self) -> &'static str {
        match self {
            Self::Files => "files",
            Self::Sharing => "sharing",
            Self::Previews => "previews",
            Self::PortForward => "port-forward",
            Self::DebugContainers => "debug-containers",
            Self::RunOnMany => "run-on-many",
            Self::PodCopies => "pod-copies",
        }
    }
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

    /// Why `feature` cannot be used here, if it is turned off.
    pub fn why_not(&self, feature: Feature) -> Option<String> {
        let is_off = self.disabled.iter().any(|name| name == feature.name());
        is_off.then(|| {
            let (what, cluster) = (feature.name().replace('-', " "), self.title());
            format!("The gateway's operator has turned off {what} for {cluster}.")
        })
    }
}
