//! Which secret an account uses, and bringing one from another browser.

use porthole_protocol::api::ownership::{Action, Call};
use porthole_protocol::failure::Failure;
use porthole_protocol::launch::Program;
use porthole_protocol::session::SessionInfo;

use super::accounts::Accepted;
use crate::account::{AccountId, AccountState};
use crate::effect::Effect;
use crate::ownership::Handover;
use crate::pane::Pane;
use crate::shells::{owner_label, owner_of};
use crate::state::{Console, Overlay};
use crate::storage::Key;

impl Console {
    /// Whether shells here belong to the browser. An element's are its own, and direct mode has none.
    pub fn has_owners(&self) -> bool {
        self.gateway && self.element.is_none()
    }

    pub(super) fn save_owners(&mut self) {
        let now = self.now;
        (self.owners.0).retain(|owner| {
            (owner.leaving.as_ref()).is_none_or(|it| !it.shells.is_empty() || !it.is_over(now))
        });
        self.store_text(Key::Owners, super::storing::list(&self.owners.0));
    }

    /// The secret for the user of `new`, which is kept from now on. One that the
    /// gateway gives them on every machine is best, but not at the price of shells.
    pub(super) fn choose_secret(&mut self, new: &Accepted) -> String {
        let (cluster, user) = (&new.cluster.name, &new.user);
        if !self.has_owners() {
            return new.secret.clone();
        }
        let is_worth_keeping = |kept: &&str| {
            new.personal.is_none() || self.has_shells(&owner_label(cluster, user, kept))
        };
        let secret = (self.owners.secret(cluster, user).filter(is_worth_keeping))
            .or(self.owners.left_behind(cluster, user, self.now))
            .or(new.personal.as_deref())
            .unwrap_or(&new.secret)
            .to_owned();
        if self.owners.secret(cluster, user) != Some(&secret) {
            self.owners.set(cluster, user, &secret);
            self.save_owners();
        }
        secret
    }

    /// The shells that may be running for the owner with this label, as far as this browser knows.
    pub(super) fn known_shells(&self, owner: &str) -> Vec<SessionInfo> {
        let Some(list) = self.shells.lists.iter().find(|it| it.owner == owner) else {
            let remembered = self.remembered_for(owner).into_iter();
            return remembered.map(|(_, it)| it.into_info(self.now)).collect();
        };
        let running = (list.known.iter().map(|it| &it.info)).filter(|it| it.may_run());
        // These may go to lasting storage, which is no place for a command line or a share key.
        let plain = |shell: &SessionInfo| SessionInfo {
            id: shell.id.clone(),
            target: shell.target.clone(),
            program: Program {
                command: None,
                ..shell.program.clone()
            },
            mark: shell.mark.clone(),
            keeper: shell.keeper.clone(),
            ..SessionInfo::default()
        };
        running.map(plain).collect()
    }

    pub(super) fn has_shells(&self, owner: &str) -> bool {
        !self.known_shells(owner).is_empty()
    }

    /// Moves each account to the browser's secret, once it has no shell under its own.
    pub(super) fn align_secrets(&mut self) {
        let is_free = |account: &AccountState| {
            let is_busy = |pane: &Pane| pane.account == account.id && pane.is_running();
            !self.workspace.panes().any(is_busy) && !self.has_shells(&owner_of(account))
        };
        let moves = self.accounts.iter().filter_map(|account| {
            let secret = self.owners.secret(&account.cluster.name, &account.user)?;
            (secret != account.secret && is_free(account)).then(|| (account.id, secret.to_owned()))
        });
        for (id, secret) in Vec::from_iter(moves) {
            self.reopen_account(id, secret);
        }
    }

    /// Gives an account new connections, with `secret` and no terminals.
    pub(super) fn reopen_account(&mut self, id: AccountId, secret: String) {
        let new_id = self.next_account_id();
        let Some(place) = self.accounts.iter().position(|it| it.id == id) else {
            return;
        };
        let new = self.accounts[place].reopened(new_id, secret);
        if self.pane().is_some_and(|pane| pane.account == id) {
            self.go(self.pods_route());
        }
        let tools = self.tools.clone();
        self.close_account(id, false);
        self.add_account(new);
        self.accounts[place..].rotate_right(1);
        self.tools = tools;
    }

    /// Asks for a one-time code or, given one, for the secret that it stands for.
    pub(super) fn begin_handover(&mut self, cluster: &str, code: Option<String>) {
        let account = self.account_of(cluster);
        let Some(account) = account.filter(|_| self.handover != Some(Handover::Busy)) else {
            return;
        };
        let action = match code {
            None => Action::Offer(account.secret.clone()),
            Some(code) if !self.has_shells(&owner_of(account)) => Action::Redeem(code),
            Some(_) => {
                let words = "This browser has shells of its own here, and would lose them. End those first, or show a code here and enter it there.";
                self.handover = Some(Handover::Failed(words.into()));
                return;
            }
        };
        let cluster = cluster.into();
        self.emit(Effect::Ownership(account.id, Call { cluster, action }));
        self.handover = Some(Handover::Busy);
    }

    pub(super) fn handover_answered(
        &mut self,
        id: AccountId,
        action: &Action,
        reply: Result<Option<String>, Failure>,
    ) {
        let Some(account) = self.account_by_id(id) else {
            return;
        };
        let (cluster, user) = (account.cluster.name.clone(), account.user.clone());
        let outcome = match (action, reply) {
            (Action::Redeem(_), Ok(Some(secret))) => {
                self.owners.set(&cluster, &user, &secret);
                self.save_owners();
                self.notify("This browser now has the other one’s shells.".into());
                self.set_overlay(None);
                return self.go(self.pods_route());
            }
            (_, Ok(Some(code))) => Handover::Code(code),
            (_, Ok(None)) => Handover::Failed(format!(
                "That code is mistyped, used or too old, or was not made by {}.",
                account.name()
            )),
            (_, Err(failure)) => Handover::Failed(format!("That failed: {}", failure.message())),
        };
        self.handover = Some(outcome).filter(|_| self.overlay == Some(Overlay::Handover));
    }
}
