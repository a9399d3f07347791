//! What operations leave behind: their lines in the audit log, and the
//! recording of each command.

use porthole_protocol::failure::Failure;
use porthole_protocol::operation::{Operation, Stop};
use porthole_protocol::target::Target;
use porthole_shell::Piece;
use serde_json::{Value, json};

use super::Job;
use crate::audit::{Activity, Outcome};
use crate::recording::{self, Recorder, Scene};

/// The action and fields of an operation.
pub fn describe(operation: &Operation) -> (&'static str, Value) {
    match operation {
        Operation::Logs(_) => ("logs", json!({})),
        Operation::SaveLogs(_) => ("logs", json!({"saved": true})),
        Operation::List(path) => ("list-files", json!({"path": path})),
        Operation::Directories => ("list-files", json!({})),
        Operation::Download(path) => ("download", json!({"path": path})),
        Operation::Upload {
            path,
            size,
            overwrite,
        } => (
            "upload",
            json!({"path": path, "bytes": size, "overwrite": overwrite}),
        ),
        Operation::MayRun => ("run", json!({})),
        Operation::Run { command, .. } => ("run", json!({"command": [command]})),
    }
}

/// The command of a run on many, in one pod.
pub struct Run {
    /// Its lines.
    pub activity: Activity,
    recorder: Option<Recorder>,
}

impl Run {
    /// Starts the lines and the recording. After an error the command may not run.
    pub async fn begin(job: &Job, target: &Target, command: &str) -> Result<Self, Failure> {
        let scene = Scene {
            action: "run",
            command: Some(command.to_owned()),
            ..Scene::of(&job.actor, target)
        };
        let started = job.gateway.recordings.start(scene).await;
        let details = || json!({"command": [command], "recording": recording::id_of(&started)});
        let activity = job.gateway.audit.begin("run", &job.actor, target, details);
        match started {
            Ok(recorder) => Ok(Self { activity, recorder }),
            Err(failure) => {
                activity.end(&failure);
                Err(failure)
            }
        }
    }

    /// Records `piece`, if it is output.
    pub async fn record(&self, piece: &Piece) {
        match (&self.recorder, piece) {
            (Some(recorder), Piece::Out(bytes)) => recorder.stdout(bytes).await,
            (Some(recorder), Piece::Err(bytes)) => recorder.stderr(bytes).await,
            _ => {}
        }
    }

    /// Waits until a recording that is required has failed.
    pub async fn must_stop(&self) -> Stop {
        match self.recorder.as_ref().filter(|it| it.is_required()) {
            Some(recorder) => recorder.failure().await.into(),
            None => std::future::pending().await,
        }
    }

    /// Ends the lines and the recording, and says why if that is not whole.
    pub async fn end(mut self, end: &Result<u8, Stop>) -> Option<Failure> {
        let mut failure = None;
        if let Some(recorder) = &self.recorder {
            failure = recorder.finish(&mut self.activity).await;
            if matches!(end, Err(Stop::Failed(Failure::Cluster { .. }))) {
                recorder.discard().await;
            }
        }
        let outcome = end
            .as_ref()
            .map_or_else(Outcome::from, |code| Outcome::Exited((*code).into()));
        self.activity.end(outcome);
        failure
    }
}
