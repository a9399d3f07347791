//! The lines above a screen, packed at about a byte a character.

use std::collections::VecDeque;

use crate::line::Line;

/// The most bytes of lines. Past it the oldest are shed.
const MOST: usize = 2 << 20;
/// How many bytes make a block full.
const BLOCK: usize = 16 << 10;
/// A line starts with the length of its cells, in two bytes, and whether it is wrapped.
const HEADER: usize = 3;

/// A scrollback, oldest line first.
#[derive(Default)]
pub struct History {
    blocks: VecDeque<Vec<u8>>,
    /// Where the oldest line starts in the first block.
    start: usize,
    /// How many lines the blocks hold, and in how many bytes.
    kept: usize,
    bytes: usize,
    /// How many lines came before those. They still count, as they do in a viewer's terminal.
    shed: usize,
}

impl History {
    /// How many lines there are, shed or not.
    #[inline]
    pub fn len(&self) -> usize {
        self.shed + self.kept
    }

    /// How many of the oldest have lost their text.
    pub fn shed(&self) -> usize {
        self.shed
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        let spare = self.blocks.back().map_or(0, |it| it.capacity() - it.len());
        self.start + self.bytes + spare
    }

    /// Adds the newest line, and forgets the oldest if that makes more than `most`.
    #[inline]
    pub fn push(&mut self, line: &Line, most: usize) {
        match self.blocks.back_mut() {
            Some(block) if block.len() < BLOCK => {}
            Some(full) => {
                full.shrink_to_fit();
                self.blocks.push_back(Vec::with_capacity(BLOCK + 1024));
            }
            None => self.blocks.push_back(Vec::new()),
        }
        let block = self.blocks.back_mut().expect("there is one now");
        let at = block.len();
        block.extend_from_slice(&[0, 0, line.wrapped.into()]);
        line.pack(block);
        let length = block.len() - at;
        block[at..at + 2].copy_from_slice(&((length - HEADER) as u16).to_le_bytes());
        (self.kept, self.bytes) = (self.kept + 1, self.bytes + length);
        if self.len() > most {
            match self.shed {
                0 => self.drop_oldest(),
                _ => self.shed -= 1,
            }
        }
        self.shed_to(MOST);
    }

    /// Sheds the oldest lines until the rest have at most `bytes`.
    #[inline]
    pub fn shed_to(&mut self, bytes: usize) {
        while self.bytes > bytes {
            self.drop_oldest();
            self.shed += 1;
        }
    }

    #[inline]
    fn drop_oldest(&mut self) {
        let length = length_of(&self.blocks[0][self.start..]);
        self.start += length;
        (self.kept, self.bytes) = (self.kept - 1, self.bytes - length);
        if self.start == self.blocks[0].len() {
            self.blocks.pop_front();
            self.start = 0;
        }
    }

    /// Makes line `index` one that continues no other.
    pub fn unwrap(&mut self, index: usize) {
        let Some(mut left) = index.checked_sub(self.shed) else {
            return;
        };
        let mut at = self.start;
        for block in &mut self.blocks {
            while at < block.len() {
                if left == 0 {
                    block[at + 2] = 0;
                    return;
                }
                (at, left) = (at + length_of(&block[at..]), left - 1);
            }
            at = 0;
        }
    }

    /// The lines that are not shed, from line `first` on.
    pub fn lines(&self, first: usize) -> impl Iterator<Item = Line> {
        let starts = std::iter::once(self.start).chain(std::iter::repeat(0));
        let packed = self.blocks.iter().zip(starts).flat_map(|(block, start)| {
            let mut rest = &block[start..];
            std::iter::from_fn(move || {
                let length = (!rest.is_empty()).then(|| length_of(rest))?;
                rest.split_off(..length)
            })
        });
        let wanted = packed.take(if first < self.len() { usize::MAX } else { 0 });
        (wanted.skip(first.saturating_sub(self.shed)))
            .map(|packed| Line::unpack(&packed[HEADER..], packed[2] == 1))
    }

    /// All its lines, of which a shed one is empty.
    pub fn unpack(&self) -> impl Iterator<Item = Line> {
        let blanks = std::iter::repeat_with(Line::default).take(self.shed);
        blanks.chain(self.lines(0))
    }

    /// One of `lines`, in which up to `shed` empty ones at the start stand for shed ones.
    pub fn pack(lines: impl Iterator<Item = Line>, shed: usize) -> Self {
        let mut history = Self::default();
        for line in lines {
            match history.kept == 0 && history.shed < shed && line.extent() == 0 {
                true => history.shed += 1,
                false => history.push(&line, usize::MAX),
            }
        }
        history
    }
}

/// The length of the line that `packed` starts with.
#[inline]
fn length_of(packed: &[u8]) -> usize {
    HEADER + usize::from(u16::from_le_bytes([packed[0], packed[1]]))
}
