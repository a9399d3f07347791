//! Turns a terminal's state back into output, in an order in which no step undoes another.

use crate::charset::Charset;
use crate::grid::{Grid, Saved, TAB_WIDTH};
use crate::line::Glyph;
use crate::painter::Painter;
use crate::pen::Pen;
use crate::terminal::Terminal;

/// Cancels any sequence that the viewer was left in the middle of, then resets it.
const RESET: &str = "\x18\x1bc";
const SHOW_ALTERNATE: &str = "\x1b[?47h\x1b[H";
const SHOW_NORMAL: &str = "\x1b[?47l";

/// The output that rebuilds `terminal`, with at most `history` lines above the screen.
pub fn of(terminal: &Terminal, history: usize) -> String {
    let mut painter = Painter::default();
    painter.out += RESET;
    painter.out += &terminal.window.sequences();
    if terminal.alternate {
        screen(&mut painter, &terminal.hidden, history);
        // The hidden cursor decides which lines a resize keeps.
        painter.move_to(terminal.hidden.x, terminal.hidden.y);
        painter.select(Pen::default());
        painter.out += SHOW_ALTERNATE;
    } else if terminal.hidden.saved != Saved::default() {
        painter.out += SHOW_ALTERNATE;
        saved_cursor(&mut painter, &terminal.hidden, 0);
        painter.out += SHOW_NORMAL;
    }
    screen(&mut painter, &terminal.grid, history);
    painter.out += &terminal.modes.sequences();
    cursor(&mut painter, terminal);
    painter.out
}

fn screen(painter: &mut Painter, grid: &Grid, history: usize) {
    // The last line that was shed is drawn as a note.
    let oldest = grid.above.shed().saturating_sub(1);
    let first = grid.history().saturating_sub(history).max(oldest);
    saved_cursor(painter, grid, first);
    painter.lines(grid, first);
    let tabs = grid.tabs.range(..grid.cols).copied();
    if !tabs.clone().eq((0..grid.cols).step_by(TAB_WIDTH)) {
        painter.csi(3, 'g');
        for x in tabs {
            painter.csi(x + 1, 'G');
            painter.out += "\x1bH";
        }
    }
    if grid.region != (0..grid.rows) {
        painter.out += &format!("\x1b[{};{}r", grid.region.start + 1, grid.region.end);
    }
}

/// Saves the cursor on an empty screen, and leaves the screen empty. The saved line counts from
/// the top of the scrollback, which is line `first`, so it is reached by scrolling.
fn saved_cursor(painter: &mut Painter, grid: &Grid, first: usize) {
    let saved = grid.saved;
    if saved == Saved::default() {
        return;
    }
    painter.out += &"\n".repeat(saved.line.saturating_sub(first));
    painter.csi(saved.x + 1, 'G');
    if saved.x == grid.cols {
        painter.out.push(' ');
    }
    painter.select(saved.pen);
    painter.out += &saved.charset.designation(0);
    painter.out += "\x1b7\x1b(B";
    painter.select(Pen::default());
    painter.out += "\x1b[2J\x1b[3J\x1b[H";
}

/// Restores the cursor, the pen and the character sets.
///
/// A pending wrap, and a character that may yet be combined or repeated, come only from printing.
/// For those, the character before the cursor is printed again.
fn cursor(painter: &mut Painter, terminal: &Terminal) {
    let (grid, charsets) = (&terminal.grid, &terminal.charsets);
    // Selecting a set would undo `just_printed`, and restoring the cursor would move it.
    let charsets_first = terminal.just_printed || charsets.is_restored();
    let mut charset = Charset::default();
    if charsets_first {
        painter.out += &charsets.sequences();
        if charsets.is_restored() && charsets.active == grid.saved.charset {
            painter.restore_cursor();
        } else if charsets.is_restored() {
            // It came from the other screen's saved cursor, which is out of reach.
            painter.out += &charsets.active_designation();
        }
        charset = charsets.active;
    }
    let y = match terminal.modes.soft.origin {
        true => grid.y.saturating_sub(grid.region.start),
        false => grid.y,
    };
    if terminal.just_printed || grid.x == grid.cols {
        let row = &grid.lines[grid.y];
        let start = row.start_before(grid.x);
        painter.move_to(start, y);
        if terminal.modes.soft.insert {
            painter.csi(grid.x - start, 'P');
        }
        let cell = row.get(start);
        painter.cell(cell, charset);
        if cell.0 == Glyph::Empty && (0..grid.cols).all(|x| row.get(x) == cell) {
            painter.csi(1, 'K');
        }
        if !terminal.just_printed {
            painter.out.push('\0');
        }
    } else {
        painter.move_to(grid.x, y);
    }
    painter.select(terminal.pen);
    if !charsets_first {
        painter.out += &charsets.sequences();
    }
}
