//! Runs a tool as the page does, with the test in the place of network and clock.

use std::collections::BTreeMap;
use std::rc::Rc;

use porthole_diagnosis::{Context, Inquiry};
use porthole_protocol::failure::Failure;
use porthole_protocol::operation::{Event, Operation};
use porthole_protocol::pod::Pod;
use porthole_protocol::target::Target;
use serde_json::{Value, json};

use super::pods::PodSummary;
use super::{Job, Reply, Request, Tool, ToolEffect, ToolMessage, Work};

pub struct Harness<T> {
    pub tool: T,
    /// The work that runs, by its job's number.
    pub jobs: BTreeMap<u32, Work>,
    /// The effects that neither start nor cancel a job.
    pub effects: Vec<ToolEffect>,
}

pub fn target() -> Target {
    Target {
        cluster: "c".into(),
        namespace: "ns".into(),
        pod: "web".into(),
        container: None,
    }
}

pub fn summary(pod: Value) -> PodSummary {
    serde_json::from_value::<Pod>(pod).unwrap().into()
}

pub fn offline() -> Failure {
    Failure::Network {
        message: "offline".into(),
    }
}

pub fn refused(status: u16) -> Failure {
    Failure::Cluster {
        status,
        body: "no".into(),
    }
}

impl<T: Tool> Harness<T> {
    /// Opens `tool`, and shows it.
    pub fn open(tool: T) -> Self {
        let mut harness = Self {
            tool,
            jobs: BTreeMap::new(),
            effects: Vec::new(),
        };
        harness.send(ToolMessage::Opened);
        harness.send(ToolMessage::Shown(true));
        harness
    }

    pub fn send(&mut self, message: ToolMessage<T::Input>) {
        for effect in self.tool.update(message) {
            match effect {
                ToolEffect::Start(job, work) => drop(self.jobs.insert(job.0, work)),
                ToolEffect::Cancel(job) => drop(self.jobs.remove(&job.0)),
                other => self.effects.push(other),
            }
        }
    }

    pub fn input(&mut self, input: T::Input) {
        self.send(ToolMessage::Input(input));
    }

    pub fn work(&self, job: Job) -> Option<&Work> {
        self.jobs.get(&job.0)
    }

    #[track_caller]
    pub fn request(&self, job: Job) -> &Request {
        match self.work(job) {
            Some(Work::Request(request) | Work::Stream(request)) => request,
            other => panic!("no request: {other:?}"),
        }
    }

    #[track_caller]
    pub fn operation(&self, job: Job) -> (&Target, &Operation) {
        match self.work(job) {
            Some(
                Work::Operation(target, operation)
                | Work::Upload(target, operation, _)
                | Work::Write(target, operation, _),
            ) => (target, operation),
            other => panic!("no operation: {other:?}"),
        }
    }

    #[track_caller]
    pub fn reply(&mut self, job: Job, reply: Reply) {
        self.request(job);
        self.jobs.remove(&job.0);
        self.send(ToolMessage::Replied(job, reply));
    }

    #[track_caller]
    pub fn answer(&mut self, job: Job, json: Value) {
        let body = Ok(json.to_string());
        self.reply(job, Reply { body, took_ms: 0 });
    }

    /// Answers a review.
    #[track_caller]
    pub fn allow(&mut self, job: Job, allowed: bool) {
        assert!(self.request(job).path.ends_with("accessreviews"));
        self.answer(job, json!({"status": {"allowed": allowed}}));
    }

    #[track_caller]
    pub fn fail(&mut self, job: Job, failure: Failure) {
        let body = Err(failure);
        self.reply(job, Reply { body, took_ms: 0 });
    }

    #[track_caller]
    pub fn report(&mut self, job: Job, event: Event) {
        self.operation(job);
        self.send(ToolMessage::Reported(job, event));
    }

    /// Ends a wait, and gives its length.
    #[track_caller]
    pub fn elapse(&mut self, job: Job) -> u32 {
        let Some(Work::Wait(length)) = self.jobs.remove(&job.0) else {
            panic!("no wait");
        };
        self.send(ToolMessage::Elapsed(job));
        length
    }

    #[track_caller]
    pub fn diagnose(&mut self, job: Job) {
        let Some(Work::Diagnose(failure, ..)) = self.jobs.remove(&job.0) else {
            panic!("nothing to diagnose");
        };
        let diagnosis = Inquiry::new(failure, Context::default()).conclude();
        self.send(ToolMessage::Diagnosed(job, Rc::new(diagnosis)));
    }
}
