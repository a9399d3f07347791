//! Gathering one recording's events into segments, and putting those in the
//! store. Nothing is skipped: when the store is behind, whoever brings more
//! waits, and so the process does.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use porthole_protocol::api::recordings::Ending;
use porthole_protocol::failure::Failure;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::cast::{self, Decoder};
use super::name::Name;
use super::not_recorded;
use super::store::Store;
use porthole_basics::lock;

/// How many bytes make a segment full.
pub const SEGMENT: usize = 1 << 20;
/// How long an event may wait for others to share its segment.
const GATHER: Duration = Duration::from_secs(2);
/// How often a quiet recording shows that it is alive, by an empty segment.
pub const PULSE: Duration = Duration::from_secs(600);

/// What a recorder shares with the task that writes for it.
pub struct Writer {
    /// Where the recording goes.
    pub store: Store,
    /// Its name there.
    pub name: Name,
    /// What is not yet written.
    pub pending: Mutex<Pending>,
    /// Why nothing more is written, if that is so.
    pub failure: OnceLock<Failure>,
    /// Cancelled once there is a failure.
    pub failed: CancellationToken,
    /// Cancelled when there will be no more events.
    pub finishing: CancellationToken,
    /// Cancelled when all is written.
    pub finished: CancellationToken,
    began: Instant,
    /// Notified at a segment's first event, and when it is full.
    filled: Notify,
    /// Notified when there is room again.
    emptied: Notify,
}

/// The next segment.
#[derive(Default)]
pub struct Pending {
    /// Its events.
    pub lines: Vec<u8>,
    /// For stdin, stdout and stderr, by their channels' numbers.
    pub decoders: [Decoder; 3],
    /// Whether there has been any output or input.
    pub used: bool,
}

impl Writer {
    /// One whose events are timed from now.
    pub fn new(store: Store, name: Name) -> Self {
        Self {
            store,
            name,
            pending: Mutex::default(),
            failure: OnceLock::new(),
            failed: CancellationToken::new(),
            finishing: CancellationToken::new(),
            finished: CancellationToken::new(),
            began: Instant::now(),
            filled: Notify::new(),
            emptied: Notify::new(),
        }
    }

    /// Adds an event, once fewer than `room` bytes wait.
    pub async fn add(&self, room: usize, code: char, text: impl FnOnce(&mut Pending) -> String) {
        loop {
            let emptied = self.emptied.notified();
            {
                let pending = &mut *lock(&self.pending);
                let before = pending.lines.len();
                if self.failure.get().is_some() {
                    return;
                }
                if before < room {
                    pending.used |= code != 'r';
                    let text = text(pending);
                    cast::event(&mut pending.lines, self.began.elapsed(), code, &text);
                    if before == 0 || pending.lines.len() >= SEGMENT {
                        self.filled.notify_one();
                    }
                    return;
                }
            }
            emptied.await;
        }
    }

    /// Drops what waits, and all that comes later.
    pub fn fail(&self, failure: Failure) {
        self.failure.get_or_init(|| failure);
        self.failed.cancel();
        self.take(false);
    }

    /// The lines so far, and with `last` any character that was begun.
    fn take(&self, last: bool) -> Vec<u8> {
        let Pending {
            lines, decoders, ..
        } = &mut *lock(&self.pending);
        for (decoder, code) in decoders.iter_mut().zip("ioo".chars()).filter(|_| last) {
            cast::event(
                lines,
                self.began.elapsed(),
                code,
                &std::mem::take(decoder).feed(&[], true),
            );
        }
        self.emptied.notify_waiters();
        std::mem::take(lines)
    }

    async fn holds(&self, bytes: usize) {
        while lock(&self.pending).lines.len() < bytes {
            self.filled.notified().await;
        }
    }

    /// Writes segments in order, and none after one that failed, so there is never a gap.
    pub async fn write(self: Arc<Self>) {
        let _finished = self.finished.drop_guard_ref();
        for number in 1.. {
            let due = async {
                if timeout(PULSE, self.holds(1)).await.is_ok() {
                    timeout(GATHER, self.holds(SEGMENT)).await.ok();
                }
            };
            let last = self.finishing.run_until_cancelled(due).await.is_none();
            let lines = self.take(last);
            if !(last && lines.is_empty())
                && let Err(cause) = self
                    .store
                    .put(&self.name.segment(number), lines.into())
                    .await
            {
                self.fail(not_recorded("go on", cause));
                break;
            }
            if last {
                break;
            }
        }
        let whole = self.failure.get().is_none();
        let seconds = self.began.elapsed().as_secs();
        let end = serde_json::to_vec(&Ending { seconds, whole }).expect("it is plain data");
        // Without it, the recording is listed as unfinished.
        let ending = self.name.end();
        self.store.put(&ending, end.into()).await.ok();
    }
}
