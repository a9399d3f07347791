//! The state of one console: where the user is, who they are signed in as,
//! and their terminals.

mod embedded;
mod grants;
mod joining;
mod redirect;
mod sign_in;
mod terminals;
mod tools;

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use gloo_events::{EventListener, EventListenerOptions};
use porthole_protocol::api::{ClusterInfo, SiteConfig};
use wasm_bindgen::JsCast;

pub use self::grants::kind;
pub use self::sign_in::Refusal;
use crate::account::{Account, Stored};
use crate::host::{self, Host, Keep};
use crate::route::{Route, ToolRoute};
use crate::settings::Settings;
use crate::site::server_address;
use crate::workspace::Workspace;

/// In direct mode, the cluster whose address the user types.
const TYPED_CLUSTER: &str = "direct";

/// A dialog over the page.
#[derive(Clone, PartialEq, Eq)]
pub enum Overlay {
    Clusters,
    Palette,
    Settings,
    /// Asks for a new token for this cluster.
    Renew(String),
}

/// One console.
pub struct App {
    this: Weak<Self>,
    pub host: Rc<Host>,
    /// Whether there is a gateway. Without one, the page is in direct mode.
    pub gateway: bool,
    pub clusters: Vec<ClusterInfo>,
    pub workspace: RefCell<Workspace>,
    /// The tools that are open, each in a tab.
    tools: RefCell<Vec<ToolRoute>>,
    route: RefCell<Route>,
    accounts: RefCell<Vec<Rc<Account>>>,
    grants: grants::Grants,
    joining: joining::Joining,
    settings: RefCell<Settings>,
    overlay: RefCell<Option<Overlay>>,
    last_pane: Cell<u32>,
    _listeners: Option<[EventListener; 2]>,
}

impl PartialEq for App {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl App {
    /// The console as it was before a reload, at the page's address.
    pub fn new(
        host: Rc<Host>,
        SiteConfig {
            gateway,
            mut clusters,
        }: SiteConfig,
    ) -> Rc<Self> {
        if !gateway {
            clusters.iter_mut().for_each(check_server);
            if clusters.is_empty() {
                clusters.push(ClusterInfo {
                    name: TYPED_CLUSTER.into(),
                    ..ClusterInfo::default()
                });
            }
        }
        let stored: Vec<Stored> = host.load(Keep::ForTab, "accounts").unwrap_or_default();
        let accounts = stored
            .into_iter()
            .filter_map(|stored| Account::restore(&host, &clusters, gateway, stored))
            .collect();
        let app = Rc::new_cyclic(|this| Self {
            this: this.clone(),
            gateway,
            clusters,
            workspace: RefCell::default(),
            tools: RefCell::new(host.load(Keep::ForTab, "tools").unwrap_or_default()),
            route: RefCell::new(Route::Home),
            accounts: RefCell::new(accounts),
            grants: grants::Grants::restore(this, &host),
            joining: joining::Joining::default(),
            settings: RefCell::new(host.load(Keep::ForGood, "settings").unwrap_or_default()),
            overlay: RefCell::default(),
            last_pane: Cell::default(),
            _listeners: host.embedder.is_none().then(|| listen(this)),
            host,
        });
        app.restore_terminals();
        match app.host.embedder {
            Some(_) => app.arrive(Route::parse(&app.host.fragment())),
            None => app.follow_address(),
        }
        app
    }

    pub fn route(&self) -> Route {
        self.route.borrow().clone()
    }

    /// Goes to `route`, as a link would.
    pub fn go(&self, route: Route) {
        self.host.set_fragment(&route.href(), false);
        self.arrive(route);
    }

    fn arrive(&self, route: Route) {
        let from = self.route.replace(route.clone());
        if let Route::Tool(page) = &route {
            self.open_tool(page);
        }
        self.show_terminal_of(route, &from);
        self.host.changed();
    }

    /// The cluster of the address, or else the default one. `None` means that
    /// the address names one that does not exist.
    pub fn cluster(&self) -> Option<&ClusterInfo> {
        let signed_in = self
            .accounts
            .borrow()
            .first()
            .map(|account| account.cluster.name.clone());
        match self.route().cluster().or(signed_in.as_deref()) {
            Some(name) => self.clusters.iter().find(|cluster| cluster.name == name),
            None => self
                .clusters
                .iter()
                .find(|cluster| cluster.problem.is_none())
                .or(self.clusters.first()),
        }
    }

    /// The sign-in to the current cluster.
    pub fn account(&self) -> Option<Rc<Account>> {
        self.account_of(&self.cluster()?.name)
    }

    pub fn account_of(&self, cluster: &str) -> Option<Rc<Account>> {
        self.accounts()
            .into_iter()
            .find(|account| account.cluster.name == cluster)
    }

    pub fn accounts(&self) -> Vec<Rc<Account>> {
        self.accounts.borrow().clone()
    }

    /// The namespace to show: the link's, the one that this user last chose,
    /// the token's own, the context's, or else `default`.
    pub fn namespace(&self, account: &Account) -> String {
        let linked = self.route().namespace().map(str::to_owned);
        linked
            .or_else(|| self.host.load(Keep::ForGood, &namespace_key(account)))
            .or_else(|| account.home_namespace())
            .or_else(|| account.cluster.namespace.clone())
            .unwrap_or_else(|| "default".into())
    }

    /// Makes `namespace` the one that `account` starts in.
    pub fn remember_namespace(&self, account: &Account, namespace: &str) {
        self.host
            .store(Keep::ForGood, &namespace_key(account), &namespace);
    }

    /// The pod list of the current cluster and namespace.
    pub fn pods_route(&self) -> Route {
        let namespace = self.route().namespace().map(str::to_owned);
        self.cluster().map_or(Route::Home, |cluster| Route::Pods {
            cluster: cluster.name.clone(),
            namespace,
        })
    }

    pub fn settings(&self) -> Settings {
        self.settings.borrow().clone()
    }

    pub fn change_settings(&self, act: impl FnOnce(&mut Settings)) {
        act(&mut self.settings.borrow_mut());
        self.host.store(Keep::ForGood, "settings", &self.settings());
        self.host.changed();
    }

    pub fn overlay(&self) -> Option<Overlay> {
        self.overlay.borrow().clone()
    }

    pub fn set_overlay(&self, overlay: Option<Overlay>) {
        self.overlay.replace(overlay);
        self.host.changed();
    }

    /// Brings what the browser holds up to date: the stored workspace, the
    /// address and the title.
    pub fn sync(&self) {
        self.end_signed_out();
        self.sync_terminals();
        if let Some(embedder) = &self.host.embedder {
            return crate::embed::report(self, embedder);
        }
        self.join_current();
        let place = match self.route() {
            Route::Shell(target) => format!("{} · ", target.pod),
            _ => String::new(),
        };
        self.host.set_title(&format!("{place}Porthole"));
    }
}

fn namespace_key(account: &Account) -> String {
    format!("namespace:{}:{}", account.cluster.name, account.name())
}

/// Checks an address from a static site's `config.json`.
fn check_server(cluster: &mut ClusterInfo) {
    match cluster.server.as_deref().map(server_address) {
        Some(Ok(server)) => cluster.server = Some(server),
        Some(Err(why)) => {
            cluster.problem = Some(format!("Its server in config.json cannot be used. {why}"))
        }
        None => {}
    }
    // Shared sign-ins need a gateway.
    cluster.sign_in = None;
    if cluster.name.is_empty() {
        cluster.name = TYPED_CLUSTER.into();
    }
}

fn listen(this: &Weak<App>) -> [EventListener; 2] {
    let (moved, leaving) = (this.clone(), this.clone());
    let on_move = move |_: &web_sys::Event| {
        moved.upgrade().inspect(|app| app.follow_address());
    };
    // Ctrl+W belongs to the browser, and people type it out of habit.
    let on_leave = move |event: &web_sys::Event| {
        let Some(app) = leaving.upgrade() else { return };
        let panes = app.workspace.borrow().panes();
        // A visit to a provider leads back here, where sessions are resumed.
        let returns = app.grants.leaving.take();
        if panes
            .iter()
            .any(|pane| pane.is_running() && !pane.is_guest() && !(returns && pane.is_resumable()))
        {
            event.prevent_default();
            event
                .unchecked_ref::<web_sys::BeforeUnloadEvent>()
                .set_return_value("A shell is open.");
        }
    };
    [
        EventListener::new(&host::window(), "hashchange", on_move),
        EventListener::new_with_options(
            &host::window(),
            "beforeunload",
            EventListenerOptions::enable_prevent_default(),
            on_leave,
        ),
    ]
}
