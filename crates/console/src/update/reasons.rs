//! Asking for a reason once, and starting what waited for it.

use std::rc::Rc;

use crate::account::AccountId;
use crate::effect::{Effect, TerminalEffect};
use crate::pane::Choice;
use crate::reason::{REMEMBERED, Reason, ReasonMessage};
use crate::state::{Console, Overlay};

impl Console {
    /// The reason that something new of this account's starts with, if it has one in force.
    pub fn reason_of(&self, id: AccountId) -> Option<&str> {
        let own = self.account_by_id(id)?.reason.as_ref();
        let own = own.filter(|it| self.now < it.until).map(|it| &*it.text);
        own.or(self.element.as_ref().and_then(|it| it.reason.as_deref()))
    }

    /// The same for a tool that is open already, which is not interrupted for a new one.
    pub fn last_reason_of(&self, cluster: &str) -> Option<&str> {
        let account = self.account_of(cluster)?;
        (self.reason_of(account.id)).or(account.reason.as_ref().map(|it| &*it.text))
    }

    /// Whether the user must give one before anything new starts in a pod.
    pub fn lacks_reason(&self, id: AccountId) -> bool {
        let cluster = self.account_by_id(id).map(|it| &it.cluster);
        self.gateway
            && cluster.is_some_and(|it| it.require_reason.is_some())
            && self.reason_of(id).is_none()
    }

    pub(super) fn handle_reason(&mut self, id: AccountId, message: ReasonMessage) {
        let until = self.now + REMEMBERED;
        let Some(account) = self.account_mut(id) else {
            return;
        };
        account.reason_problem = None;
        match message {
            ReasonMessage::Typed(text) => self.emit(Effect::CheckReason(id, text)),
            ReasonMessage::Checked(Err(words)) => account.reason_problem = Some(words),
            ReasonMessage::Checked(Ok(text)) => {
                account.reason = Some(Reason { text, until });
                self.overlay.take_if(|it| *it == Overlay::Reason);
                if let Some(pane) = self.pane().filter(|it| it.wants_keyboard) {
                    self.move_keyboard(pane.id, Some(Choice::AskForKeyboard));
                }
                for pane in (self.workspace).ids(&|it| it.account == id && it.awaits_reason) {
                    self.connect(pane);
                    if self.pane().is_some_and(|shown| shown.id == pane) {
                        self.tell_terminal(pane, TerminalEffect::FocusIfAllowed);
                    }
                }
            }
        }
    }

    /// The gateway has refused the reason, so the next try asks for one.
    pub(super) fn doubt_reason(&mut self, id: AccountId) {
        let given = self.element.as_mut().and_then(|it| it.reason.take());
        self.recall_reason(id, given);
        if let Some(account) = self.account_mut(id) {
            // The rule may be newer than the page.
            (Rc::make_mut(&mut account.cluster).require_reason).get_or_insert_default();
            account.reason.iter_mut().for_each(|it| it.until = 0);
        }
    }

    /// Takes `text` for the last reason of an account that has none, as when it resumes a shell.
    pub(super) fn recall_reason(&mut self, id: AccountId, text: Option<String>) {
        if let Some((account, text)) = self.account_mut(id).zip(text) {
            account.reason.get_or_insert(Reason { text, until: 0 });
        }
    }
}
