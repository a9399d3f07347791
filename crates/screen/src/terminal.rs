//! The terminal's state, and what text and control characters do to it.

use crate::charset::{Charset, Charsets};
use crate::grid::{Grid, Saved};
use crate::line::Glyph;
use crate::modes::Modes;
use crate::params::Params;
use crate::pen::Pen;
use crate::width::width;
use crate::window::Window;

/// Everything that output can change, apart from the parser's position.
pub struct Terminal {
    /// The screen that is shown.
    pub grid: Grid,
    /// The other screen.
    pub hidden: Grid,
    /// Whether the shown screen is the alternate one.
    pub alternate: bool,
    /// How text is drawn.
    pub pen: Pen,
    /// The character sets.
    pub charsets: Charsets,
    /// The modes.
    pub modes: Modes,
    /// The title and palette.
    pub window: Window,
    /// Whether the last thing done was to print the character before the cursor. Only then can
    /// it take a combining mark or be repeated.
    pub just_printed: bool,
}

impl Terminal {
    /// A freshly reset terminal.
    pub fn new(cols: usize, rows: usize, scrollback: usize) -> Terminal {
        Terminal {
            grid: Grid::new(cols, rows, scrollback),
            hidden: Grid::new(cols, rows, 0),
            alternate: false,
            pen: Pen::default(),
            charsets: Charsets::default(),
            modes: Modes::default(),
            window: Window::default(),
            just_printed: false,
        }
    }

    /// Resizes both screens. Only the normal one is rewrapped.
    pub fn resize(&mut self, cols: usize, rows: usize) {
        if (cols, rows) != (self.grid.cols, self.grid.rows) {
            self.just_printed &= self.grid.x < cols.min(self.grid.cols);
            self.grid.resize(cols, rows, !self.alternate);
            self.hidden.resize(cols, rows, self.alternate);
        }
    }

    /// Prints printable ASCII, a row at a time where the modes allow it.
    #[inline]
    pub fn print_ascii(&mut self, mut text: &[u8]) {
        let soft = &self.modes.soft;
        if soft.insert || soft.no_wrap || self.charsets.active != Charset::default() {
            return text.iter().for_each(|&byte| self.print(byte.into()));
        }
        while !text.is_empty() {
            if self.grid.x == self.grid.cols {
                self.wrap();
            }
            let x = self.grid.x;
            let (part, rest) = text.split_at(text.len().min(self.grid.cols - x));
            self.grid.cursor_row().write_ascii(x, part, self.pen);
            self.grid.x += part.len();
            text = rest;
        }
        self.just_printed = true;
    }

    /// Prints one character.
    pub fn print(&mut self, c: char) {
        let c = self.charsets.active.map(c);
        let (cols, width) = (self.grid.cols, width(c));
        if width == 0 && self.just_printed {
            let x = self.grid.x;
            let row = self.grid.cursor_row();
            return row.combine(row.start_before(x), c);
        }
        // A mark with nothing to combine with takes a cell of its own.
        let cells = width.max(1);
        self.just_printed = false;
        if self.grid.x + cells > cols {
            match (width, self.modes.soft.no_wrap) {
                (0, _) => return,
                (_, false) => self.wrap(),
                (1, true) => self.grid.x = cols - 1,
                (_, true) => return self.grid.x = cols - 1,
            }
        }
        let x = self.grid.x;
        let row = self.grid.cursor_row();
        if self.modes.soft.insert {
            row.insert(x..cols, width, self.pen);
        }
        row.write(x, c, cells, self.pen);
        self.grid.x += cells;
        self.just_printed = width > 0;
    }

    fn wrap(&mut self) {
        let rest = self.grid.x..self.grid.cols;
        self.grid.cursor_row().erase(rest, self.pen);
        self.grid.advance(self.pen);
        self.grid.cursor_row().wrapped = true;
        self.grid.x = 0;
    }

    /// Applies an SGR sequence.
    #[inline]
    pub fn set_pen(&mut self, params: &Params) {
        self.just_printed = false;
        self.pen.apply(params);
    }

    /// Applies a carriage return and a line feed.
    #[inline]
    pub fn new_line(&mut self) {
        self.just_printed = false;
        self.grid.x = 0;
        self.line_feed();
    }

    /// Applies a C0 or C1 control.
    pub fn control(&mut self, code: u8) {
        self.just_printed = false;
        match code {
            0x08 => self.backspace(),
            b'\t' => self.grid.tab_forward(1),
            b'\n'..=0x0c if self.modes.newline => self.new_line(),
            b'\n'..=0x0c => self.line_feed(),
            b'\r' => self.grid.x = 0,
            0x0e => self.charsets.shift(1),
            0x0f => self.charsets.shift(0),
            0x84 | 0x85 | 0x88 => self.escape(&[], code - 0x40),
            _ => {}
        }
    }

    #[inline]
    fn line_feed(&mut self) {
        if self.grid.advance(self.pen) {
            self.grid.cursor_row().wrapped = false;
        }
        self.grid.x = self.grid.x.min(self.grid.cols - 1);
    }

    fn backspace(&mut self) {
        let reverse_wrap = self.modes.soft.reverse_wrap;
        match reverse_wrap {
            true => self.confine_row(),
            false => self.confine(),
        }
        let grid = &mut self.grid;
        let below_top = (grid.region.start + 1..grid.region.end).contains(&grid.y);
        if grid.x > 0 {
            grid.x -= 1;
        } else if reverse_wrap && below_top && std::mem::take(&mut grid.cursor_row().wrapped) {
            grid.y -= 1;
            let last = grid.cols - 1;
            grid.x = last - usize::from(grid.cursor_row().get(last).0 == Glyph::Empty);
        }
    }

    /// Brings the cursor within the rows that it may be on.
    pub fn confine_row(&mut self) {
        let grid = &mut self.grid;
        grid.y = match self.modes.soft.origin {
            true => grid.y.clamp(grid.region.start, grid.region.end - 1),
            false => grid.y.min(grid.rows - 1),
        };
    }

    /// Brings the cursor onto a cell, which ends a pending wrap.
    pub fn confine(&mut self) {
        self.confine_row();
        self.grid.x = self.grid.x.min(self.grid.cols - 1);
    }

    /// Moves the cursor. In origin mode, `y` counts from the scroll region.
    pub fn move_to(&mut self, x: usize, y: usize) {
        let top = match self.modes.soft.origin {
            true => self.grid.region.start,
            false => 0,
        };
        (self.grid.x, self.grid.y) = (x, top + y);
        self.confine();
    }

    /// Saves the cursor of the shown screen.
    pub fn save_cursor(&mut self) {
        self.grid.saved = Saved {
            x: self.grid.x,
            line: self.grid.history() + self.grid.y,
            pen: self.pen,
            charset: self.charsets.active,
        };
    }

    /// Goes back to the saved cursor of the shown screen.
    pub fn restore_cursor(&mut self) {
        let saved = self.grid.saved;
        self.grid.x = saved.x;
        self.grid.y = saved.line.saturating_sub(self.grid.history());
        self.pen.restore(saved.pen);
        self.charsets.active = saved.charset;
        self.confine();
    }

    /// Shows the alternate screen, erased, or the normal one. The cursor stays where it is.
    pub fn show_alternate(&mut self, alternate: bool) {
        if alternate == self.alternate {
            return;
        }
        self.alternate = alternate;
        std::mem::swap(&mut self.grid, &mut self.hidden);
        (self.grid.x, self.grid.y) = (self.hidden.x, self.hidden.y);
        if alternate {
            self.grid.erase_rows(0..self.grid.rows, self.pen);
        } else {
            self.hidden = Grid {
                saved: self.hidden.saved,
                ..Grid::new(self.grid.cols, self.grid.rows, 0)
            };
        }
    }

    /// Applies DECSTR.
    pub fn soft_reset(&mut self) {
        self.modes.soft_reset();
        self.pen = Pen::default();
        self.charsets = Charsets::default();
        self.grid.region = 0..self.grid.rows;
        self.grid.saved = Saved {
            line: self.grid.history(),
            ..Saved::default()
        };
    }

    /// Applies RIS, which also empties the scrollback.
    pub fn full_reset(&mut self) {
        let scrollback = self.grid.scrollback.max(self.hidden.scrollback);
        self.modes.full_reset();
        *self = Terminal {
            modes: std::mem::take(&mut self.modes),
            window: std::mem::take(&mut self.window),
            ..Terminal::new(self.grid.cols, self.grid.rows, scrollback)
        };
    }
}
