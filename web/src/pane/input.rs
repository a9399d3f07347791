//! From the terminal to the process: keys, pastes and sizes.

use porthole_protocol::channel::Size;
use web_sys::KeyboardEvent;

use super::Pane;
use crate::host;
use crate::keys::{self, Meaning};
use crate::widget::Listener;

/// The longest paste. It stays under what either transport will queue.
const MAX_PASTE: usize = 16 << 20;

impl Pane {
    pub(super) fn send(&self, bytes: &[u8]) {
        if bytes.is_empty() || !self.is_running() || self.is_guest() {
            return;
        }
        let taken = match self.transport() {
            Some(transport) => transport.input(bytes),
            None => {
                let mut early = self.early.borrow_mut();
                (early.len() < MAX_PASTE)
                    .then(|| early.extend_from_slice(bytes))
                    .is_some()
            }
        };
        if !taken {
            self.account.host.notify(
                "That input was not sent: the process has yet to read what came before it.".into(),
            );
        }
    }

    /// Sends or drops the paste that waits for consent.
    pub fn answer_paste(&self, send: bool) {
        let mut text = None;
        self.change(|state| text = state.paste.take());
        if let Some(text) = text.filter(|_| send) {
            self.terminal.paste(&text);
        }
        self.terminal.focus();
    }
}

impl Listener for Pane {
    fn input(&self, bytes: &[u8], typed: bool) {
        // Focus reports from an outage would count as keys that were typed in it.
        let cut_off = self.link_state().is_some_and(|link| !link.up);
        if typed || !cut_off {
            self.send(bytes);
        }
    }

    fn resized(&self, size: Size) {
        let first = self.state().spec.size.is_none();
        self.change(|state| state.spec.size = Some(size));
        match self.transport() {
            Some(transport) => transport.resize(size),
            None if first => self.start(),
            None => {}
        }
    }

    fn parsed(&self, count: usize) {
        if let Some(transport) = self.transport() {
            transport.parsed(count);
        }
    }

    fn takes_key(&self, event: &KeyboardEvent) -> bool {
        let on_windows = || {
            host::window()
                .navigator()
                .user_agent()
                .is_ok_and(|agent| agent.contains("Windows"))
        };
        match keys::meaning(event) {
            Meaning::Terminal => false,
            Meaning::PasteOnWindows => on_windows(),
            Meaning::CopyOrInterrupt if !self.terminal.copy() => false,
            Meaning::CopyOrInterrupt | Meaning::Copy => {
                self.terminal.copy();
                event.prevent_default();
                true
            }
            // The console hears a command as the event bubbles up.
            Meaning::Browser | Meaning::Command(_) => true,
        }
    }

    fn pasted(&self, text: String) {
        if text.len() > MAX_PASTE {
            return self
                .account
                .host
                .notify("That paste was not sent: the limit is 16 MiB.".into());
        }
        let bracketed = self.terminal.bracketed_paste();
        if !self.is_running() || self.is_guest() {
            // There is nothing to paste into.
        } else if runs_at_once(&text, bracketed) {
            self.change(|state| state.paste = Some(text));
        } else {
            self.terminal.paste(&text);
        }
    }
}

/// Whether a shell could run some of `text` without the user pressing Enter.
/// A control character can end a bracketed paste early.
fn runs_at_once(text: &str, bracketed: bool) -> bool {
    text.chars().any(|c| match c {
        '\r' | '\n' => !bracketed,
        '\t' => false,
        _ => c.is_control(),
    })
}

#[cfg(test)]
mod tests {
    use super::runs_at_once;

    #[test]
    fn only_a_paste_that_could_run_is_asked_about() {
        assert!(!runs_at_once("ls\t-l", false));
        assert!(runs_at_once("ls\n", false));
        assert!(!runs_at_once("ls\npwd\n", true));
        assert!(runs_at_once("ls\x1b[201~\n", true));
    }
}
