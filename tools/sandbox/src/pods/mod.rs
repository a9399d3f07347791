//! Does the scheduler's and the kubelet's work for every pod in the cluster.

mod events;
mod lifecycle;
mod spec;
mod status;
mod worker;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use tokio::sync::watch;

pub use self::status::{PodState, State, timestamp};
use crate::api::{Api, items, text};
use crate::runtime::Runtime;

const PATH: &str = "/api/v1/pods";
const RETRY: Duration = Duration::from_secs(1);

/// A pod's namespace and name.
type Key = (String, String);

/// The pods on the node.
#[derive(Default)]
pub struct Pods(Mutex<HashMap<Key, watch::Sender<PodState>>>);

impl Pods {
    /// The state of a pod's containers, if the pod is on the node.
    pub fn get(&self, namespace: &str, name: &str) -> Option<PodState> {
        let pods = self.0.lock().expect("no holder panics");
        Some(pods.get(&(namespace.into(), name.into()))?.borrow().clone())
    }

    fn insert(&self, key: Key, state: &watch::Sender<PodState>) {
        self.0
            .lock()
            .expect("no holder panics")
            .insert(key, state.clone());
    }

    /// Forgets a pod, unless a newer one has taken its name.
    fn remove(&self, key: &Key, state: &watch::Sender<PodState>) {
        let mut pods = self.0.lock().expect("no holder panics");
        if pods.get(key).is_some_and(|known| known.same_channel(state)) {
            pods.remove(key);
        }
    }
}

/// Watches the cluster's pods for good, and gives each a worker.
pub async fn follow(api: Api, runtime: Arc<Runtime>, pods: Arc<Pods>) -> Result<()> {
    let mut workers = Workers {
        api,
        runtime,
        pods,
        by_uid: HashMap::new(),
    };
    loop {
        if let Err(error) = workers.list_and_watch().await {
            tokio::time::sleep(RETRY).await;
            eprintln!("Watching the pods again, after: {error:#}");
        }
    }
}

struct Workers {
    api: Api,
    runtime: Arc<Runtime>,
    pods: Arc<Pods>,
    /// Dropping a sender tells the worker that its pod is gone.
    by_uid: HashMap<String, watch::Sender<Value>>,
}

impl Workers {
    async fn list_and_watch(&mut self) -> Result<()> {
        let list = self.api.get(PATH).await?;
        let listed = items(&list["items"]);
        self.by_uid
            .retain(|known, _| listed.iter().any(|pod| uid(pod) == known));
        for pod in listed {
            self.update(pod);
        }
        let mut changes = self.api.watch(PATH, &list).await?;
        while let Some(event) = changes.next().await? {
            if event["type"] == "DELETED" {
                self.by_uid.remove(uid(&event["object"]));
            } else {
                self.update(&event["object"]);
            }
        }
        Ok(())
    }

    fn update(&mut self, pod: &Value) {
        if let Some(worker) = self.by_uid.get(uid(pod)) {
            worker.send_replace(pod.clone());
            return;
        }
        let (sender, receiver) = watch::channel(pod.clone());
        tokio::spawn(worker::run(
            self.api.clone(),
            self.runtime.clone(),
            self.pods.clone(),
            receiver,
        ));
        self.by_uid.insert(uid(pod).to_owned(), sender);
    }
}

fn uid(pod: &Value) -> &str {
    text(&pod["metadata"]["uid"])
}
