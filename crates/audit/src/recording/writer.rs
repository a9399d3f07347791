//! Gathering one recording's events into segments, and putting those in the
//! store. Nothing is skipped: when the store is behind, whoever brings more
//! waits, and so the process does.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use porthole_basics::ids::Digest;
use porthole_basics::memory::Charge;
use porthole_protocol::api::recordings::Ending;
use porthole_protocol::failure::Failure;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::cast::{self, Decoder};
use super::name::Name;
use super::not_recorded;
use super::shares::Shares;
use super::store::Store;
use porthole_basics::lock;

/// How many bytes make a segment full.
pub const SEGMENT: usize = 1 << 20;
/// The same for a user whose memory is short.
const SMALL_SEGMENT: usize = 32 << 10;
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
    /// Whose share of the store it takes.
    share: (Arc<Shares>, Digest),
    /// The memory for whole segments, while it has that.
    charge: Mutex<Charge>,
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
    pub fn new(store: Store, name: Name, share: (Arc<Shares>, Digest), charge: Charge) -> Self {
        Self {
            store,
            name,
            share,
            charge: Mutex::new(charge),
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

    /// Writes the segment with this `number`, if its user has some of their share left.
    pub async fn put(&self, number: u64, lines: Bytes) -> Result<(), &'static str> {
        self.share.0.spend(self.share.1, lines.len()).await?;
        self.store.put(&self.name.segment(number), lines).await
    }

    /// How many bytes make the segment full that has `length` so far.
    fn full_at(&self, length: usize) -> usize {
        // One that waits, in a buffer that doubles, and one that is being written.
        match length < SMALL_SEGMENT || lock(&self.charge).try_set(4 * SEGMENT).is_ok() {
            true => SEGMENT,
            false => SMALL_SEGMENT,
        }
    }

    /// Adds an event. Output waits at a full segment. Input and sizes wait only
    /// at twice that, so never behind output.
    pub async fn add(&self, code: char, text: impl FnOnce(&mut Pending) -> String) {
        loop {
            let emptied = self.emptied.notified();
            {
                let pending = &mut *lock(&self.pending);
                let before = pending.lines.len();
                if self.failure.get().is_some() {
                    return;
                }
                if before < self.full_at(before) * if code == 'o' { 1 } else { 2 } {
                    pending.used |= code != 'r';
                    let text = text(pending);
                    cast::event(&mut pending.lines, self.began.elapsed(), code, &text);
                    if before == 0 || pending.lines.len() >= self.full_at(pending.lines.len()) {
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

    async fn until(&self, is_enough: impl Fn(usize) -> bool) {
        while !is_enough(lock(&self.pending).lines.len()) {
            self.filled.notified().await;
        }
    }

    /// Writes segments in order, and none after one that failed, so there is never a gap.
    pub async fn write(self: Arc<Self>) {
        let _finished = self.finished.drop_guard_ref();
        for number in 1.. {
            let due = async {
                if timeout(PULSE, self.until(|length| length > 0))
                    .await
                    .is_ok()
                {
                    timeout(GATHER, self.until(|length| length >= self.full_at(length)))
                        .await
                        .ok();
                }
            };
            let last = self.finishing.run_until_cancelled(due).await.is_none();
            let lines = self.take(last);
            if !(last && lines.is_empty())
                && let Err(cause) = self.put(number, lines.into()).await
            {
                self.fail(not_recorded("go on", cause));
                break;
            }
            if last {
                break;
            }
            if lock(&self.pending).lines.len() < SMALL_SEGMENT {
                lock(&self.charge).set(0);
            }
        }
        lock(&self.charge).set(0);
        let whole = self.failure.get().is_none();
        let seconds = self.began.elapsed().as_secs();
        let end = serde_json::to_vec(&Ending { seconds, whole }).expect("it is plain data");
        // Without it, the recording is listed as unfinished.
        let ending = self.name.end();
        self.store.put(&ending, end.into()).await.ok();
    }
}
