//! A console in another site's page, and what it tells that page.

use porthole_protocol::target::Target;

use super::Console;
use crate::account::{AccountId, AccountState};
use crate::direct::Standing;
use crate::pane::{Pane, PaneId, Phase};
use crate::route::Route;
use crate::storage::Key;

/// What an element's attributes ask for, and how often that has been done.
#[derive(Default)]
pub struct Element {
    pub(crate) is_bare: bool,
    pub(crate) command: Option<String>,
    /// Whether its page asks for durable shells.
    pub is_durable: bool,
    /// The reason that its page gives, until the gateway refuses that.
    pub(crate) reason: Option<String>,
    pub(crate) start: String,
    /// The clusters that have been signed in to since the page loaded.
    pub(crate) signed_in: Vec<String>,
    /// Once it has been closed, the accounts that are still signing out.
    pub(crate) closing: Option<Vec<AccountId>>,
    /// Those whose sign-out has not reached the gateway, or has left a shell.
    pub(crate) unended: Vec<AccountId>,
}

impl Element {
    /// One that `is_bare` shows only a terminal or a log. Its terminals run
    /// `command` in place of a shell, and `start` is the fragment to show.
    pub fn new(is_bare: bool, command: Option<String>, start: String) -> Self {
        Self {
            is_bare,
            command,
            start,
            ..Self::default()
        }
    }

    /// The same, with the reason for all that it starts.
    pub fn for_reason(self, reason: Option<String>) -> Self {
        Self { reason, ..self }
    }
}

/// How a console stands, for its element to turn into events.
#[derive(Default)]
pub struct Report {
    /// The cluster that a token is wanted for.
    pub wants_token: Option<String>,
    /// Whether it shows no terminal and no tool.
    pub is_empty: bool,
    /// Whether it has been closed, and has done what it can to hang up.
    pub is_closed: bool,
    /// While it closes, whether a shell may be left.
    pub may_remain: Option<bool>,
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
    pub target: Target,
    /// Whether its process was started before it was last connecting.
    pub resumes: bool,
    pub exit_code: Option<i64>,
    pub is_shown: bool,
}

impl Console {
    pub fn report(&self) -> Report {
        if let Some(element) = self.element.as_ref().filter(|it| it.closing.is_some()) {
            return self.closing_report(element);
        }
        let (cluster, current) = (self.cluster(), self.account().map(|it| it.id));
        let wanting =
            cluster.filter(|it| current.is_none() && self.joins.error(&it.name).is_none());
        let accounts = self.accounts.iter().map(|account| AccountReport {
            cluster: account.cluster.name.clone(),
            expires: self.renewal_of(account),
            is_rejected: account.is_rejected(),
            is_shown: current == Some(account.id),
        });
        let report = |pane: &Pane| PaneReport {
            id: pane.id,
            state: self.status_of(pane).name,
            target: pane.spec.target.clone(),
            resumes: pane.spec.session.is_some() || !pane.is_running(),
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
            is_closed: false,
            may_remain: None,
            accounts: accounts.collect(),
            panes: self.workspace.panes().map(report).collect(),
        }
    }

    /// It takes a token to hang up what an earlier instance has left.
    fn closing_report(&self, element: &Element) -> Report {
        let names = self.clusters.iter().map(|cluster| &cluster.name);
        let (failed, wanted): (Vec<_>, Vec<_>) = names
            .filter(|name| self.storage.text(Key::Secret(name)).is_some())
            .filter(|name| !element.signed_in.contains(name))
            .partition(|name| self.joins.error(name).is_some());
        let wanting = wanted.into_iter().next();
        let is_busy = element.closing.as_ref().is_some_and(|it| !it.is_empty())
            || (self.direct_shells.iter()).any(|it| it.standing == Standing::Ending);
        Report {
            wants_token: wanting.cloned(),
            is_closed: wanting.is_none() && !is_busy,
            may_remain: Some(!failed.is_empty() || !element.unended.is_empty()),
            ..Report::default()
        }
    }

    /// When its token expires, unless the next would cost it a shell: in direct mode an open
    /// one needs no token, and cannot be kept under one that does not say whose it is.
    fn renewal_of(&self, account: &AccountState) -> Option<i64> {
        let is_live = |pane: &Pane| pane.account == account.id && pane.is_running();
        let is_nameless = !self.gateway && account.token().claims().subject.is_none();
        (account.expires()).filter(|_| !(is_nameless && self.workspace.panes().any(is_live)))
    }
}
