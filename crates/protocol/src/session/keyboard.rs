//! Who types into a shared session.

use serde::{Deserialize, Serialize};

/// What one stream is told of its session's keyboard.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keyboard {
    /// The name of the guest who has it, unless the owner has.
    pub typist: Option<String>,
    /// How this stream stands.
    pub you: Standing,
    /// The guests who ask for it, the first to ask first. Only the owner is told.
    pub asking: Vec<Asker>,
}

/// How one stream stands to the keyboard.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    /// It cannot have it.
    #[default]
    Watching,
    /// It may ask for it or, if it is the owner's, take it.
    MayAsk,
    /// It waits for the owner's answer.
    Asking,
    /// It has it.
    Typing,
}

/// A guest who asks for the keyboard.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Asker {
    /// The number to give it to them by.
    pub guest: u64,
    /// Their name, empty where the API server gives none.
    pub name: String,
}
