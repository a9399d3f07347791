//! A log: its stream, and the few of its lines that are drawn.

mod buffer;
#[cfg(test)]
mod tests;
mod viewport;

use std::mem::take;

use porthole_protocol::failure::Failure;
use porthole_protocol::operation::{Event, Line, LogOptions, Operation, Stop};
use porthole_protocol::target::{Target, is_name};

pub use self::buffer::{Buffer, Row};
pub use self::viewport::{Scroll, Viewport};
use super::transfers::{self, Transfers};
use super::{Job, PageEffect, Tool, ToolEffect, ToolMessage};
use crate::route::{Route, ToolRoute};

const STREAM: Job = Job(0);
const RETRY_MS: u32 = 1000;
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
    Since(Option<u32>),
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
    /// Shows the lines from before the last change of selection.
    Recall,
    Retry,
    /// Leads to what this pod printed before it restarted.
    BeforeRestart(String),
    /// Explains this line, or none.
    Explain(Option<String>),
    Download,
    Transfer(transfers::Input),
}

#[derive(Default)]
pub struct Logs {
    /// Its pod may be a label selector.
    pub target: Target,
    pub options: LogOptions,
    pub phase: Phase,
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
    /// Whether an earlier selection's lines are on show, in place of a stream.
    pub recalled: bool,
    /// Those lines, until this selection has output. They may be all that is
    /// left of a deleted pod's log.
    earlier: Option<Buffer>,
    /// Whether any line is more than a note.
    printed: bool,
    resume: String,
}

impl Logs {
    pub fn new(target: Target) -> Self {
        let options = LogOptions {
            follow: true,
            tail: Some(1000),
            readable: true,
            ..LogOptions::default()
        };
        Self {
            target,
            options,
            wrap: true,
            ..Self::default()
        }
    }

    /// Whether the lines are those of several pods.
    pub fn is_workload(&self) -> bool {
        !is_name(&self.target.pod)
    }

    pub fn can_recall(&self) -> bool {
        self.earlier.is_some()
    }

    /// Opens the stream, after the lines that are held.
    fn connect(&mut self) -> Vec<ToolEffect> {
        if self.recalled {
            return Vec::new();
        }
        if self.phase != Phase::Reconnecting {
            self.phase = Phase::Connecting;
        }
        let options = LogOptions {
            resume: self.resume.clone(),
            ..self.options.clone()
        };
        vec![STREAM.operate(&self.target, Operation::Logs(options))]
    }

    /// Starts over, with another part of the log.
    fn reselect(&mut self) -> Vec<ToolEffect> {
        let lines = self.viewport.replace(Buffer::default());
        if take(&mut self.printed) {
            self.earlier = Some(lines);
        }
        (self.phase, self.recalled) = (Phase::Connecting, false);
        (self.pods, self.resume) = Default::default();
        self.connect()
    }

    fn input(&mut self, input: Input) -> Vec<ToolEffect> {
        let selection = (self.target.container.clone(), self.options.clone());
        match input {
            Input::Container(name) => {
                self.container.clone_from(&name);
                self.target.container = Some(name);
            }
            Input::Tail(lines) => self.options.tail = lines,
            Input::Since(seconds) => self.options.since = seconds,
            Input::Follow(on) => self.options.follow = on,
            Input::Previous(on) => self.options.previous = on,
            Input::Readable(on) => self.options.readable = on,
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
            Input::Recall => {
                if let Some(lines) = self.earlier.take() {
                    self.viewport.replace(lines);
                    (self.phase, self.recalled, self.printed) = (Phase::Ended, true, true);
                    return vec![STREAM.cancel()];
                }
            }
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
                    ..self.options.clone()
                });
                let name = format!("Logs of {}", self.target.pod);
                return self.transfers.download(name, &self.target, whole);
            }
            Input::Transfer(input) => return self.transfers.input(input),
        }
        if (&selection.0, &selection.1) == (&self.target.container, &self.options) {
            return Vec::new();
        }
        self.reselect()
    }

    fn report(&mut self, event: Event) -> Vec<ToolEffect> {
        match event {
            Event::Containers(all, chosen) => (self.containers, self.container) = (all, chosen),
            Event::Lines(lines, resume) => {
                for line in &lines {
                    if line.kind == Line::OUTPUT {
                        (self.printed, self.earlier) = (true, None);
                    }
                    if self.pods.len() < MAX_PODS && !self.pods.contains(&line.pod) {
                        self.pods.push(line.pod.clone());
                    }
                }
                self.viewport.buffer.add(lines);
                (self.resume, self.phase) = (resume, Phase::Open);
            }
            Event::End(Ok(_)) => self.phase = Phase::Ended,
            Event::End(Err(Stop::Failed(Failure::Network { .. } | Failure::Handshake { .. })))
                if self.phase != Phase::Connecting =>
            {
                self.phase = Phase::Reconnecting;
                return vec![STREAM.wait(RETRY_MS)];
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
