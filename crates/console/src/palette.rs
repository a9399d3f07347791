//! The command palette: any pod, open terminal or command, by typing.

mod scope;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use porthole_protocol::target::{Target, is_name};

pub use self::scope::Scope;
use self::scope::commands;
use crate::keys::{self, POD_TOOLS};
use crate::message::Message;
use crate::pane::Spec;
use crate::route::{POD_TOOL, Route, ToolRoute};
use crate::tools::pods::{Pages, PodSummary};
use crate::tools::{Job, Tool, ToolEffect, ToolMessage, Work};
use crate::words;

const HERE: Job = Job(0);
const ALL: Job = Job(1);
/// The most pods, and the most buttons, that are listed.
const MAX_FOUND: usize = 40;
/// How many seconds a list of every namespace's pods is good for, and how many if it lacks what is typed.
const KEPT: (i64, i64) = (120, 5);
/// The tools that are about several pods: the word for each, its name in links, and its title.
const WORKLOAD_TOOLS: [(&str, &str, &str); 2] = [
    ("grid", "replicas", "Grid of shells"),
    ("run", "run", "Run a command"),
];

/// A tool's name in links, and its title.
type Verb = (&'static str, &'static str);

/// A button, link or checkbox of the page that is on show.
pub struct Button {
    pub label: String,
    /// Whether it is ticked, if it is a checkbox.
    pub is_on: Option<bool>,
    /// Whether each row of a table has one like it.
    pub is_in_row: bool,
}

/// What a line of the palette does.
#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "nearly all are messages")]
pub enum Deed {
    Send(Message),
    /// Presses the page's [`Button`] of this label.
    Press(String),
}

/// One line of the palette.
pub struct PaletteEntry {
    pub label: String,
    pub detail: String,
    pub deed: Deed,
    /// Whether it opens a pod that no list has shown.
    is_guess: bool,
}

impl PaletteEntry {
    fn new(label: &str, detail: &str, message: Message) -> Self {
        Self {
            label: label.into(),
            detail: detail.into(),
            deed: Deed::Send(message),
            is_guess: false,
        }
    }

    fn button(Button { label, is_on, .. }: &Button) -> Self {
        let detail = match is_on {
            Some(true) => "Turn off",
            Some(false) => "Turn on",
            None => "On this page",
        };
        Self {
            label: label.clone(),
            detail: detail.into(),
            deed: Deed::Press(label.clone()),
            is_guess: false,
        }
    }

    fn shell(target: Target, windows: bool, detail: &str) -> Self {
        let (label, mut spec) = (label(&target), Spec::shell(target));
        spec.program.windows = windows;
        Self::new(&label, detail, Message::Open(spec))
    }
}

fn label(target: &Target) -> String {
    format!("{}/{}", target.namespace, target.pod)
}

pub enum Input {
    Typed(String),
    Select(usize),
    Buttons(Vec<Button>),
    /// Enter was pressed while the palette [`must_wait`](Palette::must_wait), with Shift or without.
    EarlyEnter(bool),
}

/// The pods of every namespace, and when they were listed.
#[derive(Default, Clone)]
pub struct Everywhere(Option<(i64, Rc<Vec<PodSummary>>)>);

/// It lists the pods of one namespace when it opens. Those of the others are
/// listed once something is typed, and serve the next palettes too.
#[derive(Default)]
pub struct Palette {
    /// The place of the entry that Enter takes.
    pub selected: usize,
    typed: String,
    buttons: Vec<Button>,
    pub everywhere: Everywhere,
    opened: i64,
    namespace: String,
    /// The lists of that namespace and of all, by their jobs.
    lists: [(Pages, Vec<PodSummary>); 2],
    /// The age of the list of all, until a new one is asked for.
    age: Option<i64>,
    /// Which of the two lists are on their way.
    listing: [bool; 2],
    early_enter: Option<bool>,
}

impl Palette {
    /// Nothing can be listed without a `gateway`. `known` are the namespaces to search
    /// if not all may be. `now` is in seconds.
    pub fn new(
        gateway: bool,
        namespace: &str,
        known: &[String],
        everywhere: Everywhere,
        now: i64,
    ) -> Self {
        let pages = [
            Pages::of_pods(Some(namespace), ""),
            Pages::everywhere(known),
        ];
        let pages = pages.map(|it| (it, Vec::new()));
        let listing = gateway.then(|| Self {
            age: Some((everywhere.0.as_ref()).map_or(i64::MAX, |(at, _)| now - at)),
            everywhere,
            opened: now,
            namespace: namespace.into(),
            lists: pages,
            ..Self::default()
        });
        listing.unwrap_or_default()
    }

    pub fn entries(&self, scope: &Scope) -> Vec<PaletteEntry> {
        let (verb, sought) = self.sought();
        let is_bare = verb.is_some() && sought.is_empty();
        let fits = |label: &str| {
            let label = label.to_ascii_lowercase();
            // "run" does not mean "Detach, and leave it running".
            if is_bare {
                return (label.split(|c: char| !c.is_alphanumeric())).any(|it| it == self.typed);
            }
            (self.typed.split_whitespace()).all(|word| label.contains(word))
        };
        let mut entries = commands(scope);
        entries.retain(|entry| fits(&entry.label));
        // A row's button is asked for by its verb, as in "rename conf", or it would bury the pods.
        let first = self.typed.split(' ').next().unwrap_or_default();
        let is_asked_for = |it: &&Button| {
            let has_verb =
                (it.label.split(' ').next()).is_some_and(|it| it.eq_ignore_ascii_case(first));
            !scope.is_beside && (has_verb || !it.is_in_row) && fits(&it.label)
        };
        let buttons = self.buttons.iter().filter(is_asked_for).take(MAX_FOUND);
        let is_new = |it: &&Button| entries.iter().all(|entry| entry.label != it.label);
        entries.extend(Vec::from_iter(
            buttons.filter(is_new).map(PaletteEntry::button),
        ));
        // A tool's word by itself may also be part of a pod's name.
        if is_bare {
            let mut named = self.matching(&self.typed, &scope.namespace);
            named.retain(|it| it.name.contains(&self.typed));
            entries.extend(self.pod_entries(scope, None, &self.typed, &named));
        }
        let found = self.matching(sought, &scope.namespace);
        entries.extend(match verb {
            Some(verb) if !keys::is_pod_tool(verb.0) => {
                workload_entries(scope, verb, sought, &found)
            }
            _ => self.pod_entries(scope, verb, sought, &found),
        });
        let (namespace, pod) = (sought.split_once('/')).unwrap_or((&scope.namespace, sought));
        let takes_pod = verb.is_none_or(|it| it.0 != "replicas");
        if found.is_empty() && takes_pod && is_name(namespace) && is_name(pod) {
            let target = Target {
                pod: pod.into(),
                ..Target::namespace(&scope.cluster, namespace)
            };
            let mut entry = pod_entry(scope, verb, target, false, "Open by name");
            entry.is_guess = true;
            entries.push(entry);
        }
        entries
    }

    fn pod_entries(
        &self,
        scope: &Scope,
        verb: Option<Verb>,
        sought: &str,
        pods: &[&PodSummary],
    ) -> Vec<PaletteEntry> {
        let entry = |pod: &&PodSummary| {
            let container = match verb.map(|it| it.0) {
                Some(POD_TOOL) => None,
                Some("logs") => {
                    (pod.container_meant(sought)).or(pod.failing_container(self.opened))
                }
                _ => pod.container_meant(sought),
            };
            let (target, detail) = (
                pod.target(&scope.cluster, container),
                within(container) + &pod.status,
            );
            pod_entry(scope, verb, target, pod.windows, &detail)
        };
        pods.iter().take(MAX_FOUND).map(entry).collect()
    }

    /// Whether more pods may be on their way.
    pub fn is_listing(&self) -> bool {
        self.listing.contains(&true)
    }

    /// Whether Enter would only guess at what the lists are about to tell.
    pub fn must_wait(&self, scope: &Scope) -> bool {
        self.is_listing() && (self.entries(scope).get(self.selected)).is_none_or(|it| it.is_guess)
    }

    pub fn holds_enter(&self) -> bool {
        self.early_enter.is_some()
    }

    /// Once an early Enter has waited long enough, whether it had Shift.
    pub fn due_enter(&self) -> Option<bool> {
        let is_here = || (self.lists[0].1.iter()).any(|it| it.matches(self.sought().1, true));
        (self.early_enter).filter(|_| !self.listing[0] && (!self.listing[1] || is_here()))
    }

    /// The tool that the first word names, and the words that name a pod.
    fn sought(&self) -> (Option<Verb>, &str) {
        let (first, rest) = self.typed.split_once(' ').unwrap_or((&self.typed, ""));
        // A pod's copy is made on the Debug page.
        let first = if first == "copy" { "debug" } else { first };
        let for_many = WORKLOAD_TOOLS.iter().find(|it| it.0 == first);
        let for_one = (POD_TOOLS.into_iter()).find(|it| it.1.eq_ignore_ascii_case(first));
        let verb = for_one.or(for_many.map(|it| (it.1, it.2)));
        (verb, verb.map_or(&self.typed, |_| rest.trim()))
    }

    fn next_page(&mut self, job: Job) -> Vec<ToolEffect> {
        let request = self.lists[job.0 as usize].0.request();
        self.listing[job.0 as usize] = request.is_some();
        Vec::from_iter(request.map(|it| ToolEffect::Start(job, Work::Request(it))))
    }

    /// The pods that fit: those of that very name, those with the words in their name, and
    /// then the rest. Among each, those in `namespace` come first.
    fn matching(&self, sought: &str, namespace: &str) -> Vec<&PodSummary> {
        // A sort would add kilobytes to the wasm.
        let mut ranks: [Vec<&PodSummary>; 6] = Default::default();
        let all = (self.everywhere.0.as_ref()).map_or(&self.lists[1].1, |(_, pods)| pods);
        let others = all.iter().filter(|it| it.namespace != self.namespace);
        for pod in (self.lists[0].1.iter().chain(others)).filter(|it| it.matches(sought, true)) {
            let is_named = (sought.split_whitespace()).all(|word| pod.place().contains(word));
            let rank = usize::from(pod.name != sought) + usize::from(!is_named);
            ranks[2 * rank + usize::from(pod.namespace != namespace)].push(pod);
        }
        ranks.concat()
    }
}

/// How a line says that it opens `container`, and not the default one.
fn within(container: Option<&str>) -> String {
    container.map_or(String::new(), |it| format!("container {it} · "))
}

fn pod_entry(
    scope: &Scope,
    verb: Option<Verb>,
    target: Target,
    windows: bool,
    detail: &str,
) -> PaletteEntry {
    let mut entry = PaletteEntry::shell(target.clone(), windows, detail);
    entry.detail += &scope.cluster_mark;
    if let Some((tool, title)) = verb {
        entry.detail = format!("{title} · {}", entry.detail);
        entry.deed = Deed::Send(open_tool(tool, target));
    }
    entry
}

/// A line for each workload among `pods`. A command runs on only those of its pods that were found.
fn workload_entries(
    scope: &Scope,
    (tool, title): Verb,
    sought: &str,
    pods: &[&PodSummary],
) -> Vec<PaletteEntry> {
    let mut groups: Vec<Vec<&PodSummary>> = Vec::new();
    for &pod in pods
        .iter()
        .filter(|it| tool == "run" || it.workload.is_some())
    {
        let is_sibling = |it: &PodSummary| {
            pod.workload.is_some()
                && (&it.namespace, &it.workload) == (&pod.namespace, &pod.workload)
        };
        match groups.iter().position(|group| is_sibling(group[0])) {
            Some(place) => groups[place].push(pod),
            None if groups.len() < MAX_FOUND => groups.push(vec![pod]),
            None => {}
        }
    }
    let entry = |group: Vec<&PodSummary>| {
        let first = group[0];
        let (kind, name) = (first.workload.clone()).unwrap_or(("Pod".into(), first.name.clone()));
        let label = format!("{}/{name}", first.namespace);
        let (arguments, detail) = if tool == "run" {
            let names = group.iter().map(|it| it.name.clone());
            (names.collect(), words::count(group.len(), "pod"))
        } else {
            let container = first.container_meant(sought);
            let workload = [kind.to_ascii_lowercase(), name].into_iter();
            (
                workload.chain(container.map(Into::into)).collect(),
                within(container) + &kind,
            )
        };
        let page = ToolRoute {
            arguments,
            ..ToolRoute::of(tool, first.target(&scope.cluster, None))
        };
        let detail = format!("{title} · {detail}{}", scope.cluster_mark);
        PaletteEntry::new(&label, &detail, Message::Go(Route::Tool(page)))
    };
    groups.into_iter().map(entry).collect()
}

fn open_tool(tool: &str, target: Target) -> Message {
    Message::Go(Route::Tool(ToolRoute::of(tool, target)))
}

impl Tool for Palette {
    type Input = Input;

    fn update(&mut self, message: ToolMessage<Input>) -> Vec<ToolEffect> {
        match message {
            ToolMessage::Opened => return self.next_page(HERE),
            ToolMessage::Replied(job, reply) => {
                let (pages, pods) = &mut self.lists[job.0 as usize];
                let page = pages.pods(reply.body);
                let is_whole = page
                    .map(|page| pods.extend(page))
                    .map(|()| pages.request().is_none());
                self.listing[job.0 as usize] = false;
                match is_whole {
                    Ok(false) => return self.next_page(job),
                    Ok(true) if job == ALL => {
                        self.everywhere.0 = Some((self.opened, Rc::new(std::mem::take(pods))));
                    }
                    _ => {}
                }
            }
            ToolMessage::Input(Input::Typed(text)) => {
                (self.typed, self.selected) = (text.trim().to_ascii_lowercase(), 0);
                self.early_enter = None;
                let is_lacking = self.matching(self.sought().1, &self.namespace).is_empty();
                let kept = if is_lacking { KEPT.1 } else { KEPT.0 };
                if self.age.take_if(|age| *age >= kept).is_some() {
                    return self.next_page(ALL);
                }
            }
            ToolMessage::Input(Input::Select(place)) => {
                (self.selected, self.early_enter) = (place, None)
            }
            ToolMessage::Input(Input::EarlyEnter(with_shift)) => {
                self.early_enter = Some(with_shift)
            }
            ToolMessage::Input(Input::Buttons(buttons)) => self.buttons = buttons,
            _ => {}
        }
        Vec::new()
    }
}
