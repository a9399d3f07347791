//! Other ways into a container: a debug container, a copy of its pod, an attach, and a
//! shell on its node. The gateway says what each would do; nothing happens without a click.

#[cfg(test)]
mod tests;

use std::rc::Rc;

use porthole_diagnosis::{Action, Diagnosis, MissingRights};
use porthole_protocol::api::debug::{PATH, Plan, Progress, Question, Wish};
use porthole_protocol::launch::Program;
use porthole_protocol::target::Target;

use super::{Job, PageEffect, Request, Tool, ToolEffect, ToolMessage};
use crate::words;

/// Asks for the plan, reviews the rights or waits, in turn.
const POLL: Job = Job(0);
const ADD: Job = Job(1);

/// How often the pod is read while a debug container starts, and otherwise.
const STARTING_MS: u32 = 700;
const REFRESH_MS: u32 = 4000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    DebugContainer,
    Attach,
    NodeShell,
    Copy,
}

/// The verbs and resources that each way takes.
const NEEDS: [(Way, &str, &str); 10] = [
    (Way::DebugContainer, "patch", "pods/ephemeralcontainers"),
    (Way::DebugContainer, "get", "pods/exec"),
    (Way::Attach, "get", "pods/attach"),
    (Way::NodeShell, "create", "pods"),
    (Way::NodeShell, "get", "pods"),
    (Way::NodeShell, "delete", "pods"),
    (Way::NodeShell, "get", "pods/exec"),
    (Way::Copy, "create", "pods"),
    (Way::Copy, "delete", "pods"),
    (Way::Copy, "get", "pods/exec"),
];

#[derive(Clone)]
pub enum Input {
    /// Adds a debug container, and opens it once it runs.
    Add(Wish),
    /// Opens the debug container of this name.
    Enter(String),
    Attach,
    NodeShell,
    Copy,
    Retry,
}

/// A plan that is not shown until the user's rights are known.
struct Reviewing {
    plan: Plan,
    /// The place in [`NEEDS`] of the right that is asked about.
    need: usize,
    /// Why the user may not take each way, by its number.
    denials: [Option<String>; 4],
}

#[derive(Default)]
pub struct Ways {
    pub target: Target,
    pub plan: Option<Result<Plan, Rc<Diagnosis>>>,
    pub adding: bool,
    /// Why the last debug container was not added.
    pub refusal: Option<Rc<Diagnosis>>,
    denials: [Option<String>; 4],
    reviewed: bool,
    reviewing: Option<Reviewing>,
    /// The debug container to open once it runs.
    awaited: Option<String>,
    shown: bool,
}

impl Ways {
    pub fn new(target: Target) -> Self {
        Self {
            target,
            ..Self::default()
        }
    }

    /// The right that the user lacks for `way`.
    pub fn denial(&self, way: Way) -> Option<&str> {
        self.denials[way as usize].as_deref()
    }

    /// The Role that would open `way` to `user`, if it is denied. Reviews stop at
    /// the first refusal, so it has all that the way takes.
    pub fn role(&self, way: Way, user: &str) -> Option<MissingRights> {
        let plan = self.denial(way).and(self.plan.as_ref())?.as_ref().ok()?;
        let mut rights = Vec::new();
        for (_, verb, resource) in NEEDS.into_iter().filter(|need| need.0 == way) {
            rights.push((verb, resource));
            // From Kubernetes 1.35, a WebSocket needs both.
            if matches!(resource, "pods/exec" | "pods/attach") {
                rights.push(("create", resource));
            }
        }
        let (namespace, name) = self.place(way, plan);
        MissingRights::reviewed(user, namespace, name, &rights)
    }

    fn is_waiting(&self) -> bool {
        self.adding || self.awaited.is_some()
    }

    fn question(&self, add: Option<Wish>) -> Request {
        let target = self.target.clone();
        Request::call(PATH, &Question { target, add })
    }

    fn poll(&mut self) -> ToolEffect {
        self.reviewing = None;
        match self.shown {
            true => POLL.request(self.question(None)),
            false => POLL.cancel(),
        }
    }

    /// Polls, and asks again what the user may do unless they have just done it.
    fn start_over(&mut self) -> Vec<ToolEffect> {
        self.reviewed = self.is_waiting();
        vec![self.poll()]
    }

    /// The namespace and pod that the rights of `way` are about.
    fn place<'a>(&'a self, way: Way, plan: &'a Plan) -> (&'a str, &'a str) {
        match way {
            Way::NodeShell => (&plan.node.namespace, ""),
            Way::Copy => (&self.target.namespace, ""),
            _ => (&self.target.namespace, &self.target.pod),
        }
    }

    /// Asks about the next right that could still matter, or else shows the plan.
    fn review(&mut self, mut reviewing: Reviewing) -> Vec<ToolEffect> {
        let is_open = |need: &usize| reviewing.denials[NEEDS[*need].0 as usize].is_none();
        let Some(need) = (reviewing.need..NEEDS.len()).find(is_open) else {
            (self.denials, self.reviewed) = (reviewing.denials, true);
            return self.show(reviewing.plan);
        };
        let (way, verb, resource) = NEEDS[need];
        let (namespace, name) = self.place(way, &reviewing.plan);
        let request = Request::review(verb, resource, namespace, name);
        reviewing.need = need;
        self.reviewing = Some(reviewing);
        vec![POLL.request(request)]
    }

    fn show(&mut self, plan: Plan) -> Vec<ToolEffect> {
        let mut effects = Vec::new();
        let mut containers = plan.debug.containers.iter();
        let own = containers.find(|each| Some(&each.name) == self.awaited.as_ref());
        if let Some(own) = own.filter(|own| own.state != Progress::Starting) {
            self.awaited = None;
            if own.state == Progress::Running {
                effects.push(self.enter(&own.name, Program::default()));
            }
        }
        self.plan = Some(Ok(plan));
        effects.push(POLL.wait(match self.is_waiting() {
            true => STARTING_MS,
            false => REFRESH_MS,
        }));
        effects
    }

    fn enter(&self, container: &str, program: Program) -> ToolEffect {
        let target = Target {
            container: Some(container.into()),
            ..self.target.clone()
        };
        ToolEffect::Page(PageEffect::OpenTerminal(target, program))
    }

    fn input(&mut self, input: Input) -> Vec<ToolEffect> {
        let mut program = Program::default();
        match (input, &self.plan) {
            (Input::Retry, _) => self.start_over(),
            (Input::Add(wish), _) if !self.adding => {
                (self.adding, self.awaited) = (true, None);
                vec![ADD.request(self.question(Some(wish))), self.poll()]
            }
            (Input::Enter(container), _) => vec![self.enter(&container, program)],
            (Input::Attach, Some(Ok(plan))) => {
                program.attach = Some(plan.attach.how);
                vec![self.enter(&plan.container, program)]
            }
            (Input::Copy, Some(Ok(plan))) => {
                program.copy = Some(self.target.pod.clone());
                vec![self.enter(&plan.container, program)]
            }
            (Input::NodeShell, Some(Ok(plan))) => {
                program.node.clone_from(&plan.node.name);
                let target = Target {
                    namespace: plan.node.namespace.clone(),
                    ..self.target.clone()
                };
                vec![ToolEffect::Page(PageEffect::OpenTerminal(target, program))]
            }
            _ => Vec::new(),
        }
    }
}

impl Tool for Ways {
    type Input = Input;

    fn update(&mut self, message: ToolMessage<Input>) -> Vec<ToolEffect> {
        match message {
            ToolMessage::Shown(shown) => {
                self.shown = shown;
                self.start_over()
            }
            ToolMessage::Renewed => self.start_over(),
            ToolMessage::Elapsed(POLL) => vec![self.poll()],
            ToolMessage::Input(input) => self.input(input),
            ToolMessage::Replied(job, reply) => {
                if let Some(mut reviewing) = self.reviewing.take_if(|_| job == POLL) {
                    let (way, verb, resource) = NEEDS[reviewing.need];
                    let lack = words::lack(verb, resource, self.place(way, &reviewing.plan).0);
                    reviewing.denials[way as usize] = reply.denies().then_some(lack);
                    reviewing.need += 1;
                    return self.review(reviewing);
                }
                match reply.json::<Plan>() {
                    Err(failure) => vec![job.diagnose(failure, Action::ListPods, &self.target)],
                    Ok(plan) if job == ADD => {
                        (self.adding, self.awaited, self.refusal) = (false, plan.debug.added, None);
                        vec![self.poll()]
                    }
                    Ok(plan) if self.reviewed => self.show(plan),
                    Ok(plan) => self.review(Reviewing {
                        plan,
                        need: 0,
                        denials: Default::default(),
                    }),
                }
            }
            ToolMessage::Diagnosed(ADD, diagnosis) => {
                (self.adding, self.refusal) = (false, Some(diagnosis));
                self.start_over()
            }
            ToolMessage::Diagnosed(_, diagnosis) => {
                self.plan = Some(Err(diagnosis));
                Vec::new()
            }
            _ => Vec::new(),
        }
    }
}
