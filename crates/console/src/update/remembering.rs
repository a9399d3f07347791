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

    /// The shells that are remembered for the owner with this label, each with the name of its item.
    pub(super) fn remembered_for(&self, owner: &str) -> Vec<(String, Remembered)> {
        let start = format!("{owner}:");
        let rests = self.storage.names_after(Key::Shell(&start)).into_iter();
        let load = |rest: String| {
            let name = format!("{start}{rest}");
            self.storage.load(Key::Shell(&name)).map(|it| (name, it))
        };
        let rests = rests.filter(|_| self.remembers_shells());
        rests.filter_map(load).collect()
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

    /// An account is closed. Its shells are remembered until a sign-out is known to have ended them.
    pub(super) fn close_shell_list(&mut self, id: AccountId) {
        self.shells.lists.retain(|it| it.account != id);
        self.shells.closings.clear();
    }
}

fn item(list: &ShellList, mark: &str) -> String {
    format!("{}:{mark}", list.owner)
}
