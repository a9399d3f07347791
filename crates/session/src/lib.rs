//! One shell's life as a state machine: its offsets, its viewers, who types,
//! and when it ends.
//!
//! A [`Session`] is told each [`Event`] with the time, and returns [`Effects`].
//! It has no socket, reads no clock, makes no id and knows no Kubernetes.

mod event;
mod flood;
mod flow;
mod input;
mod keyboard;
mod output;
mod packer;
mod session;
#[cfg(test)]
mod tests;
mod timers;
mod viewer;

use std::time::Instant;

pub use event::{By, Effects, Event, Holder, Limits, Linked, Request, Role, ToProcess, ViewerId};

pub use input::INPUT_WINDOW;
pub use output::{OUTPUT_WINDOW, SCROLLBACK, area};
pub use session::Session;
pub use timers::stopping;
pub use viewer::{Next, not_shared};

/// The time from `now` until `deadline`, to the nearest second.
pub fn seconds_until(deadline: Instant, now: Instant) -> u32 {
    let left = deadline.saturating_duration_since(now);
    left.as_secs_f64().round() as u32
}
