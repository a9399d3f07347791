//! The lines that a log page holds: bounded, in order of time, and searchable.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;

use porthole_protocol::operation::Line;

const MAX_LINES: usize = 50_000;
const MAX_BYTES: usize = 16 * 1024 * 1024;

/// A line that is held.
pub struct Row {
    pub line: Line,
    /// Its number in order of arrival.
    pub id: u64,
    /// Whether it has the text that is searched for.
    pub hit: Cell<bool>,
}

impl Row {
    pub(super) fn place(&self) -> (u64, u64) {
        (self.line.order, self.id)
    }

    fn weight(&self) -> usize {
        self.line.text.len() + 8 * self.line.styles.len()
    }
}

/// The latest lines.
#[derive(Default)]
pub struct Buffer {
    rows: VecDeque<Rc<Row>>,
    bytes: usize,
    /// How many lines have had to make room.
    pub dropped: u64,
    /// The text that is searched for, in lower case.
    pub query: String,
    /// Whether only lines that have it are shown.
    pub filtered: bool,
    /// How many have it.
    pub hits: usize,
}

impl Buffer {
    pub fn count(&self) -> usize {
        self.rows.len()
    }

    /// Merges in `lines`, which are in order.
    pub fn add(&mut self, lines: Vec<Line>) {
        let Some(first) = lines.first() else { return };
        let ids = self.dropped + self.rows.len() as u64..;
        let start = self
            .rows
            .partition_point(|row| row.line.order <= first.order);
        let mut later = self.rows.split_off(start).into_iter().peekable();
        for (line, id) in lines.into_iter().zip(ids) {
            while let Some(row) = later.next_if(|row| row.line.order <= line.order) {
                self.rows.push_back(row);
            }
            let hit = Cell::new(self.matches(&line));
            let row = Row { line, id, hit };
            self.hits += usize::from(row.hit.get());
            self.bytes += row.weight();
            self.rows.push_back(Rc::new(row));
        }
        later.for_each(|row| self.rows.push_back(row));
        while (self.rows.len() > MAX_LINES || self.bytes > MAX_BYTES)
            && let Some(oldest) = self.rows.pop_front()
        {
            self.hits -= usize::from(oldest.hit.get());
            self.bytes -= oldest.weight();
            self.dropped += 1;
        }
    }

    fn matches(&self, line: &Line) -> bool {
        !self.query.is_empty() && line.text.to_ascii_lowercase().contains(&self.query)
    }

    /// Searches for `query`, in either case of its ASCII letters.
    pub fn search(&mut self, query: &str) {
        self.query = query.to_ascii_lowercase();
        self.hits = 0;
        for row in &self.rows {
            row.hit.set(self.matches(&row.line));
            self.hits += usize::from(row.hit.get());
        }
    }

    /// Where `row` is or would be. `None` stands for the end.
    fn index(&self, row: Option<&Row>) -> usize {
        let index = |row: &Row| self.rows.partition_point(|it| it.place() < row.place());
        row.map_or(self.rows.len(), index)
    }

    /// Up to `reach` shown rows before `middle`, and as many from it on.
    pub fn around(&self, middle: Option<&Row>, reach: usize) -> Vec<Rc<Row>> {
        let all = !self.filtered || self.query.is_empty();
        let shown = |row: &&Rc<Row>| all || row.hit.get();
        let index = self.index(middle);
        let before = self.rows.range(..index).rev().filter(shown);
        let mut rows: Vec<_> = before.take(reach).cloned().collect();
        rows.reverse();
        rows.extend(self.rows.range(index..).filter(shown).take(reach).cloned());
        rows
    }

    pub fn oldest(&self) -> Option<Rc<Row>> {
        self.rows.front().cloned()
    }

    /// The match next to `from`, going round at the ends.
    pub fn next_hit(&self, from: Option<&Row>, forward: bool) -> Option<Rc<Row>> {
        let (count, index) = (self.rows.len(), self.index(from));
        let step = |step| {
            if forward {
                index + step
            } else {
                index + count - step
            }
        };
        let mut rows = (1..=count).map(|it| &self.rows[step(it) % count]);
        rows.find(|row| row.hit.get()).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(orders: impl IntoIterator<Item = u64>) -> Vec<Line> {
        let line = |order| Line {
            order,
            text: format!("Line {order}"),
            ..Line::default()
        };
        orders.into_iter().map(line).collect()
    }

    #[test]
    fn late_lines_take_their_place_in_time() {
        let mut buffer = Buffer::default();
        buffer.add(lines([1, 4, 6]));
        buffer.add(lines([2, 4, 5]));
        let places: Vec<_> = buffer
            .around(None, 9)
            .iter()
            .map(|row| row.place())
            .collect();
        assert_eq!(places, [(1, 0), (2, 3), (4, 1), (4, 4), (5, 5), (6, 2)]);
    }

    #[test]
    fn the_oldest_go_and_are_counted() {
        let mut buffer = Buffer::default();
        buffer.search("LINE 0");
        buffer.add(lines(0..10));
        assert_eq!(buffer.hits, 1);
        buffer.add(lines(10..MAX_LINES as u64 + 3));
        assert_eq!(
            (buffer.count(), buffer.dropped, buffer.hits),
            (MAX_LINES, 3, 0)
        );
    }
}
