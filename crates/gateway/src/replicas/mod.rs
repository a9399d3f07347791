//! Running as one of several replicas, with no shared store.
//!
//! Whatever lives in one replica's memory has an id that names the replica, which
//! the others find in the [`Directory`]. They do two things with it. They forward
//! a caller's request just as it came, so the owner judges the caller for itself.
//! And they ask it one of the typed `questions`. The peer port serves the same
//! routes as the public one, less [`forward`], so nothing is forwarded twice.

mod departures;
mod directory;
mod forwarding;
mod gather;
mod port;
mod questions;
mod relay;
mod sending;
mod tls;

use std::sync::Arc;

use porthole_access::sign_in::SignIns;

use crate::features::previews::Previews;
use crate::features::terminals::Terminals;
use crate::services::Services;
use crate::settings::Settings;
pub use directory::Directory;
pub use forwarding::forward;
pub use gather::{fetch_handle, gather_previews};
pub use port::{PeerPort, check, peer_routes};
pub use tls::PEER_NAME;

/// The other replicas, and all that this one can be asked about.
pub struct Replicas {
    pub directory: Arc<Directory>,
    pub settings: Arc<Settings>,
    pub services: Arc<Services>,
    pub sign_ins: Arc<SignIns>,
    pub terminals: Arc<Terminals>,
    pub previews: Arc<Previews>,
}
