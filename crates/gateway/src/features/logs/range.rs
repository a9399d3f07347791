//! The end of a range of time. A node cannot be told where to stop, and its two
//! streams can be a little out of order.

use bytes::Bytes;

use super::reader::stamp;

/// More than the longest time that a node writes.
const MAX_STAMP: usize = 40;

/// Tells the lines of a range from those after it.
pub struct RangeEnd {
    /// The range's last second.
    until: Option<u64>,
    /// Whether a line has come that is so late that none of the range can follow.
    pub is_past: bool,
    /// The start of a line whose time has not come whole.
    head: Vec<u8>,
    /// Whether the rest of this line is in the range, once that is known.
    keeps: Option<bool>,
}

impl RangeEnd {
    pub fn new(until: Option<u64>) -> Self {
        Self {
            until,
            is_past: false,
            head: Vec::new(),
            keeps: None,
        }
    }

    /// Whether a line of this `time`, in nanoseconds, is in the range.
    pub fn admits(&mut self, time: Option<u64>) -> bool {
        let second = time.unwrap_or_default() / 1_000_000_000;
        let late = second.saturating_sub(self.until.unwrap_or(u64::MAX));
        self.is_past |= late > 1;
        late == 0
    }

    /// What is in the range, of the next `bytes` of a log.
    pub fn cut(&mut self, bytes: Bytes) -> Bytes {
        if self.until.is_none() {
            return bytes;
        }
        let mut kept = Vec::new();
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.head.extend_from_slice(part);
            let ends_line = part.ends_with(b"\n");
            let has_stamp = self.head.len() > MAX_STAMP || self.head.contains(&b' ');
            if self.keeps.is_none() && (has_stamp || ends_line) {
                self.keeps = Some(self.admits(stamp(&self.head).map(|it| it.0)));
            }
            match self.keeps {
                Some(true) => kept.append(&mut self.head),
                Some(false) => self.head.clear(),
                None => {}
            }
            self.keeps.take_if(|_| ends_line);
        }
        kept.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_is_cut_after_the_last_second_wherever_its_pieces_end() {
        let line = |second, text| format!("1970-01-01T00:00:0{second}.500000000Z {text}\n");
        let lines = [
            line(4, "in it"),
            line(6, "late"),
            line(5, "out of order"),
            line(7, "past"),
        ];
        for size in 1..80 {
            let (mut end, mut kept) = (RangeEnd::new(Some(5)), Vec::new());
            for piece in lines[..3].concat().as_bytes().chunks(size) {
                kept.extend(end.cut(Bytes::copy_from_slice(piece)));
            }
            assert_eq!(kept, format!("{}{}", lines[0], lines[2]).as_bytes());
            assert!(!end.is_past);
            assert!(end.cut(lines[3].clone().into()).is_empty() && end.is_past);
        }
    }
}
