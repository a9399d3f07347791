//! The newest output, by its offsets.

use crate::modes::Modes;

pub struct History<'a> {
    ring: &'a mut [u8],
    /// The offset of the next byte to come.
    pub end: u64,
    /// What the output before [`History::first`] has set.
    pub modes: Modes,
}

impl<'a> History<'a> {
    pub fn new(ring: &'a mut [u8]) -> Self {
        Self {
            ring,
            end: 0,
            modes: Modes::default(),
        }
    }

    pub fn capacity(&self) -> u64 {
        self.ring.len() as u64
    }

    /// The offset of the oldest byte that is held.
    pub fn first(&self) -> u64 {
        self.end.saturating_sub(self.capacity())
    }

    pub fn push(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (at, is_full) = (self.end % self.capacity(), self.end >= self.capacity());
            let place = &mut self.ring[at as usize..];
            let count = place.len().min(bytes.len());
            if is_full {
                place[..count].iter().for_each(|it| self.modes.feed(*it));
            }
            place[..count].copy_from_slice(&bytes[..count]);
            (self.end, bytes) = (self.end + count as u64, &bytes[count..]);
        }
    }

    /// Up to `most` bytes from `offset`, which must be held.
    pub fn piece(&self, offset: u64, most: usize) -> &[u8] {
        let rest = &self.ring[(offset % self.capacity()) as usize..];
        &rest[..rest.len().min(most).min((self.end - offset) as usize)]
    }
}
