//! From the terminal to the process: keys, pastes and sizes.

use std::rc::Rc;

use porthole_console::keys::Meaning;
use porthole_console::message::PaneMessage;
use porthole_console::pane::{MAX_PASTE, PasteVerdict};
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
}

impl Listener for Terminal {
    fn input(&self, bytes: &[u8], typed: bool) {
        if self.account.host.state().takes_input(self.id, typed) {
            self.send(bytes);
            if typed {
                self.echo_key(bytes);
            }
        } else if typed && self.pane(|it| !it.has_keyboard()) == Some(true) {
            self.tell(PaneMessage::TypedInVain);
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
        match keyboard::meaning(event) {
            Meaning::Terminal => false,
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
        let bracketed = self.widget.bracketed_paste();
        match self.pane(|pane| pane.judge_paste(&text, bracketed)) {
            Some(PasteVerdict::Send) => self.widget.paste(&text),
            Some(PasteVerdict::Ask) => self.tell(PaneMessage::AskToPaste(Rc::new(text))),
            Some(PasteVerdict::TooLong) => {
                let words = "That paste was not sent: the limit is 16 MiB.";
                self.account.host.notify(words.into());
            }
            Some(PasteVerdict::Ignore) | None => {}
        }
    }
}
