//! The list at `/api/clusters/<name>/recordings`.

use serde::{Deserialize, Serialize};

/// The list's query. A filter that is empty is none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Query {
    /// Only this namespace's.
    pub namespace: String,
    /// Text in the user's name, or their key in the audit log.
    pub user: String,
    /// Text in the name of the pod, or of a node shell's node.
    pub pod: String,
    /// Text in the reason.
    pub reason: String,
    /// Only the parts of the durable shell with this mark.
    pub durable: String,
    /// Only those that began at this time or later.
    pub since: String,
    /// Only those that began before this time.
    pub until: String,
    /// With any value, only the caller's own.
    pub mine: Option<String>,
    /// The last page's `next`.
    pub before: Option<String>,
}

/// One page, the newest first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    /// What the caller may read.
    pub recordings: Vec<Row>,
    /// Where they are an auditor.
    pub audits: Option<Scope>,
    /// The namespaces that they were found to audit, unless that is all.
    pub namespaces: Vec<String>,
    /// Where the next page starts, if there may be one.
    pub next: Option<String>,
}

/// How far an auditor's right reaches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    /// The whole cluster.
    Cluster,
    /// Some namespaces.
    Namespace,
}

/// One recording.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// Its id.
    pub id: String,
    /// When it began, in seconds since the Unix epoch.
    pub started: u64,
    /// What it ran, unless that was the best shell or an attach.
    pub command: Option<String>,
    /// Whose it is, and where it ran.
    #[serde(flatten)]
    pub about: About,
    /// How it ended, unless it still runs or its gateway was killed.
    pub end: Option<Ending>,
}

/// What a recording's header has under `porthole`. This is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    /// Its action in the audit log.
    pub action: String,
    /// The user, if the API server gave a name.
    pub user: Option<String>,
    /// The cluster.
    pub cluster: String,
    /// The namespace.
    pub namespace: String,
    /// The pod.
    pub pod: String,
    /// The container.
    pub container: Option<String>,
    /// A node shell's node.
    pub node: Option<String>,
    /// Whether input was recorded too.
    pub input: bool,
    /// A durable shell's mark. Each gateway that holds the shell records a part with this same one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub durable: Option<String>,
    /// The reason that its user gave.
    pub reason: Option<String>,
}

/// A recording's `end.json`. This is a stored format.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    /// How long it lasted.
    pub seconds: u64,
    /// Whether the store took all of it.
    pub whole: bool,
}
