//! One pod in detail: its containers, how they last ended, and its events.

use std::rc::Rc;

use porthole_diagnosis::{Action, Diagnosis};
use porthole_protocol::pod::{Metadata, Pod};
use porthole_protocol::target::{Target, encode};
use serde::Deserialize;

use crate::tools::{Job, Reply, Request, Tool, ToolEffect, ToolMessage};
use crate::words;

/// Does each [`Step`] in turn, and the pause after them.
const STEP: Job = Job(0);
/// Events come without the pod changing.
const REFRESH_MS: u32 = 5000;
const MAX_EVENTS: usize = 50;

#[derive(Deserialize)]
struct EventList {
    items: Option<Vec<PodEvent>>,
}

/// A Kubernetes Event.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodEvent {
    pub reason: String,
    pub message: String,
    #[serde(rename = "type")]
    kind: String,
    metadata: Metadata,
    count: Option<u64>,
    series: Option<Series>,
    last_timestamp: Option<String>,
    event_time: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Series {
    count: Option<u64>,
    last_observed_time: Option<String>,
}

impl PodEvent {
    /// When it last happened, in RFC 3339.
    pub fn time(&self) -> &str {
        let observed = (self.series.as_ref()).and_then(|it| it.last_observed_time.as_deref());
        observed
            .or(self.last_timestamp.as_deref())
            .or(self.event_time.as_deref())
            .or(self.metadata.creation_timestamp.as_deref())
            .unwrap_or_default()
    }

    pub fn count(&self) -> u64 {
        let counted = self.series.as_ref().and_then(|series| series.count);
        counted.or(self.count).unwrap_or(1)
    }

    pub fn is_warning(&self) -> bool {
        self.kind == "Warning"
    }
}

pub struct Loaded {
    pub pod: Pod,
    /// The newest, newest first, or why there are none to show.
    pub events: Result<Vec<PodEvent>, String>,
}

impl Loaded {
    /// What the first condition that is not met says.
    pub fn held_up_by(&self) -> Option<&str> {
        let conditions = self.pod.status.conditions.iter();
        (conditions.filter(|it| it.status == "False")).find_map(|it| it.message.as_deref())
    }

    /// `init` or `ephemeral`, unless `container` is a regular one.
    pub fn role(&self, container: &str) -> Option<&'static str> {
        super::summary::role(&self.pod, container)
    }
}

/// What the list has seen of the pod.
pub enum Input {
    Changed,
    Deleted,
}

#[derive(Default)]
enum Step {
    #[default]
    Read,
    Review(Pod),
    Events(Pod),
    /// Explains why the pod cannot be read. Asking again after a refusal would
    /// only fill the cluster's audit log with denials.
    Diagnose {
        refused: bool,
    },
    Deleted,
}

#[derive(Default)]
pub struct Details {
    pub loaded: Option<Result<Loaded, Rc<Diagnosis>>>,
    target: Target,
    step: Step,
}

impl Details {
    pub fn new(target: Target) -> Self {
        Self {
            target,
            ..Self::default()
        }
    }

    fn read(&mut self) -> ToolEffect {
        self.step = Step::Read;
        STEP.request(Request::get(self.target.pod_path()))
    }

    fn show(&mut self, pod: Pod, events: Result<Vec<PodEvent>, String>) -> ToolEffect {
        self.loaded = Some(Ok(Loaded { pod, events }));
        STEP.wait(REFRESH_MS)
    }

    fn replied(&mut self, reply: Reply) -> ToolEffect {
        let namespace = &self.target.namespace;
        match std::mem::take(&mut self.step) {
            Step::Review(pod) => {
                if reply.denies() {
                    let lack = words::lack("list", "events", namespace);
                    return self.show(pod, Err(format!("Unavailable: {lack}.")));
                }
                let path = format!(
                    "/api/v1/namespaces/{}/events?limit=500&fieldSelector=involvedObject.uid%3D{}",
                    encode(namespace),
                    encode(&pod.metadata.uid)
                );
                self.step = Step::Events(pod);
                STEP.request(Request::get(path))
            }
            Step::Events(pod) => match reply.json() {
                Ok(list) => self.show(pod, Ok(newest(list))),
                Err(failure) => {
                    self.step = Step::Events(pod);
                    STEP.diagnose(failure, Action::ListPods, &self.target)
                }
            },
            _ => match reply.json() {
                Ok(pod) => {
                    self.step = Step::Review(pod);
                    STEP.request(Request::review("list", "events", namespace, ""))
                }
                Err(failure) => {
                    let refused = matches!(failure.cluster_status(), Some(401 | 403));
                    self.step = Step::Diagnose { refused };
                    STEP.diagnose(failure, Action::ListPods, &self.target)
                }
            },
        }
    }

    fn diagnosed(&mut self, diagnosis: Rc<Diagnosis>) -> Option<ToolEffect> {
        match std::mem::take(&mut self.step) {
            Step::Events(pod) => Some(self.show(pod, Err(diagnosis.summary.clone()))),
            step => {
                self.loaded = Some(Err(diagnosis));
                matches!(step, Step::Diagnose { refused: false }).then(|| STEP.wait(REFRESH_MS))
            }
        }
    }
}

fn newest(list: EventList) -> Vec<PodEvent> {
    let mut events: Vec<PodEvent> = Vec::new();
    for event in list.items.unwrap_or_default() {
        let place = events.partition_point(|other| other.time() > event.time());
        events.insert(place, event);
        events.truncate(MAX_EVENTS);
    }
    events
}

impl Tool for Details {
    type Input = Input;

    fn update(&mut self, message: ToolMessage<Input>) -> Vec<ToolEffect> {
        Vec::from_iter(match message {
            ToolMessage::Input(Input::Changed) | ToolMessage::Elapsed(_) => Some(self.read()),
            ToolMessage::Renewed if !matches!(self.step, Step::Deleted) => Some(self.read()),
            ToolMessage::Input(Input::Deleted) => {
                (self.step, self.loaded) = (Step::Deleted, None);
                Some(STEP.cancel())
            }
            ToolMessage::Replied(_, reply) => Some(self.replied(reply)),
            ToolMessage::Diagnosed(_, diagnosis) => self.diagnosed(diagnosis),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tools::testing::{Harness, offline, refused, target};

    fn open() -> Harness<Details> {
        let mut page = Harness::open(Details::new(target()));
        page.input(Input::Changed);
        page
    }

    fn read(page: &mut Harness<Details>, may_list_events: bool) {
        page.answer(STEP, json!({"metadata": {"uid": "u1"}}));
        page.allow(STEP, may_list_events);
    }

    #[test]
    fn the_details_come_back_after_a_passing_failure() {
        let mut page = open();
        page.fail(STEP, offline());
        page.diagnose(STEP);
        assert!(matches!(page.tool.loaded, Some(Err(_))));
        page.elapse(STEP);
        read(&mut page, false);
        let events = page.tool.loaded.unwrap().unwrap().events;
        assert!(events.is_err_and(|why| why.contains("list on events")));
    }

    #[test]
    fn a_refusal_waits_for_a_new_token_and_a_deleted_pod_for_nothing() {
        let mut page = open();
        page.fail(STEP, refused(401));
        page.diagnose(STEP);
        assert!(page.jobs.is_empty());
        page.send(ToolMessage::Renewed);
        read(&mut page, true);
        page.input(Input::Deleted);
        page.send(ToolMessage::Renewed);
        assert!(page.jobs.is_empty());
    }

    #[test]
    fn events_of_either_api_are_in_order_of_their_last_time() {
        let mut page = open();
        read(&mut page, true);
        assert!(page.request(STEP).path.ends_with("uid%3Du1"));
        let items = json!([
            {"lastTimestamp": "2", "count": 3, "eventTime": null},
            {"eventTime": "0", "lastTimestamp": null, "series": {"lastObservedTime": "3", "count": 5}},
            {"metadata": {"creationTimestamp": "1"}},
        ]);
        page.answer(STEP, json!({"items": items}));
        let events = page.tool.loaded.unwrap().unwrap().events.unwrap();
        assert_eq!(
            Vec::from_iter(events.iter().map(PodEvent::count)),
            [5, 3, 1]
        );
    }
}
