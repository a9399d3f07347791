//! Signing out of every cluster.

use porthole_protocol::api::ClusterInfo;
use porthole_protocol::api::sign_in::Refresh;

use crate::account::AccountId;
use crate::effect::SignInStep;
use crate::route::Route;
use crate::sign_in::{Attempts, SharedToken};
use crate::state::{Console, SigningOut};
use crate::storage::Key;

impl Console {
    /// Forgets the tokens at once. The page leaves for the provider's own
    /// sign-out only when the shells are hung up and the tokens revoked.
    pub(super) fn sign_out(&mut self) {
        let cluster = self.cluster();
        self.go(cluster.map_or(Route::Home, |it| Route::start_of(&it.name)));
        let mut waiting = self.signing_out.take().unwrap_or_default();
        while let Some(id) = self.accounts.first().map(|account| account.id) {
            self.close_account(id, true);
            waiting.accounts.push(id);
        }
        for cluster in self.clusters.clone() {
            let Some(SharedToken { refresh, .. }) = self.give_up_token(&cluster) else {
                continue;
            };
            let exit = (cluster.sign_in.as_ref()).and_then(|it| it.sign_out_url.clone());
            waiting.exit = waiting.exit.or(exit);
            if refresh.is_some() {
                waiting.revocations += 1;
                self.take_step(&cluster, SignInStep::Revoke(Refresh { refresh }));
            }
        }
        self.store_text(Key::Visit, None);
        self.signing_out = Some(waiting);
        self.finish_sign_out();
    }

    /// Takes away the token of the sign-in of `cluster`, and forgets every failure to join.
    pub(super) fn give_up_token(&mut self, cluster: &ClusterInfo) -> Option<SharedToken> {
        (self.joins_paused, self.joins) = (true, Attempts::default());
        let mut tokens = self.shared_tokens.iter();
        let place = tokens.position(|token| token.is_for(cluster))?;
        Some(self.shared_tokens.remove(place))
    }

    pub(super) fn account_closed(&mut self, id: AccountId) {
        if let Some(waiting) = &mut self.signing_out {
            waiting.accounts.retain(|other| *other != id);
        }
        self.finish_sign_out();
    }

    pub(super) fn revoked(&mut self, worked: bool) {
        if !worked {
            self.notify("This page has forgotten your tokens, but the provider could not be told to revoke them.".into());
        }
        if let Some(waiting) = &mut self.signing_out {
            waiting.revocations = waiting.revocations.saturating_sub(1);
        }
        self.finish_sign_out();
    }

    fn finish_sign_out(&mut self) {
        let is_done = |it: &mut SigningOut| it.accounts.is_empty() && it.revocations == 0;
        if let Some(url) = self.signing_out.take_if(is_done).and_then(|it| it.exit) {
            self.leave_for(url);
        }
    }
}
