//! What every request meets before a feature does: the listener, its place
//! among the connections, the origin checks, and the reading of its token.

pub mod address;
pub mod assets;
pub mod body;
pub mod caller;
mod http2;
pub mod listener;
pub mod metrics;
pub mod origin;
pub mod refusal;
pub mod refusal_log;
pub mod socket;
