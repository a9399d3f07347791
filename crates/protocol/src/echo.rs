//! Local echo: guessing what a key will do to the cursor's row, before the pod has answered.
//!
//! A guess is drawn over the terminal and never written to it, so a wrong one leaves no trace.
//! Guesses are shown only while every key since one that the pod echoed on this row has had
//! an effect that could be foreseen. Times are milliseconds.

use std::collections::VecDeque;
use std::ops::Range;

/// The least round trip at which guesses are shown.
const SLOW: u64 = 40;
/// How long a key is remembered for its echo, and how many are.
const REMEMBERED: (u64, usize) = (5000, 200);
/// Stands in a [`Row`] for a cell whose character is wide, or has marks.
pub const COMPLEX: char = char::REPLACEMENT_CHARACTER;

/// The cursor's row, as the pod has drawn it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Row {
    /// Its place on the screen.
    pub y: u16,
    /// Whether that is the alternate screen.
    pub is_alternate: bool,
    /// One character for each column.
    pub cells: Vec<char>,
    /// The cursor's column.
    pub x: usize,
}

/// What to draw over the cursor's row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Guess {
    /// The first column.
    pub from: usize,
    /// A character for each column from there.
    pub text: String,
    /// The cursor's column.
    pub cursor: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Key {
    Character(char),
    Backspace,
    Left,
    Right,
    /// Enter, a paste, or anything else whose effect is not known.
    Other,
}

/// The keys that one terminal has yet to see the effects of.
#[derive(Default)]
pub struct Echo {
    row: Row,
    /// Each with its time.
    keys: VecDeque<(Key, u64)>,
    /// The column at which typing on this row is known to start.
    start: Option<usize>,
    /// Whether the pod has been seen to echo on this row.
    echoes: bool,
    round_trip: Option<u64>,
}

impl Echo {
    /// Whether it must be told of each change of the row. Otherwise only a key needs that.
    pub fn is_watching(&self) -> bool {
        self.start.is_some() || !self.keys.is_empty()
    }

    /// The user has sent `bytes`, with the row as it was last [seen](Self::see).
    pub fn type_in(&mut self, bytes: &[u8], now: u64) {
        self.pass_time(now);
        if self.keys.len() >= REMEMBERED.1 {
            self.keys.pop_front();
            self.doubt();
        }
        self.keys.push_back((Key::of(bytes), now));
    }

    /// The terminal's cursor is now on `row`.
    pub fn see(&mut self, row: Row, now: u64) {
        self.pass_time(now);
        if self.row.is_same_up_to_the_cursor(&row) && (!self.echoes || self.row == row) {
            self.row = row;
            return;
        }
        // Without proof, earlier keys may have been swallowed, as a password's are.
        let firsts = 0..if self.echoes { 1 } else { self.keys.len() };
        let fits = Vec::from_iter(firsts.filter_map(|it| Some(it..self.end_of_echo(it, &row)?)));
        match fits.first() {
            Some(echoed) => {
                self.start.get_or_insert(self.row.x);
                // Of several that fit, any may be the one.
                if fits.len() == 1 {
                    let took = now.saturating_sub(self.keys[echoed.end - 1].1);
                    self.round_trip =
                        Some(self.round_trip.map_or(took, |old| (3 * old + took) / 4));
                    self.echoes |= self.is_proof(echoed.clone(), &row);
                }
                self.keys.drain(..echoed.end);
            }
            // Such as a shell's suggestion.
            None if self.row.is_same_up_to_the_cursor(&row) => {}
            None => self.doubt(),
        }
        self.row = row;
    }

    /// What to draw now, if anything.
    pub fn guess(&mut self, now: u64) -> Option<Guess> {
        self.pass_time(now);
        let start = self
            .start
            .filter(|_| self.echoes && self.round_trip >= Some(SLOW))?;
        let (old, mut new) = (&self.row, self.row.clone());
        self.keys
            .iter()
            .all(|(key, _)| new.apply(*key, start).is_some());
        let changed = (0..old.cells.len()).filter(|x| old.cells[*x] != new.cells[*x]);
        let columns = changed.chain([old.x, new.x]);
        let (from, to) = (columns.clone().min()?, columns.max()?);
        (new != *old).then(|| Guess {
            from,
            text: new.cells[from..=to].iter().collect(),
            cursor: new.x,
        })
    }

    /// When the guess is taken back, unless the pod has answered.
    pub fn deadline(&self) -> Option<u64> {
        let (_, typed) = self.keys.front().filter(|_| self.echoes)?;
        Some(typed + 2 * self.round_trip? + 100)
    }

    /// Whether `row`, which is the echo of these keys, shows that the keys after them will be echoed too.
    fn is_proof(&self, echoed: Range<usize>, row: &Row) -> bool {
        // With no prompt before them, they are typed ahead of a program that may want a password.
        let is_prompted = row.is_alternate || row.cells[..self.start.unwrap_or(0)].contains(&' ');
        is_prompted
            && row.cells != self.row.cells
            && self.keys.range(echoed).any(|(key, _)| key.is_no_mask())
    }

    /// Where those keys from `first` on end that, together, make `row` of the last one.
    fn end_of_echo(&self, first: usize, row: &Row) -> Option<usize> {
        let mut expected = self.row.clone();
        for (place, (key, _)) in self.keys.iter().enumerate().skip(first) {
            expected.apply(*key, 0)?;
            if expected.is_same_up_to_the_cursor(row) {
                return Some(place + 1);
            }
        }
        None
    }

    fn pass_time(&mut self, now: u64) {
        if self.deadline().is_some_and(|deadline| now >= deadline) {
            self.doubt();
        }
        while !self.echoes
            && self
                .keys
                .pop_front_if(|it| now >= it.1 + REMEMBERED.0)
                .is_some()
        {}
    }

    /// Something was not foreseen, so nothing is shown until the pod echoes again.
    fn doubt(&mut self) {
        (self.start, self.echoes) = (None, false);
    }
}

impl Key {
    fn of(bytes: &[u8]) -> Self {
        let mut characters = str::from_utf8(bytes).unwrap_or_default().chars();
        match (bytes, characters.next(), characters.next()) {
            (b"\x7f" | b"\x08", ..) => Self::Backspace,
            (b"\x1b[D" | b"\x1bOD", ..) => Self::Left,
            (b"\x1b[C" | b"\x1bOC", ..) => Self::Right,
            // Latin, Greek and Cyrillic letters take one column everywhere.
            (_, Some(it @ (' '..='~' | 'À'..='ɏ' | 'Α'..='џ')), None) => Self::Character(it),
            _ => Self::Other,
        }
    }

    /// Whether its echo cannot be the mask that a prompt draws for any key.
    fn is_no_mask(self) -> bool {
        matches!(self, Self::Character(it) if it.is_alphanumeric() && !matches!(it, 'x' | 'X'))
    }
}

impl Row {
    fn is_same_up_to_the_cursor(&self, other: &Self) -> bool {
        (self.y, self.is_alternate, self.x, self.cells.len())
            == (other.y, other.is_alternate, other.x, other.cells.len())
            && self.cells.get(..self.x) == other.cells.get(..self.x)
    }

    /// Does what a line editor would, on a line that begins at column `start`, if that is certain.
    fn apply(&mut self, key: Key, start: usize) -> Option<()> {
        let (x, width) = (self.x, self.cells.len());
        let end = self
            .cells
            .iter()
            .rposition(|it| *it != ' ')
            .map_or(0, |last| last + 1);
        let first_touched = x.saturating_sub(matches!(key, Key::Backspace | Key::Left).into());
        if x >= width || self.cells[first_touched..].contains(&COMPLEX) {
            return None;
        }
        match key {
            Key::Character(it) if x + 1 < width => {
                self.cells[x..].rotate_right(1);
                (self.cells[x], self.x) = (it, x + 1);
            }
            Key::Backspace if x > start => {
                self.cells[x - 1] = ' ';
                self.cells[x - 1..].rotate_left(1);
                self.x -= 1;
            }
            Key::Left if x > start => self.x -= 1,
            Key::Right if x < end && x + 1 < width => self.x += 1,
            _ => return None,
        }
        Some(())
    }
}

#[cfg(test)]
mod tests;
