//! Running as one of several replicas, with no shared store.
//!
//! Whatever lives in one replica's memory has an id that names the replica
//! ([`ids`]). The public port's [`entry`] sends a request on to that replica,
//! which it finds in the [`directory`]. The peer [`port`] runs it through the
//! same guard and routes as any other, less the entry: so the caller is checked
//! again, and nothing is forwarded twice.

mod directory;
pub mod drain;
pub mod entry;
mod forward;
mod handles;
mod ids;
pub mod port;
mod previews;
mod settings;
mod tls;

pub use directory::{Missing, Peer, Peers, Question};
pub use forward::Arrival;
pub use ids::{ID_LENGTH, elsewhere, mint};
pub use settings::Settings;
