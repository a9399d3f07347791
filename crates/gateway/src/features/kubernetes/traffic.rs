//! What a relayed stream has carried. None of its content is kept.

use porthole_protocol::failure::{Failure, Refusal};
use tokio::time::Instant;

use super::spdy::{Follower, Seen};

/// The most ports of one port-forward. The channel protocol has room for no more.
const MAX_PORTS: usize = 128;

/// How a stream's bytes are framed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    /// WebSocket messages that each start with a channel's number.
    Channel,
    /// SPDY.
    Spdy,
    /// SPDY inside a WebSocket, as kubectl forwards ports.
    Tunnel,
}

impl Framing {
    /// Its `protocol` in the audit log.
    pub fn name(self) -> &'static str {
        match self {
            Self::Channel => "channel",
            Self::Spdy => "spdy",
            Self::Tunnel => "websocket",
        }
    }
}

/// Which way bytes go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Toward {
    Pod,
    Caller,
}

/// The counts of one stream.
#[derive(Default)]
pub struct Traffic {
    /// For each [`Toward`], if it is SPDY.
    followers: Option<[Follower; 2]>,
    /// The bytes of payload, for each [`Toward`].
    pub bytes: [u64; 2],
    /// The ports that were asked for, in that order.
    pub ports: Vec<u16>,
    /// How many connections to them were.
    pub connections: u64,
    /// When there was last any payload.
    pub last: Option<Instant>,
}

impl Traffic {
    /// Nothing yet. Only a stream that `forwards` has ports.
    pub fn new(framing: Framing, forwards: bool) -> Self {
        let from_caller = || forwards.then(Follower::of_ports).unwrap_or_default();
        Self {
            followers: (framing != Framing::Channel).then(|| [from_caller(), Follower::default()]),
            ..Self::default()
        }
    }

    /// Counts `bytes`, and gives the ports that they are the first to ask for.
    /// After an error they must not pass.
    pub fn count(&mut self, toward: Toward, bytes: &[u8]) -> Result<Vec<u16>, Failure> {
        let seen = match &mut self.followers {
            Some(followers) => followers[toward as usize].feed(bytes),
            None => Some(Seen {
                data: bytes.len().saturating_sub(1) as u64,
                ports: Vec::new(),
            }),
        };
        let unread = "the SPDY headers cannot be read, so the port cannot be audited";
        let seen = seen.ok_or_else(|| Failure::gateway(Refusal::BadRequest, unread))?;
        self.bytes[toward as usize] += seen.data;
        if seen.data > 0 {
            self.last = Some(Instant::now());
        }
        self.connect(seen.ports)
    }

    /// Counts a connection to each of `ports`, and gives those that are new.
    pub fn connect(&mut self, ports: Vec<u16>) -> Result<Vec<u16>, Failure> {
        self.connections += ports.len() as u64;
        let known = self.ports.len();
        for port in ports {
            if self.ports.contains(&port) {
                continue;
            }
            if self.ports.len() == MAX_PORTS {
                let message = format!("one port-forward may reach {MAX_PORTS} ports");
                return Err(Failure::gateway(Refusal::Limit, message));
            }
            self.ports.push(port);
        }
        Ok(self.ports[known..].to_vec())
    }
}

#[cfg(test)]
#[test]
fn a_port_is_new_once_and_there_is_a_limit_on_them() {
    let mut traffic = Traffic::new(Framing::Channel, true);
    assert_eq!(traffic.connect(vec![1, 2, 1]), Ok(vec![1, 2]));
    assert_eq!(traffic.connect(vec![2, 3]), Ok(vec![3]));
    assert_eq!(traffic.connections, 5);
    assert!(traffic.connect(Vec::from_iter(1..=128)).is_ok());
    assert!(traffic.connect(vec![129]).is_err());
}
