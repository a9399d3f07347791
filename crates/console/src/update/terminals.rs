//! Opening, choosing and closing terminals.

use porthole_protocol::api::DurableShells;
use porthole_protocol::launch::Program;

use crate::effect::{Effect, History, TerminalEffect};
use crate::keys::Command;
use crate::pane::{Pane, PaneId, Phase, Spec};
use crate::shells::Subject;
use crate::state::{Cause, Console, Overlay};
use crate::workspace::MAX_SPLIT;

impl Console {
    /// Opens `spec` in a new tab.
    pub(super) fn open(&mut self, mut spec: Spec) {
        if let Some(element) = self.element.as_ref().filter(|_| spec.program.is_exec()) {
            spec.program.command = spec.program.command.or(element.command.clone());
        }
        if spec.program.is_exec() && spec.session.is_none() && spec.watch.is_none() {
            spec.program.durable |= self.is_durable_by_default(&spec.target.cluster);
        }
        if let Some(pane) = self.make_pane(spec) {
            let id = pane.id;
            self.workspace.add(pane);
            self.start_pane(id);
            self.show(id);
        }
    }

    /// Whether a new shell in `cluster` is durable though nobody has asked that for it alone.
    pub fn is_durable_by_default(&self, cluster: &str) -> bool {
        match (self.account_of(cluster)).and_then(|it| it.cluster.durable_shells) {
            Some(DurableShells::Always) => true,
            Some(_) if self.element.as_ref().is_some_and(|it| it.is_durable) => true,
            Some(DurableShells::Offered) => self.settings.durable,
            Some(DurableShells::Off) | None => false,
        }
    }

    pub(super) fn make_pane(&mut self, spec: Spec) -> Option<Pane> {
        let account = self.account_of(&spec.target.cluster)?;
        let (account, mode) = (account.id, account.cluster.durable_shells);
        self.last_pane += 1;
        let mut pane = Pane::new(self.last_pane, account, spec);
        pane.may_be_durable = pane.spec.program.is_exec() && mode == Some(DurableShells::Offered);
        self.emit(Effect::OpenTerminal {
            id: pane.id,
            account,
            is_guest: pane.is_guest(),
        });
        Some(pane)
    }

    pub(super) fn tell_terminal(&mut self, id: PaneId, effect: TerminalEffect) {
        self.emit(Effect::Terminal(id, effect));
    }

    /// Puts a pane on show, with the keyboard.
    pub(super) fn show(&mut self, id: PaneId) {
        self.select(id);
        self.tell_terminal(id, TerminalEffect::FocusIfAllowed);
    }

    /// Makes a pane the current one.
    pub(super) fn select(&mut self, id: PaneId) {
        let Some(route) = self.workspace.pane(id).map(|pane| pane.spec.route()) else {
            return;
        };
        self.workspace.select(id);
        // Going back leads to the pod list, not through every terminal.
        let history = match self.route.is_terminal() {
            true => History::Replace,
            false => History::Push,
        };
        self.set_address(route.href(), history);
        self.route = route;
    }

    /// Carries out a shortcut.
    pub(super) fn run(&mut self, command: Command) {
        match (command, self.pane().map(|pane| pane.id)) {
            _ if self.shells.asked().is_some() => {}
            _ if self.is_bare()
                && !matches!(
                    command,
                    Command::Find | Command::Keyboard | Command::ControlW
                ) => {}
            (Command::Palette, _) if self.account().is_some() => {
                self.set_overlay(Some(Overlay::Palette));
            }
            (Command::Shells, _) if !self.shells.lists.is_empty() => {
                self.set_overlay(Some(Overlay::Shells));
            }
            (Command::Pods, _) => self.go(self.pods_route()),
            (Command::Next, _) => self.step(1),
            (Command::Previous, _) => self.step(-1),
            (Command::Find, Some(id)) => {
                if let Some(pane) = self.workspace.pane_mut(id) {
                    pane.finding = true;
                }
            }
            (Command::SplitRight, Some(_)) => self.split(false),
            (Command::SplitDown, Some(_)) => self.split(true),
            (Command::Keyboard, Some(id)) => drop(self.move_keyboard(id, None)),
            (Command::Close, Some(id)) => self.ask_to_close(Subject::Panes(vec![id])),
            (Command::ControlW, Some(id)) => self.tell_terminal(id, TerminalEffect::Type("\x17")),
            _ => {}
        }
    }

    fn step(&mut self, by: isize) {
        let ids = self.workspace.ids(&|_| true);
        let current = self.workspace.current().map(|pane| pane.id);
        if let Some(place) = ids.iter().position(|id| Some(*id) == current) {
            let by = if self.pane().is_some() { by } else { 0 };
            self.show(ids[(place as isize + by).rem_euclid(ids.len() as isize) as usize]);
        }
    }

    /// Opens a shell beside the current pane, in the same place.
    fn split(&mut self, stacked: bool) {
        let Some((tab, beside)) = self.workspace.tab().zip(self.workspace.current()) else {
            return;
        };
        if tab.panes.len() >= MAX_SPLIT {
            return self.notify_while(
                Cause::FullTab,
                format!("A tab holds at most {MAX_SPLIT} terminals."),
            );
        }
        let mut spec = Spec::shell(beside.spec.target.clone());
        spec.program = Program {
            command: None,
            attach: None,
            ..beside.spec.program.clone()
        };
        if !spec.target.pod.is_empty()
            && let Some(pane) = self.make_pane(spec)
        {
            let id = pane.id;
            self.workspace.split(pane, stacked);
            self.show(id);
        }
    }

    pub(super) fn close_tab(&mut self, id: u32) {
        let tab = self.workspace.tabs.iter().find(|tab| tab.id == id);
        let is_in_it = |pane: &Pane| tab.is_some_and(|tab| tab.holds(pane.id));
        self.ask_to_close(Subject::Panes(self.workspace.ids(&is_in_it)));
    }

    /// Hangs up a pane, and takes it away.
    pub(super) fn close(&mut self, id: PaneId) {
        self.hang_up(id);
        self.remove(id);
    }

    /// Ends a pane's process, or stops watching.
    pub(super) fn hang_up(&mut self, id: PaneId) {
        self.forget_exited(id);
        let pane = self
            .workspace
            .pane(id)
            .map(|it| (it.account, it.phase.clone()));
        if let Some(((account, phase), (list, shell))) = pane.zip(self.list_of(id)) {
            match phase {
                Phase::Connecting | Phase::Live => list.remove(&shell.id.unwrap_or_default()),
                Phase::Failed(_) => drop(self.end_shell(account, &shell)),
                _ => {}
            }
        }
        if let Some(pane) = self.workspace.pane_mut(id) {
            (pane.phase, pane.is_resumable) = (Phase::Exited(None), false);
            self.tell_terminal(id, TerminalEffect::HangUp);
        }
    }

    /// Takes a pane away, and shows what is left.
    pub(super) fn remove(&mut self, id: PaneId) {
        self.discard(id);
        match self.workspace.current() {
            _ if !self.route.is_terminal() => {}
            Some(next) => self.show(next.id),
            None => {
                // In place, or going back would open the shell again.
                self.set_address(self.pods_route().href(), History::Replace);
                self.arrive(self.pods_route());
            }
        }
    }

    pub(super) fn discard(&mut self, id: PaneId) {
        self.workspace.remove(id);
        self.tell_terminal(id, TerminalEffect::Dispose);
    }
}
