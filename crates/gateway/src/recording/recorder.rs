//! Writing one recording. Nothing is skipped: when the store is behind, whoever
//! brings more waits, and so the process does.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use porthole_protocol::failure::Failure;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::cast::{self, Decoder};
use super::name::Name;
use super::store::Store;
use super::{Recordings, Scene, not_recorded};
use crate::attempt::lock;
use crate::audit::Activity;

/// How many bytes make a segment full. Output then waits.
const SEGMENT: usize = 1 << 20;
/// Input and sizes wait only at this many, so never behind output.
const INPUT_ROOM: usize = 2 * SEGMENT;
/// The most bytes in one event.
const PIECE: usize = 32 * 1024;
/// How long an event may wait for others to share its segment.
const GATHER: Duration = Duration::from_secs(2);
/// How often a quiet recording shows that it is alive, by an empty segment.
pub const PULSE: Duration = Duration::from_secs(600);

/// A recording in progress. If this is dropped, it is finished all the same.
pub struct Recorder {
    shared: Arc<Shared>,
    /// Whether its header is in the store.
    stored: bool,
    required: bool,
    input: bool,
    tty: bool,
}

struct Shared {
    store: Store,
    name: Name,
    began: Instant,
    pending: Mutex<Pending>,
    /// Notified at a segment's first event, and when it is full.
    filled: Notify,
    /// Notified when there is room again.
    emptied: Notify,
    failure: OnceLock<Failure>,
    failed: CancellationToken,
    /// Cancelled when there will be no more events, and when all is written.
    finishing: CancellationToken,
    finished: CancellationToken,
}

#[derive(Default)]
struct Pending {
    lines: Vec<u8>,
    /// For stdin, stdout and stderr, by their channels' numbers.
    decoders: [Decoder; 3],
}

#[derive(Deserialize)]
struct Resize {
    // The kubelet takes either case.
    #[serde(rename = "Width", alias = "width")]
    width: u16,
    #[serde(rename = "Height", alias = "height")]
    height: u16,
}

impl Recorder {
    /// Goes on from a header that is in the store, or that met `failure`.
    pub(super) fn start(
        recordings: &Recordings,
        store: &Store,
        name: Name,
        scene: &Scene,
        failure: Option<Failure>,
    ) -> Self {
        let shared = Arc::new(Shared {
            store: store.clone(),
            name,
            began: Instant::now(),
            pending: Mutex::default(),
            filled: Notify::new(),
            emptied: Notify::new(),
            failure: OnceLock::new(),
            failed: CancellationToken::new(),
            finishing: CancellationToken::new(),
            finished: CancellationToken::new(),
        });
        let stored = failure.is_none();
        match failure {
            None => drop(recordings.writers.spawn(shared.clone().write())),
            Some(failure) => shared.fail(failure),
        }
        Self {
            shared,
            stored,
            required: recordings.required,
            input: recordings.input,
            tty: scene.tty,
        }
    }

    /// Its id, if any of it is in the store.
    pub fn id(&self) -> Option<&str> {
        self.stored.then_some(&self.shared.name.id)
    }

    /// Whether what it shows must end when it fails.
    pub fn is_required(&self) -> bool {
        self.required
    }

    /// Whether it takes input too.
    pub fn takes_input(&self) -> bool {
        self.input
    }

    /// What its user is told at the start.
    pub fn notice(&self) -> Option<&'static str> {
        self.stored.then_some(match self.input {
            true => "this session is recorded, and so is all that you type.",
            false => "this session is recorded.",
        })
    }

    /// Records output.
    pub async fn stdout(&self, bytes: &[u8]) {
        self.record(1, bytes).await;
    }

    /// Records error output.
    pub async fn stderr(&self, bytes: &[u8]) {
        self.record(2, bytes).await;
    }

    /// Records the size, or the input if that is wanted, in a channel message to the cluster.
    pub async fn sent(&self, message: &[u8]) {
        match message {
            [0, bytes @ ..] if self.input => self.record(0, bytes).await,
            [4, json @ ..] => {
                // A player would draw whatever size it is given.
                if let Ok(Resize {
                    width: width @ 1..,
                    height: height @ 1..,
                }) = serde_json::from_slice(json)
                {
                    let size = format!("{}x{}", width.min(1000), height.min(500));
                    self.shared.add(INPUT_ROOM, 'r', |_| size).await;
                }
            }
            _ => {}
        }
    }

    async fn record(&self, channel: usize, bytes: &[u8]) {
        let (room, code) = if channel == 0 {
            (INPUT_ROOM, 'i')
        } else {
            (SEGMENT, 'o')
        };
        for piece in bytes.chunks(PIECE) {
            let text = |pending: &mut Pending| match pending.decoders[channel].feed(piece) {
                // A player is a terminal, where a line feed alone does not end a line.
                text if code == 'o' && !self.tty => text.replace('\n', "\r\n"),
                text => text,
            };
            self.shared.add(room, code, text).await;
        }
    }

    /// Waits until the store has failed. From then on nothing is recorded, and nothing waits.
    pub async fn failure(&self) -> Failure {
        self.shared.failed.cancelled().await;
        let failure = self.shared.failure.get();
        failure.expect("it is set first").clone()
    }

    /// Writes the rest. If anything is missing it says why, and so does `activity`.
    pub async fn finish(&self, activity: &mut Activity) -> Option<Failure> {
        self.shared.finishing.cancel();
        if self.stored {
            self.shared.finished.cancelled().await;
        }
        let failure = self.shared.failure.get();
        activity.set("recordingError", failure.map(Failure::message));
        failure.cloned()
    }

    /// Takes the recording out of the store, since nothing ran.
    pub async fn discard(self, activity: &mut Activity) {
        self.finish(activity).await;
        let Shared { store, name, .. } = &*self.shared;
        if self.stored {
            store.discard(vec![name.end(), name.segment(0)]).await;
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.shared.finishing.cancel();
    }
}

impl Shared {
    /// Adds an event, once fewer than `room` bytes wait.
    async fn add(&self, room: usize, code: char, text: impl FnOnce(&mut Pending) -> String) {
        loop {
            let emptied = self.emptied.notified();
            {
                let pending = &mut *lock(&self.pending);
                let before = pending.lines.len();
                if self.failure.get().is_some() {
                    return;
                }
                if before < room {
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

    fn fail(&self, failure: Failure) {
        self.failure.get_or_init(|| failure);
        self.failed.cancel();
        self.take(false);
    }

    /// The lines so far, and with `last` any character that was begun.
    fn take(&self, last: bool) -> Vec<u8> {
        let Pending { lines, decoders } = &mut *lock(&self.pending);
        for (decoder, code) in decoders.iter_mut().zip("ioo".chars()).filter(|_| last) {
            cast::event(lines, self.began.elapsed(), code, &decoder.finish());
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
    async fn write(self: Arc<Self>) {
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
        let end = json!({"seconds": self.began.elapsed().as_secs(), "whole": whole});
        // Without it, the recording is listed as unfinished.
        let ending = self.name.end();
        self.store.put(&ending, end.to_string().into()).await.ok();
    }
}
