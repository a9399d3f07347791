//! Tabs of terminals, each perhaps split.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::pane::{Pane, Phase, Spec};

/// The most terminals in one tab.
pub const MAX_SPLIT: usize = 4;

/// Terminals that are on show together.
#[derive(Clone)]
pub struct Tab {
    pub id: u32,
    pub panes: Vec<Rc<Pane>>,
    /// Whether they are stacked, not side by side.
    pub stacked: bool,
    /// The one that has, or last had, the keyboard.
    pub current: Rc<Pane>,
}

/// All open terminals.
#[derive(Default)]
pub struct Workspace {
    pub tabs: Vec<Tab>,
    current: usize,
}

/// A tab as it is kept across a reload.
#[derive(Serialize, Deserialize)]
pub struct StoredTab {
    panes: Vec<Spec>,
    stacked: bool,
    /// In the current tab, which pane is current.
    current: Option<usize>,
}

impl Workspace {
    /// The tab that is on show, or last was.
    pub fn tab(&self) -> Option<&Tab> {
        self.tabs.get(self.current)
    }

    /// The current tab's current pane.
    pub fn pane(&self) -> Option<Rc<Pane>> {
        Some(self.tab()?.current.clone())
    }

    pub fn panes(&self) -> Vec<Rc<Pane>> {
        self.tabs.iter().flat_map(|tab| tab.panes.clone()).collect()
    }

    /// Puts `pane` in a new tab.
    pub fn add(&mut self, pane: Rc<Pane>) {
        self.current = self.tabs.len();
        self.tabs.push(Tab {
            id: pane.id,
            panes: vec![pane.clone()],
            stacked: false,
            current: pane,
        });
    }

    /// Puts `pane` in the current tab.
    pub fn split(&mut self, pane: Rc<Pane>, stacked: bool) {
        let Some(tab) = self.tabs.get_mut(self.current) else {
            return self.add(pane);
        };
        tab.panes.push(pane.clone());
        (tab.stacked, tab.current) = (stacked, pane);
    }

    /// Makes `pane` and its tab current.
    pub fn select(&mut self, pane: &Rc<Pane>) {
        if let Some(place) = self.tabs.iter().position(|tab| tab.panes.contains(pane)) {
            self.current = place;
            self.tabs[place].current = pane.clone();
        }
    }

    /// Takes `pane` out, and its tab too if that leaves it empty.
    pub fn remove(&mut self, pane: &Rc<Pane>) {
        let Some(place) = self.tabs.iter().position(|tab| tab.panes.contains(pane)) else {
            return;
        };
        let tab = &mut self.tabs[place];
        tab.panes.retain(|other| other != pane);
        match tab.panes.last() {
            Some(last) if tab.current == *pane => tab.current = last.clone(),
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
    pub fn stored(&self) -> Vec<StoredTab> {
        let current = self.pane();
        let lasts = |pane: &&Rc<Pane>| {
            let state = pane.state();
            (state.spec.session.is_some() || state.spec.watch.is_some())
                && matches!(state.phase, Phase::Connecting | Phase::Live)
        };
        let store = |tab: &Tab| StoredTab {
            panes: tab
                .panes
                .iter()
                .filter(lasts)
                .map(|pane| pane.state().spec.clone())
                .collect(),
            stacked: tab.stacked,
            current: tab
                .panes
                .iter()
                .filter(lasts)
                .position(|pane| Some(pane) == current.as_ref()),
        };
        self.tabs.iter().map(store).collect()
    }

    /// The workspace from before a reload, with those panes that `make` can make.
    pub fn restore(tabs: Vec<StoredTab>, mut make: impl FnMut(Spec) -> Option<Rc<Pane>>) -> Self {
        let mut workspace = Self::default();
        let mut current = None;
        for tab in tabs {
            for (place, pane) in tab.panes.into_iter().filter_map(&mut make).enumerate() {
                if tab.current == Some(place) {
                    current = Some(pane.clone());
                }
                if place == 0 {
                    workspace.add(pane)
                } else {
                    workspace.split(pane, tab.stacked)
                }
            }
        }
        if let Some(pane) = current {
            workspace.select(&pane);
        }
        workspace
    }
}
