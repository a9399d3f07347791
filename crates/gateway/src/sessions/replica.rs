//! What a replica's sessions are asked by its peers, and told by a drain.

use porthole_protocol::session::StreamId;
use tokio::time::Instant;

use super::handles::Handles;
use super::{Digest, Sessions};

impl Sessions {
    /// Whether there is a sign-in with this key.
    pub fn knows(&self, key: &Digest) -> bool {
        !self.registry.with_key(key).is_empty()
    }

    /// Whether this stream of `client` holds one of that sign-in's sessions.
    pub fn is_held(&self, key: &Digest, client: &str, stream: StreamId) -> bool {
        let sign_ins = self.registry.with_key(key);
        let mut sessions = sign_ins.iter().flat_map(|sign_in| sign_in.sessions());
        sessions.any(|session| {
            let holder = &session.state().holder;
            holder.client == client && holder.stream == stream
        })
    }

    /// The handles that this replica has issued.
    pub fn handles(&self) -> &Handles {
        &self.registry.handles
    }

    /// Starts no more sessions, and warns every terminal that it has until `deadline`.
    pub fn drain(&self, deadline: Instant) {
        self.registry.drain(deadline);
    }

    /// Whether [`Sessions::drain`] has been called.
    pub fn is_draining(&self) -> bool {
        self.registry.drains_until().is_some()
    }
}
