//! Every change to a console.

mod accounts;
mod actions;
mod closing;
mod clusters;
mod command;
mod direct;
mod element;
mod keyboard;
mod navigation;
mod notices;
mod offers;
mod other_tabs;
mod owners;
mod panes;
mod paste;
mod queries;
mod reasons;
mod redirect;
mod remembering;
mod renewal;
mod shells;
mod sign_in;
mod sign_out;
mod storing;
mod terminals;
mod tiles;

use std::rc::Rc;

use porthole_protocol::api::{ClusterInfo, SiteConfig};

use crate::effect::{Effect, History};
use crate::message::{Address, Message};
use crate::route::Route;
use crate::shells::Subject;
use crate::sign_in::Attempts;
use crate::state::{Console, Element, Overlay};
use crate::storage::{Key, Storage};

/// In direct mode, the cluster whose address the user types.
const TYPED_CLUSTER: &str = "direct";
/// How often the times on show move while nothing else happens, in seconds.
const CLOCK_STEP: u64 = 10;

/// What a console finds when the page loads.
#[derive(Default)]
pub struct Startup {
    /// The site's address, ending in `/`.
    pub base: String,
    pub config: SiteConfig,
    pub storage: Storage,
    /// The page's address, which an element ignores.
    pub address: Address,
    pub element: Option<Element>,
    pub prefers_dark: bool,
}

/// The console as it was before a reload. `now` is in seconds since the Unix epoch.
pub fn start(startup: Startup, now: i64) -> (Console, Vec<Effect>) {
    let mut console = Console {
        base: startup.base,
        gateway: startup.config.gateway,
        clusters: clusters_of(startup.config),
        element: startup.element,
        prefers_dark: startup.prefers_dark,
        storage: startup.storage,
        now,
        ..Console::default()
    };
    console.restore();
    console.tell_tabs(true);
    match console.element {
        Some(_) => console.arrive(console.element_route()),
        None => console.follow_address(startup.address),
    }
    let effects = console.finish_update();
    (console, effects)
}

/// Acts on `message`, which came at `now`.
pub fn update(console: &mut Console, message: Message, now: i64) -> Vec<Effect> {
    let is_idle = matches!(message, Message::Tick)
        && now.abs_diff(console.now) < CLOCK_STEP
        && !console.has_renewals_due(now)
        && !console.is_sign_out_due(now)
        && !console.has_shells_due(now);
    if is_idle {
        return Vec::new();
    }
    console.now = now;
    console.handle(message);
    console.finish_update()
}

fn clusters_of(config: SiteConfig) -> Vec<Rc<ClusterInfo>> {
    let mut clusters = config.clusters;
    if !config.gateway {
        if clusters.is_empty() {
            clusters.push(ClusterInfo::default());
        }
        for cluster in &mut clusters {
            // Shared sign-ins need a gateway.
            cluster.sign_in = None;
            if cluster.name.is_empty() {
                cluster.name = TYPED_CLUSTER.into();
            }
        }
    }
    clusters.into_iter().map(Rc::new).collect()
}

impl Console {
    fn handle(&mut self, message: Message) {
        match message {
            Message::Tick => self.renew_tokens(),
            Message::PrefersDark(dark) => self.prefers_dark = dark,
            Message::AddressChanged(address) => self.follow_address(address),
            Message::LeaveAsked => self.leaving = false,
            Message::Go(route) => self.go(route),
            Message::GoInstead(route) => {
                self.set_address(route.href(), History::Replace);
                self.arrive(route);
            }
            Message::SetQuery(route, query, history) => self.set_query(&route, query, history),
            Message::Run(command) => self.run(command),
            Message::RunAt(tile, command) => self.run_at(&tile, command),
            Message::TileFocused(tile) => self.tile_focused(&tile),
            Message::Beside(message) => self.open_beside(*message, None),
            Message::MoveDivider(place, to) => {
                self.workspace
                    .tab_mut()
                    .and_then(|tab| tab.move_divider(place, to));
            }
            Message::OpenGrid(page, specs) => self.open_grid(&page, specs),
            Message::Open(spec) => self.open(spec),
            Message::OpenInPlaceOf(page, target) => self.open_in_place_of(&page, target),
            Message::AtStake(page, words) => {
                self.stakes.retain(|it| it.0 != page);
                self.stakes.extend(words.map(|it| (page, it)));
            }
            Message::KeepRun(run) => {
                if self.account_of(&run.cluster).is_some() {
                    self.runs.keep(run);
                    self.save_runs();
                }
            }
            Message::CloseTab(id) => self.close_tab(id),
            Message::Pane(id, message) => self.handle_pane(id, message),
            Message::SetOverlay(overlay) => self.set_overlay(overlay),
            Message::SetSettings(settings) => {
                self.store(Key::Settings, &settings);
                self.settings = settings;
            }
            Message::NamespaceTyped(typed) => self.choose_namespace(&typed),
            Message::ClusterChecked(name, reachable) => self.cluster_checked(&name, reachable),
            Message::Notify(words) => self.notify(words),
            Message::NotifyHere(words) => self.notify_here(words),
            Message::Dismiss(words) => self.notices.retain(|notice| *notice != words),
            Message::Socket(id, status) => self.socket_changed(id, status),
            Message::Reason(id, message) => self.handle_reason(id, message),
            Message::Shells(message) => self.handle_shells(message),
            Message::SignIn(name, message) => {
                if let Some(cluster) = self.cluster_named(&name).cloned() {
                    self.handle_sign_in(&cluster, message);
                }
            }
            Message::SignOut => self.ask_to_close(Subject::SignOut),
            Message::FromTab(text) => self.heard_from_tab(&text),
            Message::Stored(name, text) => self.stored_elsewhere(&name, text.as_deref()),
            Message::Ownership(id, action, reply) => self.handover_answered(id, &action, reply),
            Message::AccountClosed(id) => {
                self.element_account_closed(id);
                self.account_closed(id);
            }
            Message::Revoked(worked) => self.revoked(worked),
            Message::Direct(message) => self.handle_direct(message),
            Message::ElementRemoved => self.detach_element(),
            Message::ElementClosed => self.close_element(),
        }
    }

    /// Does what follows from the new state, whichever message led to it.
    fn finish_update(&mut self) -> Vec<Effect> {
        self.align_secrets();
        self.follow_shells();
        self.arrange();
        // A pane learns its container after it opens.
        if let Some(pane) = self.pane().filter(|pane| pane.spec.route() != self.route) {
            self.select(pane.id);
        }
        if self.element.is_none() {
            self.finish_sign_out();
            self.join_clusters();
            self.name_browser_tab();
            self.show_query();
        }
        self.withdraw_stale_notices();
        self.keep_command();
        self.keep_direct_shells();
        self.save();
        self.tell_tabs(false);
        std::mem::take(&mut self.effects)
    }

    fn name_browser_tab(&mut self) {
        let (name, subject) = match &self.route {
            Route::Shell(target) => (
                self.pane().and_then(|it| it.spec.name.as_ref()),
                Some(target.pod.as_str()),
            ),
            Route::Tool(page) => (
                Some(&page.tool),
                page.arguments.first().map(|_| page.subject().0),
            ),
            _ => (None, None),
        };
        let namespace = self.route.namespace().filter(|_| self.spans_namespaces());
        let cluster = self.cluster().filter(|_| self.accounts.len() > 1);
        let parts = [
            name.map(String::as_str),
            subject,
            namespace,
            cluster.map(|it| it.title()),
            Some("Porthole"),
        ];
        let title = Vec::from_iter(parts.into_iter().flatten()).join(" · ");
        if title != self.title {
            self.title.clone_from(&title);
            self.emit(Effect::SetTitle(title));
        }
    }

    fn emit(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    fn set_overlay(&mut self, overlay: Option<Overlay>) {
        if overlay == Some(Overlay::Clusters) {
            self.check_clusters();
        }
        self.handover = None;
        let closed = std::mem::replace(&mut self.overlay, overlay);
        if let Some(Overlay::Renew(_) | Overlay::FinishSignOut(_)) = closed {
            self.pastes = Attempts::default();
        }
    }
}
