//! What an owner is told of a session.

use serde::{Deserialize, Serialize};

use crate::launch::{End, Program};
use crate::target::Target;

/// The most characters in a session's name.
pub const MAX_NAME: usize = 64;

/// A session: one that runs, is cut off, or has finished.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SessionInfo {
    /// The id to resume it by. A guest is not told.
    pub id: Option<String>,
    /// Where it runs.
    pub target: Target,
    /// What it was started with.
    pub program: Program,
    /// Who opened it, as the API server names them, if it does.
    pub owner: Option<String>,
    /// The key that lets guests watch, while it is shared.
    pub share: Option<String>,
    /// How long ago it was opened, in seconds.
    pub age_seconds: u32,
    /// While it is detached, the seconds left until it is hung up if it is idle
    /// then. Once it has ended, those until it is forgotten.
    pub detached: Option<u32>,
    /// The name that its owner gave it.
    pub name: Option<String>,
    /// What finds its processes in the container. It is no credential.
    pub mark: Option<String>,
    /// The folder of its keeper in the container, if it is durable. A guest is not told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keeper: Option<String>,
    /// What ran in it when the gateway last looked.
    pub work: Work,
    /// The seconds until it is ended even if it is busy, where the operator has set a limit.
    pub ends_seconds: Option<u32>,
    /// Why its output is over, once it is.
    pub end: Option<End>,
    /// What happened to its pod, if that explains the end.
    pub cause: Option<String>,
    /// Whether its processes may run on, with no link to them. They can still be ended.
    pub cut_off: bool,
}

/// What runs in a shell.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Work {
    /// Nobody can tell, so it counts as busy.
    #[default]
    Unknown,
    /// Only the shell itself, at its prompt.
    Idle,
    /// The start of this command line, which is the one in the foreground if any is.
    Running(String),
}

/// What an `inspect` asks for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inspection {
    /// The client's number for the request.
    pub request: u32,
    /// The ids of the sessions to look into first. Without it, all are.
    pub check: Option<Vec<String>>,
    /// Sessions that the client remembers as running. Any that no gateway holds,
    /// and whose processes are not gone, is listed under a new id: taken up if it
    /// is durable, and else as cut off.
    pub remembered: Vec<SessionInfo>,
}

/// The answer to an [`Inspection`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inspected {
    /// The number of the request.
    pub request: u32,
    /// Those that run, are cut off, or ended unseen, the oldest first.
    pub sessions: Vec<SessionInfo>,
    /// Whether every replica answered, and every durable shell could be looked for.
    pub complete: bool,
}

impl SessionInfo {
    /// Whether its processes may be running.
    pub fn may_run(&self) -> bool {
        self.end.is_none() || self.cut_off
    }
}

impl Work {
    /// Whether ending the shell could lose work.
    pub fn is_busy(&self) -> bool {
        *self != Self::Idle
    }
}
