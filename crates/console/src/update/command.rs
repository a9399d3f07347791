//! An element's command runs once, however often the element is shown. That it
//! has run is stored apart from its session, which it may lack or outlive.

use porthole_protocol::channel::Size;
use porthole_protocol::launch::End;
use porthole_protocol::session::SessionInfo;
use porthole_protocol::target::Target;
use serde::{Deserialize, Serialize};

use crate::effect::{Effect, TerminalEffect};
use crate::pane::{Phase, Spec};
use crate::state::Console;
use crate::storage::Key;

/// The last start of the command.
#[derive(Serialize, Deserialize)]
struct Ran {
    target: Target,
    size: Size,
    exit: Option<End>,
}

impl Console {
    fn own_command(&self) -> Option<String> {
        let element = self.element.as_ref().filter(|it| it.is_bare)?;
        element.command.clone()
    }

    /// Stores that the command is being started, and later how it ended.
    pub(super) fn keep_command(&mut self) {
        let (Some(pane), Some(_)) = (self.workspace.current(), self.own_command()) else {
            return;
        };
        let starts = |it: &Effect| matches!(it, Effect::Terminal(_, TerminalEffect::Start(..)));
        let is_news = pane.spec.exit.is_some() || self.effects.iter().any(starts);
        if let Some(size) = pane.spec.size.filter(|_| is_news) {
            let (target, exit) = (pane.spec.target.clone(), pane.spec.exit.clone());
            self.store(Key::Ran, &Ran { target, size, exit });
        }
        self.find_unseen_command();
    }

    /// Shows how the command ended, in place of running it. It is false if that never ran.
    pub(super) fn recall_command(&mut self) -> bool {
        let Some((command, ran)) = self.own_command().zip(self.storage.load::<Ran>(Key::Ran))
        else {
            return false;
        };
        let mut spec = Spec::shell(ran.target);
        // With no size, it would start when it learnt one.
        (spec.program.command, spec.size, spec.exit) = (Some(command), Some(ran.size), ran.exit);
        if let Some(mut pane) = self.make_pane(spec) {
            let (id, account) = (pane.id, pane.account);
            if pane.spec.exit.is_none() {
                pane.phase = Phase::Unseen;
                self.begin_lists();
                self.inspect(account, Some(Vec::new()));
            }
            self.workspace.add(pane);
            self.tell_terminal(id, TerminalEffect::MarkEnd);
            self.select(id);
        }
        true
    }

    /// Takes up a command whose element was gone before it heard of its session.
    fn find_unseen_command(&mut self) -> Option<()> {
        let pane = self.workspace.current();
        let pane = pane.filter(|it| it.phase == Phase::Unseen)?;
        let is_it = |it: &&SessionInfo| it.program.command == pane.spec.program.command;
        let shells = self.shells.of(pane.account)?.known.iter();
        let session = shells.map(|it| &it.info).rfind(is_it)?.id.clone()?;
        let id = pane.id;
        let pane = self.workspace.pane_mut(id)?;
        (pane.phase, pane.spec.session) = (Phase::Connecting, Some(session));
        self.start_pane(id);
        Some(())
    }
}
