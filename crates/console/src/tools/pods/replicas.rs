//! The search for a workload's pods, to open a shell in each.

use std::rc::Rc;

use porthole_diagnosis::{Action, Diagnosis};
use porthole_protocol::target::Target;

use super::{Pages, PodSummary};
use crate::pane::Spec;
use crate::route::ToolRoute;
use crate::tools::{Job, PageEffect, Tool, ToolEffect, ToolMessage};
use crate::workspace::MAX_TILES;

const LIST: Job = Job(0);

/// Its page's arguments are a workload's kind and name, or `pod` and the name of
/// one of its pods, and perhaps a container.
pub struct Replicas {
    /// Why nothing is opened.
    pub problem: Option<Result<String, Rc<Diagnosis>>>,
    /// Where none of the pods runs, the one that is worst off.
    pub worst: Option<PodSummary>,
    page: ToolRoute,
    pages: Pages,
    pods: Vec<PodSummary>,
}

impl Replicas {
    pub fn new(page: &ToolRoute) -> Self {
        Self {
            problem: None,
            worst: None,
            page: page.clone(),
            pages: Pages::of_pods(Some(&page.namespace), ""),
            pods: Vec::new(),
        }
    }

    fn open(&mut self) -> Result<Vec<ToolEffect>, String> {
        let [kind, name, container @ ..] = &self.page.arguments[..] else {
            return Err("This link names no workload.".into());
        };
        let is_meant = |pod: &&PodSummary| match &pod.workload {
            _ if kind == "pod" => pod.name == *name,
            Some(own) => own.0.eq_ignore_ascii_case(kind) && own.1 == *name,
            None => false,
        };
        let found = self.pods.iter().find(is_meant);
        let found = found.ok_or_else(|| format!("There is no pod of {kind} {name}."))?;
        let workload = (found.workload.as_ref())
            .ok_or_else(|| format!("{name} belongs to no workload, so it has no replicas."))?;
        let all = Vec::from_iter(self.pods.iter().filter(|it| it.workload == found.workload));
        let shell = |pod: &&PodSummary| {
            let named = container
                .first()
                .filter(|it| pod.containers.iter().any(|own| own.name == **it));
            let mut spec = Spec::shell(pod.target(&self.page.cluster, named.map(String::as_str)));
            spec.program.windows = pod.windows;
            spec
        };
        let running = all.iter().filter(|it| it.status == "Running");
        let specs = Vec::from_iter(running.take(MAX_TILES).map(shell));
        if specs.is_empty() {
            self.worst = PodSummary::worst(all.into_iter()).cloned();
            return Err(format!("No pod of {} is running.", workload.1));
        }
        let notice = (specs.len() < all.len()).then(|| {
            PageEffect::Notify(format!(
                "Opened {} of the {} pods of {}. A grid takes up to {MAX_TILES} that are running.",
                specs.len(),
                all.len(),
                workload.1
            ))
        });
        let effects = [PageEffect::OpenGrid(self.page.clone(), specs)]
            .into_iter()
            .chain(notice);
        Ok(effects.map(ToolEffect::Page).collect())
    }

    fn go_on(&mut self) -> Vec<ToolEffect> {
        if let Some(request) = self.pages.request() {
            return vec![LIST.request(request)];
        }
        self.open().unwrap_or_else(|why| {
            self.problem = Some(Ok(why));
            Vec::new()
        })
    }
}

impl Tool for Replicas {
    /// Looks again.
    type Input = ();

    fn update(&mut self, message: ToolMessage<()>) -> Vec<ToolEffect> {
        match message {
            // Shells are opened only for someone who is looking.
            ToolMessage::Shown(false) => return vec![LIST.cancel()],
            ToolMessage::Shown(true) | ToolMessage::Input(()) => *self = Self::new(&self.page),
            ToolMessage::Replied(_, reply) => match self.pages.pods(reply.body) {
                Ok(pods) => self.pods.extend(pods),
                Err(failure) => {
                    let place = Target::namespace(&self.page.cluster, &self.page.namespace);
                    return vec![LIST.diagnose(failure, Action::ListPods, &place)];
                }
            },
            ToolMessage::Diagnosed(_, diagnosis) => {
                self.problem = Some(Err(diagnosis));
                return Vec::new();
            }
            _ => return Vec::new(),
        }
        self.go_on()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tools::testing::{Harness, target};

    fn search(arguments: [&str; 2]) -> Harness<Replicas> {
        let mut page = ToolRoute::of("replicas", target());
        page.arguments = arguments.map(String::from).into();
        let mut search = Harness::open(Replicas::new(&page));
        let row = |(name, owner, status): (&str, &str, &str)| {
            let owners =
                json!([{"kind": "StatefulSet", "name": owner, "controller": !owner.is_empty()}]);
            json!({"cells": [status], "object": {"metadata": {"name": name, "ownerReferences": owners}}})
        };
        let rows = [
            ("db-0", "db", "Running"),
            ("db-1", "db", "Pending"),
            ("db-2", "db", "Running"),
            ("web-0", "web", "Running"),
            ("lone", "", "Running"),
            ("job-0", "job", "Pending"),
            ("job-1", "job", "CrashLoopBackOff"),
        ];
        search.answer(
            LIST,
            json!({"columnDefinitions": [{"name": "Status"}], "rows": rows.map(row)}),
        );
        search
    }

    #[test]
    fn a_workloads_running_pods_are_opened_and_the_rest_are_counted() {
        for arguments in [["pod", "db-1"], ["statefulset", "db"]] {
            let [
                ToolEffect::Page(PageEffect::OpenGrid(_, specs)),
                ToolEffect::Page(PageEffect::Notify(words)),
            ] = &search(arguments).effects[..]
            else {
                panic!("no grid");
            };
            assert_eq!(
                Vec::from_iter(specs.iter().map(|it| &it.target.pod)),
                ["db-0", "db-2"]
            );
            assert!(words.starts_with("Opened 2 of the 3 pods of db."));
        }
    }

    #[test]
    fn a_pod_of_no_workload_opens_nothing() {
        let search = search(["pod", "lone"]);
        assert!(search.effects.is_empty() && search.tool.problem.is_some());
    }

    #[test]
    fn a_workload_with_no_running_pod_leads_to_one_that_fails() {
        assert_eq!(
            search(["statefulset", "job"]).tool.worst.unwrap().name,
            "job-1"
        );
    }
}
