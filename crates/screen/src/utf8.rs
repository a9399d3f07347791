//! UTF-8 decoding as xterm.js does it: what is malformed vanishes, and so does a byte order mark.

/// The bytes of a character that has not fully arrived.
#[derive(Default)]
pub struct Utf8 {
    bytes: [u8; 4],
    len: usize,
}

impl Utf8 {
    /// Takes one byte, and returns the character that it completes.
    pub fn push(&mut self, byte: u8) -> Option<char> {
        match byte {
            0x00..=0x7f => {
                self.len = 0;
                return Some(byte.into());
            }
            0x80..=0xbf if self.len > 0 => {}
            0xc0..=0xf7 => self.len = 0,
            _ => {
                self.len = 0;
                return None;
            }
        }
        self.bytes[self.len] = byte;
        self.len += 1;
        if self.len < self.bytes[0].leading_ones() as usize {
            return None;
        }
        let len = std::mem::take(&mut self.len);
        let text = std::str::from_utf8(&self.bytes[..len]).ok()?;
        text.chars().next().filter(|&c| c != '\u{feff}')
    }

    /// The bytes held so far.
    pub fn unfinished(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}
