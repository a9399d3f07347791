//! Bringing the secret that owns someone's shells to another browser. These
//! types hold secrets, so none has `Debug`.

use serde::{Deserialize, Serialize};

/// The route at which posting a [`Call`], with a token, gives a [`Reply`].
pub const PATH: &str = "/api/ownership";

/// How long a one-time code lasts, in seconds.
pub const CODE_LIFE: u32 = 300;

/// A request about the caller's shells in one cluster.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    /// The cluster that judges the token.
    pub cluster: String,
    /// What is wanted.
    pub action: Action,
}

/// What a [`Call`] asks for.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// The secret of the person whom the trusted proxy has signed in.
    Find,
    /// A one-time code for this secret.
    Offer(String),
    /// The secret that this code stands for.
    Redeem(String),
}

/// The answer to a [`Call`].
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    /// The secret or the code, if there is one for this caller.
    pub text: Option<String>,
}
