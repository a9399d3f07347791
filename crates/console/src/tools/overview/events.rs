//! What the cluster has said of a pod.

use porthole_protocol::pod::Metadata;
use serde::Deserialize;

const MAX_EVENTS: usize = 50;

#[derive(Deserialize)]
pub(super) struct EventList {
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

impl EventList {
    /// The newest, newest first.
    pub(super) fn newest(self) -> Vec<PodEvent> {
        let mut events: Vec<PodEvent> = Vec::new();
        for event in self.items.unwrap_or_default() {
            let place = events.partition_point(|other| other.time() > event.time());
            events.insert(place, event);
            events.truncate(MAX_EVENTS);
        }
        events
    }
}
