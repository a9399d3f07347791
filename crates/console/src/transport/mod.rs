//! The rules of the connections that carry a terminal's bytes. They are driven
//! by their sockets, not by `update`, which hears only how they stand.

mod backoff;
mod flood;
mod redial;
mod sessions;
#[cfg(test)]
mod tests;

pub use self::flood::FloodCap;
pub use self::sessions::{Output, SessionConnection};
