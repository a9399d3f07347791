//! A log: its stream, and the few of its lines that are drawn.

mod buffer;
#[cfg(test)]
mod tests;
mod viewport;

use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::operation::{Event, LogOptions, Operation, Stop};
use porthole_protocol::target::{Target, is_name};

pub use self::buffer::{Buffer, Row, lower};
pub use self::viewport::{Scroll, Viewport};
use super::transfers::{self, Transfers};
use super::{Job, PageEffect, Tool, ToolEffect, ToolMessage};
use crate::route::{Route, ToolRoute};

const STREAM: Job = Job(0);
const RETRY_MS: u32 = 1000;
const LIMIT_RETRIES: u32 = 2;
/// How many pods' colours are remembered.
const MAX_PODS: usize = 200;

/// How the stream is.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Phase {
    #[default]
    Connecting,
    Open,
    Reconnecting,
    Ended,
    Stopped(Stop),
}

#[derive(Clone)]
pub enum Input {
    Container(String),
    Tail(Option<u32>),
    /// With the time now, in milliseconds since the Unix epoch.
    Since(Option<u32>, u64),
    Follow(bool),
    Previous(bool),
    Readable(bool),
    Times(bool),
    Wrap(bool),
    Search(String),
    OnlyMatches(bool),
    LaterMatch,
    EarlierMatch,
    Oldest,
    Newest,
    Scrolled(Scroll),
    /// The page has scrolled to the [`Viewport::anchor`].
    Placed,
    Retry,
    /// Leads to what this pod printed before it restarted.
    BeforeRestart(String),
    /// Explains this line, or none.
    Explain(Option<String>),
    Download,
    Transfer(transfers::Input),
}

/// A container, and whether its previous log is meant.
type LogId = (String, bool);

#[derive(Default)]
pub struct Logs {
    /// Its pod may be a label selector or a workload.
    pub target: Target,
    pub options: LogOptions,
    pub phase: Phase,
    /// How often it has been refused at a limit.
    refusals: u32,
    pub containers: Vec<String>,
    /// The one that is read, even if the target leaves that open.
    pub container: String,
    /// The pods in order of appearance, which gives each its colour.
    pub pods: Vec<String>,
    pub viewport: Viewport,
    pub timed: bool,
    pub wrap: bool,
    pub explaining: Option<String>,
    pub transfers: Transfers,
    /// Whether JSON and progress lines are shown readably, and not as they were written.
    pub readable: bool,
    /// The pods whose logs cannot be read now, and why.
    pub troubles: Vec<(String, Failure)>,
    /// The lines of the other logs that have been on show. They may be all that is left of those.
    shelf: Vec<(LogId, Buffer)>,
    /// The time at which Since starts the log.
    start: u64,
    resume: String,
}

impl Logs {
    pub fn new(target: Target) -> Self {
        let options = LogOptions {
            follow: true,
            tail: Some(1000),
            ..LogOptions::default()
        };
        Self {
            target,
            options,
            wrap: true,
            readable: true,
            ..Self::default()
        }
    }

    /// Whether the lines are those of several pods.
    pub fn is_workload(&self) -> bool {
        !is_name(&self.target.pod)
    }

    /// Opens the stream, after the lines that are held.
    fn connect(&mut self) -> Vec<ToolEffect> {
        self.troubles.clear();
        if self.phase != Phase::Reconnecting {
            self.phase = Phase::Connecting;
        }
        let options = LogOptions {
            resume: self.resume.clone(),
            ..self.options.clone()
        };
        vec![STREAM.operate(&self.target, Operation::Logs(options))]
    }

    fn log(&self) -> LogId {
        (self.container.clone(), self.options.previous)
    }

    /// Starts over, after a change from `log` and `options`. Every line is kept.
    fn reselect(&mut self, log: LogId, options: &LogOptions) -> Vec<ToolEffect> {
        let (wanted, lines) = (self.log(), self.viewport.replace(Buffer::default()));
        self.shelf.push((log, lines));
        let kept = self.shelf.extract_if(.., |it| it.0 == wanted).last();
        let mut lines = kept.map(|it| it.1).unwrap_or_default();
        lines.expect_repeats();
        if options.follow == self.options.follow {
            lines.show_part(self.options.tail, self.start);
        }
        self.viewport.replace(lines);
        (self.phase, self.resume) = Default::default();
        self.connect()
    }

    fn input(&mut self, input: Input) -> Vec<ToolEffect> {
        let (log, options) = (self.log(), self.options.clone());
        match input {
            Input::Container(name) => {
                self.container.clone_from(&name);
                self.target.container = Some(name);
            }
            Input::Tail(lines) => self.options.tail = lines,
            Input::Since(seconds, now) => {
                self.options.since = seconds;
                self.start = seconds.map_or(0, |it| now.saturating_sub(u64::from(it) * 1000));
            }
            Input::Follow(on) => self.options.follow = on,
            Input::Previous(on) => self.options.previous = on,
            Input::Readable(on) => self.readable = on,
            Input::Times(on) => self.timed = on,
            Input::Wrap(on) => self.wrap = on,
            Input::Search(query) => self.viewport.search(&query),
            Input::OnlyMatches(on) => self.viewport.filter(on),
            Input::LaterMatch => self.viewport.find(true),
            Input::EarlierMatch => self.viewport.find(false),
            Input::Oldest => self.viewport.go_to_oldest(),
            Input::Newest => self.viewport.held = false,
            Input::Scrolled(scroll) => self.viewport.scrolled(scroll),
            Input::Placed => self.viewport.anchor = None,
            Input::Retry => return self.connect(),
            Input::BeforeRestart(pod) if self.is_workload() => {
                let target = Target {
                    pod,
                    ..self.target.clone()
                };
                let route = Route::Tool(ToolRoute::of("logs", target));
                return vec![ToolEffect::Page(PageEffect::Go(route))];
            }
            Input::BeforeRestart(_) => self.options.previous = true,
            Input::Explain(line) => self.explaining = line,
            Input::Download => {
                let whole = Operation::SaveLogs(LogOptions {
                    tail: None,
                    shown: self.viewport.buffer.oldest_times(),
                    ..self.options.clone()
                });
                let name = format!("Logs of {}", self.target.pod);
                return self.transfers.download(name, &self.target, whole);
            }
            Input::Transfer(input) => return self.transfers.input(input),
        }
        if (&log, &options) == (&self.log(), &self.options) {
            return Vec::new();
        }
        self.reselect(log, &options)
    }

    fn report(&mut self, event: Event) -> Vec<ToolEffect> {
        match event {
            Event::Containers(all, chosen) => (self.containers, self.container) = (all, chosen),
            Event::Lines(lines, resume) => {
                for line in &lines {
                    if self.pods.len() < MAX_PODS && !self.pods.contains(&line.pod) {
                        self.pods.push(line.pod.clone());
                    }
                }
                self.viewport.buffer.add(lines);
                (self.resume, self.phase) = (resume, Phase::Open);
            }
            Event::Trouble(pod, failure) => {
                self.troubles.retain(|(other, _)| *other != pod);
                self.troubles.extend(failure.map(|failure| (pod, failure)));
            }
            Event::End(Ok(_)) => self.phase = Phase::Ended,
            Event::End(Err(Stop::Failed(Failure::Network { .. } | Failure::Handshake { .. })))
                if self.phase != Phase::Connecting =>
            {
                self.phase = Phase::Reconnecting;
                return vec![STREAM.wait(RETRY_MS)];
            }
            // After a reload, the gateway may still hold the old page's logs.
            Event::End(Err(Stop::Failed(Failure::Gateway {
                code: Refusal::Limit,
                ..
            }))) if self.refusals < LIMIT_RETRIES => {
                (self.refusals, self.phase) = (self.refusals + 1, Phase::Connecting);
                return vec![STREAM.wait(RETRY_MS * self.refusals)];
            }
            Event::End(Err(stop)) => self.phase = Phase::Stopped(stop),
            _ => {}
        }
        Vec::new()
    }
}

impl Tool for Logs {
    type Input = Input;

    fn update(&mut self, message: ToolMessage<Input>) -> Vec<ToolEffect> {
        let is_drawn = !message.is_streamed();
        let effects = match message {
            ToolMessage::Opened | ToolMessage::Renewed | ToolMessage::Elapsed(STREAM) => {
                self.connect()
            }
            ToolMessage::Input(input) => self.input(input),
            ToolMessage::Reported(STREAM, event) => self.report(event),
            ToolMessage::Reported(job, event) => self.transfers.report(job, event),
            _ => Vec::new(),
        };
        if is_drawn {
            self.viewport.follow_end();
        }
        effects
    }
}
