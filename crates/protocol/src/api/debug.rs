//! The other ways into a container: a debug container, a copy of its pod, an attach, and its node.

use serde::{Deserialize, Serialize};

use crate::launch::Attach;
use crate::target::Target;

/// Where a [`Question`] is posted, for a [`Plan`].
pub const PATH: &str = "/api/debug";

/// What can be done about a container?
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    /// The container, or its pod for the default one.
    pub target: Target,
    /// A debug container to add first. Without it, nothing is changed.
    pub add: Option<Wish>,
}

/// The debug container that the user asks for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wish {
    /// One of the operator's images.
    pub image: String,
    /// A user id in place of the container's.
    pub user: Option<u32>,
}

/// Each way into one container.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// The container's name.
    pub container: String,
    /// Debug containers.
    pub debug: DebugOffer,
    /// A shell in a copy of its pod.
    pub copy: Terms,
    /// Whether it keeps stopping or has stopped, so that a copy is the way to try first.
    pub is_down: bool,
    /// Joining its first process.
    pub attach: AttachOffer,
    /// A shell on its node.
    pub node: NodeOffer,
}

/// Whether a way is open.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// Why it is not.
    pub obstacle: Option<String>,
    /// What the user should know first.
    pub notes: Vec<String>,
}

/// The debug containers that there are, and that could be added.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DebugOffer {
    /// Whether one can be added.
    #[serde(flatten)]
    pub terms: Terms,
    /// The images to choose from.
    pub images: Vec<String>,
    /// Those that the container has.
    pub containers: Vec<DebugContainer>,
    /// The name of the one that meets the question's wish.
    pub added: Option<String>,
    /// The folder in which they see the container's files, if that is known.
    pub root: Option<String>,
}

/// One debug container.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DebugContainer {
    /// Its name.
    pub name: String,
    /// Its image.
    pub image: String,
    /// How far it has come.
    pub state: Progress,
    /// The same in words.
    pub detail: String,
}

/// How far a container has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Progress {
    /// It is on its way.
    Starting,
    /// The node keeps trying, and failing.
    Stuck,
    /// It runs.
    Running,
    /// It will not run again.
    Ended,
}

/// Attaching to a container.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttachOffer {
    /// Whether that can be done.
    #[serde(flatten)]
    pub terms: Terms,
    /// The streams to ask for.
    pub how: Attach,
}

/// A shell on a container's node.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeOffer {
    /// Whether one can be opened.
    #[serde(flatten)]
    pub terms: Terms,
    /// The node, once the pod has one.
    pub name: Option<String>,
    /// The namespace of the helper pod.
    pub namespace: String,
}
