//! Writes the output that draws lines, cell for cell and with their soft wraps.

use crate::charset::Charset;
use crate::grid::Grid;
use crate::line::{Glyph, Line};
use crate::pen::Pen;
use crate::width::width;

/// What stands in place of the lines that were shed.
const SHED: &[u8] = b"[Porthole dropped older lines to save memory.]";

/// Output so far, and the pen that it leaves selected.
#[derive(Default)]
pub struct Painter {
    /// The output.
    pub out: String,
    pen: Pen,
}

impl Painter {
    /// Appends a control sequence with one parameter.
    pub fn csi(&mut self, param: usize, command: char) {
        self.out += &format!("\x1b[{param}{command}");
    }

    /// Moves the cursor.
    pub fn move_to(&mut self, x: usize, y: usize) {
        self.out += &format!("\x1b[{};{}H", y + 1, x + 1);
    }

    /// Selects `pen`.
    pub fn select(&mut self, pen: Pen) {
        if pen != self.pen {
            pen.write(&mut self.out);
            self.pen = pen;
        }
    }

    /// Restores the saved cursor, and with it a pen that is then put back.
    pub fn restore_cursor(&mut self) {
        self.out += "\x1b8";
        self.pen.write(&mut self.out);
    }

    /// Prints a cell while `charset` is in use. An empty one becomes a space.
    pub fn cell(&mut self, (glyph, pen): (Glyph, Pen), charset: Charset) {
        self.select(pen);
        let source = |c| charset.unmap(c);
        match glyph {
            Glyph::Empty => self.out.push(' '),
            Glyph::Tail => {}
            // The NUL keeps a lone mark from combining with the cell before it.
            Glyph::Char(mark) if width(mark) == 0 => self.out.extend(['\0', mark]),
            Glyph::Char(c) => self.out.push(source(c)),
            Glyph::Cluster(text) => self.out.extend(text.chars().map(source)),
        }
    }

    /// Draws `grid`'s lines from `first` on, on an empty screen, from its top left corner.
    pub fn lines(&mut self, grid: &Grid, first: usize) {
        let mut above = (first < grid.above.shed()).then(|| {
            let mut note = Line::default();
            note.write_ascii(0, &SHED[..SHED.len().min(grid.cols)], Pen::default());
            self.next_line(grid, None, &note);
            note
        });
        for line in grid.above.lines(first) {
            self.next_line(grid, above.as_ref(), &line);
            above = Some(line);
        }
        let mut above = above.as_ref();
        for line in &grid.lines {
            self.next_line(grid, above.replace(line), line);
        }
    }

    fn next_line(&mut self, grid: &Grid, above: Option<&Line>, line: &Line) {
        match above {
            Some(above) if line.wrapped => self.wrap(grid, above, line),
            Some(_) => {
                // A row that scrolls in takes the pen's background.
                if self.pen.eraser() != Pen::default() {
                    self.select(Pen::default());
                }
                self.out += "\r\n";
            }
            None if line.wrapped && grid.rows > 1 => {
                // Wraps onto the second row, then discards the first.
                self.csi(grid.cols, 'G');
                self.out += "  \x1b[S\x1b[H";
            }
            None => {}
        }
        self.line(line, grid.cols);
    }

    /// Prepares for `line` to be marked as continuing `above`, which only printing can do.
    fn wrap(&mut self, grid: &Grid, above: &Line, line: &Line) {
        let (last, last_pen) = above.get(grid.cols - 1);
        let starts_with_text = match line.get(0).0 {
            Glyph::Empty => false,
            Glyph::Char(c) => width(c) > 0,
            Glyph::Tail | Glyph::Cluster(_) => true,
        };
        if last != Glyph::Empty {
            if !starts_with_text {
                self.out += " \r";
            }
            return;
        }
        self.select(last_pen);
        self.csi(grid.cols, 'G');
        self.out += "  ";
        if grid.rows > 1 {
            self.out += "\x1b[A";
            self.csi(grid.cols, 'G');
            self.out += "\x1b[X\x1b[B";
        }
        self.out.push('\r');
    }

    fn line(&mut self, line: &Line, cols: usize) {
        // Wrapping may have left a space or a background on the row, so all its gaps are erased.
        let end = if line.wrapped { cols } else { line.extent() };
        let mut x = 0;
        while x < end {
            let cell @ (glyph, pen) = line.get(x);
            if glyph != Glyph::Empty {
                self.cell(cell, Charset::default());
                x += 1;
                continue;
            }
            let gap = (x..end).take_while(|&x| line.get(x) == cell).count();
            if line.wrapped || pen != Pen::default() {
                self.select(pen);
                self.csi(gap, 'X');
            }
            x += gap;
            if x < end {
                self.csi(gap, 'C');
            }
        }
    }
}
