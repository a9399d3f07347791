//! Who is calling, and their standing in a cluster. It knows no feature.
//!
//! A request presents a [`Caller`]. [`Access`] has a cluster judge that caller,
//! and gives a [`Grant`], which is all that a feature acts with.

mod caller;
mod clusters;
pub mod connections;
mod grant;
pub mod handles;
pub mod handovers;
mod oversight;
mod pacer;
mod permit;
mod reason;
pub mod sign_in;
#[cfg(test)]
mod tests;
mod token;

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use porthole_basics::ids::{Digest, Minter, digest_parts};
use porthole_basics::lock;
use porthole_cluster::Transport;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::session::SECRET_LENGTH;
use porthole_protocol::token::BearerToken;
use tokio::time::timeout;

pub use caller::{Caller, ClientAddress, Via};
pub use clusters::{Clusters, Served};
pub use grant::{Grant, GrantEnd, Identity, Owner};
pub use oversight::{Oversight, Reach};
pub use permit::Permit;
pub use reason::ReasonRule;

use grant::Standing;
use handles::Handles;
use handovers::Handovers;
use token::AcceptedToken;

/// How long the cluster may take to judge a new token that comes with a secret.
const NEW_TOKEN_WAIT: Duration = Duration::from_secs(20);
/// The same for a token that it has accepted before, and that stands if it does not answer.
const KNOWN_TOKEN_WAIT: Duration = Duration::from_secs(2);

/// The clusters, and everyone's standing in them.
pub struct Access {
    /// The clusters that callers can reach.
    pub clusters: Clusters,
    /// The handles that stand for long tokens.
    pub handles: Handles,
    /// The codes that bring an owner's secret to another browser.
    pub handovers: Handovers,
    /// Makes the ids of all that this gateway holds for someone.
    pub ids: Minter,
    recheck: Duration,
    /// Each lasts for as long as anything holds one of its grants.
    standings: Mutex<Vec<Weak<Standing>>>,
}

impl Access {
    /// Nobody has signed in. Tokens and permits are checked again every `recheck`.
    pub fn new(clusters: Clusters, recheck: Duration) -> Self {
        Self {
            clusters,
            handles: Handles::default(),
            handovers: Handovers::default(),
            ids: Minter::default(),
            recheck,
            standings: Mutex::default(),
        }
    }

    /// Has `cluster` judge `caller`. The grant is theirs alone, and ends with their token.
    pub async fn grant(&self, caller: &Caller, cluster: &str) -> Result<Grant, Failure> {
        let cluster = self.clusters.get(cluster)?;
        let (identity, token) = (
            identify(cluster, caller).await?,
            AcceptedToken::new(&caller.token),
        );
        let standing = Standing::new(cluster, identity, Digest::default(), &token, self.recheck);
        Ok(Grant::new(standing, token, caller))
    }

    /// The same for a caller who proves by `secret` that they own what that
    /// secret opened before. All their grants share the newest token.
    pub async fn owners_grant(
        &self,
        caller: &Caller,
        cluster: &str,
        secret: &str,
    ) -> Result<Grant, Failure> {
        match self.judge(caller, cluster, secret).await? {
            (grant, _) if grant.locked_since().is_none() => Ok(grant),
            (_, Some(refusal)) => Err(refusal),
            (_, None) => Err(Failure::gateway(
                Refusal::TokenRefused,
                "the token has expired, or was refused",
            )),
        }
    }

    /// The same, but a token that these grants already use gets in, locked, even
    /// when it is no longer good: its holder may still see what waits, and sign out.
    pub async fn owners_grant_even_if_locked(
        &self,
        caller: &Caller,
        cluster: &str,
        secret: &str,
    ) -> Result<Grant, Failure> {
        Ok(self.judge(caller, cluster, secret).await?.0)
    }

    /// A known token is not asked about again before its recheck is due. If it
    /// was, and is refused, that refusal comes with the grant.
    async fn judge(
        &self,
        caller: &Caller,
        cluster: &str,
        secret: &str,
    ) -> Result<(Grant, Option<Failure>), Failure> {
        if !SECRET_LENGTH.contains(&secret.len()) {
            let message = "the secret must be random, and 22 to 128 bytes long";
            return Err(Failure::gateway(Refusal::BadRequest, message));
        }
        let (proof, cluster) = (
            digest_parts(&[cluster, secret]),
            self.clusters.get(cluster)?,
        );
        cluster.admits(caller)?;
        let ask = |wait| timeout(wait, identify(cluster, caller));
        let join = |identity| Ok((self.join(cluster, identity, proof, caller), None));
        let known =
            |standing: Arc<Standing>| Some((standing.own_copy_of(&caller.token)?, standing));
        let Some((token, standing)) = self.standings(proof).into_iter().find_map(known) else {
            return join(ask(NEW_TOKEN_WAIT).await.unwrap_or_else(|_| {
                let message = format!("{} did not answer in 20 seconds", cluster.endpoint.server());
                Err(Failure::gateway(Refusal::Unreachable, message))
            })?);
        };
        let (locked, mut refusal) = (token.locked_since().is_some(), None);
        if !token.has_expired() && (locked || token.verified().elapsed() >= self.recheck) {
            match ask(KNOWN_TOKEN_WAIT).await {
                Ok(Ok(now)) if locked || now != standing.identity => return join(now),
                Ok(Ok(_)) => token.confirm(),
                Ok(Err(failure)) if failure.cluster_status() == Some(401) => {
                    token.refuse();
                    refusal = Some(failure);
                }
                _ => {}
            }
        }
        Ok((Grant::new(standing, token, caller), refusal))
    }

    /// A grant for `caller`, whom `cluster` has just accepted as `identity`.
    /// Their token joins the standing of this `proof`, which is made if there is none.
    pub fn join(
        &self,
        cluster: &Arc<Served>,
        identity: Identity,
        proof: Digest,
        caller: &Caller,
    ) -> Grant {
        let (token, mut all) = (AcceptedToken::new(&caller.token), lock(&self.standings));
        all.retain(|each| each.strong_count() > 0);
        let found = live(&all, proof).find(|each| each.identity == identity);
        let standing = found.unwrap_or_else(|| {
            let new = Standing::new(cluster, identity, proof, &token, self.recheck);
            all.push(Arc::downgrade(&new));
            new
        });
        standing.offer(&token);
        Grant::new(standing, token, caller)
    }

    /// Gives the grants of `owner` a token that the cluster has accepted at another replica.
    pub fn renew(&self, owner: Owner, token: &BearerToken) {
        let standings = self.standings(owner.proof).into_iter();
        (standings.filter(|it| it.identity.key == owner.user && it.own_copy_of(token).is_none()))
            .for_each(|it| it.offer(&AcceptedToken::new(token)));
    }

    /// Ends every grant and code of `owner`, and every handle of that user.
    pub fn sign_out(&self, owner: Owner) {
        let standings = self.standings(owner.proof).into_iter();
        (standings.filter(|each| each.identity.key == owner.user))
            .for_each(|each| each.signed_out.cancel());
        self.handles.end(owner.user);
        self.handovers.end(owner);
    }

    fn standings(&self, proof: Digest) -> Vec<Arc<Standing>> {
        live(&lock(&self.standings), proof).collect()
    }
}

/// The standings with this proof: one for each identity that has used the secret.
fn live(all: &[Weak<Standing>], proof: Digest) -> impl Iterator<Item = Arc<Standing>> {
    let all = all.iter().filter_map(Weak::upgrade);
    all.filter(move |each| each.proof == proof && !each.signed_out.is_cancelled())
}

/// Where the cluster will not name the user, the token itself is the identity.
async fn identify(cluster: &Served, caller: &Caller) -> Result<Identity, Failure> {
    let user = Box::pin(cluster.for_caller(caller)?.api().identify()).await?;
    let key = match &user {
        Some(user) => digest_parts(&["user", &cluster.name, &user.username, &user.uid]),
        None => digest_parts(&["token", &cluster.name, caller.token.reveal()]),
    };
    Ok(Identity {
        name: user.map(|user| user.username),
        key,
    })
}
