//! Runs one container of a pod, again and again if its policy says so.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustix::process::Signal;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use super::events::Events;
use super::spec;
use super::status::{ContainerState, Ended, PodState, State};
use crate::api::text;
use crate::runtime::Runtime;
use crate::runtime::container::Container;

const FIRST_BACK_OFF: Duration = Duration::from_secs(10);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(300);
/// A run this long clears the back-off.
const HEALTHY_RUN: Duration = Duration::from_secs(600);
const PULL_ERROR_SHOWN: Duration = Duration::from_secs(2);
const START_ERROR: i32 = 128;

/// When a container that has ended is started again.
#[derive(Clone, Copy)]
pub enum Restart {
    /// After any end.
    Always,
    /// After an exit code other than 0.
    OnFailure,
    /// Not at all.
    Never,
}

/// Starts one container, and restarts it as its policy says.
pub struct Supervisor {
    /// Starts the container.
    pub runtime: Arc<Runtime>,
    /// Tells of what happens to it.
    pub events: Events,
    /// The whole pod.
    pub pod: Value,
    /// The container's entry in the pod.
    pub container: Value,
    /// The container's policy.
    pub restart: Restart,
    /// Where the container's state is kept.
    pub states: watch::Sender<PodState>,
    /// Set to the grace period when the pod is to stop.
    pub stop: watch::Receiver<Option<Duration>>,
}

impl Supervisor {
    /// Returns when the container will not run again.
    pub async fn run(self) {
        let name = text(&self.container["image"]);
        let Some(image) = self.runtime.image(name) else {
            let failure =
                format!("failed to pull and unpack image {name:?}: the sandbox has no such image");
            let words = format!("Failed to pull image {name:?}: {failure}");
            self.events.warning("Failed", words);
            self.wait("ErrImagePull", failure.clone());
            if self.pause(PULL_ERROR_SHOWN).await {
                self.wait(
                    "ImagePullBackOff",
                    format!("Back-off pulling image {name:?}: ErrImagePull: {failure}"),
                );
            }
            return;
        };
        let mut back_off = Duration::ZERO;
        loop {
            let began = Instant::now();
            let spec = spec::read(&self.pod, &self.container, image, &self.states.borrow());
            let run = self.runtime.start(image, spec).await;
            self.update(|known| known.restarts += u32::from(known.last.is_some()));
            let (code, out_of_memory) = match &run {
                Ok(container) => self.attend(container).await,
                Err(_) => (START_ERROR, false),
            };
            let ended = Ended {
                run: run.map_err(|error| format!("{error:#}")),
                code,
                out_of_memory,
                finished: SystemTime::now(),
            };
            let again = match self.restart {
                Restart::Always => true,
                Restart::OnFailure => code != 0,
                Restart::Never => false,
            };
            if !again || self.stop.borrow().is_some() {
                return self.update(|known| known.state = State::Terminated(ended));
            }
            self.update(|known| known.last = Some(ended));
            if began.elapsed() > HEALTHY_RUN {
                back_off = Duration::ZERO;
            }
            // The first restart comes at once.
            if back_off.is_zero() {
                self.wait("ContainerCreating", String::new());
            } else {
                let words = format!("Back-off restarting failed container {}", self.name());
                self.events.warning("BackOff", words);
                self.wait("CrashLoopBackOff", self.back_off_message(back_off));
                if !self.pause(back_off).await {
                    return;
                }
            }
            back_off = (back_off * 2).clamp(FIRST_BACK_OFF, LONGEST_BACK_OFF);
        }
    }

    /// Waits for the container's end, and brings it about when the pod is to stop.
    /// Gives the exit code, and whether it was killed for memory.
    async fn attend(&self, container: &Arc<Container>) -> (i32, bool) {
        let words = format!("Started container {}", self.name());
        self.events.normal("Started", words);
        self.update(|known| known.state = State::Running(container.clone()));
        let stopping = async {
            self.told_to_stop().await;
            let began = Instant::now();
            container.signal(Signal::TERM);
            // A later deletion may shorten the grace period.
            let mut stop = self.stop.clone();
            loop {
                let grace = stop.borrow_and_update().unwrap_or_default();
                if !matches!(timeout_at(began + grace, stop.changed()).await, Ok(Ok(()))) {
                    break;
                }
            }
            container.signal(Signal::KILL);
            container.exited().await
        };
        tokio::select! {
            code = container.exited() => (code, false),
            code = stopping => (code, false),
            () = container.outgrows_its_limit() => {
                container.signal(Signal::KILL);
                (container.exited().await, true)
            }
        }
    }

    fn name(&self) -> &str {
        text(&self.container["name"])
    }

    async fn told_to_stop(&self) {
        let _ = self.stop.clone().wait_for(Option::is_some).await;
    }

    /// Waits for `time`; false if the pod is to stop before that.
    async fn pause(&self, time: Duration) -> bool {
        timeout(time, self.told_to_stop()).await.is_err()
    }

    fn back_off_message(&self, back_off: Duration) -> String {
        let time = match back_off.as_secs() {
            seconds @ ..60 => format!("{seconds}s"),
            seconds => format!("{}m{}s", seconds / 60, seconds % 60),
        };
        let [pod, namespace, uid] =
            ["name", "namespace", "uid"].map(|key| text(&self.pod["metadata"][key]));
        let container = self.name();
        format!(
            "back-off {time} restarting failed container={container} pod={pod}_{namespace}({uid})"
        )
    }

    fn wait(&self, reason: &'static str, message: String) {
        self.update(|known| known.state = State::Waiting { reason, message });
    }

    fn update(&self, change: impl FnOnce(&mut ContainerState)) {
        self.states.send_modify(|states| {
            if let Some(known) = states.get_mut(self.name()) {
                change(known);
            }
        });
    }
}
