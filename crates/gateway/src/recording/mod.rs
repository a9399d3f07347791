//! Recordings of terminals and commands, as asciicast v2 in an object store.
//!
//! A [`Recorder`] writes each as a run of small objects, named by [`name`], so
//! that a gateway that is killed leaves all but the last one. No object is ever
//! changed and there is no index, so any number of gateways can share a store.

pub mod api;
mod cast;
mod name;
mod recorder;
mod retention;
mod settings;
mod store;
mod writer;

use std::sync::Mutex;
use std::time::SystemTime;

use porthole_protocol::channel::Size;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::target::Target;
use tokio_util::task::TaskTracker;

use name::Name;
pub use recorder::Recorder;
pub use settings::{Mode, Place, Settings};
use store::Store;

use crate::audit::Actor;
use porthole_basics::lock;

/// What a recording shows.
pub struct Scene<'a> {
    /// Whose it is.
    pub actor: &'a Actor,
    /// Where it runs.
    pub target: &'a Target,
    /// Its action in the audit log.
    pub action: &'static str,
    /// What it runs, unless that is the best shell or an attach.
    pub command: Option<String>,
    /// A node shell's node.
    pub node: Option<&'a str>,
    /// Whether its output comes from a terminal.
    pub tty: bool,
    /// The terminal's first size.
    pub size: Size,
}

impl<'a> Scene<'a> {
    /// A command with no terminal.
    pub fn of(actor: &'a Actor, target: &'a Target) -> Self {
        Self {
            actor,
            target,
            action: "exec",
            command: None,
            node: None,
            tty: false,
            size: Size { cols: 80, rows: 24 },
        }
    }
}

/// The gateway's recordings, which may be off.
pub struct Recordings {
    store: Option<Store>,
    required: bool,
    input: bool,
    /// Why the last recording could not start, if it could not.
    last_refusal: Mutex<Option<Failure>>,
    writers: TaskTracker,
}

impl Recordings {
    /// Opens the store, and starts to remove what is past its retention.
    /// Recordings are written by `tasks`.
    pub fn open(settings: &Settings, tasks: &TaskTracker) -> anyhow::Result<Self> {
        let is_on = settings.recording != Mode::Off;
        let store = is_on.then(|| Store::open(&settings.recording_store));
        let store = store.transpose()?;
        if let Some((store, keep)) = store.clone().zip(settings.recording_retention) {
            tokio::spawn(retention::run(store, keep));
        }
        Ok(Self {
            store,
            required: settings.recording == Mode::Required,
            input: settings.recording_input,
            last_refusal: Mutex::default(),
            writers: tasks.clone(),
        })
    }

    /// Fails if the store is a bucket that [`Self::open`] could not use.
    pub fn check(settings: &Settings) -> anyhow::Result<()> {
        match &settings.recording_store {
            bucket @ Place::Bucket(..) if settings.recording != Mode::Off => {
                Store::open(bucket).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Whether anything is recorded.
    pub fn is_on(&self) -> bool {
        self.store.is_some()
    }

    /// Starts a recording, which is in the store before anything runs. An error
    /// means that nothing may run. Where recording is on but not required, a
    /// store that fails gives a recorder that has failed.
    pub async fn start(&self, scene: Scene<'_>) -> Result<Option<Recorder>, Failure> {
        let Some(store) = &self.store else {
            return Ok(None);
        };
        let now = SystemTime::now();
        let name = Name::new(&scene, now);
        let header = cast::header(&scene, now, self.input);
        let begun = store.put(&name.segment(0), header.into()).await;
        let failure = begun.err().map(|cause| not_recorded("start", cause));
        lock(&self.last_refusal).clone_from(&failure);
        match failure {
            Some(failure) if self.required => Err(failure),
            failure => Ok(Some(Recorder::start(self, store, name, &scene, failure))),
        }
    }

    /// Why a SPDY stream may not run, if it may not.
    pub fn refusal_of_spdy(&self) -> Option<Failure> {
        let spdy = "this gateway requires a recording, and cannot record SPDY; use a client \
                    that speaks WebSocket, such as kubectl 1.30 or later";
        // Such a client comes here too, after its WebSocket was refused.
        let message = match &*lock(&self.last_refusal) {
            Some(last) => format!("{}. Also, {spdy}", last.message()),
            None => spdy.to_owned(),
        };
        (self.required).then(|| Failure::gateway(Refusal::NotRecorded, message))
    }
}

/// The id of what [`Recordings::start`] gave, if it is in the store.
pub fn id_of(started: &Result<Option<Recorder>, Failure>) -> Option<&str> {
    started.as_ref().ok()?.as_ref()?.id()
}

fn not_recorded(step: &str, cause: &str) -> Failure {
    let message = format!("the recording could not {step}, because its store {cause}");
    Failure::gateway(Refusal::NotRecorded, message)
}
