//! The search for a Service by its name, for a filter that matches no pod.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use porthole_protocol::pod::Metadata;
use porthole_protocol::target::encode;
use serde::Deserialize;

use crate::route::{Query, Route};
use crate::tools::{Job, Reply, Request, ToolEffect};

/// How long the typing must rest before the cluster is asked.
const REST_MS: u32 = 300;
/// The most Services that are offered, and the most namespaces that are asked one by one.
const MOST: usize = 20;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Service {
    pub metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    selector: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct List {
    items: Vec<Service>,
}

impl Service {
    /// The list of its pods.
    pub(super) fn pods(&self, cluster: &str) -> (Route, Query) {
        let labels = self.spec.selector.iter();
        let labels = Vec::from_iter(labels.map(|(key, value)| format!("{key}={value}")));
        let list = Route::pods(cluster, &self.metadata.namespace);
        (list, Query::of(&[("labels", &labels.join(","))]))
    }

    pub fn link(&self, cluster: &str) -> String {
        let (list, query) = self.pods(cluster);
        query.link(&list)
    }
}

/// It asks for the right first, since a refusal would be a denial in the cluster's audit log.
#[derive(Default)]
pub struct Services {
    /// Those of the name that select pods.
    pub found: Vec<Service>,
    name: Option<String>,
    /// The namespaces still to ask, the next one last. An empty name stands for all.
    waiting: Vec<String>,
    /// Whether each namespace that was reviewed may be asked.
    rights: BTreeMap<String, bool>,
}

impl Services {
    /// Looks for `name` in `namespaces`, unless it is doing so already. No name ends the search.
    pub(super) fn seek(
        &mut self,
        job: Job,
        name: Option<&str>,
        namespaces: &[String],
    ) -> Option<ToolEffect> {
        if self.name.as_deref() == name {
            return None;
        }
        (self.name, self.found) = (name.map(Into::into), Vec::new());
        self.waiting = namespaces.iter().take(MOST).rev().cloned().collect();
        Some(name.map_or(job.cancel(), |_| job.wait(REST_MS)))
    }

    pub(super) fn ask(&mut self, job: Job) -> Option<ToolEffect> {
        self.waiting
            .retain(|it| self.rights.get(it) != Some(&false));
        let (namespace, name) = (self.waiting.last()?, encode(self.name.as_ref()?));
        let request = match (self.rights.contains_key(namespace), namespace.is_empty()) {
            (false, true) => Request::review("list", "services", "", ""),
            (false, false) => Request::review("get", "services", namespace, ""),
            (true, true) => Request::get(format!(
                "/api/v1/services?fieldSelector=metadata.name%3D{name}"
            )),
            (true, false) => Request::get(format!(
                "/api/v1/namespaces/{}/services/{name}",
                encode(namespace)
            )),
        };
        Some(job.request(request))
    }

    pub(super) fn take(&mut self, job: Job, reply: Reply) -> Option<ToolEffect> {
        let namespace = self.waiting.last()?.clone();
        if let Entry::Vacant(right) = self.rights.entry(namespace) {
            right.insert(!reply.denies());
            return self.ask(job);
        }
        let found = match self.waiting.pop()?.is_empty() {
            true => reply.json().map(|list: List| list.items),
            false => reply.json().map(|one| vec![one]),
        };
        let found = found.into_iter().flatten();
        (self.found).extend(found.filter(|it| !it.spec.selector.is_empty()).take(MOST));
        self.ask(job)
    }
}
