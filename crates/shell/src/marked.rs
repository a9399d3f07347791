//! Finding what a script says among what it prints.

use bytes::{Buf, Bytes, BytesMut};
use memchr::memmem;

/// What comes from a script.
#[derive(Debug, PartialEq, Eq)]
pub enum Piece {
    /// Output.
    Out(Bytes),
    /// Error output.
    Err(Bytes),
    /// What it gave to `say`.
    Said(String),
    /// Its exit code. Nothing is missing before this.
    End(u8),
}

/// The longest line that `say` may print.
const MAX_SAID: usize = 256;

/// How much of a stream's start is kept.
pub const HEAD: usize = 1024;

/// Tells a script's lines from its output, in a stream that may be cut anywhere.
pub struct Marked {
    mark: Vec<u8>,
    pending: BytesMut,
    /// The stream's first bytes.
    pub head: Vec<u8>,
    /// The exit code, after which nothing counts.
    pub code: Option<u8>,
}

impl Marked {
    /// A stream in which `mark` starts the script's lines.
    pub fn new(mark: &str) -> Self {
        Self {
            mark: format!("\x01{mark}:").into_bytes(),
            pending: BytesMut::new(),
            head: Vec::new(),
            code: None,
        }
    }

    /// Takes the stream's next bytes.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.head.extend(bytes.iter().take(HEAD - self.head.len()));
        if self.code.is_none() {
            self.pending.extend_from_slice(bytes);
        }
    }

    /// The next output or line, if it has come.
    pub fn next(&mut self) -> Option<Piece> {
        let length = self.pending.len();
        let may_start = |at: &usize| self.mark.starts_with(&self.pending[*at..]);
        let plain = memmem::find(&self.pending, &self.mark)
            .or_else(|| (length.saturating_sub(self.mark.len())..length).find(may_start))
            .unwrap_or(length);
        if plain > 0 {
            return Some(Piece::Out(self.pending.split_to(plain).freeze()));
        }
        let rest = self.pending.get(self.mark.len()..)?;
        let Some(end) = rest.iter().take(MAX_SAID + 1).position(|it| *it == b'\n') else {
            let too_long = rest.len() > MAX_SAID;
            return too_long.then(|| Piece::Out(self.pending.split_to(1).freeze()));
        };
        let said = String::from_utf8_lossy(&rest[..end]).into_owned();
        self.pending.advance(self.mark.len() + end + 1);
        self.code = said.strip_prefix("end ").and_then(|code| code.parse().ok());
        if self.code.is_some() {
            self.pending.clear();
            return None;
        }
        Some(Piece::Said(said))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn marks_are_found_wherever_the_stream_is_cut() {
        let stream = b"\x01ab:size 3\n\x01a\x01ab\n\x01\x01ab:end 7\nlate";
        for step in 1..=stream.len() {
            let (output, said, code) = read(&stream.chunks(step).collect::<Vec<_>>());
            assert_eq!(output, b"\x01a\x01ab\n\x01");
            assert_eq!(said, [(0, Piece::Said("size 3".into()))]);
            assert_eq!(code, Some(7));
        }
    }

    /// The output, each line with its place in that, and the exit code.
    fn read(pieces: &[&[u8]]) -> (Vec<u8>, Vec<(usize, Piece)>, Option<u8>) {
        let (mut marked, mut output, mut said) = (Marked::new("ab"), Vec::new(), Vec::new());
        for piece in pieces {
            marked.feed(piece);
            while let Some(piece) = marked.next() {
                match piece {
                    Piece::Out(bytes) => output.extend(bytes),
                    other => said.push((output.len(), other)),
                }
            }
            assert!(marked.pending.len() <= marked.mark.len() + MAX_SAID);
        }
        (output, said, marked.code)
    }

    #[test]
    fn a_line_that_is_too_long_is_output_and_hides_no_end() {
        let long = format!("\x01ab:{}", "x".repeat(MAX_SAID));
        let stream = format!("{long}\x01ab:end 0\n");
        assert_eq!(read(&[stream.as_bytes()]), (long.into(), vec![], Some(0)));
    }

    #[test]
    fn fuzz_no_cut_changes_what_is_read() {
        let samples = ["\x01ab:size 3\nsome output\x01ab:the sum\n\x01ab:end 7\n"];
        porthole_fuzz::run(2000, |fuzzer| {
            let stream = fuzzer.bytes(&samples, &["\x01", "\x01ab:", "end ", "256"]);
            assert_eq!(read(&fuzzer.pieces(&stream)), read(&[&stream]));
        });
    }
}
