//! A session's output: the newest bytes, and the screen that all of them drew.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use porthole_protocol::channel::Size;
use porthole_screen::Screen;

/// How many lines above the screen are kept, here and in the page.
pub const SCROLLBACK: usize = 5000;

/// The most payload that a terminal may have left to parse. All of it stands
/// between Ctrl-C and the prompt.
pub const OUTPUT_WINDOW: usize = 64 * 1024;
/// How long output counts as the echo of a key, from the first that follows it.
const ECHO: Duration = Duration::from_secs(1);
/// How much of that is when the key's effect is most likely to show.
const ANSWER: Duration = Duration::from_millis(60);

/// All that is remembered of a process's output.
pub struct Output {
    buffer: VecDeque<u8>,
    capacity: usize,
    end: u64,
    lines: u64,
    screen: Screen,
    size: Size,
    /// The size that the screen has. It takes a new one only when it is next used.
    screen_size: Size,
    resizes: u64,
    typed: bool,
    /// When the first output came after the last key.
    echo_start: Option<Instant>,
    echo_end: u64,
    /// How many bytes viewers were given a snapshot in place of.
    pub skipped: u64,
    /// The cells and bytes that resizes and snapshots have gone through.
    pub effort: usize,
}

impl Output {
    /// No output yet. The buffer grows as needed, up to `capacity` bytes.
    pub fn new(size: Size, capacity: usize) -> Self {
        let size = bounded(size);
        Self {
            buffer: VecDeque::new(),
            capacity,
            end: 0,
            lines: 0,
            screen: Screen::new(size.cols, size.rows, SCROLLBACK),
            size,
            screen_size: size,
            resizes: 0,
            typed: false,
            echo_start: None,
            echo_end: 0,
            skipped: 0,
            effort: 0,
        }
    }

    /// Notes that the process was given input, which it may echo.
    pub fn typed(&mut self) {
        self.typed = true;
    }

    /// Takes the next output.
    pub fn push(&mut self, bytes: &[u8], now: Instant) {
        self.sized_screen().feed(bytes);
        self.end += bytes.len() as u64;
        if std::mem::take(&mut self.typed) {
            self.echo_start = Some(now);
        }
        if self.echo_start.is_some_and(|start| now < start + ECHO) {
            self.echo_end = self.end;
        }
        self.lines += count_lines(bytes);
        let kept = &bytes[bytes.len().saturating_sub(self.capacity)..];
        let excess = (self.buffer.len() + kept.len()).saturating_sub(self.capacity);
        self.buffer.drain(..excess);
        let needed = self.buffer.len() + kept.len();
        if needed > self.buffer.capacity() {
            let grown = needed.next_power_of_two().min(self.capacity);
            self.buffer.reserve_exact(grown - self.buffer.len());
        }
        self.buffer.extend(kept);
    }

    /// Goes on at `offset`, and draws `bytes` in place of all that is missing before it.
    pub fn skip_to(&mut self, offset: u64, bytes: &[u8]) {
        self.sized_screen().feed(bytes);
        self.buffer.clear();
        self.end = self.end.max(offset);
    }

    /// Sets the size, and says whether that changed it.
    pub fn resize(&mut self, size: Size) -> bool {
        let size = bounded(size);
        let changed = std::mem::replace(&mut self.size, size) != size;
        if changed {
            self.resizes += 1;
        }
        changed
    }

    /// Whether the next output or snapshot starts with a resize of the screen.
    pub fn owes_a_resize(&self) -> bool {
        self.screen_size != self.size
    }

    /// However many sizes came since it was last used, it is rewrapped once.
    fn sized_screen(&mut self) -> &mut Screen {
        if self.owes_a_resize() {
            self.effort += self.screen.cells() + self.screen.bytes();
            self.screen.resize(self.size.cols, self.size.rows);
            self.screen_size = self.size;
        }
        &mut self.screen
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        self.buffer.capacity() + self.screen.bytes()
    }

    /// Frees the bytes that a terminal which has been sent all before `offset` must have got.
    pub fn forget_before(&mut self, offset: u64) {
        let needed = (self.end - offset).saturating_add(OUTPUT_WINDOW as u64);
        let spare = (self.buffer.len() as u64).saturating_sub(needed);
        self.buffer.drain(..spare as usize);
        self.buffer.shrink_to_fit();
    }

    /// Frees what can be spared. A terminal that is behind then gets a snapshot.
    pub fn shed(&mut self) {
        if self.buffer.capacity() > 2 * OUTPUT_WINDOW {
            self.forget_before(self.end);
        }
        self.screen.shed();
    }

    /// The terminal's size.
    pub fn size(&self) -> Size {
        self.size
    }

    /// How many times the size has changed.
    pub fn resizes(&self) -> u64 {
        self.resizes
    }

    /// The offset of the next byte to come.
    pub fn end(&self) -> u64 {
        self.end
    }

    /// Where the last output ends that may be the echo of a key.
    pub fn echo_end(&self) -> u64 {
        self.echo_end
    }

    /// Whether a key came so shortly before that its effect is awaited.
    pub fn answers_a_key(&self, now: Instant) -> bool {
        self.echo_start.is_some_and(|start| now < start + ANSWER)
    }

    /// How many line feeds there have been.
    pub fn lines(&self) -> u64 {
        self.lines
    }

    /// The output from `offset` on, in two pieces, if all of it is still here.
    pub fn since(&self, offset: u64) -> Option<[&[u8]; 2]> {
        let length = usize::try_from(self.end.checked_sub(offset)?).ok()?;
        let skipped = self.buffer.len().checked_sub(length)?;
        let (first, second) = self.buffer.as_slices();
        Some(match first.get(skipped..) {
            Some(rest) => [rest, second],
            None => [&second[skipped - first.len()..], &[]],
        })
    }

    /// Bytes that stand for all the output so far or, if `brief`, for the screen.
    pub fn snapshot(&mut self, brief: bool) -> Vec<u8> {
        let (size, screen) = (self.size, self.sized_screen());
        let (bytes, cells) = match brief {
            true => (screen.brief_snapshot(), area(size)),
            false => (screen.snapshot(), screen.cells()),
        };
        self.effort += cells + bytes.len();
        bytes
    }
}

/// How many line feeds `bytes` holds.
pub fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

/// How many cells the screen has for a terminal of this size.
pub fn area(size: Size) -> usize {
    let Size { cols, rows } = bounded(size);
    usize::from(cols) * usize::from(rows)
}

fn bounded(size: Size) -> Size {
    Size {
        cols: size.cols.clamp(2, 1000),
        rows: size.rows.clamp(1, 500),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_sizes_cost_one_rewrap_and_a_size_that_comes_back_costs_none() {
        let size = |cols| Size { cols, rows: 24 };
        let effort = |sizes: &[u16]| {
            let mut output = Output::new(size(80), 99);
            output.push(&[b'x'; 100_000], Instant::now());
            assert!(sizes.iter().all(|cols| output.resize(size(*cols))));
            output.push(b"$ ", Instant::now());
            output.effort
        };
        assert!(effort(&[100]) > 100_000);
        assert_eq!(effort(&Vec::from_iter(100..300)), effort(&[100]));
        assert_eq!(effort(&[100, 80]), 0);
    }

    #[test]
    fn a_cold_session_is_small_and_keeps_what_may_be_on_its_way() {
        let mut output = Output::new(
            Size {
                cols: 200,
                rows: 50,
            },
            1 << 20,
        );
        let word = |colour| format!("\x1b[3{colour}m{}", "x".repeat(25));
        let line = (0..8).map(word).collect::<String>() + "\r\n";
        (0..6000).for_each(|_| output.push(line.as_bytes(), Instant::now()));
        let sent = output.end() - 1000;
        output.forget_before(sent);
        assert!(output.bytes() < 1400 << 10, "{}", output.bytes());
        assert!(output.since(sent - OUTPUT_WINDOW as u64).is_some());
    }

    #[test]
    fn a_key_is_answered_by_the_output_that_first_follows_it() {
        let (mut output, start) = (Output::new(Size { cols: 9, rows: 9 }, 99), Instant::now());
        output.push(b"y", start);
        assert!(!output.answers_a_key(start));
        output.typed();
        output.push(b"^C", start);
        output.push(b"y", start + ANSWER / 2);
        assert!(output.answers_a_key(start + ANSWER / 2));
        assert!(!output.answers_a_key(start + ANSWER));
    }
}
