//! The start, renewal and end of an account.

use std::rc::Rc;

use porthole_protocol::api::ClusterInfo;

use crate::account::{AccountId, AccountState, ClusterToken, SocketStatus};
use crate::effect::Effect;
use crate::route::Route;
use crate::state::Console;
use crate::storage::Key;

/// A token that its cluster has accepted.
pub(super) struct Accepted {
    pub cluster: Rc<ClusterInfo>,
    pub token: ClusterToken,
    pub user: Option<String>,
    /// The secret to use if it starts an account, and there is no better one.
    pub secret: String,
    /// The secret that the gateway gives this user on every machine.
    pub personal: Option<String>,
}

impl Console {
    pub(super) fn next_account_id(&mut self) -> AccountId {
        self.last_account += 1;
        AccountId(self.last_account)
    }

    pub(super) fn account_mut(&mut self, id: AccountId) -> Option<&mut AccountState> {
        self.accounts.iter_mut().find(|account| account.id == id)
    }

    pub(super) fn begin_account(&mut self, new: Accepted, shared: bool) {
        let (id, secret) = (self.next_account_id(), self.choose_secret(&new));
        let mut account = AccountState::new(id, new.cluster, new.token, new.user, secret);
        account.shared = shared;
        self.add_account(account);
    }

    pub(super) fn add_account(&mut self, account: AccountState) {
        self.emit(Effect::OpenAccount {
            id: account.id,
            token: account.token().clone(),
            secret: account.secret.clone(),
        });
        self.accounts.push(account);
    }

    /// Goes on with a new token of the same identity.
    pub(super) fn renew_account(&mut self, id: AccountId, token: ClusterToken) {
        if let Some(account) = self.account_mut(id) {
            account.set_token(token.clone());
            self.emit(Effect::RenewAccount(id, token));
            self.find_containers_again(id);
        }
    }

    pub(super) fn set_shared(&mut self, cluster: &ClusterInfo, shared: bool) {
        let mut accounts = self.accounts.iter_mut();
        if let Some(account) = accounts.find(|account| account.cluster.name == cluster.name) {
            (account.shared, account.since) = (shared, self.now.max(account.since + 1));
        }
    }

    pub(super) fn socket_changed(&mut self, id: AccountId, status: SocketStatus) {
        self.shells_reached(id, status.up);
        let Some(account) = self.account_mut(id) else {
            self.element_ending_progressed(id, &status);
            return self.ending_progressed(id, &status);
        };
        account.socket = status;
        if account.socket.signed_out {
            self.signed_out_elsewhere(id);
        }
    }

    /// Someone else who has an account's secret has signed out, which ended its shells.
    fn signed_out_elsewhere(&mut self, id: AccountId) {
        // In an element, that is its copy in a duplicate of the browser tab.
        let Some(account) = self.account_by_id(id).filter(|_| self.has_owners()) else {
            return self.close_account(id, false);
        };
        let (cluster, secret) = (account.cluster.clone(), account.secret.clone());
        if (self.workspace.panes()).any(|pane| pane.account == id && !pane.is_guest()) {
            self.notify(format!(
                "You signed out in another browser, which ended your shells in {}.",
                cluster.title()
            ));
        }
        self.reopen_account(id, secret);
    }

    /// Forgets an account with its terminals and tools. Only `sign_out` ends its sessions.
    pub(super) fn close_account(&mut self, id: AccountId, sign_out: bool) {
        let Some(place) = self.accounts.iter().position(|account| account.id == id) else {
            return;
        };
        let cluster = self.accounts.remove(place).cluster;
        for pane in (self.workspace).ids(&|pane| pane.account == id && !pane.is_resumable) {
            self.hang_up(pane);
        }
        for pane in self.workspace.ids(&|pane| pane.account == id) {
            self.discard(pane);
        }
        self.close_shell_list(id);
        if sign_out {
            self.forget_direct_shells(&cluster.name);
        }
        self.tools.retain(|page| page.cluster != cluster.name);
        self.runs.forget(&cluster.name);
        self.save_runs();
        self.stakes.retain(|it| it.0.cluster != cluster.name);
        (self.queries).retain(|(link, _)| Route::parse(link).cluster() != Some(&cluster.name));
        self.lists_all.take_if(|it| *it == cluster.name);
        if self.accounts.is_empty() {
            self.store_text(Key::Workspace, None);
        }
        self.set_overlay(None);
        self.emit(Effect::CloseAccount { id, sign_out });
    }
}
