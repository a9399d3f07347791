//! Keeping shared tokens fresh, and their accounts on the newest one.

use porthole_protocol::api::sign_in::{Refresh, Tokens};
use porthole_protocol::api::{ClusterInfo, SignInKind};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::BearerToken;

use super::accounts::Accepted;
use crate::account::{AccountId, AccountState, ClusterToken};
use crate::effect::{Effect, SignInStep};
use crate::sign_in::{Purpose, SharedToken, kind};
use crate::state::Console;
use crate::storage::Key;

/// How long after a failed renewal the next is tried, in seconds.
const RETRY: i64 = 5;

impl Console {
    /// Makes `tokens` those of the sign-in of `cluster`.
    pub(super) fn keep_tokens(&mut self, cluster: &ClusterInfo, tokens: Tokens) {
        let Some(sign_in) = &cluster.sign_in else {
            return;
        };
        let Some(mut new) = SharedToken::new(&sign_in.name, tokens, self.now) else {
            return self.shared_tokens.retain(|old| !old.is_for(cluster));
        };
        let old = self.shared_token(cluster);
        let last = old.map_or(0, |it| it.since).max(self.renewed_at(&new.name));
        new.since = new.since.max(last + 1);
        if let Some(refresh) = &new.refresh
            && old.is_none_or(|old| old.refresh != new.refresh)
        {
            match sign_in.kind {
                SignInKind::Local => self.store(Key::Pass, refresh),
                _ => self.store(Key::Renewed(&new.name), &new.since),
            }
        }
        self.put_token(new);
        self.renew_tokens();
    }

    /// Makes `new` the token of its sign-in. Clusters that refused the last one get another try.
    pub(super) fn put_token(&mut self, new: SharedToken) {
        if self.shared_tokens.iter().all(|old| old.token != new.token) {
            for cluster in self.clusters.iter().filter(|it| new.is_for(it)) {
                self.joins.forget_failure(&cluster.name);
            }
        }
        self.shared_tokens.retain(|old| old.name != new.name);
        self.shared_tokens.push(new);
    }

    /// When any tab last got a new refresh token from the sign-in called `name`.
    fn renewed_at(&self, name: &str) -> i64 {
        let stored = self.storage.load(Key::Renewed(name));
        stored.filter(|_| self.shares_sign_in()).unwrap_or_default()
    }

    /// Renews a token of local mode if the browser has since signed in to a later gateway.
    pub(super) fn follow_pass(&mut self) {
        for cluster in self.clusters.clone() {
            let (pass, mut tokens) = (self.pass(&cluster), self.shared_tokens.iter_mut());
            if let Some(old) = tokens.find(|it| it.is_for(&cluster) && it.refresh != pass)
                && pass.is_some()
            {
                (old.refresh, old.due) = (pass, Some(self.now));
            }
        }
    }

    pub(super) fn has_renewals_due(&self, now: i64) -> bool {
        let is_due = |cluster: &ClusterInfo| {
            let account = self.account_of(&cluster.name);
            self.shared_token(cluster).is_some_and(|it| it.is_due(now))
                || account.is_some_and(|it| self.newer_token(it, now).is_some())
        };
        self.clusters.iter().any(|cluster| is_due(cluster))
    }

    /// The shared token that `account` should now be moved to.
    fn newer_token(&self, account: &AccountState, now: i64) -> Option<ClusterToken> {
        let newest = &self.shared_token(&account.cluster)?.token;
        let may_check = account.checking_until.is_none_or(|until| until <= now);
        (account.shared && may_check && account.token().token != *newest)
            .then(|| ClusterToken::through_gateway(&account.cluster.name, newest.clone()))
    }

    /// Renews the shared tokens that are due, and brings accounts up to date with theirs.
    pub(super) fn renew_tokens(&mut self) {
        for place in 0..self.accounts.len() {
            if let Some(token) = self.newer_token(&self.accounts[place], self.now) {
                let account = &mut self.accounts[place];
                account.checking_until = Some(i64::MAX);
                let purpose = Purpose::Follow(account.id);
                self.emit(Effect::Identify(token, purpose));
            }
        }
        for cluster in self.clusters.clone() {
            self.renew_if_due(&cluster);
        }
    }

    fn renew_if_due(&mut self, cluster: &ClusterInfo) {
        let mut tokens = self.shared_tokens.iter();
        let Some(place) = tokens.position(|it| it.is_for(cluster) && it.is_due(self.now)) else {
            return;
        };
        let newest = self.renewed_at(&self.shared_tokens[place].name);
        let due = &mut self.shared_tokens[place];
        // A provider that is shown a spent refresh token ends the sign-in, for every tab.
        if kind(cluster) == Some(SignInKind::Provider) && due.since < newest {
            (due.due, due.lapsed) = (None, true);
            return self.tell_tabs(true);
        }
        due.renewing = true;
        let (refresh, purpose) = (due.refresh.clone(), Purpose::Renew(due.token.clone()));
        self.take_step(cluster, SignInStep::Refresh(Refresh { refresh }, purpose));
    }

    /// Takes the answer to the renewal of `old`, unless that has been replaced or given up.
    pub(super) fn renewed(
        &mut self,
        cluster: &ClusterInfo,
        old: &BearerToken,
        reply: Result<Tokens, Failure>,
    ) {
        let mut tokens = self.shared_tokens.iter_mut();
        let Some(shared) = tokens.find(|it| it.is_for(cluster) && it.token == *old) else {
            return;
        };
        let retry = Some(self.now + RETRY);
        shared.renewing = false;
        match reply {
            Ok(tokens) if BearerToken::new(&tokens.token).is_ok() => {
                let secret = shared.secret.clone();
                self.keep_tokens(cluster, Tokens { secret, ..tokens });
            }
            Err(Failure::Gateway {
                code: Refusal::ProviderRefused,
                ..
            }) => (shared.due, shared.lapsed) = (None, true),
            Err(
                Failure::Proxy { status: ..500, .. }
                | Failure::Gateway {
                    code: Refusal::ProxyTokenMissing,
                    ..
                },
            ) => (shared.due, shared.lapsed) = (retry, true),
            _ => shared.due = retry,
        }
    }

    /// While the cluster does not say whose the new token is, the account keeps its old one.
    pub(super) fn follow_later(&mut self, id: AccountId) {
        let retry = self.now + RETRY;
        if let Some(account) = self.account_mut(id) {
            account.checking_until = Some(retry);
        }
    }

    /// Gives an account its sign-in's new token. If that is someone else's, the
    /// account ends instead, and the cluster is joined afresh when it is next shown.
    /// Its shells run on, for its own user to find.
    pub(super) fn follow(&mut self, id: AccountId, new: Accepted) {
        let Some(account) = self.account_mut(id) else {
            return;
        };
        account.checking_until = None;
        if !account.shared {
            return;
        }
        if account.user == new.user {
            // A change of secret would cut off what a tool is doing.
            if new.personal.is_some() && self.tools.is_empty() {
                self.choose_secret(&new);
            }
            return self.renew_account(id, new.token);
        }
        let words = format!(
            "You are no longer signed in to {} as {}. Those shells wait for that user’s next sign-in.",
            account.cluster.title(),
            account.name()
        );
        self.notify(words);
        self.go(self.pods_route());
        self.close_account(id, false);
    }
}
