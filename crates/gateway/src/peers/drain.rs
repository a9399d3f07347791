//! The time between a signal and the stop.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::serve::Gateway;

/// How long even an idle gateway stays, so that a load balancer sees it unready
/// before it is gone.
const LEAST: Duration = Duration::from_secs(5);

static WORK: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

/// Keeps a drain from ending early until it is dropped. It is for what a stop
/// would lose: a shell, a transfer or a preview.
pub fn hold() -> TaskTrackerToken {
    WORK.token()
}

/// Takes no new work, and returns when open work has ended or its time is up.
pub async fn drain(gateway: &Gateway) {
    let time = gateway.config.replicas.drain;
    if time.is_zero() {
        return;
    }
    let deadline = Instant::now() + time;
    gateway.sessions.drain(deadline);
    WORK.close();
    tracing::info!(seconds = time.as_secs(), "draining");
    let idle = async {
        sleep(LEAST).await;
        WORK.wait().await;
    };
    timeout_at(deadline, idle).await.ok();
}
