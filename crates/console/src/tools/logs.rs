//! A log: its stream, and the few of its lines that are drawn.

mod buffer;
mod choices;
mod level;
mod sieve;
pub mod strip;
#[cfg(test)]
mod tests;
mod viewport;

use std::mem::take;
use std::rc::Rc;

use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::operation::{ALL_CONTAINERS, Event, LogOptions, Operation, Stop};
use porthole_protocol::target::{Target, is_name};

pub use self::buffer::{Buffer, Row};
pub use self::choices::Choices;
pub use self::level::Level;
pub use self::sieve::{Pattern, Sieve, Wanted};
use self::strip::Strip;
pub use self::viewport::{Scroll, Viewport};
use super::transfers::{self, Transfers};
use super::{Job, PageEffect, Tool, ToolEffect, ToolMessage};
use crate::effect::History;
use crate::route::{Query, Route, ToolRoute};

const TOOL: &str = "logs";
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
    /// The ends of a range, in seconds since the Unix epoch.
    From(Option<u64>),
    Until(Option<u64>),
    /// The link has this query, at this time in milliseconds.
    Linked(Query, u64),
    Follow(bool),
    Previous(bool),
    Readable(bool),
    Times(bool),
    Wrap(bool),
    Search(String),
    Exclude(String),
    Regex(bool),
    Level(Level),
    OnlyMatches(bool),
    /// Goes to the lines of the strip's bar at this place.
    GoToBar(usize),
    /// Narrows the range to them.
    NarrowToBar(usize),
    LaterMatch,
    EarlierMatch,
    Oldest,
    Newest,
    Scrolled(Scroll),
    /// The page has scrolled to the [`Viewport::anchor`].
    Placed,
    Retry,
    /// Leads to what this log's container printed before it restarted.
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
    /// What the link's path names.
    linked: Target,
    pub choices: Choices,
    /// The parts of the link's query that could not be read.
    pub unread: Vec<&'static str>,
    pub strip: Rc<Strip>,
    /// How many lines pass the sieve.
    pub shown: usize,
    /// Whether those two have yet to take in a change.
    is_stale: bool,
    pub phase: Phase,
    /// How often it has been refused at a limit.
    refusals: u32,
    pub containers: Vec<String>,
    /// The one that is read, even if the target leaves that open.
    pub container: String,
    /// The pods in order of appearance, which gives each its colour.
    pub pods: Vec<String>,
    pub viewport: Viewport,
    pub explaining: Option<String>,
    pub transfers: Transfers,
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
        Self {
            linked: target.clone(),
            target,
            ..Self::default()
        }
    }

    /// Whether the lines are those of several pods.
    pub fn is_workload(&self) -> bool {
        !is_name(&self.target.pod)
    }

    /// Whether they are those of several logs, so that each says its own.
    pub fn has_several(&self) -> bool {
        self.is_workload() || self.container == ALL_CONTAINERS
    }

    /// What to call the log that the gateway calls `source`.
    pub fn label<'a>(&self, source: &'a str) -> &'a str {
        let container = source.split_once('/').filter(|_| !self.is_workload());
        container.map_or(source, |it| it.1)
    }

    /// The start that the names of all its logs have, up to a hyphen.
    pub fn shared_start(&self) -> &str {
        let mut names = (self.pods.iter().map(|it| self.label(it))).filter(|it| !it.is_empty());
        let first = names.next().unwrap_or_default();
        let pod = first.split('/').next().unwrap_or_default();
        let mut starts = pod.rmatch_indices('-').map(|(at, _)| &pod[..=at]);
        let shared = starts.find(|start| names.clone().all(|it| it.starts_with(start)));
        shared.unwrap_or_default()
    }

    /// How many last lines were asked for, if the filters find nothing and there may be earlier ones.
    pub fn fruitless_tail(&self) -> Option<u32> {
        let (buffer, tail) = (&self.viewport.buffer, self.choices.options().tail?);
        let is_fruitless = || match buffer.sieve.search.is_set() {
            true => buffer.hits == 0,
            false => !buffer.output().any(|row| row.is_shown()),
        };
        (buffer.count() >= tail as usize && is_fruitless()).then_some(tail)
    }

    /// The container of that log.
    pub fn target_of(&self, source: &str) -> Target {
        let (pod, container) = source.split_once('/').unzip();
        Target {
            pod: pod.unwrap_or(source).into(),
            container: container.map(Into::into).or(self.target.container.clone()),
            ..self.target.clone()
        }
    }

    /// Opens the stream, after the lines that are held.
    fn connect(&mut self) -> Vec<ToolEffect> {
        self.troubles.clear();
        if self.phase != Phase::Reconnecting {
            self.phase = Phase::Connecting;
        }
        let options = LogOptions {
            resume: self.resume.clone(),
            ..self.choices.options()
        };
        vec![STREAM.operate(&self.target, Operation::Logs(options))]
    }

    fn log(&self) -> LogId {
        (self.container.clone(), self.choices.previous)
    }

    /// Starts over, after a change from `log` and `options`. Every line is kept.
    fn reselect(&mut self, log: LogId, options: &LogOptions) -> Vec<ToolEffect> {
        let (wanted, lines) = (self.log(), self.viewport.replace(Buffer::default()));
        self.shelf.push((log, lines));
        let kept = self.shelf.extract_if(.., |it| it.0 == wanted).last();
        let mut lines = kept.map(|it| it.1).unwrap_or_default();
        lines.expect_repeats();
        let new = self.choices.options();
        if options.follow == new.follow {
            let start = new
                .from
                .map(|it| it * 1000)
                .or(new.since.map(|_| self.start));
            let end = new.until.map_or(u64::MAX, |it| (it + 1) * 1000);
            lines.show_part(new.tail, start.unwrap_or_default()..end);
        }
        self.viewport.replace(lines);
        (self.phase, self.resume) = Default::default();
        self.connect()
    }

    /// Acts on whatever differs from the `old` choices.
    fn apply(&mut self, old: &Choices) -> Vec<ToolEffect> {
        let log = (self.container.clone(), old.previous);
        if self.choices.container != old.container {
            self.target.container =
                (self.choices.container.clone()).or(self.linked.container.clone());
            self.container = self.target.container.clone().unwrap_or_default();
        }
        self.is_stale = true;
        self.viewport.sift(self.choices.wanted.clone());
        if (&log, old.options()) == (&self.log(), self.choices.options())
            && self.choices.container == old.container
        {
            return Vec::new();
        }
        self.reselect(log, &old.options())
    }

    fn start_since(&mut self, now: u64) {
        let since = self.choices.since;
        self.start = since.map_or(0, |it| now.saturating_sub(u64::from(it) * 1000));
    }

    fn input(&mut self, input: Input) -> Vec<ToolEffect> {
        let (old, choices) = (self.choices.clone(), &mut self.choices);
        match input {
            Input::Linked(query, now) => {
                (self.choices, self.unread) = Choices::read(&query);
                if self.choices.since != old.since {
                    self.start_since(now);
                }
                return self.apply(&old);
            }
            Input::Container(name) => choices.container = Some(name),
            Input::Tail(lines) => choices.tail = lines,
            Input::Since(seconds, now) => {
                choices.set_since(seconds);
                self.start_since(now);
            }
            Input::From(at) => choices.from = at,
            Input::Until(at) => choices.until = at,
            Input::NarrowToBar(place) => {
                let (first, last) = self.strip.seconds(place);
                (choices.from, choices.until) = (Some(first), Some(last));
            }
            Input::Follow(on) => choices.follow = on,
            Input::Previous(on) => choices.previous = on,
            Input::Readable(on) => choices.readable = on,
            Input::Times(on) => choices.timed = on,
            Input::Wrap(on) => choices.wrap = on,
            Input::Search(text) => choices.wanted.search = text,
            Input::Exclude(text) => choices.wanted.exclude = text,
            Input::Regex(on) => choices.wanted.regex = on,
            Input::Level(level) => choices.wanted.level = level,
            Input::OnlyMatches(on) => choices.wanted.only_matches = on,
            Input::GoToBar(place) => self.viewport.go_to_seconds(self.strip.seconds(place)),
            Input::LaterMatch => self.viewport.find(true),
            Input::EarlierMatch => self.viewport.find(false),
            Input::Oldest => self.viewport.go_to_oldest(),
            Input::Newest => self.viewport.held = false,
            Input::Scrolled(scroll) => self.viewport.scrolled(scroll),
            Input::Placed => self.viewport.anchor = None,
            Input::Retry => return self.connect(),
            Input::BeforeRestart(source)
                if !is_name(&self.target.pod) || self.container == ALL_CONTAINERS =>
            {
                let route = Route::Tool(ToolRoute::of(TOOL, self.target_of(&source)));
                return vec![ToolEffect::Page(PageEffect::Go(route))];
            }
            Input::BeforeRestart(_) => choices.previous = true,
            Input::Explain(line) => self.explaining = line,
            Input::Download => {
                let whole = Operation::SaveLogs(LogOptions {
                    tail: None,
                    shown: self.viewport.buffer.oldest_times(),
                    ..choices.options()
                });
                let name = format!("Logs of {}", self.target.pod);
                return self.transfers.download(name, &self.target, whole);
            }
            Input::Transfer(input) => return self.transfers.input(input),
        }
        if self.choices == old {
            return Vec::new();
        }
        let route = Route::Tool(ToolRoute::of(TOOL, self.linked.clone()));
        let mut effects = self.apply(&old);
        effects.push(ToolEffect::Page(PageEffect::SetQuery(
            route,
            self.choices.query(),
            History::Replace,
        )));
        effects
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
                self.is_stale = true;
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
            if take(&mut self.is_stale) {
                let buffer = &self.viewport.buffer;
                (self.strip, self.shown) = (Strip::of(buffer).into(), buffer.shown());
            }
        }
        effects
    }
}
