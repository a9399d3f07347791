//! The boundary between a terminal and the two socket protocols.

mod backoff;
mod channel;
mod flood;
mod link;
mod session;

use std::rc::Rc;

pub use channel::Channel;
pub use link::{Link, LinkState};
use porthole_protocol::channel::Size;
use porthole_protocol::session::StreamEvent;
pub use session::Session;

/// Where a transport reports. The channel protocol uses some of the events.
pub type Sink = Rc<dyn Fn(StreamEvent)>;

/// The way to one process.
pub trait Transport {
    /// Sends input, or returns false if too much is waiting already.
    fn input(&self, bytes: &[u8]) -> bool;
    fn resize(&self, size: Size);
    /// The terminal has parsed `count` more bytes.
    fn parsed(&self, count: usize);
    /// Ends the process. The sink then hears whether it may remain.
    fn hang_up(&self);
    /// What only the session protocol can do.
    fn session(&self) -> Option<&Session> {
        None
    }
}
