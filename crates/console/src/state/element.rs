//! A console in another site's page, and what it tells that page.

use super::Console;
use crate::pane::{Pane, PaneId, Phase, Spec};
use crate::route::Route;

/// What an element's attributes ask for, and how often that has been done.
#[derive(Default)]
pub struct Element {
    pub(crate) is_bare: bool,
    pub(crate) command: Option<String>,
    pub(crate) start: String,
    /// The clusters that have been signed in to since the page loaded.
    pub(crate) signed_in: Vec<String>,
}

impl Element {
    /// One that `is_bare` shows only a terminal or a log. Its terminals run
    /// `command` in place of a shell, and `start` is the fragment to show.
    pub fn new(is_bare: bool, command: Option<String>, start: String) -> Self {
        Self {
            is_bare,
            command,
            start,
            signed_in: Vec::new(),
        }
    }
}

/// How a console stands, for its element to turn into events.
pub struct Report {
    /// The cluster on show, if a token is wanted for it.
    pub wants_token: Option<String>,
    /// Whether it shows no terminal and no tool.
    pub is_empty: bool,
    pub accounts: Vec<AccountReport>,
    pub panes: Vec<PaneReport>,
}

pub struct AccountReport {
    pub cluster: String,
    pub expires: Option<i64>,
    pub is_rejected: bool,
    pub is_shown: bool,
}

pub struct PaneReport {
    pub id: PaneId,
    pub state: &'static str,
    pub spec: Spec,
    pub exit_code: Option<i64>,
    pub is_shown: bool,
}

impl Console {
    pub fn report(&self) -> Report {
        let (cluster, current) = (self.cluster(), self.account().map(|it| it.id));
        let wanting =
            cluster.filter(|it| current.is_none() && self.joins.error(&it.name).is_none());
        let accounts = self.accounts.iter().map(|account| AccountReport {
            cluster: account.cluster.name.clone(),
            expires: account.expires(),
            is_rejected: account.is_rejected(),
            is_shown: current == Some(account.id),
        });
        let report = |pane: &Pane| PaneReport {
            id: pane.id,
            state: self.status_of(pane).name,
            spec: pane.spec.clone(),
            exit_code: match pane.phase {
                Phase::Exited(code) => code,
                _ => None,
            },
            is_shown: self.pane().is_some_and(|shown| shown.id == pane.id),
        };
        Report {
            wants_token: wanting.map(|cluster| cluster.name.clone()),
            is_empty: cluster.is_some()
                && wanting.is_none()
                && matches!(self.route, Route::Pods { .. }),
            accounts: accounts.collect(),
            panes: self.workspace.panes().map(report).collect(),
        }
    }
}
