//! A sign-in to one cluster: its token, who that is, and how its session socket stands.

use std::rc::Rc;

use porthole_protocol::api::{ClusterInfo, PROXY_TOKEN};
use porthole_protocol::claims::{Claims, Shape, service_account};
use porthole_protocol::failure::Failure;
use porthole_protocol::token::BearerToken;
use serde::{Deserialize, Serialize};

use crate::reason::Reason;

pub(crate) const UNNAMED: &str = "Unnamed user";

/// Tells an account from an earlier or later one in the same cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AccountId(pub u32);

/// One token, and the one place that it may be sent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClusterToken {
    pub cluster: String,
    /// In direct mode, the API server's address.
    pub server: Option<String>,
    pub token: BearerToken,
}

impl ClusterToken {
    pub fn through_gateway(cluster: &str, token: BearerToken) -> Self {
        Self {
            cluster: cluster.into(),
            server: None,
            token,
        }
    }

    /// A way to the gateway that holds no secret.
    pub fn anonymous(cluster: &str) -> Self {
        let token = BearerToken::new(PROXY_TOKEN).expect("it is printable");
        Self::through_gateway(cluster, token)
    }

    /// What the token says of itself.
    pub fn claims(&self) -> Claims {
        let shape = Shape::of(&self.token);
        shape.claims().cloned().unwrap_or_default()
    }
}

/// How an account's session socket stands. Times are seconds since the Unix epoch.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SocketStatus {
    /// Whether the gateway has welcomed the current socket.
    pub up: bool,
    /// Why it refused the last one.
    pub refusal: Option<Failure>,
    /// When the token expires, once that is near.
    pub expires: Option<i64>,
    /// While the token is no good, when the processes will be given up.
    pub locked_until: Option<i64>,
    pub scrollback: Option<u32>,
    /// Whether a sign-out has ended all its sessions, perhaps from another browser.
    pub signed_out: bool,
    /// How many of their processes that sign-out may have left running.
    pub remaining: u32,
}

/// A signed-in cluster.
pub struct AccountState {
    pub id: AccountId,
    pub cluster: Rc<ClusterInfo>,
    /// Who the API server says this is. It says nothing in direct mode, or
    /// where it has no SelfSubjectReview.
    pub user: Option<String>,
    /// Tells this sign-in from others by the same identity.
    pub secret: String,
    /// Whether its token is that of the cluster's shared sign-in, and follows that.
    pub shared: bool,
    /// When the user last chose its token, in any tab.
    pub(crate) since: i64,
    /// Until when that sign-in's newest token is not to be checked for it again.
    pub(crate) checking_until: Option<i64>,
    pub socket: SocketStatus,
    pub reason: Option<Reason>,
    /// Why the gateway did not take the last one that was typed.
    pub reason_problem: Option<String>,
    token: ClusterToken,
    claims: Claims,
}

/// An account as it is kept across a reload, and told to other tabs.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredAccount {
    cluster: String,
    server: Option<String>,
    token: String,
    user: Option<String>,
    secret: String,
    #[serde(default)]
    shared: bool,
    #[serde(default, skip_serializing_if = "is_never")]
    since: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
}

fn is_never(since: &i64) -> bool {
    *since == 0
}

impl AccountState {
    pub(crate) fn new(
        id: AccountId,
        cluster: Rc<ClusterInfo>,
        token: ClusterToken,
        user: Option<String>,
        secret: String,
    ) -> Self {
        Self {
            id,
            cluster,
            user,
            secret,
            shared: false,
            since: 0,
            checking_until: None,
            socket: SocketStatus::default(),
            reason: None,
            reason_problem: None,
            claims: token.claims(),
            token,
        }
    }

    /// The account from before a reload, if its token would still go to the
    /// place that it was given for.
    pub(crate) fn restore(
        id: AccountId,
        clusters: &[Rc<ClusterInfo>],
        gateway: bool,
        stored: StoredAccount,
    ) -> Option<Self> {
        let cluster = clusters.iter().find(|it| it.name == stored.cluster)?;
        if gateway == stored.server.is_some()
            || (cluster.server.is_some() && cluster.server != stored.server)
        {
            return None;
        }
        let token = ClusterToken {
            cluster: stored.cluster,
            server: stored.server,
            token: BearerToken::new(&stored.token).ok()?,
        };
        Some(Self {
            shared: stored.shared,
            since: stored.since,
            reason: stored.reason,
            ..Self::new(id, cluster.clone(), token, stored.user, stored.secret)
        })
    }

    pub(crate) fn stored(&self) -> StoredAccount {
        StoredAccount {
            cluster: self.token.cluster.clone(),
            server: self.token.server.clone(),
            token: self.token.token.reveal().into(),
            user: self.user.clone(),
            secret: self.secret.clone(),
            shared: self.shared,
            since: self.since,
            reason: self.reason.clone(),
        }
    }

    /// The same sign-in under a new id, with `secret` and no connection yet.
    pub(crate) fn reopened(&self, id: AccountId, secret: String) -> Self {
        let (cluster, token) = (self.cluster.clone(), self.token.clone());
        Self {
            shared: self.shared,
            since: self.since,
            reason: self.reason.clone(),
            ..Self::new(id, cluster, token, self.user.clone(), secret)
        }
    }

    pub fn token(&self) -> &ClusterToken {
        &self.token
    }

    pub(crate) fn set_token(&mut self, token: ClusterToken) {
        (self.claims, self.token) = (token.claims(), token);
    }

    /// When the token expires, if that is known.
    pub fn expires(&self) -> Option<i64> {
        self.socket.expires.or(self.claims.expires)
    }

    /// Whether the gateway has said that the token is no longer accepted.
    pub fn is_rejected(&self) -> bool {
        let refusal = self.socket.refusal.as_ref();
        self.socket.locked_until.is_some() || refusal.and_then(Failure::cluster_status) == Some(401)
    }

    /// The identity, or what the token claims where the cluster does not say.
    pub fn name(&self) -> &str {
        let name = self.user.as_ref().or(self.claims.subject.as_ref());
        name.map_or(UNNAMED, String::as_str)
    }

    /// Whether `token` says that it is of this identity. In direct mode nothing else does.
    pub(crate) fn is_claimed_by(&self, token: &ClusterToken) -> bool {
        let (old, new) = (&self.claims, token.claims());
        self.token == *token
            || (old.subject.is_some() && old.subject == new.subject && old.issuer == new.issuer)
    }

    /// The name to bind a Role to. Only a service account's can be read from its token.
    pub fn subject(&self) -> &str {
        let is_known = self.user.is_some() || self.home_namespace().is_some();
        if is_known {
            self.name()
        } else {
            "YOUR-USER-NAME"
        }
    }

    /// A service account's own namespace.
    pub fn home_namespace(&self) -> Option<&str> {
        service_account(self.name()).map(|(namespace, _)| namespace)
    }
}
