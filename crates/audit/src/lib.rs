//! Who did what, from where, and how it ended: the audit log, in JSON Lines,
//! and the recordings of what their terminals showed. It knows no feature.
//!
//! Something that lasts is an [`Activity`], with a line at its start and one at
//! its end, and perhaps a recording.

mod activity;
mod line;
mod outcome;
mod party;
pub mod recording;
mod sink;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use porthole_access::Grant;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::target::Target;
use serde_json::{Value, json};
use tokio_util::task::TaskTracker;

pub use activity::Activity;
pub use outcome::Outcome;
pub use party::Party;
pub use recording::Scene;

use line::Subject;
use recording::Recordings;
use sink::Sink;

/// How long a gateway that stops waits for activities to end, and then for their lines.
const CLOSE_WAIT: Duration = Duration::from_secs(1);

/// Where the audit log goes.
#[derive(Debug)]
pub struct Settings {
    /// A file to append to, or `-` for standard output.
    pub audit_log: Option<PathBuf>,
    /// How many bytes one user may add to it in an hour.
    pub max_audit_per_user: u64,
}

impl Settings {
    /// Whether the log takes standard output, where nothing else may then go.
    pub fn takes_stdout(&self) -> bool {
        (self.audit_log.as_ref()).is_some_and(|path| path.as_os_str() == "-")
    }
}

/// The audit log and the recordings. By default both are off.
#[derive(Default)]
pub struct Audit {
    /// The recordings.
    pub recordings: Recordings,
    sink: Option<Arc<Sink>>,
    open: TaskTracker,
}

impl Audit {
    /// Opens the log and the store, if there are any. Recordings are written by `tasks`.
    pub fn open(
        log: &Settings,
        recordings: &recording::Settings,
        tasks: &TaskTracker,
    ) -> anyhow::Result<Self> {
        let start = |path| {
            Sink::start(
                Some(path).filter(|_| !log.takes_stdout()),
                log.max_audit_per_user,
            )
        };
        Ok(Self {
            sink: log.audit_log.as_deref().map(start).transpose()?,
            recordings: Recordings::open(recordings, tasks)?,
            open: TaskTracker::new(),
        })
    }

    /// Whether there is a log.
    pub fn is_on(&self) -> bool {
        self.sink.is_some()
    }

    /// Fails if the user of `grant` has had their share of the log. Whatever they
    /// then did would go unlogged or crowd out others, so it must be refused.
    pub fn admit(&self, grant: &Grant) -> Result<(), Failure> {
        let is_full = (self.sink.as_ref()).is_some_and(|it| it.is_full_for(grant.identity().key));
        let message = "this user has had their share of the audit log; wait a minute, or raise \
                       --max-audit-per-user";
        match is_full {
            true => Err(Failure::gateway(Refusal::Limit, message)),
            false => Ok(()),
        }
    }

    /// Logs that `party` starts on `action`. `details` is an object of further fields.
    pub fn begin(
        &self,
        action: &'static str,
        party: impl Into<Party>,
        target: &Target,
        details: Value,
    ) -> Activity {
        self.sink.as_ref().map_or_else(Activity::default, |sink| {
            let subject = Subject::new(action, party.into(), target, details);
            Activity::logged(sink, subject, self.open.token())
        })
    }

    /// The same, with a recording if those are on, which is in the store before
    /// anything runs. After an error, which is logged, nothing may run.
    pub async fn begin_recorded(
        &self,
        action: &'static str,
        grant: &Grant,
        target: &Target,
        mut details: Value,
        scene: Scene,
    ) -> Result<Activity, Failure> {
        (self.admit(grant)).inspect_err(|it| self.note(action, grant, target, it, json!({})))?;
        let (party, memory) = (grant.into(), grant.memory());
        let started = (self.recordings.start(action, &party, memory, target, scene)).await;
        details["recording"] = started.iter().flatten().find_map(|it| it.id()).into();
        let mut activity = self.begin(action, grant, target, details);
        activity.recorder = started.inspect_err(|failure| activity.set_outcome(failure))?;
        Ok(activity)
    }

    /// Logs something that takes no time.
    pub fn note(
        &self,
        action: &'static str,
        party: impl Into<Party>,
        target: &Target,
        outcome: impl Into<Outcome>,
        details: Value,
    ) {
        let Some(sink) = &self.sink else { return };
        let (party, outcome): (Party, Outcome) = (party.into(), outcome.into());
        let is_kept = match &party.identity {
            Some(_) if matches!(outcome, Outcome::Succeeded) => true,
            Some(identity) => sink.admits_refusal(identity),
            None => sink.admits_stranger(),
        };
        if is_kept {
            let subject = Subject::new(action, party, target, details);
            sink.send(subject.user(), &subject.line("instant", Some(&outcome)));
        }
    }

    /// Logs that `party` got no further with a socket for `cluster`.
    pub fn turned_away(&self, party: impl Into<Party>, cluster: &str, failure: &Failure) {
        let target = Target {
            cluster: cluster.to_owned(),
            ..Target::default()
        };
        self.note("connect", party, &target, failure, json!({}));
    }

    /// Writes what is left, as the gateway stops. It blocks for that.
    pub async fn close(&self) {
        if let Some(sink) = &self.sink {
            self.open.close();
            tokio::time::timeout(CLOSE_WAIT, self.open.wait())
                .await
                .ok();
            sink.flush(CLOSE_WAIT);
        }
    }
}
