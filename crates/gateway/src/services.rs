//! What every feature stands on.

use std::sync::Arc;

use porthole_access::Access;
use porthole_audit::Audit;
use tokio::sync::SetOnce;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::cpu::Cpus;
use crate::register::Register;

/// The layers below the features. None of it is any feature's state.
pub struct Services {
    /// Gives callers their grants.
    pub access: Access,
    /// The audit log and the recordings.
    pub audit: Audit,
    /// The gateway's way to its stop.
    pub lifecycle: Lifecycle,
    /// The processors, which all users share.
    pub cpus: Cpus,
    /// What is open now.
    pub register: Register,
}

/// Draining and stopping.
#[derive(Clone, Default)]
pub struct Lifecycle {
    /// When the gateway will stop, once it is draining.
    pub drain: Arc<SetOnce<Instant>>,
    /// Whether there may be other replicas to take over during a drain.
    pub has_peers: bool,
    /// What a stop would lose: shells, transfers and previews. A drain ends early without any.
    pub work: TaskTracker,
    /// Cancelled when the gateway stops, which is after any drain.
    pub shutdown: CancellationToken,
    /// The tasks that a stop waits for.
    pub tasks: TaskTracker,
}

impl Lifecycle {
    /// Whether the gateway takes no new work.
    pub fn is_draining(&self) -> bool {
        self.drain.initialized()
    }

    /// Runs `work`, which a drain waits for and a stop cuts off.
    pub fn spawn_work(&self, work: impl Future<Output = ()> + Send + 'static) {
        let work = self.work.track_future(work);
        (self.tasks).spawn(self.shutdown.clone().run_until_cancelled_owned(work));
    }
}
