//! One command in many pods.

use porthole_protocol::operation::{Event, Operation, Ran, Stop};
use porthole_protocol::target::Target;

use super::{Job, Tool, ToolEffect, ToolMessage};
use crate::route::ToolRoute;

const CHECK: Job = Job(0);
const RUN: Job = Job(1);

#[derive(Clone)]
pub enum Input {
    /// Sets how many seconds a command may take.
    Limit(u32),
    /// Asks whether to run this command.
    Propose(String),
    Confirm,
    Dismiss,
    Stop,
}

/// The pods in which the command did the same.
pub struct Group {
    pub ran: Ran,
    pub pods: Vec<String>,
}

impl Group {
    /// The pod to explain a failure by: the one that its words name, if any.
    pub fn example(&self) -> &str {
        let named = |pod: &&String| matches!(&self.ran.end, Err(Stop::Failed(it)) if it.message().contains(&format!("\"{pod}\"")));
        self.pods.iter().find(named).unwrap_or(&self.pods[0])
    }
}

#[derive(Default)]
pub struct Run {
    /// The first pod.
    pub target: Target,
    pub pods: Vec<String>,
    pub seconds: u32,
    /// The command that awaits a confirmation.
    pub proposed: Option<String>,
    /// The command that was last started.
    pub command: Option<String>,
    pub running: bool,
    /// The largest first.
    pub groups: Vec<Group>,
    stop: Option<Stop>,
    denial: Option<Stop>,
}

impl Run {
    /// For the pods that are the arguments of `page`.
    pub fn new(page: &ToolRoute) -> Self {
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
        Self {
            target,
            pods,
            seconds: 60,
            ..Self::default()
        }
    }

    /// The pods that have given no result.
    pub fn unanswered(&self) -> Vec<String> {
        let is_done = |pod| self.groups.iter().any(|group| group.pods.contains(pod));
        self.pods
            .iter()
            .filter(|it| !is_done(it))
            .cloned()
            .collect()
    }

    /// What stopped the run or, before the first, what would.
    pub fn trouble(&self) -> Option<&Stop> {
        match self.command {
            Some(_) => self.stop.as_ref(),
            None => self.denial.as_ref(),
        }
    }

    fn start(&mut self) -> Option<ToolEffect> {
        let command = self.proposed.take()?;
        (self.command, self.running) = (Some(command.clone()), true);
        (self.groups, self.stop) = (Vec::new(), None);
        let operation = Operation::Run {
            pods: self.pods.clone(),
            command,
            seconds: self.seconds,
        };
        Some(RUN.operate(&self.target, operation))
    }

    fn add(&mut self, pod: String, ran: Ran) {
        let mut group = match self.groups.iter().position(|it| it.ran.key == ran.key) {
            Some(place) => self.groups.remove(place),
            None => Group {
                ran,
                pods: Vec::new(),
            },
        };
        let place = group.pods.partition_point(|it| *it < pod);
        group.pods.insert(place, pod);
        let place = (self.groups).partition_point(|it| it.pods.len() >= group.pods.len());
        self.groups.insert(place, group);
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
            ToolMessage::Input(Input::Limit(seconds)) => self.seconds = seconds,
            ToolMessage::Input(Input::Propose(command)) if !self.running => {
                self.proposed = Some(command);
            }
            ToolMessage::Input(Input::Confirm) => return Vec::from_iter(self.start()),
            ToolMessage::Input(Input::Dismiss) => self.proposed = None,
            ToolMessage::Input(Input::Stop) => {
                self.running = false;
                return vec![RUN.cancel()];
            }
            ToolMessage::Reported(RUN, Event::Ran(pod, ran)) => self.add(pod, *ran),
            ToolMessage::Reported(RUN, Event::End(end)) => {
                (self.running, self.stop) = (false, end.err());
                return vec![RUN.cancel()];
            }
            _ => {}
        }
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::testing::{Harness, offline, refused, target};

    fn open() -> Harness<Run> {
        let mut page = ToolRoute::of("run", target());
        page.arguments = ["c", "b", "c", "a"].map(String::from).into();
        Harness::open(Run::new(&page))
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
        page.input(Input::Propose("reboot".into()));
        page.input(Input::Dismiss);
        page.input(Input::Confirm);
        assert_eq!(page.work(RUN), None);

        page.input(Input::Propose("date".into()));
        page.input(Input::Confirm);
        let wanted = Operation::Run {
            pods: vec!["c".into(), "b".into(), "a".into()],
            command: "date".into(),
            seconds: 10,
        };
        assert_eq!(page.operation(RUN).1, &wanted);
        assert_eq!(page.operation(RUN).0.container, None);
        assert!(
            page.tool
                .update(ToolMessage::Input(Input::Confirm))
                .is_empty()
        );
    }

    #[test]
    fn equal_results_are_grouped_and_a_stop_names_the_rest() {
        let mut page = open();
        page.input(Input::Propose("date".into()));
        page.input(Input::Confirm);
        page.report(RUN, ran("b", "odd"));
        page.report(RUN, ran("c", "usual"));
        assert_eq!(page.tool.unanswered(), ["a"]);
        page.report(RUN, ran("a", "usual"));
        let groups: Vec<_> = page.tool.groups.iter().map(|it| it.pods.concat()).collect();
        assert_eq!(groups, ["ac", "b"]);
        page.input(Input::Stop);
        assert!(!page.tool.running && page.work(RUN).is_none());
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
