//! The session protocol: many terminals on one socket, each of which outlives
//! that socket. `docs/internals/session-protocol.md` specifies it.

mod client;
mod control;
mod data;
mod deflate;
mod info;
mod keyboard;

pub use client::{Client, Event, StreamEvent};
pub use control::{FromClient, FromGateway, Hello, Position, Recording, Welcome};
pub use data::{Data, Kind};
pub use deflate::{DEFLATE, Deflater};
pub use info::{Inspected, Inspection, MAX_NAME, SessionInfo, Work};
pub use keyboard::{Asker, Keyboard, Standing};

/// The WebSocket subprotocol.
pub const SUBPROTOCOL: &str = "v1.session.porthole";

/// The socket's route, under the gateway's base path.
pub const PATH: &str = "/api/sessions";

/// The lengths, in bytes, that a sign-in's secret may have.
pub const SECRET_LENGTH: std::ops::RangeInclusive<usize> = 22..=128;

/// One terminal among a client's. The client picks it, and never reuses it.
pub type StreamId = u32;

/// One WebSocket message. It has no `Debug`, since it can hold the sign-in's
/// secret or a typed password.
#[derive(Clone, PartialEq, Eq)]
pub enum Message {
    /// A control frame: [`FromClient`] or [`FromGateway`], as JSON.
    Text(String),
    /// A [`Data`] frame.
    Binary(Vec<u8>),
}
