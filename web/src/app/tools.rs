//! The tools that are open in tabs.

use super::App;
use crate::host::Keep;
use crate::route::{Route, ToolRoute};

impl App {
    pub fn tools(&self) -> Vec<ToolRoute> {
        self.tools.borrow().clone()
    }

    /// The tool that is on show.
    pub fn tool(&self) -> Option<ToolRoute> {
        match self.route() {
            Route::Tool(page) if self.account().is_some() => Some(page),
            _ => None,
        }
    }

    /// Closes the tab of `page`, which stops whatever it was doing.
    pub fn close_tool(&self, page: &ToolRoute) {
        self.change_tools(|tools| tools.retain(|open| open != page));
        if self.tool().as_ref() == Some(page) {
            self.go(self.pods_route());
        }
    }

    pub(super) fn open_tool(&self, page: &ToolRoute) {
        if self.account().is_some() && !self.tools().contains(page) {
            self.change_tools(|tools| tools.push(page.clone()));
        }
    }

    pub(super) fn change_tools(&self, act: impl FnOnce(&mut Vec<ToolRoute>)) {
        act(&mut self.tools.borrow_mut());
        match self.tools() {
            none if none.is_empty() => self.host.forget(Keep::ForTab, "tools"),
            tools => self.host.store(Keep::ForTab, "tools", &tools),
        }
        self.host.changed();
    }
}
