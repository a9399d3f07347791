//! Keeping the browser's storage in step with the state, and reading it back.

use serde::Serialize;

use crate::account::{AccountState, StoredAccount};
use crate::effect::Effect;
use crate::kept_runs::KeptRuns;
use crate::pane::{PaneId, Spec};
use crate::sign_in::{SharedToken, StoredToken};
use crate::state::Console;
use crate::storage::{Keep, Key};
use crate::workspace::{Layout, StoredTab, Tile};

impl Console {
    pub(super) fn restore(&mut self) {
        self.settings = self.storage.load(Key::Settings).unwrap_or_default();
        if self.may_store(Key::DirectShells) && !self.gateway {
            self.direct_shells = self.storage.load(Key::DirectShells).unwrap_or_default();
        }
        if !self.may_store(Key::Tools) {
            return;
        }
        self.tools = self.storage.load(Key::Tools).unwrap_or_default();
        self.queries = self.storage.load(Key::Queries).unwrap_or_default();
        self.lists_all = self.storage.text(Key::ListsAll).map(Into::into);
        if !self.may_store(Key::Accounts) {
            return;
        }
        self.owners = self.storage.load(Key::Owners).unwrap_or_default();
        self.signed_out = self.storage.load(Key::SignedOut).unwrap_or_default();
        // This tab was closed or asleep when the browser signed out.
        if self.storage.load(Key::After).unwrap_or(0) < self.signed_out {
            self.tools.clear();
            self.save_runs();
            self.queries.clear();
            self.lists_all = None;
            return self.store_text(Key::Workspace, None);
        }
        self.runs = KeptRuns::read(self.storage.load(Key::Runs).unwrap_or_default());
        let tokens: Vec<StoredToken> = self.storage.load(Key::SharedTokens).unwrap_or_default();
        self.shared_tokens = (tokens.into_iter().filter_map(SharedToken::restore)).collect();
        self.follow_pass();
        let accounts: Vec<StoredAccount> = self.storage.load(Key::Accounts).unwrap_or_default();
        for stored in accounts {
            let id = self.next_account_id();
            if let Some(account) = AccountState::restore(id, &self.clusters, self.gateway, stored) {
                let (cluster, user) = (&account.cluster.name, &account.user);
                if self.gateway && self.owners.secret(cluster, user).is_none() {
                    self.owners.set(cluster, user, &account.secret);
                    self.save_owners();
                }
                self.add_account(account);
            }
        }
        self.restore_terminals();
    }

    pub(super) fn restore_terminals(&mut self) {
        let tabs: Vec<StoredTab> = self.storage.load(Key::Workspace).unwrap_or_default();
        let mut current = None;
        for tab in tabs {
            let shells = Vec::from_iter(tab.panes.into_iter().map(|spec| self.restore_pane(spec)));
            let shell = |place: usize| shells.get(place).cloned().flatten();
            let row = (0..shells.len()).map(|it| Layout::Tile(Tile::Shell(it as PaneId)));
            let layout = tab.layout.unwrap_or_else(|| Layout::even(tab.stacked, row));
            let layout = layout.map(&mut |tile| match tile {
                Tile::Shell(place) => shell(*place as usize),
                Tile::Tool(page) => self.tools.contains(page).then(|| tile.clone()),
            });
            if let Some(restored) = layout.and_then(|it| self.workspace.gather(&it)) {
                restored.is_zoomed = tab.zoomed && restored.is_split();
            }
            current = current.or(tab.current.and_then(shell));
        }
        if let Some(tile) = current {
            self.workspace.select(&tile);
        }
    }

    fn restore_pane(&mut self, spec: Spec) -> Option<Tile> {
        // A frame's page keeps this for it, and must not start a command that way.
        let resumes = self.gateway && (spec.session.is_some() || spec.watch.is_some());
        let pane = resumes.then(|| self.make_pane(spec))??;
        let id = pane.id;
        self.workspace.add(pane);
        self.start_pane(id);
        Some(Tile::Shell(id))
    }

    /// Writes whatever has changed.
    pub(super) fn save(&mut self) {
        let accounts: Vec<_> = self.accounts.iter().map(AccountState::stored).collect();
        let tokens: Vec<_> = self.shared_tokens.iter().map(SharedToken::stored).collect();
        self.store_text(Key::Accounts, list(&accounts));
        self.store_text(Key::SharedTokens, list(&tokens));
        let after = Some(self.signed_out).filter(|at| *at > 0 && self.holds_tokens());
        self.store_text(Key::After, after.map(|at| at.to_string()));
        self.store_text(Key::Tools, list(&self.tools));
        self.store_text(Key::Queries, list(&self.queries));
        self.store_text(Key::ListsAll, self.lists_all.clone());
        // An element's terminals are still to be restored while it waits for a token.
        if !self.accounts.is_empty() {
            self.store(Key::Workspace, &self.workspace.stored());
        }
    }

    /// They can be large, so [`Self::save`] does not look at them.
    pub(super) fn save_runs(&mut self) {
        self.store_text(Key::Runs, list(&self.runs.stored()));
    }

    pub(super) fn store(&mut self, key: Key, value: &impl Serialize) {
        self.store_text(key, serde_json::to_string(value).ok());
    }

    pub(super) fn store_text(&mut self, key: Key, text: Option<String>) {
        let (keep, name) = (key.keep(), key.name());
        if !self.may_store(key) {
            return;
        }
        // What is kept for good may have been changed by another browser tab.
        if self.storage.set(keep, &name, text.as_deref()) || keep == Keep::ForGood {
            self.emit(Effect::Store(keep, name, text));
        }
    }

    fn may_store(&self, key: Key) -> bool {
        match (&self.element, key) {
            _ if key.is_of_sign_in() => self.shares_sign_in(),
            _ if key.keep() == Keep::ForGood => true,
            (Some(_), Key::Workspace | Key::Secret(_) | Key::User(_)) => true,
            (Some(_), Key::Ran | Key::DirectShells) => true,
            // The attributes alone say what a bare element shows.
            (Some(element), Key::Tools | Key::Queries | Key::ListsAll | Key::Place) => {
                !element.is_bare
            }
            // That storage is another site's, and gets no token.
            (Some(_), _) => false,
            // A visit to a provider leaves the page, and its note holds no token.
            (None, Key::Visit) => true,
            (None, _) => !self.shares_origin(),
        }
    }
}

/// An empty list is not stored, so that a sign-out leaves nothing.
pub(super) fn list<T: Serialize>(items: &[T]) -> Option<String> {
    serde_json::to_string(items)
        .ok()
        .filter(|_| !items.is_empty())
}
