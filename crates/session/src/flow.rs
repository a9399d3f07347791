//! Flow control: what one terminal is sent next, and when it skips ahead.

use std::time::{Duration, Instant};

use porthole_protocol::session::{Data, FromGateway, Kind, Message, Position, StreamId};

use crate::flood::{Flood, Haste, Turn};
use crate::output::{OUTPUT_WINDOW, Output, SCROLLBACK, count_lines};
use crate::packer::Packer;

const FRAME: usize = Data::MAX_OUTPUT;
/// The least time after a guest's whole snapshot, which takes time from the owner's session.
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
pub struct Flow {
    stream: StreamId,
    guest: bool,
    /// Whether its terminal answers queries, which that of whoever types does.
    answers: bool,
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
    /// Set from a brief snapshot until the next whole one.
    flood: Option<Flood>,
    packer: Packer,
}

impl Flow {
    /// A viewer that has `from`.
    pub fn new(
        stream: StreamId,
        guest: bool,
        from: Option<Position>,
        output: &mut Output,
        now: Instant,
    ) -> Self {
        let backlog = from.and_then(|from| output.since(from.offset));
        let missed = backlog.map(|it| it.into_iter().map(count_lines).sum::<u64>());
        if let (Some(from), None) = (from, missed) {
            output.skipped += output.end().saturating_sub(from.offset);
        }
        Self {
            stream,
            guest,
            answers: !guest,
            offset: missed.and(from).map(|from| from.offset),
            lines: output.lines() - missed.unwrap_or(0),
            backlog_end: output.end(),
            resizes: 0,
            unacknowledged: from.map_or(0, |from| from.unparsed as usize),
            snapshot: None,
            next_snapshot: None,
            flood: (from.filter(|from| from.brief)).map(|_| Flood::new(now)),
            packer: Packer::default(),
        }
    }

    /// Says whether its terminal answers the queries in what is printed from now on.
    pub fn set_answering(&mut self, answers: bool, output: &Output) {
        if answers && !self.answers {
            self.backlog_end = output.end();
        }
        self.answers = answers;
    }

    /// The terminal has parsed `bytes` more.
    pub fn acknowledge(&mut self, bytes: u32) {
        self.unacknowledged = self.unacknowledged.saturating_sub(bytes as usize);
    }

    /// Where the output ends that it has been sent, unless a snapshot is on its way.
    pub fn sent(&self) -> Option<u64> {
        self.offset.filter(|_| self.snapshot.is_none())
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        self.packer.bytes() + self.snapshot.as_ref().map_or(0, |it| it.0.capacity())
    }

    /// Moves on by at most one message, which is compressed only if the client `inflates`.
    pub fn step(&mut self, output: &mut Output, inflates: bool, now: Instant) -> Step {
        if let Some((bytes, sent)) = self.snapshot.take() {
            let part = &bytes[sent..bytes.len().min(sent + FRAME)];
            if !part.is_empty() && self.reserve(part) {
                let frame = self.frame(Kind::Snapshot, sent as u64, part);
                let sent = sent + part.len();
                self.snapshot = Some((bytes, sent));
                return Step::Send(frame);
            }
            if self.unacknowledged > 0 {
                self.snapshot = Some((bytes, sent));
                return Step::Wait(None);
            }
        }
        let kept = self.offset.filter(|offset| output.since(*offset).is_some());
        let haste = match self.guest && !self.answers {
            true => Haste::Patient,
            false if output.answers_a_key(now) => Haste::Eager,
            false => Haste::Usual,
        };
        let turn = match (&mut self.flood, kept) {
            (Some(flood), _) => flood.turn(kept, output.end(), haste, now),
            (None, Some(offset)) => self.calm_turn(offset, output),
            (None, None) if self.offset.is_some() => Turn::Screen,
            (None, None) => Turn::Everything,
        };
        match (turn, kept) {
            (Turn::Wait(until), _) => Step::Wait(Some(until)),
            (Turn::Output, Some(offset)) => self.pass_on(offset, output, inflates, now),
            (turn, _) => self.skip(output, turn == Turn::Screen, now),
        }
    }

    /// Sends the output at `offset`, which is still kept.
    fn pass_on(&mut self, offset: u64, output: &Output, inflates: bool, now: Instant) -> Step {
        let [first, second] = output.since(offset).unwrap_or_default();
        let piece = if first.is_empty() { second } else { first };
        if piece.is_empty() {
            self.packer.rest(now);
            return Step::CaughtUp;
        }
        let old = self.backlog_end.saturating_sub(offset) as usize;
        let piece = &piece[..piece
            .len()
            .min(if old > 0 { FRAME.min(old) } else { FRAME })];
        // An echo must not wait, and its length must not depend on other output.
        let packs = inflates && old == 0 && offset >= output.echo_end();
        if packs
            && first.len() + second.len() < FRAME
            && let Some(until) = self.packer.gathers_until(now)
        {
            return Step::Wait(Some(until));
        }
        if !self.reserve(piece) {
            return Step::Wait(None);
        }
        self.offset = Some(offset + piece.len() as u64);
        self.lines += count_lines(piece);
        let packed = packs.then(|| self.packer.pack(piece, now)).flatten();
        let kind = match (!self.answers || old > 0, packed.is_some()) {
            (false, false) => Kind::Output,
            (true, false) => Kind::Replay,
            (false, true) => Kind::DeflatedOutput,
            (true, true) => Kind::DeflatedReplay,
        };
        Step::Send(self.frame(kind, offset, packed.as_deref().unwrap_or(piece)))
    }

    /// Output that would scroll out of the scrollback is not worth parsing,
    /// except after a reconnection, which promises no gap. A guest needs a
    /// snapshot to learn a new size.
    fn calm_turn(&self, offset: u64, output: &Output) -> Turn {
        let holds = (SCROLLBACK + usize::from(output.size().rows)) as u64;
        let far_behind = offset >= self.backlog_end && output.lines() - self.lines > holds;
        let resized = self.guest && self.resizes != output.resizes() && offset == output.end();
        match (far_behind, resized) {
            (true, _) => Turn::Screen,
            (false, true) => Turn::Everything,
            (false, false) => Turn::Output,
        }
    }

    /// Starts a snapshot once the terminal is ready, so that it is the newest.
    fn skip(&mut self, output: &mut Output, brief: bool, now: Instant) -> Step {
        if self.unacknowledged > 0 {
            return Step::Wait(None);
        }
        if self.next_snapshot.is_some_and(|next| now < next) {
            return Step::Wait(self.next_snapshot);
        }
        self.next_snapshot = (self.guest && !brief).then(|| now + GUEST_PACE);
        self.flood = brief.then(|| Flood::new(now));
        output.skipped += self.offset.map_or(0, |offset| output.end() - offset);
        let bytes = output.snapshot(brief);
        let frame = FromGateway::Snapshot {
            stream: self.stream,
            offset: output.end(),
            size: output.size(),
            length: bytes.len() as u32,
            brief,
        };
        self.snapshot = Some((bytes, 0));
        self.offset = Some(output.end());
        self.lines = output.lines();
        self.resizes = output.resizes();
        Step::Send(frame.into())
    }

    /// Takes room in the window for `bytes`, if there is enough.
    fn reserve(&mut self, bytes: &[u8]) -> bool {
        let fits = self.unacknowledged + bytes.len() <= OUTPUT_WINDOW;
        self.unacknowledged += if fits { bytes.len() } else { 0 };
        fits
    }

    fn frame(&self, kind: Kind, offset: u64, payload: &[u8]) -> Message {
        let data = Data {
            kind,
            stream: self.stream,
            offset,
            payload,
        };
        Message::Binary(data.encode())
    }
}
