//! Signing in and out of a console whose tokens come from the page around it.

use super::accounts::Accepted;
use crate::account::{AccountId, AccountState, ClusterToken};
use crate::effect::Effect;
use crate::pane::{Pane, Phase};
use crate::route::Route;
use crate::state::Console;
use crate::storage::Key;

impl Console {
    /// Where the element was before a reload, or else what its attributes ask for.
    pub(super) fn element_route(&self) -> Route {
        let start = self.element.as_ref().map(|it| it.start.as_str());
        let moved = self.storage.text(Key::Place).filter(|_| !self.is_bare());
        Route::parse(moved.or(start).unwrap_or_default())
    }

    pub(super) fn use_given_token(&mut self, new: Accepted, call: u32) {
        self.set_join(&new.cluster, None);
        match self.account_of(&new.cluster.name) {
            Some(account) if self.keeps_shells(account, &new) => {
                // A token that the cluster has accepted after all must reconnect to end its lock.
                if *account.token() != new.token || account.is_rejected() {
                    self.carry_on(account.id, new.token);
                }
            }
            other => {
                // The page has another user now, who must not get these shells.
                if let Some(id) = other.map(|account| account.id) {
                    self.close_account(id, true);
                }
                self.begin_in_element(new);
            }
        }
        self.emit(Effect::AnswerElement(call, Ok(())));
    }

    fn keeps_shells(&self, account: &AccountState, new: &Accepted) -> bool {
        let old = account.token();
        // With no name, the gateway knows a sign-in only by its very token.
        account.user == new.user
            && (account.user.is_some()
                || *old == new.token
                || (!self.gateway && old.claims().subject == new.token.claims().subject))
    }

    fn begin_in_element(&mut self, mut new: Accepted) {
        let Some(element) = &mut self.element else {
            return;
        };
        let cluster = new.cluster.name.clone();
        let would_repeat =
            element.is_bare && element.command.is_some() && !element.signed_in.is_empty();
        // Only the first sign-in to a cluster may have the shells from before a reload.
        if !element.signed_in.contains(&cluster) {
            element.signed_in.push(cluster.clone());
            let kept = self.storage.text(Key::Secret(&cluster));
            new.secret = kept.map_or(new.secret, Into::into);
        }
        self.store_text(Key::Secret(&cluster), Some(new.secret.clone()));
        self.begin_account(new, false);
        if self.accounts.len() == 1 {
            self.restore_terminals();
        }
        match self.workspace.current().filter(|_| self.is_bare()) {
            // A command is not run twice.
            _ if would_repeat => self.emit(Effect::CloseElement),
            // Its pod may no longer be the one that a selector would find.
            Some(pane) => self.select(pane.id),
            None => self.arrive(self.element_route()),
        }
    }

    /// Renews an account, and starts again what its old token kept from starting.
    fn carry_on(&mut self, id: AccountId, token: ClusterToken) {
        self.renew_account(id, token);
        let was_kept_out = |pane: &Pane| {
            let refused = match &pane.phase {
                Phase::Failed(why) => pane.got_401 || why.iter().any(|why| why.token_rejected),
                _ => false,
            };
            // A command that did run is never run again unasked.
            let never_ran = match pane.is_resumable {
                true => pane.spec.session.is_none(),
                false => !pane.has_output,
            };
            pane.account == id && refused && never_ran && !pane.is_guest()
        };
        for pane in self.workspace.ids(&was_kept_out) {
            self.restart(pane, true);
        }
    }

    /// Hangs up its shells, for good.
    pub(super) fn close_element(&mut self) {
        // A duplicate of this browser tab has the same sign-in, and a sign-out would end its shells.
        if (self.workspace.panes()).any(|pane| pane.phase == Phase::TakenOver) {
            for id in self.workspace.ids(&|_| true) {
                self.hang_up(id);
            }
            return;
        }
        while let Some(account) = self.accounts.first() {
            self.close_account(account.id, true);
        }
    }
}
