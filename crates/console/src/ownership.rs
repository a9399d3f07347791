//! What proves that shells are this browser's. It holds no token, and outlasts every tab.

use porthole_protocol::session::SessionInfo;
use serde::{Deserialize, Serialize};

use crate::account::AccountId;
use crate::shells::owner_label;

/// How many owners a browser remembers.
const MAX_OWNERS: usize = 64;
/// How long a sign-out may take before the page says that it is not done, in seconds.
pub(crate) const PATIENCE: i64 = 5;
/// After how long no tab can still be trying a sign-out, in seconds.
const LONGEST_TRY: i64 = 90;

/// One user's secret in one cluster.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Owner {
    pub cluster: String,
    pub user: Option<String>,
    pub secret: String,
    /// Set from their sign-out until the gateway has ended all that they own.
    pub leaving: Option<Leaving>,
}

/// A sign-out that is not known to be done.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Leaving {
    /// When it was last tried.
    pub since: i64,
    pub progress: Progress,
    /// What may still run.
    pub shells: Vec<SessionInfo>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Progress {
    #[default]
    Trying,
    /// It is still being tried, but the gateway is out of reach.
    Stalled,
    Failed,
}

impl Leaving {
    pub fn is_late(&self, now: i64) -> bool {
        self.progress != Progress::Trying || now - self.since >= PATIENCE
    }

    pub fn is_over(&self, now: i64) -> bool {
        self.progress == Progress::Failed || now - self.since >= LONGEST_TRY
    }
}

/// A sign-out that this tab is carrying to the gateway.
#[derive(Clone)]
pub(crate) struct Ending {
    pub account: AccountId,
    pub cluster: String,
    pub secret: String,
    /// Whether it is another try, which the user waits to hear of.
    pub is_retry: bool,
}

/// Every owner, the latest first.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Owners(pub Vec<Owner>);

impl Owner {
    /// What its shells are remembered under.
    pub fn label(&self) -> String {
        owner_label(&self.cluster, &self.user, &self.secret)
    }

    pub fn is(&self, cluster: &str, user: &Option<String>) -> bool {
        self.cluster == cluster && self.user == *user
    }
}

impl Owners {
    /// The secret that `user` is to use in `cluster`.
    pub fn secret(&self, cluster: &str, user: &Option<String>) -> Option<&str> {
        let is_it = |it: &&Owner| it.is(cluster, user) && it.leaving.is_none();
        Some(&self.0.iter().find(is_it)?.secret)
    }

    /// The secret that their sign-out failed to use, so that its shells can be theirs again.
    pub fn left_behind(&self, cluster: &str, user: &Option<String>, now: i64) -> Option<&str> {
        let is_it = |it: &&Owner| {
            it.is(cluster, user) && it.leaving.as_ref().is_some_and(|it| it.is_over(now))
        };
        Some(&self.0.iter().find(is_it)?.secret)
    }

    /// Makes `secret` the one that `user` is to use in `cluster`.
    pub fn set(&mut self, cluster: &str, user: &Option<String>, secret: &str) {
        let is_replaced =
            |it: &Owner| it.is(cluster, user) && (it.leaving.is_none() || it.secret == secret);
        self.0.retain(|it| !is_replaced(it));
        self.0.truncate(MAX_OWNERS - 1);
        let owner = Owner {
            cluster: cluster.into(),
            user: user.clone(),
            secret: secret.into(),
            leaving: None,
        };
        self.0.insert(0, owner);
    }

    /// Those whose sign-out is not known to be done.
    pub fn leaving(&self) -> impl Iterator<Item = (&Owner, &Leaving)> {
        (self.0.iter()).filter_map(|it| Some((it, it.leaving.as_ref()?)))
    }
}

/// How bringing shells from one browser to another stands.
#[derive(Clone, PartialEq, Eq)]
pub enum Handover {
    Busy,
    /// The code to enter in the other browser.
    Code(String),
    Failed(String),
}

/// That a sign-out has left shells running in a cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UnfinishedSignOut {
    pub cluster: String,
    pub words: String,
}
