//! One command in many pods.

mod round;

use porthole_protocol::operation::{Event, Operation, Stop};
use porthole_protocol::target::Target;

pub use self::round::{Format, Group, Round};
use super::{Job, PageEffect, Tool, ToolEffect, ToolMessage};
use crate::kept_runs::{KeptRun, KeptRuns};
use crate::route::ToolRoute;

const CHECK: Job = Job(0);
const RUN: Job = Job(1);

#[derive(Clone)]
pub enum Input {
    /// Sets how many seconds a command may take.
    Limit(u32),
    Typed(String),
    /// Puts an earlier command in the field or, if not `true`, a later one.
    Recall(bool),
    /// Asks whether to run what was typed.
    Propose,
    /// Runs it, at this time in milliseconds since the Unix epoch.
    Confirm(u64),
    Dismiss,
    Stop,
    /// Shows the results of the run at this place.
    Show(usize),
    Export(Format),
}

#[derive(Default)]
pub struct Run {
    /// The first pod.
    pub target: Target,
    pub pods: Vec<String>,
    pub seconds: u32,
    /// What the field holds.
    pub typed: String,
    /// The command that awaits a confirmation.
    pub proposed: Option<String>,
    /// What has been run in this namespace. The last is the latest, and may be running.
    pub rounds: Vec<Round>,
    /// The place of the one that is on show.
    pub shown: Option<usize>,
    pub running: bool,
    pub stopping: bool,
    /// While earlier commands are gone through: which one the field holds, and what it held before.
    recalled: Option<(usize, String)>,
    denial: Option<Stop>,
}

impl Run {
    /// For the pods that are the arguments of `page`.
    pub fn new(page: &ToolRoute, kept: &KeptRuns) -> Self {
        let mut pods = Vec::new();
        for pod in &page.arguments {
            if !pods.contains(pod) {
                pods.push(pod.clone());
            }
        }
        let target = Target {
            container: None,
            ..page.target()
        };
        let records = kept.of(&page.cluster, &page.namespace);
        let rounds: Vec<Round> = records
            .filter_map(|it| serde_json::from_str(it).ok())
            .collect();
        Self {
            target,
            shown: rounds.iter().rposition(|it| it.pods == pods),
            pods,
            rounds,
            seconds: 60,
            ..Self::default()
        }
    }

    pub fn round(&self) -> Option<&Round> {
        self.rounds.get(self.shown?)
    }

    /// Whether the run on show is the one that is running.
    pub fn shows_running(&self) -> bool {
        self.running && self.shown == self.rounds.len().checked_sub(1)
    }

    /// What closing the page would lose.
    pub fn at_stake(&self) -> Option<String> {
        let round = self.rounds.last().filter(|_| self.running)?;
        Some(format!(
            "“{}” still runs. It would be stopped, and its output lost.",
            round.command
        ))
    }

    /// What stopped the run on show or, with none, what would.
    pub fn trouble(&self) -> Option<&Stop> {
        self.round()
            .map_or(self.denial.as_ref(), |it| it.stop.as_ref())
    }

    fn start(&mut self, started: u64) -> Option<Vec<ToolEffect>> {
        let command = self.proposed.take()?;
        (self.shown, self.running, self.recalled) = (Some(self.rounds.len()), true, None);
        self.rounds.push(Round {
            command: command.clone(),
            pods: self.pods.clone(),
            started,
            ..Round::default()
        });
        let operation = Operation::Run {
            pods: self.pods.clone(),
            command,
            seconds: self.seconds,
        };
        Some(vec![RUN.operate(&self.target, operation), self.keep()?])
    }

    fn keep(&self) -> Option<ToolEffect> {
        let round = self.rounds.last()?;
        Some(ToolEffect::Page(PageEffect::KeepRun(KeptRun {
            cluster: self.target.cluster.clone(),
            namespace: self.target.namespace.clone(),
            started: round.started,
            record: round.record(),
        })))
    }

    fn end(&mut self, stop: Option<Stop>) -> Option<Vec<ToolEffect>> {
        (self.running, self.stopping) = (false, false);
        let round = self.rounds.last_mut()?;
        (round.stop, round.is_over) = (stop, true);
        Some(vec![RUN.cancel(), self.keep()?])
    }

    fn recall(&mut self, earlier: bool) {
        let (at, draft) = (self.recalled.take()).unwrap_or((self.rounds.len(), self.typed.clone()));
        let differs = |place: &usize| self.rounds[*place].command != self.typed;
        let place = match earlier {
            true => (0..at).rfind(differs).unwrap_or(at),
            false => (at + 1..self.rounds.len())
                .find(differs)
                .unwrap_or(self.rounds.len()),
        };
        match self.rounds.get(place) {
            Some(round) => {
                (self.typed, self.recalled) = (round.command.clone(), Some((place, draft)))
            }
            None => self.typed = draft,
        }
    }

    fn input(&mut self, input: Input) -> Option<Vec<ToolEffect>> {
        match input {
            Input::Limit(seconds) => self.seconds = seconds,
            Input::Typed(text) => (self.typed, self.recalled) = (text, None),
            Input::Recall(earlier) => self.recall(earlier),
            Input::Propose if self.running || self.typed.trim().is_empty() => {}
            Input::Propose => self.proposed = Some(self.typed.clone()),
            Input::Confirm(now) => return self.start(now),
            Input::Dismiss => self.proposed = None,
            Input::Stop if self.stopping => return self.end(None),
            Input::Stop => {
                self.stopping = self.running;
                return Some(vec![ToolEffect::Interrupt(RUN)]);
            }
            Input::Show(place) => self.shown = Some(place),
            Input::Export(format) => {
                let (name, text) = self.round()?.export(&self.target, format);
                return Some(vec![ToolEffect::Save(name, text)]);
            }
        }
        None
    }
}

impl Tool for Run {
    type Input = Input;

    fn update(&mut self, message: ToolMessage<Input>) -> Vec<ToolEffect> {
        match message {
            ToolMessage::Opened | ToolMessage::Renewed => {
                return vec![CHECK.operate(&self.target, Operation::MayRun)];
            }
            ToolMessage::Reported(CHECK, Event::End(end)) => {
                let is_denial =
                    |it: &Stop| matches!(it, Stop::Failed(it) if it.cluster_status() == Some(403));
                self.denial = end.err().filter(is_denial);
            }
            ToolMessage::Input(input) => return self.input(input).unwrap_or_default(),
            ToolMessage::Reported(RUN, Event::Ran(pod, ran)) => {
                if let Some(round) = self.rounds.last_mut() {
                    round.add(pod, *ran);
                }
            }
            ToolMessage::Reported(RUN, Event::End(end)) => {
                return self.end(end.err()).unwrap_or_default();
            }
            _ => {}
        }
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use porthole_protocol::operation::Ran;

    use super::*;
    use crate::tools::testing::{Harness, offline, refused, target};

    fn open() -> Harness<Run> {
        open_after(&KeptRuns::default())
    }

    fn start(page: &mut Harness<Run>, command: &str, at: u64) {
        page.input(Input::Typed(command.into()));
        page.input(Input::Propose);
        page.input(Input::Confirm(at));
    }

    fn open_after(kept: &KeptRuns) -> Harness<Run> {
        let mut page = ToolRoute::of("run", target());
        page.arguments = ["c", "b", "c", "a"].map(String::from).into();
        Harness::open(Run::new(&page, kept))
    }

    fn ran(pod: &str, output: &str) -> Event {
        let ran = Ran {
            key: output.into(),
            stdout: output.into(),
            stderr: String::new(),
            end: Ok(0),
        };
        Event::Ran(pod.into(), Box::new(ran))
    }

    #[test]
    fn only_what_was_confirmed_runs_and_once_in_each_pod() {
        let mut page = open();
        page.input(Input::Limit(10));
        page.input(Input::Typed("reboot".into()));
        page.input(Input::Propose);
        page.input(Input::Dismiss);
        page.input(Input::Confirm(0));
        assert_eq!(page.work(RUN), None);

        start(&mut page, "date", 0);
        let wanted = Operation::Run {
            pods: vec!["c".into(), "b".into(), "a".into()],
            command: "date".into(),
            seconds: 10,
        };
        assert_eq!(page.operation(RUN).1, &wanted);
        assert_eq!(page.operation(RUN).0.container, None);
        assert!(
            page.tool
                .update(ToolMessage::Input(Input::Confirm(0)))
                .is_empty()
        );
    }

    #[test]
    fn equal_results_are_grouped_and_a_stop_waits_for_them_once() {
        let mut page = open();
        start(&mut page, "date", 0);
        page.report(RUN, ran("b", "odd"));
        page.report(RUN, ran("c", "usual"));
        assert_eq!(page.tool.rounds[0].unanswered(), ["a"]);
        page.report(RUN, ran("a", "usual"));
        let groups: Vec<_> = page.tool.rounds[0]
            .groups
            .iter()
            .map(|it| it.pods.concat())
            .collect();
        assert_eq!(groups, ["ac", "b"]);
        page.input(Input::Stop);
        assert_eq!(page.effects.last(), Some(&ToolEffect::Interrupt(RUN)));
        assert!(page.work(RUN).is_some());
        page.input(Input::Stop);
        assert!(!page.tool.running && page.work(RUN).is_none());
    }

    #[test]
    fn a_later_page_has_the_results_and_recalls_the_commands() {
        let (mut page, mut kept) = (open(), KeptRuns::default());
        for (at, command) in [(1, "one"), (2, "two\nlines"), (3, "two\nlines")] {
            start(&mut page, command, at);
            page.report(RUN, ran("a", command));
            page.report(RUN, Event::End(Ok(String::new())));
        }
        for effect in page.effects {
            if let ToolEffect::Page(PageEffect::KeepRun(run)) = effect {
                kept.keep(run);
            }
        }
        let mut later = open_after(&kept);
        assert_eq!(later.tool.rounds.len(), 3);
        assert_eq!(
            later.tool.round().unwrap().groups[0].ran.stdout,
            "two\nlines"
        );
        later.input(Input::Typed("draft".into()));
        let recalled = [true, true, true, false, false].map(|earlier| {
            later.input(Input::Recall(earlier));
            later.tool.typed.clone()
        });
        assert_eq!(
            recalled,
            ["two\nlines", "one", "one", "two\nlines", "draft"]
        );
    }

    #[test]
    fn only_a_denial_is_shown_before_the_first_run() {
        let mut page = open();
        page.report(CHECK, Event::End(Err(offline().into())));
        assert_eq!(page.tool.trouble(), None);
        page.send(ToolMessage::Renewed);
        page.report(CHECK, Event::End(Err(refused(403).into())));
        assert_eq!(page.tool.trouble(), Some(&refused(403).into()));
    }
}
