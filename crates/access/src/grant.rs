//! A person's standing in one cluster.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, StatusCode};
use porthole_basics::ids::Digest;
use porthole_basics::memory::Share;
use porthole_cluster::{Reply, Transport};
use porthole_protocol::failure::Failure;
use porthole_protocol::token::BearerToken;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::caller::{Caller, ClientAddress, Via};
use crate::clusters::Served;
use crate::token::{AcceptedToken, Tokens};

/// Who a user is, in one cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    /// Their name, if the API server gives one.
    pub name: Option<String>,
    /// Equal for two tokens only if the API server says that they are one user.
    pub key: Digest,
}

/// Whose something is: one secret of one identity in one cluster. It is the
/// same on every replica.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Owner {
    /// The digest of the cluster's name and the secret.
    pub proof: Digest,
    /// The identity's key.
    pub user: Digest,
}

/// Why a grant can no longer act.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GrantEnd {
    /// Its owner signed out or, if it came by a handle, that user did anywhere.
    SignedOut,
    /// Its token has expired, or the cluster has refused it.
    Locked,
}

/// What all the grants of one [`Owner`] share.
pub struct Standing {
    pub identity: Identity,
    pub proof: Digest,
    pub signed_out: CancellationToken,
    pub recheck: Duration,
    cluster: Arc<Served>,
    share: Share,
    tokens: watch::Sender<Tokens>,
}

impl Standing {
    pub fn new(
        cluster: &Arc<Served>,
        identity: Identity,
        proof: Digest,
        token: &Arc<AcceptedToken>,
        recheck: Duration,
    ) -> Arc<Self> {
        Arc::new(Self {
            share: cluster.share(&token.bearer, identity.key),
            identity,
            proof,
            signed_out: CancellationToken::new(),
            recheck,
            cluster: cluster.clone(),
            tokens: watch::Sender::new(Tokens::new(token)),
        })
    }

    /// Takes a token that the cluster has just accepted.
    pub fn offer(&self, token: &Arc<AcceptedToken>) {
        self.tokens.send_modify(|tokens| tokens.offer(token));
    }

    /// What is known of `token`, if it is one of those in use.
    pub fn own_copy_of(&self, token: &BearerToken) -> Option<Arc<AcceptedToken>> {
        self.tokens.borrow().all().find(|it| it.is(token)).cloned()
    }
}

/// Who acts in a cluster, with which token, and until when. It is the
/// [`Transport`] of all that a feature asks of that cluster.
///
/// A new grant acts with the token that its caller presented. What outlives a
/// request holds [`Grant::lasting`] instead.
#[derive(Clone)]
pub struct Grant {
    pub(crate) standing: Arc<Standing>,
    /// The token that it is tied to, unless it follows the newest.
    pub(crate) own: Option<Arc<AcceptedToken>>,
    /// How its first token came.
    pub via: Via,
    /// From where it was asked for.
    pub address: Option<ClientAddress>,
    reason: Option<Arc<str>>,
}

impl Grant {
    pub(crate) fn new(standing: Arc<Standing>, token: Arc<AcceptedToken>, caller: &Caller) -> Self {
        Self {
            standing,
            own: Some(token),
            via: caller.via.clone(),
            address: caller.address,
            reason: None,
        }
    }

    /// The same grant, to start something in a pod for this `reason`. It fails
    /// unless that, or the lack of one, will do in its cluster.
    pub fn for_reason(&self, reason: Option<&str>) -> Result<Self, Failure> {
        let reason = self.standing.cluster.reasons.judge(reason)?;
        Ok(Self {
            reason: reason.map(Into::into),
            ..self.clone()
        })
    }

    /// The reason that it was given.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// The same grant, acting with whichever token its owner has last renewed.
    pub fn lasting(&self) -> Self {
        Self {
            own: None,
            ..self.clone()
        }
    }

    /// The user, as the API server named them.
    pub fn identity(&self) -> &Identity {
        &self.standing.identity
    }

    /// Whose it is.
    pub fn owner(&self) -> Owner {
        Owner {
            proof: self.standing.proof,
            user: self.identity().key,
        }
    }

    /// Its user's share of the gateway's memory.
    pub fn memory(&self) -> &Share {
        &self.standing.share
    }

    /// The name of its cluster.
    pub fn cluster(&self) -> &str {
        &self.standing.cluster.name
    }

    /// The token that it acts with now.
    pub fn token(&self) -> BearerToken {
        self.current().bearer.clone()
    }

    /// When that token says that it expires.
    pub fn expires(&self) -> Option<Instant> {
        self.current().expires
    }

    /// Since when it has had no good token.
    pub fn locked_since(&self) -> Option<Instant> {
        self.current().locked_since()
    }

    /// The cluster has refused its token to someone else who acts with it.
    pub fn lock(&self) {
        self.current().refuse();
    }

    /// Waits until `is_met` by the times at which it was locked and expires.
    pub async fn until(&self, is_met: impl Fn(&Self) -> bool) {
        let mut renewals = self.standing.tokens.subscribe();
        loop {
            let token = self.current();
            let is_good = token.locked_since().is_none();
            if is_met(self) {
                return;
            }
            tokio::select! {
                _ = renewals.changed() => {}
                () = token.locked(), if is_good => {}
            }
        }
    }

    /// Waits until it can no longer act.
    pub async fn ended(&self) -> GrantEnd {
        tokio::select! {
            biased;
            () = self.signed_out() => GrantEnd::SignedOut,
            () = self.until(|it| it.locked_since().is_some()) => GrantEnd::Locked,
        }
    }

    /// Waits for [`GrantEnd::SignedOut`] alone.
    pub async fn signed_out(&self) {
        tokio::select! {
            () = self.standing.signed_out.cancelled() => {}
            _ = self.via.handle_ended() => {}
        }
    }

    pub(crate) fn current(&self) -> Arc<AcceptedToken> {
        (self.own.clone()).unwrap_or_else(|| self.standing.tokens.borrow().best().clone())
    }

    /// The token that was to last longest may have been revoked, so a lasting
    /// grant then tries the other. A request that got a 401 has done nothing.
    async fn send_with_any(&self, request: Request<Bytes>) -> Result<Reply, Failure> {
        let (cluster, first) = (&self.standing.cluster, self.current());
        let spare = self.standing.tokens.borrow().good_one_beside(&first);
        let Some(spare) = spare.filter(|_| self.own.is_none()) else {
            return cluster.send_paced(&first.bearer, None, request).await;
        };
        let reply = cluster
            .send_paced(&first.bearer, None, request.clone())
            .await;
        let is_refusal = |reply: &Result<Reply, Failure>| match reply {
            Ok(reply) => reply.status() == StatusCode::UNAUTHORIZED,
            Err(failure) => failure.cluster_status() == Some(401),
        };
        if !is_refusal(&reply) {
            return reply;
        }
        let reply = cluster.send_paced(&spare.bearer, None, request).await;
        // Only now is it certain that the 401 was not the kubelet's.
        if reply.is_ok() && !is_refusal(&reply) {
            first.refuse();
        }
        reply
    }
}

impl Transport for Grant {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Reply, Failure>> {
        Box::pin(self.send_with_any(request))
    }

    fn share(&self) -> Option<&Share> {
        Some(self.memory())
    }

    fn redact(&self, text: &str) -> String {
        let tokens = self.standing.tokens.borrow();
        (tokens.all().chain(&self.own)).fold(text.to_owned(), |text, it| it.bearer.redact(&text))
    }
}
