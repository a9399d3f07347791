//! Recordings of terminals and commands, as asciicast v2 in an object store.
//!
//! A [`Recorder`] writes each as a run of small objects, named by [`name`], so
//! that a gateway that is killed leaves all but the last one. No object is ever
//! changed and there is no index, so any number of gateways can share a store.

mod cast;
mod catalog;
mod filter;
mod library;
mod name;
mod recorder;
mod retention;
mod settings;
mod shares;
mod store;
mod writer;

use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use porthole_basics::memory::Share;
use porthole_protocol::api::recordings::About;
use porthole_protocol::channel::Size;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::target::Target;
use tokio_util::task::TaskTracker;

use catalog::Catalog;
pub use library::Library;
use name::Name;
pub use recorder::Recorder;
pub use settings::{Mode, Place, Settings};
use shares::Shares;
use store::Store;
use writer::Writer;

use crate::party::Party;
use porthole_basics::lock;

/// What a recording shows.
#[derive(Default)]
pub struct Scene {
    /// What it runs, unless that is the best shell or an attach.
    pub command: Option<String>,
    /// A node shell's node.
    pub node: Option<String>,
    /// Whether its output comes from a terminal.
    pub tty: bool,
    /// The terminal's first size, if that is known.
    pub size: Option<Size>,
    /// A durable shell's mark.
    pub durable: Option<String>,
}

/// The gateway's recordings, which may be off.
#[derive(Default)]
pub struct Recordings {
    store: Option<(Store, Arc<Shares>)>,
    catalog: Arc<Catalog>,
    required: bool,
    input: bool,
    /// Why the last recording could not start, if it could not.
    last_refusal: Mutex<Option<Failure>>,
    writers: TaskTracker,
}

impl Recordings {
    /// Opens the store, and starts to remove what is past its retention.
    /// Recordings are written by `tasks`.
    pub(crate) fn open(settings: &Settings, tasks: &TaskTracker) -> anyhow::Result<Self> {
        let is_on = settings.recording != Mode::Off;
        let store = is_on.then(|| Store::open(&settings.recording_store));
        let store = store.transpose()?;
        if let Some((store, keep)) = store.clone().zip(settings.recording_retention) {
            tokio::spawn(retention::run(store, keep));
        }
        let shares = Shares::new(settings.max_recording_per_user, &settings.recording_store);
        Ok(Self {
            store: store.map(|store| (store, Arc::new(shares))),
            catalog: Arc::new(Catalog::new(&settings.recording_store)),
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

    /// The way to read them, if they are on.
    pub fn library(&self) -> Option<Library> {
        let ((store, _), catalog) = (self.store.clone()?, self.catalog.clone());
        Some(Library { store, catalog })
    }

    /// Starts a recording, which is in the store before anything runs. An error
    /// means that nothing may run. Where recording is on but not required, a
    /// store that fails gives a recorder that has failed.
    pub(crate) async fn start(
        &self,
        action: &str,
        party: &Party,
        memory: &Share,
        target: &Target,
        scene: Scene,
    ) -> Result<Option<Recorder>, Failure> {
        let Some((store, shares)) = &self.store else {
            return Ok(None);
        };
        let (
            now,
            Target {
                cluster,
                namespace,
                pod,
                container,
            },
        ) = (Timestamp::now(), target.clone());
        let (action, user, node, input) = (
            action.into(),
            party.name().map(Into::into),
            scene.node,
            self.input,
        );
        let about = About {
            action,
            user,
            cluster,
            namespace,
            pod,
            container,
            node,
            input,
            durable: scene.durable,
            reason: party.stated_reason(),
        };
        let name = Name::new(&about, &party.key().unwrap_or_default(), now);
        let header = cast::header(
            about,
            scene.command.map(|it| party.redact(&it)),
            scene.size,
            now,
        );
        let user = party.identity.as_ref().map(|it| it.key).unwrap_or_default();
        let writer = Writer::new(store.clone(), name, (shares.clone(), user), memory.charge());
        let failure = writer.put(0, header.into()).await.err();
        let failure = failure.map(|cause| not_recorded("start", cause));
        lock(&self.last_refusal).clone_from(&failure);
        match failure {
            Some(failure) if self.required => Err(failure),
            failure => Ok(Some(Recorder::start(self, writer, scene.tty, failure))),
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

fn not_recorded(step: &str, cause: &str) -> Failure {
    let message = format!("the recording could not {step}, because its store {cause}");
    Failure::gateway(Refusal::NotRecorded, message)
}
