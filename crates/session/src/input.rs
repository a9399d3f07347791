//! A session's input: each byte taken once, however often it is sent.

use std::collections::VecDeque;

use porthole_protocol::channel::MAX_INPUT;

/// The most input that may wait for a process, in bytes.
pub const INPUT_WINDOW: usize = 64 * 1024;

/// No client types more, so sums of offsets cannot overflow.
const MAX_OFFSET: u64 = 1 << 53;

/// One turn's input that has yet to go on to the process.
#[derive(Default)]
pub struct Input {
    queue: VecDeque<u8>,
    /// The offset at which it began.
    start: u64,
    /// Whether its first input may begin later than that.
    may_skip: bool,
    delivered: u64,
    /// How much of the queue a keeper has been sent, and has yet to confirm.
    sent: usize,
}

impl Input {
    /// That of a typist whose input counts from `offset`.
    pub fn at(offset: u64) -> Self {
        let start = offset.min(MAX_OFFSET);
        Self {
            start,
            delivered: start,
            ..Self::default()
        }
    }

    /// The same where what follows `offset` may have been dropped and acknowledged, as by another gateway.
    pub fn at_least(offset: u64) -> Self {
        Self {
            may_skip: true,
            ..Self::at(offset)
        }
    }

    /// Takes what is new in `bytes`, which start at `offset`.
    pub fn receive(&mut self, offset: u64, bytes: &[u8]) -> Result<(), &'static str> {
        if std::mem::take(&mut self.may_skip) && offset > self.delivered {
            *self = Self::at(offset);
        }
        let known = (self.received())
            .checked_sub(offset)
            .ok_or("input must have no holes in its offsets")?;
        let new = &bytes[known.min(bytes.len() as u64) as usize..];
        if self.queue.len() + new.len() > INPUT_WINDOW {
            return Err("more input is unacknowledged than the window allows");
        }
        self.queue.extend(new);
        Ok(())
    }

    /// The next message's worth, which from now on counts as delivered.
    pub fn take(&mut self) -> Option<Vec<u8>> {
        let count = self.queue.len().min(MAX_INPUT);
        self.delivered += count as u64;
        (count > 0).then(|| self.queue.drain(..count).collect())
    }

    /// The next message's worth, which stays until it is confirmed.
    pub fn send(&mut self) -> Option<Vec<u8>> {
        let unsent = self.queue.range(self.sent..).take(MAX_INPUT);
        let bytes = Vec::from_iter(unsent.copied());
        self.sent += bytes.len();
        (!bytes.is_empty()).then_some(bytes)
    }

    /// Counts what was sent as delivered, up to `offset`, and says whether that is news.
    pub fn confirm(&mut self, offset: u64) -> bool {
        let count = offset.saturating_sub(self.delivered).min(self.sent as u64);
        self.queue.drain(..count as usize);
        (self.delivered, self.sent) = (self.delivered + count, self.sent - count as usize);
        count > 0
    }

    /// Has what is unconfirmed sent again, and gives its offset.
    pub fn rewind(&mut self) -> u64 {
        self.sent = 0;
        self.delivered
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    /// The offset of the first byte that has not come.
    pub fn received(&self) -> u64 {
        self.delivered + self.queue.len() as u64
    }

    /// Whether nothing waits.
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// The offset of the first byte that has not been delivered.
    pub fn delivered(&self) -> u64 {
        self.delivered
    }
}
