//! The gateway's memory, and each user's share of it, in bytes.
//!
//! Whatever a user makes the gateway hold has a [`Charge`]. As their share fills,
//! it first becomes tight, which tells holders to shed what they can spare. Then
//! their new work is refused, and last their new requests. Nothing that runs is ended.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use porthole_protocol::failure::{Failure, Refusal};
use tokio::sync::Notify;

use crate::ids::Digest;
use crate::lock;
use crate::metrics::METRICS;

/// The limit where neither the operator nor a cgroup gives one.
pub const DEFAULT_LIMIT: usize = 1 << 30;

/// The eighths of a share at which it is tight, takes no new work, and takes no new request.
const TIGHT: usize = 6;
const FOR_WORK: usize = 7;
const FOR_REQUESTS: usize = 8;

/// All that may be charged.
pub struct Memory {
    /// Notified when a share has grown while it is tight.
    pub tightened: Notify,
    /// The rest of the limit is for the program, for callers who have not signed in, and for waste.
    usable: usize,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    by_user: HashMap<Digest, usize>,
    in_all: usize,
}

/// One user's share.
#[derive(Clone)]
pub struct Share {
    memory: Arc<Memory>,
    user: Digest,
}

/// Some bytes of a share, until it is dropped.
pub struct Charge {
    share: Share,
    bytes: usize,
}

impl Default for Memory {
    fn default() -> Self {
        Self::new(DEFAULT_LIMIT)
    }
}

impl Memory {
    /// That of a gateway which may use `limit` bytes in all.
    pub fn new(limit: usize) -> Self {
        Self {
            tightened: Notify::new(),
            usable: limit / 4 * 3,
            held: Mutex::default(),
        }
    }

    /// The share of `user`.
    pub fn share(self: &Arc<Self>, user: Digest) -> Share {
        let memory = self.clone();
        Share { memory, user }
    }

    fn eighths_of_share(&self, eighths: usize) -> usize {
        self.usable / 4 / 8 * eighths
    }

    /// When the whole is tight, only those who hold more than others must shed.
    fn is_tight(&self, held: &Held, own: usize) -> bool {
        own > self.eighths_of_share(TIGHT)
            || (held.in_all > self.usable / 8 * TIGHT && own >= held.in_all / held.by_user.len())
    }

    /// The last eighth of the whole is kept for those who hold little.
    fn check(&self, own: usize, in_all: usize, eighths: usize) -> Result<(), Failure> {
        let holds_little = own <= self.eighths_of_share(1) / 2;
        let message = if own > self.eighths_of_share(eighths) {
            let share = self.eighths_of_share(FOR_REQUESTS) >> 20;
            format!(
                "one user may hold {share} MiB of the gateway's memory; close terminals, logs or \
                 transfers, or raise --max-memory"
            )
        } else if in_all > self.usable / 8 * if holds_little { 8 } else { 7 } {
            "the gateway's memory is full; --max-memory raises its limit".to_owned()
        } else {
            return Ok(());
        };
        Err(Failure::gateway(Refusal::Limit, message))
    }
}

impl Share {
    /// A charge of nothing yet.
    pub fn charge(&self) -> Charge {
        let share = self.clone();
        Charge { share, bytes: 0 }
    }

    /// Room for new work, or a refusal that names the limit.
    pub fn take(&self, bytes: usize) -> Result<Charge, Failure> {
        let mut charge = self.charge();
        charge.change(bytes, Some(FOR_WORK)).map(|()| charge)
    }

    /// Room for a request or a socket. There is still some when there is
    /// none for new work, so that a user can reach what they have, and end it.
    pub fn take_for_request(&self, bytes: usize) -> Result<Charge, Failure> {
        let mut charge = self.charge();
        charge.change(bytes, Some(FOR_REQUESTS)).map(|()| charge)
    }
}

impl Charge {
    /// How many bytes it is for.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Says how much is held now, whether or not there is room.
    pub fn set(&mut self, bytes: usize) {
        self.change(bytes, None).ok();
    }

    /// Asks to hold this much, as for new work.
    pub fn try_set(&mut self, bytes: usize) -> Result<(), Failure> {
        self.change(bytes, Some(FOR_WORK))
    }

    /// Whether its holder should shed what it can spare.
    pub fn is_tight(&self) -> bool {
        let (Share { memory, user }, held) = (&self.share, lock(&self.share.memory.held));
        (held.by_user.get(user)).is_some_and(|own| memory.is_tight(&held, *own))
    }

    fn change(&mut self, bytes: usize, ceiling: Option<usize>) -> Result<(), Failure> {
        if bytes == self.bytes {
            return Ok(());
        }
        let (Share { memory, user }, grows) = (&self.share, bytes > self.bytes);
        let held = &mut *lock(&memory.held);
        let own = held.by_user.get(user).unwrap_or(&0) - self.bytes + bytes;
        let in_all = held.in_all - self.bytes + bytes;
        if let Some(eighths) = ceiling.filter(|_| grows) {
            memory.check(own, in_all, eighths)?;
        }
        match own {
            0 => held.by_user.remove(user),
            _ => held.by_user.insert(*user, own),
        };
        (held.in_all, self.bytes) = (in_all, bytes);
        METRICS.counted.set(in_all as i64);
        if grows && (memory.is_tight(held, own) || in_all > memory.usable / 8 * TIGHT) {
            memory.tightened.notify_one();
        }
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    /// Takes a mebibyte at a time until that is refused.
    fn fill(share: &Share) -> Vec<Charge> {
        std::iter::from_fn(|| share.take(MIB).ok()).collect()
    }

    #[test]
    fn a_share_is_tight_then_takes_no_work_and_last_no_request() {
        let memory = Arc::new(Memory::default());
        let (ann, bob) = (memory.share([1; 32]), memory.share([2; 32]));
        let (mut first, bobs) = (ann.take(144 * MIB).unwrap(), bob.take(MIB).unwrap());
        assert!(!first.is_tight());
        let rest = fill(&ann);
        assert_eq!(
            (rest.len(), first.is_tight(), bobs.is_tight()),
            (24, true, false)
        );
        let refusal = ann.take(MIB).err().unwrap().message();
        assert!(
            refusal.starts_with("one user may hold 192 MiB"),
            "{refusal}"
        );
        assert!(ann.take_for_request(24 * MIB).is_ok() && ann.take_for_request(25 * MIB).is_err());

        first.set(500 * MIB);
        assert!(first.try_set(499 * MIB).is_ok() && bob.take(MIB).is_ok());
        drop((first, rest, bobs));
        let held = lock(&memory.held);
        assert_eq!((held.in_all, held.by_user.len()), (0, 0));
    }

    #[test]
    fn those_who_hold_much_cannot_keep_out_those_who_hold_little() {
        let memory = Arc::new(Memory::default());
        let heavy = [1, 2, 3, 4, 5].map(|user| fill(&memory.share([user; 32])));
        assert_eq!(heavy.each_ref().map(Vec::len), [168, 168, 168, 168, 12]);
        let light = memory.share([9; 32]).take(MIB).unwrap();
        assert!(heavy[0][0].is_tight() && !light.is_tight());
    }
}
