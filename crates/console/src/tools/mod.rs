//! The state of the pod list, logs, transfers and the other tools.
//!
//! A [`Tool`] is told what happened by a [`ToolMessage`], and answers with
//! [`ToolEffect`]s. Whatever takes time runs as a [`Job`]. A job that was cancelled
//! or started anew says no more, so a late answer cannot replace a newer one.

pub mod access;
pub mod debug;
pub mod dropped;
mod effect;
pub mod files;
pub mod logs;
pub mod namespaces;
pub mod overview;
pub mod pods;
pub mod ports;
mod request;
pub mod run;
pub mod steps;
#[cfg(test)]
pub(crate) mod testing;
pub mod transfers;
pub mod why;

use std::convert::Infallible;
use std::rc::Rc;

use porthole_diagnosis::Diagnosis;
use porthole_protocol::operation::Event;

pub use self::effect::{FileId, Job, PageEffect, ToolEffect, Work};
pub use self::request::{Reply, Request, parse};

/// The state of one tool's page.
pub trait Tool {
    /// What the user can do there.
    type Input;

    fn update(&mut self, message: ToolMessage<Self::Input>) -> Vec<ToolEffect>;
}

/// Something that happened to a tool.
pub enum ToolMessage<Input> {
    /// Its page was opened. This comes first.
    Opened,
    /// Its page came on show, or was hidden. It starts hidden.
    Shown(bool),
    /// The sign-in has a new token.
    Renewed,
    Input(Input),
    /// The end of a [`Work::Request`] or a [`Work::Stream`].
    Replied(Job, Reply),
    /// More of a [`Work::Stream`].
    Received(Job, Vec<u8>),
    /// From a [`Work::Operation`] or a [`Work::Upload`].
    Reported(Job, Event),
    /// The end of an [`ToolEffect::SendPiece`]: whether the file could be read.
    PieceSent(Job, bool),
    /// The end of a [`Work::Wait`].
    Elapsed(Job),
    /// The end of a [`Work::Diagnose`].
    Diagnosed(Job, Rc<Diagnosis>),
    /// What was [streamed](Self::is_streamed) lately is about to be drawn.
    Flush,
}

impl<Input> ToolMessage<Input> {
    /// Whether it can come too often to be drawn each time. A
    /// [`Flush`](Self::Flush) then follows, for all that came close together.
    pub fn is_streamed(&self) -> bool {
        matches!(
            self,
            Self::Received(..)
                | Self::PieceSent(..)
                | Self::Reported(_, Event::Lines(..) | Event::Progress(..) | Event::Ran(..))
        )
    }
}

impl ToolMessage<Infallible> {
    /// A message that is no input, as one for any tool.
    pub fn for_tool<Input>(self) -> ToolMessage<Input> {
        match self {
            Self::Opened => ToolMessage::Opened,
            Self::Shown(shown) => ToolMessage::Shown(shown),
            Self::Renewed => ToolMessage::Renewed,
            Self::Replied(job, reply) => ToolMessage::Replied(job, reply),
            Self::Received(job, bytes) => ToolMessage::Received(job, bytes),
            Self::Reported(job, event) => ToolMessage::Reported(job, event),
            Self::PieceSent(job, readable) => ToolMessage::PieceSent(job, readable),
            Self::Elapsed(job) => ToolMessage::Elapsed(job),
            Self::Diagnosed(job, diagnosis) => ToolMessage::Diagnosed(job, diagnosis),
            Self::Flush => ToolMessage::Flush,
        }
    }
}
