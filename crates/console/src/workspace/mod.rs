//! The open terminals, and the tabs in which they and the tools are laid out.

mod layout;

use serde::{Deserialize, Serialize};

pub use self::layout::{Area, Divider, Layout, Plan, Tile, WHOLE};
use crate::pane::{Pane, PaneId, Spec};
use crate::route::ToolRoute;

/// The most tiles in one tab. Each terminal on show holds one of a browser's 16 WebGL contexts.
pub const MAX_TILES: usize = 12;
/// How far a key moves a divider.
pub const STEP: u32 = 300;

/// Tiles that are on show together.
pub struct Tab {
    pub id: u32,
    pub layout: Layout,
    /// The one that has, or last had, the keyboard.
    pub current: Tile,
    /// Whether that fills the tab for now.
    pub is_zoomed: bool,
}

impl Tab {
    pub fn tiles(&self) -> Vec<Tile> {
        (self.layout.plan().tiles.into_iter().map(|it| it.0)).collect()
    }

    pub fn is_split(&self) -> bool {
        matches!(self.layout, Layout::Split(..))
    }

    /// What is to be seen of it.
    pub fn plan(&self) -> Plan {
        match self.is_zoomed {
            true => Layout::Tile(self.current.clone()).plan(),
            false => self.layout.plan(),
        }
    }

    pub(crate) fn move_divider(&mut self, place: usize, to: u32) -> Option<()> {
        self.layout
            .move_divider(self.plan().dividers.get(place)?, to)
    }

    /// Moves the divider after the current tile, or else the one before it, by `by`.
    pub(crate) fn nudge(&mut self, stacked: bool, by: i32) -> Option<()> {
        let plan = self.plan();
        let area = plan.area_of(&self.current)?;
        let bordering = plan
            .dividers
            .iter()
            .filter(|it| it.stacked == stacked && it.borders(area));
        let divider = bordering.max_by_key(|it| it.at)?;
        self.layout
            .move_divider(divider, divider.at.saturating_add_signed(by))
    }
}

#[derive(Default)]
pub struct Workspace {
    pub tabs: Vec<Tab>,
    /// The terminals that all get what is typed in any of them.
    pub listening: Vec<PaneId>,
    panes: Vec<Pane>,
    current: usize,
    last_tab: u32,
}

/// A tab as it is kept across a reload.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StoredTab {
    pub panes: Vec<Spec>,
    /// Its shells are places in `panes`. Without one, those are in a row or, if `stacked`, a column.
    pub layout: Option<Layout>,
    #[serde(skip_serializing)]
    pub stacked: bool,
    pub zoomed: bool,
    /// In the current tab, which pane is current.
    pub current: Option<usize>,
}

impl Workspace {
    /// The tab that is on show, or last was.
    pub fn tab(&self) -> Option<&Tab> {
        self.tabs.get(self.current)
    }

    pub(crate) fn tab_mut(&mut self) -> Option<&mut Tab> {
        self.tabs.get_mut(self.current)
    }

    /// The current tab's current tile, if that is a terminal.
    pub fn current(&self) -> Option<&Pane> {
        self.pane_in(&self.tab()?.current)
    }

    pub fn pane_in(&self, tile: &Tile) -> Option<&Pane> {
        match tile {
            Tile::Shell(id) => self.pane(*id),
            Tile::Tool(_) => None,
        }
    }

    /// In the order in which they were opened.
    pub fn panes(&self) -> impl Iterator<Item = &Pane> {
        self.panes.iter()
    }

    pub fn pane(&self, id: PaneId) -> Option<&Pane> {
        self.panes().find(|pane| pane.id == id)
    }

    pub(crate) fn pane_mut(&mut self, id: PaneId) -> Option<&mut Pane> {
        self.panes.iter_mut().find(|pane| pane.id == id)
    }

    /// The ids of the panes that are `wanted`.
    pub(crate) fn ids(&self, wanted: &dyn Fn(&Pane) -> bool) -> Vec<PaneId> {
        let panes = self.panes().filter(|pane| wanted(pane));
        panes.map(|pane| pane.id).collect()
    }

    /// Every tab's tiles, in reading order.
    pub fn tiles(&self) -> Vec<Tile> {
        self.tabs.iter().flat_map(Tab::tiles).collect()
    }

    fn place_of(&self, tile: &Tile) -> Option<usize> {
        self.tabs.iter().position(|tab| tab.layout.holds(tile))
    }

    /// Puts `pane` in a new tab, which becomes current.
    pub(crate) fn add(&mut self, pane: Pane) {
        let tile = Tile::Shell(pane.id);
        self.panes.push(pane);
        self.gather(&Layout::Tile(tile));
    }

    /// Moves the tiles of `layout` into a new tab, which becomes current.
    pub(crate) fn gather(&mut self, layout: &Layout) -> Option<&mut Tab> {
        let mut taken = Vec::new();
        let layout = layout.map(&mut |tile| {
            let is_new = !taken.contains(tile) && taken.len() < MAX_TILES;
            taken.extend(is_new.then(|| tile.clone()));
            is_new.then(|| tile.clone())
        })?;
        taken.iter().for_each(|tile| self.lift(tile));
        self.current = self.tabs.len();
        self.push(layout, taken.swap_remove(0));
        self.tabs.last_mut()
    }

    fn push(&mut self, layout: Layout, current: Tile) {
        self.last_tab += 1;
        self.tabs.push(Tab {
            id: self.last_tab,
            layout,
            current,
            is_zoomed: false,
        });
    }

    /// Moves `tile` next to `beside`: under it if `stacked`, and by default as the room suggests.
    pub(crate) fn put_beside(&mut self, tile: &Tile, beside: &Tile, stacked: Option<bool>) {
        if self
            .place_of(beside)
            .is_none_or(|it| Some(it) == self.place_of(tile))
        {
            return;
        }
        self.lift(tile);
        if let Some(place) = self.place_of(beside) {
            let tab = &mut self.tabs[place];
            let is_tall = tab.layout.plan().area_of(beside).is_some_and(Area::is_tall);
            tab.layout
                .insert(beside, tile.clone(), stacked.unwrap_or(is_tall));
            (tab.current, tab.is_zoomed, self.current) = (tile.clone(), false, place);
        }
    }

    /// Makes a tile and its tab current.
    pub(crate) fn select(&mut self, tile: &Tile) {
        if let Some(place) = self.place_of(tile) {
            self.current = place;
            self.tabs[place].current.clone_from(tile);
        }
    }

    pub(crate) fn remove(&mut self, id: PaneId) {
        self.lift(&Tile::Shell(id));
        self.panes.retain(|pane| pane.id != id);
    }

    /// Takes a tile out of its tab, and the tab away if that leaves it empty.
    fn lift(&mut self, tile: &Tile) {
        self.listening.retain(|id| Tile::Shell(*id) != *tile);
        let Some(place) = self.place_of(tile) else {
            return;
        };
        let tab = &mut self.tabs[place];
        let before = tab.tiles().iter().take_while(|it| *it != tile).count();
        match (tab.layout).map(&mut |it| (it != tile).then(|| it.clone())) {
            Some(rest) => {
                tab.layout = rest;
                tab.is_zoomed &= tab.is_split() && tab.current != *tile;
                if tab.current == *tile {
                    tab.current = tab.tiles().swap_remove(before.saturating_sub(1));
                }
            }
            None => {
                self.tabs.remove(place);
                if self.current > place || self.current == self.tabs.len() {
                    self.current = self.current.saturating_sub(1);
                }
            }
        }
    }

    /// Gives each of the open `tools` a tile, and leaves no other tool one.
    pub(crate) fn align(&mut self, tools: &[ToolRoute]) {
        for tile in self.tiles() {
            if matches!(&tile, Tile::Tool(page) if !tools.contains(page)) {
                self.lift(&tile);
            }
        }
        for tile in tools.iter().cloned().map(Tile::Tool) {
            if self.place_of(&tile).is_none() {
                self.push(Layout::Tile(tile.clone()), tile);
            }
        }
    }

    /// What can be taken up again after a reload.
    pub(crate) fn stored(&self) -> Vec<StoredTab> {
        let current = self.current().map(|pane| pane.id);
        let store = |tab: &Tab| {
            let mut stored = StoredTab::default();
            let layout = tab.layout.map(&mut |tile| {
                let Some(pane) = self.pane_in(tile) else {
                    return Some(tile.clone());
                };
                let place = pane.outlives_reload().then_some(stored.panes.len())?;
                stored.panes.push(pane.spec.clone());
                stored.current = stored
                    .current
                    .or((current == Some(pane.id)).then_some(place));
                Some(Tile::Shell(place as PaneId))
            });
            (stored.layout, stored.zoomed) = (layout, tab.is_zoomed);
            stored
        };
        self.tabs.iter().map(store).collect()
    }
}
