//! What the node and the scheduler say about a pod, as Kubernetes Events.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::status::timestamp;
use crate::api::{Api, text};

/// Its type, reason and message.
type Event = (&'static str, &'static str, String);

/// Tells of one pod, in the background. As in a real cluster, an event may be lost.
#[derive(Clone)]
pub struct Events(mpsc::UnboundedSender<Event>);

impl Events {
    /// Starts the task that writes them, which ends with the last clone.
    pub fn of(api: Api, pod: &Value) -> Self {
        let (sender, events) = mpsc::unbounded_channel();
        tokio::spawn(write(api, pod["metadata"].clone(), events));
        Self(sender)
    }

    /// Something that is meant to happen.
    pub fn normal(&self, reason: &'static str, message: String) {
        let _ = self.0.send(("Normal", reason, message));
    }

    /// Something that is not.
    pub fn warning(&self, reason: &'static str, message: String) {
        let _ = self.0.send(("Warning", reason, message));
    }
}

/// An event that comes again is counted, not added.
async fn write(api: Api, pod: Value, mut events: mpsc::UnboundedReceiver<Event>) {
    let [namespace, name, uid] = ["namespace", "name", "uid"].map(|key| text(&pod[key]));
    let path = format!("/api/v1/namespaces/{namespace}/events");
    let mut written = BTreeMap::<Event, (String, u32)>::new();
    while let Some(event) = events.recv().await {
        let now = timestamp(SystemTime::now());
        if let Some((name, count)) = written.get_mut(&event) {
            *count += 1;
            let again = json!({"count": count, "lastTimestamp": now});
            let _ = api.patch(&format!("{path}/{name}"), &again).await;
            continue;
        }
        let first = json!({
            "metadata": {"generateName": format!("{uid}-")},
            "involvedObject": {"kind": "Pod", "namespace": namespace, "name": name, "uid": uid},
            "type": event.0, "reason": event.1, "message": event.2,
            "count": 1, "firstTimestamp": now, "lastTimestamp": now,
        });
        if let Ok(made) = api.post(&path, &first).await {
            written.insert(event, (text(&made["metadata"]["name"]).to_owned(), 1));
        }
    }
}
