//! What is open now, at `/api/clusters/<name>/sessions`.

use serde::{Deserialize, Serialize};

/// The list's query.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Query {
    /// Only this namespace's, or a refusal.
    pub namespace: Option<String>,
}

/// All that the caller may list, the oldest first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct List {
    /// What is open.
    pub sessions: Vec<OpenSession>,
    /// Whether the caller may list in every namespace.
    pub everywhere: bool,
    /// Whether every replica answered.
    pub complete: bool,
}

/// A way into a pod that is open.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenSession {
    /// Its id, which for a shell is the session protocol's.
    pub id: String,
    /// What it is.
    pub kind: Kind,
    /// Its user, if the API server gave a name.
    pub user: Option<String>,
    /// Their key in the audit log.
    pub user_key: Option<String>,
    /// The namespace.
    pub namespace: String,
    /// The pod.
    pub pod: String,
    /// The container, if one was named.
    pub container: Option<String>,
    /// A node shell's node.
    pub node: Option<String>,
    /// When it began, in seconds since the Unix epoch.
    pub started: i64,
    /// The reason that its user gave.
    pub reason: Option<String>,
    /// How it stands.
    #[serde(flatten)]
    pub state: State,
    /// Whether the caller may watch it.
    pub may_watch: bool,
    /// Whether the caller may end it.
    pub may_end: bool,
}

/// The kinds of those.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// A terminal that the gateway holds.
    #[default]
    Shell,
    /// A Kubernetes client's exec.
    Exec,
    /// A Kubernetes client's attach.
    Attach,
    /// A Kubernetes client's port-forward.
    PortForward,
    /// A pod's HTTP port.
    Preview,
}

/// What changes while something is open.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    /// Whether a shell runs anything, if that is known, or another kind has lately carried data.
    pub busy: Option<bool>,
    /// The ports that it has reached.
    pub ports: Vec<u16>,
    /// Whether it is a shell that its owner is not connected to.
    pub detached: bool,
    /// Whether it is a shell whose processes may run on with no link to them.
    pub cut_off: bool,
    /// Whether it is a shell under a keeper.
    pub durable: bool,
    /// The names of those who watch a shell.
    pub guests: Vec<String>,
    /// The name of the guest who has its keyboard.
    pub typist: Option<String>,
}

/// The query of a `DELETE`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Farewell {
    /// What its user is told.
    pub message: Option<String>,
}

/// The reply to a `DELETE`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ended {
    /// Why a process may still run, unless none was left.
    pub may_remain: Option<String>,
}

impl OpenSession {
    /// Its [`scope`].
    pub fn scope(&self) -> &str {
        scope(&self.namespace, self.node.as_deref())
    }
}

/// The namespace whose overseers may watch and end a session. A shell on a `node`
/// has none, so only the whole cluster's may.
pub fn scope<'a>(namespace: &'a str, node: Option<&str>) -> &'a str {
    node.map_or(namespace, |_| "")
}
