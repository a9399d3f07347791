//! Why someone goes into a pod, in their own words.

use serde::{Deserialize, Serialize};

/// The request header that gives one, as percent-encoded UTF-8.
pub const HEADER: &str = "x-porthole-reason";
/// What comes before one in `/clusters/<name>/reason/<text>/…`, for a client that can set no header.
pub const SEGMENT: &str = "reason";
/// The most characters in one.
pub const MAX_LENGTH: usize = 200;

/// That a cluster requires one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Requirement {
    /// A regular expression that must match in it.
    pub pattern: Option<String>,
    /// What the operator wants, in words.
    pub hint: Option<String>,
}

/// What is posted to `/api/clusters/<name>/reason` to learn if it would do, and the reply if so.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stated {
    /// The text.
    pub reason: String,
}
