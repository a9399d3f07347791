//! Control frames: JSON, one enum for each direction.

use serde::{Deserialize, Serialize};

use super::{Inspected, Inspection, Keyboard, Message, SessionInfo, StreamId};
use crate::channel::Size;
use crate::failure::Failure;
use crate::launch::{End, Program};
use crate::target::Target;

/// The first message on every socket.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// The cluster that the socket's token is for.
    pub cluster: String,
    /// Random text that lasts as long as the sign-in.
    pub secret: String,
    /// Random text that lasts as long as the client's memory of its streams.
    pub client: String,
    /// How many sockets the client has opened. An earlier one is not heeded.
    #[serde(default)]
    pub attempt: u32,
    /// Additions to the protocol that the client knows.
    #[serde(default)]
    pub extras: Vec<String>,
}

impl std::fmt::Debug for Hello {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Hello({:?}, <hidden>)", self.cluster)
    }
}

/// The answer to a [`Hello`] that was accepted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Welcome {
    /// The user, as the API server names them, if it does.
    pub user: Option<String>,
    /// While this stays the same, the gateway remembers every `open`.
    pub epoch: String,
    /// The longest that the gateway stays silent, in milliseconds.
    pub heartbeat_ms: u32,
    /// How many lines above the screen a snapshot holds.
    pub scrollback: u32,
    /// The most input of one stream that may be unacknowledged, in bytes.
    pub input_window: u32,
    /// The longest message that the gateway takes, in bytes.
    pub max_frame: u32,
    /// How long an idle session outlives its socket, in seconds.
    pub grace_seconds: u32,
    /// If the token is no longer good, what [`FromGateway::Locked`] would say.
    pub locked_seconds: Option<u32>,
    /// The client's extras that are in use on this socket.
    pub extras: Vec<String>,
}

/// What a terminal already has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The offset of the next output that it needs.
    pub offset: u64,
    /// How many bytes it has yet to parse, and will acknowledge.
    pub unparsed: u32,
    /// Whether its last snapshot was a brief one.
    #[serde(default)]
    pub brief: bool,
}

/// What is recorded of a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Recording {
    /// What it prints.
    Output,
    /// That, and what is typed.
    OutputAndInput,
    /// Nothing any more, since the store failed.
    Failed,
}

/// A control frame from the client.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FromClient {
    /// Signs in.
    Hello(Hello),
    /// Starts a session. A repeat within one epoch starts no second one.
    Open {
        /// The new stream.
        stream: StreamId,
        /// Where to run.
        target: Target,
        /// What to run.
        program: Program,
        /// The terminal's size.
        size: Size,
    },
    /// Attaches to one of the sign-in's sessions.
    Resume {
        /// The stream.
        stream: StreamId,
        /// The session's id.
        session: String,
        /// The terminal's size.
        size: Size,
        /// Whether to take the session from another stream that has had it since.
        take: bool,
        /// Where to go on from. Without it, a snapshot comes first.
        from: Option<Position>,
    },
    /// Attaches to a durable shell whose gateway has lost it, or let it go.
    TakeUp {
        /// The stream.
        stream: StreamId,
        /// What the client was told of it. The target, the mark and the keeper find it.
        session: Box<SessionInfo>,
        /// The terminal's size.
        size: Size,
        /// As for `resume`.
        take: bool,
        /// As for `resume`.
        from: Option<Position>,
    },
    /// Attaches to a shared session, as a guest.
    Watch {
        /// The stream.
        stream: StreamId,
        /// The share key.
        key: String,
        /// Where to go on from. Without it, a snapshot comes first.
        from: Option<Position>,
    },
    /// The terminal has parsed some more.
    Ack {
        /// The stream.
        stream: StreamId,
        /// How many more bytes of payload.
        bytes: u32,
    },
    /// The terminal has a new size.
    Resize {
        /// The stream.
        stream: StreamId,
        /// The size.
        size: Size,
    },
    /// Turns sharing on or off. Each is answered by one `shared`.
    Share {
        /// The stream.
        stream: StreamId,
        /// Whether guests may watch.
        on: bool,
    },
    /// A guest asks for the keyboard, or the owner takes it back.
    WantKeyboard {
        /// The stream.
        stream: StreamId,
        /// Its input before this offset is not meant for that turn.
        offset: u64,
        /// Why a guest wants to type.
        reason: Option<String>,
    },
    /// The owner gives the keyboard or declines to, or a guest gives it back or stops asking.
    PassKeyboard {
        /// The stream.
        stream: StreamId,
        /// The guest who is to have it.
        to: Option<u64>,
    },
    /// Names a session, or takes its name away.
    Name {
        /// The stream that holds it.
        stream: StreamId,
        /// The name.
        name: Option<String>,
    },
    /// Ends a stream, and leaves its process running.
    Detach {
        /// The stream.
        stream: StreamId,
        /// Whether a session that is over keeps its screen, for a reload, until it is closed.
        #[serde(default)]
        keep: bool,
    },
    /// Hangs up a session.
    Close {
        /// The stream that gets the answer.
        stream: StreamId,
        /// The session's id. Without it, the session that the stream holds.
        session: Option<String>,
    },
    /// Asks for the sign-in's running sessions.
    List,
    /// Asks for all of its sessions, and what runs in them.
    Inspect(Inspection),
    /// Asks for a heartbeat now.
    Ping,
    /// Hangs up all of the sign-in's sessions.
    SignOut,
}

/// A control frame from the gateway.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FromGateway {
    /// The sign-in is accepted.
    Welcome(Welcome),
    /// The sign-in or a message is refused, and the socket will close.
    Refused(Failure),
    /// The link is alive.
    Heartbeat,
    /// The stream is attached, and takes input.
    Attached {
        /// The stream.
        stream: StreamId,
        /// Its session.
        session: Box<SessionInfo>,
    },
    /// Input has gone on to the process.
    Ack {
        /// The stream.
        stream: StreamId,
        /// The offset of the first byte that has not.
        offset: u64,
    },
    /// A snapshot's data frames follow.
    Snapshot {
        /// The stream.
        stream: StreamId,
        /// The offset of the output that comes after it.
        offset: u64,
        /// The size of the terminal that it draws on.
        size: Size,
        /// Its length in bytes.
        length: u32,
        /// Whether it leaves out the scrollback, which a later one brings.
        #[serde(default)]
        brief: bool,
    },
    /// Who is there.
    Viewers {
        /// The stream.
        stream: StreamId,
        /// Whether the owner is attached.
        owner: bool,
        /// The guests' names, empty where the API server gives none.
        guests: Vec<String>,
        /// Those of them who came by their own right, with no link.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        overseers: Vec<String>,
    },
    /// Who types. Without this frame the owner does, and nobody else may.
    Keyboard {
        /// The stream.
        stream: StreamId,
        /// How that stands.
        state: Keyboard,
    },
    /// A guest may not ask for the keyboard.
    KeyboardRefused {
        /// The stream.
        stream: StreamId,
        /// Why not.
        failure: Failure,
    },
    /// Input came while another had the keyboard. It is acknowledged, and went nowhere.
    Dropped {
        /// The stream.
        stream: StreamId,
        /// How much.
        bytes: u64,
    },
    /// The session is recorded, or no longer. Without this frame it is not.
    Recording {
        /// The stream.
        stream: StreamId,
        /// What is recorded.
        state: Recording,
    },
    /// The gateway has lost its link to a durable shell's keeper, or has one again.
    Link {
        /// The stream.
        stream: StreamId,
        /// Whether it has one.
        up: bool,
    },
    /// Tries at such a link have failed for some time, and go on. It may precede `attached`.
    Unreached {
        /// The stream.
        stream: StreamId,
        /// Why the last one failed.
        failure: Failure,
    },
    /// The answer to `share`.
    Shared {
        /// The stream.
        stream: StreamId,
        /// The key, if sharing is now on.
        key: Option<String>,
    },
    /// The gateway that holds the stream's session is going to stop.
    Draining {
        /// The stream.
        stream: StreamId,
        /// How long the session has left.
        seconds: u32,
    },
    /// This happened to the pod. `ended` follows.
    Cause {
        /// The stream.
        stream: StreamId,
        /// A sentence.
        words: String,
    },
    /// No more output will come, and this is why. `closed` follows.
    Ended {
        /// The stream.
        stream: StreamId,
        /// The process's end, or a refusal.
        end: End,
    },
    /// The stream's last frame.
    Closed {
        /// The stream.
        stream: StreamId,
        /// Why the process may still be running, if it may.
        remains: Option<Failure>,
    },
    /// The stream's last frame: another one has its session now.
    TakenOver {
        /// The stream.
        stream: StreamId,
    },
    /// The answer to `list`.
    Sessions(Vec<SessionInfo>),
    /// The answer to `inspect`.
    Inspected(Inspected),
    /// The socket's token will soon expire.
    Expiring {
        /// How soon.
        seconds: u32,
    },
    /// The token is no longer good, and every stream is detached.
    Locked {
        /// How long idle shells are kept for a socket with a new one.
        seconds: u32,
    },
    /// The sign-in has ended, and the socket will close.
    SignedOut {
        /// How many of its processes may still be running.
        remaining: u32,
    },
}

impl From<FromClient> for Message {
    fn from(frame: FromClient) -> Self {
        Self::Text(serde_json::to_string(&frame).expect("frames have only string keys"))
    }
}

impl From<FromGateway> for Message {
    fn from(frame: FromGateway) -> Self {
        Self::Text(serde_json::to_string(&frame).expect("frames have only string keys"))
    }
}
