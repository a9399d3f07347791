//! Tabs of terminals, each perhaps split.

use serde::{Deserialize, Serialize};

use crate::pane::{Pane, PaneId, Spec};

/// The most terminals in one tab.
pub const MAX_SPLIT: usize = 4;

/// Terminals that are on show together.
pub struct Tab {
    pub id: u32,
    pub panes: Vec<Pane>,
    /// Whether they are stacked, not side by side.
    pub stacked: bool,
    /// The one that has, or last had, the keyboard.
    pub current: PaneId,
}

impl Tab {
    pub fn holds(&self, id: PaneId) -> bool {
        self.panes.iter().any(|pane| pane.id == id)
    }
}

/// All open terminals.
#[derive(Default)]
pub struct Workspace {
    pub tabs: Vec<Tab>,
    current: usize,
}

/// A tab as it is kept across a reload.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredTab {
    pub panes: Vec<Spec>,
    pub stacked: bool,
    /// In the current tab, which pane is current.
    pub current: Option<usize>,
}

impl Workspace {
    /// The tab that is on show, or last was.
    pub fn tab(&self) -> Option<&Tab> {
        self.tabs.get(self.current)
    }

    /// The current tab's current pane.
    pub fn current(&self) -> Option<&Pane> {
        self.pane(self.tab()?.current)
    }

    pub fn panes(&self) -> impl Iterator<Item = &Pane> {
        self.tabs.iter().flat_map(|tab| &tab.panes)
    }

    pub fn pane(&self, id: PaneId) -> Option<&Pane> {
        self.panes().find(|pane| pane.id == id)
    }

    pub(crate) fn pane_mut(&mut self, id: PaneId) -> Option<&mut Pane> {
        let mut panes = self.tabs.iter_mut().flat_map(|tab| &mut tab.panes);
        panes.find(|pane| pane.id == id)
    }

    /// The ids of the panes that are `wanted`.
    pub(crate) fn ids(&self, wanted: &dyn Fn(&Pane) -> bool) -> Vec<PaneId> {
        let panes = self.panes().filter(|pane| wanted(pane));
        panes.map(|pane| pane.id).collect()
    }

    /// Puts `pane` in a new tab.
    pub(crate) fn add(&mut self, pane: Pane) {
        self.current = self.tabs.len();
        self.tabs.push(Tab {
            id: pane.id,
            current: pane.id,
            panes: vec![pane],
            stacked: false,
        });
    }

    /// Puts `pane` in the current tab.
    pub(crate) fn split(&mut self, pane: Pane, stacked: bool) {
        let Some(tab) = self.tabs.get_mut(self.current) else {
            return self.add(pane);
        };
        (tab.stacked, tab.current) = (stacked, pane.id);
        tab.panes.push(pane);
    }

    /// Makes a pane and its tab current.
    pub(crate) fn select(&mut self, id: PaneId) {
        if let Some(place) = self.tabs.iter().position(|tab| tab.holds(id)) {
            self.current = place;
            self.tabs[place].current = id;
        }
    }

    /// Takes a pane out, and its tab too if that leaves it empty.
    pub(crate) fn remove(&mut self, id: PaneId) {
        let Some(place) = self.tabs.iter().position(|tab| tab.holds(id)) else {
            return;
        };
        let tab = &mut self.tabs[place];
        tab.panes.retain(|pane| pane.id != id);
        match tab.panes.last() {
            Some(last) if tab.current == id => tab.current = last.id,
            Some(_) => {}
            None => {
                self.tabs.remove(place);
                if self.current > place || self.current == self.tabs.len() {
                    self.current = self.current.saturating_sub(1);
                }
            }
        }
    }

    /// What can be taken up again after a reload.
    pub(crate) fn stored(&self) -> Vec<StoredTab> {
        let current = self.tab().map(|tab| tab.current);
        let store = |tab: &Tab| {
            let lasting = || tab.panes.iter().filter(|pane| pane.outlives_reload());
            StoredTab {
                panes: lasting().map(|pane| pane.spec.clone()).collect(),
                stacked: tab.stacked,
                current: lasting().position(|pane| Some(pane.id) == current),
            }
        };
        self.tabs.iter().map(store).collect()
    }
}
