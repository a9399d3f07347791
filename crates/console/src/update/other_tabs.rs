//! Keeping one sign-in for all of a browser's tabs.
//!
//! Tokens go from tab to tab, and never through lasting storage. Each tab tells
//! all that it holds whenever that changes, and the newer of two tokens wins.
//! Lasting storage has only what a tab that slept must learn: when the browser
//! last signed out, and which refresh tokens are spent.

use serde::{Deserialize, Serialize};

use super::accounts::Accepted;
use crate::account::{AccountState, StoredAccount};
use crate::effect::Effect;
use crate::sign_in::{SharedToken, StoredToken};
use crate::state::Console;
use crate::storage::{Keep, Key};

/// What one tab tells the others.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct News {
    /// Whether it wants to hear what they hold.
    asks: bool,
    /// The last sign-out that it knows of.
    signed_out: i64,
    accounts: Vec<StoredAccount>,
    tokens: Vec<StoredToken>,
    /// What its tools would lose to a sign-out.
    stakes: Vec<String>,
}

impl Console {
    /// Whether it shares its sign-in with the other pages of its origin.
    pub fn shares_sign_in(&self) -> bool {
        self.element.is_none() && !self.shares_origin()
    }

    /// Tells the other tabs what has changed or, if it `asks` for theirs, all the same.
    pub(super) fn tell_tabs(&mut self, asks: bool) {
        // A token that only finishes a sign-out is for no other tab.
        if !self.shares_sign_in() || self.is_finishing_sign_out() {
            return;
        }
        // Each tab hears from a proxy for itself.
        let tokens = self.shared_tokens.iter().filter(|it| !it.is_proxys());
        let mut news = News {
            asks: false,
            signed_out: self.signed_out,
            accounts: self.accounts.iter().map(AccountState::stored).collect(),
            tokens: tokens.map(SharedToken::stored).collect(),
            stakes: self.stakes.iter().map(|it| it.1.clone()).collect(),
        };
        let text = |news: &News| serde_json::to_string(news).unwrap_or_default();
        let last = std::mem::replace(&mut self.told, text(&news));
        if asks || last != self.told {
            news.asks = asks;
            self.emit(Effect::TellTabs(text(&news)));
        }
    }

    pub(super) fn heard_from_tab(&mut self, text: &str) {
        let news = serde_json::from_str::<News>(text).ok();
        let Some(news) = news.filter(|_| self.shares_sign_in()) else {
            return;
        };
        self.follow_sign_out(news.signed_out);
        let is_behind = news.signed_out < self.signed_out;
        if news.asks || is_behind {
            self.told.clear();
        }
        if is_behind {
            return;
        }
        for words in news.stakes {
            let known = self.stakes_elsewhere.get_or_insert_default();
            known.retain(|it| *it != words);
            known.push(words);
        }
        for new in news.tokens.into_iter().filter_map(SharedToken::restore) {
            let mut old = self.shared_tokens.iter();
            if old.all(|old| old.name != new.name || new.is_newer_than(old)) {
                self.put_token(new);
            }
        }
        news.accounts.into_iter().for_each(|it| self.adopt(it));
        self.renew_tokens();
    }

    /// Takes another tab's pasted token. With a shared one, each tab joins for itself.
    fn adopt(&mut self, stored: StoredAccount) {
        let id = self.next_account_id();
        let Some(new) = AccountState::restore(id, &self.clusters, self.gateway, stored) else {
            return;
        };
        let cluster = new.cluster.clone();
        let Some(old) = self.account_of(&cluster.name) else {
            if !new.shared {
                self.pastes.forget(&cluster.name);
                self.add_account(new);
                if self.cluster() == Some(&cluster) {
                    self.arrive(self.route.clone());
                }
            } else if self.may_join(&cluster) {
                self.start_to_join(&cluster);
            }
            return;
        };
        let offered = Accepted {
            cluster,
            token: new.token().clone(),
            user: new.user.clone(),
            secret: String::new(),
            personal: None,
        };
        let fits = old.token().server == offered.token.server
            && self.why_not_renew(old, &offered).is_none();
        if !fits || new.since <= old.since {
            return;
        }
        let (id, is_renewed) = (old.id, !new.shared && *old.token() != offered.token);
        if let Some(account) = self.account_mut(id) {
            (account.shared, account.since) = (new.shared, new.since);
        }
        if is_renewed {
            self.renew_account(id, offered.token);
        }
    }

    /// Another tab has changed the lasting item called `name`.
    pub(super) fn stored_elsewhere(&mut self, name: &str, text: Option<&str>) {
        self.storage.set(Keep::ForGood, name, text);
        if !self.shares_sign_in() {
            return;
        }
        if name == Key::Owners.name() {
            self.owners = self.storage.load(Key::Owners).unwrap_or_default();
        }
        self.follow_sign_out(self.storage.load(Key::SignedOut).unwrap_or_default());
    }

    /// The tab that signed out `at` that time ends the shells. This one may hear
    /// of it much later, and must not end those of the next sign-in.
    fn follow_sign_out(&mut self, at: i64) {
        if at <= self.signed_out {
            return;
        }
        self.signed_out = at;
        if self.holds_tokens() {
            self.go_to_start();
        }
        while let Some(account) = self.accounts.first() {
            self.close_account(account.id, false);
        }
        for cluster in self.clusters.clone() {
            self.give_up_token(&cluster);
        }
    }
}
