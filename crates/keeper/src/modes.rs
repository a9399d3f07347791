//! The modes that old output has left a terminal in. A program sets them once,
//! as it starts, and not when it is asked to draw its screen again.

use crate::wire::Queue;

/// The private modes that are followed: the cursor keys, wrapping, the cursor,
/// the other screen, the mouse, focus events and bracketed pastes.
const PRIVATE: [&str; 12] = [
    "1", "7", "25", "47", "1047", "1049", "1000", "1002", "1003", "1006", "1004", "2004",
];

#[derive(Default)]
pub struct Modes {
    /// The last `h` or `l` of each private mode, or 0.
    private: [u8; PRIVATE.len()],
    /// The last `=` or `>`, or 0.
    keypad: u8,
    /// The sequence that is under way, if it may be one of those.
    sequence: Queue<32>,
}

impl Modes {
    pub fn feed(&mut self, byte: u8) {
        let goes_on = match (&self.sequence[..], byte) {
            (_, 0x1b) => {
                self.sequence.clear();
                true
            }
            ([], _) => return,
            ([_], b'[') | ([_, _], b'?') | ([_, _, _, ..], b'0'..=b'9' | b';') => true,
            ([_], b'=' | b'>') => {
                self.keypad = byte;
                false
            }
            ([_], b'c') => {
                *self = Self::default();
                false
            }
            ([_, _, _, numbers @ ..], b'h' | b'l') => {
                for (mode, state) in PRIVATE.iter().zip(&mut self.private) {
                    if numbers
                        .split(|it| *it == b';')
                        .any(|it| it == mode.as_bytes())
                    {
                        *state = byte;
                    }
                }
                false
            }
            _ => false,
        };
        if !(goes_on && self.sequence.push(&[byte])) {
            self.sequence.clear();
        }
    }

    /// Bytes that put a terminal in these modes.
    pub fn sequences(&self) -> Queue<128> {
        let mut all = Queue::default();
        // One mode of the mouse or the screen undoes another, so those that are on come last.
        for wanted in [b'l', b'h'] {
            for (mode, _) in PRIVATE.iter().zip(self.private).filter(|it| it.1 == wanted) {
                for part in [b"\x1b[?", mode.as_bytes(), &[wanted]] {
                    all.push(part);
                }
            }
        }
        if self.keypad != 0 {
            all.push(&[0x1b, self.keypad]);
        }
        all
    }
}
