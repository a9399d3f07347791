//! One terminal on a [`Link`].

use std::rc::Rc;

use porthole_protocol::channel::Size;
use porthole_protocol::launch::Program;
use porthole_protocol::session::StreamId;
use porthole_protocol::target::Target;

use super::{Link, Sink, Transport};

/// A stream of the session protocol.
pub struct Session {
    link: Rc<Link>,
    stream: StreamId,
}

impl Session {
    /// Starts `program` in `target`.
    pub fn open(link: &Rc<Link>, target: Target, program: Program, size: Size, sink: Sink) -> Self {
        let stream = link.add(sink, false, |client| client.open(target, program, size));
        Self {
            link: link.clone(),
            stream,
        }
    }

    /// Takes up the session called `id`.
    pub fn resume(link: &Rc<Link>, id: &str, size: Size, sink: Sink) -> Self {
        let stream = link.add(sink, true, |client| client.resume(id, size));
        Self {
            link: link.clone(),
            stream,
        }
    }

    /// Watches the session that was shared under `key`.
    pub fn watch(link: &Rc<Link>, key: &str, sink: Sink) -> Self {
        let stream = link.add(sink, false, |client| client.watch(key));
        Self {
            link: link.clone(),
            stream,
        }
    }

    /// Lets guests watch, or sends them away.
    pub fn share(&self, on: bool) {
        self.link.with(|client| {
            if on {
                client.share(self.stream)
            } else {
                client.revoke(self.stream)
            }
        });
    }

    /// Leaves the process running, to be resumed within the grace period.
    pub fn detach(&self) {
        self.link.remove(self.stream);
    }

    /// How many bytes, typed in an outage, wait for the user's consent.
    pub fn held_input(&self) -> usize {
        self.link.held_input(self.stream)
    }

    /// Sends them.
    pub fn release_input(&self) {
        self.link.release_input(self.stream);
    }
}

impl Transport for Session {
    fn input(&self, bytes: &[u8]) -> bool {
        self.link.input(self.stream, bytes)
    }

    fn resize(&self, size: Size) {
        self.link.with(|client| client.resize(self.stream, size));
    }

    fn parsed(&self, count: usize) {
        self.link.with(|client| client.parsed(self.stream, count));
    }

    fn hang_up(&self) {
        self.link.with(|client| client.close(self.stream));
    }

    fn session(&self) -> Option<&Session> {
        Some(self)
    }
}
