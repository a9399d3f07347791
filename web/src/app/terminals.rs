//! Opening, finding and closing terminals, and keeping the address in step.

use std::rc::Rc;

use porthole_protocol::launch::Program;
use porthole_protocol::target::Target;

use super::{App, Overlay};
use crate::host::Keep;
use crate::keys::Command;
use crate::pane::{Pane, Spec};
use crate::route::Route;
use crate::transport::Session;
use crate::workspace::{MAX_SPLIT, Workspace};

impl App {
    /// Opens `spec` in a new tab.
    pub fn open(&self, mut spec: Spec) {
        if let Some(embedder) = &self.host.embedder
            && spec.program.is_exec()
        {
            spec.program.command = spec.program.command.or(embedder.command());
        }
        if let Some(pane) = self.make_pane(spec) {
            self.workspace.borrow_mut().add(pane.clone());
            self.show(&pane);
        }
    }

    /// Puts `pane` on show, with the keyboard.
    pub fn show(&self, pane: &Rc<Pane>) {
        self.select(pane);
        pane.focus();
    }

    /// Makes `pane` the current one.
    pub fn select(&self, pane: &Rc<Pane>) {
        self.workspace.borrow_mut().select(pane);
        // Going back leads to the pod list, not through every terminal.
        let was_terminal = self.route.replace(route_of(pane)).is_terminal();
        self.host.set_fragment(&self.route().href(), was_terminal);
        self.host.changed();
    }

    /// Hangs up `pane`, and takes it away.
    pub fn close(&self, pane: &Rc<Pane>) {
        pane.hang_up();
        self.remove(pane);
    }

    /// Takes `pane` away, and leaves its process to be resumed.
    pub fn detach(&self, pane: &Rc<Pane>) {
        pane.with_session(Session::detach);
        self.remove(pane);
    }

    /// Closes `pane`, and opens a shell on `target` in its stead.
    pub fn replace(&self, pane: &Rc<Pane>, target: Target) {
        self.open(Spec {
            target,
            ..Spec::default()
        });
        self.close(pane);
    }

    /// The pane that has the keyboard, if terminals are on show.
    pub fn pane(&self) -> Option<Rc<Pane>> {
        let shown = self.route().is_terminal() && self.account().is_some();
        self.workspace.borrow().pane().filter(|_| shown)
    }

    /// Carries out a shortcut.
    pub fn run(&self, command: Command) {
        match (command, self.pane()) {
            _ if self.host.is_bare() && !matches!(command, Command::Find | Command::ControlW) => {}
            (Command::Palette, _) if self.account().is_some() => {
                self.set_overlay(Some(Overlay::Palette))
            }
            (Command::Pods, _) => self.go(self.pods_route()),
            (Command::Next, _) => self.step(1),
            (Command::Previous, _) => self.step(-1),
            (Command::Find, Some(pane)) => pane.change(|state| state.finding = true),
            (Command::SplitRight, Some(pane)) => self.split(&pane, false),
            (Command::SplitDown, Some(pane)) => self.split(&pane, true),
            (Command::Close, Some(pane)) => self.close(&pane),
            (Command::ControlW, Some(pane)) => pane.terminal.type_text("\x17"),
            _ => {}
        }
    }

    fn step(&self, by: isize) {
        let (panes, current) = (
            self.workspace.borrow().panes(),
            self.workspace.borrow().pane(),
        );
        if let Some(place) = panes.iter().position(|pane| Some(pane) == current.as_ref()) {
            let by = if self.pane().is_some() { by } else { 0 };
            self.show(&panes[(place as isize + by).rem_euclid(panes.len() as isize) as usize]);
        }
    }

    fn split(&self, beside: &Pane, stacked: bool) {
        if self
            .workspace
            .borrow()
            .tab()
            .is_some_and(|tab| tab.panes.len() >= MAX_SPLIT)
        {
            return self
                .host
                .notify(format!("A tab holds at most {MAX_SPLIT} terminals."));
        }
        let Spec {
            target, program, ..
        } = beside.state().spec.clone();
        let program = Program {
            command: None,
            attach: None,
            ..program
        };
        if !target.pod.is_empty()
            && let Some(pane) = self.make_pane(Spec {
                target,
                program,
                ..Spec::default()
            })
        {
            self.workspace.borrow_mut().split(pane.clone(), stacked);
            self.show(&pane);
        }
    }

    fn remove(&self, pane: &Rc<Pane>) {
        self.workspace.borrow_mut().remove(pane);
        let next = self.workspace.borrow().pane();
        match next {
            _ if !self.route().is_terminal() => self.host.changed(),
            Some(next) => self.show(&next),
            None => {
                // In place, or going back would open the shell again.
                self.host.set_fragment(&self.pods_route().href(), true);
                self.arrive(self.pods_route());
            }
        }
    }

    fn make_pane(&self, spec: Spec) -> Option<Rc<Pane>> {
        let account = self
            .account_of(&spec.target.cluster)
            .filter(|account| spec.watch.is_none() || account.link.is_some())?;
        self.last_pane.set(self.last_pane.get() + 1);
        Some(Pane::new(
            self.last_pane.get(),
            account,
            spec,
            self.settings().sessions,
        ))
    }

    /// Shows the terminal that a link asks for, opening one only if none fits.
    pub(super) fn show_terminal_of(&self, route: Route, from: &Route) {
        let spec = match route {
            Route::Shell(target) => Spec {
                target,
                ..Spec::default()
            },
            Route::Watch { cluster, key } => Spec {
                target: Target {
                    cluster,
                    ..Target::default()
                },
                watch: Some(key.unwrap_or_default()),
                ..Spec::default()
            },
            _ => return,
        };
        let (panes, current) = (
            self.workspace.borrow().panes(),
            self.workspace.borrow().pane(),
        );
        // An attach or a node shell has the address of a shell, but is not one.
        // It only stays on show, as after a reload, which starts from `Home`.
        let stays = from.is_terminal() || matches!(from, Route::Home);
        let is_shell = |pane: &&Rc<Pane>| pane.state().spec.program.is_exec();
        match current
            .iter()
            .filter(|pane| stays || is_shell(pane))
            .chain(panes.iter().filter(is_shell))
            .find(|pane| fits(&pane.state().spec, &spec))
        {
            Some(pane) => self.show(pane),
            None if spec.watch.as_deref() == Some("")
                || (spec.watch.is_some() && !self.gateway) =>
            {
                self.arrive(self.pods_route())
            }
            None => self.open(spec),
        }
    }

    pub(super) fn restore_terminals(&self) {
        let stored = self
            .host
            .load(Keep::ForTab, "workspace")
            .unwrap_or_default();
        // A frame's page keeps this for it, and must not start a command that way.
        let resume = |spec: Spec| {
            (spec.session.as_ref().or(spec.watch.as_ref())).filter(|_| self.gateway)?;
            self.make_pane(spec)
        };
        self.workspace.replace(Workspace::restore(stored, resume));
    }

    pub(super) fn sync_terminals(&self) {
        if !self.accounts.borrow().is_empty() {
            self.host
                .store(Keep::ForTab, "workspace", &self.workspace.borrow().stored());
        }
        // A pane learns its container after it opens.
        if let Some(pane) = self.pane().filter(|pane| route_of(pane) != self.route()) {
            self.select(&pane);
        }
    }
}

fn route_of(pane: &Pane) -> Route {
    match pane.state().spec.clone() {
        Spec {
            watch: Some(_),
            target,
            ..
        } => Route::Watch {
            cluster: target.cluster,
            key: None,
        },
        Spec { target, .. } => Route::Shell(target),
    }
}

/// Whether an `open` terminal is the one that a link asks for.
fn fits(open: &Spec, wanted: &Spec) -> bool {
    match (&open.watch, &wanted.watch) {
        (Some(key), Some(wanted_key)) => {
            open.target.cluster == wanted.target.cluster
                && (wanted_key.is_empty() || key == wanted_key)
        }
        (None, None) => {
            let container = wanted
                .target
                .container
                .clone()
                .or(open.target.container.clone());
            open.target
                == Target {
                    container,
                    ..wanted.target.clone()
                }
        }
        _ => false,
    }
}
