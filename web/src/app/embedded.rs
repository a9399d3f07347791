//! Signing in and out of a console whose tokens come from the page around it.

use std::rc::Rc;

use porthole_diagnosis::Diagnosis;
use porthole_protocol::api::ClusterInfo;
use porthole_protocol::claims::Shape;

use super::sign_in::{check_token, token_in};
use super::{App, Refusal};
use crate::account::Account;
use crate::api::Api;
use crate::pane::Phase;
use crate::route::Route;

impl App {
    fn cluster_named(&self, name: &str) -> Option<&ClusterInfo> {
        self.clusters.iter().find(|cluster| cluster.name == name)
    }

    /// Signs in to the cluster called `name`, or goes on with a new token. The
    /// error has no diagnosis where `token` is no token at all.
    pub async fn admit(&self, name: &str, token: &str) -> Result<(), Option<Rc<Diagnosis>>> {
        let cluster = self.cluster_named(name).ok_or(None)?;
        let token = token_in(token, cluster).map_err(|_| None)?;
        let server = cluster.server.clone().filter(|_| !self.gateway);
        let api = Api::new(self.host.clone(), name.into(), server, token);
        let user = match check_token(&api).await {
            Ok(user) => user,
            Err(refusal) => {
                self.set_progress(cluster, Some(refusal.clone()));
                return Err(match refusal {
                    Refusal::Diagnosed(diagnosis) => Some(diagnosis),
                    _ => None,
                });
            }
        };
        self.rejoin(cluster);
        match self.account_of(name) {
            Some(account) if account.user == user && self.is_heir(&account, &api) => {
                self.carry_on(&account, api);
            }
            other => {
                // The page has another user now, who must not get these shells.
                drop(other.map(|account| self.end(&account)));
                self.begin(Account::new(cluster.clone(), api, user));
            }
        }
        Ok(())
    }

    /// Whether the token of `api` can keep the shells of `account`, which has the same user name or none.
    fn is_heir(&self, account: &Account, api: &Api) -> bool {
        let old = account.api();
        let subject = |api: &Api| Shape::of(&api.token).claims()?.subject.clone();
        // With no name, the gateway knows a sign-in only by its very token.
        account.user.is_some()
            || old.token == api.token
            || (!self.gateway && subject(&old) == subject(api))
    }

    fn begin(&self, account: Rc<Account>) {
        let is_first = self.accounts().is_empty();
        self.accounts.borrow_mut().push(account);
        if is_first {
            self.restore_terminals();
        }
        if (self.host.embedder.as_ref()).is_some_and(|embedder| !embedder.begins()) {
            return;
        }
        let resumed = self.workspace.borrow().pane();
        match resumed.filter(|_| self.host.is_bare()) {
            // Its pod may no longer be the one that a selector would find.
            Some(pane) => self.select(&pane),
            None => self.arrive(Route::parse(&self.host.fragment())),
        }
    }

    /// Renews `account`, and starts again what its old token kept from starting.
    fn carry_on(&self, account: &Rc<Account>, api: Api) {
        // A token that the cluster has accepted after all must reconnect to end its lock.
        if account.api().token == api.token && !account.is_rejected() {
            return;
        }
        account.renew(api);
        let panes = self.workspace.borrow().panes();
        for pane in panes.iter().filter(|pane| pane.account == *account) {
            let state = pane.state();
            let refused = match &state.phase {
                Phase::Failed(why) => {
                    state.got_401 || why.as_ref().is_some_and(|why| why.token_rejected)
                }
                _ => false,
            };
            // A command that did run is never run again unasked.
            let never_ran = match pane.is_resumable() {
                true => state.spec.session.is_none(),
                false => !state.has_output,
            };
            if refused && never_ran && !pane.is_guest() {
                drop(state);
                pane.restart(true);
            }
        }
    }

    /// Shows why there is no token for the cluster called `name`, or else that one is awaited.
    pub fn explain_wait(&self, name: &str, words: Option<String>) {
        if let Some(cluster) = self.cluster_named(name) {
            self.set_progress(cluster, words.map(Refusal::Plain));
        }
    }

    /// Hangs up its shells, for good.
    pub fn leave(&self) {
        let panes = self.workspace.borrow().panes();
        // A duplicate of this browser tab has the same sign-in, and a sign-out would end its shells.
        if panes.iter().any(|it| it.state().phase == Phase::TakenOver) {
            return panes.iter().for_each(|pane| pane.hang_up());
        }
        for account in self.accounts() {
            drop(self.end(&account));
        }
    }
}
