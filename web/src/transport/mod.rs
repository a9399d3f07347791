//! The boundary between a terminal and the two socket protocols.

mod direct;
mod sessions;

use std::cell::RefCell;
use std::rc::Rc;

use porthole_console::pane::PaneId;
use porthole_protocol::channel::Size;
use porthole_protocol::session::{StreamEvent, StreamId};

pub use self::direct::{DirectExec, give_order};
pub use self::sessions::SessionSocket;
use crate::api::Api;

/// An account's way to its cluster, which is replaced when its token is renewed.
pub type CurrentApi = Rc<RefCell<Api>>;

/// Where a transport reports. Direct mode uses some of the events.
#[derive(Clone)]
pub struct Sink {
    pub pane: Option<PaneId>,
    pub report: Rc<dyn Fn(StreamEvent)>,
}

/// The way to one process.
#[derive(Clone)]
pub enum Transport {
    Session(Rc<SessionSocket>, StreamId),
    Direct(Rc<DirectExec>),
}

impl Transport {
    /// Sends input, or returns false if too much is waiting already.
    pub fn input(&self, bytes: &[u8]) -> bool {
        match self {
            Self::Session(socket, id) => socket.drive(|it, now| it.input(now, *id, bytes)),
            Self::Direct(exec) => exec.input(bytes),
        }
    }

    pub fn resize(&self, size: Size) {
        match self {
            Self::Session(socket, id) => socket.with_client(|client| client.resize(*id, size)),
            Self::Direct(exec) => exec.resize(size),
        }
    }

    /// The terminal has parsed `count` more bytes.
    pub fn parsed(&self, count: usize) {
        match self {
            Self::Session(socket, id) => socket.with_client(|client| client.parsed(*id, count)),
            Self::Direct(exec) => exec.parsed(count),
        }
    }

    /// Ends the process. The sink then hears whether it may remain.
    pub fn hang_up(&self) {
        match self {
            Self::Session(socket, id) => socket.with_client(|client| client.close(*id)),
            Self::Direct(exec) => exec.hang_up(),
        }
    }
}
