//! What is on show in the current tab, and what can be done there.

use porthole_protocol::target::{Target, is_name};

use super::Console;
use crate::keys::{COMMANDS, Command, is_pod_tool};
use crate::pane::{Pane, PaneId};
use crate::workspace::{Area, Tab, Tile};

impl Console {
    /// The tab that is on show, unless a page is.
    pub fn shown_tab(&self) -> Option<&Tab> {
        (self.workspace.tab()).filter(|_| self.pane().is_some() || self.tool().is_some())
    }

    /// Where a tile is, if it is on show.
    pub fn area_of(&self, tile: &Tile) -> Option<Area> {
        let tab = self.shown_tab().filter(|tab| tab.layout.holds(tile))?;
        tab.plan().area_of(tile)
    }

    /// The container that the current terminal or tool is about.
    pub fn subject(&self) -> Option<Target> {
        let shell = (self.pane()).filter(|it| it.has_tools());
        let tool = self.tool().filter(|page| is_pod_tool(&page.tool));
        let target = (shell.map(|it| it.spec.target.clone())).or(tool.map(|it| it.target()));
        target.filter(|it| self.gateway && is_name(&it.pod))
    }

    /// The user's own running shells that are on show.
    pub(crate) fn able_to_listen(&self) -> Vec<PaneId> {
        let is_shown = |it: &Pane| self.area_of(&Tile::Shell(it.id)).is_some();
        (self.workspace).ids(&|it| it.takes_input() && !it.is_guest() && is_shown(it))
    }

    /// The other shells that get what is typed in this one.
    pub fn listening_to(&self, id: PaneId) -> Vec<PaneId> {
        let all = &self.workspace.listening;
        (all.iter()
            .copied()
            .filter(|other| *other != id && all.contains(&id)))
        .collect()
    }

    pub fn allows(&self, command: Command) -> bool {
        let (pane, tab) = (self.pane(), self.shown_tab());
        match command {
            Command::Find | Command::ControlW | Command::SaveScrollback => pane.is_some(),
            Command::Answer => pane.is_some_and(|it| {
                !it.is_running() || it.is_offering() || self.prompt_of(it).is_some()
            }),
            Command::Share => pane.is_some_and(Pane::owns_session),
            Command::Keyboard => pane.and_then(Pane::keyboard_choice).is_some(),
            _ if self.is_bare() => false,
            Command::Pods | Command::Next | Command::Previous => true,
            Command::Palette => self.account().is_some(),
            Command::Shells => !self.shells.lists.is_empty(),
            Command::Name | Command::Detach => pane.is_some_and(Pane::owns_session),
            Command::Beside | Command::Close => tab.is_some(),
            Command::SplitRight | Command::SplitDown => {
                pane.is_some_and(|it| !it.awaits_copy()) || self.subject().is_some()
            }
            Command::ToolBeside(tool) if self.tool().is_some_and(|it| it.tool == tool) => false,
            Command::ToolBeside(_) | Command::Replicas => self.subject().is_some(),
            Command::Zoom | Command::OwnTab => tab.is_some_and(Tab::is_split),
            Command::Resize { .. } => tab.is_some_and(|it| it.is_split() && !it.is_zoomed),
            Command::TypeTogether => self.able_to_listen().len() > 1,
        }
    }

    /// The rows of [`COMMANDS`] that can be carried out now.
    pub fn commands(&self) -> Vec<(Command, &'static str, &'static str)> {
        COMMANDS
            .into_iter()
            .filter(|it| self.allows(it.0))
            .collect()
    }
}
