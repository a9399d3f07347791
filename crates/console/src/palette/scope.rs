//! What the palette offers besides pods: the open terminals and tools, and the commands that apply.

use porthole_protocol::target::Target;

use super::{PaletteEntry, label, open_tool};
use crate::keys::{self, Command, POD_TOOLS};
use crate::message::{Message, PaneMessage, ShellsMessage, SignInMessage};
use crate::pane::{PaneId, Spec};
use crate::route::{ALL_NAMESPACES, Route, ToolRoute};
use crate::shells::ShellRow;
use crate::state::{Console, Overlay};

/// What the palette offers of the console's state.
#[derive(Default, PartialEq)]
pub struct Scope {
    pub cluster: String,
    pub namespace: String,
    pub(super) commands: Vec<(Command, &'static str, &'static str)>,
    /// The tools that are open.
    pub(super) tools: Vec<ToolRoute>,
    /// Whether the choice opens next to the current tile.
    pub is_beside: bool,
    pub(super) has_clusters: bool,
    pub(super) is_recorded: bool,
    pub(super) can_sign_out: bool,
    /// Whether there is a list of shells, which direct mode lacks.
    pub(super) has_list: bool,
    pub(super) panes: Vec<(PaneId, String)>,
    /// The shells that no pane here shows.
    pub(super) shells: Vec<ShellRow>,
    pub(super) has_owners: bool,
    /// The container that is on show, in a terminal or a tool.
    pub(super) subject: Option<Target>,
    /// What follows each pod's name, where several clusters are open.
    pub(super) cluster_mark: String,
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

/// The open terminals, and the commands that apply.
pub(super) fn commands(scope: &Scope) -> Vec<PaletteEntry> {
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

fn named(name: &Option<String>, place: &str) -> String {
    name.as_ref()
        .map_or(place.into(), |it| format!("{it} · {place}"))
}
