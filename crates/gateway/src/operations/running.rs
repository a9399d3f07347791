//! An operation that has started, and finding a transfer again after its socket was lost.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;
use porthole_access::Grant;
use porthole_basics::ids::{Digest, digest_parts, hex};
use porthole_basics::lock;
use porthole_basics::memory::Charge;
use porthole_protocol::operation::{Event, MAX_TEXT, Operation};
use tokio::sync::mpsc;
use tokio::sync::mpsc::error::TrySendError;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::events::{Events, Outlet};

/// The most memory that a transfer holds.
pub const TRANSFER_BYTES: usize = 3 << 20;

/// What becomes of an operation whose socket is gone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Afterlife {
    Ends,
    /// It waits for a while, unless the page has gone for good.
    Waits,
    /// It is its user's own work, which only they may cut short.
    RunsOn,
}

impl Afterlife {
    pub fn of(operation: &Operation) -> Self {
        match operation {
            Operation::Run { .. } => Self::RunsOn,
            Operation::Download(_) | Operation::Upload { .. } => Self::Waits,
            _ => Self::Ends,
        }
    }
}

/// The most memory that `operation` holds. A log's pods count besides.
pub fn bytes_of(operation: &Operation) -> usize {
    match operation {
        // A container's answer of 4 MiB, as it is read and as it is sent.
        Operation::List(_) | Operation::Directories | Operation::DirectoryOf(_) => 12 << 20,
        // A text, and its JSON, in which a control character takes six bytes.
        Operation::Read(_) | Operation::Save { .. } => 10 * MAX_TEXT,
        Operation::Upload { .. } | Operation::Download(_) | Operation::SaveLogs(_) => {
            TRANSFER_BYTES
        }
        Operation::Run { .. } => 4 << 20,
        Operation::Logs(_) => 1 << 20,
        Operation::MayRun | Operation::Resume(_) | Operation::Change { .. } => 512 << 10,
    }
}

/// An operation's task. Unless it runs on, it ends when this is dropped.
pub struct Running {
    pub task: JoinHandle<()>,
    pub events: Events,
    pub interrupt: CancellationToken,
    pub afterlife: Afterlife,
    /// Where an upload's pieces go, and how many bytes have.
    pub upload: Mutex<(mpsc::Sender<Bytes>, u64)>,
    /// For what is left when the task has ended.
    pub _charge: Charge,
}

impl Running {
    /// Takes a piece that came by `outlet`, and says whether it was within the window.
    pub fn take_piece(&self, outlet: &Outlet, piece: Bytes) -> bool {
        let (pieces, received) = &mut *lock(&self.upload);
        if !self.events.go_to(outlet) {
            return true;
        }
        *received += piece.len() as u64;
        !matches!(pieces.try_send(piece), Err(TrySendError::Full(_)))
    }

    /// Goes on by `outlet` alone.
    pub async fn resume(&self, outlet: &Outlet) {
        let resumed = || Event::Resumed(lock(&self.upload).1);
        self.events.move_to(outlet, resumed).await;
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.afterlife != Afterlife::RunsOn {
            self.task.abort();
        }
    }
}

/// The transfers that can be resumed, each by its key and its user.
#[derive(Default)]
pub struct Resumable(Mutex<HashMap<Digest, Weak<Running>>>);

impl Resumable {
    pub fn add(&self, grant: &Grant, key: &str, running: &Arc<Running>) {
        let mut all = lock(&self.0);
        all.retain(|_, it| it.strong_count() > 0);
        all.insert(entry(grant, key), Arc::downgrade(running));
    }

    pub fn find(&self, grant: &Grant, key: &str) -> Option<Arc<Running>> {
        lock(&self.0).get(&entry(grant, key))?.upgrade()
    }
}

fn entry(grant: &Grant, key: &str) -> Digest {
    digest_parts(&[&hex(&grant.identity().key), key])
}
