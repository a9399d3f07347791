//! A row as bytes: runs of cells in one pen. Each run is its pen, its length and its glyphs.

use super::{FIRST_CLUSTER, GLYPH_BITS, GLYPH_MASK, Line, TAIL};
use crate::pen::Pen;

/// No cell holds a control character, so these stand for what is no character.
const PACKED_TAIL: u32 = 1;
const PACKED_CLUSTER: u32 = 2;

impl Line {
    /// Appends its cells, in fewer than 64 KiB.
    #[inline]
    pub fn pack(&self, out: &mut Vec<u8>) {
        let mut rest = &self.cells[..self.extent()];
        while let Some(first) = rest.first() {
            let number = first >> GLYPH_BITS;
            let length = match self.pens.is_empty() {
                true => None,
                false => rest.iter().position(|cell| cell >> GLYPH_BITS != number),
            };
            let run;
            (run, rest) = rest.split_at(length.unwrap_or(rest.len()));
            match number {
                0 => Pen::default().pack(out),
                _ => self.pens[number as usize - 1].pack(out),
            }
            write_number(run.len() as u32, out);
            if run.iter().fold(0, |all, cell| all | cell) & GLYPH_MASK < 0x80 {
                out.extend(run.iter().map(|cell| *cell as u8));
            } else {
                (run.iter()).for_each(|cell| self.pack_glyph(cell & GLYPH_MASK, out));
            }
        }
    }

    fn pack_glyph(&self, code: u32, out: &mut Vec<u8>) {
        match code {
            TAIL => write_number(PACKED_TAIL, out),
            FIRST_CLUSTER.. => {
                let text = &self.clusters[(code - FIRST_CLUSTER) as usize];
                out.extend([PACKED_CLUSTER as u8, text.len() as u8]);
                out.extend_from_slice(text.as_bytes());
            }
            _ => write_number(code, out),
        }
    }

    /// The row that [`Line::pack`] made `packed` of.
    pub fn unpack(mut packed: &[u8], wrapped: bool) -> Self {
        let mut line = Self {
            wrapped,
            ..Self::default()
        };
        while !packed.is_empty() {
            let pen = line.pen_bits(Pen::unpack(&mut packed));
            let length = read_number(&mut packed) as usize;
            let (start, rest) = packed.split_at(length);
            if (start.iter()).fold(true, |all, it| all & matches!(it, 0 | 0x20..0x80)) {
                (line.cells).extend(start.iter().map(|byte| pen | u32::from(*byte)));
                packed = rest;
                continue;
            }
            for _ in 0..length {
                let code = line.unpack_glyph(&mut packed);
                line.cells.push(pen | code);
            }
        }
        line
    }

    fn unpack_glyph(&mut self, packed: &mut &[u8]) -> u32 {
        match read_number(packed) {
            PACKED_TAIL => TAIL,
            PACKED_CLUSTER => {
                let length = read_number(packed) as usize;
                let text = packed.split_off(..length).unwrap_or_default();
                self.clusters.push(String::from_utf8_lossy(text).into());
                FIRST_CLUSTER + self.clusters.len() as u32 - 1
            }
            code => code,
        }
    }
}

/// Seven bits to a byte, the low ones first.
#[inline]
fn write_number(mut number: u32, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn read_number(packed: &mut &[u8]) -> u32 {
    let (mut number, mut shift) = (0, 0);
    while let Some(byte) = packed.split_off_first() {
        number |= u32::from(byte & 0x7f) << shift;
        if *byte < 0x80 {
            break;
        }
        shift += 7;
    }
    number
}
