//! Gathering steady output into fewer frames, and compressing them.

use std::time::{Duration, Instant};

use porthole_protocol::session::Deflater;

/// The memory that a compressor takes.
const COMPRESSOR: usize = 320 * 1024;
/// How much output makes a stream worth one.
const WORTHWHILE: usize = 4 * 1024;
/// How long output is gathered.
const GATHER: Duration = Duration::from_millis(40);
/// After a silence this long, the compressor is freed.
const SILENCE: Duration = Duration::from_secs(10);

/// One terminal's compression. It must never be given the echo of a key.
#[derive(Default)]
pub struct Packer {
    deflater: Option<Deflater>,
    /// How much came since the last silence, and when the last of it did.
    spell: Option<(usize, Instant)>,
}

impl Packer {
    /// Until when a frame that is not full should wait for more.
    pub fn gathers_until(&self, now: Instant) -> Option<Instant> {
        let (_, last) = self.spell.filter(|_| self.deflater.is_some())?;
        Some(last + GATHER).filter(|until| now < *until)
    }

    /// The compressed form of the next frame's `output`, if it is to have one.
    pub fn pack(&mut self, output: &[u8], now: Instant) -> Option<Vec<u8>> {
        let before = self.spell.map_or(0, |(bytes, _)| bytes);
        self.spell = Some((before.saturating_add(output.len()), now));
        (before >= WORTHWHILE).then(|| self.deflater.get_or_insert_default().deflate(output))
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        self.deflater.as_ref().map_or(0, |_| COMPRESSOR)
    }

    /// Frees the compressor of a stream that has gone quiet.
    pub fn rest(&mut self, now: Instant) {
        if self.spell.is_some_and(|(_, last)| now >= last + SILENCE) {
            *self = Self::default();
        }
    }
}
