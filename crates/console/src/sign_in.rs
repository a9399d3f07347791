//! What signing in is made of: tokens that clusters share, tries, and why one fails.

use std::rc::Rc;

use porthole_diagnosis::Diagnosis;
use porthole_protocol::api::sign_in::Tokens;
use porthole_protocol::api::{ClusterInfo, PROXY_TOKEN, SignInKind};
use porthole_protocol::paste::PasteError;
use porthole_protocol::token::BearerToken;
use serde::{Deserialize, Serialize};

use crate::account::AccountId;

/// How the sign-in of `cluster` gives tokens, if it has one.
pub fn kind(cluster: &ClusterInfo) -> Option<SignInKind> {
    Some(cluster.sign_in.as_ref()?.kind)
}

/// Why a sign-in did not happen.
#[derive(Debug, Clone, PartialEq)]
pub enum SignInError {
    /// The paste holds no token.
    Paste(PasteError),
    /// The address is no good, or the token is someone else's.
    Plain(String),
    /// The cluster, or the way to it, said no.
    Diagnosed(Rc<Diagnosis>),
}

impl SignInError {
    /// It in one sentence.
    pub fn summary(&self) -> String {
        match self {
            Self::Paste(error) => error.to_string(),
            Self::Plain(words) => words.clone(),
            Self::Diagnosed(diagnosis) => diagnosis.summary.clone(),
        }
    }
}

/// Why a request about tokens is made. It comes back with the answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Purpose {
    /// The user pasted a token.
    Paste,
    /// A cluster is on show that a shared sign-in can open.
    Join,
    /// The user leaves for a provider, or has come with a code.
    Redirect,
    /// This shared token is due for renewal.
    Renew(BearerToken),
    /// This account is to follow its shared sign-in to a new token.
    Follow(AccountId),
    /// The list of clusters says whether an account's token still works.
    Check,
    /// The page around an element gave a token, in its call of this number.
    Element(u32),
}

/// How far a try to sign in has come.
#[derive(Debug, Clone, PartialEq)]
pub enum Progress {
    Busy,
    Failed(SignInError),
}

/// The tries that are under way or have failed, at most one to a cluster.
#[derive(Default)]
pub struct Attempts(Vec<(String, Progress)>);

impl Attempts {
    pub fn progress(&self, cluster: &str) -> Option<&Progress> {
        let found = self.0.iter().find(|(name, _)| name == cluster);
        found.map(|(_, progress)| progress)
    }

    pub fn error(&self, cluster: &str) -> Option<&SignInError> {
        match self.progress(cluster)? {
            Progress::Busy => None,
            Progress::Failed(error) => Some(error),
        }
    }

    pub(crate) fn set(&mut self, cluster: &str, progress: Progress) {
        self.forget(cluster);
        self.0.push((cluster.into(), progress));
    }

    pub(crate) fn forget_failure(&mut self, cluster: &str) {
        (self.0).retain(|(name, progress)| name != cluster || *progress == Progress::Busy);
    }

    pub(crate) fn forget(&mut self, cluster: &str) {
        self.0.retain(|(name, _)| name != cluster);
    }
}

/// One token, kept fresh, for all the clusters that the configuration lets share it.
pub struct SharedToken {
    /// The name of the sign-in that gave it.
    pub(crate) name: String,
    pub(crate) token: BearerToken,
    pub(crate) refresh: Option<String>,
    /// The secret that the provider's sign-in gave its user.
    pub(crate) secret: Option<String>,
    /// When the browser got it. A later token always has a greater number.
    pub(crate) since: i64,
    /// When to renew it, if it can be.
    pub(crate) due: Option<i64>,
    /// Whether only the user can renew it now.
    pub(crate) lapsed: bool,
    pub(crate) renewing: bool,
}

/// A shared token as it is kept across a reload, and told to other tabs.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredToken {
    name: String,
    token: String,
    refresh: Option<String>,
    due: Option<i64>,
    secret: Option<String>,
    #[serde(default)]
    since: i64,
}

impl SharedToken {
    pub(crate) fn new(name: &str, tokens: Tokens, now: i64) -> Option<Self> {
        let due = |wait| now.saturating_add_unsigned(wait);
        Self::restore(StoredToken {
            name: name.into(),
            token: tokens.token,
            refresh: tokens.refresh,
            due: tokens.renew_in.map(due),
            secret: tokens.secret,
            since: now,
        })
    }

    pub(crate) fn restore(stored: StoredToken) -> Option<Self> {
        let can_renew = stored.refresh.is_some() || stored.token.starts_with(PROXY_TOKEN);
        Some(Self {
            name: stored.name,
            token: BearerToken::new(&stored.token).ok()?,
            refresh: stored.refresh,
            secret: stored.secret,
            since: stored.since,
            due: stored.due.filter(|_| can_renew),
            lapsed: false,
            renewing: false,
        })
    }

    pub(crate) fn stored(&self) -> StoredToken {
        StoredToken {
            name: self.name.clone(),
            token: self.token.reveal().into(),
            refresh: self.refresh.clone(),
            due: self.due,
            secret: self.secret.clone(),
            since: self.since,
        }
    }

    /// Every tab must pick the same one of two that came at once.
    pub(crate) fn is_newer_than(&self, other: &Self) -> bool {
        (self.since, self.token.reveal()) > (other.since, other.token.reveal())
    }

    pub(crate) fn is_proxys(&self) -> bool {
        self.token.reveal().starts_with(PROXY_TOKEN)
    }

    pub(crate) fn is_for(&self, cluster: &ClusterInfo) -> bool {
        (cluster.sign_in.as_ref()).is_some_and(|sign_in| sign_in.name == self.name)
    }

    pub(crate) fn is_due(&self, now: i64) -> bool {
        !self.renewing && self.due.is_some_and(|due| due <= now)
    }

    /// Whether it will be renewed with no help from the user.
    pub(crate) fn renews_itself(&self) -> bool {
        self.due.is_some() && !self.lapsed
    }
}
