//! Sentences for the user that belong to no view.

use crate::state::{Cause, Console};
use crate::workspace::MAX_TILES;

/// The most notices that are shown at once.
const MAX_NOTICES: usize = 4;

impl Console {
    /// Tells of something that has happened, until the user dismisses that.
    pub(super) fn notify(&mut self, words: String) {
        self.notices.retain(|old| *old != words);
        self.notices.push(words);
        if self.notices.len() > MAX_NOTICES {
            self.notices.remove(0);
        }
    }

    /// Tells of something for no longer than it is so.
    pub(super) fn notify_while(&mut self, cause: Cause, words: String) {
        self.causes.retain(|(old, _)| *old != words);
        self.causes.push((words.clone(), cause));
        self.notify(words);
    }

    /// The same for an action that was refused on the page on show.
    pub(super) fn notify_here(&mut self, words: String) {
        self.notify_while(Cause::Page(self.route.clone()), words);
    }

    /// Takes away the notices whose causes `are_gone`.
    pub(super) fn withdraw_notices(&mut self, are_gone: impl Fn(&Cause) -> bool) {
        for (words, _) in self.causes.extract_if(.., |(_, cause)| are_gone(cause)) {
            self.notices.retain(|notice| *notice != words);
        }
    }

    pub(super) fn withdraw_stale_notices(&mut self) {
        let (route, tab) = (self.route.clone(), self.workspace.tab());
        let is_full = tab.is_some_and(|tab| tab.tiles().len() >= MAX_TILES);
        self.withdraw_notices(|cause| match cause {
            Cause::Page(page) => *page != route,
            Cause::FullTab => !is_full,
            Cause::SignIn => false,
        });
    }
}
