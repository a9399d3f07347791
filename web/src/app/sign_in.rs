//! Signing in and out.

use std::rc::Rc;

use porthole_diagnosis::{Action, Diagnosis};
use porthole_protocol::api::{ClusterInfo, SignInKind};
use porthole_protocol::failure::Failure;
use porthole_protocol::paste::{self, PasteError};
use porthole_protocol::target::Target;
use porthole_protocol::token::BearerToken;
use serde_json::json;
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::{JsFuture, future_to_promise, spawn_local};

use super::{App, kind};
use crate::account::{Account, identify};
use crate::api::Api;
use crate::host::Keep;
use crate::route::Route;
use crate::site::server_address;

/// Why a sign-in did not happen.
#[derive(Clone, PartialEq)]
pub enum Refusal {
    /// The paste holds no token.
    Paste(PasteError),
    /// The address is no good, or the token is someone else's.
    Plain(String),
    /// The cluster, or the way to it, said no.
    Diagnosed(Rc<Diagnosis>),
}

impl Refusal {
    /// The diagnosis of a sign-in that failed.
    pub(super) async fn of(api: &Api, failure: Failure) -> Self {
        let target = Target {
            cluster: api.cluster.clone(),
            ..Target::default()
        };
        Self::Diagnosed(Rc::new(api.diagnose(failure, Action::SignIn, target).await))
    }

    /// It in one sentence.
    pub(super) fn summary(&self) -> String {
        match self {
            Self::Paste(error) => error.to_string(),
            Self::Plain(words) => words.clone(),
            Self::Diagnosed(diagnosis) => diagnosis.summary.clone(),
        }
    }
}

/// Who the cluster takes the token of `api` for, or why it refuses it.
pub(super) async fn check_token(api: &Api) -> Result<Option<String>, Refusal> {
    match identify(api).await {
        Ok(user) => Ok(user),
        Err(failure) => Err(Refusal::of(api, failure).await),
    }
}

impl App {
    /// Signs in to `cluster` with what the user pasted or, if they are signed
    /// in already, renews their token. `typed_server` counts only in direct
    /// mode, for a cluster that has no address of its own.
    pub async fn sign_in(
        &self,
        cluster: &ClusterInfo,
        pasted: &str,
        typed_server: &str,
    ) -> Result<(), Refusal> {
        let existing = self.account_of(&cluster.name);
        let known = existing
            .as_ref()
            .and_then(|account| account.api().server)
            .or(cluster.server.clone());
        let server = match known {
            _ if self.gateway => None,
            Some(server) => Some(server),
            None => Some(server_address(typed_server).map_err(|why| Refusal::Plain(why.into()))?),
        };
        let token = token_in(pasted, cluster).map_err(Refusal::Paste)?;
        let api = Api::new(self.host.clone(), cluster.name.clone(), server, token);
        let user = check_token(&api).await?;
        // A pasted token is shared only by a sign-in that has no other source,
        // and never takes the place of one that other clusters are using.
        let shared = kind(cluster) == Some(SignInKind::Token)
            && (self.grant(cluster).is_none()
                || existing.is_some_and(|account| account.shared.get()));
        let grant = json!({"token": api.token.reveal()});
        match self.account_of(&cluster.name) {
            Some(account) if account.user != user => {
                let (old, new) = (account.name(), user.unwrap_or_default());
                return Err(Refusal::Plain(format!(
                    "That token belongs to {new}, and you are signed in as {old}. Sign out first to change identity."
                )));
            }
            Some(account)
                if user.is_none()
                    && account.api().token != api.token
                    && self.has_sessions(&account) =>
            {
                let words = "This cluster cannot tell that both tokens are yours, so the new one would cut off your shells. Close them first.";
                return Err(Refusal::Plain(words.into()));
            }
            Some(account) => account.renew(api),
            None => self
                .accounts
                .borrow_mut()
                .push(Account::new(cluster.clone(), api, user)),
        }
        self.account_of(&cluster.name)
            .inspect(|account| account.shared.set(shared));
        if shared {
            self.keep(cluster, &grant);
        }
        self.store_accounts();
        self.set_overlay(None);
        self.arrive(self.route());
        Ok(())
    }

    fn has_sessions(&self, account: &Rc<Account>) -> bool {
        let panes = self.workspace.borrow().panes();
        panes
            .iter()
            .any(|pane| pane.account == *account && pane.is_running() && pane.is_resumable())
    }

    /// Signs out of every cluster: forgets the tokens, hangs up the shells and
    /// closes the sockets.
    pub fn sign_out(&self) {
        let route = self
            .cluster()
            .map_or(Route::Home, |cluster| Route::start_of(&cluster.name));
        self.go(route);
        let hang_ups: Vec<_> = self
            .accounts()
            .iter()
            .map(|account| self.end(account))
            .collect();
        let given_up = |cluster: &ClusterInfo| {
            let (sign_in, refresh) = self.give_up(cluster)?;
            Some((cluster.clone(), sign_in.sign_out_url.clone(), refresh))
        };
        let grants: Vec<_> = self.clusters.iter().filter_map(given_up).collect();
        self.host.forget(Keep::ForTab, "visit");
        let Some(app) = self.this.upgrade() else {
            return;
        };
        spawn_local(async move {
            let mut exit = None;
            for (cluster, url, refresh) in grants {
                exit = exit.or(url);
                if refresh.is_some()
                    && app
                        .take_step(&cluster, "revoke", json!({"refresh": refresh}))
                        .await
                        .is_err()
                {
                    app.host.notify("This page has forgotten your tokens, but the provider could not be told to revoke them.".into());
                }
            }
            for hang_up in hang_ups {
                hang_up.await.ok();
            }
            exit.inspect(|url| app.leave_for(url));
        });
    }

    /// Forgets `account`, and starts to hang up its shells. That is done when
    /// the result resolves.
    pub(super) fn end(&self, account: &Rc<Account>) -> JsFuture {
        self.forget(account);
        let link = account.link.clone();
        JsFuture::from(future_to_promise(async move {
            if let Some(link) = link {
                link.sign_out().await;
            }
            Ok(JsValue::NULL)
        }))
    }

    /// Follows a sign-out in a duplicate of this browser tab.
    pub(super) fn end_signed_out(&self) {
        for account in self.accounts() {
            if account
                .link
                .as_ref()
                .is_some_and(|link| link.state().signed_out)
            {
                self.give_up(&account.cluster);
                self.forget(&account);
            }
        }
    }

    fn forget(&self, account: &Rc<Account>) {
        let panes = self.workspace.borrow().panes();
        for pane in panes
            .iter()
            .filter(|pane| Rc::ptr_eq(&pane.account, account))
        {
            // The link's own sign-out ends its sessions.
            if !pane.is_resumable() {
                pane.hang_up();
            }
            self.workspace.borrow_mut().remove(pane);
        }
        self.change_tools(|tools| tools.retain(|page| page.cluster != account.cluster.name));
        self.accounts
            .borrow_mut()
            .retain(|other| !Rc::ptr_eq(other, account));
        self.store_accounts();
        self.set_overlay(None);
    }

    pub(super) fn store_accounts(&self) {
        let stored: Vec<_> = self
            .accounts()
            .iter()
            .map(|account| account.stored())
            .collect();
        if stored.is_empty() {
            self.host.forget(Keep::ForTab, "accounts");
            self.host.forget(Keep::ForTab, "workspace");
        } else {
            self.host.store(Keep::ForTab, "accounts", &stored);
        }
    }
}

/// The token that `pasted` holds for `cluster`, whose context in a kubeconfig
/// may have its label or its name.
pub fn token_in(pasted: &str, cluster: &ClusterInfo) -> Result<BearerToken, PasteError> {
    paste::read_among(pasted, &[cluster.title(), &cluster.name])
}
