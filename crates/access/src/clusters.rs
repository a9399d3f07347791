//! The clusters that the gateway serves. They come from its configuration,
//! never from a request.

use std::ops::Deref;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::Request;
use porthole_basics::ids::{Digest, digest, digest_parts, hex};
use porthole_basics::memory::{Memory, Share};
use porthole_cluster::{Cluster, Mode, Reply, Transport};
use porthole_protocol::api::{ClusterInfo, DurableShells, Feature, SignInKind};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::BearerToken;

use crate::caller::{Caller, Via};
use crate::pacer::{TokenPacer, claimed_user};
use crate::reason::ReasonRule;

/// Every cluster, usable or not.
#[derive(Default)]
pub struct Clusters {
    /// The memory that the users of all of them share.
    pub memory: Arc<Memory>,
    all: Vec<(ClusterInfo, Option<Arc<Served>>)>,
    disabled: Vec<String>,
    durable_shells: DurableShells,
}

/// A cluster as callers reach it: new tokens wait their turn.
pub struct Served {
    /// What it asks of reasons.
    pub reasons: ReasonRule,
    cluster: Cluster,
    pacer: TokenPacer,
    memory: Arc<Memory>,
    takes_proxy_token: bool,
}

impl Clusters {
    /// None yet. The features called `disabled` will be off in each, and
    /// `durable_shells` holds for each that does not say.
    pub fn new(disabled: Vec<String>, durable_shells: DurableShells, memory: Memory) -> Self {
        Self {
            memory: Arc::new(memory),
            all: Vec::new(),
            disabled,
            durable_shells,
        }
    }

    /// Adds a cluster, or lists it with the reason why it cannot be used.
    pub fn add(&mut self, mut info: ClusterInfo, cluster: anyhow::Result<Cluster>) {
        let served = cluster.and_then(|cluster| {
            let (server, mode) = (cluster.endpoint.server(), cluster.mode.name());
            tracing::info!(cluster = info.name, server, mode, "serving a cluster");
            let kind = info.sign_in.as_ref().map(|it| it.kind);
            let served = Served::new(
                cluster,
                kind == Some(SignInKind::Proxy),
                self.memory.clone(),
            );
            let reasons = ReasonRule::new(info.require_reason.as_ref())?;
            Ok(Arc::new(Served { reasons, ..served }))
        });
        if let Err(error) = &served {
            let problem = info.problem.insert(format!("{error:#}"));
            tracing::warn!(cluster = info.name, problem, "a context cannot be used");
        }
        info.disabled.extend_from_slice(&self.disabled);
        info.disabled.sort();
        info.disabled.dedup();
        info.durable_shells.get_or_insert(self.durable_shells);
        self.all.push((info, served.ok()));
    }

    /// What the page is told.
    pub fn infos(&self) -> Vec<ClusterInfo> {
        self.all.iter().map(|(info, _)| info.clone()).collect()
    }

    /// Fails if `feature` is turned off in the cluster called `name`.
    pub fn allow(&self, name: &str, feature: Feature) -> Result<(), Failure> {
        let entry = self.all.iter().find(|(info, _)| info.name == name);
        match entry.and_then(|(info, _)| info.why_not(feature)) {
            Some(why) => Err(Failure::gateway(Refusal::TurnedOff, why)),
            None => Ok(()),
        }
    }

    /// Whether shells may run under a keeper in the cluster called `name`.
    pub fn durable_shells(&self, name: &str) -> DurableShells {
        let entry = self.all.iter().find(|(info, _)| info.name == name);
        (entry.and_then(|(info, _)| info.durable_shells)).unwrap_or(DurableShells::Off)
    }

    /// The cluster called `name`.
    pub fn get(&self, name: &str) -> Result<&Arc<Served>, Failure> {
        let Some((info, served)) = self.all.iter().find(|(info, _)| info.name == name) else {
            let message = format!("there is no cluster named {name:?}");
            return Err(Failure::gateway(Refusal::UnknownCluster, message));
        };
        let problem = || info.problem.clone().unwrap_or_default();
        (served.as_ref()).ok_or_else(|| Failure::gateway(Refusal::BrokenCluster, problem()))
    }
}

impl Served {
    /// Only with `takes_proxy_token` does it get a token that the trusted proxy supplied.
    pub fn new(cluster: Cluster, takes_proxy_token: bool, memory: Arc<Memory>) -> Self {
        let pacer = TokenPacer::new(matches!(cluster.mode, Mode::Passthrough));
        Self {
            reasons: ReasonRule::default(),
            cluster,
            pacer,
            memory,
            takes_proxy_token,
        }
    }

    /// The way to the cluster for a caller whom it has yet to judge.
    pub fn for_caller<'a>(&'a self, caller: &'a Caller) -> Result<impl Transport + 'a, Failure> {
        self.admits(caller).map(|()| ForCaller(self, caller))
    }

    /// The share of the user whom `token` names, so that all their tokens have one. If it
    /// names none, that is the share of `otherwise`. It counts once the cluster has accepted the token.
    pub(crate) fn share(&self, token: &BearerToken, otherwise: Digest) -> Share {
        let user = hex(&claimed_user(token).unwrap_or(otherwise));
        self.memory.share(digest_parts(&[&self.name, &user]))
    }

    /// Fails if the token of `caller` may not be sent here.
    pub(crate) fn admits(&self, caller: &Caller) -> Result<(), Failure> {
        match &caller.via {
            Via::Handle { cluster, .. } if *cluster != self.name => Err(Failure::gateway(
                Refusal::UnknownHandle,
                "this handle was issued for another cluster",
            )),
            Via::Proxy if !self.takes_proxy_token => {
                let message = "this cluster does not share the trusted proxy's sign-in";
                Err(Failure::gateway(Refusal::ProxyTokenMissing, message))
            }
            _ => Ok(()),
        }
    }

    pub(crate) async fn send_paced(
        &self,
        token: &BearerToken,
        caller: Option<&Caller>,
        request: Request<Bytes>,
    ) -> Result<Reply, Failure> {
        let sending = Box::pin(self.cluster.send(token, request));
        let share = || self.share(token, digest(token.reveal()));
        self.pacer.run(token, caller, share, sending).await
    }
}

impl Deref for Served {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

struct ForCaller<'a>(&'a Served, &'a Caller);

impl Transport for ForCaller<'_> {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Reply, Failure>> {
        Box::pin(self.0.send_paced(&self.1.token, Some(self.1), request))
    }

    fn redact(&self, text: &str) -> String {
        self.1.token.redact(text)
    }
}
