//! Opening a pod's HTTP port, and the sign-in's previews with their keys.

#[cfg(test)]
mod tests;

use std::mem::take;
use std::rc::Rc;

use porthole_diagnosis::Diagnosis;
use porthole_protocol::api::previews::{self, Action, Call, Port};
use porthole_protocol::api::reason;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::paste::shell_quote;
use porthole_protocol::pod::{ContainerPort, Pod};
use porthole_protocol::target::{Target, encode};

use super::{Job, PageEffect, Request, Tool, ToolEffect, ToolMessage};
use crate::words;

const REVIEW: Job = Job(0);
const READ_POD: Job = Job(1);
const REFRESH: Job = Job(2);
/// Each call has a job of its own, counted from this one.
const FIRST_CALL: u32 = 3;

const RESOURCE: &str = "pods/portforward";
const REFRESH_MS: u32 = 4000;
/// The lives that a key is offered with, in seconds, below the gateway's longest.
const KEY_LIVES: [u64; 3] = [900, 3600, 4 * 3600];

/// The usual ports of databases, brokers and the like, none of which speaks HTTP.
const OTHER_PORTS: [u16; 14] = [
    22, 389, 1433, 1521, 2181, 3306, 4222, 5432, 5672, 6379, 9042, 9092, 11211, 27017,
];
/// The same for the first word of a port's name.
const OTHER_NAMES: [&str; 10] = [
    "amqp",
    "grpc",
    "https",
    "kafka",
    "mongodb",
    "mysql",
    "postgres",
    "postgresql",
    "redis",
    "tls",
];

#[derive(Clone)]
pub enum Input {
    /// Opens the port that the user typed or chose.
    Open(String),
    /// Makes a key for this preview.
    NewKey(String),
    KeyLife(u64),
    Call(Action),
}

pub enum Problem {
    Plain(String),
    Diagnosed(Rc<Diagnosis>),
}

/// The TCP ports that the pod declares. Its containers share them all.
#[derive(Default)]
pub enum Declared {
    #[default]
    Loading,
    Unreadable,
    /// Each with its container's name.
    Ports(Vec<(String, ContainerPort)>),
}

#[derive(Default)]
pub struct Ports {
    pub target: Target,
    pub declared: Declared,
    /// The right that the user lacks, if the cluster says so.
    pub denial: Option<String>,
    /// The gateway's last reply.
    pub listed: Option<previews::Reply>,
    pub problem: Option<Problem>,
    /// The key that was made last. The gateway cannot show it again.
    pub key: String,
    /// The ports that were tried, and answered in something other than HTTP.
    not_http: Vec<u16>,
    secret: String,
    key_life: Option<u64>,
    shown: bool,
    unanswered: Vec<(Job, Action)>,
    calls: u32,
    /// Whether the problem is only that the list could not be had.
    unlisted: bool,
}

impl Ports {
    /// `secret` is the sign-in's, whose previews these are.
    pub fn new(target: Target, secret: String) -> Self {
        Self {
            target,
            secret,
            ..Self::default()
        }
    }

    pub fn is_opening(&self) -> bool {
        (self.unanswered.iter()).any(|(_, action)| matches!(action, Action::Open(_)))
    }

    /// The ports that only `kubectl port-forward` can reach. A declared one is judged by
    /// its name and number, and can still be typed.
    pub fn for_kubectl(&self) -> Vec<u16> {
        let has_no_previews = self.listed.as_ref().is_some_and(|it| it.off.is_some());
        let mut ports = self.not_http.clone();
        if let Declared::Ports(all) = &self.declared {
            for (_, port) in all {
                let (name, number) = (port.name.split('-').next(), port.container_port);
                let is_other = match name.unwrap_or_default() {
                    "http" => false,
                    name => OTHER_NAMES.contains(&name) || OTHER_PORTS.contains(&number),
                };
                ports.extend((is_other || has_no_previews).then_some(number));
            }
        }
        ports.sort_unstable();
        ports.dedup();
        ports
    }

    /// The commands that forward `port` through the gateway whose Kubernetes routes are at
    /// `server`. A cluster of its own keeps kubectl from expecting the API server's authority.
    pub fn kubectl(&self, server: &str, reason: Option<&str>, port: u16) -> String {
        // kubectl takes a slash for part of the path, and some, as in `/..`, would change that.
        let stated = reason.map(|it| {
            format!(
                "{server}/{}/{}",
                reason::SEGMENT,
                encode(&it.replace('/', " "))
            )
        });
        let stated = stated
            .map(|it| format!(" --server {}", shell_quote(&it)))
            .unwrap_or_default();
        let Target {
            cluster,
            namespace,
            pod,
            ..
        } = &self.target;
        let words = [
            &format!("porthole-{cluster}"),
            server,
            namespace,
            &format!("pod/{pod}"),
        ];
        let [name, server, namespace, pod] = words.map(shell_quote);
        // Only root may listen on a low port, so kubectl picks one.
        let local = if port < 1024 { ":" } else { "" };
        format!(
            "kubectl config set-cluster {name} --server {server}\n\
             kubectl --cluster {name}{stated} -n {namespace} port-forward {pod} {local}{port}"
        )
    }

    /// How long the next key will last, in seconds.
    pub fn key_life(&self) -> u64 {
        self.key_life.unwrap_or(3600).min(self.longest_key_life())
    }

    /// The choices for that.
    pub fn key_lives(&self) -> impl Iterator<Item = u64> {
        let longest = self.longest_key_life();
        let shorter = KEY_LIVES.into_iter().filter(move |life| *life < longest);
        shorter.chain([longest])
    }

    fn longest_key_life(&self) -> u64 {
        self.listed.as_ref().map_or(0, |reply| reply.key_seconds)
    }

    fn review(&self) -> ToolEffect {
        let Target { namespace, pod, .. } = &self.target;
        REVIEW.request(Request::review("get", RESOURCE, namespace, pod))
    }

    /// Asks for the previews, unless the reply to an opening will bring them.
    fn refresh(&mut self) -> Vec<ToolEffect> {
        let mut effects = vec![REFRESH.wait(REFRESH_MS)];
        effects.extend((!self.is_opening()).then(|| self.call(Action::List)));
        effects
    }

    fn open(&mut self, typed: &str) -> Vec<ToolEffect> {
        let Ok(port @ 1..) = typed.trim().trim_start_matches(':').parse::<u16>() else {
            let problem = Problem::Plain("A port is a number from 1 to 65535".into());
            (self.problem, self.unlisted) = (Some(problem), false);
            return Vec::new();
        };
        if self.is_opening() {
            return Vec::new();
        }
        let call = self.call(Action::Open(Port {
            namespace: self.target.namespace.clone(),
            pod: self.target.pod.clone(),
            port,
        }));
        // At once, since the tab may be closed before the reply.
        vec![ToolEffect::Page(PageEffect::PreviewOpened), call]
    }

    fn call(&mut self, action: Action) -> ToolEffect {
        self.problem.take_if(|_| action != Action::List);
        let job = Job(FIRST_CALL + self.calls);
        self.calls += 1;
        self.unanswered.push((job, action.clone()));
        let call = Call {
            cluster: self.target.cluster.clone(),
            secret: self.secret.clone(),
            action,
        };
        job.request(Request::call(previews::PATH, &call))
    }

    /// Ends the call of `job`, and gives what it was.
    fn finish(&mut self, job: Job) -> Option<Action> {
        let place = self.unanswered.iter().position(|it| it.0 == job)?;
        Some(self.unanswered.remove(place).1)
    }

    fn answered(&mut self, job: Job, mut reply: previews::Reply) -> Vec<ToolEffect> {
        if let Some(Action::Open(Port { port, .. })) = self.finish(job) {
            self.not_http.retain(|other| *other != port);
            self.denial = None;
        }
        let mut effects = Vec::from_iter(reply.visit.take().map(ToolEffect::Visit));
        if !reply.previews.is_empty() {
            effects.push(ToolEffect::Page(PageEffect::PreviewOpened));
        }
        if let Some(key) = reply.key.take() {
            self.key = key;
        }
        if take(&mut self.unlisted) {
            self.problem = None;
        }
        // An earlier call's list may lack what a later one did.
        if job.0 + 1 == FIRST_CALL + self.calls || self.listed.is_none() {
            self.listed = Some(reply);
        }
        effects
    }

    fn failed(&mut self, job: Job, failure: Failure) -> Vec<ToolEffect> {
        match failure {
            _ if self.problem.is_some() && self.unanswered.contains(&(job, Action::List)) => {
                self.finish(job);
            }
            Failure::Gateway {
                code: Refusal::NotHttp,
                message,
            } => {
                if let Some(Action::Open(Port { port, .. })) = self.finish(job) {
                    self.not_http.push(port);
                }
                self.show(job, Problem::Plain(message));
            }
            Failure::Gateway {
                code: Refusal::Limit | Refusal::BadRequest | Refusal::Other,
                message,
            } => self.show(job, Problem::Plain(message)),
            failure => {
                let action = porthole_diagnosis::Action::Forward;
                return vec![job.diagnose(failure, action, &self.target)];
            }
        }
        Vec::new()
    }

    fn show(&mut self, job: Job, problem: Problem) {
        self.unlisted = self.finish(job) == Some(Action::List);
        self.problem = Some(problem);
    }
}

fn declared(pod: Pod) -> Declared {
    let mut ports = Vec::new();
    for container in pod.containers() {
        let is_tcp = |it: &&ContainerPort| it.protocol.as_deref().is_none_or(|it| it == "TCP");
        let own = container.ports.iter().filter(is_tcp);
        ports.extend(own.map(|port| (container.name.clone(), port.clone())));
    }
    Declared::Ports(ports)
}

impl Tool for Ports {
    type Input = Input;

    fn update(&mut self, message: ToolMessage<Input>) -> Vec<ToolEffect> {
        match message {
            ToolMessage::Shown(true) => {
                self.shown = true;
                return [self.refresh(), vec![self.review()]].concat();
            }
            ToolMessage::Shown(false) => {
                self.shown = false;
                return vec![REFRESH.cancel()];
            }
            ToolMessage::Renewed if self.shown => return vec![self.review()],
            ToolMessage::Elapsed(REFRESH) => return self.refresh(),
            ToolMessage::Input(Input::Open(typed)) => return self.open(&typed),
            ToolMessage::Input(Input::NewKey(id)) => {
                let seconds = self.key_life();
                return vec![self.call(Action::AddKey { id, seconds })];
            }
            ToolMessage::Input(Input::KeyLife(seconds)) => self.key_life = Some(seconds),
            ToolMessage::Input(Input::Call(action)) => return vec![self.call(action)],
            ToolMessage::Replied(REVIEW, reply) => {
                let lack = || words::lack("get", RESOURCE, &self.target.namespace);
                self.denial = reply.denies().then(lack);
                return vec![READ_POD.request(Request::get(self.target.pod_path()))];
            }
            ToolMessage::Replied(READ_POD, reply) => {
                self.declared = reply.json().map_or(Declared::Unreadable, declared);
            }
            ToolMessage::Replied(job, reply) => {
                return match reply.json() {
                    Ok(reply) => self.answered(job, reply),
                    Err(failure) => self.failed(job, failure),
                };
            }
            ToolMessage::Diagnosed(job, diagnosis) => self.show(job, Problem::Diagnosed(diagnosis)),
            _ => {}
        }
        Vec::new()
    }
}
