//! One row of cells, at four bytes a cell.

mod packing;

use std::ops::Range;

use crate::pen::Pen;

/// A cell's low bits hold a character or one of the codes below; the rest number its pen.
const GLYPH_BITS: u32 = 21;
const GLYPH_MASK: u32 = (1 << GLYPH_BITS) - 1;
const EMPTY: u32 = 0;
const TAIL: u32 = char::MAX as u32 + 1;
const FIRST_CLUSTER: u32 = TAIL + 1;

/// Combining marks that would take a cell past this many bytes are dropped.
const MAX_CLUSTER: usize = 32;

/// What a cell shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Glyph<'a> {
    /// Nothing, which unlike a space is not copied or rewrapped.
    Empty,
    /// The right half of the wide character before it.
    Tail,
    /// One character.
    Char(char),
    /// A character and its combining marks.
    Cluster(&'a str),
}

/// A row. Cells past the stored ones are empty, in the default pen.
#[derive(Default)]
pub struct Line {
    cells: Vec<u32>,
    /// Pens 1 and up; pen 0 is the default.
    pens: Vec<Pen>,
    clusters: Vec<String>,
    /// Whether the row continues the one above it.
    pub wrapped: bool,
}

impl Line {
    /// Makes this an unwrapped row that `pen` has erased, keeping its memory.
    #[inline]
    pub fn reset(&mut self, cols: usize, pen: Pen) {
        self.cells.clear();
        self.pens.clear();
        self.clusters.clear();
        self.wrapped = false;
        if pen.eraser() != Pen::default() {
            self.erase(0..cols, pen);
        }
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.cells.capacity() * size_of::<u32>()
            + self.pens.capacity() * size_of::<Pen>()
            + self.clusters.capacity() * (size_of::<String>() + MAX_CLUSTER + 16)
    }

    /// Drops its colours and combining marks, which can be most of its memory.
    pub fn simplify(&mut self) {
        let old = std::mem::take(self);
        self.wrapped = old.wrapped;
        for x in 0..old.cells.len() {
            let glyph = match old.get(x).0 {
                Glyph::Cluster(text) => text.chars().next().map_or(Glyph::Empty, Glyph::Char),
                glyph => glyph,
            };
            self.set(x, (glyph, Pen::default()));
        }
    }

    /// The column from which all cells are empty and in the default pen.
    pub fn extent(&self) -> usize {
        let last = self.cells.iter().rposition(|&cell| cell != EMPTY);
        last.map_or(0, |x| x + 1)
    }

    /// The column from which all cells are empty.
    pub fn text_len(&self) -> usize {
        let is_text = |cell: &u32| cell & GLYPH_MASK != EMPTY;
        self.cells.iter().rposition(is_text).map_or(0, |x| x + 1)
    }

    /// The cell in column `x`.
    pub fn get(&self, x: usize) -> (Glyph<'_>, Pen) {
        let cell = self.cells.get(x).copied().unwrap_or(EMPTY);
        let glyph = match cell & GLYPH_MASK {
            EMPTY => Glyph::Empty,
            TAIL => Glyph::Tail,
            code @ FIRST_CLUSTER.. => {
                Glyph::Cluster(&self.clusters[(code - FIRST_CLUSTER) as usize])
            }
            code => char::from_u32(code).map_or(Glyph::Empty, Glyph::Char),
        };
        match (cell >> GLYPH_BITS) as usize {
            0 => (glyph, Pen::default()),
            number => (glyph, self.pens[number - 1]),
        }
    }

    /// Whether column `x` is the right half of a wide character.
    pub fn is_tail(&self, x: usize) -> bool {
        self.cells
            .get(x)
            .is_some_and(|cell| cell & GLYPH_MASK == TAIL)
    }

    /// The column in which the character that ends just before column `x` starts.
    pub fn start_before(&self, x: usize) -> usize {
        let last = x.saturating_sub(1);
        last - usize::from(self.is_tail(last))
    }

    /// Overwrites one cell, with no care for wide characters.
    pub fn set(&mut self, x: usize, (glyph, pen): (Glyph, Pen)) {
        let pen = self.pen_bits(pen);
        self.grow(x + 1);
        self.cells[x] = pen | self.glyph_bits(glyph);
    }

    /// Writes a character that takes `width` columns.
    #[inline]
    pub fn write(&mut self, x: usize, c: char, width: usize, pen: Pen) {
        self.isolate(x..x + width, pen);
        let pen = self.pen_bits(pen);
        self.grow(x + width);
        self.cells[x] = pen | u32::from(c);
        if width == 2 {
            self.cells[x + 1] = pen | TAIL;
        }
    }

    /// Writes printable ASCII.
    #[inline]
    pub fn write_ascii(&mut self, x: usize, text: &[u8], pen: Pen) {
        let end = x + text.len();
        if x != self.cells.len() {
            self.isolate(x..end, pen);
            self.grow(end);
        }
        let pen = self.pen_bits(pen);
        let cells = text.iter().map(|&byte| pen | u32::from(byte));
        if x == self.cells.len() {
            self.reserve(end);
            self.cells.extend(cells);
        } else {
            self.cells[x..end]
                .iter_mut()
                .zip(cells)
                .for_each(|(old, new)| *old = new);
        }
    }

    /// Adds a combining mark to the character in column `x`.
    pub fn combine(&mut self, x: usize, mark: char) {
        match self.get(x) {
            (Glyph::Char(base), pen) => {
                self.set(x, (Glyph::Cluster(&String::from_iter([base, mark])), pen));
            }
            (Glyph::Cluster(text), _) if text.len() + mark.len_utf8() <= MAX_CLUSTER => {
                let index = (self.cells[x] & GLYPH_MASK) - FIRST_CLUSTER;
                let cluster = &mut self.clusters[index as usize];
                cluster.reserve_exact(mark.len_utf8());
                cluster.push(mark);
            }
            _ => {}
        }
    }

    /// Empties `columns`, and any wide character that reaches into them.
    pub fn erase(&mut self, columns: Range<usize>, pen: Pen) {
        if columns.is_empty() {
            return;
        }
        self.isolate(columns.clone(), pen);
        let blank = self.pen_bits(pen.eraser());
        if blank == EMPTY && columns.end >= self.cells.len() {
            self.cells.truncate(columns.start);
        } else {
            self.grow(columns.end);
            self.cells[columns].fill(blank);
        }
    }

    /// Moves the cells in `columns` right by `count`, losing those that leave the range.
    pub fn insert(&mut self, columns: Range<usize>, count: usize, pen: Pen) {
        let count = count.min(columns.len());
        self.isolate(columns.start..columns.end - count, pen);
        self.erase(columns.end - count..columns.end, pen);
        self.grow(columns.end);
        self.cells[columns].rotate_right(count);
    }

    /// Moves the cells in `columns` left by `count`, losing those that leave the range.
    pub fn delete(&mut self, columns: Range<usize>, count: usize, pen: Pen) {
        let count = count.min(columns.len());
        self.erase(columns.start..columns.start + count, pen);
        self.grow(columns.end);
        self.cells[columns].rotate_left(count);
    }

    /// Drops what lies past `cols` columns.
    pub fn truncate(&mut self, cols: usize) {
        self.isolate(cols..cols, self.get(cols).1);
        self.cells.truncate(cols);
    }

    /// Erases the wide characters that straddle either end of `columns`.
    #[inline]
    fn isolate(&mut self, columns: Range<usize>, pen: Pen) {
        for x in [columns.start, columns.end] {
            if self.is_tail(x) {
                let blank = self.pen_bits(pen.eraser());
                self.cells[x - 1..=x].fill(blank);
            }
        }
    }

    /// Makes room in small steps, since doubling would waste much of a wide screen.
    #[inline]
    fn reserve(&mut self, len: usize) {
        if len > self.cells.capacity() {
            self.cells
                .reserve_exact(len.next_multiple_of(16) - self.cells.len());
        }
    }

    #[inline]
    fn grow(&mut self, len: usize) {
        if len > self.cells.len() {
            self.reserve(len);
            self.cells.resize(len, EMPTY);
        }
    }

    fn glyph_bits(&mut self, glyph: Glyph) -> u32 {
        match glyph {
            Glyph::Empty => EMPTY,
            Glyph::Tail => TAIL,
            Glyph::Char(c) => c.into(),
            Glyph::Cluster(text) => {
                self.clusters.push(text.to_owned());
                FIRST_CLUSTER + self.clusters.len() as u32 - 1
            }
        }
    }

    /// Numbers `pen`. Every write starts here, so this is where the tables are kept small.
    #[inline]
    fn pen_bits(&mut self, pen: Pen) -> u32 {
        // At the widest size this stays below the 2,047 pens that a cell can number.
        if self.pens.len().max(self.clusters.len()) > self.cells.len() * 5 / 4 + 16 {
            self.forget_overwritten();
        }
        if pen == Pen::default() {
            return 0;
        }
        if self.pens.last() != Some(&pen) {
            self.pens.push(pen);
        }
        (self.pens.len() as u32) << GLYPH_BITS
    }

    #[cold]
    fn forget_overwritten(&mut self) {
        let old = std::mem::take(self);
        self.wrapped = old.wrapped;
        self.grow(old.cells.len());
        for x in 0..old.cells.len() {
            self.set(x, old.get(x));
        }
    }
}
