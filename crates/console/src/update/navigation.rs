//! Going from place to place, and keeping the address in step.

use porthole_protocol::target::{Target, is_name};

use crate::effect::{Effect, History};
use crate::pane::{Pane, Spec};
use crate::route::{ALL_NAMESPACES, Query, Route, ToolRoute};
use crate::shells::Subject;
use crate::sign_in::Attempts;
use crate::state::{Console, Page};
use crate::storage::Key;
use crate::workspace::{Tab, Tile};

/// How many of a user's namespaces are remembered.
const USED_NAMESPACES: usize = 20;

impl Console {
    pub(super) fn go(&mut self, route: Route) {
        self.set_address(route.href(), History::Push);
        self.arrive(route);
    }

    pub(super) fn set_address(&mut self, fragment: String, history: History) {
        if self.element.is_some() {
            return self.store_text(Key::Place, Some(fragment));
        }
        self.fragment.clone_from(&fragment);
        self.emit(Effect::SetAddress(fragment, history));
    }

    /// Shows what `route` names, which the address does already.
    pub(super) fn arrive(&mut self, route: Route) {
        let left = self.cluster().cloned();
        let from = std::mem::replace(&mut self.route, route.clone());
        if self.cluster() != left.as_ref() {
            self.pastes = Attempts::default();
        }
        self.note_namespace();
        match route {
            Route::Tool(page) if self.account().is_some() && !self.tools.contains(&page) => {
                self.tools.push(page);
            }
            Route::Shell(target) => self.show_linked_terminal(Spec::shell(target), &from),
            Route::Watch { cluster, key } => {
                let mut spec = Spec::default();
                (spec.target.cluster, spec.watch) = (cluster, Some(key.unwrap_or_default()));
                self.show_linked_terminal(spec, &from);
            }
            _ => {}
        }
    }

    /// Remembers where the user has been, for the list of all their namespaces.
    fn note_namespace(&mut self) -> Option<()> {
        if let Page::Pods(_, namespace) = self.page() {
            let cluster = self.cluster().filter(|_| namespace == ALL_NAMESPACES);
            self.lists_all = cluster.map(|it| it.name.clone());
        }
        let name = self.route.namespace().filter(|it| is_name(it))?;
        let account = self
            .account()
            .filter(|_| self.gateway && self.element.is_none() && !self.shares_origin())?;
        let mut used = self.used_namespaces(account);
        if used.first().is_none_or(|latest| latest != name) {
            used.retain(|it| it != name);
            used.insert(0, name.into());
            used.truncate(USED_NAMESPACES);
            let (cluster, user) = (&account.cluster.name.clone(), &account.name().to_owned());
            self.store(Key::UsedNamespaces { cluster, user }, &used);
        }
        Some(())
    }

    /// Shows the terminal that a link asks for, opening one only if none fits.
    fn show_linked_terminal(&mut self, spec: Spec, from: &Route) {
        // An attach or a node shell has the address of a shell, but is not one.
        // It only stays on show, as after a reload, which starts from `Home`.
        let stays = from.is_terminal() || *from == Route::Home;
        let is_shell = |pane: &&Pane| pane.spec.program.is_exec();
        let current = self.workspace.current();
        let fitting = (current.filter(|pane| stays || is_shell(pane)).into_iter())
            .chain(self.workspace.panes().filter(is_shell))
            .find(|pane| pane.spec.fits(&spec))
            .map(|pane| pane.id);
        match (fitting, &spec.watch) {
            (Some(id), _) => self.show(id),
            (None, Some(key)) if key.is_empty() || !self.gateway => self.arrive(self.pods_route()),
            (None, Some(_)) => self.open(spec),
            (None, None) => self.open_link(spec.target),
        }
    }

    pub(super) fn choose_namespace(&mut self, typed: &str) {
        let name = typed.trim().to_ascii_lowercase();
        let (Page::Pods(id, shown) | Page::Access(id, shown)) = self.page() else {
            return;
        };
        let is_new = !name.is_empty() && name != shown;
        let Some(account) = self.account_by_id(id).filter(|_| is_new) else {
            return;
        };
        let is_list = !matches!(self.route, Route::Access { .. });
        if !(is_name(&name) || (is_list && name == ALL_NAMESPACES)) {
            return self.notify_here(format!(
                "“{name}” cannot be a namespace: those have only letters, digits and hyphens."
            ));
        }
        let (cluster, user) = (&account.cluster.name.clone(), &account.name().to_owned());
        self.store(Key::Namespace { cluster, user }, &name);
        let (cluster, namespace) = (cluster.clone(), Some(name));
        self.go(match self.route {
            Route::Access { .. } => Route::Access { cluster, namespace },
            _ => Route::Pods { cluster, namespace },
        });
    }

    /// Closes the tab of `page`, after asking if that would lose anything.
    pub(super) fn close_tool(&mut self, page: &ToolRoute) {
        if self.stakes.iter().any(|it| it.0 == *page) {
            return self.ask_to_close(Subject::Tiles(Vec::new(), vec![page.clone()]));
        }
        let is_among_others = self.shown_tab().is_some_and(Tab::is_split);
        self.tools.retain(|open| open != page);
        self.workspace.align(&self.tools);
        self.keep_query(&Route::Tool(page.clone()), Query::default());
        match self.workspace.tab().map(|tab| tab.current.clone()) {
            _ if self.tool() != Some(page) => {}
            Some(next) if is_among_others => self.show_tile(&next),
            _ => self.go(self.pods_route()),
        }
    }

    pub(super) fn open_in_place_of(&mut self, page: &ToolRoute, target: Target) {
        // In place, or going back would open another shell.
        self.set_address(Route::Shell(target.clone()).href(), History::Replace);
        self.open(Spec::shell(target));
        let (new, old) = (Tile::Shell(self.last_pane), Tile::Tool(page.clone()));
        self.workspace.put_beside(&new, &old, None);
        self.close_tool(page);
    }
}
