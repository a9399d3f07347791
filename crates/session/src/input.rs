//! A session's input: each byte taken once, however often it is sent.

use std::collections::VecDeque;

use porthole_protocol::channel::MAX_INPUT;

/// The most input that may wait for a process, in bytes.
pub const INPUT_WINDOW: usize = 64 * 1024;

/// The holder's input that has yet to go on to the process.
#[derive(Default)]
pub struct Input {
    queue: VecDeque<u8>,
    delivered: u64,
}

impl Input {
    /// Takes what is new in `bytes`, which start at `offset`.
    pub fn receive(&mut self, offset: u64, bytes: &[u8]) -> Result<(), &'static str> {
        let received = self.delivered + self.queue.len() as u64;
        let known = received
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

    /// The offset of the first byte that has not been delivered.
    pub fn delivered(&self) -> u64 {
        self.delivered
    }
}
