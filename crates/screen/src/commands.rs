//! What escape and control sequences do. Queries and unknown sequences do nothing.

use std::ops::Range;

use crate::charset::Charset;
use crate::line::{Glyph, Line};
use crate::params::Params;
use crate::pen::Pen;
use crate::terminal::Terminal;

/// The most characters that one repeat prints, unless a row is longer, so that a few bytes cannot
/// cost much time.
const MAX_REPEAT: usize = 256;

/// [`Line::insert`] or [`Line::delete`].
type Shift = fn(&mut Line, Range<usize>, usize, Pen);

impl Terminal {
    /// Applies `ESC intermediates command`.
    pub fn escape(&mut self, intermediates: &[u8], command: u8) {
        self.just_printed = false;
        match (intermediates, command) {
            ([], b'7') => self.save_cursor(),
            ([], b'8') => self.restore_cursor(),
            ([], b'=' | b'>') => self.modes.soft.application_keypad = command == b'=',
            ([], b'D') => self.index(),
            ([], b'E') => {
                self.grid.x = 0;
                self.index();
            }
            ([], b'H') => self.grid.tabs.extend([self.grid.x]),
            ([], b'M') => self.reverse_index(),
            ([], b'c') => self.full_reset(),
            ([], b'~') => self.charsets.shift(1),
            ([], b'n' | b'}') => self.charsets.shift(2),
            ([], b'o' | b'|') => self.charsets.shift(3),
            (b"#", b'8') => self.fill_with_alignment_pattern(),
            (b"%", b'@' | b'G') => {
                self.charsets.shift(0);
                self.charsets.designate(0, Charset::default());
            }
            ([slot @ (b'('..=b'+' | b'-' | b'.')], _) => {
                if let Some(set) = Charset::named(command) {
                    self.charsets.designate(usize::from(slot % 4), set);
                }
            }
            _ => {}
        }
    }

    /// Applies `CSI prefix params intermediates command`.
    pub fn csi(&mut self, prefix: Option<u8>, params: &Params, intermediates: &[u8], command: u8) {
        let count = params.count(0);
        let modes = params.groups().map(|group| group[0]);
        match (prefix, intermediates, command) {
            (None, [], b'm') => self.set_pen(params),
            (None, [], b'b') => self.repeat(count),
            (None | Some(b'?'), [], b'J') => self.erase_in_display(params.get(0)),
            (None | Some(b'?'), [], b'K') => self.erase_in_line(params.get(0)),
            (None, [], b'h' | b'l') => modes.for_each(|mode| self.modes.set(mode, command == b'h')),
            (Some(b'?'), [], b'h' | b'l') => {
                modes.for_each(|mode| self.set_private(mode, command == b'h'))
            }
            (None, [], b'@' | b'L' | b'M' | b'P' | b'S' | b'T' | b'X') => self.edit(command, count),
            (None, [], b'g') => match params.get(0) {
                0 => _ = self.grid.tabs.remove(&self.grid.x),
                3 => self.grid.tabs.clear(),
                _ => {}
            },
            (None, [], b'r') => self.set_region(params),
            (None, [], b's') => self.save_cursor(),
            (None, [], b'u') => self.restore_cursor(),
            (None, [], b'H' | b'f') => self.move_to(params.count(1) - 1, count - 1),
            (None, [], _) => self.move_cursor(command, count),
            (None, b" ", b'@') => self.shift_columns(Line::delete, 0, count),
            (None, b" ", b'A') => self.shift_columns(Line::insert, 0, count),
            (None, b"'", b'}') => self.shift_columns(Line::insert, self.grid.x, count),
            (None, b"'", b'~') => self.shift_columns(Line::delete, self.grid.x, count),
            (None, b" ", b'q') if params.get(0) <= 6 => {
                self.modes.soft.cursor_style = params.get(0)
            }
            (None, b"!", b'p') => self.soft_reset(),
            _ => {}
        }
        self.just_printed = false;
    }

    fn move_cursor(&mut self, command: u8, count: usize) {
        let (y, region) = (self.grid.y, self.grid.region.clone());
        // A move stops at the region's edge unless it starts beyond that edge.
        let up = || -(y.checked_sub(region.start).unwrap_or(count).min(count) as isize);
        let down = || (region.end - 1).checked_sub(y).unwrap_or(count).min(count) as isize;
        match command {
            b'A' | b'F' => self.move_by(0, up()),
            b'B' | b'E' => self.move_by(0, down()),
            b'C' | b'a' => self.move_by(count as isize, 0),
            b'D' => self.move_by(-(count as isize), 0),
            b'e' => self.move_by(0, count as isize),
            b'G' | b'`' => self.move_to(count - 1, y),
            b'd' => self.move_to(self.grid.x, count - 1),
            b'I' => self.grid.tab_forward(count),
            b'Z' => self.grid.tab_back(count),
            _ => {}
        }
        if matches!(command, b'E' | b'F') {
            self.grid.x = 0;
        }
    }

    /// In origin mode this adds the region's top to the row once more, as xterm.js does.
    fn move_by(&mut self, right: isize, down: isize) {
        self.confine();
        let (x, y) = (self.grid.x, self.grid.y);
        self.move_to(
            x.saturating_add_signed(right),
            y.saturating_add_signed(down),
        );
    }

    fn index(&mut self) {
        self.confine();
        self.grid.advance(self.pen);
    }

    fn reverse_index(&mut self) {
        self.confine();
        if self.grid.y == self.grid.region.start {
            self.grid.shift_down(self.grid.region.clone(), 1, self.pen);
        } else {
            self.grid.y = self.grid.y.saturating_sub(1);
        }
    }

    /// Inserts, deletes or erases characters or lines.
    fn edit(&mut self, command: u8, count: usize) {
        if !matches!(command, b'S' | b'T') {
            self.confine();
        }
        let (grid, pen) = (&mut self.grid, self.pen);
        let (x, y, cols, region) = (grid.x, grid.y, grid.cols, grid.region.clone());
        match command {
            b'@' => grid.cursor_row().insert(x..cols, count, pen),
            b'P' => grid.cursor_row().delete(x..cols, count, pen),
            b'X' => grid.cursor_row().erase(x..cols.min(x + count), pen),
            b'S' => grid.shift_up(region, count, pen),
            b'T' => grid.shift_down(region, count, Pen::default()),
            b'L' if region.contains(&y) => {
                grid.shift_down(y..region.end, count, pen);
                grid.x = 0;
            }
            b'M' if region.contains(&y) => {
                grid.shift_up(y..region.end, count, pen);
                grid.x = 0;
            }
            _ => {}
        }
    }

    fn shift_columns(&mut self, shift: Shift, x: usize, count: usize) {
        let cols = self.grid.cols;
        if self.grid.region.contains(&self.grid.y) {
            for y in self.grid.region.clone() {
                let row = self.grid.row(y);
                shift(row, x % cols..cols, count, self.pen);
                row.wrapped = false;
            }
        }
    }

    fn erase_in_line(&mut self, part: usize) {
        self.confine_row();
        let (x, cols) = (self.grid.x, self.grid.cols);
        let row = self.grid.cursor_row();
        match (part, x) {
            (0, 0) | (2, _) => row.reset(cols, self.pen),
            (0, _) => row.erase(x..cols, self.pen),
            (1, _) => row.erase(0..cols.min(x + 1), self.pen),
            _ => {}
        }
    }

    fn erase_in_display(&mut self, part: usize) {
        self.erase_in_line(part);
        let grid = &mut self.grid;
        match part {
            0 => grid.erase_rows(grid.y + 1..grid.rows, self.pen),
            1 => {
                grid.erase_rows(0..grid.y, self.pen);
                grid.cursor_row().wrapped = false;
                // xterm.js means to unwrap the next row, but counts from the oldest line.
                if grid.x + 1 >= grid.cols {
                    grid.unwrap(grid.y + 1);
                }
            }
            2 => grid.erase_rows(0..grid.rows, self.pen),
            3 => grid.above = Default::default(),
            _ => {}
        }
    }

    fn repeat(&mut self, count: usize) {
        if !self.just_printed {
            return;
        }
        let x = self.grid.x;
        let row = self.grid.cursor_row();
        let text: Vec<char> = match row.get(row.start_before(x)).0 {
            Glyph::Char(c) => vec![c],
            Glyph::Cluster(text) => text.chars().collect(),
            Glyph::Empty | Glyph::Tail => return,
        };
        let repeated = text
            .iter()
            .cycle()
            .take((count * text.len()).min(MAX_REPEAT.max(self.grid.cols)));
        repeated.for_each(|&c| self.print(c));
    }

    fn set_region(&mut self, params: &Params) {
        let top = params.count(0) - 1;
        let end = match params.get(1) {
            0 => self.grid.rows,
            end => end.min(self.grid.rows),
        };
        if top + 1 < end {
            self.grid.region = top..end;
            self.move_to(0, 0);
        }
    }

    fn set_private(&mut self, mode: u16, on: bool) {
        self.modes.set_private(mode, on);
        match (mode, on) {
            (2, true) => (0..4).for_each(|slot| self.charsets.designate(slot, Charset::default())),
            (6, _) => self.move_to(0, 0),
            (47 | 1047, _) => self.show_alternate(on),
            (1048, true) => self.save_cursor(),
            (1048, false) => self.restore_cursor(),
            (1049, true) => {
                self.save_cursor();
                self.show_alternate(true);
            }
            (1049, false) => {
                self.show_alternate(false);
                self.restore_cursor();
            }
            _ => {}
        }
    }

    fn fill_with_alignment_pattern(&mut self) {
        self.move_to(0, 0);
        let text = vec![b'E'; self.grid.cols];
        for y in self.grid.y..self.grid.rows {
            let row = self.grid.row(y);
            row.reset(text.len(), Pen::default());
            row.write_ascii(0, &text, self.pen);
        }
    }
}
