//! Asking for the keyboard, and passing it on, in step with a stream's input.

use super::{Client, StreamEvent};
use crate::session::{FromClient, Keyboard, Standing, StreamId};

/// What a stream has yet to get through about the keyboard.
pub(super) enum Move {
    /// To have it for the input from this offset on, with a guest's reason.
    Want(u64, Option<String>),
    /// To pass it to this guest, or to be rid of it or of those who ask.
    Pass(Option<u64>),
}

impl Client {
    /// Asks for the keyboard, as a guest. The owner takes it back, and may type on at once.
    pub fn want_keyboard(&mut self, stream: StreamId, reason: Option<String>) {
        if let Some(found) = self.stream(stream) {
            found.keyboard_move = Some(Move::Want(found.input_end(), reason));
            found.move_sent = false;
        }
    }

    /// Gives the keyboard `to` a guest who asks. Without one, the owner declines, and a
    /// guest gives it back or stops asking. That waits until all input has been delivered.
    pub fn pass_keyboard(&mut self, stream: StreamId, to: Option<u64>) {
        if let Some(found) = self.stream(stream) {
            (found.keyboard_move, found.move_sent) = (Some(Move::Pass(to)), false);
        }
    }

    pub(super) fn keyboard_changed(&mut self, stream: StreamId, state: Keyboard) {
        let Some(found) = self.attached(stream) else {
            return;
        };
        found.has_keyboard = state.you == Standing::Typing;
        if found.in_control() && matches!(found.keyboard_move, Some(Move::Want(..))) {
            // This was sent before the keyboard was taken back.
            if !found.has_keyboard {
                return;
            }
            found.keyboard_move = None;
        }
        self.emit(stream, StreamEvent::Keyboard(state));
    }
}

impl super::Stream {
    /// The frame that is due. Only the owner's taking is said again on a new socket.
    pub(super) fn next_keyboard_move(&mut self) -> Option<FromClient> {
        let (stream, is_due) = (self.id(), self.attached && !self.move_sent);
        let frame = match self.keyboard_move.as_ref().filter(|_| is_due)? {
            Move::Want(offset, reason) => FromClient::WantKeyboard {
                stream,
                offset: *offset,
                reason: reason.clone(),
            },
            Move::Pass(_) if self.queued_input() > 0 => return None,
            Move::Pass(to) => FromClient::PassKeyboard { stream, to: *to },
        };
        self.move_sent = self.in_control() && matches!(frame, FromClient::WantKeyboard { .. });
        self.keyboard_move.take_if(|_| !self.move_sent);
        Some(frame)
    }
}
