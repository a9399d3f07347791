//! Resizing a screen, and rewrapping its lines so that they land where xterm.js puts them.

use std::collections::VecDeque;

use crate::grid::{Grid, TAB_WIDTH};
use crate::history::History;
use crate::line::{Glyph, Line};
use crate::pen::Pen;

impl Grid {
    /// Changes the size. With `rewrap`, every paragraph but the cursor's is wrapped anew.
    pub fn resize(&mut self, cols: usize, rows: usize, rewrap: bool) {
        let above = std::mem::take(&mut self.above);
        self.lines = above.unpack().chain(self.lines.drain(..)).collect();
        self.set_rows(rows);
        if rewrap && cols > self.cols {
            self.widen(cols);
        } else if rewrap && cols < self.cols {
            self.narrow(cols);
        }
        self.lines.iter_mut().for_each(|line| line.truncate(cols));
        self.above = History::pack(self.lines.drain(..self.history()), above.shed());
        self.lines.shrink_to_fit();
        self.cols = cols;
        self.x = self.x.min(cols - 1);
        self.saved.x = self.saved.x.min(cols - 1);
        self.region = 0..rows;
        let last_stop = self.tabs.range(..=cols).next_back().copied().unwrap_or(0);
        self.tabs.extend((last_stop..cols).step_by(TAB_WIDTH));
    }

    fn set_rows(&mut self, rows: usize) {
        let below_cursor = self.rows - 1 - self.y;
        if rows > self.rows {
            let revealed = match below_cursor {
                0 => self.history().min(rows - self.rows),
                _ => 0,
            };
            self.y += revealed;
            let len = self.lines.len() + rows - self.rows - revealed;
            self.lines.resize_with(len, Line::default);
        } else {
            let dropped = below_cursor.min(self.rows - rows);
            self.lines.truncate(self.lines.len() - dropped);
            self.y = self.y.min(rows - 1);
        }
        self.rows = rows;
        let excess = self.history().saturating_sub(self.scrollback);
        self.lines.drain(..excess);
        self.saved.line = self.saved.line.saturating_sub(excess);
    }

    fn widen(&mut self, cols: usize) {
        let (history, old_len) = (self.history(), self.lines.len());
        let mut old = std::mem::take(&mut self.lines);
        while let Some(mut paragraph) = pop_paragraph(&mut old) {
            let has_cursor = (old.len()..old.len() + paragraph.len()).contains(&(history + self.y));
            if paragraph.len() > 1 && !has_cursor {
                (paragraph, _) = rewrap(&paragraph, self.cols, cols, old_len);
                while paragraph.len() > 1 && paragraph.back().is_some_and(|l| l.text_len() == 0) {
                    paragraph.pop_back();
                }
            }
            paragraph
                .into_iter()
                .rev()
                .for_each(|line| self.lines.push_front(line));
        }
        let removed = old_len.saturating_sub(self.lines.len());
        self.y = self.y.saturating_sub(removed.saturating_sub(history));
        self.saved.line = self.saved.line.saturating_sub(removed);
        self.fit_lines();
    }

    fn narrow(&mut self, cols: usize) {
        let mut history = self.history();
        let most = self.rows.saturating_add(self.scrollback);
        // Until there is scrollback, new lines push the cursor down and the last rows out.
        let mut pushed_out = 0;
        let mut old = std::mem::take(&mut self.lines);
        while let Some(mut paragraph) = pop_paragraph(&mut old) {
            let len = paragraph.len();
            let has_cursor = (old.len()..old.len() + len).contains(&(history + self.y));
            if (len > 1 || paragraph[0].text_len() > cols) && !has_cursor {
                let (lines, new_len) =
                    rewrap(&paragraph, self.cols, cols, most.saturating_add(self.rows));
                paragraph = lines;
                let added = new_len.saturating_sub(len);
                let down = match history {
                    0 => added.min(self.rows - 1 - self.y),
                    _ => 0,
                };
                self.y += down;
                pushed_out += down;
                history = (history + added - down).min(self.scrollback);
                self.saved.line = (self.saved.line + added).min(history + self.rows - 1);
            }
            let room = most.saturating_add(self.rows) - self.lines.len();
            let kept = paragraph.into_iter().rev().take(room);
            kept.for_each(|line| self.lines.push_front(line));
        }
        self.lines
            .truncate(self.lines.len().saturating_sub(pushed_out));
        self.fit_lines();
    }

    /// Restores the rule that there is a screenful of lines and at most the scrollback more.
    fn fit_lines(&mut self) {
        self.lines
            .resize_with(self.lines.len().max(self.rows), Line::default);
        self.lines
            .drain(..self.history().saturating_sub(self.scrollback));
    }
}

/// Takes the last line, together with the lines that it continues.
fn pop_paragraph(lines: &mut VecDeque<Line>) -> Option<VecDeque<Line>> {
    let start = lines.iter().rposition(|line| !line.wrapped).unwrap_or(0);
    (!lines.is_empty()).then(|| lines.drain(start..).collect())
}

/// Wraps a paragraph at `cols`. Returns its last `keep` lines, and how many it has in all.
fn rewrap(
    paragraph: &VecDeque<Line>,
    old_cols: usize,
    cols: usize,
    keep: usize,
) -> (VecDeque<Line>, usize) {
    let mut lines = VecDeque::new();
    let mut current = Line::default();
    current.wrapped = paragraph[0].wrapped;
    let (mut x, mut count) = (0, 1);
    for (index, line) in paragraph.iter().enumerate() {
        let len = match paragraph.get(index + 1) {
            None => line.text_len(),
            // The gap that a wide character left when it wrapped is not part of the text.
            Some(next) if next.is_tail(1) && line.get(old_cols - 1).0 == Glyph::Empty => {
                old_cols - 1
            }
            Some(_) => old_cols,
        };
        for from in 0..len {
            if x + usize::from(line.is_tail(from + 1)) >= cols {
                lines.push_back(std::mem::take(&mut current));
                if lines.len() >= keep {
                    current = lines.pop_front().unwrap_or_default();
                    current.reset(cols, Pen::default());
                }
                current.wrapped = true;
                (x, count) = (0, count + 1);
            }
            current.set(x, line.get(from));
            x += 1;
        }
    }
    lines.push_back(current);
    (lines, count)
}
