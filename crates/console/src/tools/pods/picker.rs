//! The pod list: its filters, the pods that are ticked, and what Enter opens.

use porthole_diagnosis::access::{Allowed, Rules};
use porthole_protocol::launch::Program;
use porthole_protocol::target::{Target, is_name};

use super::feed::{FREE_JOB, Feed};
use super::roster::{Filter, Line};
use super::selector::Selector;
use super::{Health, PodSummary};
use crate::route::{Route, ToolRoute};
use crate::tools::{Job, PageEffect, Request, Tool, ToolEffect, ToolMessage};
use crate::words;

const RULES: Job = FREE_JOB;

/// Some of the pods that pass the filter.
#[derive(Clone)]
pub enum Among {
    All,
    /// Its kind and name.
    Workload((String, String)),
    Pod(String),
}

#[derive(Clone)]
pub enum Input {
    NameTyped(String),
    LabelsTyped(String),
    CommandTyped(String),
    Durable(bool),
    Health(Option<Health>),
    /// Opens the best match, or else the pod that the text names.
    Enter,
    /// Opens the pod that the text names.
    OpenTyped,
    /// Opens a container, and says whether it runs Windows.
    Open(Target, bool),
    Tick(Among, bool),
    ClearTicks,
    RunOnTicked,
    /// Shows this pod in detail, or none.
    Detail(Option<String>),
    Refresh,
}

#[derive(Default)]
pub struct Picker {
    pub feed: Feed,
    pub filter: Filter,
    /// The rows of the table.
    pub lines: Vec<Line>,
    /// What the Pod field holds, trimmed.
    pub typed: String,
    /// The part of the Labels field that is no selector.
    pub unreadable: Option<String>,
    pub detailed: Option<String>,
    /// Whether what it opens is to be durable.
    pub durable: bool,
    has_labels: bool,
    command: String,
    rules: Option<Rules>,
    /// Without a gateway nothing can be listed, and a name must be typed.
    direct: bool,
}

impl Picker {
    pub fn new(cluster: &str, namespace: &str, direct: bool) -> Self {
        Self {
            feed: Feed::new(cluster, namespace),
            direct,
            ..Self::default()
        }
    }

    pub fn matching(&self) -> impl Iterator<Item = &PodSummary> {
        self.lines.iter().filter_map(|line| match line {
            Line::Pod(place) => Some(&self.feed.roster.0[*place].pod),
            Line::Workload(_) => None,
        })
    }

    pub fn ticked(&self) -> impl Iterator<Item = &PodSummary> {
        let entries = self.feed.roster.0.iter();
        entries.filter(|it| it.chosen).map(|it| &it.pod)
    }

    /// Why `resource` is of no use to the user. Unlike an access review, the
    /// rules also tell of a right on some pods only.
    pub fn denial(&self, resource: &str) -> Option<String> {
        let rules = self.rules.as_ref().filter(|rules| !rules.incomplete)?;
        let lack = || words::lack("get", resource, &self.feed.place.namespace);
        (rules.allows("get", resource) == Allowed::No).then(|| format!("Unavailable: {}", lack()))
    }

    /// The container that `pod`, `pod/container` or kubectl's `pod/name` means.
    pub fn typed_target(&self) -> Option<Target> {
        let typed = self.typed.strip_prefix("pod/").unwrap_or(&self.typed);
        let (pod, container) = typed
            .split_once('/')
            .map_or((typed, None), |(pod, container)| (pod, Some(container)));
        (is_name(pod) && container.is_none_or(is_name)).then(|| Target {
            pod: pod.into(),
            container: container.map(Into::into),
            ..self.feed.place.clone()
        })
    }

    /// The page of one of the tools, in this namespace.
    pub fn tool_route(&self, tool: &str, arguments: Vec<String>) -> Route {
        Route::Tool(ToolRoute {
            cluster: self.feed.place.cluster.clone(),
            tool: tool.into(),
            namespace: self.feed.place.namespace.clone(),
            arguments,
        })
    }

    fn open(&self, target: Target, windows: bool) -> Vec<ToolEffect> {
        let program = Program {
            command: Some(self.command.trim().to_owned()).filter(|line| !line.is_empty()),
            windows,
            durable: self.durable,
            ..Program::default()
        };
        vec![ToolEffect::Page(PageEffect::OpenTerminal(target, program))]
    }

    fn tick(&mut self, among: &Among, on: bool) {
        for entry in &mut self.feed.roster.0 {
            let is_meant = match among {
                Among::All => true,
                Among::Workload(workload) => entry.pod.workload.as_ref() == Some(workload),
                Among::Pod(name) => entry.pod.name == *name,
            };
            if is_meant && self.filter.passes(&entry.pod) {
                entry.chosen = on;
            }
        }
    }

    fn load(&mut self) -> Vec<ToolEffect> {
        if self.direct {
            return Vec::new();
        }
        let mut effects = self.feed.restart();
        effects.push(RULES.request(Request::rules(&self.feed.place.namespace)));
        effects
    }

    fn input(&mut self, input: Input) -> Vec<ToolEffect> {
        match input {
            Input::NameTyped(text) => {
                self.typed = text.trim().into();
                self.filter.words = self.typed.to_ascii_lowercase();
            }
            Input::LabelsTyped(text) => {
                let selector = Selector::parse(&text);
                self.unreadable = selector.as_ref().err().map(|part| (*part).into());
                self.filter.labels = selector.unwrap_or_default();
                self.has_labels = !text.is_empty();
            }
            Input::CommandTyped(text) => self.command = text,
            Input::Durable(on) => self.durable = on,
            Input::Health(health) => self.filter.health = health,
            Input::Enter => {
                let exact = self.matching().find(|pod| pod.name == self.filter.words);
                let best = exact.or(self.matching().next());
                return match best.filter(|_| self.has_labels || !self.typed.is_empty()) {
                    Some(pod) => self.open(pod.target(&self.feed.place.cluster, None), pod.windows),
                    None => self.input(Input::OpenTyped),
                };
            }
            Input::OpenTyped => {
                if let Some(target) = self.typed_target() {
                    return self.open(target, false);
                }
            }
            Input::Open(target, windows) => return self.open(target, windows),
            Input::Tick(among, on) => self.tick(&among, on),
            Input::ClearTicks => (self.feed.roster.0.iter_mut()).for_each(|it| it.chosen = false),
            Input::RunOnTicked => {
                let pods = self.ticked().map(|pod| pod.name.clone()).collect();
                return vec![ToolEffect::Page(PageEffect::Go(
                    self.tool_route("run", pods),
                ))];
            }
            Input::Detail(name) => self.detailed = name,
            Input::Refresh => return self.load(),
        }
        Vec::new()
    }
}

impl Tool for Picker {
    type Input = Input;

    fn update(&mut self, message: ToolMessage<Input>) -> Vec<ToolEffect> {
        let is_drawn = !message.is_streamed();
        let effects = match message {
            ToolMessage::Opened | ToolMessage::Renewed => self.load(),
            ToolMessage::Input(input) => self.input(input),
            ToolMessage::Replied(RULES, reply) => {
                self.rules = reply.read(Rules::parse).ok();
                Vec::new()
            }
            other => self.feed.take(other),
        };
        if is_drawn {
            self.lines = self.feed.roster.lines(&self.filter);
        }
        effects
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::pods::feed::STEP;
    use crate::tools::pods::feed::tests::table;
    use crate::tools::testing::Harness;

    fn listing(names: &[&str]) -> Harness<Picker> {
        let mut page = Harness::open(Picker::new("c", "ns", false));
        page.answer(STEP, table(names, "1"));
        page
    }

    /// The pod, container and command that Enter opens after `typed`.
    fn enter(page: &mut Harness<Picker>, typed: &str) -> Option<String> {
        page.input(Input::NameTyped(typed.into()));
        page.input(Input::Enter);
        let ToolEffect::Page(PageEffect::OpenTerminal(target, program)) = page.effects.pop()?
        else {
            panic!("no terminal");
        };
        let parts = [Some(target.pod), target.container, program.command];
        Some(Vec::from_iter(parts.into_iter().flatten()).join(" "))
    }

    #[test]
    fn enter_reads_the_fields_as_they_are_then() {
        let mut page = listing(&["a-s6", "s1", "s6"]);
        assert_eq!(enter(&mut page, ""), None);
        page.input(Input::NameTyped("s".into()));
        assert_eq!(enter(&mut page, "S6 ").unwrap(), "s6 app");
        page.input(Input::LabelsTyped("app=s1".into()));
        page.input(Input::CommandTyped(" top ".into()));
        assert_eq!(enter(&mut page, "").unwrap(), "s1 app top");
    }

    #[test]
    fn without_a_list_enter_opens_the_name_that_was_typed() {
        let mut page = Harness::open(Picker::new("c", "ns", true));
        assert!(page.jobs.is_empty());
        assert_eq!(enter(&mut page, "pod/web").unwrap(), "web");
        assert_eq!(enter(&mut page, "web/side").unwrap(), "web side");
        assert_eq!(enter(&mut page, "a b"), None);
    }

    #[test]
    fn only_pods_that_match_are_ticked_and_they_stay_so_under_another_filter() {
        let mut page = listing(&["a1", "a2", "a3", "b"]);
        page.input(Input::LabelsTyped("app!=b".into()));
        page.input(Input::Tick(Among::All, true));
        page.input(Input::Tick(Among::Pod("a2".into()), false));
        page.input(Input::LabelsTyped("app in (".into()));
        assert_eq!(page.tool.unreadable.as_deref(), Some("app in ("));
        assert_eq!(page.tool.matching().count(), 4);
        page.input(Input::RunOnTicked);
        let route = Route::parse("#/c/!run/ns/a1/a3");
        assert_eq!(page.effects, [ToolEffect::Page(PageEffect::Go(route))]);
    }
}
