//! The audit log: who did what, from where, and how it ended, in JSON Lines.
//!
//! Something that lasts is an [`Activity`], with a line at its start and one at
//! its end. While the log is off, no line is ever made.

mod actor;
mod line;
mod outcome;
pub mod refusals;
mod sink;
pub mod stream;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use porthole_protocol::failure::Failure;
use porthole_protocol::target::Target;
use serde_json::{Value, json};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

pub use actor::Actor;
use line::Subject;
pub use outcome::Outcome;
use sink::Sink;

use crate::ids::random_hex;

/// How long a gateway that stops waits for activities to end, and then for their lines.
const CLOSE_WAIT: Duration = Duration::from_secs(1);

/// Where the audit log goes.
#[derive(Debug)]
pub struct Settings {
    pub audit_log: Option<PathBuf>,
}

impl Settings {
    /// Whether the log takes standard output, where nothing else may then go.
    pub fn takes_stdout(&self) -> bool {
        (self.audit_log.as_ref()).is_some_and(|path| path.as_os_str() == "-")
    }
}

/// The audit log, which may be off.
pub struct Audit {
    sink: Option<Arc<Sink>>,
    open: TaskTracker,
}

impl Audit {
    /// Opens the log, if there is one.
    pub fn open(settings: &Settings) -> anyhow::Result<Self> {
        let sink = match &settings.audit_log {
            Some(_) if settings.takes_stdout() => Some(Sink::start(None)?),
            Some(path) => Some(Sink::start(Some(path))?),
            None => None,
        };
        let open = TaskTracker::new();
        Ok(Self { sink, open })
    }

    /// Whether there is a log.
    pub fn is_on(&self) -> bool {
        self.sink.is_some()
    }

    /// Logs that `actor`, whom the cluster has accepted, starts on `action`.
    /// `details` gives an object of further fields.
    pub fn begin(
        &self,
        action: &'static str,
        actor: &Actor,
        target: &Target,
        details: impl FnOnce() -> Value,
    ) -> Activity {
        Activity(self.sink.as_ref().map(|sink| {
            let mut subject = Subject::new(action, actor, target, details());
            subject.set("id", random_hex().into());
            sink.send(&subject.line("start", None));
            Box::new(Open {
                sink: sink.clone(),
                subject,
                began: Instant::now(),
                outcome: Outcome::Closed,
                _counted: self.open.token(),
            })
        }))
    }

    /// Logs something that takes no time.
    pub fn note(
        &self,
        action: &'static str,
        actor: &Actor,
        target: &Target,
        outcome: impl Into<Outcome>,
        details: impl FnOnce() -> Value,
    ) {
        if let Some(sink) = &self.sink
            && (actor.identity().is_some() || sink.admits_stranger())
        {
            let subject = Subject::new(action, actor, target, details());
            sink.send(&subject.line("instant", Some(&outcome.into())));
        }
    }

    /// Logs that `actor` got no further with a socket for `cluster`.
    pub fn turned_away(&self, actor: &Actor, cluster: &str, failure: &Failure) {
        let target = Target {
            cluster: cluster.to_owned(),
            ..Target::default()
        };
        self.note("connect", actor, &target, failure, || json!({}));
    }

    /// Writes what is left, as the gateway stops. It blocks for that.
    pub async fn close(&self) {
        if let Some(sink) = &self.sink {
            self.open.close();
            let ending = tokio::time::timeout(CLOSE_WAIT, self.open.wait());
            ending.await.ok();
            sink.flush(CLOSE_WAIT);
        }
    }
}

/// Something whose start is in the log. Its end follows when this is dropped,
/// so a task that is cancelled leaves one too.
#[derive(Default)]
#[must_use = "dropping it logs the end"]
pub struct Activity(Option<Box<Open>>);

struct Open {
    sink: Arc<Sink>,
    subject: Subject,
    began: Instant,
    outcome: Outcome,
    _counted: TaskTrackerToken,
}

impl Activity {
    /// Adds a field to the last line.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        if let Some(open) = &mut self.0 {
            open.subject.set(key, value.into());
        }
    }

    /// Logs the end.
    pub fn end(mut self, outcome: impl Into<Outcome>) {
        if let Some(open) = &mut self.0 {
            open.outcome = outcome.into();
        }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let seconds = self.began.elapsed().as_millis() as f64 / 1000.0;
        self.subject.set("seconds", seconds.into());
        let line = self.subject.line("end", Some(&self.outcome));
        self.sink.send(&line);
    }
}
