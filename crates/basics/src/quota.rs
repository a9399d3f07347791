//! Counting what each user holds, and what all of them do.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use porthole_protocol::failure::{Failure, Refusal};

use crate::ids::Digest;
use crate::lock;

/// Two limits on one kind of thing.
pub struct Quota {
    noun: &'static str,
    flag: &'static str,
    per_user: usize,
    in_all: usize,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    by_user: HashMap<Digest, usize>,
    in_all: usize,
}

/// One of the things, until it is dropped.
pub struct Slot {
    quota: Arc<Quota>,
    user: Digest,
}

impl Quota {
    /// Limits on `noun`, which is a plural. `flag` and its `-per-user` form set them.
    pub fn new(
        noun: &'static str,
        flag: &'static str,
        per_user: usize,
        in_all: usize,
    ) -> Arc<Self> {
        Arc::new(Self {
            noun,
            flag,
            per_user,
            in_all,
            held: Mutex::default(),
        })
    }

    /// Whether `user` is at their own limit.
    pub fn is_full_for(&self, user: Digest) -> bool {
        lock(&self.held).by_user.get(&user).copied().unwrap_or(0) >= self.per_user
    }

    /// One more for `user`, or a refusal that names the limit.
    pub fn take(self: &Arc<Self>, user: Digest) -> Result<Slot, Failure> {
        let (noun, flag, per_user, in_all) = (self.noun, self.flag, self.per_user, self.in_all);
        let mut held = lock(&self.held);
        let message = if held.by_user.get(&user).copied().unwrap_or(0) >= per_user {
            format!("one user may have {per_user} {noun}; close one, or raise {flag}-per-user")
        } else if held.in_all >= in_all {
            format!("the gateway is at its limit of {in_all} {noun}; {flag} raises it")
        } else {
            *held.by_user.entry(user).or_default() += 1;
            held.in_all += 1;
            let quota = self.clone();
            return Ok(Slot { quota, user });
        };
        Err(Failure::gateway(Refusal::Limit, message))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut held = lock(&self.quota.held);
        held.in_all -= 1;
        if let Some(count @ 2..) = held.by_user.remove(&self.user) {
            held.by_user.insert(self.user, count - 1);
        }
    }
}
