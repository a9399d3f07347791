//! The stand-in for a container runtime: real processes, under bubblewrap where it works.

mod bubblewrap;
pub mod container;
pub mod dial;
pub mod enter;
pub mod image;
pub mod log;
pub mod memory;
pub mod stdio;
mod unconfined;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use anyhow::{Context, Result};

use self::container::{Container, Spec};
use self::image::{Image, Images};
use crate::install::ContainerTools;

/// Starts containers, and ends them all when the sandbox stops.
pub struct Runtime {
    images: Images,
    folder: PathBuf,
    run: String,
    /// The path of bwrap, if it works here.
    bubblewrap: Option<PathBuf>,
    started: Mutex<Vec<Weak<Container>>>,
}

impl Runtime {
    /// Keeps containers' roots under `folder`, in one named after this `run`, and says what
    /// this machine cannot do.
    pub fn new(tools: &ContainerTools, folder: PathBuf, run: String) -> Result<Self> {
        let images = Images::from_this_machine(tools.busybox.as_deref())?;
        let bubblewrap = tools
            .bubblewrap
            .clone()
            .context("it is not installed")
            .and_then(|program| bubblewrap::probe(&program).map(|()| program))
            .inspect_err(|error| {
                eprintln!(
                    "Containers will run UNCONFINED, because bubblewrap cannot work here: {error:#}"
                );
            })
            .ok();
        Ok(Self {
            images,
            folder,
            run,
            bubblewrap,
            started: Mutex::default(),
        })
    }

    /// Whether containers have namespaces of their own.
    pub fn is_confined(&self) -> bool {
        self.bubblewrap.is_some()
    }

    /// The image of this name, if there is one.
    pub fn image(&self, name: &str) -> Option<&Image> {
        self.images.get(name)
    }

    /// Starts a container. An error is in the words of containerd and runc.
    pub async fn start(&self, image: &Image, spec: Spec) -> Result<Arc<Container>> {
        anyhow::ensure!(
            self.is_confined() || !spec.wants_host,
            "the sandbox runs a privileged or hostPID pod only where it can confine it"
        );
        let container = Container::start(self, image, spec).await?;
        let mut started = self.started.lock().expect("no holder panics");
        started.retain(|container| container.strong_count() > 0);
        started.push(Arc::downgrade(&container));
        Ok(container)
    }

    /// Kills every container, and waits until they are gone.
    pub async fn stop(&self) {
        let started = std::mem::take(&mut *self.started.lock().expect("no holder panics"));
        let containers: Vec<_> = started.iter().filter_map(Weak::upgrade).collect();
        for container in &containers {
            container.signal(rustix::process::Signal::KILL);
        }
        for container in containers {
            container.exited().await;
        }
    }
}
