//! Checking a guest's rights, for as long as they watch.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use porthole_protocol::failure::Failure;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::access::{Rights, Verdict};
use super::credential::Credential;
use super::session::Session;
use super::sign_in::Presence;
use crate::upstream::Upstream;

/// What the cluster has said of a guest.
#[derive(Default)]
pub struct Pass {
    /// Set when they are first allowed.
    pub granted: OnceLock<()>,
    /// Set when they are not, or no longer.
    pub denied: OnceLock<Failure>,
    /// Cancelled when they have left.
    pub unwanted: CancellationToken,
}

/// The checks on someone who has asked to watch.
pub struct Vetting {
    /// The cluster.
    pub upstream: Upstream,
    /// Their token.
    pub credential: Arc<Credential>,
    /// Their socket.
    pub presence: Arc<Presence>,
    /// Their name, if the API server gives one.
    pub name: Option<String>,
}

impl Vetting {
    /// Getting in takes a yes from the cluster, and being sent away takes a no.
    pub async fn run(&self, session: &Session, pass: &Pass, recheck: Duration) {
        let mut rights = Rights::of(&self.upstream, &session.request);
        let denial = loop {
            match rights.check(&self.credential.caller).await {
                Verdict::Allowed if pass.granted.set(()).is_ok() => {
                    tracing::info!(session = session.id, guest = self.name, "a guest may watch");
                    self.presence.wake.notify_one();
                }
                Verdict::Denied(failure) => break failure,
                Verdict::Unknown(failure) if pass.granted.get().is_none() => break failure,
                Verdict::BadToken => return self.credential.refuse(),
                Verdict::Allowed | Verdict::Unknown(_) => {}
            }
            sleep(recheck).await;
        };
        pass.denied.get_or_init(|| denial);
        self.presence.wake.notify_one();
    }
}
