//! Opening, choosing and closing terminals.

use porthole_protocol::api::DurableShells;

use crate::effect::{Effect, History, TerminalEffect};
use crate::message::Message;
use crate::pane::{Pane, PaneId, Phase, Spec};
use crate::route::Route;
use crate::state::Console;
use crate::workspace::Tile;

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
        self.show_tile(&Tile::Shell(id));
    }

    /// Makes a pane the current one.
    pub(super) fn select(&mut self, id: PaneId) {
        self.select_tile(&Tile::Shell(id));
    }

    /// Hangs up a pane, and takes it away.
    pub(super) fn close(&mut self, id: PaneId) {
        self.hang_up(id);
        self.remove(id);
    }

    /// Ends a pane's process, or stops watching.
    pub(super) fn hang_up(&mut self, id: PaneId) {
        self.forget_exited(id);
        let has_owners = self.has_owners();
        let pane = self
            .workspace
            .pane(id)
            .map(|it| (it.account, it.phase.clone()));
        if let Some(((account, phase), (list, shell))) = pane.zip(self.list_of(id)) {
            match phase {
                // It must not be forgotten before a gateway has heard.
                Phase::Connecting | Phase::Live if list.is_unreachable && has_owners => {
                    self.end_shell(account, &shell);
                }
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
        match self.workspace.tab().map(|tab| tab.current.clone()) {
            _ if !self.route.is_terminal() => {}
            Some(Tile::Shell(next)) => self.show(next),
            // In place, here too.
            Some(Tile::Tool(page)) => self.handle(Message::GoInstead(Route::Tool(page))),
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
