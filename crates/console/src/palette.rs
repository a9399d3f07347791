//! The command palette: any pod, open terminal or command, by typing.

use porthole_protocol::target::{Target, is_name};

use crate::keys::{Command, SHORTCUTS};
use crate::message::{Message, PaneMessage, ShellsMessage};
use crate::pane::{Pane, PaneId, Spec};
use crate::shells::ShellRow;
use crate::state::{Console, Overlay};
use crate::tools::pods::{Pages, PodSummary};
use crate::tools::{Job, Tool, ToolEffect, ToolMessage, Work};

const MAX_PODS: usize = 40;

/// What the palette offers of the console's state.
#[derive(Default, PartialEq)]
pub struct Scope {
    pub cluster: String,
    pub namespace: String,
    /// The pane that had the keyboard.
    pub current: Option<PaneId>,
    /// Whether that has a shell to name.
    can_name: bool,
    /// Whether there is a list of shells, which direct mode lacks.
    has_list: bool,
    panes: Vec<(PaneId, String)>,
    /// The shells that no pane here shows.
    shells: Vec<ShellRow>,
    has_owners: bool,
}

impl Scope {
    pub fn of(console: &Console) -> Self {
        let (panes, account) = (console.workspace.panes(), console.account());
        let scope = account.map(|account| Self {
            cluster: account.cluster.name.clone(),
            namespace: console.namespace(account),
            current: console.pane().map(|pane| pane.id),
            can_name: console.pane().is_some_and(Pane::owns_session),
            has_list: console.gateway,
            panes: (panes.map(|it| (it.id, named(&it.spec.name, &label(&it.spec.target)))))
                .collect(),
            shells: console.shells_elsewhere(),
            has_owners: console.has_owners(),
        });
        scope.unwrap_or_default()
    }
}

/// One line of the palette.
pub struct PaletteEntry {
    pub label: String,
    pub detail: String,
    pub message: Message,
}

impl PaletteEntry {
    fn new(label: &str, detail: &str, message: Message) -> Self {
        Self {
            label: label.into(),
            detail: detail.into(),
            message,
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
}

/// It finds the pods of every namespace or, for a user who may not list those, of one.
#[derive(Default)]
pub struct Palette {
    /// The place of the entry that Enter takes.
    pub selected: usize,
    typed: String,
    pods: Vec<PodSummary>,
    pages: Pages,
    /// The namespace to list if all cannot be.
    fallback: Option<String>,
}

impl Palette {
    /// Nothing can be listed without a `gateway`.
    pub fn new(gateway: bool, namespace: &str) -> Self {
        let listing = gateway.then(|| Self {
            pages: Pages::of_pods(None, ""),
            fallback: Some(namespace.into()),
            ..Self::default()
        });
        listing.unwrap_or_default()
    }

    pub fn entries(&self, scope: &Scope) -> Vec<PaletteEntry> {
        let mut entries = commands(scope);
        entries.retain(|entry| {
            let label = entry.label.to_ascii_lowercase();
            (self.typed.split_whitespace()).all(|word| label.contains(word))
        });
        let found = self.matching(&scope.namespace);
        entries.extend(found.iter().take(MAX_PODS).map(|pod| {
            PaletteEntry::shell(pod.target(&scope.cluster, None), pod.windows, &pod.status)
        }));
        let (namespace, pod) =
            (self.typed.split_once('/')).unwrap_or((&scope.namespace, &self.typed));
        if found.is_empty() && is_name(namespace) && is_name(pod) {
            let target = Target {
                cluster: scope.cluster.clone(),
                namespace: namespace.into(),
                pod: pod.into(),
                container: None,
            };
            entries.push(PaletteEntry::shell(target, false, "Open by name"));
        }
        entries
    }

    fn next_page(&self) -> Vec<ToolEffect> {
        let start = |request| ToolEffect::Start(Job(0), Work::Request(request));
        Vec::from_iter(self.pages.request().map(start))
    }

    /// The pods that fit: those of that very name first, then those in `namespace`.
    fn matching(&self, namespace: &str) -> Vec<&PodSummary> {
        // A sort would add kilobytes to the wasm.
        let mut ranks: [Vec<&PodSummary>; 4] = Default::default();
        for pod in self.pods.iter().filter(|it| it.matches(&self.typed, true)) {
            let elsewhere = usize::from(pod.namespace != namespace);
            ranks[2 * usize::from(pod.name != self.typed) + elsewhere].push(pod);
        }
        ranks.concat()
    }
}

/// The open terminals, and the commands that apply.
fn commands(scope: &Scope) -> Vec<PaletteEntry> {
    let mut entries = Vec::new();
    for (id, label) in &scope.panes {
        let show = Message::Pane(*id, PaneMessage::Show);
        entries.push(PaletteEntry::new(label, "Open terminal", show));
    }
    for shell in &scope.shells {
        let open = Message::Shells(ShellsMessage::Open(shell.account, shell.id.clone()));
        entries.push(PaletteEntry::new(
            &named(&shell.name, &shell.place),
            &shell.state,
            open,
        ));
    }
    for (command, key, name) in SHORTCUTS {
        let applies = match command {
            Command::Palette => false,
            Command::Pods => true,
            Command::Shells => scope.has_list,
            _ => scope.current.is_some(),
        };
        if applies {
            let keys = format!("Ctrl+Shift+{key}");
            entries.push(PaletteEntry::new(name, &keys, Message::Run(command)));
        }
    }
    if let Some(id) = scope.current.filter(|_| scope.can_name) {
        let name = Message::Pane(id, PaneMessage::StartNaming);
        entries.push(PaletteEntry::new("Name this shell", "", name));
    }
    if scope.has_owners {
        let open = Message::SetOverlay(Some(Overlay::Handover));
        entries.push(PaletteEntry::new("Use another machine", "", open));
    }
    let settings = Message::SetOverlay(Some(Overlay::Settings));
    entries.push(PaletteEntry::new("Settings", "", settings));
    entries
}

impl Tool for Palette {
    type Input = Input;

    fn update(&mut self, message: ToolMessage<Input>) -> Vec<ToolEffect> {
        match message {
            ToolMessage::Opened => return self.next_page(),
            ToolMessage::Replied(_, reply) => {
                match reply.body.and_then(|body| self.pages.pods(&body)) {
                    Ok(pods) => self.pods.extend(pods),
                    Err(_) => {
                        let Some(namespace) = self.fallback.take() else {
                            return Vec::new();
                        };
                        (self.pods, self.pages) =
                            (Vec::new(), Pages::of_pods(Some(&namespace), ""));
                    }
                }
                return self.next_page();
            }
            ToolMessage::Input(Input::Typed(text)) => {
                (self.typed, self.selected) = (text.trim().to_ascii_lowercase(), 0);
            }
            ToolMessage::Input(Input::Select(place)) => self.selected = place,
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

    #[test]
    fn the_very_name_comes_first_and_then_this_namespace() {
        let rows = ["a/web-1", "a/web", "here/db", "here/web-2", "here/web"].map(|place| {
            let (namespace, name) = place.split_once('/').unwrap();
            json!({"cells": [], "object": {"metadata": {"namespace": namespace, "name": name}}})
        });
        let mut palette = Harness::open(Palette::new(true, "here"));
        palette.answer(Job(0), json!({"rows": rows}));
        assert_eq!(
            labels(&mut palette, "web"),
            ["here/web", "a/web", "here/web-2", "a/web-1"]
        );
    }

    #[test]
    fn someone_who_may_list_nothing_can_still_name_a_pod() {
        let mut palette = Harness::open(Palette::new(true, "here"));
        palette.fail(Job(0), refused(403));
        assert!(palette.request(Job(0)).path.contains("/namespaces/here/"));
        palette.fail(Job(0), refused(403));
        assert!(palette.jobs.is_empty());
        assert_eq!(labels(&mut palette, " Sett"), ["Settings", "here/sett"]);
        assert_eq!(labels(&mut palette, "shop/db"), ["shop/db"]);
    }
}
