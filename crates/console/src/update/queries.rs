//! What a list or a tool shows is in its link, and is remembered while the user is elsewhere.

use crate::effect::History;
use crate::route::{Query, Route};
use crate::state::{Console, Page};

/// How many pages' queries are remembered.
const KEPT: usize = 64;

impl Console {
    /// Takes the query of a link that was followed. One with none leaves a tool as it was,
    /// since that stays open, and shows a list with no filter.
    pub(super) fn take_query(&mut self, fragment: &str) {
        let (route, query) = (Route::parse(fragment), Query::split(fragment).1);
        if query.is_some() || matches!(route, Route::Pods { .. }) {
            self.keep_query(&route, query.unwrap_or_default());
        }
    }

    pub(super) fn keep_query(&mut self, route: &Route, query: Query) {
        let href = route.href();
        self.queries.retain(|(link, _)| *link != href);
        self.queries
            .extend((!query.is_empty()).then_some((href, query)));
        self.queries
            .drain(..self.queries.len().saturating_sub(KEPT));
    }

    pub(super) fn set_query(&mut self, route: &Route, query: Query, history: History) {
        if self.queried_route().as_ref() == Some(route) {
            self.set_address(query.link(route), history);
        }
        self.keep_query(route, query);
    }

    /// Puts the remembered query in the address of a page that was reached without it.
    pub(super) fn show_query(&mut self) {
        let Some(route) = self.queried_route() else {
            return;
        };
        let query = self.query_of(&route);
        if !query.is_empty() && !self.fragment.contains('?') {
            self.set_address(query.link(&route), History::Replace);
        }
    }

    /// The list or tool that is on show.
    fn queried_route(&self) -> Option<Route> {
        match self.page() {
            Page::Pods(_, namespace) => Some(Route::pods(&self.cluster()?.name, &namespace)),
            _ => self.tool().cloned().map(Route::Tool),
        }
    }
}
