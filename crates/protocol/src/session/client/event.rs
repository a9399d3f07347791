//! What a client tells its owner.

use crate::channel::Size;
use crate::failure::Failure;
use crate::launch::End;
use crate::session::{Inspected, Keyboard, Recording, SessionInfo, StreamId, Welcome};

/// Something that happened on the socket.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// The sign-in is accepted. This comes once for each socket.
    Ready(Welcome),
    /// The sign-in is refused, or the gateway is stopping. Close the socket.
    /// The streams are kept for the next one.
    Refused(Failure),
    /// The link is dead. Drop the socket without waiting for it to close, and
    /// open another.
    Dead,
    /// The token expires in this many seconds. Reconnect with a new one.
    Expiring(u32),
    /// The token is no longer good. Nothing flows, and idle shells are kept
    /// for this many seconds. Reconnect with a new one.
    Locked(u32),
    /// A new token has ended the lock.
    Unlocked,
    /// The answer to [`Client::list`](super::Client::list).
    Sessions(Vec<SessionInfo>),
    /// The answer to [`Client::inspect`](super::Client::inspect).
    Inspected(Inspected),
    /// The sign-in has ended, here or on another socket, and every stream
    /// with it. This many processes may still be running.
    SignedOut(u32),
    /// Something happened to one terminal.
    Stream(StreamId, StreamEvent),
}

/// Something that happened to one terminal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StreamEvent {
    /// It is live. This comes again after every reconnection.
    Attached(Box<SessionInfo>),
    /// Write these bytes, then report them to [`Client::parsed`](super::Client::parsed).
    Output {
        /// The bytes, which may end in the middle of a character.
        bytes: Vec<u8>,
        /// Whether to drop what the terminal replies to them.
        replay: bool,
    },
    /// After all earlier output, reset the terminal and its scrollback, give
    /// it this size, write these bytes as a replay, and report them to
    /// [`Client::parsed`](super::Client::parsed).
    Snapshot {
        /// The size that the bytes are for.
        size: Size,
        /// The bytes.
        bytes: Vec<u8>,
    },
    /// The snapshot that comes next stands for this many bytes of output.
    Gap(u64),
    /// Who is there has changed.
    Viewers {
        /// Whether the owner is attached.
        owner: bool,
        /// The guests' names, empty where the API server gives none.
        guests: Vec<String>,
        /// Those of them who came by their own right, with no link.
        overseers: Vec<String>,
    },
    /// Who types, or who asks to, has changed.
    Keyboard(Keyboard),
    /// A guest may not ask for the keyboard, for this reason.
    KeyboardRefused(Failure),
    /// This many bytes of input went nowhere, since another had the keyboard.
    Dropped(u64),
    /// The session is recorded, or no longer.
    Recording(Recording),
    /// A durable shell is out of reach, or within reach again. Input waits meanwhile.
    Linked(bool),
    /// It has been out of reach for some time, for this reason.
    Unreached(Failure),
    /// Sharing is now on, with this key, or off.
    Shared(Option<String>),
    /// Its gateway will stop in this many seconds, and end it or, if it is busy, leave it cut off.
    Draining(u32),
    /// This happened to its pod. `Ended` follows.
    Cause(String),
    /// No more output will come, and this is why. `Closed` follows.
    Ended(End),
    /// The stream is gone. With a failure, its process may still be running.
    Closed(Option<Failure>),
    /// The stream is gone, because another tab has resumed its session.
    TakenOver,
}
