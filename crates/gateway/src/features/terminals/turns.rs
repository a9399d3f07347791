//! Pacing the execs that look into shells and hang them up. Each reads all of
//! its container's /proc, so thousands at once stall a node.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use porthole_basics::ids::{Digest, digest_parts};
use porthole_basics::lock;
use porthole_protocol::target::Target;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

/// The most at once in one pod.
const IN_A_POD: usize = 8;
/// The most at once of a stopping gateway. At other times there is no such
/// limit, or one user's dead node would hold up everyone.
const WHEN_STOPPING: usize = 64;

/// Whose turn it is.
pub struct Turns {
    /// Notified, for all who wait, when a hang-up has been answered.
    pub progress: Notify,
    pods: Mutex<HashMap<Digest, Weak<Semaphore>>>,
    all: Arc<Semaphore>,
    shutdown: CancellationToken,
}

impl Turns {
    pub fn new(shutdown: CancellationToken) -> Self {
        let all = Arc::new(Semaphore::new(WHEN_STOPPING));
        Self {
            progress: Notify::new(),
            pods: Mutex::default(),
            all,
            shutdown,
        }
    }

    /// Waits for a turn in the pod of `target`, which lasts until it is dropped.
    pub async fn take(&self, target: &Target) -> [Option<OwnedSemaphorePermit>; 2] {
        let pod = {
            let (mut pods, key) = (
                lock(&self.pods),
                digest_parts(&[&target.cluster, &target.namespace, &target.pod]),
            );
            pods.retain(|_, it| it.strong_count() > 0);
            let pod = pods
                .get(&key)
                .and_then(Weak::upgrade)
                .unwrap_or_else(|| Arc::new(Semaphore::new(IN_A_POD)));
            pods.insert(key, Arc::downgrade(&pod));
            pod
        };
        let in_pod = pod.acquire_owned().await.ok();
        match self.shutdown.is_cancelled() {
            true => [in_pod, self.all.clone().acquire_owned().await.ok()],
            false => [in_pod, None],
        }
    }
}

#[cfg(test)]
#[tokio::test]
async fn a_full_pod_holds_up_no_other_until_the_gateway_stops() {
    use futures_util::FutureExt;
    let shutdown = CancellationToken::new();
    let turns = Turns::new(shutdown.clone());
    let take = |pod: usize| {
        let target = Target {
            pod: pod.to_string(),
            ..Target::default()
        };
        tokio::task::unconstrained(turns.take(&target)).now_or_never()
    };
    assert_eq!(
        Vec::from_iter((0..100).filter_map(|_| take(0))).len(),
        IN_A_POD
    );
    assert_eq!(Vec::from_iter((0..100).filter_map(take)).len(), 100);
    shutdown.cancel();
    assert_eq!(
        Vec::from_iter((0..100).filter_map(take)).len(),
        WHEN_STOPPING
    );
}
