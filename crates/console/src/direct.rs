//! The shells of direct mode. One outlives its socket, with no gateway to look
//! after it, so the page keeps the mark by which a second exec can find it.

use porthole_protocol::session::{SessionInfo, Work};
use porthole_protocol::target::Target;
use porthole_shell::terminal::{Order, Report};
use serde::{Deserialize, Serialize};

use crate::account::{AccountId, AccountState};
use crate::pane::PaneId;
use crate::shells::{Known, ShellRow, Subject};

/// What finds a terminal's processes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marked {
    pub target: Target,
    pub mark: String,
    /// The shell that runs orders there, if the container has one.
    pub shell: Option<String>,
}

impl Marked {
    /// The command that carries out `order`.
    pub fn command(&self, order: Order) -> Option<Vec<String>> {
        // A frame's page keeps this for it, and must not name another program that way.
        let is_shell = |it: &&str| matches!(*it, "sh" | "/bin/sh" | "bash");
        let shell = self.shell.as_deref().filter(is_shell)?;
        Some(order.command(shell, &self.mark))
    }
}

/// Something that happened to one. Each is named by its mark.
#[derive(Clone)]
pub enum DirectMessage {
    /// This pane's socket has opened, so its process may run.
    Launched(PaneId, Marked),
    /// It has exited, or all was done to hang it up, or the user wants to hear no more of it.
    Forget(Vec<String>),
    /// The user asks to hang up these, which no pane has.
    HangUp(Vec<String>),
    /// Answers `Effect::GiveOrder`, if the container did.
    Reported(String, Order, Option<Report>),
}

/// A shell that may be running.
#[derive(Serialize, Deserialize)]
pub(crate) struct DirectShell {
    pub marked: Marked,
    pub server: Option<String>,
    /// Whose it is, as far as their token says.
    pub user: String,
    #[serde(skip)]
    pub standing: Standing,
    /// What the check before its pane's close has found, once that has answered.
    #[serde(skip)]
    pub work: Option<Work>,
}

#[derive(Default, PartialEq)]
pub(crate) enum Standing {
    InPane(PaneId),
    /// It is from before the page loaded.
    #[default]
    Unchecked,
    Checking,
    Left(Work),
    /// It is being hung up for good.
    Ending,
}

impl DirectShell {
    /// Its line in the question before a close. Its age is not known.
    pub fn row(&self, account: AccountId, now: i64) -> ShellRow {
        let info = SessionInfo {
            id: Some(self.marked.mark.clone()),
            target: self.marked.target.clone(),
            work: self.work.clone().unwrap_or(Work::Unknown),
            ..SessionInfo::default()
        };
        let known = Known::new(info, now, 0);
        ShellRow {
            times: String::new(),
            ..ShellRow::new(account, &known, true, self.work.is_some(), now)
        }
    }

    pub fn is_ended_by(&self, subject: &Subject) -> bool {
        match (&self.standing, subject) {
            (Standing::InPane(pane), Subject::Tiles(ids, _)) => ids.contains(pane),
            (Standing::InPane(_), Subject::SignOut) => true,
            _ => false,
        }
    }

    /// Whether ending it could lose work.
    pub fn is_busy(&self) -> bool {
        self.work != Some(Work::Idle)
    }

    pub fn is_of(&self, account: &AccountState) -> bool {
        self.marked.target.cluster == account.cluster.name
            && self.server == account.token().server
            && self.user == account.name()
    }
}

/// Why processes may remain after a hang-up that was answered with `report`, if they may.
pub fn remains(report: Option<&Report>) -> Option<String> {
    let unfinished = || Some("the hang-up command did not finish".to_owned());
    report.map_or_else(unfinished, Report::remains)
}
