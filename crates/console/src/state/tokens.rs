//! What the page says of its tokens.

use porthole_protocol::api::{ClusterInfo, SignInKind};

use super::Console;
use crate::account::AccountState;
use crate::ownership::UnfinishedSignOut;
use crate::sign_in::{Progress, SharedToken, kind};
use crate::storage::Key;
use crate::words;

/// How long before a token expires the page starts to say so, in seconds.
const EXPIRY_WARNING: i64 = 120;

/// That an account's token needs the user.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TokenWarning {
    pub cluster: String,
    pub words: String,
    pub remedy: Remedy,
}

/// How the user gets a new token.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    VisitProvider,
    /// From the link that local mode prints.
    OpenLink,
    GiveToken,
}

impl Console {
    /// The token of the sign-in that `cluster` shares.
    pub fn shared_token(&self, cluster: &ClusterInfo) -> Option<&SharedToken> {
        self.shared_tokens.iter().find(|it| it.is_for(cluster))
    }

    /// The browser's pass to `cluster`, if that is in local mode.
    pub(crate) fn pass(&self, cluster: &ClusterInfo) -> Option<String> {
        let has_one = kind(cluster) == Some(SignInKind::Local) && self.shares_sign_in();
        has_one.then(|| self.storage.load(Key::Pass))?
    }

    /// Whether there is anything to sign out of.
    pub fn holds_tokens(&self) -> bool {
        !self.accounts.is_empty() || !self.shared_tokens.is_empty()
    }

    /// Whether `cluster` is being signed in to by its shared sign-in.
    pub fn is_joining(&self, cluster: &ClusterInfo) -> bool {
        let is_given = !self.joins_paused
            && (kind(cluster) == Some(SignInKind::Proxy) || self.pass(cluster).is_some());
        match self.joins.progress(&cluster.name) {
            Some(progress) => *progress == Progress::Busy,
            None => cluster.problem.is_none() && (is_given || self.shared_token(cluster).is_some()),
        }
    }

    /// Whether the token of `account` goes on working with no help from the user.
    fn never_asks(&self, account: &AccountState) -> bool {
        let is_renewed = kind(&account.cluster) == Some(SignInKind::Local)
            || (self.shared_token(&account.cluster)).is_some_and(SharedToken::renews_itself);
        self.element.is_some() || (account.shared && is_renewed)
    }

    /// Where the token of `account` comes from, or how long it lasts.
    pub fn token_note(&self, account: &AccountState) -> String {
        let source = account.cluster.sign_in.as_ref();
        let source = source.filter(|_| self.never_asks(account));
        let note = match (source, account.expires().map(|at| at - self.now)) {
            _ if self.element.is_some() => "through this page".to_owned(),
            (Some(source), _) => format!("through {}", source.label),
            (None, None) => "expiry unknown".to_owned(),
            (None, Some(..=0)) => "token expired".to_owned(),
            (None, Some(left)) => format!("expires in {}", words::span(left)),
        };
        match account.user {
            Some(_) => note,
            None => format!("unverified · {note}"),
        }
    }

    pub fn token_warnings(&self) -> Vec<TokenWarning> {
        let warn = |account: &AccountState| {
            let (cluster, words) = (&account.cluster, self.token_trouble(account)?);
            Some(TokenWarning {
                cluster: cluster.name.clone(),
                words: match self.clusters.len() {
                    1 => words,
                    _ => format!("{}: {words}", cluster.title()),
                },
                remedy: match kind(cluster).filter(|_| account.shared) {
                    Some(SignInKind::Provider | SignInKind::Proxy) => Remedy::VisitProvider,
                    Some(SignInKind::Local) => Remedy::OpenLink,
                    Some(SignInKind::Token) | None => Remedy::GiveToken,
                },
            })
        };
        self.accounts.iter().filter_map(warn).collect()
    }

    /// The clusters in which a sign-out has not ended every shell.
    pub fn unfinished_sign_outs(&self) -> Vec<UnfinishedSignOut> {
        let of = |cluster: &ClusterInfo| {
            let late = (self.owners.leaving())
                .filter(|(owner, it)| owner.cluster == cluster.name && it.is_late(self.now));
            let mut pods = Vec::new();
            for shell in late.flat_map(|(_, it)| &it.shells) {
                let pod = format!("{}/{}", shell.target.namespace, shell.target.pod);
                pods.extend((!pods.contains(&pod)).then_some(pod));
            }
            let place = match self.clusters.len() {
                1 => String::new(),
                _ => format!(" ({})", cluster.title()),
            };
            (!pods.is_empty()).then(|| UnfinishedSignOut {
                cluster: cluster.name.clone(),
                words: format!(
                    "Signing out has not ended every shell. One may still run in {}{place}.",
                    pods.join(", ")
                ),
            })
        };
        self.clusters.iter().filter_map(|it| of(it)).collect()
    }

    fn token_trouble(&self, account: &AccountState) -> Option<String> {
        let left = |until: i64| words::span(until - self.now);
        let warns_of = |at: i64| {
            let is_near = account.socket.expires.is_some() || at - self.now <= EXPIRY_WARNING;
            is_near && !self.never_asks(account)
        };
        let has_lapsed = (self.shared_token(&account.cluster)).is_some_and(|it| it.lapsed);
        Some(match (account.socket.locked_until, account.expires()) {
            (Some(until), _) if until > self.now => format!(
                "Your token is no longer accepted. Your shells are locked. Jobs keep running, and idle shells are kept for {}.",
                left(until)
            ),
            _ if account.is_rejected() => "Your token is no longer accepted.".into(),
            (_, Some(at)) if at <= self.now => "Your token has expired.".into(),
            (_, Some(at)) if warns_of(at) => format!("Your token expires in {}.", left(at)),
            _ if account.shared && has_lapsed => {
                "Your sign-in has expired. Your shells keep running.".into()
            }
            _ => return None,
        })
    }
}
