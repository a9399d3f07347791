//! A container's log: its latest lines, each with the time at which it came.

use std::collections::VecDeque;
use std::time::SystemTime;

use bytes::Bytes;

/// The oldest lines go when a log holds more than this, like a rotated file.
const CAPACITY: usize = 10 * 1024 * 1024;
/// What a real log file spends on each line's time and tags.
const OVERHEAD: usize = 40;
/// A longer line is stored in pieces, as containerd does.
const MAX_PIECE: usize = 16 * 1024;

/// A line with its newline, or a piece of a line.
#[derive(Clone)]
pub struct Entry {
    /// When the line was complete.
    pub time: SystemTime,
    /// The bytes, as the process wrote them.
    pub text: Bytes,
}

/// The entries, numbered from the container's start.
#[derive(Default)]
pub struct Log {
    entries: VecDeque<Entry>,
    forgotten: usize,
    size: usize,
    /// Whether the container has ended and all of its output is here.
    pub complete: bool,
}

impl Log {
    /// Moves the whole lines from the front of `pending` to the log.
    pub fn take_lines(&mut self, pending: &mut Vec<u8>) {
        let mut rest = pending.as_slice();
        loop {
            let length = match rest.iter().take(MAX_PIECE).position(|&byte| byte == b'\n') {
                Some(newline) => newline + 1,
                None if rest.len() >= MAX_PIECE => MAX_PIECE,
                None => break,
            };
            self.push(&rest[..length]);
            rest = &rest[length..];
        }
        pending.drain(..pending.len() - rest.len());
    }

    /// Adds one entry.
    pub fn push(&mut self, text: &[u8]) {
        self.size += text.len() + OVERHEAD;
        self.entries.push_back(Entry {
            time: SystemTime::now(),
            text: Bytes::copy_from_slice(text),
        });
        while self.size > CAPACITY
            && let Some(oldest) = self.entries.pop_front()
        {
            self.size -= oldest.text.len() + OVERHEAD;
            self.forgotten += 1;
        }
    }

    /// The number that the next entry will get.
    pub fn end(&self) -> usize {
        self.forgotten + self.entries.len()
    }

    /// The entries from number `first` on, as far as they are still held.
    pub fn since(&self, first: usize) -> impl Iterator<Item = (usize, &Entry)> {
        let first = first.clamp(self.forgotten, self.end());
        (first..).zip(self.entries.range(first - self.forgotten..))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_joined_across_writes_and_long_ones_are_cut() {
        let mut log = Log::default();
        let mut pending = b"one\ntw".to_vec();
        log.take_lines(&mut pending);
        pending.extend(b"o\n");
        pending.extend([b'x'; MAX_PIECE + 3]);
        log.take_lines(&mut pending);
        let texts: Vec<_> = log.since(0).map(|(_, entry)| &entry.text[..]).collect();
        assert_eq!(texts, [b"one\n".as_slice(), b"two\n", &[b'x'; MAX_PIECE]]);
        assert_eq!(pending, b"xxx");
    }

    #[test]
    fn a_full_log_forgets_its_oldest_lines_and_keeps_its_numbering() {
        let mut log = Log::default();
        for _ in 0..1000 {
            log.push(&[b'x'; MAX_PIECE]);
        }
        let held = CAPACITY / (MAX_PIECE + OVERHEAD);
        assert_eq!(log.since(0).count(), held);
        assert_eq!(
            log.since(0).next().map(|(number, _)| number),
            Some(1000 - held)
        );
        assert_eq!(log.end(), 1000);
    }
}
