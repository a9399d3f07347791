//! Signing in and out.

use std::rc::Rc;

use porthole_diagnosis::{Action, Diagnosis};
use porthole_protocol::api::ClusterInfo;
use porthole_protocol::paste::{self, PasteError};
use porthole_protocol::target::Target;
use wasm_bindgen_futures::spawn_local;

use super::App;
use crate::account::{Account, identify};
use crate::api::{Api, server_address};
use crate::host::Keep;
use crate::route::Route;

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
        let token = paste::read(pasted, Some(cluster.title())).map_err(Refusal::Paste)?;
        let api = Api::new(self.host.clone(), cluster.name.clone(), server, token);
        let user = match identify(&api).await {
            Ok(user) => user,
            Err(failure) => {
                let target = Target {
                    cluster: cluster.name.clone(),
                    ..Target::default()
                };
                return Err(Refusal::Diagnosed(Rc::new(
                    api.diagnose(failure, Action::SignIn, target).await,
                )));
            }
        };
        match self.account_of(&cluster.name) {
            Some(account) if account.user != user => {
                let (old, new) = (account.name(), user.unwrap_or_default());
                return Err(Refusal::Plain(format!(
                    "That token belongs to {new}, and you are signed in as {old}. Sign out first to change identity."
                )));
            }
            Some(account) => account.renew(api),
            None => self
                .accounts
                .borrow_mut()
                .push(Account::new(cluster.clone(), api, user)),
        }
        self.store_accounts();
        self.set_overlay(None);
        self.arrive(self.route());
        Ok(())
    }

    /// Signs out of every cluster: forgets the tokens, hangs up the shells and
    /// closes the sockets.
    pub fn sign_out(&self) {
        let route = self.cluster().map_or(Route::Home, |cluster| Route::Pods {
            cluster: cluster.name.clone(),
            namespace: None,
        });
        self.go(route);
        for account in self.accounts() {
            self.forget(&account);
            if let Some(link) = account.link.clone() {
                spawn_local(link.sign_out());
            }
        }
    }

    /// Follows a sign-out in a duplicate of this browser tab.
    pub(super) fn end_signed_out(&self) {
        for account in self.accounts() {
            if account
                .link
                .as_ref()
                .is_some_and(|link| link.state().signed_out)
            {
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

    fn store_accounts(&self) {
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
