//! The numbers of a control sequence.

const MAX_PARAMS: usize = 32;

/// At least one number, where a missing one is 0.
pub struct Params {
    values: [u16; MAX_PARAMS],
    len: usize,
    /// Bit `n` is set when a colon, not a semicolon, came before value `n`.
    joined: u64,
}

impl Params {
    /// Reads digits, colons and semicolons from the start of `text`, and returns what follows.
    #[inline]
    pub fn parse(text: &[u8]) -> (Params, &[u8]) {
        let mut params = Params {
            values: [0; MAX_PARAMS],
            len: 0,
            joined: 0,
        };
        let mut value = 0;
        let mut rest = text;
        while let [byte @ b'0'..=b';', after @ ..] = rest {
            if *byte <= b'9' {
                value = (value * 10 + u32::from(byte - b'0')).min(u16::MAX.into());
            } else {
                params.push(std::mem::take(&mut value));
                params.joined |= u64::from(*byte == b':') << params.len;
            }
            rest = after;
        }
        params.push(value);
        (params, rest)
    }

    fn push(&mut self, value: u32) {
        if let Some(slot) = self.values.get_mut(self.len) {
            *slot = value as u16;
            self.len += 1;
        }
    }

    /// Each parameter with its sub-parameters; no group is empty.
    pub fn groups(&self) -> impl Iterator<Item = &[u16]> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = end;
            if start >= self.len {
                return None;
            }
            end = (start + 1 + (self.joined >> (start + 1)).trailing_ones() as usize).min(self.len);
            Some(&self.values[start..end])
        })
    }

    /// Parameter `index`, or 0.
    pub fn get(&self, index: usize) -> usize {
        self.groups().nth(index).map_or(0, |group| group[0].into())
    }

    /// Parameter `index` as a count or position, for which 0 means 1.
    pub fn count(&self, index: usize) -> usize {
        self.get(index).max(1)
    }
}
