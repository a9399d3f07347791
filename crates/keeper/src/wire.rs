//! What a gateway and a keeper say to each other, over an exec's stdin and stdout.
//!
//! A frame is its kind, how many numbers it has, the length of its data in 4
//! bytes, the numbers in 8 bytes each, and the data; all big-endian. A reader
//! skips kinds and numbers that it does not know, and takes a missing number for
//! 0. So both can be added within a version.

/// The version that a keeper states in its [`Welcome`]. A gateway must go on
/// speaking every one that was released, since keepers outlive it.
pub const VERSION: u64 = 1;
/// The length of what says a frame's length.
pub const HEADER: usize = 6;
/// The most data in a frame, but for [`ToKeeper::Start`].
pub const MAX_DATA: usize = 16 << 10;
/// The longest such frame.
pub const MAX_FRAME: usize = HEADER + 8 * 255 + MAX_DATA;
/// The most input that may be sent and not yet [`Typed`].
pub const INPUT_WINDOW: usize = 64 << 10;

/// A terminal's columns and rows.
pub type Size = (u16, u16);

/// When a keeper that has no link ends its shell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Rules {
    /// After it has sat at its prompt for this many milliseconds.
    pub grace: u64,
    /// This long after its start, even if it is busy. 0 is never.
    pub max_age: u64,
}

/// The first frame of a link.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Hello {
    /// The proof of ownership. The first link sets it, and every later one must have it.
    pub key: [u8; 32],
    /// What the last [`Welcome`] said, or 0 to take the shell from whichever gateway has it.
    pub generation: u64,
    /// The offset of the next output that is wanted.
    pub from: u64,
    /// How many milliseconds of silence mean that the gateway has gone.
    pub patience: u64,
}

/// How much of one typist's input the terminal has been given.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Typed {
    /// The gateway's name for the typist.
    pub typist: u64,
    /// The offset of their next byte.
    pub offset: u64,
}

/// The answer to a [`Hello`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Welcome {
    /// The keeper's [`VERSION`].
    pub version: u64,
    /// It grows each time that a gateway takes the shell.
    pub generation: u64,
    /// Where the output ends so far.
    pub end: u64,
    /// How much of it some gateway is known to have had.
    pub seen: u64,
    /// Any input after this was dropped with the last link.
    pub typed: Typed,
    /// The milliseconds since the shell started.
    pub age: u64,
    /// The grace of the last [`Rules`].
    pub grace: u64,
    /// The terminal's size.
    pub size: Size,
}

/// Why a link is refused, or ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    /// Its key is not the owner's.
    NotOwner,
    /// Another gateway has taken the shell.
    Replaced,
    /// The keeper's files were there, and the keeper was not.
    Gone,
}

/// What to do about the shell. Each is a word for the script that [`ToKeeper::Start`] gave.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Say what runs in it.
    Check,
    /// Hang it up if it is idle.
    EndIfIdle,
    /// Hang it up.
    End,
}

/// A frame from the gateway.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ToKeeper<'a> {
    /// Before the very first [`Hello`]: the terminal's size, how many words the
    /// shell's command has, and those words followed by the words of the command
    /// that takes an [`Order`]. Each word ends in NUL.
    Start(Size, u64, &'a [u8]),
    /// Begins a link.
    Hello(Hello),
    /// The input that follows is this typist's, from this offset. What waits is dropped.
    Typist(Typed),
    /// The next input.
    Input(&'a [u8]),
    /// The terminal has this size.
    Size(Size),
    /// These hold from now on.
    Rules(Rules),
    /// Asks for [`FromKeeper::Typed`], and says how much output has come.
    Ping(u64),
    /// Asks for an [`FromKeeper::Answer`] with this number. It replaces an order that has yet to start.
    Order(u64, Order),
    /// The exit code has come, so the keeper may go.
    Done,
}

/// A frame from the keeper.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FromKeeper<'a> {
    /// The link is accepted.
    Welcome(Welcome),
    /// The link's last frame.
    Refused(Refusal),
    /// Output before this offset is no longer held. The bytes set the modes that it left.
    Gap(u64, &'a [u8]),
    /// The next output.
    Output(Typed, &'a [u8]),
    /// Input has reached the terminal. This also answers a ping.
    Typed(Typed),
    /// What the order with this number printed.
    Answer(u64, &'a [u8]),
    /// After all output: the shell's exit code.
    Exit(u64),
}

/// The length of the frame that `bytes` starts with, once its header is whole.
pub fn length(bytes: &[u8]) -> Option<usize> {
    let [_, numbers, data @ ..] = *bytes.first_chunk::<HEADER>()?;
    Some((u32::from_be_bytes(data) as usize).saturating_add(HEADER + 8 * usize::from(numbers)))
}

/// The parts of a whole frame.
struct Parts<'a> {
    kind: u8,
    numbers: &'a [[u8; 8]],
    data: &'a [u8],
}

impl<'a> Parts<'a> {
    fn of(frame: &'a [u8]) -> Option<Self> {
        let ([kind, count, ..], rest) = frame.split_first_chunk::<HEADER>()?;
        let (numbers, data) = rest.split_at_checked(8 * usize::from(*count))?;
        Some(Self {
            kind: *kind,
            numbers: numbers.as_chunks().0,
            data,
        })
    }

    fn number(&self, place: usize) -> u64 {
        self.numbers
            .get(place)
            .map_or(0, |it| u64::from_be_bytes(*it))
    }

    fn size(&self, place: usize) -> Size {
        (self.number(place) as u16, self.number(place + 1) as u16)
    }

    fn typed(&self, place: usize) -> Typed {
        Typed {
            typist: self.number(place),
            offset: self.number(place + 1),
        }
    }
}

fn write(out: &mut dyn FnMut(&[u8]), kind: u8, numbers: &[u64], data: &[u8]) {
    out(&[kind, numbers.len() as u8]);
    out(&(data.len() as u32).to_be_bytes());
    numbers.iter().for_each(|it| out(&it.to_be_bytes()));
    out(data);
}

impl<'a> ToKeeper<'a> {
    /// Gives its bytes to `out`, in pieces.
    pub fn write(&self, out: &mut dyn FnMut(&[u8])) {
        match *self {
            Self::Start((cols, rows), count, words) => {
                write(out, 1, &[cols.into(), rows.into(), count], words);
            }
            Self::Hello(it) => write(out, 2, &[it.generation, it.from, it.patience], &it.key),
            Self::Typist(it) => write(out, 3, &[it.typist, it.offset], &[]),
            Self::Input(bytes) => write(out, 4, &[], bytes),
            Self::Size((cols, rows)) => write(out, 5, &[cols.into(), rows.into()], &[]),
            Self::Rules(it) => write(out, 6, &[it.grace, it.max_age], &[]),
            Self::Ping(seen) => write(out, 7, &[seen], &[]),
            Self::Order(number, order) => write(out, 8, &[number, order as u64], &[]),
            Self::Done => write(out, 9, &[], &[]),
        }
    }

    /// Reads one whole `frame`, unless it is unknown.
    pub fn parse(frame: &'a [u8]) -> Option<Self> {
        let it = Parts::of(frame)?;
        Some(match it.kind {
            1 => Self::Start(it.size(0), it.number(2), it.data),
            2 => Self::Hello(Hello {
                key: *it.data.first_chunk()?,
                generation: it.number(0),
                from: it.number(1),
                patience: it.number(2),
            }),
            3 => Self::Typist(it.typed(0)),
            4 => Self::Input(it.data),
            5 => Self::Size(it.size(0)),
            6 => Self::Rules(Rules {
                grace: it.number(0),
                max_age: it.number(1),
            }),
            7 => Self::Ping(it.number(0)),
            8 => {
                let all = [Order::Check, Order::EndIfIdle, Order::End];
                Self::Order(it.number(0), *all.get(it.number(1) as usize)?)
            }
            9 => Self::Done,
            _ => return None,
        })
    }
}

impl<'a> FromKeeper<'a> {
    /// Whether a link's first `byte` is a keeper's. A runtime may print its own errors there.
    pub fn may_start_with(byte: u8) -> bool {
        matches!(byte, 1 | 2)
    }

    /// Gives its bytes to `out`, in pieces.
    pub fn write(&self, out: &mut dyn FnMut(&[u8])) {
        match *self {
            Self::Welcome(it) => {
                let (Typed { typist, offset }, (cols, rows)) = (it.typed, it.size);
                #[rustfmt::skip]
                let numbers = [
                    it.version, it.generation, it.end, it.seen, typist, offset,
                    it.age, it.grace, cols.into(), rows.into(),
                ];
                write(out, 1, &numbers, &[]);
            }
            Self::Refused(why) => write(out, 2, &[why as u64], &[]),
            Self::Gap(offset, modes) => write(out, 3, &[offset], modes),
            Self::Output(it, bytes) => write(out, 4, &[it.typist, it.offset], bytes),
            Self::Typed(it) => write(out, 5, &[it.typist, it.offset], &[]),
            Self::Answer(number, bytes) => write(out, 6, &[number], bytes),
            Self::Exit(code) => write(out, 7, &[code], &[]),
        }
    }

    /// Reads one whole `frame`, unless it is unknown.
    pub fn parse(frame: &'a [u8]) -> Option<Self> {
        let it = Parts::of(frame)?;
        Some(match it.kind {
            1 => Self::Welcome(Welcome {
                version: it.number(0),
                generation: it.number(1),
                end: it.number(2),
                seen: it.number(3),
                typed: it.typed(4),
                age: it.number(6),
                grace: it.number(7),
                size: it.size(8),
            }),
            2 => {
                let all = [Refusal::NotOwner, Refusal::Replaced, Refusal::Gone];
                Self::Refused(*all.get(it.number(0) as usize)?)
            }
            3 => Self::Gap(it.number(0), it.data),
            4 => Self::Output(it.typed(0), it.data),
            5 => Self::Typed(it.typed(0)),
            6 => Self::Answer(it.number(0), it.data),
            7 => Self::Exit(it.number(0)),
            _ => return None,
        })
    }
}

/// A queue of up to `N` bytes.
pub struct Queue<const N: usize> {
    bytes: [u8; N],
    length: usize,
}

impl<const N: usize> Default for Queue<N> {
    fn default() -> Self {
        Self {
            bytes: [0; N],
            length: 0,
        }
    }
}

impl<const N: usize> Queue<N> {
    /// Adds as much of `bytes` as fits, and says whether that is all.
    pub fn push(&mut self, bytes: &[u8]) -> bool {
        let count = bytes.len().min(N - self.length);
        self.bytes[self.length..][..count].copy_from_slice(&bytes[..count]);
        self.length += count;
        count == bytes.len()
    }

    /// Adds as many bytes as `read` says that it has put in the free space.
    pub fn fill<E>(
        &mut self,
        read: impl FnOnce(&mut [u8]) -> Result<usize, E>,
    ) -> Result<usize, E> {
        read(&mut self.bytes[self.length..]).inspect(|count| self.length += count)
    }

    /// Drops the first `count` bytes.
    pub fn pop(&mut self, count: usize) {
        self.bytes.copy_within(count..self.length, 0);
        self.length -= count;
    }

    /// Drops all.
    pub fn clear(&mut self) {
        self.length = 0;
    }
}

impl<const N: usize> core::ops::Deref for Queue<N> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}
