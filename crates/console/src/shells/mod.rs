//! A user's shells, wherever they are open, and the question before one is ended.

mod list;
mod memory;
mod row;

use porthole_protocol::session::SessionInfo;

pub(crate) use self::list::{Known, ShellList, Watch};
pub(crate) use self::memory::{Remembered, owner_label, owner_of};
pub use self::row::ShellRow;
use crate::account::AccountId;
use crate::pane::PaneId;
use crate::route::ToolRoute;

/// All that a console knows of its shells.
#[derive(Default)]
pub struct Shells {
    /// One for each account, behind a gateway.
    pub(crate) lists: Vec<ShellList>,
    pub(crate) closings: Vec<Closing>,
    pub(crate) last_closing: u32,
    /// Whether the browser tab is out of sight, so that no one reads a list.
    pub is_hidden: bool,
}

/// What the user has asked to close.
#[derive(Clone, PartialEq)]
pub(crate) enum Subject {
    /// Terminals, and tools.
    Tiles(Vec<PaneId>, Vec<ToolRoute>),
    /// A shell that no pane here is on.
    Listed(AccountId, Box<SessionInfo>),
    SignOut,
}

/// A close that waits to hear what runs, or for the user's answer.
pub(crate) struct Closing {
    pub number: u32,
    pub subject: Subject,
    pub began: i64,
    /// The inspections that have no answer yet.
    pub awaited: Vec<(AccountId, u32)>,
    pub checks: u8,
    pub is_asked: bool,
    /// The ids of the busy shells that the user has agreed to end, once that was asked.
    pub agreed: Option<Vec<Option<String>>>,
}

/// The user's answer to a [`Question`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    End,
    /// Close, and leave the work running.
    Detach,
    Cancel,
}

/// What is asked before running work is ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Question {
    /// Tells it from the next.
    pub number: u32,
    pub title: &'static str,
    pub lead: &'static str,
    /// The shells that are busy, or may be.
    pub shells: Vec<ShellRow>,
    /// What would be lost besides, a sentence for each.
    pub losses: Vec<String>,
    /// The answers on offer with their labels, a harmless one first.
    pub answers: Vec<(Answer, &'static str)>,
}

impl Shells {
    pub(crate) fn of(&self, account: AccountId) -> Option<&ShellList> {
        self.lists.iter().find(|list| list.account == account)
    }

    pub(crate) fn of_mut(&mut self, account: AccountId) -> Option<&mut ShellList> {
        self.lists.iter_mut().find(|list| list.account == account)
    }

    /// The close that the user is being asked about.
    pub(crate) fn asked(&self) -> Option<&Closing> {
        self.closings.iter().find(|closing| closing.is_asked)
    }
}
