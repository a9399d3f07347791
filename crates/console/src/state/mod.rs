//! The state of one console: where the user is, who they are signed in as,
//! and their terminals. Views read it, and only `update` changes it.

mod element;
mod leftovers;
mod namespaces;
mod page;
mod shells;
mod tiles;
mod tokens;

use std::rc::Rc;

use porthole_protocol::api::ClusterInfo;

pub use self::element::{AccountReport, Element, PaneReport, Report};
pub use self::leftovers::Leftover;
pub use self::page::Page;
pub use self::tokens::{Remedy, TokenWarning};
use crate::account::{AccountId, AccountState, SocketStatus};
use crate::direct::DirectShell;
use crate::effect::Effect;
use crate::kept_runs::KeptRuns;
use crate::ownership::{Ending, Handover, Owners};
use crate::pane::{Dot, Pane, PaneId, Prompt, Status};
use crate::route::{Query, Route, ToolRoute};
use crate::settings::Settings;
use crate::shells::Shells;
use crate::sign_in::{Attempts, SharedToken};
use crate::storage::{Key, Storage};
use crate::workspace::Workspace;

/// A dialog over the page.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Overlay {
    Clusters,
    Palette,
    /// The palette, whose choice opens next to the current tile.
    PaletteBeside,
    /// The current tile's actions, with their top right corner here in the window.
    Menu(i32, i32),
    /// Asks for another reason.
    Reason,
    Settings,
    Shells,
    /// Asks for a new token for this cluster.
    Renew(String),
    /// Brings shells from one browser to another.
    Handover,
    /// Asks for a token that can end the shells which a sign-out left in this cluster.
    FinishSignOut(String),
}

/// How a cluster stands in the list of them all.
#[derive(Clone, PartialEq, Eq)]
pub struct ClusterCheck {
    pub cluster: Rc<ClusterInfo>,
    pub dot: Dot,
    pub words: &'static str,
}

/// What a sign-out waits for before it leaves for the provider's page.
#[derive(Default)]
pub(crate) struct SigningOut {
    pub accounts: Vec<AccountId>,
    pub revocations: usize,
    pub exit: Option<String>,
}

/// What a notice lasts no longer than.
#[derive(PartialEq)]
pub(crate) enum Cause {
    /// The page on which an action was refused.
    Page(Route),
    /// A tab that can take no further tile.
    FullTab,
    /// A sign-in that has failed, and has not since succeeded.
    SignIn,
}

/// One console.
#[derive(Default)]
pub struct Console {
    /// The site's address, ending in `/`.
    pub base: String,
    /// Whether there is a gateway. Without one, the page is in direct mode.
    pub gateway: bool,
    pub clusters: Vec<Rc<ClusterInfo>>,
    /// Set in another site's page, whose address, title and keys are not ours.
    pub element: Option<Element>,
    /// Seconds since the Unix epoch. While nothing happens, it moves every few seconds.
    pub now: i64,
    pub route: Route,
    pub accounts: Vec<AccountState>,
    pub workspace: Workspace,
    pub shells: Shells,
    /// The tools that are open. Each has a tile in the workspace.
    pub tools: Vec<ToolRoute>,
    pub runs: KeptRuns,
    pub settings: Settings,
    pub prefers_dark: bool,
    pub overlay: Option<Overlay>,
    pub cluster_checks: Vec<ClusterCheck>,
    /// Sentences for the user that belong to no view.
    pub notices: Vec<String>,
    /// The tries to sign in with no paste.
    pub joins: Attempts,
    /// The tries to sign in with the token form that is on show.
    pub pastes: Attempts,
    pub handover: Option<Handover>,

    /// What each list and tool shows, by its link. The latest is last.
    pub(crate) queries: Vec<(String, Query)>,
    /// The cluster whose last pod list was that of all namespaces.
    pub(crate) lists_all: Option<String>,
    /// What closing a tool would lose, for each that would lose anything.
    pub(crate) stakes: Vec<(ToolRoute, String)>,
    /// The same for the browser's other tabs, if one has ever told of any. It may have been closed since.
    pub(crate) stakes_elsewhere: Option<Vec<String>>,
    /// The notices that go by themselves.
    pub(crate) causes: Vec<(String, Cause)>,
    pub(crate) shared_tokens: Vec<SharedToken>,
    /// After a sign-out, a proxy's token is not taken again unasked.
    pub(crate) joins_paused: bool,
    pub(crate) signing_out: Option<SigningOut>,
    pub(crate) owners: Owners,
    pub(crate) endings: Vec<Ending>,
    /// When the browser last signed out. A later sign-out always has a greater number.
    pub(crate) signed_out: i64,
    /// What the other tabs were last told.
    pub(crate) told: String,
    /// Whether the page is on its way to a provider.
    pub(crate) leaving: bool,
    /// The fragment in the address bar.
    pub(crate) fragment: String,
    pub(crate) title: String,
    pub(crate) storage: Storage,
    pub(crate) direct_shells: Vec<DirectShell>,
    pub(crate) last_account: u32,
    pub(crate) last_pane: PaneId,
    /// Those of the update that is under way.
    pub(crate) effects: Vec<Effect>,
}

impl Console {
    pub fn cluster_named(&self, name: &str) -> Option<&Rc<ClusterInfo>> {
        self.clusters.iter().find(|cluster| cluster.name == name)
    }

    /// The cluster of the address, or else the default one. `None` means that
    /// the address names one that does not exist.
    pub fn cluster(&self) -> Option<&Rc<ClusterInfo>> {
        match (self.route.cluster(), self.accounts.first()) {
            (Some(name), _) => self.cluster_named(name),
            (None, Some(account)) => Some(&account.cluster),
            (None, None) => {
                let usable = self.clusters.iter().find(|it| it.problem.is_none());
                usable.or(self.clusters.first())
            }
        }
    }

    /// The account in the current cluster.
    pub fn account(&self) -> Option<&AccountState> {
        self.account_of(&self.cluster()?.name)
    }

    pub fn account_of(&self, cluster: &str) -> Option<&AccountState> {
        self.accounts.iter().find(|it| it.cluster.name == cluster)
    }

    pub fn account_by_id(&self, id: AccountId) -> Option<&AccountState> {
        self.accounts.iter().find(|account| account.id == id)
    }

    /// What the list or tool at `route` shows.
    pub fn query_of(&self, route: &Route) -> Query {
        let href = route.href();
        let found = self.queries.iter().find(|(link, _)| *link == href);
        found.map(|(_, query)| query.clone()).unwrap_or_default()
    }

    /// The pane that has the keyboard, if terminals are on show.
    pub fn pane(&self) -> Option<&Pane> {
        let shown = self.route.is_terminal() && self.account().is_some();
        self.workspace.current().filter(|_| shown)
    }

    /// The tool that has the keyboard.
    pub fn tool(&self) -> Option<&ToolRoute> {
        match &self.route {
            Route::Tool(page) if self.account().is_some() => Some(page),
            _ => None,
        }
    }

    /// The socket that carries the session of `pane`, if it has one.
    fn socket_of(&self, pane: &Pane) -> Option<&SocketStatus> {
        let account = self.account_by_id(pane.account)?;
        pane.is_resumable.then_some(&account.socket)
    }

    pub fn status_of(&self, pane: &Pane) -> Status {
        pane.status(self.socket_of(pane))
    }

    pub fn prompt_of(&self, pane: &Pane) -> Option<Prompt> {
        pane.prompt(self.socket_of(pane), self.is_bare(), self.now)
    }

    /// Whether a pane's process gets what was `typed`, or else the terminal's own reply.
    pub fn takes_input(&self, id: PaneId, typed: bool) -> bool {
        self.workspace.pane(id).is_some_and(|pane| {
            // Focus reports from an outage would count as keys that were typed in it.
            let cut_off = self.socket_of(pane).is_some_and(|socket| !socket.up);
            pane.takes_input() && (typed || !cut_off)
        })
    }

    /// Whether the browser should ask before the page is left. Ctrl+W belongs
    /// to the browser, and people type it out of habit.
    pub fn asks_before_leaving(&self) -> bool {
        // A visit to a provider leads back here, where sessions are resumed.
        let is_in_use = |pane: &Pane| pane.takes_input() || pane.owns_session();
        let is_at_risk = |pane: &Pane| is_in_use(pane) && !(self.leaving && pane.is_resumable);
        self.workspace.panes().any(is_at_risk) || !self.stakes.is_empty()
    }

    /// Whether the dark theme is in use.
    pub fn is_dark(&self) -> bool {
        match self.settings.theme.as_str() {
            "dark" => true,
            "light" => false,
            _ => self.prefers_dark,
        }
    }

    /// Whether it shows one terminal or log, with nothing around that.
    pub fn is_bare(&self) -> bool {
        self.element.as_ref().is_some_and(|element| element.is_bare)
    }

    /// Whether it is served by an API server's proxy, as through `kubectl proxy`.
    /// Every workload that is proxied there has this page's origin, and so its storage.
    pub fn shares_origin(&self) -> bool {
        let rest = self.base.split_once("/api/v1/");
        rest.is_some_and(|(_, rest)| rest.contains("/proxy/"))
    }

    /// Who issued the last service account token that `cluster` accepted. That
    /// tells another cluster's token from a bad one.
    pub fn issuer_of(&self, cluster: &str) -> Option<String> {
        self.storage.load(Key::Issuer(cluster))
    }
}
