//! Which namespace is on show, and which others the user is known to have.

use super::Console;
use crate::account::AccountState;
use crate::route::{ALL_NAMESPACES, Route};
use crate::storage::Key;

impl Console {
    /// What this user last typed as their namespace.
    fn chosen_namespace(&self, account: &AccountState) -> Option<String> {
        let (cluster, user) = (&account.cluster.name, account.name());
        self.storage.load(Key::Namespace { cluster, user })
    }

    /// The namespace to show: the link's, the one that this user last chose,
    /// the token's own, the context's, or else `default`.
    pub fn namespace(&self, account: &AccountState) -> String {
        (self.route.namespace().map(str::to_owned))
            .or_else(|| (self.chosen_namespace(account)).filter(|it| it != ALL_NAMESPACES))
            .or_else(|| account.home_namespace().map(str::to_owned))
            .or_else(|| account.cluster.namespace.clone())
            .unwrap_or_else(|| "default".into())
    }

    /// The same for the pod list, which can also show [`ALL_NAMESPACES`].
    pub(super) fn listed_namespace(&self, account: &AccountState) -> String {
        let starts_with_all = self.route.namespace().is_none()
            && self.chosen_namespace(account).as_deref() == Some(ALL_NAMESPACES);
        match self.route.lists_all() || starts_with_all {
            true => ALL_NAMESPACES.into(),
            false => self.namespace(account),
        }
    }

    /// Whether neither the link nor the user has said which namespace to show.
    pub fn guesses_namespace(&self) -> bool {
        let is_named = self.route.lists_all() || self.route.namespace().is_some();
        !is_named && (self.account()).is_some_and(|it| self.chosen_namespace(it).is_none())
    }

    pub(crate) fn used_namespaces(&self, account: &AccountState) -> Vec<String> {
        let (cluster, user) = (&account.cluster.name, account.name());
        (self.storage.load(Key::UsedNamespaces { cluster, user })).unwrap_or_default()
    }

    /// Where to look for the pods of someone who may not list them all.
    pub fn known_namespaces(&self) -> Vec<String> {
        let Some(account) = self.account() else {
            return Vec::new();
        };
        let (mut known, cluster) = (self.used_namespaces(account), &account.cluster);
        let given = (cluster.namespaces.iter().chain(&cluster.namespace)).map(String::as_str);
        for name in given.chain(account.home_namespace()) {
            if !known.iter().any(|it| it == name) {
                known.push(name.into());
            }
        }
        known
    }

    /// The pod list of the current cluster: that of all namespaces if the user
    /// came from there, and else the current one's.
    pub fn pods_route(&self) -> Route {
        let lists_all =
            (self.account()).is_some_and(|it| self.lists_all.as_ref() == Some(&it.cluster.name));
        let namespace = (lists_all.then_some(ALL_NAMESPACES)).or(self.route.namespace());
        self.cluster().map_or(Route::Home, |cluster| Route::Pods {
            cluster: cluster.name.clone(),
            namespace: namespace.map(str::to_owned),
        })
    }

    /// Whether terminals and tools are open in several namespaces, so that each must say its own.
    pub fn spans_namespaces(&self) -> bool {
        let panes = self.workspace.panes().map(|it| &it.spec.target.namespace);
        let mut all = (panes.chain(self.tools.iter().map(|it| &it.namespace)))
            .filter(|namespace| !namespace.is_empty());
        (all.next()).is_some_and(|first| all.any(|other| other != first))
    }
}
