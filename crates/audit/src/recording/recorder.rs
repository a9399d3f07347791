//! Turning what a process shows and is sent into one recording's events.

use std::sync::Arc;

use porthole_protocol::failure::Failure;
use porthole_protocol::session::Recording;
use serde::Deserialize;

use super::Recordings;
use super::writer::{Pending, Writer};

use porthole_basics::lock;

/// The most bytes in one event.
const PIECE: usize = 32 * 1024;

/// A recording in progress. If this is dropped, it is finished all the same.
pub struct Recorder {
    writer: Arc<Writer>,
    /// Whether its header is in the store.
    stored: bool,
    required: bool,
    input: bool,
    tty: bool,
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
        writer: Writer,
        tty: bool,
        failure: Option<Failure>,
    ) -> Self {
        let writer = Arc::new(writer);
        let stored = failure.is_none();
        match failure {
            None => drop(recordings.writers.spawn(writer.clone().write())),
            Some(failure) => writer.fail(failure),
        }
        Self {
            writer,
            stored,
            required: recordings.required,
            input: recordings.input,
            tty,
        }
    }

    /// Its id, if any of it is in the store.
    pub fn id(&self) -> Option<&str> {
        self.stored.then_some(&self.writer.name.id)
    }

    /// Whether what it shows must end when it fails.
    pub fn is_required(&self) -> bool {
        self.required
    }

    /// Whether it is required, and has failed.
    pub fn forbids_more(&self) -> bool {
        self.required && self.writer.failure.get().is_some()
    }

    /// What it takes.
    pub fn takes(&self) -> Recording {
        match self.input {
            true => Recording::OutputAndInput,
            false => Recording::Output,
        }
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

    /// Sets a marker, which a player shows on its timeline.
    pub async fn mark(&self, label: &str) {
        self.writer.add('m', |_| label.to_owned()).await;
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
                    self.writer.add('r', |_| size).await;
                }
            }
            _ => {}
        }
    }

    async fn record(&self, channel: usize, bytes: &[u8]) {
        let code = if channel == 0 { 'i' } else { 'o' };
        for piece in bytes.chunks(PIECE) {
            let text = |pending: &mut Pending| match pending.decoders[channel].feed(piece, false) {
                // A player is a terminal, where a line feed alone does not end a line.
                text if code == 'o' && !self.tty => text.replace('\n', "\r\n"),
                text => text,
            };
            self.writer.add(code, text).await;
        }
    }

    /// Waits until the store has failed. From then on nothing is recorded, and nothing waits.
    pub async fn failure(&self) -> Failure {
        self.writer.failed.cancelled().await;
        let failure = self.writer.failure.get();
        failure.expect("it is set first").clone()
    }

    /// Writes the rest, and says why if anything is missing. The recording of what
    /// never `started` is taken out of the store, unless it holds output or input.
    pub(crate) async fn finish(&self, started: bool) -> Option<Failure> {
        self.writer.finishing.cancel();
        if self.stored {
            self.writer.finished.cancelled().await;
            if !started && !lock(&self.writer.pending).used {
                self.writer.store.discard(&self.writer.name).await;
            }
        }
        self.writer.failure.get().cloned()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.writer.finishing.cancel();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;
    use std::time::Duration;

    use object_store::memory::InMemory;
    use object_store::throttle::{ThrottleConfig, ThrottledStore};
    use porthole_basics::memory::Memory;
    use porthole_protocol::target::Target;
    use tokio::time::{Instant, sleep};

    use super::*;
    use crate::recording::writer::SEGMENT;
    use crate::recording::{Place, Shares, Store};
    use crate::{Party, Scene};

    /// A recording in a store that takes `seconds` over each write after the header.
    async fn recorder(seconds: u64) -> Recorder {
        let store = Arc::new(ThrottledStore::new(
            InMemory::new(),
            ThrottleConfig::default(),
        ));
        let shares = Shares::new(1 << 30, &Place::Bucket("b".into(), "".into()));
        let memory = Arc::new(Memory::default()).share([0; 32]);
        let recordings = Recordings {
            store: Some((Store(store.clone()), Arc::new(shares))),
            catalog: Arc::default(),
            required: true,
            input: true,
            last_refusal: Mutex::default(),
            writers: Default::default(),
        };
        let (party, target) = (Party::default(), Target::default());
        let started = recordings
            .start("exec", &party, &memory, &target, Scene::default())
            .await;
        store.config_mut(|it| it.wait_put_per_call = Duration::from_secs(seconds));
        started.unwrap().unwrap()
    }

    /// The text of the events with `code` that are in the store.
    async fn stored(recorder: &Recorder, code: char) -> String {
        let (Writer { store, name, .. }, mut text) = (&*recorder.writer, String::new());
        for number in 1.. {
            let Ok(lines) = store.get(&name.segment(number)).await else {
                break;
            };
            for event in serde_json::Deserializer::from_slice(&lines).into_iter() {
                let (_, found, data): (f64, char, String) = event.unwrap();
                text += if found == code { &data } else { "" };
            }
        }
        text
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_store_slows_a_flood_but_not_input_and_loses_nothing() {
        let (recorder, began) = (recorder(3).await, Instant::now());
        let flood: String = (0..500_000).map(|number| format!("{number}€")).collect();
        for piece in flood.as_bytes().chunks(PIECE) {
            recorder.stdout(piece).await;
            assert!(lock(&recorder.writer.pending).lines.len() < SEGMENT + 2 * PIECE);
            let typed = Instant::now();
            recorder.sent(b"\0k").await;
            assert_eq!(typed.elapsed(), Duration::ZERO);
        }
        assert!(began.elapsed() >= Duration::from_secs(9));
        assert_eq!(recorder.finish(false).await, None);
        assert!(stored(&recorder, 'o').await == flood);
        assert_eq!(
            stored(&recorder, 'i').await.len(),
            flood.len().div_ceil(PIECE)
        );
    }

    #[tokio::test(start_paused = true)]
    async fn output_is_in_the_store_after_two_seconds() {
        let recorder = recorder(0).await;
        recorder.stdout(b"a").await;
        sleep(Duration::from_millis(1900)).await;
        recorder.stderr(b"b").await;
        sleep(Duration::from_millis(101)).await;
        assert_eq!(stored(&recorder, 'o').await, "ab");
    }

    #[tokio::test(start_paused = true)]
    async fn a_store_that_hangs_fails_the_recording_and_frees_the_flood() {
        let recorder = recorder(3600).await;
        recorder.stdout(&vec![b'x'; 5 * SEGMENT]).await;
        assert!(recorder.forbids_more());
        let message = recorder.failure().await.message();
        assert!(
            message.ends_with("did not answer in 10 seconds"),
            "{message}"
        );
        assert!(lock(&recorder.writer.pending).lines.is_empty());
    }
}
