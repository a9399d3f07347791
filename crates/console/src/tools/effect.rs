//! What a tool asks to have done.

use porthole_diagnosis::Action;
use porthole_protocol::failure::Failure;
use porthole_protocol::launch::Program;
use porthole_protocol::operation::Operation;
use porthole_protocol::target::Target;

use super::request::Request;
use crate::effect::History;
use crate::kept_runs::KeptRun;
use crate::pane::Spec;
use crate::route::{Query, Route, ToolRoute};

/// A tool's own number for some [`Work`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Job(pub u32);

/// A file on the user's machine, which only the browser can read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FileId(pub u32);

#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub enum ToolEffect {
    /// Starts work, in place of whatever the job was doing.
    Start(Job, Work),
    Cancel(Job),
    /// Has an operation stop, and still hears what it reports.
    Interrupt(Job),
    /// Has the browser save a file of this name and text.
    Save(String, String),
    /// Reads a [`Work::Upload`]'s file at this offset, and sends this many bytes.
    SendPiece(Job, u64, usize),
    /// The file will not be read again.
    Release(FileId),
    /// Has the browser download one of the site's paths.
    Download(String),
    /// Opens an address in a new browser tab.
    Visit(String),
    Page(PageEffect),
}

/// Something that takes time, done as the signed-in user.
#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub enum Work {
    Request(Request),
    /// A request whose reply is read as it comes.
    Stream(Request),
    Operation(Target, Operation),
    /// An operation that is sent a file.
    Upload(Target, Operation, FileId),
    /// An operation that is sent these bytes at once. They must fit in its window.
    Write(Target, Operation, Vec<u8>),
    /// This many milliseconds.
    Wait(u32),
    Diagnose(Failure, Action, Target),
}

/// What a tool asks of the console around it.
#[derive(Debug, Clone, PartialEq)]
pub enum PageEffect {
    OpenTerminal(Target, Program),
    /// Opens a shell in place of a tool's tab.
    OpenInPlaceOf(ToolRoute, Target),
    /// The same for several, in a grid.
    OpenGrid(ToolRoute, Vec<Spec>),
    Go(Route),
    GoInstead(Route),
    /// Puts what the tool at this route shows in its link.
    SetQuery(Route, Query, History),
    Notify(String),
    /// Keeps the record of a command across reloads, in place of any older one of that run.
    KeepRun(KeptRun),
    /// The sign-in has a preview, which must end when it does.
    PreviewOpened,
}

impl Job {
    pub(super) fn request(self, request: Request) -> ToolEffect {
        ToolEffect::Start(self, Work::Request(request))
    }

    pub(super) fn operate(self, target: &Target, operation: Operation) -> ToolEffect {
        ToolEffect::Start(self, Work::Operation(target.clone(), operation))
    }

    pub(super) fn wait(self, milliseconds: u32) -> ToolEffect {
        ToolEffect::Start(self, Work::Wait(milliseconds))
    }

    pub(super) fn diagnose(self, failure: Failure, action: Action, target: &Target) -> ToolEffect {
        ToolEffect::Start(self, Work::Diagnose(failure, action, target.clone()))
    }

    pub(super) fn cancel(self) -> ToolEffect {
        ToolEffect::Cancel(self)
    }
}
