//! Signing in, or renewing a token, with text that was pasted.

use porthole_protocol::api::sign_in::Tokens;
use porthole_protocol::api::{ClusterInfo, SignInKind};
use porthole_protocol::paste::{self, PasteError};
use porthole_protocol::token::BearerToken;

use super::accounts::Accepted;
use crate::account::{AccountState, ClusterToken};
use crate::effect::Effect;
use crate::pane::Pane;
use crate::sign_in::{Purpose, SignInError, kind};
use crate::state::Console;

impl Console {
    /// Has the cluster check the token that `text` holds. `typed_server` counts
    /// only in direct mode, for a cluster that has no address yet.
    pub(super) fn check_text(
        &mut self,
        cluster: &ClusterInfo,
        text: &str,
        typed_server: Result<String, &str>,
        purpose: Purpose,
    ) {
        let account = self.account_of(&cluster.name);
        let known = account.and_then(|account| account.token().server.clone());
        let server = match known.or(cluster.server.clone()).map_or(typed_server, Ok) {
            _ if self.gateway => None,
            Ok(server) => Some(server),
            Err(why) => {
                return self.sign_in_failed(cluster, &purpose, SignInError::Plain(why.into()));
            }
        };
        match paste::read_plain(text) {
            Some(found) => self.check_found(cluster, found, server, purpose),
            None => self.emit(Effect::ReadDocument {
                cluster: cluster.name.clone(),
                contexts: [cluster.title().into(), cluster.name.clone()],
                text: text.into(),
                server,
                purpose,
            }),
        }
    }

    pub(super) fn check_found(
        &mut self,
        cluster: &ClusterInfo,
        found: Result<BearerToken, PasteError>,
        server: Option<String>,
        purpose: Purpose,
    ) {
        match found {
            Ok(token) => {
                let token = ClusterToken {
                    server,
                    ..ClusterToken::through_gateway(&cluster.name, token)
                };
                self.emit(Effect::Identify(token, purpose));
            }
            Err(error) => self.sign_in_failed(cluster, &purpose, SignInError::Paste(error)),
        }
    }

    pub(super) fn use_paste(&mut self, accepted: Accepted) {
        let cluster = accepted.cluster.clone();
        if self.is_finishing_sign_out() {
            if let Err(words) = self.finish_with(&accepted) {
                self.sign_in_failed(&cluster, &Purpose::Paste, SignInError::Plain(words));
            }
            return;
        }
        let account = self.account_of(&cluster.name);
        if let Some(words) = account.and_then(|it| self.why_not_renew(it, &accepted)) {
            return self.sign_in_failed(&cluster, &Purpose::Paste, SignInError::Plain(words));
        }
        // A pasted token is shared only by a sign-in that has no other source,
        // and never takes the place of one that other clusters are using.
        let shared = kind(&cluster) == Some(SignInKind::Token)
            && (self.shared_token(&cluster).is_none() || account.is_some_and(|it| it.shared));
        let tokens = Tokens {
            token: accepted.token.token.reveal().into(),
            ..Tokens::default()
        };
        match account {
            Some(account) => self.renew_account(account.id, accepted.token),
            None => self.begin_account(accepted, shared),
        }
        self.set_shared(&cluster, shared);
        if shared {
            self.keep_tokens(&cluster, tokens);
        }
        self.pastes.forget(&cluster.name);
        self.set_overlay(None);
        self.arrive(self.route.clone());
    }

    pub(super) fn why_not_renew(&self, account: &AccountState, new: &Accepted) -> Option<String> {
        if account.user != new.user {
            let (old, new) = (account.name(), new.user.as_deref().unwrap_or_default());
            return Some(format!(
                "That token belongs to {new}, and you are signed in as {old}. Sign out first to change identity."
            ));
        }
        let is_live = |pane: &Pane| pane.account == account.id && pane.is_running();
        if !self.gateway
            && !account.is_claimed_by(&new.token)
            && self.workspace.panes().any(is_live)
        {
            return Some(
                "That token may be another user’s, and your shells run as you. Close them first."
                    .into(),
            );
        }
        let has_sessions = (self.workspace.panes())
            .any(|pane| pane.account == account.id && pane.is_running() && pane.is_resumable);
        (new.user.is_none() && *account.token() != new.token && has_sessions).then(|| {
            "This cluster cannot tell that both tokens are yours, so the new one would cut off your shells. Close them first.".into()
        })
    }
}
