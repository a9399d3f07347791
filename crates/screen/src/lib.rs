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
mod history;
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
/// The most bytes that a screen's rows may hold before they lose their colours and marks.
/// Without those, the largest screen holds less.
const MOST_IN_ROWS: usize = 6 << 20;
/// What [`Screen::shed`] leaves of the scrollback, and of the colours and marks in rows.
const SPARED: (usize, usize) = (32 << 10, 512 << 10);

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
        simplify_past(&mut self.terminal.grid, MOST_IN_ROWS);
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        let grids = [&self.terminal.grid, &self.terminal.hidden];
        let each = grids.map(|it| it.above.bytes() + it.bytes_of_rows());
        size_of::<Self>() + each[0] + each[1]
    }

    /// How many cells a resize or a whole snapshot may have to go through.
    pub fn cells(&self) -> usize {
        let grids = [&self.terminal.grid, &self.terminal.hidden];
        let each = grids.map(|it| (it.history() - it.above.shed() + it.rows) * it.cols);
        each[0] + each[1]
    }

    /// Frees what can be spared: all but the newest scrollback, which a snapshot then says,
    /// and the colours and marks of a screen that has very many.
    pub fn shed(&mut self) {
        for grid in [&mut self.terminal.grid, &mut self.terminal.hidden] {
            grid.above.shed_to(SPARED.0);
            // Its text alone may be more, and cannot be spared.
            simplify_past(grid, SPARED.1 + grid.rows * (grid.cols * 4 + 256));
        }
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

fn simplify_past(grid: &mut grid::Grid, bytes: usize) {
    if grid.bytes_of_rows() > bytes {
        grid.lines.iter_mut().for_each(line::Line::simplify);
    }
}

fn bounded(cols: u16, rows: u16) -> (usize, usize) {
    (
        cols.clamp(2, MAX_SIDE).into(),
        rows.clamp(1, MAX_SIDE).into(),
    )
}
