//! One pod's page: what is wrong with it, how it is set up, and what it uses.

mod cause;
mod events;
pub mod setup;
#[cfg(test)]
mod tests;
pub mod usage;

use std::mem::take;
use std::rc::Rc;

use porthole_diagnosis::{Action, Diagnosis};
use porthole_protocol::operation::{Event, Line, LogOptions, Operation, Stop};
use porthole_protocol::pod::Pod;
use porthole_protocol::target::{Target, encode};
use serde_json::Value;

pub use self::cause::{Cause, Witness};
use self::events::EventList;
pub use self::events::PodEvent;
use self::usage::Usage;
use super::{Job, Reply, Request, Tool, ToolEffect, ToolMessage, parse};
use crate::words;

/// Reads the pod, explains why it cannot, and pauses.
const POD: Job = Job(0);
/// Asks for the right to list events, and then for them.
const EVENTS: Job = Job(1);
const LAST_WORDS: Job = Job(2);
const USAGE: Job = Job(3);
const YAML: Job = Job(4);

const REFRESH_MS: u32 = 5000;
const LAST_LINES: u32 = 15;

#[derive(Clone)]
pub enum Input {
    ShowYaml(bool),
}

/// The end of the log that tells of the [`Cause`].
pub struct LastWords {
    pub witness: Witness,
    pub lines: Vec<Line>,
    /// Whether they have all come, or why they cannot.
    pub end: Option<Result<(), String>>,
}

#[derive(Default)]
pub struct Overview {
    pub target: Target,
    /// The pod as it was last read, and the same with all its fields.
    pub pod: Option<(Pod, Value)>,
    /// Why the last reading failed.
    pub failure: Option<Rc<Diagnosis>>,
    pub is_deleted: bool,
    /// The newest first, or why there are none to show.
    pub events: Option<Result<Vec<PodEvent>, String>>,
    pub last_words: Option<LastWords>,
    pub usage: Usage,
    pub yaml: Option<Result<String, String>>,
    /// Whether only the cause is wanted, and only once.
    is_glance: bool,
    shows_yaml: bool,
    may_list_events: Option<bool>,
    shown: bool,
    /// Asking again after a refusal would only fill the cluster's audit log with denials.
    refused: bool,
}

impl Overview {
    pub fn new(target: Target) -> Self {
        Self {
            target,
            ..Self::default()
        }
    }

    /// Reads no more than it takes to tell the cause.
    pub fn glance(target: Target) -> Self {
        Self {
            is_glance: true,
            ..Self::new(target)
        }
    }

    /// What is wrong, if anything is. `now` is in seconds since the Unix epoch.
    pub fn cause(&self, now: i64) -> Option<Cause> {
        let (pod, whole) = self.pod.as_ref()?;
        let events = self.events.as_ref().and_then(|it| it.as_deref().ok());
        cause::find(pod, whole, events.unwrap_or_default(), now)
    }

    /// `init` or `ephemeral`, unless `container` is a regular one.
    pub fn role(&self, container: &str) -> Option<&'static str> {
        super::pods::role(&self.pod.as_ref()?.0, container)
    }

    fn read(&self) -> Vec<ToolEffect> {
        match self.shown && !self.refused {
            true => vec![POD.request(Request::get(self.target.pod_path()))],
            false => vec![POD.cancel()],
        }
    }

    fn pod_read(&mut self, reply: Reply) -> Vec<ToolEffect> {
        let read = (reply.body).and_then(|body| Ok((parse::<Pod>(&body)?, parse(&body)?)));
        let new = match read {
            Ok(new) => new,
            Err(_) if self.is_glance => return Vec::new(),
            // A StatefulSet makes another of the same name.
            Err(failure) if failure.cluster_status() == Some(404) && self.pod.is_some() => {
                (self.is_deleted, self.failure) = (true, None);
                return vec![POD.wait(REFRESH_MS)];
            }
            Err(failure) => {
                self.refused = matches!(failure.cluster_status(), Some(401 | 403));
                return vec![POD.diagnose(failure, Action::ListPods, &self.target)];
            }
        };
        let has_changed = self.pod.as_ref() != Some(&new);
        (self.pod, self.failure, self.is_deleted) = (Some(new), None, false);
        if self.is_glance {
            return Vec::from_iter(self.ask_last_words());
        }
        let effects = [
            Some(POD.wait(REFRESH_MS)),
            self.ask_events(),
            self.ask_last_words(),
            self.usage.request(&self.target).map(|it| USAGE.request(it)),
            self.ask_yaml().filter(|_| has_changed),
        ];
        effects.into_iter().flatten().collect()
    }

    fn ask_events(&self) -> Option<ToolEffect> {
        let (namespace, uid) = (&self.target.namespace, &self.pod.as_ref()?.0.metadata.uid);
        Some(EVENTS.request(match self.may_list_events {
            None => Request::review("list", "events", namespace, ""),
            Some(false) => return None,
            Some(true) => Request::get(format!(
                "/api/v1/namespaces/{}/events?limit=500&fieldSelector=involvedObject.uid%3D{}",
                encode(namespace),
                encode(uid)
            )),
        }))
    }

    fn events_read(&mut self, reply: Reply) -> Option<ToolEffect> {
        if self.may_list_events.is_some() {
            let events = reply.json().map(EventList::newest);
            self.events = Some(events.map_err(|it| words::sentence(&it.message())));
            return None;
        }
        let denied = reply.denies();
        let lack = words::lack("list", "events", &self.target.namespace);
        self.may_list_events = Some(!denied);
        self.events = denied.then(|| Err(format!("Unavailable: {lack}.")));
        self.ask_events()
    }

    /// Reads the log of the run that failed, once for each such run.
    fn ask_last_words(&mut self) -> Option<ToolEffect> {
        let witness = self.cause(0).and_then(|cause| cause.witness);
        if witness.as_ref() == self.last_words.as_ref().map(|it| &it.witness) {
            return None;
        }
        let Some(witness) = witness else {
            self.last_words = None;
            return Some(LAST_WORDS.cancel());
        };
        let target = Target {
            container: Some(witness.container.clone()),
            ..self.target.clone()
        };
        let options = LogOptions {
            previous: witness.previous,
            tail: Some(LAST_LINES),
            ..LogOptions::default()
        };
        self.last_words = Some(LastWords {
            witness,
            lines: Vec::new(),
            end: None,
        });
        Some(LAST_WORDS.operate(&target, Operation::Logs(options)))
    }

    fn heard(&mut self, event: Event) -> Option<ToolEffect> {
        let words = self.last_words.as_mut()?;
        match event {
            Event::Lines(lines, _) => {
                words.lines.extend(lines);
                (words.lines).drain(..words.lines.len().saturating_sub(LAST_LINES as usize));
            }
            Event::End(end) => {
                words.end = Some(end.map(drop).map_err(|stop| match stop {
                    Stop::Failed(failure) => words::sentence(&failure.message()),
                    Stop::Problem(why) => why,
                    Stop::Exists => String::new(),
                }));
                return Some(LAST_WORDS.cancel());
            }
            _ => {}
        }
        None
    }

    fn ask_yaml(&self) -> Option<ToolEffect> {
        let request = Request {
            accept: "application/yaml",
            ..Request::get(self.target.pod_path())
        };
        self.shows_yaml.then(|| YAML.request(request))
    }
}

/// A pod's YAML without `managedFields`, which kubectl hides too.
fn without_managed_fields(yaml: &str) -> String {
    let mut is_inside = false;
    let lines = yaml.split_inclusive('\n').filter(|line| {
        let continues = line.starts_with("  - ") || line.starts_with("   ");
        is_inside = *line == "  managedFields:\n" || (is_inside && continues);
        !is_inside
    });
    lines.collect()
}

impl Tool for Overview {
    type Input = Input;

    fn update(&mut self, message: ToolMessage<Input>) -> Vec<ToolEffect> {
        match message {
            ToolMessage::Shown(shown) => {
                self.shown = shown;
                return self.read();
            }
            ToolMessage::Renewed => {
                (self.refused, self.may_list_events) = (false, None);
                self.usage.is_refused = false;
                self.last_words = take(&mut self.last_words).filter(|it| it.end == Some(Ok(())));
                return self.read();
            }
            ToolMessage::Elapsed(_) => return self.read(),
            ToolMessage::Replied(POD, reply) => return self.pod_read(reply),
            ToolMessage::Diagnosed(_, diagnosis) => {
                self.failure = Some(diagnosis);
                return Vec::from_iter((!self.refused).then(|| POD.wait(REFRESH_MS)));
            }
            ToolMessage::Replied(EVENTS, reply) => return Vec::from_iter(self.events_read(reply)),
            ToolMessage::Reported(_, event) => return Vec::from_iter(self.heard(event)),
            ToolMessage::Replied(USAGE, reply) => self.usage.take(reply),
            ToolMessage::Input(Input::ShowYaml(on)) => {
                self.shows_yaml = on;
                return Vec::from_iter(self.ask_yaml());
            }
            ToolMessage::Replied(YAML, reply) => {
                let yaml = reply.body.map(|it| without_managed_fields(&it));
                self.yaml = Some(yaml.map_err(|it| words::sentence(&it.message())));
            }
            _ => {}
        }
        Vec::new()
    }
}
