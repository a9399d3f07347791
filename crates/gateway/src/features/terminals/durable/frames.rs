//! The gateway's side of the keeper's protocol, across any number of links. No I/O.

use std::time::Duration;

use porthole_access::Owner;
use porthole_basics::ids::{Digest, hex, keyed_digest};
use porthole_keeper::wire::{self, FromKeeper, Hello, MAX_FRAME, Rules, ToKeeper, Typed, VERSION};
use porthole_protocol::channel::Size;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::End;
use porthole_session::{Event, Linked, ToProcess};

use super::super::shell::Shell;
use super::{gone, moved, no_keeper};

/// How long a keeper keeps a link that is silent.
const PATIENCE: Duration = Duration::from_secs(60);
/// No shell prints more, so sums of offsets cannot overflow.
const MAX_OFFSET: u64 = 1 << 53;

/// What is left to do about a frame, once the session has been told of it.
#[derive(Debug, PartialEq)]
pub enum Heard {
    /// The link is accepted.
    Welcome,
    /// Show this output, and record it but for so many bytes at its start.
    Output(Vec<u8>, usize),
    /// So many bytes that no gateway had are lost.
    Gap(u64),
    /// The order with this number printed this.
    Answer(u64, Vec<u8>),
    /// There will be no more from this keeper.
    End(End),
}

/// One gateway's place in one keeper's output.
pub struct Frames {
    key: Digest,
    generation: u64,
    /// The offset of the next output.
    pub offset: u64,
    /// Where the output ends that earlier gateways had.
    seen: u64,
    /// What has come of this link's next frames.
    inbox: Vec<u8>,
}

impl Frames {
    /// The key is of no use in any other container, and tells nothing of the owner's secret.
    pub fn new(owner: Owner, mark: &str) -> Self {
        Self {
            key: keyed_digest(&owner.proof, &["keeper", &hex(&owner.user), mark]),
            generation: 0,
            offset: 0,
            seen: 0,
            inbox: Vec::new(),
        }
    }

    /// Begins a link, and gives its first frame.
    pub fn hello(&mut self) -> Vec<u8> {
        self.inbox = Vec::new();
        encode(ToKeeper::Hello(Hello {
            key: self.key,
            generation: self.generation,
            from: self.offset,
            patience: PATIENCE.as_millis() as u64,
        }))
    }

    /// Takes what the link has delivered.
    pub fn push(&mut self, bytes: &[u8]) {
        self.inbox.extend(bytes);
    }

    /// Tells `shell` of the frames that are whole, until one leaves something to do.
    pub fn next(&mut self, shell: &Shell) -> Option<Heard> {
        loop {
            let length = wire::length(&self.inbox)?;
            if length > MAX_FRAME {
                return Some(broken());
            }
            let frame = self.inbox.get(..length)?.to_vec();
            self.inbox.drain(..length);
            if let Some(heard) = FromKeeper::parse(&frame).and_then(|it| self.take(it, shell)) {
                return Some(heard);
            }
        }
    }

    fn take(&mut self, frame: FromKeeper, shell: &Shell) -> Option<Heard> {
        let took = |it: Typed| shell.tell(Event::Took(it.typist, it.offset));
        let failed = |failure: Failure| Heard::End(End::Failed(failure));
        Some(match frame {
            FromKeeper::Welcome(it) if it.version > VERSION => {
                failed(no_keeper("its keeper is newer than this gateway"))
            }
            FromKeeper::Welcome(it) if it.typed.offset > MAX_OFFSET => broken(),
            FromKeeper::Welcome(it) => {
                if std::mem::replace(&mut self.generation, it.generation) == 0 {
                    self.seen = it.seen;
                }
                let (cols, rows) = it.size;
                shell.tell(Event::Linked(Linked {
                    end: it.end,
                    typed: (it.typed.typist, it.typed.offset),
                    age: Duration::from_millis(it.age),
                    grace: Duration::from_millis(it.grace),
                    size: Size { cols, rows },
                }));
                Heard::Welcome
            }
            FromKeeper::Refused(wire::Refusal::Replaced) => failed(moved()),
            FromKeeper::Refused(wire::Refusal::Gone) => failed(gone()),
            FromKeeper::Refused(wire::Refusal::NotOwner) => failed(Failure::gateway(
                Refusal::NoKeeper,
                "that shell belongs to another sign-in",
            )),
            FromKeeper::Gap(offset, _) if !(self.offset..MAX_OFFSET).contains(&offset) => broken(),
            FromKeeper::Gap(offset, modes) => {
                let missed = offset - std::mem::replace(&mut self.offset, offset);
                // CAN ends a sequence that the gap has cut.
                let line = format!("\x18\x1b[m\r\n[{missed} bytes of output were not kept]\r\n");
                shell.tell(Event::Skipped(offset, &[line.as_bytes(), modes].concat()));
                match missed.min(offset.saturating_sub(self.seen)) {
                    0 => return None,
                    unseen => Heard::Gap(unseen),
                }
            }
            FromKeeper::Output(typed, bytes) => {
                took(typed);
                let old = self
                    .seen
                    .saturating_sub(self.offset)
                    .min(bytes.len() as u64);
                self.offset += bytes.len() as u64;
                Heard::Output(bytes.to_vec(), old as usize)
            }
            FromKeeper::Typed(typed) => {
                took(typed);
                return None;
            }
            FromKeeper::Answer(number, bytes) => Heard::Answer(number, bytes.to_vec()),
            FromKeeper::Exit(code) => Heard::End(End::Exited(code.min(255) as i64)),
        })
    }
}

fn broken() -> Heard {
    Heard::End(End::Failed(no_keeper(
        "its keeper does not keep to the protocol",
    )))
}

/// The bytes of `frame`.
pub fn encode(frame: ToKeeper) -> Vec<u8> {
    let mut bytes = Vec::new();
    frame.write(&mut |piece| bytes.extend(piece));
    bytes
}

/// The frame that has a keeper run the first of `commands`, and give its orders to the second.
pub fn start(size: Size, commands: &[Vec<String>; 2]) -> Vec<u8> {
    let words = (commands.iter().flatten()).flat_map(|word| word.bytes().chain([0]));
    let (count, words) = (commands[0].len() as u64, Vec::from_iter(words));
    encode(ToKeeper::Start((size.cols, size.rows), count, &words))
}

/// The frame for what a session has to say. The operator ends any shell at `max_age`.
pub fn frame_of(news: &ToProcess, max_age: Option<Duration>) -> Vec<u8> {
    let milliseconds = |time: Duration| time.as_millis().try_into().unwrap_or(u64::MAX);
    encode(match *news {
        ToProcess::Size(Size { cols, rows }) => ToKeeper::Size((cols, rows)),
        ToProcess::Input(ref bytes) => ToKeeper::Input(bytes),
        ToProcess::Turn(..) => return Vec::new(),
        ToProcess::Typist(typist, offset) => ToKeeper::Typist(Typed { typist, offset }),
        ToProcess::Grace(grace) => ToKeeper::Rules(Rules {
            grace: milliseconds(grace),
            max_age: max_age.map_or(0, milliseconds),
        }),
    })
}
