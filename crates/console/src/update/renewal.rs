//! Keeping shared tokens fresh, and their accounts on the newest one.

use porthole_protocol::api::ClusterInfo;
use porthole_protocol::api::sign_in::{Refresh, Tokens};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::BearerToken;

use super::accounts::Accepted;
use crate::account::{AccountId, AccountState, ClusterToken};
use crate::effect::{Effect, SignInStep};
use crate::sign_in::{Purpose, SharedToken};
use crate::state::Console;

/// How long after a failed renewal the next is tried, in seconds.
const RETRY: i64 = 5;

impl Console {
    /// Makes `tokens` those of the sign-in of `cluster`.
    pub(super) fn keep_tokens(&mut self, cluster: &ClusterInfo, tokens: Tokens) {
        let Some(sign_in) = &cluster.sign_in else {
            return;
        };
        let new = SharedToken::new(&sign_in.name, tokens, self.now);
        self.shared_tokens.retain(|old| !old.is_for(cluster));
        self.shared_tokens.extend(new);
        self.renew_tokens();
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
            let mut tokens = self.shared_tokens.iter_mut();
            if let Some(due) = tokens.find(|it| it.is_for(&cluster) && it.is_due(self.now)) {
                due.renewing = true;
                let refresh = due.refresh.clone();
                let purpose = Purpose::Renew(due.token.clone());
                self.take_step(&cluster, SignInStep::Refresh(Refresh { refresh }, purpose));
            }
        }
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
        match reply.map(|tokens| SharedToken::new(&shared.name, tokens, self.now)) {
            Ok(Some(new)) => {
                *shared = new;
                self.renew_tokens();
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
    pub(super) fn follow(&mut self, id: AccountId, new: Accepted) {
        let Some(account) = self.account_mut(id) else {
            return;
        };
        account.checking_until = None;
        if !account.shared {
            return;
        }
        if account.user == new.user {
            return self.renew_account(id, new.token);
        }
        let words = format!(
            "You are no longer signed in to {} as {}, so those shells were closed.",
            account.cluster.title(),
            account.name()
        );
        self.notify(words);
        self.go(self.pods_route());
        self.close_account(id, true);
    }
}
