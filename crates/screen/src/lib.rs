//! The gateway's model of a terminal, which can redraw itself in xterm.js.
//!
//! A session feeds a [`Screen`] all of a shell's output. A viewer that has missed some gets
//! [`Screen::snapshot`] and then the raw output that follows it.
//!
//! Where terminals disagree, the model does what xterm.js 6 does, oddities included. It does no
//! I/O, and no output can make it panic or outgrow a bound set by its size.

#![deny(missing_docs)]

mod charset;
mod commands;
mod grid;
mod line;
mod modes;
mod painter;
mod params;
mod parser;
mod pen;
mod resize;
mod snapshot;
mod terminal;
mod utf8;
mod width;
mod window;

use parser::Parser;
use terminal::Terminal;

/// The most columns, and the most rows.
const MAX_SIDE: u16 = 1000;

/// What a terminal holds after some output: its screens, scrollback, cursor and modes.
pub struct Screen {
    parser: Parser,
    terminal: Terminal,
}

impl Screen {
    /// A freshly reset terminal that keeps `scrollback` lines above the screen.
    ///
    /// The size is brought within 2 to 1,000 columns and 1 to 1,000 rows.
    pub fn new(cols: u16, rows: u16, scrollback: usize) -> Screen {
        let (cols, rows) = bounded(cols, rows);
        Screen {
            parser: Parser::default(),
            terminal: Terminal::new(cols, rows, scrollback),
        }
    }

    /// Takes the next output, which may be split at any byte.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.parser.feed(&mut self.terminal, bytes);
    }

    /// Changes the size, within the bounds of [`Screen::new`], and rewraps long lines.
    pub fn resize(&mut self, cols: u16, rows: u16) {
        let (cols, rows) = bounded(cols, rows);
        self.terminal.resize(cols, rows);
    }

    /// Bytes that bring a terminal of the same size and scrollback to this state.
    ///
    /// They end with any unfinished character or escape sequence, so the output that follows
    /// continues them. They hold no query, bell or clipboard command.
    pub fn snapshot(&mut self) -> Vec<u8> {
        self.with_history(usize::MAX)
    }

    /// The same without the scrollback, which is most of a snapshot.
    pub fn brief_snapshot(&mut self) -> Vec<u8> {
        self.with_history(0)
    }

    fn with_history(&mut self, lines: usize) -> Vec<u8> {
        let mut bytes = snapshot::of(&self.terminal, lines).into_bytes();
        self.parser.write_unfinished(&mut bytes);
        bytes
    }
}

fn bounded(cols: u16, rows: u16) -> (usize, usize) {
    (
        cols.clamp(2, MAX_SIDE).into(),
        rows.clamp(1, MAX_SIDE).into(),
    )
}
