//! What a session is given, and what it asks for in return.

use std::time::{Duration, Instant};

use porthole_protocol::channel::Size;
use porthole_protocol::failure::Failure;
use porthole_protocol::launch::{End, Program};
use porthole_protocol::session::{Position, Recording, StreamId, Work};
use porthole_protocol::target::Target;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Names one attachment to one session. It is never used twice.
pub type ViewerId = u64;

/// The operator's limits on each session.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// How many bytes of output are kept to replay.
    pub buffer: usize,
    /// The most guests.
    pub max_guests: usize,
    /// How long it is kept at its prompt while detached.
    pub grace: Duration,
    /// How long it is kept at its prompt with no input and no output.
    pub idle: Duration,
    /// How long it waits at its prompt for a new token.
    pub lock_grace: Duration,
    /// How long it may last, busy or not.
    pub max_age: Option<Duration>,
}

/// A stream of one client, whichever socket carries it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    /// The client's random name.
    pub client: String,
    /// Its number for the stream.
    pub stream: StreamId,
}

impl Holder {
    /// Its number as a typist, which a keeper holds. Gateways of different releases must agree on that.
    pub fn typist(&self) -> u64 {
        let digest = Sha256::digest(format!("{}:{}", self.stream, self.client));
        u64::from_be_bytes(*digest.first_chunk().expect("it has 32 bytes"))
    }
}

/// What a keeper says as a link begins.
#[derive(Debug, Clone, Copy)]
pub struct Linked {
    /// Where its output ends so far.
    pub end: u64,
    /// Who typed last, or 0, and how much of their input the terminal was given.
    pub typed: (u64, u64),
    /// How long ago the shell started.
    pub age: Duration,
    /// The last [`ToProcess::Grace`] that it was sent.
    pub grace: Duration,
    /// The terminal's size.
    pub size: Size,
}

/// What a session is opened with.
#[derive(Debug, Clone)]
pub struct Request {
    /// Its random id.
    pub id: String,
    /// What finds its processes in the container.
    pub mark: String,
    /// The stream that opened it.
    pub opener: Holder,
    /// The user's name, if the API server gives one.
    pub owner: Option<String>,
    /// Where it runs.
    pub target: Target,
    /// What it runs.
    pub program: Program,
    /// The terminal's first size.
    pub size: Size,
}

/// As whom a viewer attaches.
pub enum Role {
    /// The owner, who may type.
    Owner {
        /// Their stream.
        holder: Holder,
        /// Whether to take the session from another stream of theirs.
        take: bool,
        /// Their terminal's size.
        size: Size,
    },
    /// A guest, whose rights have been checked.
    Guest {
        /// Their stream, under a name that no other user can have.
        holder: Holder,
        /// The key that they were given. An overseer needs none, and cannot be sent away.
        key: Option<String>,
        /// Their name.
        name: String,
    },
}

/// On whose authority a session is stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum By {
    /// Its owner's. Even a busy shell is hung up, and nobody will want its screen.
    Owner,
    /// The operator's. Even a busy shell is hung up.
    Operator,
    /// Only the gateway's, which never signals a busy shell.
    Gateway,
}

/// Something that has happened. A guest's events change nothing but who types.
pub enum Event<'a> {
    /// A viewer that has the output up to this position attaches. If it may not,
    /// that is the next thing that it is told.
    Attached(ViewerId, Role, Option<Position>),
    /// A viewer's terminal has parsed this many bytes more.
    Parsed(ViewerId, u32),
    /// A viewer sent input, which starts at this offset.
    Typed(ViewerId, u64, &'a [u8]),
    /// A viewer asks for the keyboard, or takes it, for their input from this offset on.
    Wanted(ViewerId, u64),
    /// A viewer gives the keyboard to this guest. Without one they decline, give it back or stop asking.
    Passed(ViewerId, Option<ViewerId>),
    /// A viewer's terminal has this size.
    Resized(ViewerId, Size),
    /// A viewer shares the session, under this key unless it has one, or stops sharing.
    Shared(ViewerId, Option<String>),
    /// A viewer names the session.
    Named(ViewerId, Option<String>),
    /// A viewer asked to detach, which proves that it saw what it was sent. With
    /// true, it may yet want the screen of a session that is over.
    Detached(ViewerId, bool),
    /// A viewer is gone.
    Left(ViewerId),
    /// A new try at starting the process has connected.
    Connected,
    /// The process is known to run.
    Started,
    /// It printed this.
    Printed(&'a [u8]),
    /// It is durable, and its keeper is in this folder.
    Kept(String),
    /// That keeper could not start.
    NotKept,
    /// There is a link to the keeper. Its output goes on from where the session's ends.
    Linked(Linked),
    /// That link is lost.
    Unlinked,
    /// Tries at a new one have failed for some time, the last for this reason.
    Unreached(Failure),
    /// The keeper has given the terminal this typist's input, up to this offset.
    Took(u64, u64),
    /// The keeper holds no output before this offset. These bytes stand for what is lost.
    Skipped(u64, &'a [u8]),
    /// This happened to its pod.
    Explained(String),
    /// Its output ended in this way.
    Ended(End),
    /// It must end for this reason.
    Stopped(Failure, By),
    /// A check that began at this time found this in it.
    Checked(Work, Instant),
    /// Its place is needed for this reason, and is given up if it is idle and detached.
    Crowded(Failure),
    /// Its processes may run on, for this reason, and can still be hung up.
    CutOff(Failure),
    /// There is no room for its screen.
    Forgotten,
    /// It is time to free what is no longer of use.
    Swept,
    /// Memory is short, so it must free what it can spare.
    Squeezed,
    /// The gateway is on its way out.
    Draining,
    /// Nothing is left to try. This is why its process may remain, if it may.
    Closed(Option<Failure>),
    /// This is now recorded.
    Recording(Recording),
    /// Since this time its owner has had no good token, or they have one again.
    Locked(Option<Instant>),
    /// Its [deadline](crate::Session::deadline) may have come.
    Tick,
}

/// Who has something new to do.
#[must_use]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Effects {
    /// Each viewer may have something to be sent.
    pub wake_viewers: bool,
    /// The process may have.
    pub wake_process: bool,
    /// The session's deadline or its end may have changed.
    pub wake_supervisor: bool,
    /// The viewer has broken this rule of the protocol, so its socket must end.
    pub violation: Option<&'static str>,
}

/// What the process must be sent.
#[derive(Debug, PartialEq, Eq)]
pub enum ToProcess {
    /// The terminal's size.
    Size(Size),
    /// Input. Unless a keeper must confirm it, it now counts as delivered, so its viewer must be woken.
    Input(Vec<u8>),
    /// The input that follows is this guest's, or the owner's. The last turn had so many bytes.
    Turn(Option<ViewerId>, u64),
    /// For a keeper: the input that follows is this typist's, from this offset.
    Typist(u64, u64),
    /// For a keeper: how long the shell may sit at its prompt with no link.
    Grace(Duration),
}
