//! Splits output into text, controls and escape sequences, and remembers an unfinished one.
//!
//! The transitions for ASCII come from `anstyle-parse`'s table of the DEC parser. Everything
//! beyond ASCII is decoded first, as in xterm.js, so a C1 control counts only as UTF-8.

use anstyle_parse::state::{Action, State, state_change};

use crate::params::Params;
use crate::terminal::Terminal;
use crate::utf8::Utf8;
use crate::window::Window;

const BEL: u8 = 0x07;
const ESC: u8 = 0x1b;

/// A sequence longer than this many bytes is ignored.
const MAX_SEQUENCE: usize = 4096;

/// The position within the stream's grammar.
#[derive(Default)]
pub struct Parser {
    utf8: Utf8,
    state: State,
    /// What the current sequence has collected after its introducer.
    body: Vec<u8>,
}

impl Parser {
    /// Applies `bytes` to `terminal`.
    pub fn feed(&mut self, terminal: &mut Terminal, mut bytes: &[u8]) {
        loop {
            if self.state == State::Ground && self.utf8.unfinished().is_empty() {
                bytes = feed_common(terminal, bytes);
            }
            let Some((&byte, rest)) = bytes.split_first() else {
                return;
            };
            bytes = rest;
            match self.utf8.push(byte) {
                Some(c @ '\0'..='\x7f') => self.ascii(terminal, c as u8),
                Some(c @ '\u{80}'..='\u{9f}') => self.c1(terminal, c as u8),
                Some(c) => self.non_ascii(terminal, c),
                None => {}
            }
        }
    }

    /// Appends bytes that put another parser in this one's position, with no other effect.
    pub fn write_unfinished(&self, out: &mut Vec<u8>) {
        let body = self.body.as_slice();
        let (introducer, body): (&[u8], &[u8]) = match self.state {
            State::Escape | State::EscapeIntermediate => (b"\x1b", body),
            State::CsiEntry | State::CsiParam | State::CsiIntermediate => (b"\x1b[", body),
            State::CsiIgnore => (b"\x1b[", b"??"),
            State::DcsEntry | State::DcsParam | State::DcsIntermediate => (b"\x1bP", body),
            State::DcsIgnore | State::DcsPassthrough => (b"\x1bP", b"??"),
            State::OscString if body.len() <= MAX_SEQUENCE && Window::may_apply(body) => {
                (b"\x1b]", body)
            }
            State::OscString => (b"\x1b]", b"x"),
            State::SosPmApcString => (b"\x1b_", b""),
            _ => (b"", b""),
        };
        out.extend([introducer, body, self.utf8.unfinished()].concat());
    }

    fn ascii(&mut self, terminal: &mut Terminal, byte: u8) {
        if self.state == State::OscString && matches!(byte, BEL | ESC) {
            self.finish_osc(terminal);
        }
        let (next, action) = state_change(self.state, byte);
        match action {
            Action::Print if byte != 0x7f => terminal.print(byte.into()),
            Action::Execute => terminal.control(byte),
            Action::Collect | Action::Param | Action::OscPut => self.collect(&[byte]),
            Action::EscDispatch => terminal.escape(&self.body, byte),
            Action::CsiDispatch => self.finish_csi(terminal, byte),
            _ => {}
        }
        match next {
            // The table's way to say that the state stays.
            State::Anywhere => {}
            State::Escape => {
                self.body.clear();
                self.state = next;
            }
            _ => self.state = next,
        }
    }

    fn c1(&mut self, terminal: &mut Terminal, code: u8) {
        const ST: u8 = 0x9c;
        if self.state == State::OscString && code == ST {
            self.finish_osc(terminal);
        }
        self.body.clear();
        self.state = match code {
            0x90 => State::DcsEntry,
            0x9b => State::CsiEntry,
            0x9d => State::OscString,
            0x98 | 0x9e | 0x9f => State::SosPmApcString,
            ST => State::Ground,
            _ => {
                terminal.control(code);
                State::Ground
            }
        };
    }

    fn non_ascii(&mut self, terminal: &mut Terminal, c: char) {
        match self.state {
            State::Ground => terminal.print(c),
            State::OscString => self.collect(c.encode_utf8(&mut [0; 4]).as_bytes()),
            State::CsiIgnore | State::DcsIgnore | State::DcsPassthrough => {}
            _ => self.state = State::Ground,
        }
    }

    /// Stops just past the limit, which marks the sequence as too long.
    fn collect(&mut self, bytes: &[u8]) {
        if self.body.len() <= MAX_SEQUENCE {
            self.body.extend_from_slice(bytes);
        }
    }

    fn finish_csi(&self, terminal: &mut Terminal, command: u8) {
        if self.body.len() <= MAX_SEQUENCE {
            let (prefix, body) = match self.body.as_slice() {
                [prefix @ b'<'..=b'?', body @ ..] => (Some(*prefix), body),
                body => (None, body),
            };
            let (params, intermediates) = Params::parse(body);
            terminal.csi(prefix, &params, intermediates, command);
        }
    }

    fn finish_osc(&self, terminal: &mut Terminal) {
        terminal.just_printed = false;
        if self.body.len() <= MAX_SEQUENCE {
            terminal.window.apply(&String::from_utf8_lossy(&self.body));
        }
    }
}

/// Applies what floods are made of (ASCII text, line ends and whole, plain control sequences)
/// without the state machine, and returns the bytes from the first other thing on.
fn feed_common<'a>(terminal: &mut Terminal, mut bytes: &'a [u8]) -> &'a [u8] {
    loop {
        bytes = match bytes {
            [b' '..=b'~', ..] => {
                let (text, rest) = bytes.split_at(printable_prefix(bytes));
                terminal.print_ascii(text);
                rest
            }
            [b'\r', b'\n', rest @ ..] => {
                terminal.new_line();
                rest
            }
            [ESC, b'[', body @ ..] => {
                let (params, rest) = Params::parse(body);
                match rest {
                    _ if body.len() - rest.len() > MAX_SEQUENCE => return bytes,
                    [b'm', ..] => terminal.set_pen(&params),
                    [command @ b'@'..=b'~', ..] => terminal.csi(None, &params, &[], *command),
                    _ => return bytes,
                }
                &rest[1..]
            }
            _ => return bytes,
        };
    }
}

/// How many bytes at the start are printable ASCII, found eight at a time.
fn printable_prefix(bytes: &[u8]) -> usize {
    const EACH: u64 = u64::from_le_bytes([1; 8]);
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        // The difference sets the top bit of a byte below 0x20 or above 0x9f, and the sum that
        // of one from 0x7f to 0xfe. Carries only disturb later bytes.
        let word = u64::from_le_bytes(*word);
        let others = (word.wrapping_sub(EACH * 0x20) | word.wrapping_add(EACH)) & (EACH * 0x80);
        if others != 0 {
            return index * 8 + others.trailing_zeros() as usize / 8;
        }
    }
    let printable = tail.iter().take_while(|byte| matches!(byte, b' '..=b'~'));
    words.len() * 8 + printable.count()
}

#[cfg(test)]
mod tests {
    use super::printable_prefix;

    #[test]
    fn the_printable_prefix_ends_at_any_other_byte() {
        for byte in 0..=255 {
            for at in 0..19 {
                let mut text = *b" ~ ~~  ~~~   ~ ~ ~ ";
                text[at] = byte;
                let printable = matches!(byte, b' '..=b'~');
                let expected = if printable { text.len() } else { at };
                assert_eq!(printable_prefix(&text), expected, "{byte:#x} at {at}");
            }
        }
    }
}
