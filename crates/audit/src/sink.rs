//! The audit log's queue, and the thread that writes it, so that a slow or
//! full disk never holds up a shell.

use std::collections::HashMap;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Context;
use porthole_access::Identity;
use porthole_basics::allowance::Allowance;
use porthole_basics::ids::Digest;
use porthole_basics::metrics::METRICS;
use serde_json::{Value, json};

use crate::line::render;
use crate::party::user_key;
use porthole_basics::lock;

/// The most bytes that may wait, beside as many that are being written.
const QUEUE: usize = 4 << 20;
/// How many of those make one user's share full.
const QUEUE_SHARE: usize = QUEUE / 4;
/// How many lines callers whom no cluster has accepted may cause in a [`PERIOD`], together.
const STRANGERS: u32 = 60;
const PERIOD: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(1);

/// Takes lines at once.
pub struct Sink {
    queue: Mutex<Queue>,
    changed: Condvar,
    /// The bytes that each user may add.
    allowance: Allowance,
}

struct Queue {
    lines: Vec<u8>,
    /// Whether the thread holds lines that are not yet written.
    writing: bool,
    /// How many lines found the queue full.
    overflowed: u64,
    period_start: Instant,
    /// How many lines strangers have asked for in this period.
    strangers: u32,
    /// How many bytes of `lines` are each user's.
    queued: HashMap<Digest, usize>,
    /// For each user whose share is full, their name and the refusals not logged in this period.
    unlogged: HashMap<Digest, (Option<String>, u64)>,
}

impl Queue {
    fn new(now: Instant) -> Self {
        Self {
            lines: Vec::new(),
            writing: false,
            overflowed: 0,
            period_start: now,
            strangers: 0,
            queued: HashMap::new(),
            unlogged: HashMap::new(),
        }
    }

    fn push(&mut self, line: &str) {
        if self.lines.len() + line.len() > QUEUE {
            self.overflowed += 1;
            METRICS.audit_dropped.inc();
        } else {
            self.lines.extend_from_slice(line.as_bytes());
        }
    }

    fn admits_stranger(&mut self, now: Instant) -> bool {
        self.keep_time(now);
        self.strangers = self.strangers.saturating_add(1);
        self.strangers <= STRANGERS
    }

    fn keep_time(&mut self, now: Instant) {
        if now >= self.period_start + PERIOD {
            self.new_period(now);
        }
    }

    fn new_period(&mut self, now: Instant) {
        let excess = std::mem::take(&mut self.strangers).saturating_sub(STRANGERS);
        self.period_start = now;
        if excess > 0 {
            self.push(&dropped(
                json!({"count": excess, "reason": "unauthenticated"}),
            ));
        }
        for (key, (name, count)) in std::mem::take(&mut self.unlogged) {
            let key = user_key(&key);
            let fields =
                json!({"count": count, "reason": "over-share", "user": name, "userKey": key});
            self.push(&dropped(fields));
        }
    }

    /// All that waits, and then a line about what could not.
    fn take(&mut self) -> Vec<u8> {
        let mut lines = std::mem::take(&mut self.lines);
        self.queued.clear();
        let lost = std::mem::take(&mut self.overflowed);
        if lost > 0 {
            tracing::error!(lost, "the audit log fell behind, and lines were dropped");
            lines.extend(dropped(json!({"count": lost, "reason": "queue-full"})).bytes());
        }
        lines
    }
}

fn dropped(fields: Value) -> String {
    let fields = fields.as_object().cloned().into_iter().flatten();
    render("dropped", &fields.filter(|(_, it)| !it.is_null()).collect())
}

impl Sink {
    /// Starts writing to the file at `path`, or else to standard output. Each user may add `hourly` bytes.
    pub fn start(path: Option<&Path>, hourly: u64) -> anyhow::Result<Arc<Self>> {
        let mut output = Output::open(path).with_context(|| {
            let name = path.unwrap_or(Path::new("-")).display();
            format!("cannot open the audit log {name}")
        })?;
        let sink = Arc::new(Self {
            queue: Mutex::new(Queue::new(Instant::now())),
            changed: Condvar::new(),
            allowance: Allowance::new(hourly, Duration::from_hours(1)),
        });
        let shared = sink.clone();
        let thread = std::thread::Builder::new().name("audit".into());
        thread.spawn(move || {
            loop {
                output.write_whole(&shared.next_lines());
            }
        })?;
        Ok(sink)
    }

    /// Queues `line`, which is about `user`, or counts it as dropped.
    pub fn send(&self, user: Option<Digest>, line: &str) {
        let mut queue = lock(&self.queue);
        queue.push(line);
        if let Some(user) = user {
            *queue.queued.entry(user).or_default() += line.len();
            self.allowance.spend(user, line.len() as u64);
        }
        self.changed.notify_all();
    }

    /// Whether `user` has had their share, of the hour or of the queue.
    pub fn is_full_for(&self, user: Digest) -> bool {
        let queued = lock(&self.queue).queued.get(&user).copied();
        queued >= Some(QUEUE_SHARE) || self.allowance.spent_until(user).is_some()
    }

    /// Says whether to write a line about something that a user was refused, and else counts it.
    pub fn admits_refusal(&self, Identity { name, key }: &Identity) -> bool {
        let is_full = self.is_full_for(*key);
        if is_full {
            let unlogged = &mut lock(&self.queue).unlogged;
            unlogged.entry(*key).or_insert_with(|| (name.clone(), 0)).1 += 1;
        }
        !is_full
    }

    /// Counts a line about a caller whom no cluster has accepted, and says whether to write it.
    pub fn admits_stranger(&self) -> bool {
        lock(&self.queue).admits_stranger(Instant::now())
    }

    /// Blocks until all is written, or for `patience`.
    pub fn flush(&self, patience: Duration) {
        let mut queue = lock(&self.queue);
        queue.new_period(Instant::now());
        self.changed.notify_all();
        let busy = |queue: &mut Queue| queue.writing || !queue.lines.is_empty();
        let waited = self.changed.wait_timeout_while(queue, patience, busy);
        if waited.unwrap_or_else(PoisonError::into_inner).1.timed_out() {
            tracing::error!("stopped with lines of the audit log unwritten");
        }
    }

    fn next_lines(&self) -> Vec<u8> {
        let mut queue = lock(&self.queue);
        loop {
            let now = Instant::now();
            queue.keep_time(now);
            let lines = queue.take();
            queue.writing = !lines.is_empty();
            if queue.writing {
                return lines;
            }
            self.changed.notify_all();
            let left = queue.period_start + PERIOD - now;
            let waited = self.changed.wait_timeout(queue, left);
            queue = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

/// The open log.
struct Output {
    path: Option<PathBuf>,
    file: File,
}

impl Output {
    fn open(path: Option<&Path>) -> io::Result<Self> {
        let file = match path {
            Some(path) => (OpenOptions::new().append(true).create(true).mode(0o600)).open(path)?,
            None => io::stdout().as_fd().try_clone_to_owned()?.into(),
        };
        let path = path.map(Path::to_owned);
        Ok(Self { path, file })
    }

    /// Opens the path anew if it no longer leads to the open file, and says whether it did.
    fn follow_rotation(&mut self) -> io::Result<bool> {
        let Some(path) = self.path.clone() else {
            return Ok(false);
        };
        let which = |file: std::fs::Metadata| (file.dev(), file.ino());
        let moved = path.metadata().ok().map(which) != Some(which(self.file.metadata()?));
        if moved {
            *self = Self::open(Some(&path))?;
        }
        Ok(moved)
    }

    /// Keeps trying until all of `lines` is written.
    fn write_whole(&mut self, lines: &[u8]) {
        let (mut written, mut failing) = (0, false);
        while written < lines.len() {
            match self.write_from(lines, &mut written) {
                Ok(()) if std::mem::take(&mut failing) => {
                    tracing::warn!("the audit log can be written again");
                }
                Ok(()) => {}
                Err(error) => {
                    METRICS.audit_failures.inc();
                    if !std::mem::replace(&mut failing, true) {
                        tracing::error!(%error, "cannot write the audit log; its lines wait in memory");
                    }
                    std::thread::sleep(RETRY);
                }
            }
        }
    }

    fn write_from(&mut self, lines: &[u8], written: &mut usize) -> io::Result<()> {
        // A new or emptied file must not begin with the rest of a line.
        let reopened = self.follow_rotation()?;
        let file = self.file.metadata()?;
        if reopened || (file.is_file() && file.len() == 0) {
            *written = memchr::memrchr(b'\n', &lines[..*written]).map_or(0, |end| end + 1);
        }
        match self.file.write(&lines[*written..])? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            more => *written += more,
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn last(lines: &[u8]) -> (String, u64) {
        let text = str::from_utf8(lines).unwrap().lines().last().unwrap();
        let line: serde_json::Value = serde_json::from_str(text).unwrap();
        assert_eq!(line["event"], "dropped");
        let reason = line["reason"].as_str().unwrap();
        (reason.into(), line["count"].as_u64().unwrap())
    }

    #[test]
    fn a_full_queue_counts_what_it_drops() {
        let mut queue = Queue::new(Instant::now());
        let line = "x".repeat(1023) + "\n";
        (0..QUEUE / 1024 + 7).for_each(|_| queue.push(&line));
        assert_eq!(queue.lines.len(), QUEUE);
        assert_eq!(last(&queue.take()), ("queue-full".into(), 7));
        assert!(queue.take().is_empty());
    }

    #[test]
    fn strangers_get_so_many_lines_a_period() {
        let now = Instant::now();
        let mut queue = Queue::new(now);
        assert_eq!((0..1000).filter(|_| queue.admits_stranger(now)).count(), 60);
        assert!(queue.admits_stranger(now + PERIOD));
        assert_eq!(last(&queue.take()), ("unauthenticated".into(), 940));
    }

    #[test]
    fn one_users_share_is_no_other_users() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let sink = Sink::start(Some(file.path()), 10_000).unwrap();
        let [ann, bob] = [1, 2].map(|key| Identity {
            name: None,
            key: [key; 32],
        });
        sink.send(Some(ann.key), &("x".repeat(20_000) + "\n"));
        assert!(sink.is_full_for(ann.key) && !sink.is_full_for(bob.key));
        assert_eq!(
            [&ann, &ann, &bob].map(|it| sink.admits_refusal(it)),
            [false, false, true]
        );
        sink.flush(PERIOD);
        assert_eq!(
            last(&std::fs::read(&file).unwrap()),
            ("over-share".into(), 2)
        );
    }

    #[test]
    fn the_log_follows_each_kind_of_rotation() {
        let folder = tempfile::tempdir().unwrap();
        let (path, old) = (folder.path().join("log"), folder.path().join("log.1"));
        let read = |path| std::fs::read_to_string(path).unwrap();
        let mut output = Output::open(Some(&path)).unwrap();
        output.write_whole(b"one\n");
        std::fs::rename(&path, &old).unwrap();
        output.write_whole(b"two\n");
        assert_eq!((read(&old), read(&path)), ("one\n".into(), "two\n".into()));
        assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o600);

        // Emptied in the middle of a line, as to make room on a full disk.
        File::create(&path).unwrap();
        output.write_from(b"two\nthree\n", &mut 6).unwrap();
        assert_eq!(read(&path), "three\n");
    }
}
