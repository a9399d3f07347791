//! Takes one pod from its creation to its deletion.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use hyper::StatusCode;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::events::Events;
use super::lifecycle::{Restart, Supervisor};
use super::status::{self, ContainerState, PodState, timestamp};
use super::{Pods, RETRY};
use crate::api::{Api, Refused, items, selects, text};
use crate::node;
use crate::runtime::Runtime;

/// Runs until the pod is gone. `updates` holds its latest version, and closes when it is deleted.
pub async fn run(
    api: Api,
    runtime: Arc<Runtime>,
    pods: Arc<Pods>,
    mut updates: watch::Receiver<Value>,
) {
    let pod = updates.borrow().clone();
    let [namespace, name] = ["namespace", "name"].map(|key| text(&pod["metadata"][key]).to_owned());
    let mut worker = Worker {
        events: Events::of(api.clone(), &pod),
        api,
        runtime,
        path: format!("/api/v1/namespaces/{namespace}/pods/{name}"),
        states: watch::Sender::default(),
        stop: watch::Sender::default(),
        supervisors: JoinSet::new(),
        reported: Value::Null,
    };
    let key = (namespace, name);
    pods.insert(key.clone(), &worker.states);
    let mut changes = worker.states.subscribe();
    loop {
        let pod = updates.borrow_and_update().clone();
        changes.mark_unchanged();
        let failure = worker.reconcile(&pod).await.err().filter(|error| {
            // These mean that the pod has changed, and the watch is about to say how.
            let status = error
                .downcast_ref::<Refused>()
                .map(|refused| refused.status);
            !matches!(status, Some(StatusCode::NOT_FOUND | StatusCode::CONFLICT))
        });
        tokio::select! {
            update = updates.changed() => if update.is_err() { break },
            _ = changes.changed() => {}
            Some(_) = worker.supervisors.join_next() => {}
            () = tokio::time::sleep(RETRY), if failure.is_some() => {
                failure.inspect(|error| eprintln!("Trying again, after: {error:#}"));
            }
        }
    }
    worker.stop.send_replace(Some(Duration::ZERO));
    while worker.supervisors.join_next().await.is_some() {}
    pods.remove(&key, &worker.states);
}

struct Worker {
    events: Events,
    api: Api,
    runtime: Arc<Runtime>,
    path: String,
    states: watch::Sender<PodState>,
    stop: watch::Sender<Option<Duration>>,
    supervisors: JoinSet<()>,
    /// The status that the API server was last given.
    reported: Value,
}

impl Worker {
    async fn reconcile(&mut self, pod: &Value) -> Result<()> {
        match text(&pod["spec"]["nodeName"]) {
            "" => return self.schedule(pod).await,
            node::NAME => {}
            _ => return Ok(()),
        }
        let deleted = pod["metadata"]["deletionTimestamp"].is_string();
        let finished = matches!(
            status::phase(pod, &self.states.borrow()),
            "Succeeded" | "Failed"
        );
        if deleted || finished {
            let grace = pod["metadata"]["deletionGracePeriodSeconds"].as_u64();
            let grace = grace
                .or(pod["spec"]["terminationGracePeriodSeconds"].as_u64())
                .unwrap_or_default();
            self.stop
                .send_replace(Some(Duration::from_secs(grace.min(u32::MAX.into()))));
        } else {
            self.start_what_is_due(pod);
        }
        let status = status::render(
            pod,
            &self.states.borrow(),
            &self.reported,
            SystemTime::now(),
        );
        self.report(pod, status).await?;
        // With a grace period of 0 the deletion is done, and only finalizers hold the pod.
        if deleted
            && self.supervisors.is_empty()
            && pod["metadata"]["deletionGracePeriodSeconds"] != 0
        {
            let options =
                json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}});
            self.api.delete(&self.path, &options).await?;
        }
        Ok(())
    }

    async fn schedule(&mut self, pod: &Value) -> Result<()> {
        if !items(&pod["spec"]["schedulingGates"]).is_empty() {
            return Ok(());
        }
        if selects(&pod["spec"]["nodeSelector"], &node::labels()) {
            let binding = json!({
                "metadata": {"name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]},
                "target": {"kind": "Node", "name": node::NAME},
            });
            return self
                .api
                .post(&format!("{}/binding", self.path), &binding)
                .await
                .map(drop);
        }
        if !self.reported.is_null() {
            return Ok(());
        }
        let condition = json!({
            "type": "PodScheduled",
            "status": "False",
            "reason": "Unschedulable",
            "message": "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector.",
            "lastTransitionTime": timestamp(SystemTime::now()),
        });
        let words = text(&condition["message"]).to_owned();
        self.events.warning("FailedScheduling", words);
        self.report(pod, json!({"conditions": [condition]})).await
    }

    /// Starts the init containers one after another, and then the others together.
    fn start_what_is_due(&mut self, pod: &Value) {
        let spec = &pod["spec"];
        let (restart, restart_init) = match text(&spec["restartPolicy"]) {
            "Never" => (Restart::Never, Restart::Never),
            "OnFailure" => (Restart::OnFailure, Restart::OnFailure),
            _ => (Restart::Always, Restart::OnFailure),
        };
        for container in items(&spec["ephemeralContainers"]) {
            self.start_once(pod, container, Restart::Never);
        }
        for init in items(&spec["initContainers"]) {
            self.start_once(
                pod,
                init,
                if status::is_sidecar(init) {
                    Restart::Always
                } else {
                    restart_init
                },
            );
            if !status::has_initialized(init, &self.states.borrow()) {
                return;
            }
        }
        for container in items(&spec["containers"]) {
            self.start_once(pod, container, restart);
        }
    }

    fn start_once(&mut self, pod: &Value, container: &Value, restart: Restart) {
        let name = text(&container["name"]);
        if self.states.borrow().contains_key(name) {
            return;
        }
        self.states.send_modify(|states| {
            states.insert(
                name.to_owned(),
                ContainerState::waiting("ContainerCreating"),
            );
        });
        let supervisor = Supervisor {
            runtime: self.runtime.clone(),
            events: self.events.clone(),
            pod: pod.clone(),
            container: container.clone(),
            restart,
            states: self.states.clone(),
            stop: self.stop.subscribe(),
        };
        self.supervisors.spawn(supervisor.run());
    }

    async fn report(&mut self, pod: &Value, status: Value) -> Result<()> {
        if status != self.reported {
            // The UID keeps the patch from a newer pod of the same name.
            let patch = json!({"metadata": {"uid": pod["metadata"]["uid"]}, "status": status});
            self.api
                .patch(&format!("{}/status", self.path), &patch)
                .await?;
            self.reported = status;
        }
        Ok(())
    }
}
