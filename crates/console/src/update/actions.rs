//! Carrying out a shortcut, or a line of the menu or the palette.

use crate::effect::TerminalEffect;
use crate::keys::Command;
use crate::message::PaneMessage;
use crate::route::{Route, ToolRoute};
use crate::state::{Console, Overlay};
use crate::workspace::{Layout, STEP, Tile};

impl Console {
    pub(super) fn run(&mut self, command: Command) {
        if self.shells.asked().is_none() && self.allows(command) {
            self.carry_out(command);
        }
    }

    /// The button that was pressed in `tile` has the keyboard, which goes back unless it is wanted elsewhere.
    pub(super) fn run_at(&mut self, tile: &Tile, command: Command) {
        self.select_tile(tile);
        self.run(command);
        let stays = self.shown_tab().is_some_and(|tab| tab.current == *tile);
        if stays && matches!(command, Command::Zoom | Command::SaveScrollback) {
            self.show_tile(tile);
        }
    }

    fn carry_out(&mut self, command: Command) -> Option<()> {
        let pane = self.pane().map(|pane| pane.id);
        match command {
            Command::Palette => self.set_overlay(Some(Overlay::Palette)),
            Command::Beside => self.set_overlay(Some(Overlay::PaletteBeside)),
            Command::Shells => self.set_overlay(Some(Overlay::Shells)),
            Command::Pods => self.go(self.pods_route()),
            Command::Next => self.step(1),
            Command::Previous => self.step(-1),
            Command::SplitRight => self.split(false),
            Command::SplitDown => self.split(true),
            Command::ToolBeside(tool) => self.open_tool_beside(tool)?,
            Command::Replicas => {
                let mut page = ToolRoute::of("replicas", self.subject()?);
                page.arguments.insert(0, "pod".into());
                self.go(Route::Tool(page));
            }
            Command::Zoom => {
                // Nothing is typed into a shell that cannot be seen.
                self.workspace.listening.clear();
                self.workspace.tab_mut()?.is_zoomed ^= true;
            }
            Command::Resize { stacked, forwards } => {
                let by = if forwards { 1 } else { -1 } * STEP as i32;
                self.workspace.tab_mut()?.nudge(stacked, by)?;
            }
            Command::OwnTab => {
                let tile = self.workspace.tab()?.current.clone();
                self.workspace.gather(&Layout::Tile(tile));
            }
            Command::TypeTogether => self.toggle_listening(),
            Command::Close => match pane {
                Some(id) => self.handle_pane(id, PaneMessage::Close),
                None => self.close_tool(&self.tool()?.clone()),
            },
            Command::Find => self.workspace.pane_mut(pane?)?.finding = true,
            Command::Name => self.handle_pane(pane?, PaneMessage::StartNaming),
            Command::Share => self.handle_pane(pane?, PaneMessage::ShowSharing(true)),
            Command::Keyboard => drop(self.move_keyboard(pane?, None)),
            Command::Detach => self.detach(pane?),
            Command::SaveScrollback => {
                let name = format!("{}-{}.txt", self.pane()?.spec.target.pod, self.now);
                self.tell_terminal(pane?, TerminalEffect::SaveScrollback(name));
            }
            Command::Answer => self.tell_terminal(pane?, TerminalEffect::FocusQuestion),
            Command::ControlW => self.tell_terminal(pane?, TerminalEffect::Type("\x17")),
        }
        Some(())
    }
}
