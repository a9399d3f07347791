//! Cutting a caller's long messages into short ones as they arrive, so that none is held whole.
//!
//! A message of the channel protocol is a channel's number and some of that channel's
//! bytes, so it means the same as several that each start with the number. The
//! WebSocket library reads only whole frames, so this works on the bytes before it.

use std::io::{self, Cursor};

use bytes::Bytes;
use futures_util::stream::try_unfold;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, BufReader};
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};
use tokio_util::io::StreamReader;

/// The longest message that comes out.
pub const PIECE: usize = 64 * 1024;

/// A server's end of a WebSocket, on which no message is longer than a [`PIECE`].
pub fn in_pieces(
    io: impl AsyncRead + AsyncWrite + Send + 'static,
) -> impl AsyncRead + AsyncWrite + Unpin + Send {
    let (from, to) = tokio::io::split(io);
    let cutter = Cutter {
        from: BufReader::with_capacity(1024, from),
        frame: None,
        message: None,
    };
    let frames = try_unfold(cutter, async |mut cutter| match cutter.next().await {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        frame => frame.map(|frame| Some((Bytes::from(frame), cutter))),
    });
    tokio::io::join(StreamReader::new(Box::pin(frames)), to)
}

struct Cutter<R> {
    from: R,
    /// The frame that is being cut, with its mask turned to the next byte, and how many are left.
    frame: Option<(FrameHeader, u64)>,
    message: Option<Unfinished>,
}

/// A message that is being cut.
#[derive(Default)]
struct Unfinished {
    channel: Option<u8>,
    /// How many bytes its present piece has, unless that is yet to be started.
    filled: Option<usize>,
}

impl<R: AsyncRead + Unpin> Cutter<R> {
    /// The next frame to pass on. One that breaks a rule is left for the library to refuse.
    async fn next(&mut self) -> io::Result<Vec<u8>> {
        if let Some((header, left)) = self.frame.take() {
            return self.cut(header, left).await;
        }
        let mut bytes = Vec::new();
        let (header, length) = loop {
            bytes.push(self.from.read_u8().await?);
            match FrameHeader::parse(&mut Cursor::new(&bytes)) {
                Ok(Some(parsed)) => break parsed,
                Ok(None) => {}
                Err(_) => return Ok(bytes),
            }
        };
        let is_short = length <= PIECE as u64;
        let is_cut = match header.opcode {
            OpCode::Data(Data::Continue) => self.message.is_some(),
            OpCode::Data(_) => self.message.is_none() && !(header.is_final && is_short),
            OpCode::Control(_) => false,
        };
        if is_cut {
            return self.cut(header, length).await;
        }
        if is_short {
            self.read(length as usize, &mut bytes).await?;
        }
        Ok(bytes)
    }

    /// As much of a frame as its message's present piece has room for.
    async fn cut(&mut self, mut header: FrameHeader, left: u64) -> io::Result<Vec<u8>> {
        let mut message = self.message.take().unwrap_or_default();
        let number = message.channel.filter(|_| message.filled.is_none());
        let (extra, filled) = (usize::from(number.is_some()), message.filled.unwrap_or(0));
        let count = left.min((PIECE - filled - extra) as u64) as usize;
        let (filled, is_last) = (
            filled + extra + count,
            header.is_final && count as u64 == left,
        );
        let mut mask = header.mask.unwrap_or_default();
        mask.rotate_right(extra);
        let piece = FrameHeader {
            is_final: is_last || filled == PIECE,
            // The API server takes text for the same, and a cut could spoil its UTF-8.
            opcode: OpCode::Data(message.filled.map_or(Data::Binary, |_| Data::Continue)),
            mask: header.mask.map(|_| mask),
            ..header
        };
        let mut bytes = Vec::with_capacity(16 + count);
        (piece.format((extra + count) as u64, &mut bytes)).map_err(io::Error::other)?;
        bytes.extend(number.map(|number| number ^ mask[0]));
        let start = bytes.len();
        self.read(count, &mut bytes).await?;
        message.channel = message
            .channel
            .or(bytes.get(start).map(|first| first ^ mask[0]));
        message.filled = (!piece.is_final).then_some(filled);
        self.message = (!is_last).then_some(message);
        header
            .mask
            .iter_mut()
            .for_each(|mask| mask.rotate_left(count % 4));
        self.frame = (left > count as u64).then_some((header, left - count as u64));
        Ok(bytes)
    }

    async fn read(&mut self, count: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
        let start = bytes.len();
        bytes.resize(start + count, 0);
        self.from.read_exact(&mut bytes[start..]).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{SinkExt, StreamExt};
    use tokio_tungstenite::tungstenite::Message;
    use tokio_tungstenite::tungstenite::protocol::Role;
    use tokio_tungstenite::tungstenite::protocol::frame::Frame;

    use super::*;
    use crate::edge::socket::Socket;

    /// What comes of `message` in frames of these `lengths`, with a ping after each.
    async fn received(message: &[u8], lengths: &[usize]) -> Vec<Bytes> {
        let (near, far) = tokio::io::duplex(1000);
        let mut client = Socket::new(far, Role::Client, PIECE).await;
        let server = Socket::new(in_pieces(near), Role::Server, PIECE).await;
        let sending = async {
            let mut rest = message;
            for (place, length) in lengths.iter().enumerate() {
                let (part, is_last) = (
                    rest.split_off(..*length).unwrap(),
                    place + 1 == lengths.len(),
                );
                let kind = if place == 0 {
                    Data::Binary
                } else {
                    Data::Continue
                };
                let frame = Frame::message(part.to_vec(), OpCode::Data(kind), is_last);
                client.send(Message::Frame(frame)).await.unwrap();
                client.send(Message::Ping(Bytes::new())).await.unwrap();
            }
            client.send(Message::text("end")).await.unwrap();
        };
        let messages = server
            .map(Result::unwrap)
            .take_while(|it| std::future::ready(!it.is_text()));
        let ((), all) = tokio::join!(sending, messages.collect::<Vec<_>>());
        all.into_iter()
            .filter(Message::is_binary)
            .map(Message::into_data)
            .collect()
    }

    #[tokio::test]
    async fn a_channel_gets_the_same_bytes_however_its_message_is_framed() {
        for lengths in [
            &[5][..],
            &[0, 1, 0, 4],
            &[PIECE],
            &[PIECE + 1],
            &[PIECE, 0],
            &[3 * PIECE + 2],
            &[1, PIECE - 2, 7, 2 * PIECE + 1, 3],
        ] {
            let total: usize = lengths.iter().sum();
            let message = Vec::from_iter((0..total).map(|at| (4 + at % 251) as u8));
            let pieces = received(&message, lengths).await;
            assert!(pieces.iter().all(|it| it[0] == 4), "{lengths:?}");
            assert!(
                pieces.iter().flat_map(|it| &it[1..]).eq(&message[1..]),
                "{lengths:?}"
            );
            assert!(total >= PIECE || pieces.len() == 1, "{lengths:?}");
        }
    }
}
