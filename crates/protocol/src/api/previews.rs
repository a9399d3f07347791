//! Previews of pods' ports. Each call does one thing, and gets back all of its
//! sign-in's previews.

use serde::{Deserialize, Serialize};

/// Where a [`Call`] is posted.
pub const PATH: &str = "/api/previews";

/// One request. It holds a secret, so it has no `Debug`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    /// The cluster's name.
    pub cluster: String,
    /// The sign-in's secret, as in a session socket's hello.
    pub secret: String,
    /// What to do.
    #[serde(flatten)]
    pub action: Action,
}

/// What a call does.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub enum Action {
    /// Nothing.
    List,
    /// Open a port, unless it is open, and visit it.
    Open(Port),
    /// Get an address that admits one browser, once.
    Visit {
        /// The preview.
        id: String,
    },
    /// End a preview, or forget one that has ended.
    Close {
        /// The preview.
        id: String,
    },
    /// Make a key for programs other than the browser.
    AddKey {
        /// The preview.
        id: String,
        /// How long the key lasts.
        seconds: u64,
    },
    /// End a key.
    RevokeKey {
        /// The preview.
        id: String,
        /// The key's id.
        key: String,
    },
}

impl Action {
    /// The id of the preview that it is about.
    pub fn preview(&self) -> Option<&str> {
        match self {
            Self::List | Self::Open(_) => None,
            Self::Visit { id }
            | Self::Close { id }
            | Self::AddKey { id, .. }
            | Self::RevokeKey { id, .. } => Some(id),
        }
    }
}

/// A port of a pod.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Port {
    /// The pod's namespace.
    pub namespace: String,
    /// The pod.
    pub pod: String,
    /// The port's number.
    pub port: u16,
}

/// The reply to every call. It may hold a secret, so it has no `Debug`.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reply {
    /// Why this console can have no previews, if it cannot.
    pub off: Option<String>,
    /// The address that `open` or `visit` asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub visit: Option<String>,
    /// The key that `add-key` made. It cannot be shown again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The sign-in's previews, the open ones first.
    pub previews: Vec<Preview>,
    /// How long an unused preview is kept.
    pub idle_seconds: u64,
    /// The longest life of a key.
    pub key_seconds: u64,
}

/// One preview, as its owner sees it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preview {
    /// Its id.
    pub id: String,
    /// Its own origin.
    pub origin: String,
    /// What it shows.
    #[serde(flatten)]
    pub port: Port,
    /// Its keys.
    pub keys: Vec<Key>,
    /// Why it ended, if it has.
    pub ended: Option<String>,
}

/// What may be shown of a key.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key {
    /// Its public name, which is also how it begins.
    pub id: String,
    /// How long it has left.
    pub seconds: u64,
}
