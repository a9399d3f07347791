//! Signing in and out of a console whose tokens come from the page around it.

use super::accounts::Accepted;
use crate::account::{AccountId, AccountState, ClusterToken, SocketStatus, UNNAMED};
use crate::effect::Effect;
use crate::pane::{Pane, Phase};
use crate::route::Route;
use crate::state::{Console, Element};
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
                if let Some(account) = other {
                    self.turn_away(account.id, &new);
                }
                self.begin_in_element(new);
            }
        }
        self.emit(Effect::AnswerElement(call, Ok(())));
    }

    fn keeps_shells(&self, account: &AccountState, new: &Accepted) -> bool {
        match self.gateway {
            // With no name, the gateway knows a sign-in only by its very token.
            true => {
                account.user == new.user && (new.user.is_some() || *account.token() == new.token)
            }
            false => account.is_claimed_by(&new.token),
        }
    }

    /// Ends an account, because the page may have another user now, who must not get its shells.
    fn turn_away(&mut self, id: AccountId, new: &Accepted) {
        let old = self.account_by_id(id).map(AccountState::name);
        // A token that may only have been renewed is no reason to end any work.
        if old != Some(&name_of(new)) {
            return self.close_account(id, true);
        }
        if (self.workspace.panes()).any(|pane| pane.account == id && pane.is_running()) {
            self.notify("The new token may be another user’s, so the terminal was taken off its shell. Any job there runs on.".into());
        }
        self.let_go(id);
    }

    fn begin_in_element(&mut self, mut new: Accepted) {
        let Some(element) = &mut self.element else {
            return;
        };
        let (cluster, user) = (new.cluster.name.clone(), name_of(&new));
        let would_repeat =
            element.is_bare && element.command.is_some() && !element.signed_in.is_empty();
        let is_closing = element.closing.is_some();
        // Only the first sign-in to a cluster may have the shells from before, if they are its user's.
        let is_back = !element.signed_in.contains(&cluster)
            && (self.storage.text(Key::User(&cluster))).is_none_or(|last| last == user);
        element.signed_in.push(cluster.clone());
        if is_back {
            let kept = self.storage.text(Key::Secret(&cluster));
            new.secret = kept.map_or(new.secret, Into::into);
        }
        self.store_text(Key::Secret(&cluster), Some(new.secret.clone()));
        self.store_text(Key::User(&cluster), Some(user));
        self.begin_account(new, false);
        if is_closing {
            return self.close_element();
        }
        if is_back && self.accounts.len() == 1 {
            self.restore_terminals();
        }
        match self.workspace.current().filter(|_| self.is_bare()) {
            // A command is not run twice.
            _ if would_repeat => self.emit(Effect::CloseElement),
            // Its pod may no longer be the one that a selector would find.
            Some(pane) => self.select(pane.id),
            None => {
                if !self.recall_command() {
                    self.arrive(self.element_route());
                }
            }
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

    /// Leaves its shells running, for the element that takes its place.
    pub(super) fn detach_element(&mut self) {
        while let Some(account) = self.accounts.first() {
            self.let_go(account.id);
        }
    }

    /// Ends an account, but no work. To the gateway that is a closed tab, not a Detach:
    /// an element opens a shell by being seen, and a day of those would use up its user's share.
    fn let_go(&mut self, id: AccountId) {
        for pane in self.workspace.ids(&|pane| pane.account == id) {
            self.leave_direct_shell(pane);
            self.discard(pane);
        }
        self.close_account(id, false);
    }

    /// Hangs up its shells, for good. Those in a cluster that it has yet to
    /// sign in to follow when it is given that token.
    pub(super) fn close_element(&mut self) {
        let ids: Vec<_> = self.accounts.iter().map(|account| account.id).collect();
        // A duplicate of this browser tab has the same sign-in, and a sign-out would end its shells.
        let is_duplicated = (self.workspace.panes()).any(|pane| pane.phase == Phase::TakenOver);
        if let Some(element) = &mut self.element {
            let closing = element.closing.get_or_insert_default();
            closing.extend(ids.iter().filter(|_| !is_duplicated));
        }
        if is_duplicated {
            for id in self.workspace.ids(&|_| true) {
                self.hang_up(id);
            }
            return;
        }
        for id in ids {
            self.end_leftovers(id);
            self.close_account(id, true);
        }
    }

    /// How the socket of an account stands that a closed element is signing out.
    pub(super) fn element_ending_progressed(&mut self, id: AccountId, status: &SocketStatus) {
        let is_its = |it: &&mut Element| it.closing.iter().flatten().any(|other| *other == id);
        if let Some(element) = self.element.as_mut().filter(is_its) {
            element.unended.retain(|other| *other != id);
            let is_left = match status.signed_out {
                true => status.remaining > 0,
                false => !status.up,
            };
            element.unended.extend(is_left.then_some(id));
        }
    }

    pub(super) fn element_account_closed(&mut self, id: AccountId) {
        if let Some(closing) = self.element.as_mut().and_then(|it| it.closing.as_mut()) {
            closing.retain(|other| *other != id);
        }
    }
}

/// The name that its account will have.
fn name_of(new: &Accepted) -> String {
    let name = new.user.clone().or(new.token.claims().subject);
    name.unwrap_or_else(|| UNNAMED.into())
}
