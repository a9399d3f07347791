//! The reason that a user has given for going into a cluster's pods.

use serde::{Deserialize, Serialize};

/// How long one is used without asking again, in seconds.
pub const REMEMBERED: i64 = 3600;

/// An account's last reason. What is already open goes on with it, however old it is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    pub text: String,
    /// When it has to be confirmed, in seconds since the Unix epoch.
    pub until: i64,
}

/// Something about an account's reason.
#[derive(Clone)]
pub enum ReasonMessage {
    /// The user gives this one.
    Typed(String),
    /// Answers `Effect::CheckReason`, with the reason as the gateway takes it, or its refusal.
    Checked(Result<String, String>),
}
