//! What one viewer is sent: compression, the echo of keys, and floods.

use std::time::{Duration, Instant};

use porthole_protocol::session::{Data, FromGateway, Kind, Message, Position};

use super::SIZE;
use crate::flow::{Flow, Step};
use crate::output::Output;

/// A terminal that parses everything at once, in virtual time.
struct Watcher {
    output: Output,
    viewer: Flow,
    inflates: bool,
    now: Instant,
    printed: usize,
    /// The kind and payload of each data frame.
    frames: Vec<(Kind, Vec<u8>)>,
    /// Whether each snapshot was brief, and its length.
    snapshots: Vec<(bool, u32)>,
}

impl Watcher {
    fn new(inflates: bool) -> Self {
        let mut output = Output::new(SIZE, 1 << 20);
        Self {
            viewer: Flow::new(
                1,
                false,
                Some(Position::default()),
                &mut output,
                Instant::now(),
            ),
            output,
            inflates,
            now: Instant::now(),
            printed: 0,
            frames: Vec::new(),
            snapshots: Vec::new(),
        }
    }

    /// Prints `lines` of a log in each of `millis` milliseconds.
    fn log(&mut self, lines: usize, millis: u32) {
        for _ in 0..millis {
            let line = |n| format!("\x1b[32mINFO\x1b[0m GET /items/{n} status=200\r\n");
            let text: String = (self.printed..self.printed + lines).map(line).collect();
            self.printed += lines;
            self.now += Duration::from_millis(1);
            self.print(&text);
        }
    }

    fn print(&mut self, text: &str) {
        self.output.push(text.as_bytes(), self.now);
        while let Step::Send(sent) = self.viewer.step(&mut self.output, self.inflates, self.now) {
            self.viewer.acknowledge(u32::MAX);
            match sent {
                Message::Binary(bytes) => {
                    let data = Data::parse(&bytes).unwrap();
                    self.frames.push((data.kind, data.payload.to_vec()));
                }
                Message::Text(text) => match serde_json::from_str(&text).unwrap() {
                    FromGateway::Snapshot { brief, length, .. } => {
                        self.snapshots.push((brief, length));
                    }
                    other => panic!("{other:?}"),
                },
            }
        }
    }

    fn bytes_sent(&self) -> u64 {
        let lengths = self.frames.iter().map(|(_, it)| Data::HEADER + it.len());
        lengths.sum::<usize>() as u64
    }
}

#[test]
fn steady_output_is_compressed_only_for_a_client_that_asks() {
    let (mut asking, mut other) = (Watcher::new(true), Watcher::new(false));
    asking.log(1, 3000);
    other.log(1, 3000);
    assert!(asking.bytes_sent() < asking.output.end() / 4);
    assert!(other.frames.iter().all(|(kind, _)| *kind == Kind::Output));
    assert_eq!(other.frames.len(), 3000);
}

#[test]
fn an_echo_is_neither_held_back_nor_compressed_however_late_it_comes() {
    for late in [0, 5] {
        let mut watcher = Watcher::new(true);
        watcher.log(1, 1000);
        assert_eq!(watcher.frames.last().unwrap().0, Kind::DeflatedOutput);
        watcher.output.typed();
        watcher.now += Duration::from_secs(late);
        watcher.print("secret");
        let (kind, payload) = watcher.frames.last().unwrap();
        assert!(*kind == Kind::Output && payload.ends_with(b"secret"));
        watcher.log(1, 2000);
        assert_eq!(watcher.frames.last().unwrap().0, Kind::DeflatedOutput);
    }
}

#[test]
fn a_flood_is_shown_as_screens_and_its_scrollback_comes_after() {
    let mut watcher = Watcher::new(true);
    watcher.log(6000, 1);
    watcher.log(100, 500);
    assert_eq!(watcher.snapshots.len(), 6);
    let small = |&(brief, length): &(bool, u32)| brief && length < 2000;
    assert!(watcher.snapshots.iter().all(small));
    assert!(watcher.bytes_sent() < 12_000);

    // Output that goes on slowly must not keep the scrollback away.
    watcher.log(1, 1000);
    let whole = watcher.snapshots.iter().filter(|(brief, _)| !brief);
    assert_eq!(whole.count(), 1);
    assert!(matches!(watcher.snapshots.last(), Some((false, 100_000..))));
}

#[test]
fn a_terminal_that_reconnects_with_only_a_screen_gets_its_scrollback() {
    for brief in [false, true] {
        let mut watcher = Watcher::new(true);
        watcher.log(100, 1);
        let from = Position {
            offset: watcher.output.end(),
            unparsed: 0,
            brief,
        };
        watcher.viewer = Flow::new(1, false, Some(from), &mut watcher.output, Instant::now());
        watcher.now = Instant::now();
        watcher.log(0, 1000);
        assert_eq!(watcher.snapshots.len(), usize::from(brief));
    }
}
