//! Choosing, arranging and closing the tiles of a tab.

use porthole_protocol::launch::Program;

use crate::effect::{Effect, History, TerminalEffect};
use crate::message::Message;
use crate::pane::{Pane, Spec};
use crate::route::{Query, Route, ToolRoute};
use crate::shells::Subject;
use crate::state::{Cause, Console};
use crate::workspace::{Layout, MAX_TILES, Tab, Tile};

impl Console {
    /// Keeps the tabs in step with the open tools and the address.
    pub(super) fn arrange(&mut self) {
        self.workspace.align(&self.tools);
        if let Some(page) = self.tool() {
            self.workspace.select(&Tile::Tool(page.clone()));
        }
        // One that has ended must not listen again when it is restarted.
        let listening = &self.workspace.listening;
        let left = (self.workspace).ids(&|it| listening.contains(&it.id) && it.takes_input());
        self.workspace.listening = if left.len() > 1 { left } else { Vec::new() };
    }

    /// Puts a tile on show, with the keyboard.
    pub(super) fn show_tile(&mut self, tile: &Tile) {
        self.select_tile(tile);
        if let Tile::Shell(id) = tile {
            self.tell_terminal(*id, TerminalEffect::FocusIfAllowed);
        }
    }

    /// Makes a tile the current one.
    pub(super) fn select_tile(&mut self, tile: &Tile) {
        let route = match (tile, self.workspace.pane_in(tile)) {
            (Tile::Tool(page), _) if self.tools.contains(page) => Route::Tool(page.clone()),
            (_, Some(pane)) => pane.spec.route(),
            _ => return,
        };
        // Going back leads to the pod list, not through every terminal and tile.
        let stays = (self.route.is_terminal() && route.is_terminal())
            || self.shown_tab().is_some_and(|tab| tab.layout.holds(tile));
        self.workspace.select(tile);
        let history = if stays {
            History::Replace
        } else {
            History::Push
        };
        self.set_address(route.href(), history);
        self.route = route;
    }

    /// A tile has the keyboard or the pointer.
    pub(super) fn tile_focused(&mut self, tile: &Tile) {
        if (self.shown_tab()).is_some_and(|tab| tab.current != *tile && tab.layout.holds(tile)) {
            self.select_tile(tile);
        }
    }

    pub(super) fn step(&mut self, by: isize) {
        let (tiles, current) = (
            self.workspace.tiles(),
            self.workspace.tab().map(|it| &it.current),
        );
        if let Some(place) = tiles.iter().position(|it| Some(it) == current) {
            let by = if self.shown_tab().is_some() { by } else { 0 };
            self.show_tile(&tiles[(place as isize + by).rem_euclid(tiles.len() as isize) as usize]);
        }
    }

    /// Acts on `message`, and moves whatever that shows next to the tile that was current.
    pub(super) fn open_beside(&mut self, message: Message, stacked: Option<bool>) {
        let Some(tab) = self.shown_tab() else {
            return self.handle(message);
        };
        if tab.tiles().len() >= MAX_TILES {
            let words = format!("A tab holds at most {MAX_TILES} panes.");
            return self.notify_while(Cause::FullTab, words);
        }
        let beside = tab.current.clone();
        self.handle(message);
        self.arrange();
        if let Some(tile) = self.shown_tab().map(|tab| tab.current.clone()) {
            self.workspace.put_beside(&tile, &beside, stacked);
        }
    }

    /// Opens a shell beside the current tile, in the same place.
    pub(super) fn split(&mut self, stacked: bool) {
        let spec = match self.pane() {
            Some(Pane { spec, .. }) => Some(Spec {
                program: Program {
                    command: None,
                    attach: None,
                    copy: None,
                    ..spec.program.clone()
                },
                ..Spec::shell(spec.target.clone())
            }),
            None => self.subject().map(Spec::shell),
        };
        if let Some(spec) = spec.filter(|it| !it.target.pod.is_empty()) {
            self.open_beside(Message::Open(spec), Some(stacked));
        }
    }

    /// Opens `tool` on the current tile's container. Files goes to a terminal's own folder.
    pub(super) fn open_tool_beside(&mut self, tool: &str) -> Option<()> {
        let route = Route::Tool(ToolRoute::of(tool, self.subject()?));
        if let Some(id) = self.pane().map(|it| it.id).filter(|_| tool == "files") {
            self.keep_query(&route, Query::of(&[("shell", &id.to_string())]));
        }
        self.open_beside(Message::Go(route), None);
        Some(())
    }

    /// Opens `specs` in one tab, in place of the tool that found them.
    pub(super) fn open_grid(&mut self, page: &ToolRoute, specs: Vec<Spec>) {
        let last = self.last_pane;
        // In place, or going back would open them again.
        if let Some(first) = specs.first() {
            self.route = first.route();
        }
        specs
            .into_iter()
            .take(MAX_TILES)
            .for_each(|it| self.open(it));
        let tiles = Vec::from_iter((last + 1..=self.last_pane).map(Tile::Shell));
        // Each has asked for the keyboard, which only the first is to have.
        (self.effects)
            .retain(|it| !matches!(it, Effect::Terminal(_, TerminalEffect::FocusIfAllowed)));
        self.close_tool(page);
        self.workspace.gather(&Layout::grid(&tiles));
        tiles.iter().take(1).for_each(|it| self.show_tile(it));
    }

    /// Has all shells on show get what is typed in any, or stops that.
    pub(super) fn toggle_listening(&mut self) {
        let (able, listening) = (self.able_to_listen(), &mut self.workspace.listening);
        let is_on = able.iter().any(|id| listening.contains(id));
        *listening = if is_on { Vec::new() } else { able };
    }

    pub(super) fn close_tab(&mut self, id: u32) {
        let (mut shells, mut tools) = (Vec::new(), Vec::new());
        let tab = self.workspace.tabs.iter().find(|it| it.id == id);
        for tile in tab.map(Tab::tiles).unwrap_or_default() {
            match tile {
                Tile::Shell(id) => shells.push(id),
                Tile::Tool(page) => tools.push(page),
            }
        }
        self.ask_to_close(Subject::Tiles(shells, tools));
    }
}
