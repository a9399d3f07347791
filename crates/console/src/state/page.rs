//! Which page is on show.

use std::rc::Rc;

use porthole_protocol::api::ClusterInfo;

use super::Console;
use crate::account::AccountId;
use crate::route::Route;

/// What fills the console, apart from the terminals and tools, which stay while hidden.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Page {
    Explain,
    /// The address has this name, and no cluster does.
    NoSuchCluster(String),
    SignIn(Rc<ClusterInfo>),
    /// Of this namespace.
    Access(AccountId, String),
    /// Of this namespace, or of all.
    Pods(AccountId, String),
    /// A terminal or a tool is on show instead.
    None,
}

impl Console {
    pub fn page(&self) -> Page {
        match (&self.route, self.cluster(), self.account()) {
            (Route::Explain, ..) => Page::Explain,
            (route, None, _) => Page::NoSuchCluster(route.cluster().unwrap_or_default().into()),
            (_, Some(cluster), None) => Page::SignIn(cluster.clone()),
            _ if self.is_bare() => Page::None,
            (Route::Shell(_) | Route::Watch { .. } | Route::Tool(_), ..) => Page::None,
            (Route::Access { .. }, _, Some(it)) => Page::Access(it.id, self.namespace(it)),
            (_, _, Some(it)) => Page::Pods(it.id, self.listed_namespace(it)),
        }
    }

    /// The cluster called `name`, if its tabs could be mistaken or it has a colour.
    pub fn cluster_to_mark(&self, name: &str) -> Option<Rc<ClusterInfo>> {
        let cluster = self.cluster_named(name)?;
        (cluster.color.is_some() || self.accounts.len() > 1).then(|| cluster.clone())
    }
}
