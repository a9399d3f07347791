//! Asking for a shared terminal's keyboard, giving it and taking it back.

use porthole_protocol::failure::{Failure, Refusal};

use crate::effect::TerminalEffect;
use crate::pane::{Choice, PaneId};
use crate::state::{Console, Overlay};

impl Console {
    /// Carries out one of a pane's choices about the keyboard or, without one, its first.
    pub(super) fn move_keyboard(&mut self, id: PaneId, choice: Option<Choice>) -> Option<()> {
        let account = self.workspace.pane(id)?.account;
        let (lacks_reason, reason) = (
            self.lacks_reason(account),
            self.reason_of(account).map(Into::into),
        );
        let pane = self.workspace.pane_mut(id)?;
        let effect = match choice.or(pane.keyboard_choice())? {
            Choice::AskForKeyboard if lacks_reason => {
                pane.wants_keyboard = true;
                self.set_overlay(Some(Overlay::Reason));
                return None;
            }
            Choice::AskForKeyboard => TerminalEffect::WantKeyboard(reason),
            Choice::TakeKeyboard => {
                // The gateway will agree, so the next key need not wait for that.
                (pane.keyboard.typist, pane.typed_in_vain) = (None, false);
                TerminalEffect::WantKeyboard(None)
            }
            Choice::GiveKeyboard(guest) => TerminalEffect::PassKeyboard(Some(guest)),
            _ => TerminalEffect::PassKeyboard(None),
        };
        pane.wants_keyboard = false;
        self.tell_terminal(id, effect);
        self.tell_terminal(id, TerminalEffect::Focus);
        Some(())
    }

    /// A guest's keys from an outage cannot count once their turn is over, even in a later turn.
    /// So they go to the gateway unasked, which drops those that it has not had, and says so.
    pub(super) fn give_up_held_keys(&mut self, id: PaneId) {
        if let Some(pane) = self.workspace.pane_mut(id)
            && pane.held_input > 0
            && pane.is_guest()
            && !pane.has_keyboard()
        {
            pane.held_input = 0;
            self.tell_terminal(id, TerminalEffect::SendHeldInput);
        }
    }

    pub(super) fn keyboard_refused(&mut self, id: PaneId, why: &Failure) -> Option<()> {
        if !why.is(Refusal::ReasonRequired) {
            self.notify(format!("You cannot have the keyboard: {}.", why.message()));
            return None;
        }
        self.doubt_reason(self.workspace.pane(id)?.account);
        self.move_keyboard(id, Some(Choice::AskForKeyboard))
    }
}
