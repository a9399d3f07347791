//! A link to a pod where the user may already have a shell.

use porthole_protocol::target::Target;

use crate::account::AccountId;
use crate::effect::TerminalEffect;
use crate::pane::{Link, Pane, PaneId, Spec};
use crate::state::Console;

/// How long a link waits for the list, in seconds.
const LIST_WAIT: u64 = 5;

impl Console {
    /// Opens a pane that starts its shell only if the user has none there.
    pub(super) fn open_link(&mut self, target: Target) {
        let last = self.last_pane;
        self.open(Spec::shell(target.clone()));
        // An element's page says what it wants.
        let may_offer = self.gateway && self.element.is_none() && self.last_pane != last;
        if let Some(pane) = self
            .workspace
            .pane_mut(self.last_pane)
            .filter(|_| may_offer)
        {
            pane.link = Some(Link {
                target,
                since: self.now,
                is_ready: false,
                is_offering: false,
            });
            if let Some(list) = self.shells.of_mut(pane.account) {
                list.is_stale = true;
            }
        }
    }

    /// Decides for the links whose list has come, or will not since their account's socket is `lost`.
    pub(super) fn settle_links(&mut self, lost: Option<AccountId>) {
        let is_decided = |pane: &Pane| {
            let list = self.shells.of(pane.account);
            let is_late = |link: &Link| self.now.abs_diff(link.since) >= LIST_WAIT;
            pane.is_looking()
                && (list.is_some_and(|it| !it.is_stale && it.listing.is_none())
                    || lost == Some(pane.account)
                    || pane.link.iter().any(is_late))
        };
        for id in self.workspace.ids(&is_decided) {
            let pane = self.workspace.pane(id);
            if let Some(shell) = pane.and_then(|it| self.starting_for(it)) {
                self.open(shell);
                self.discard(id);
                continue;
            }
            let offers = pane.is_some_and(|pane| !self.shells_offered_to(pane).is_empty());
            match self.workspace.pane_mut(id).and_then(|it| it.link.as_mut()) {
                Some(link) if offers => link.is_offering = true,
                _ => self.start_linked(id),
            }
        }
    }

    /// The shell whose own pod was starting, if `pane` is what a reload has left of its terminal.
    fn starting_for(&self, pane: &Pane) -> Option<Spec> {
        let Target { namespace, pod, .. } = &pane.link.as_ref()?.target;
        let mut shells = self
            .shells
            .of(pane.account)?
            .known
            .iter()
            .map(|it| &it.info);
        let shell = shells.rfind(|it| {
            it.program.own_pod_stem() == Some(pod)
                && it.target.namespace == *namespace
                && self.pane_on(pane.account, it).is_none()
        });
        shell.map(Spec::resuming)
    }

    /// The user wants none of the shells on offer.
    pub(super) fn decline_offer(&mut self, id: PaneId) {
        self.start_linked(id);
        self.tell_terminal(id, TerminalEffect::Focus);
    }

    fn start_linked(&mut self, id: PaneId) {
        let link = self.workspace.pane_mut(id).and_then(|it| it.link.take());
        if link.is_some_and(|link| link.is_ready) {
            self.connect(id);
        }
    }
}
