//! One of the two screens: its rows, its scrollback and what xterm.js keeps for each screen.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use crate::charset::Charset;
use crate::history::History;
use crate::line::Line;
use crate::pen::Pen;

/// The distance between default tab stops.
pub const TAB_WIDTH: usize = 8;

/// What saving the cursor keeps.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Saved {
    /// The column.
    pub x: usize,
    /// Counted from the oldest line, so it moves up the screen while the scrollback fills.
    pub line: usize,
    /// The pen.
    pub pen: Pen,
    /// The character set in use.
    pub charset: Charset,
}

/// A screen.
pub struct Grid {
    /// The width.
    pub cols: usize,
    /// The height.
    pub rows: usize,
    /// The most lines kept above the screen.
    pub scrollback: usize,
    /// The scrollback.
    pub above: History,
    /// Exactly `rows` rows. During a resize the scrollback is here too, before them.
    pub lines: VecDeque<Line>,
    /// The cursor's column, which is `cols` while a wrap is pending.
    pub x: usize,
    /// The cursor's row.
    pub y: usize,
    /// The rows that scroll.
    pub region: Range<usize>,
    /// The columns of the tab stops.
    pub tabs: BTreeSet<usize>,
    /// The saved cursor.
    pub saved: Saved,
}

impl Grid {
    /// An empty screen.
    pub fn new(cols: usize, rows: usize, scrollback: usize) -> Grid {
        Grid {
            cols,
            rows,
            scrollback,
            above: History::default(),
            lines: (0..rows).map(|_| Line::default()).collect(),
            x: 0,
            y: 0,
            region: 0..rows,
            tabs: (0..cols).step_by(TAB_WIDTH).collect(),
            saved: Saved::default(),
        }
    }

    /// How many lines are above the screen.
    pub fn history(&self) -> usize {
        self.above.len() + self.lines.len() - self.rows
    }

    /// The memory that its rows hold.
    pub fn bytes_of_rows(&self) -> usize {
        self.lines.iter().map(Line::bytes).sum()
    }

    /// Makes line `index`, counted from the oldest, one that continues no other.
    pub fn unwrap(&mut self, index: usize) {
        match index.checked_sub(self.above.len()) {
            Some(y) if y < self.rows => self.lines[y].wrapped = false,
            Some(_) => {}
            None => self.above.unwrap(index),
        }
    }

    /// Row `y` of the screen.
    #[inline]
    pub fn row(&mut self, y: usize) -> &mut Line {
        &mut self.lines[y]
    }

    /// The cursor's row.
    #[inline]
    pub fn cursor_row(&mut self) -> &mut Line {
        self.row(self.y)
    }

    /// Erases whole rows.
    pub fn erase_rows(&mut self, rows: Range<usize>, pen: Pen) {
        let cols = self.cols;
        rows.for_each(|y| self.row(y).reset(cols, pen));
    }

    /// Moves the cursor down a row, scrolling at the region's end. Returns whether it is now on
    /// another line, which it is not at the bottom of the screen below the region.
    #[inline]
    pub fn advance(&mut self, pen: Pen) -> bool {
        if self.y + 1 == self.region.end {
            self.scroll(pen);
        } else if self.y + 1 < self.rows {
            self.y += 1;
        } else {
            return false;
        }
        true
    }

    /// Scrolls the region by a row, into the scrollback if the region starts at the top.
    #[inline]
    fn scroll(&mut self, pen: Pen) {
        if self.region.start > 0 {
            return self.shift_up(self.region.clone(), 1, pen);
        }
        if self.scrollback > 0 {
            self.above.push(&self.lines[0], self.scrollback);
        }
        self.lines.rotate_left(1);
        self.lines[self.rows - 1].reset(self.cols, pen);
        for y in (self.region.end..self.rows).rev() {
            self.lines.swap(y, y - 1);
        }
    }

    /// Moves the lines in `rows` up, losing those that leave the range.
    pub fn shift_up(&mut self, rows: Range<usize>, count: usize, pen: Pen) {
        let count = count.min(rows.len());
        for y in rows.start..rows.end - count {
            self.lines.swap(y, y + count);
        }
        self.erase_rows(rows.end - count..rows.end, pen);
    }

    /// Moves the lines in `rows` down, losing those that leave the range.
    pub fn shift_down(&mut self, rows: Range<usize>, count: usize, pen: Pen) {
        let count = count.min(rows.len());
        for y in (rows.start..rows.end - count).rev() {
            self.lines.swap(y, y + count);
        }
        self.erase_rows(rows.start..rows.start + count, pen);
    }

    /// Moves the cursor forward by tab stops, unless a wrap is pending.
    pub fn tab_forward(&mut self, count: usize) {
        if self.x < self.cols {
            let stop = self.tabs.range(self.x + 1..self.cols).nth(count - 1);
            self.x = stop.copied().unwrap_or(self.cols - 1);
        }
    }

    /// Moves the cursor back by tab stops, unless a wrap is pending.
    pub fn tab_back(&mut self, count: usize) {
        if self.x < self.cols {
            let stop = self.tabs.range(..self.x).nth_back(count - 1);
            self.x = stop.copied().unwrap_or(0);
        }
    }
}
