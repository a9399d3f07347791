//! What a terminal runs, and how that ended.

use serde::{Deserialize, Serialize};

use crate::failure::Failure;

mod attach;

pub use attach::Attach;

/// What to run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Program {
    /// A command line as a person types it. Without one, the best shell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Whether the pod is known to run on Windows.
    pub windows: bool,
    /// Run nothing, and join the container's first process. Only sessions can.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attach: Option<Attach>,
    /// Run on this node, through a helper pod. Only sessions can.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// Run under a keeper in the container, and so outlive every hop before it. Only sessions can.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub durable: bool,
    /// Why its user starts it. Only sessions have one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Run in a copy of this pod, where the target's container only sleeps. Only sessions can.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy: Option<String>,
}

/// How the name of a pod's copy starts.
pub const COPY_STEM: &str = "porthole-copy";

impl Program {
    /// Whether it is a plain exec, which leaves a process that has to be hung up.
    pub fn is_exec(&self) -> bool {
        self.attach.is_none() && !self.has_own_pod()
    }

    /// Whether it runs in a pod that is made for it, and ends with it.
    pub fn has_own_pod(&self) -> bool {
        self.own_pod_stem().is_some()
    }

    /// How the name of that pod starts. A hyphen and random digits follow.
    pub fn own_pod_stem(&self) -> Option<&'static str> {
        match (&self.node, &self.copy) {
            (Some(_), _) => Some("porthole-node"),
            (_, Some(_)) => Some(COPY_STEM),
            _ => None,
        }
    }
}

/// How a terminal's process ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum End {
    /// It exited with this code.
    Exited(i64),
    /// The server reported success, but nothing tells that from a dead node.
    Unconfirmed,
    /// It did not start, or its end was not seen.
    Failed(Failure),
}

/// Whether a runtime's error says that the program to run does not exist.
pub fn is_missing_program(error: &str) -> bool {
    let error = error.to_ascii_lowercase();
    let has = |words: &str| error.contains(words);
    let missing = has("not found") || has("no such file or directory");
    (missing && (has("executable file") || has("exec: \"") || has("exec: \\\"")))
        || (has("hcs") && has("cannot find the file"))
}
