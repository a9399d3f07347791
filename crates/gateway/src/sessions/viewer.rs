//! Flow control: what one terminal is sent next, and when it skips ahead.

use std::time::Duration;

use porthole_protocol::session::{Data, FromGateway, Kind, Message, Position, StreamId};
use tokio::time::Instant;

use super::output::{Output, SCROLLBACK, count_lines};

/// The most payload that a terminal may have left to parse. All of it stands
/// between Ctrl-C and the prompt.
pub const WINDOW: usize = 64 * 1024;
/// The most payload in one frame, so that streams take turns on the socket.
const FRAME: usize = 16 * 1024;
/// The least time between an owner's snapshots.
const OWNER_PACE: Duration = Duration::from_millis(20);
/// The same for a guest, whose snapshots take time from the owner's session.
const GUEST_PACE: Duration = Duration::from_millis(250);

/// What a viewer can do now.
pub enum Step {
    /// Send this.
    Send(Message),
    /// Nothing, until an acknowledgement or, if there is one, this time.
    Wait(Option<Instant>),
    /// It has been sent everything.
    CaughtUp,
}

/// One terminal's place in a session's output.
pub struct Viewer {
    stream: StreamId,
    guest: bool,
    /// The next output to send, unless only a snapshot will do.
    offset: Option<u64>,
    /// How many line feeds come before that.
    lines: u64,
    /// Where the output ends that was already there when it attached.
    backlog_end: u64,
    /// How many changes of size its last snapshot knew of.
    resizes: u64,
    unacknowledged: usize,
    /// A snapshot and how much of it is sent, until all of it is acknowledged.
    snapshot: Option<(Vec<u8>, usize)>,
    next_snapshot: Option<Instant>,
}

impl Viewer {
    /// A viewer that has `from`.
    pub fn new(stream: StreamId, guest: bool, from: Option<Position>, output: &Output) -> Self {
        let backlog = from.and_then(|from| output.since(from.offset));
        let missed: u64 = backlog.into_iter().flatten().map(count_lines).sum();
        Self {
            stream,
            guest,
            offset: backlog.and(from).map(|from| from.offset),
            lines: output.lines() - missed,
            backlog_end: output.end(),
            resizes: 0,
            unacknowledged: from.map_or(0, |from| from.unparsed as usize),
            snapshot: None,
            next_snapshot: None,
        }
    }

    /// The terminal has parsed `bytes` more.
    pub fn acknowledge(&mut self, bytes: u32) {
        self.unacknowledged = self.unacknowledged.saturating_sub(bytes as usize);
    }

    /// Moves on by at most one message.
    pub fn step(&mut self, output: &mut Output, now: Instant) -> Step {
        if let Some((bytes, sent)) = self.snapshot.take() {
            let part = &bytes[sent..bytes.len().min(sent + FRAME)];
            if !part.is_empty() || self.unacknowledged > 0 {
                let frame = self.frame(Kind::Snapshot, sent as u64, part);
                let sent = sent + frame.as_ref().map_or(0, |_| part.len());
                self.snapshot = Some((bytes, sent));
                return frame.map_or(Step::Wait(None), Step::Send);
            }
        }
        let backlog = self.offset.and_then(|offset| output.since(offset));
        let (offset, [first, second]) = match self.offset.zip(backlog) {
            Some((offset, pieces)) if !self.should_skip(offset, output) => (offset, pieces),
            _ => return self.skip(output, now),
        };
        let piece = if first.is_empty() { second } else { first };
        if piece.is_empty() {
            return Step::CaughtUp;
        }
        let (kind, most) = match self.backlog_end.saturating_sub(offset) {
            0 if self.guest => (Kind::Replay, FRAME),
            0 => (Kind::Output, FRAME),
            old => (Kind::Replay, FRAME.min(old as usize)),
        };
        let piece = &piece[..piece.len().min(most)];
        let Some(frame) = self.frame(kind, offset, piece) else {
            return Step::Wait(None);
        };
        self.offset = Some(offset + piece.len() as u64);
        self.lines += count_lines(piece);
        Step::Send(frame)
    }

    /// Output that would scroll out of the scrollback is not worth parsing,
    /// except after a reconnection, which promises no gap. A guest needs a
    /// snapshot to learn a new size.
    fn should_skip(&self, offset: u64, output: &Output) -> bool {
        let holds = (SCROLLBACK + usize::from(output.size().rows)) as u64;
        let far_behind = offset >= self.backlog_end && output.lines() - self.lines > holds;
        let resized = self.guest && self.resizes != output.resizes() && offset == output.end();
        far_behind || resized
    }

    /// Starts a snapshot once the terminal is ready, so that it is the newest.
    fn skip(&mut self, output: &mut Output, now: Instant) -> Step {
        if self.unacknowledged > 0 {
            return Step::Wait(None);
        }
        if self.next_snapshot.is_some_and(|next| now < next) {
            return Step::Wait(self.next_snapshot);
        }
        self.next_snapshot = Some(now + if self.guest { GUEST_PACE } else { OWNER_PACE });
        let bytes = output.snapshot();
        let frame = FromGateway::Snapshot {
            stream: self.stream,
            offset: output.end(),
            size: output.size(),
            length: bytes.len() as u32,
        };
        self.snapshot = Some((bytes, 0));
        self.offset = Some(output.end());
        self.lines = output.lines();
        self.resizes = output.resizes();
        Step::Send(frame.into())
    }

    /// A data frame, if there is a payload and the window has room for it.
    fn frame(&mut self, kind: Kind, offset: u64, payload: &[u8]) -> Option<Message> {
        if payload.is_empty() || self.unacknowledged + payload.len() > WINDOW {
            return None;
        }
        self.unacknowledged += payload.len();
        let data = Data {
            kind,
            stream: self.stream,
            offset,
            payload,
        };
        Some(Message::Binary(data.encode()))
    }
}
