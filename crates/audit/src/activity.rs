//! One thing that lasts: its lines, and its recording.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use porthole_basics::ids::random_hex;
use porthole_protocol::failure::Failure;
use serde_json::Value;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::line::Subject;
use crate::outcome::Outcome;
use crate::recording::Recorder;
use crate::sink::Sink;

/// Something that has begun. Its last line is written when this is dropped, so
/// a task that is cancelled leaves one too.
#[derive(Default)]
#[must_use = "dropping it logs the end"]
pub struct Activity {
    pub(crate) recorder: Option<Recorder>,
    lines: Option<Box<Lines>>,
}

struct Lines {
    sink: Arc<Sink>,
    subject: Subject,
    began: Instant,
    outcome: Outcome,
    admitted: AtomicBool,
    _counted: TaskTrackerToken,
}

impl Activity {
    pub(crate) fn logged(
        sink: &Arc<Sink>,
        mut subject: Subject,
        counted: TaskTrackerToken,
    ) -> Self {
        subject.set("id", random_hex().into());
        sink.send(subject.user(), &subject.line("start", None));
        let lines = Lines {
            sink: sink.clone(),
            subject,
            began: Instant::now(),
            outcome: Outcome::Closed,
            admitted: AtomicBool::new(false),
            _counted: counted,
        };
        Self {
            recorder: None,
            lines: Some(Box::new(lines)),
        }
    }

    /// Its recording, if it has one.
    pub fn recorder(&self) -> Option<&Recorder> {
        self.recorder.as_ref()
    }

    /// The id of that, if any of it is in the store.
    pub fn recording(&self) -> Option<&str> {
        self.recorder()?.id()
    }

    /// Waits until a recording that is required has failed.
    pub async fn must_stop(&self) -> Failure {
        match self.recorder().filter(|it| it.is_required()) {
            Some(recorder) => recorder.failure().await,
            None => std::future::pending().await,
        }
    }

    /// Says that its user got in. A refusal after this ends it, and is no denial.
    pub fn admit(&self) {
        if let Some(lines) = &self.lines {
            lines.admitted.store(true, Ordering::Relaxed);
        }
    }

    /// Adds a field to the last line.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        if let Some(lines) = &mut self.lines {
            lines.subject.set(key, value.into());
        }
    }

    /// Says how it ends. Unless this is said, it was closed.
    pub fn set_outcome(&mut self, outcome: impl Into<Outcome>) {
        if let Some(lines) = &mut self.lines {
            lines.outcome = outcome.into();
        }
    }

    /// Logs the end.
    pub fn end(mut self, outcome: impl Into<Outcome>) {
        self.set_outcome(outcome);
    }

    /// Logs `result` as the end, and gives it back.
    pub fn ending<T>(self, result: T) -> T
    where
        for<'a> &'a T: Into<Outcome>,
    {
        self.end(&result);
        result
    }

    /// Writes the rest of its recording, and then logs the end. If anything is
    /// missing from that, this says why. What never `started` leaves no recording.
    pub async fn finish(mut self, outcome: impl Into<Outcome>, started: bool) -> Option<Failure> {
        let outcome = outcome.into();
        let started = started && !matches!(outcome, Outcome::Failed(Failure::NotStarted { .. }));
        self.set_outcome(outcome);
        let failure = self.recorder.take()?.finish(started).await;
        self.set("recordingError", failure.as_ref().map(Failure::message));
        failure
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        let seconds = self.began.elapsed().as_millis() as f64 / 1000.0;
        self.subject.set("seconds", seconds.into());
        if *self.admitted.get_mut() {
            self.outcome = self.outcome.clone().once_admitted();
        }
        let line = self.subject.line("end", Some(&self.outcome));
        self.sink.send(self.subject.user(), &line);
    }
}
