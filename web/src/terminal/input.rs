//! From the terminal to the process: keys, pastes and sizes.

use std::rc::Rc;

use porthole_console::keys::{self, Meaning};
use porthole_console::message::PaneMessage;
use porthole_console::pane::{MAX_PASTE, Pane, PasteVerdict};
use porthole_protocol::channel::Size;
use web_sys::KeyboardEvent;

use super::Terminal;
use crate::widget::Listener;
use crate::{host, keyboard};

impl Terminal {
    pub(super) fn send(&self, bytes: &[u8]) {
        let taken = match self.transport() {
            _ if bytes.is_empty() => true,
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

    /// The others that get what is typed here.
    fn listeners(&self) -> Vec<Rc<Self>> {
        let ids = self.account.host.state().listening_to(self.id);
        ids.into_iter().filter_map(&self.others).collect()
    }

    pub(super) fn paste(&self, text: &str) {
        for terminal in self.listeners().iter().map(Rc::as_ref).chain([self]) {
            terminal.is_pasting.set(true);
            terminal.widget.paste(text);
            terminal.is_pasting.set(false);
        }
    }

    fn take(&self, bytes: &[u8], typed: bool) {
        if self.account.host.state().takes_input(self.id, typed) {
            self.send(bytes);
            if typed {
                self.echo_key(bytes);
            }
        } else if typed && self.pane(|it| !it.has_keyboard()) == Some(true) {
            self.tell(PaneMessage::TypedInVain);
        }
    }
}

impl Listener for Terminal {
    fn input(&self, bytes: &[u8], typed: bool) {
        self.take(bytes, typed);
        if typed && !self.is_pasting.get() {
            for other in self.listeners() {
                if let Some(bytes) = keys::passed_on(bytes, other.widget.application_cursor()) {
                    other.take(&bytes, true);
                }
            }
        }
    }

    fn resized(&self, size: Size) {
        self.check_echo();
        self.tell(PaneMessage::Resized(size));
    }

    fn parsed(&self, count: usize) {
        self.check_echo();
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
        let meaning = keyboard::meaning(event, &self.account.host.state());
        match meaning {
            // With no process to take it, Tab leads on to the pane's buttons.
            Meaning::Terminal => {
                event.key() == "Tab" && self.pane(Pane::takes_input) == Some(false)
            }
            Meaning::PasteOnWindows => on_windows(),
            Meaning::CopyOrInterrupt if !self.widget.copy() => false,
            Meaning::CopyOrInterrupt | Meaning::Copy => {
                self.widget.copy();
                event.prevent_default();
                true
            }
            // The console hears a command as the event bubbles up.
            Meaning::Browser | Meaning::Command(_) => true,
        }
    }

    fn pasted(&self, text: String) {
        let others_bracket = self
            .listeners()
            .iter()
            .all(|it| it.widget.bracketed_paste());
        let bracketed = self.widget.bracketed_paste() && others_bracket;
        match self.pane(|pane| pane.judge_paste(&text, bracketed)) {
            Some(PasteVerdict::Send) => self.paste(&text),
            Some(PasteVerdict::Ask) => self.tell(PaneMessage::AskToPaste(Rc::new(text))),
            Some(PasteVerdict::TooLong) => {
                let words = "That paste was not sent: the limit is 16 MiB.";
                self.account.host.notify(words.into());
            }
            Some(PasteVerdict::Ignore) | None => {}
        }
    }
}
