//! One terminal's offsets and wishes, which outlive any socket.

use std::collections::VecDeque;

use super::StreamEvent;
use super::keyboard::Move;
use crate::channel::Size;
use crate::launch::Program;
use crate::session::deflate::Inflater;
use crate::session::{Data, FromClient, Kind, Position, SessionInfo, StreamId, Welcome};
use crate::target::Target;

/// The most input that may wait for one process, in bytes.
const MAX_QUEUED_INPUT: usize = 32 << 20;
/// The most input in one frame, so that a paste leaves gaps for other streams.
const INPUT_FRAME: usize = 16 << 10;
/// How much parsed output is worth an acknowledgement while more is waiting.
const ACK_STEP: usize = 16 << 10;

/// What a stream asks for on each new socket.
pub(super) enum Wish {
    Open {
        target: Target,
        program: Program,
        /// The epoch in which it was last sent.
        sent: Option<String>,
    },
    Resume {
        session: String,
        take: bool,
    },
    /// What the stream knows of a durable shell finds it again.
    TakeUp {
        take: bool,
    },
    Watch {
        key: String,
    },
    Close {
        session: Option<String>,
        /// Whether a process is known to have been started.
        started: bool,
    },
}

/// A snapshot that has not all arrived.
struct Partial {
    offset: u64,
    size: Size,
    length: usize,
    brief: bool,
    bytes: Vec<u8>,
}

/// The gateway broke the numbering.
pub(super) struct OutOfOrder;

pub(super) struct Stream {
    id: StreamId,
    pub(super) wish: Wish,
    pub(super) size: Size,
    /// Whether this socket has carried the wish.
    pub(super) asked: bool,
    /// Whether this socket has granted it.
    pub(super) attached: bool,
    pub(super) ended: bool,
    /// What it was last told of its session, if that is durable.
    pub(super) durable: Option<Box<SessionInfo>>,
    /// Whether the gateway has said that it has no link to the keeper.
    pub(super) unlinked: bool,
    /// Whether the gateway has ended the stream, though its durable shell runs on.
    pub(super) moving: bool,
    /// When it may ask again.
    pub(super) paused_until: Option<u64>,
    /// Whether input is queued but not sent.
    pub(super) held: bool,
    /// The `share` requests that have no answer yet.
    pub(super) shares: VecDeque<bool>,
    /// Whether it was last told that it has the keyboard, which matters only to a guest.
    pub(super) has_keyboard: bool,
    pub(super) keyboard_move: Option<Move>,
    /// Whether this socket has carried that.
    pub(super) move_sent: bool,
    /// The name that it last asked for.
    pub(super) name: Option<Option<String>>,
    /// Unacknowledged input, the offset of its start, and how much is sent.
    input: VecDeque<u8>,
    input_offset: u64,
    input_sent: usize,
    /// The offset of the next output, unless the terminal has had nothing.
    offset: Option<u64>,
    snapshot: Option<Partial>,
    /// Whether the last snapshot left out the scrollback.
    brief: bool,
    inflater: Inflater,
    /// Bytes that the terminal was given and has not parsed.
    unparsed: usize,
    /// Bytes that the gateway counts against the window.
    owed: usize,
    /// Whether a small acknowledgement waits for the next tick. One for each
    /// frame of steady output would be a sixth of all the bytes.
    pub(super) thrifty: bool,
}

impl Stream {
    pub(super) fn new(id: StreamId, wish: Wish, size: Size) -> Self {
        Self {
            id,
            offset: matches!(wish, Wish::Open { .. }).then_some(0),
            wish,
            size,
            asked: false,
            attached: false,
            ended: false,
            durable: None,
            unlinked: false,
            moving: false,
            paused_until: None,
            held: false,
            shares: VecDeque::new(),
            has_keyboard: false,
            keyboard_move: None,
            move_sent: false,
            name: None,
            input: VecDeque::new(),
            input_offset: 0,
            input_sent: 0,
            snapshot: None,
            brief: false,
            inflater: Inflater::default(),
            unparsed: 0,
            owed: 0,
            thrifty: false,
        }
    }

    pub(super) fn id(&self) -> StreamId {
        self.id
    }

    /// Whether the stream is the owner's, and so may resize and share.
    pub(super) fn in_control(&self) -> bool {
        !self.ended && !matches!(self.wish, Wish::Watch { .. } | Wish::Close { .. })
    }

    /// Forgets what belonged to the socket.
    pub(super) fn cut(&mut self) {
        (self.asked, self.attached, self.move_sent) = (false, false, false);
        (self.unlinked, self.moving, self.paused_until) = (false, false, None);
        self.input_sent = 0;
        self.snapshot = None;
        self.inflater = Inflater::default();
    }

    /// The frame that states the wish, unless it was sent or must wait for `epoch`.
    pub(super) fn ask(&mut self, epoch: Option<&str>) -> Option<FromClient> {
        if self.asked || self.paused_until.is_some() {
            return None;
        }
        let (stream, size) = (self.id, self.size);
        let from = self.offset.map(|offset| Position {
            offset,
            unparsed: self.unparsed as u32,
            brief: self.brief,
        });
        let frame = match &mut self.wish {
            Wish::Open {
                target,
                program,
                sent,
            } => {
                *sent = Some(epoch?.to_owned());
                FromClient::Open {
                    stream,
                    target: target.clone(),
                    program: program.clone(),
                    size,
                }
            }
            Wish::Resume { session, take } => FromClient::Resume {
                stream,
                session: session.clone(),
                size,
                take: *take,
                from,
            },
            Wish::TakeUp { take } => FromClient::TakeUp {
                stream,
                session: self.durable.clone()?,
                size,
                take: *take,
                from,
            },
            Wish::Watch { key } => FromClient::Watch {
                stream,
                key: key.clone(),
                from,
            },
            Wish::Close { session, .. } => FromClient::Close {
                stream,
                session: session.clone(),
            },
        };
        self.asked = true;
        self.owed = self.unparsed;
        Some(frame)
    }

    /// Whether asking again in `epoch` could run a command for a second time.
    pub(super) fn could_rerun(&self, epoch: &str) -> bool {
        matches!(&self.wish, Wish::Open { program, sent: Some(sent), .. }
            if sent != epoch && program.command.is_some())
    }

    pub(super) fn queue_input(&mut self, bytes: &[u8]) -> bool {
        let may_type = self.in_control() || (self.has_keyboard && !self.ended);
        let fits = may_type && self.input.len() + bytes.len() <= MAX_QUEUED_INPUT;
        if fits {
            self.input.extend(bytes);
        }
        fits
    }

    pub(super) fn queued_input(&self) -> usize {
        self.input.len()
    }

    /// The offset of the next input to be queued.
    pub(super) fn input_end(&self) -> u64 {
        self.input_offset + self.input.len() as u64
    }

    /// The next frame of input that the window has room for.
    pub(super) fn next_input(&mut self, limits: &Welcome) -> Option<Vec<u8>> {
        let frame = (limits.max_frame as usize).saturating_sub(Data::HEADER);
        let start = self.input_sent;
        let end = (start + frame.min(INPUT_FRAME))
            .min(self.input.len())
            .min(limits.input_window as usize);
        let may_send = self.attached && !self.unlinked && !self.held && !self.ended;
        if !may_send || end <= start {
            return None;
        }
        self.input_sent = end;
        let payload: Vec<u8> = self.input.range(start..end).copied().collect();
        let data = Data {
            kind: Kind::Input,
            stream: self.id,
            offset: self.input_offset + start as u64,
            payload: &payload,
        };
        Some(data.encode())
    }

    pub(super) fn input_acknowledged(&mut self, offset: u64) {
        let count = offset.saturating_sub(self.input_offset);
        let count = count.min(self.input.len() as u64) as usize;
        self.input.drain(..count);
        self.input_offset += count as u64;
        self.input_sent = self.input_sent.saturating_sub(count);
        if self.input.is_empty() {
            self.input.shrink_to(INPUT_FRAME);
        }
    }

    pub(super) fn parsed(&mut self, count: usize) {
        self.unparsed = self.unparsed.saturating_sub(count);
    }

    /// The acknowledgement that is due. A snapshot's parts count as parsed
    /// when they arrive, except the last, which waits for the whole.
    pub(super) fn next_ack(&mut self) -> Option<FromClient> {
        let bytes = self.owed.saturating_sub(self.unparsed);
        let can_wait = self.unparsed > 0 || self.thrifty;
        if !self.attached || bytes == 0 || (can_wait && bytes < ACK_STEP) {
            return None;
        }
        self.owed -= bytes;
        Some(FromClient::Ack {
            stream: self.id,
            bytes: bytes as u32,
        })
    }

    pub(super) fn snapshot_begins(&mut self, offset: u64, size: Size, length: u32, brief: bool) {
        self.snapshot = Some(Partial {
            offset,
            size,
            length: length as usize,
            brief,
            bytes: Vec::new(),
        });
    }

    /// The events of a snapshot that has all arrived.
    pub(super) fn whole_snapshot(&mut self) -> Vec<StreamEvent> {
        let whole = |partial: &mut Partial| partial.bytes.len() >= partial.length;
        let Some(Partial {
            offset,
            size,
            brief,
            bytes,
            ..
        }) = self.snapshot.take_if(whole)
        else {
            return Vec::new();
        };
        let had = self.offset.replace(offset).filter(|had| *had < offset);
        self.brief = brief;
        self.unparsed += bytes.len();
        had.map(|had| StreamEvent::Gap(offset - had))
            .into_iter()
            .chain([StreamEvent::Snapshot { size, bytes }])
            .collect()
    }

    pub(super) fn receive(&mut self, data: Data) -> Result<Vec<StreamEvent>, OutOfOrder> {
        let steady = matches!(data.kind, Kind::DeflatedOutput | Kind::DeflatedReplay);
        let bytes = match steady {
            true => self.inflater.inflate(data.payload).ok_or(OutOfOrder)?,
            false => data.payload.to_vec(),
        };
        // In a flood, the next snapshot waits for the acknowledgement.
        self.thrifty = steady && !self.brief;
        self.owed += bytes.len();
        match (data.kind, &mut self.snapshot) {
            (Kind::Snapshot, Some(partial)) if data.offset == partial.bytes.len() as u64 => {
                partial.bytes.extend(bytes);
                Ok(self.whole_snapshot())
            }
            (Kind::Snapshot | Kind::Input, _) => Err(OutOfOrder),
            (kind, None) if self.offset == Some(data.offset) => {
                self.offset = Some(data.offset.saturating_add(bytes.len() as u64));
                self.unparsed += bytes.len();
                let replay = matches!(kind, Kind::Replay | Kind::DeflatedReplay);
                Ok(vec![StreamEvent::Output { bytes, replay }])
            }
            _ => Err(OutOfOrder),
        }
    }
}
