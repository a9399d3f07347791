//! Signing in to a cluster with no paste, and how far that has come. A cluster
//! gets a shared sign-in's token only when it is visited.

use std::cell::{Cell, RefCell};

use porthole_protocol::api::{ClusterInfo, SignInKind};
use serde_json::json;
use wasm_bindgen_futures::spawn_local;

use super::sign_in::check_token;
use super::{App, Refusal, kind};
use crate::account::Account;
use crate::api::Api;

/// How the clusters that have no account yet stand.
#[derive(Default)]
pub(super) struct Joining {
    /// The clusters that are being signed in to, or that refused.
    progress: RefCell<Vec<(String, Option<Refusal>)>>,
    /// After a sign-out, a proxy's token is not taken again unasked.
    paused: Cell<bool>,
}

impl Joining {
    /// Forgets every refusal, and waits for the user before it takes a proxy's token.
    pub fn pause(&self) {
        self.paused.set(true);
        self.progress.take();
    }

    fn progress(&self, cluster: &ClusterInfo) -> Option<Option<Refusal>> {
        let all = self.progress.borrow();
        let (_, refusal) = all.iter().find(|(name, _)| *name == cluster.name)?;
        Some(refusal.clone())
    }

    fn forget(&self, cluster: &ClusterInfo) {
        let mut all = self.progress.borrow_mut();
        all.retain(|(name, _)| *name != cluster.name);
    }
}

impl App {
    /// Whether `cluster` is being signed in to by its shared sign-in.
    pub fn is_joining(&self, cluster: &ClusterInfo) -> bool {
        let from_proxy = kind(cluster) == Some(SignInKind::Proxy) && !self.joining.paused.get();
        match self.joining.progress(cluster) {
            Some(refusal) => refusal.is_none(),
            None => cluster.problem.is_none() && (from_proxy || self.grant(cluster).is_some()),
        }
    }

    /// Why that did not work.
    pub fn join_refusal(&self, cluster: &ClusterInfo) -> Option<Refusal> {
        self.joining.progress(cluster)?
    }

    /// Has it tried again.
    pub fn rejoin(&self, cluster: &ClusterInfo) {
        self.joining.paused.set(false);
        self.joining.forget(cluster);
        self.host.changed();
    }

    /// Marks `cluster` as busy or, with a refusal, as refused.
    pub(super) fn set_progress(&self, cluster: &ClusterInfo, refusal: Option<Refusal>) {
        self.rejoin(cluster);
        let mut all = self.joining.progress.borrow_mut();
        all.push((cluster.name.clone(), refusal));
    }

    /// Starts to sign in to the current cluster, if that takes nothing of the user.
    pub(super) fn join_current(&self) {
        let is_due = |cluster: &&ClusterInfo| {
            self.account().is_none()
                && self.joining.progress(cluster).is_none()
                && self.is_joining(cluster)
        };
        let due = self.cluster().filter(is_due).cloned();
        let Some((cluster, app)) = due.zip(self.this.upgrade()) else {
            return;
        };
        self.set_progress(&cluster, None);
        spawn_local(async move {
            match app.join(&cluster).await {
                Err(refusal) if !app.joining.paused.get() => {
                    app.set_progress(&cluster, Some(refusal))
                }
                _ => app.joining.forget(&cluster),
            }
            app.host.changed();
        });
    }

    async fn join(&self, cluster: &ClusterInfo) -> Result<(), Refusal> {
        if self.grant(cluster).is_none() {
            self.obtain(cluster, "refresh", json!({})).await?;
        }
        let Some(grant) = self.grant(cluster) else {
            return Ok(());
        };
        let api = Api::new(self.host.clone(), cluster.name.clone(), None, grant.token);
        let user = check_token(&api).await?;
        // The user may have signed out, or pasted a token, meanwhile.
        if self.grant(cluster).is_some() && self.account_of(&cluster.name).is_none() {
            let account = Account::new(cluster.clone(), api, user);
            account.shared.set(true);
            self.accounts.borrow_mut().push(account);
            self.store_accounts();
            self.arrive(self.route());
        }
        Ok(())
    }
}
