//! Keeping running shells in lasting storage. Each is an item of its own, so
//! that browser tabs do not write over each other's.

use crate::account::AccountId;
use crate::shells::{Remembered, ShellList};
use crate::state::Console;
use crate::storage::Key;

/// How long an item is kept for an owner who does not come back, in seconds.
const KEPT: i64 = 30 * 86_400;

impl Console {
    /// An element's storage is another site's, and a shared origin's is every app's.
    fn remembers_shells(&self) -> bool {
        self.element.is_none() && !self.shares_origin()
    }

    pub(super) fn recall_shells(&mut self, list: &mut ShellList) {
        if !self.remembers_shells() {
            return;
        }
        for name in self.storage.names_after(Key::Shell("")) {
            let shell: Remembered = self.storage.load(Key::Shell(&name)).unwrap_or_default();
            if name == item(list, &shell.mark) {
                list.stored.push((shell.mark.clone(), shell.name.clone()));
                list.entry(shell.into_info(self.now), self.now);
            } else if self.now - shell.opened > KEPT {
                self.store_text(Key::Shell(&name), None);
            }
        }
    }

    /// Writes what has changed in a list.
    pub(super) fn remember_shells(&mut self, place: usize) {
        if !self.remembers_shells() {
            return;
        }
        let list = &mut self.shells.lists[place];
        let (old, mut changes) = (std::mem::take(&mut list.stored), Vec::new());
        for shell in list.known.iter().filter_map(Remembered::of) {
            let stored = (shell.mark.clone(), shell.name.clone());
            if !old.contains(&stored) {
                changes.push((item(list, &shell.mark), serde_json::to_string(&shell).ok()));
            }
            list.stored.push(stored);
        }
        for (mark, _) in old {
            if !list.stored.iter().any(|it| it.0 == mark) {
                changes.push((item(list, &mark), None));
            }
        }
        for (name, text) in changes {
            self.store_text(Key::Shell(&name), text);
        }
    }

    /// An account is closed. Unless its shells `are_ended`, the next sign-in finds them.
    pub(super) fn close_shell_list(&mut self, id: AccountId, are_ended: bool) {
        let Some(place) = self.shells.lists.iter().position(|it| it.account == id) else {
            return;
        };
        if are_ended {
            self.shells.lists[place].known.clear();
            self.remember_shells(place);
        }
        self.shells.lists.remove(place);
        self.shells.closings.clear();
    }
}

fn item(list: &ShellList, mark: &str) -> String {
    format!("{}:{mark}", list.owner)
}
