//! One console's part of the browser: it starts the state, tells it what
//! happens in the page, and carries out its effects.

mod effects;
mod history;
mod listeners;
mod other_tabs;
mod ownership;
mod sign_in;

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use futures_util::future::AbortHandle;
use js_sys::{Function, Promise};
use porthole_console::account::AccountId;
use porthole_console::pane::{PaneId, Spec};
use porthole_console::route::Route;
use porthole_console::state::Element;
use porthole_console::{Message, Startup};
use porthole_protocol::api::SiteConfig;

use self::listeners::Listeners;
use self::other_tabs::OtherTabs;
use crate::account::Account;
use crate::api::Api;
use crate::embedder::Embedder;
use crate::host::{self, Host};
use crate::store::Store;
use crate::terminal::Terminal;
use crate::{on_demand, site, storage};

/// One console.
pub struct App {
    pub host: Rc<Host>,
    /// Whether there is a gateway. Without one, the page is in direct mode.
    pub gateway: bool,
    resources: RefCell<Resources>,
    other_tabs: Option<OtherTabs>,
    _listeners: Listeners,
}

/// What effects have made, and the state knows only by id.
#[derive(Default)]
struct Resources {
    accounts: Vec<Rc<Account>>,
    terminals: Vec<Rc<Terminal>>,
    /// The way by which a token has just been checked. Its account takes that
    /// over, with the handle and the header that were found to work.
    checked: Option<Api>,
    /// How to stop each sign-out that is under way.
    closings: Vec<(AccountId, AbortHandle)>,
    /// How to answer each call in which an element's page gave a token.
    calls: Vec<(u32, Function)>,
    last_call: u32,
}

impl PartialEq for App {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl App {
    /// The console of the site at `base`, as it was before a reload.
    pub fn start(base: String, mut config: SiteConfig, embedder: Option<Embedder>) -> Rc<Self> {
        let gateway = config.gateway;
        if !gateway {
            config.clusters.iter_mut().for_each(site::check_server);
        }
        let element = |it: &Embedder| {
            let mut element = Element::new(it.bare(), it.command(), it.start());
            element.is_durable = it.durable();
            element.for_reason(it.reason())
        };
        let startup = Startup {
            base: base.clone(),
            config,
            storage: storage::read(&base, embedder.as_ref()),
            address: history::address(),
            element: embedder.as_ref().map(element),
            prefers_dark: listeners::prefers_dark(embedder.as_ref()),
        };
        let (console, effects) = porthole_console::start(startup, host::now());
        let host = Rc::new(Host {
            base,
            embedder,
            store: Store::new(console, effects),
        });
        let shares = host.state().shares_sign_in();
        let app = Rc::new_cyclic(|this: &Weak<Self>| Self {
            other_tabs: shares.then(|| OtherTabs::join(this, &host.base)).flatten(),
            _listeners: Listeners::new(this, &host),
            host,
            gateway,
            resources: RefCell::default(),
        });
        app.host.store.set_runner(Rc::<Self>::downgrade(&app));
        on_demand::prefetch();
        app
    }

    pub fn send(&self, message: Message) {
        self.host.send(message);
    }

    /// Goes to `route`, as a link would.
    pub fn go(&self, route: Route) {
        self.send(Message::Go(route));
    }

    /// Closes the palette or a menu, and acts on what was chosen there.
    pub fn choose(&self, message: Message) {
        let current = || self.host.state().pane().map(|pane| pane.id);
        let before = current();
        self.send(Message::SetOverlay(None));
        self.send(message);
        let stays = before.filter(|_| before == current() && self.host.state().overlay.is_none());
        if let Some(terminal) = stays.and_then(|id| self.terminal(id)) {
            terminal.widget.focus();
        }
    }

    /// Opens `spec` in a new tab.
    pub fn open(&self, spec: Spec) {
        self.send(Message::Open(spec));
    }

    pub fn account(&self, id: AccountId) -> Option<Rc<Account>> {
        let resources = self.resources.borrow();
        resources.accounts.iter().find(|it| it.id == id).cloned()
    }

    pub fn terminal(&self, id: PaneId) -> Option<Rc<Terminal>> {
        let resources = self.resources.borrow();
        resources.terminals.iter().find(|it| it.id == id).cloned()
    }

    /// The number of a new call from an element's page, and its answer.
    pub fn begin_call(&self) -> (u32, Promise) {
        let mut resources = self.resources.borrow_mut();
        resources.last_call += 1;
        let call = resources.last_call;
        let answer = Promise::new(&mut |resolve, _| resources.calls.push((call, resolve)));
        (call, answer)
    }
}
