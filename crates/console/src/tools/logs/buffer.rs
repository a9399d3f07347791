//! The lines that a log page holds: bounded, in order of time, and searchable.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::rc::Rc;

use porthole_protocol::operation::Line;

use super::level::{Grader, Level};
use super::sieve::{Pattern, Sieve};

const MAX_LINES: usize = 50_000;
/// How many logs' last levels are remembered.
const MAX_GRADERS: usize = 400;
const MAX_BYTES: usize = 16 * 1024 * 1024;

/// A line that is held.
pub struct Row {
    pub line: Line,
    /// Its number in order of arrival.
    pub id: u64,
    /// Whether it has the text that is searched for.
    pub hit: Cell<bool>,
    /// Whether the sieve leaves it out.
    hidden: Cell<bool>,
    pub level: Level,
    /// Whether it is outside the part that Last and the times select.
    outside: Cell<bool>,
}

impl Row {
    pub(super) fn place(&self) -> (u64, u64) {
        (self.line.order, self.id)
    }

    pub(super) fn is_shown(&self) -> bool {
        !self.outside.get() && !self.hidden.get()
    }

    pub(super) fn second(&self) -> u64 {
        self.line.time / 1000
    }

    fn weight(&self) -> usize {
        let raw = (self.line.raw.as_ref()).map_or(0, |raw| raw.0.len() + 8 * raw.1.len());
        self.line.text.len() + 8 * self.line.styles.len() + raw
    }

    /// Its text and styles: as written unless `readable`, or if only that has the `search`.
    pub fn drawn(&self, readable: bool, search: &Pattern) -> (&str, &[(usize, u8)]) {
        let Line { text, styles, .. } = &self.line;
        match &self.line.raw {
            Some(raw) if !readable || (self.hit.get() && !search.is_in(text)) => (&raw.0, &raw.1),
            _ => (text, styles),
        }
    }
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
    pub sieve: Rc<Sieve>,
    /// One for each log.
    graders: BTreeMap<String, Grader>,
    /// How many lines match the search.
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
            let level = self.level_of(&line);
            let (hidden, hit) = self.sieve.judge(&line, level);
            let row = Row {
                line,
                id: self.added,
                hit: hit.into(),
                hidden: hidden.into(),
                level,
                outside: false.into(),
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

    fn level_of(&mut self, line: &Line) -> Level {
        if line.kind != Line::OUTPUT {
            return Level::Info;
        }
        if let Some(grader) = self.graders.get_mut(&line.pod) {
            return grader.grade(&line.text);
        }
        if self.graders.len() == MAX_GRADERS {
            self.graders.clear();
        }
        let grader = self.graders.entry(line.pod.clone()).or_default();
        grader.grade(&line.text)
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

    /// Shows only each pod's last `tail` lines, of these `times`. The others are still held.
    pub fn show_part(&mut self, tail: Option<u32>, times: Range<u64>) {
        let mut counts = BTreeMap::<&str, u32>::new();
        for row in self.rows.iter().rev() {
            let later = counts.entry(&row.line.pod).or_default();
            let is_past_tail = tail.is_some_and(|tail| *later >= tail);
            row.outside
                .set(is_past_tail || !times.contains(&row.line.time));
            *later += u32::from(row.line.kind == Line::OUTPUT);
        }
        self.outside = self.rows.iter().filter(|row| row.outside.get()).count();
        self.sift(self.sieve.clone());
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

    /// What the containers wrote and the node gave a time, in the part on show.
    pub(super) fn output(&self) -> impl Iterator<Item = &Rc<Row>> {
        (self.inside()).filter(|row| row.line.kind == Line::OUTPUT && row.line.time > 0)
    }

    /// How many lines of the part on show pass the sieve.
    pub(super) fn shown(&self) -> usize {
        self.rows.iter().filter(|row| row.is_shown()).count()
    }

    /// Judges every line anew.
    pub fn sift(&mut self, sieve: Rc<Sieve>) {
        self.hits = 0;
        for row in &self.rows {
            let (hidden, hit) = match row.outside.get() {
                true => (true, false),
                false => sieve.judge(&row.line, row.level),
            };
            row.hidden.set(hidden);
            row.hit.set(hit);
            self.hits += usize::from(hit);
        }
        self.sieve = sieve;
    }

    /// Where `row` is or would be. `None` stands for the end.
    fn index(&self, row: Option<&Row>) -> usize {
        let index = |row: &Row| self.rows.partition_point(|it| it.place() < row.place());
        row.map_or(self.rows.len(), index)
    }

    /// `row`, or what has taken its place since its line came again.
    pub(super) fn latest(&self, row: &Rc<Row>) -> Rc<Row> {
        let later = self.rows.range(self.index(Some(row))..);
        let mut as_old = later.take_while(|it| it.line.order == row.line.order);
        let wanted = identity(&row.line);
        (as_old
            .find(|it| identity(&it.line) == wanted)
            .unwrap_or(row))
        .clone()
    }

    /// Up to `reach` shown rows before `middle`, and as many from it on.
    pub fn around(&self, middle: Option<&Row>, reach: usize) -> Vec<Rc<Row>> {
        let shown = |row: &&Rc<Row>| row.is_shown();
        let index = self.index(middle);
        let before = self.rows.range(..index).rev().filter(shown);
        let mut rows: Vec<_> = before.take(reach).cloned().collect();
        rows.reverse();
        rows.extend(self.rows.range(index..).filter(shown).take(reach).cloned());
        rows
    }

    pub fn oldest(&self) -> Option<Rc<Row>> {
        self.rows.iter().find(|row| row.is_shown()).cloned()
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
        buffer.sift(Rc::new(Sieve::new(crate::tools::logs::Wanted {
            search: "LINE 0".into(),
            ..Default::default()
        })));
        buffer.add(lines(0..10));
        assert_eq!(buffer.hits, 1);
        buffer.add(lines(10..MAX_LINES as u64 + 3));
        assert_eq!(
            (buffer.count(), buffer.dropped, buffer.hits),
            (MAX_LINES, 3, 0)
        );
    }
}
