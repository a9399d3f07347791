//! The search for a ready pod of a workload or a label selector.

use std::convert::Infallible;
use std::rc::Rc;

use porthole_diagnosis::{Action, Diagnosis};
use porthole_protocol::target::{Target, workload};

use super::{Pages, PodSummary};
use crate::route::ToolRoute;
use crate::tools::{Job, PageEffect, Reply, Tool, ToolEffect, ToolMessage};

const LIST: Job = Job(0);
/// The least pause between two lists. Three times the last list's time is taken if that is more.
const RETRY_MS: u32 = 3000;

#[derive(Debug, PartialEq)]
pub enum Search {
    Looking,
    /// This many pods fit, and none is ready.
    NoneReady(usize),
    Failed(Rc<Diagnosis>),
}

pub struct Ready {
    /// A workload, such as `deployment/web`, or a label selector.
    pub wanted: String,
    pub search: Search,
    /// The pod of those that is worst off.
    pub worst: Option<PodSummary>,
    page: ToolRoute,
    container: Option<String>,
    shown: bool,
    pages: Pages,
    /// How many pods of the present list fit so far, and how long it has taken.
    count: usize,
    list_ms: u32,
}

impl Ready {
    /// Without a `container`, the pod's default one is opened.
    pub fn new(page: &ToolRoute, container: Option<String>) -> Self {
        Self {
            wanted: page.arguments.join("/"),
            search: Search::Looking,
            worst: None,
            page: page.clone(),
            container,
            shown: false,
            pages: Pages::default(),
            count: 0,
            list_ms: 0,
        }
    }

    fn list(&mut self) -> ToolEffect {
        let selector = workload(&self.wanted).map_or(&*self.wanted, |_| "");
        self.pages = Pages::of_pods(Some(&self.page.namespace), selector);
        (self.count, self.list_ms) = (0, 0);
        let first = self.pages.request().filter(|_| self.shown);
        first.map_or(LIST.cancel(), |first| LIST.request(first))
    }

    fn fits(&self, pod: &PodSummary) -> bool {
        match (workload(&self.wanted), &pod.workload) {
            (Some((kind, name)), Some(own)) => own.0.eq_ignore_ascii_case(kind) && own.1 == name,
            (wanted, _) => wanted.is_none(),
        }
    }

    fn listed(&mut self, reply: Reply) -> ToolEffect {
        self.list_ms = self.list_ms.saturating_add(reply.took_ms);
        let mut pods = match self.pages.pods(reply.body) {
            Ok(pods) => pods,
            Err(failure) => {
                let place = Target::namespace(&self.page.cluster, &self.page.namespace);
                return LIST.diagnose(failure, Action::ListPods, &place);
            }
        };
        pods.retain(|pod| self.fits(pod));
        if let Some(pod) = pods.iter().find(|pod| pod.is_ready) {
            let target = pod.target(&self.page.cluster, self.container.as_deref());
            return ToolEffect::Page(PageEffect::OpenInPlaceOf(self.page.clone(), target));
        }
        let earlier = self.worst.take().filter(|_| self.count > 0);
        self.count += pods.len();
        self.worst = PodSummary::worst(earlier.iter().chain(&pods)).cloned();
        if let Some(next) = self.pages.request() {
            return LIST.request(next);
        }
        self.search = Search::NoneReady(self.count);
        LIST.wait(RETRY_MS.max(3 * self.list_ms.min(60_000)))
    }
}

impl Tool for Ready {
    type Input = Infallible;

    fn update(&mut self, message: ToolMessage<Infallible>) -> Vec<ToolEffect> {
        match message {
            ToolMessage::Shown(shown) => {
                self.shown = shown;
                vec![self.list()]
            }
            ToolMessage::Renewed | ToolMessage::Elapsed(_) => vec![self.list()],
            ToolMessage::Replied(_, reply) => vec![self.listed(reply)],
            ToolMessage::Diagnosed(_, diagnosis) => {
                self.search = Search::Failed(diagnosis);
                Vec::new()
            }
            _ => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::tools::testing::{Harness, target};

    fn row(name: &str, owner: &str, ready: &str) -> Value {
        let owner = json!({"kind": "StatefulSet", "name": owner, "controller": true});
        let metadata = json!({"namespace": "ns", "name": name, "ownerReferences": [owner]});
        let status = json!({"conditions": [{"type": "Ready", "status": ready}]});
        json!({"cells": [], "object": {"metadata": metadata, "status": status}})
    }

    #[test]
    fn a_workloads_own_pod_is_waited_for_while_the_page_is_on_show() {
        let mut route = ToolRoute::of("ready", target());
        route.arguments = vec!["sts".into(), "shop".into()];
        let mut page = Harness::open(Ready::new(&route, None));
        let rows = [row("db", "db", "True"), row("web", "shop", "False")];
        page.answer(LIST, json!({"rows": rows}));
        assert_eq!(page.tool.search, Search::NoneReady(1));
        assert_eq!(page.tool.worst.as_ref().unwrap().name, "web");
        page.send(ToolMessage::Shown(false));
        assert!(page.jobs.is_empty());
        page.send(ToolMessage::Shown(true));
        page.answer(LIST, json!({"rows": [row("web", "shop", "True")]}));
        let opened = PageEffect::OpenInPlaceOf(route, target());
        assert_eq!(page.effects, [ToolEffect::Page(opened)]);
    }
}
