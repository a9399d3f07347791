//! The command palette: any pod, open terminal or command, by typing.

use std::rc::Rc;

use porthole_protocol::target::{Target, is_name};

use crate::keys::{self, Command, POD_TOOLS};
use crate::message::{Message, PaneMessage, ShellsMessage, SignInMessage};
use crate::pane::{PaneId, Spec};
use crate::route::{ALL_NAMESPACES, Route, ToolRoute};
use crate::shells::ShellRow;
use crate::state::{Console, Overlay};
use crate::tools::pods::{Pages, PodSummary};
use crate::tools::{Job, Tool, ToolEffect, ToolMessage, Work};

const HERE: Job = Job(0);
const ALL: Job = Job(1);
/// The most pods, and the most buttons, that are listed.
const MAX_FOUND: usize = 40;
/// How many seconds a list of every namespace's pods is good for, and how many if it lacks what is typed.
const KEPT: (i64, i64) = (120, 5);

/// What the palette offers of the console's state.
#[derive(Default, PartialEq)]
pub struct Scope {
    pub cluster: String,
    pub namespace: String,
    commands: Vec<(Command, &'static str, &'static str)>,
    /// The tools that are open.
    tools: Vec<ToolRoute>,
    /// Whether the choice opens next to the current tile.
    pub is_beside: bool,
    has_clusters: bool,
    is_recorded: bool,
    can_sign_out: bool,
    /// Whether there is a list of shells, which direct mode lacks.
    has_list: bool,
    panes: Vec<(PaneId, String)>,
    /// The shells that no pane here shows.
    shells: Vec<ShellRow>,
    has_owners: bool,
    /// The container that is on show, in a terminal or a tool.
    subject: Option<Target>,
    /// What follows each pod's name, where several clusters are open.
    cluster_mark: String,
}

impl Scope {
    pub fn of(console: &Console) -> Self {
        let (panes, account) = (console.workspace.panes(), console.account());
        let mark = |cluster: &str| {
            let named = console
                .cluster_named(cluster)
                .filter(|_| console.accounts.len() > 1);
            named.map_or(String::new(), |it| format!(" · {}", it.title()))
        };
        let pane_label =
            |Spec { name, target, .. }: &Spec| named(name, &label(target)) + &mark(&target.cluster);
        let scope = account.map(|account| Self {
            cluster: account.cluster.name.clone(),
            namespace: console.namespace(account),
            commands: console.commands(),
            tools: console.tools.clone(),
            is_beside: console.overlay == Some(Overlay::PaletteBeside),
            is_recorded: account.cluster.recorded,
            has_clusters: console.clusters.len() > 1,
            can_sign_out: console.element.is_none(),
            has_list: console.gateway,
            panes: panes.map(|it| (it.id, pane_label(&it.spec))).collect(),
            subject: console.subject(),
            cluster_mark: mark(&account.cluster.name),
            shells: console.shells_elsewhere(),
            has_owners: console.has_owners(),
        });
        scope.unwrap_or_default()
    }
}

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
}

impl PaletteEntry {
    fn new(label: &str, detail: &str, message: Message) -> Self {
        Self {
            label: label.into(),
            detail: detail.into(),
            deed: Deed::Send(message),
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

fn named(name: &Option<String>, place: &str) -> String {
    name.as_ref()
        .map_or(place.into(), |it| format!("{it} · {place}"))
}

pub enum Input {
    Typed(String),
    Select(usize),
    Buttons(Vec<Button>),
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
        let fits = |label: &str| {
            let label = label.to_ascii_lowercase();
            (self.typed.split_whitespace()).all(|word| label.contains(word))
        };
        let mut entries = commands(scope);
        entries.retain(|entry| fits(&entry.label));
        // A row's button is asked for by its verb, as in "rename conf", or it would bury the pods.
        let verb = self.typed.split(' ').next().unwrap_or_default();
        let is_asked_for = |it: &&Button| {
            let has_verb =
                (it.label.split(' ').next()).is_some_and(|it| it.eq_ignore_ascii_case(verb));
            !scope.is_beside && (has_verb || !it.is_in_row) && fits(&it.label)
        };
        let buttons = self.buttons.iter().filter(is_asked_for).take(MAX_FOUND);
        entries.extend(buttons.map(PaletteEntry::button));
        let (tool, sought) = self.sought();
        let found = self.matching(&scope.namespace);
        let entry = |target: Target, windows, detail: &str| {
            let mut entry = PaletteEntry::shell(target.clone(), windows, detail);
            entry.detail += &scope.cluster_mark;
            if let Some((tool, title)) = tool {
                entry.detail = format!("{title} · {}", entry.detail);
                entry.deed = Deed::Send(open_tool(tool, target));
            }
            entry
        };
        let pods = found.iter().take(MAX_FOUND);
        entries
            .extend(pods.map(|it| entry(it.target(&scope.cluster, None), it.windows, &it.status)));
        let (namespace, pod) = (sought.split_once('/')).unwrap_or((&scope.namespace, sought));
        if found.is_empty() && is_name(namespace) && is_name(pod) {
            let target = Target {
                cluster: scope.cluster.clone(),
                namespace: namespace.into(),
                pod: pod.into(),
                container: None,
            };
            entries.push(entry(target, false, "Open by name"));
        }
        entries
    }

    /// The tool that the first word names, and the words that name a pod.
    fn sought(&self) -> (Option<(&'static str, &'static str)>, &str) {
        let (first, rest) = self.typed.split_once(' ').unwrap_or_default();
        let tool = (POD_TOOLS.into_iter()).find(|it| it.1.eq_ignore_ascii_case(first));
        (tool, tool.map_or(&self.typed, |_| rest.trim()))
    }

    fn next_page(&self, job: Job) -> Vec<ToolEffect> {
        let start = |request| ToolEffect::Start(job, Work::Request(request));
        Vec::from_iter(self.lists[job.0 as usize].0.request().map(start))
    }

    /// The pods that fit: those of that very name first, then those in `namespace`.
    fn matching(&self, namespace: &str) -> Vec<&PodSummary> {
        // A sort would add kilobytes to the wasm.
        let sought = self.sought().1;
        let mut ranks: [Vec<&PodSummary>; 4] = Default::default();
        let all = (self.everywhere.0.as_ref()).map_or(&self.lists[1].1, |(_, pods)| pods);
        let others = all.iter().filter(|it| it.namespace != self.namespace);
        for pod in (self.lists[0].1.iter().chain(others)).filter(|it| it.matches(sought, true)) {
            let elsewhere = usize::from(pod.namespace != namespace);
            ranks[2 * usize::from(pod.name != sought) + elsewhere].push(pod);
        }
        ranks.concat()
    }
}

fn open_tool(tool: &str, target: Target) -> Message {
    Message::Go(Route::Tool(ToolRoute::of(tool, target)))
}

/// The open terminals, and the commands that apply.
fn commands(scope: &Scope) -> Vec<PaletteEntry> {
    let mut entries = Vec::new();
    for (id, label) in &scope.panes {
        let show = Message::Pane(*id, PaneMessage::Show);
        entries.push(PaletteEntry::new(label, "Open terminal", show));
    }
    for page in &scope.tools {
        let name = format!("{} {}", page.tool, label(&page.target()));
        entries.push(PaletteEntry::new(
            &name,
            "Open tab",
            Message::Go(Route::Tool(page.clone())),
        ));
    }
    for shell in &scope.shells {
        let open = Message::Shells(ShellsMessage::Open(shell.account, shell.id.clone()));
        entries.push(PaletteEntry::new(
            &named(&shell.name, &shell.place),
            &shell.state,
            open,
        ));
    }
    for (command, key, name) in &scope.commands {
        if *command != Command::Palette && !scope.is_beside {
            entries.push(PaletteEntry::new(
                name,
                &keys::label(key),
                Message::Run(*command),
            ));
        }
    }
    if let Some(target) = &scope.subject {
        for (tool, title) in POD_TOOLS {
            let (name, open) = (
                format!("{title} of this pod"),
                open_tool(tool, target.clone()),
            );
            entries.push(PaletteEntry::new(&name, "", open));
        }
    }
    if scope.is_beside {
        return entries;
    }
    if scope.has_list {
        let all = Message::Go(Route::pods(&scope.cluster, ALL_NAMESPACES));
        entries.push(PaletteEntry::new("All namespaces", "", all));
    }
    if scope.has_owners {
        let open = Message::SetOverlay(Some(Overlay::Handover));
        entries.push(PaletteEntry::new("Use another machine", "", open));
    }
    let pages = [
        ("sessions", "Open now", scope.has_list),
        ("recordings", "Recordings", scope.is_recorded),
    ];
    for (tool, title, _) in pages.into_iter().filter(|it| it.2) {
        let page = ToolRoute {
            cluster: scope.cluster.clone(),
            tool: tool.into(),
            namespace: scope.namespace.clone(),
            arguments: Vec::new(),
        };
        entries.push(PaletteEntry::new(title, "", Message::Go(Route::Tool(page))));
    }
    if scope.has_clusters {
        let open = Message::SetOverlay(Some(Overlay::Clusters));
        entries.push(PaletteEntry::new("All clusters", "", open));
    }
    let (cluster, namespace) = (scope.cluster.clone(), Some(scope.namespace.clone()));
    let renew = Message::SignIn(cluster.clone(), SignInMessage::Renew);
    entries.push(PaletteEntry::new("Give a new token", "", renew));
    let access = Message::Go(Route::Access { cluster, namespace });
    entries.push(PaletteEntry::new(
        "Access: what you may do here",
        "",
        access,
    ));
    if scope.can_sign_out {
        entries.push(PaletteEntry::new("Sign out", "", Message::SignOut));
    }
    let settings = Message::SetOverlay(Some(Overlay::Settings));
    entries.push(PaletteEntry::new("Settings", "", settings));
    entries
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
                let is_lacking = self.matching(&self.namespace).is_empty();
                let kept = if is_lacking { KEPT.1 } else { KEPT.0 };
                if self.age.take_if(|age| *age >= kept).is_some() {
                    return self.next_page(ALL);
                }
            }
            ToolMessage::Input(Input::Select(place)) => self.selected = place,
            ToolMessage::Input(Input::Buttons(buttons)) => self.buttons = buttons,
            _ => {}
        }
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tools::testing::{Harness, refused};

    fn labels(palette: &mut Harness<Palette>, typed: &str) -> Vec<String> {
        let scope = Scope {
            namespace: "here".into(),
            ..Scope::default()
        };
        palette.input(Input::Typed(typed.into()));
        let entries = palette.tool.entries(&scope);
        entries.into_iter().map(|entry| entry.label).collect()
    }

    fn open(everywhere: Everywhere, now: i64) -> Harness<Palette> {
        Harness::open(Palette::new(true, "here", &[], everywhere, now))
    }

    fn table(places: &[&str]) -> serde_json::Value {
        let row = |place: &&str| {
            let (namespace, name) = place.split_once('/').unwrap();
            json!({"cells": [], "object": {"metadata": {"namespace": namespace, "name": name}}})
        };
        json!({"rows": Vec::from_iter(places.iter().map(row))})
    }

    #[test]
    fn the_very_name_comes_first_and_then_this_namespace() {
        let mut palette = open(Everywhere::default(), 0);
        palette.answer(HERE, table(&["here/db", "here/web-2", "here/web"]));
        labels(&mut palette, "w");
        palette.answer(ALL, table(&["a/web-1", "a/web", "here/web"]));
        assert_eq!(
            labels(&mut palette, "web"),
            ["here/web", "a/web", "here/web-2", "a/web-1"]
        );
    }

    #[test]
    fn the_whole_cluster_is_listed_only_for_a_search_and_only_now_and_then() {
        let mut first = open(Everywhere::default(), 0);
        assert_eq!(first.jobs.len(), 1);
        labels(&mut first, "w");
        first.answer(ALL, table(&["a/web"]));
        for (now, lists) in [(KEPT.0 - 1, 1), (KEPT.0, 2)] {
            let mut next = open(first.tool.everywhere.clone(), now);
            assert_eq!(labels(&mut next, "web"), ["a/web"]);
            assert_eq!(next.jobs.len(), lists);
            labels(&mut next, "just-made");
            assert_eq!(next.jobs.len(), 2);
        }
    }

    #[test]
    fn a_tools_name_before_a_pod_opens_that_tool_even_in_a_namespace_only_known() {
        let known = ["shop".to_owned()];
        let palette = Palette::new(true, "here", &known, Everywhere::default(), 0);
        let mut palette = Harness::open(palette);
        labels(&mut palette, "Logs we");
        palette.fail(ALL, refused(403));
        palette.answer(ALL, table(&["shop/web"]));
        let scope = Scope {
            cluster: "c".into(),
            ..Scope::default()
        };
        let entry = palette.tool.entries(&scope).remove(0);
        assert!(
            matches!(entry.deed, Deed::Send(Message::Go(it)) if it.href() == "#/c/!logs/shop/web")
        );
    }

    #[test]
    fn the_pages_buttons_are_listed_and_those_of_rows_only_by_their_verb() {
        let mut palette = open(Everywhere::default(), 0);
        palette.answer(HERE, table(&["here/web"]));
        let button = |label: &str, is_in_row| Button {
            label: label.into(),
            is_on: None,
            is_in_row,
        };
        palette.input(Input::Buttons(vec![
            button("Upload…", false),
            button("Delete web.xml", true),
        ]));
        assert!(labels(&mut palette, "").contains(&"Upload…".into()));
        assert_eq!(labels(&mut palette, "web"), ["here/web"]);
        assert_eq!(labels(&mut palette, "delete web"), ["Delete web.xml"]);
    }

    #[test]
    fn someone_who_may_list_nothing_can_still_name_a_pod() {
        let mut palette = open(Everywhere::default(), 0);
        assert!(palette.request(HERE).path.contains("/namespaces/here/"));
        palette.fail(HERE, refused(403));
        assert_eq!(labels(&mut palette, " Sett"), ["Settings", "here/sett"]);
        palette.fail(ALL, refused(403));
        assert_eq!(labels(&mut palette, "shop/db"), ["shop/db"]);
        assert!(palette.jobs.is_empty());
    }
}
