//! Data frames: a kind, a stream, an offset and bytes.

use super::StreamId;

/// What a data frame carries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Keys, from the client.
    Input = 0,
    /// Output as it happens.
    Output = 1,
    /// Output whose queries a terminal must not answer.
    Replay = 2,
    /// A part of the snapshot that was last announced.
    Snapshot = 3,
    /// [`Kind::Output`], compressed.
    DeflatedOutput = 4,
    /// [`Kind::Replay`], compressed.
    DeflatedReplay = 5,
}

/// A binary message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Data<'a> {
    /// What it carries.
    pub kind: Kind,
    /// Whose it is.
    pub stream: StreamId,
    /// How many bytes of the input, output or snapshot come before it.
    pub offset: u64,
    /// The bytes.
    pub payload: &'a [u8],
}

impl<'a> Data<'a> {
    /// How many bytes come before the payload.
    pub const HEADER: usize = 13;

    /// The most output in one frame, so that streams take turns on the socket.
    pub const MAX_OUTPUT: usize = 16 * 1024;

    /// Reads a message, unless it is too short or of an unknown kind.
    pub fn parse(message: &'a [u8]) -> Option<Self> {
        let (kind, rest) = message.split_first()?;
        let (stream, rest) = rest.split_first_chunk()?;
        let (offset, payload) = rest.split_first_chunk()?;
        let kinds = [
            Kind::Input,
            Kind::Output,
            Kind::Replay,
            Kind::Snapshot,
            Kind::DeflatedOutput,
            Kind::DeflatedReplay,
        ];
        Some(Self {
            kind: *kinds.get(usize::from(*kind))?,
            stream: u32::from_be_bytes(*stream),
            offset: u64::from_be_bytes(*offset),
            payload,
        })
    }

    /// The message.
    pub fn encode(&self) -> Vec<u8> {
        let (stream, offset) = (self.stream.to_be_bytes(), self.offset.to_be_bytes());
        [&[self.kind as u8][..], &stream, &offset, self.payload].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn the_header_is_big_endian() {
        let data = Data {
            kind: Kind::Output,
            stream: 2,
            offset: 0x0304,
            payload: b"hi",
        };
        assert_eq!(data.encode(), b"\x01\0\0\0\x02\0\0\0\0\0\0\x03\x04hi");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn whatever_parses_encodes_to_the_same_bytes(kind in 0..8u8, rest: Vec<u8>) {
            let message = [&[kind], rest.as_slice()].concat();
            let valid = kind < 6 && message.len() >= Data::HEADER;
            let encoded = Data::parse(&message).map(|data| data.encode());
            prop_assert_eq!(encoded, valid.then_some(message));
        }
    }
}
