//! Capping output on the channel protocol. A browser cannot slow a WebSocket,
//! so what the terminal cannot keep up with has to be dropped.

use porthole_protocol::session::StreamEvent;

/// The most output that the terminal is given ahead of its parser.
const WINDOW: usize = 64 * 1024;
/// The most that waits behind that: about a full scrollback.
const BACKLOG: usize = 512 * 1024;

/// Passes output on at the terminal's pace, keeping the newest.
#[derive(Default)]
pub struct FloodCap {
    unparsed: usize,
    waiting: Vec<u8>,
    dropped: usize,
}

impl FloodCap {
    /// Takes output from the socket.
    pub fn push(&mut self, output: &[u8]) -> Vec<StreamEvent> {
        self.waiting.extend_from_slice(output);
        if self.waiting.len() > BACKLOG {
            let excess = self.waiting.len() - BACKLOG / 2;
            // After a line's end, nothing starts in the middle of a character.
            let line_end = self.waiting[excess..]
                .iter()
                .take(4096)
                .position(|byte| *byte == b'\n');
            self.dropped += self
                .waiting
                .drain(..excess + line_end.map_or(0, |end| end + 1))
                .len();
        }
        self.release(WINDOW)
    }

    /// The terminal has parsed `count` more bytes.
    pub fn parsed(&mut self, count: usize) -> Vec<StreamEvent> {
        self.unparsed = self.unparsed.saturating_sub(count);
        self.release(WINDOW)
    }

    /// All that still waits, for when no more can come.
    pub fn flush(&mut self) -> Vec<StreamEvent> {
        self.release(usize::MAX)
    }

    fn release(&mut self, window: usize) -> Vec<StreamEvent> {
        if self.unparsed >= window || self.waiting.is_empty() {
            return Vec::new();
        }
        let mut events = Vec::new();
        let mut bytes = std::mem::take(&mut self.waiting);
        if self.dropped > 0 {
            events.push(StreamEvent::Gap(std::mem::take(&mut self.dropped) as u64));
            // CAN ends whatever sequence the gap cut into.
            bytes.splice(..0, *b"\x18\r\n\x1b[0;7m output skipped \x1b[0m\r\n");
        }
        self.unparsed += bytes.len();
        events.push(StreamEvent::Output {
            bytes,
            replay: false,
        });
        events
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The output and the stated gap, from a terminal that parses only at the end.
    fn stalled(lines: usize) -> (String, u64) {
        let mut cap = FloodCap::default();
        let mut events: Vec<_> = (0..lines)
            .flat_map(|line| cap.push(format!("{line:09}\n").as_bytes()))
            .collect();
        events.extend(cap.parsed(usize::MAX));
        let (mut shown, mut gap) = (Vec::new(), 0);
        for event in events {
            match event {
                StreamEvent::Output { bytes, .. } => shown.extend(bytes),
                StreamEvent::Gap(count) => gap += count,
                other => panic!("{other:?}"),
            }
        }
        (String::from_utf8(shown).unwrap(), gap)
    }

    #[test]
    fn a_burst_is_shown_whole() {
        let (shown, gap) = stalled(50_000);
        assert_eq!((shown.len(), gap), (500_000, 0));
    }

    #[test]
    fn a_flood_keeps_its_end_and_counts_the_rest() {
        let (shown, gap) = stalled(300_000);
        assert!(shown.len() < WINDOW + BACKLOG + 100);
        assert!(shown.ends_with("000299999\n"));
        let lines = shown.lines().filter(|line| line.len() == 9).count() as u64;
        assert_eq!(lines * 10 + gap, 3_000_000);
    }
}
