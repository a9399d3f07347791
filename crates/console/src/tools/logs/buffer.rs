//! The lines that a log page holds: bounded, in order of time, and searchable.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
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
    /// Whether it is from before where Last or Since starts the log.
    outside: Cell<bool>,
}

impl Row {
    pub(super) fn place(&self) -> (u64, u64) {
        (self.line.order, self.id)
    }

    fn weight(&self) -> usize {
        let raw = (self.line.raw.as_ref()).map_or(0, |raw| raw.0.len() + 8 * raw.1.len());
        self.line.text.len() + 8 * self.line.styles.len() + raw
    }

    /// Its text and styles: as written unless `readable`, or if only that has the `query`.
    pub fn drawn(&self, readable: bool, query: &str) -> (&str, &[(usize, u8)]) {
        let Line { text, styles, .. } = &self.line;
        match &self.line.raw {
            Some(raw) if !readable || (self.hit.get() && !lower(text).contains(query)) => {
                (&raw.0, &raw.1)
            }
            _ => (text, styles),
        }
    }
}

/// `text` in lower case, with each character still in its place.
pub fn lower(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let lower = |c: char| {
        let small = if c == 'ς' {
            Some('σ')
        } else {
            c.to_lowercase().next()
        };
        small
            .filter(|it| it.len_utf8() == c.len_utf8())
            .unwrap_or(c)
    };
    text.chars().map(lower).collect()
}

/// The same for a line whenever it is read. A note has the time at which it is made.
fn identity(line: &Line) -> u64 {
    let time = if line.kind == Line::OUTPUT {
        line.time
    } else {
        0
    };
    BuildHasherDefault::<DefaultHasher>::default().hash_one((&line.pod, time, &line.text))
}

/// The latest lines.
#[derive(Default)]
pub struct Buffer {
    rows: VecDeque<Rc<Row>>,
    bytes: usize,
    added: u64,
    /// How many are outside the part on show.
    outside: usize,
    /// The ids of the rows that the stream may send again, by their lines' [`identity`].
    repeats: BTreeMap<u64, Vec<u64>>,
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
    /// How many lines are in the part on show.
    pub fn count(&self) -> usize {
        self.rows.len() - self.outside
    }

    /// Merges in `lines`, which are in order.
    pub fn add(&mut self, lines: Vec<Line>) {
        let Some(first) = lines.first() else { return };
        // A line that comes again takes its new place, which only the stream knows among equal times.
        if !self.repeats.is_empty() {
            let old = |line| self.repeats.get_mut(&identity(line))?.pop();
            let repeated: BTreeSet<_> = lines.iter().filter_map(old).collect();
            if !repeated.is_empty() {
                self.remove(|row| repeated.contains(&row.id));
            }
        }
        let start = self
            .rows
            .partition_point(|row| row.line.order <= first.order);
        let mut later = self.rows.split_off(start).into_iter().peekable();
        for line in lines {
            while let Some(row) = later.next_if(|row| row.line.order <= line.order) {
                self.rows.push_back(row);
            }
            let (id, hit, outside) = (self.added, Cell::new(self.matches(&line)), Cell::new(false));
            let row = Row {
                line,
                id,
                hit,
                outside,
            };
            self.added += 1;
            self.hits += usize::from(row.hit.get());
            self.bytes += row.weight();
            self.rows.push_back(Rc::new(row));
        }
        later.for_each(|row| self.rows.push_back(row));
        while (self.rows.len() > MAX_LINES || self.bytes > MAX_BYTES)
            && let Some(oldest) = self.rows.pop_front()
        {
            self.uncount(&oldest);
            self.dropped += 1;
        }
    }

    fn uncount(&mut self, row: &Row) {
        self.hits -= usize::from(row.hit.get());
        self.outside -= usize::from(row.outside.get());
        self.bytes -= row.weight();
    }

    fn remove(&mut self, is_it: impl Fn(&Row) -> bool) {
        for row in std::mem::take(&mut self.rows) {
            match is_it(&row) {
                true => self.uncount(&row),
                false => self.rows.push_back(row),
            }
        }
    }

    /// Prepares for a stream that starts over. No line is given up, since the node
    /// may no longer have it, but a note on the whole of the last stream is.
    pub fn expect_repeats(&mut self) {
        self.remove(|row| row.line.kind != Line::OUTPUT && row.line.pod.is_empty());
        self.repeats.clear();
        for row in &self.rows {
            let ids = self.repeats.entry(identity(&row.line)).or_default();
            ids.push(row.id);
        }
    }

    /// Shows only each pod's last `tail` lines, from the time `start` on. The others are still held.
    pub fn show_part(&mut self, tail: Option<u32>, start: u64) {
        let mut counts = BTreeMap::<&str, u32>::new();
        for row in self.rows.iter().rev() {
            let later = counts.entry(&row.line.pod).or_default();
            let is_past_tail = tail.is_some_and(|tail| *later >= tail);
            row.outside.set(is_past_tail || row.line.time < start);
            *later += u32::from(row.line.kind == Line::OUTPUT);
        }
        self.outside = self.rows.iter().filter(|row| row.outside.get()).count();
        self.search(&self.query.clone());
    }

    /// Each pod that has output on show, with the time of its oldest.
    pub fn oldest_times(&self) -> Vec<(String, u64)> {
        let mut times = BTreeMap::new();
        for Row { line, .. } in self
            .inside()
            .filter(|row| row.line.kind == Line::OUTPUT)
            .map(Rc::as_ref)
        {
            times.entry(&line.pod).or_insert(line.time);
        }
        (times.into_iter().map(|(pod, time)| (pod.clone(), time))).collect()
    }

    fn inside(&self) -> impl Iterator<Item = &Rc<Row>> {
        self.rows.iter().filter(|row| !row.outside.get())
    }

    fn matches(&self, line: &Line) -> bool {
        let has = |text: &str| lower(text).contains(&self.query);
        !self.query.is_empty()
            && (has(&line.text) || line.raw.as_ref().is_some_and(|raw| has(&raw.0)))
    }

    /// Searches for `query`, in either case.
    pub fn search(&mut self, query: &str) {
        self.query = lower(query);
        self.hits = 0;
        for row in &self.rows {
            row.hit.set(!row.outside.get() && self.matches(&row.line));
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
        let shown = |row: &&Rc<Row>| (all && !row.outside.get()) || row.hit.get();
        let index = self.index(middle);
        let before = self.rows.range(..index).rev().filter(shown);
        let mut rows: Vec<_> = before.take(reach).cloned().collect();
        rows.reverse();
        rows.extend(self.rows.range(index..).filter(shown).take(reach).cloned());
        rows
    }

    pub fn oldest(&self) -> Option<Rc<Row>> {
        self.inside().next().cloned()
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
