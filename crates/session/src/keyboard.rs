//! Whose keys count, and in which order they go on.
//!
//! One stream has the keyboard at a time. What it sent in its turn is all delivered
//! before the next turn's, and what any other sends is dropped and counted.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use porthole_protocol::session::{self as wire, Asker, Standing};

use crate::event::{ToProcess, ViewerId};
use crate::input::Input;

/// How long a guest keeps the keyboard while they or the owner are gone, as for a new socket.
const UNATTENDED: Duration = Duration::from_secs(10);
/// The keyboard is not given while so many turns wait for a process that does not read.
const MAX_TURNS: usize = 4;
/// How many of those who had the keyboard are remembered.
const MAX_FORMER: usize = 32;

/// A guest who has the keyboard, or asks for it.
pub struct Guest {
    /// The viewer who asked.
    pub viewer: ViewerId,
    pub name: String,
    /// Their stream, whichever socket carries it.
    pub typist: u64,
    /// Where the input starts that is meant for their turn.
    pub offset: u64,
}

struct Turn {
    /// Nobody for the owner's.
    guest: Option<Guest>,
    /// What a keeper calls it: the owner's number, in which a guest's turn changes the last 16 bits.
    /// So the next gateway knows the owner's stream by it.
    alias: u64,
    input: Input,
}

/// Someone who had the keyboard.
struct Former {
    typist: u64,
    received: u64,
    /// How much was dropped that they have not been told of.
    dropped: u64,
}

pub struct Keyboard {
    /// The owner's stream.
    owner: u64,
    /// The turn that is being delivered, and those that wait for it. The last has the keyboard.
    first: Turn,
    later: VecDeque<Turn>,
    former: Vec<Former>,
    asking: Vec<Guest>,
    loans: u16,
    unattended: Option<Instant>,
    /// How many times what viewers are told of it has changed.
    pub changes: u64,
}

impl Keyboard {
    /// One that the stream `owner` has, with `input` so far.
    pub fn new(owner: u64, input: Input) -> Self {
        let (guest, alias) = (None, owner);
        Self {
            owner,
            first: Turn {
                guest,
                alias,
                input,
            },
            later: VecDeque::new(),
            former: Vec::new(),
            asking: Vec::new(),
            loans: 0,
            unattended: None,
            changes: 0,
        }
    }

    /// Whether `typist` is the owner's stream, or had lent the keyboard at an earlier gateway.
    pub fn is_owners(&self, typist: u64) -> bool {
        self.owner ^ typist <= u16::MAX.into()
    }

    /// Makes `typist` the owner's stream. What another one has yet to deliver is dropped.
    pub fn set_owner(&mut self, typist: u64) {
        let (had_lent, old) = (self.is_owners(typist), self.owner);
        if old == typist {
            return;
        }
        self.owner = typist;
        self.former.retain(|it| it.typist != old);
        for turn in std::iter::once(&mut self.first).chain(&mut self.later) {
            match turn.guest {
                None if had_lent => (turn.alias, turn.input) = (typist, Input::at_least(0)),
                None => (turn.alias, turn.input) = (typist, Input::default()),
                // Under a new name, a keeper would be sent it twice.
                Some(_) if !turn.input.is_empty() => {}
                Some(_) => turn.alias ^= old ^ typist,
            }
        }
        if self.guest().is_some() {
            self.remember(typist, 0);
        }
    }

    /// Frees what will never be delivered.
    pub fn forget_input(&mut self) {
        *self = Self::new(self.owner, Input::default());
    }

    fn turns(&self) -> impl Iterator<Item = &Turn> {
        std::iter::once(&self.first).chain(&self.later)
    }

    fn last(&self) -> &Turn {
        self.later.back().unwrap_or(&self.first)
    }

    fn typist_of(&self, turn: &Turn) -> u64 {
        turn.guest.as_ref().map_or(self.owner, |it| it.typist)
    }

    /// The guest who has it.
    pub fn guest(&self) -> Option<&Guest> {
        self.last().guest.as_ref()
    }

    /// Whether the stream `typist` has it.
    pub fn is_with(&self, typist: u64) -> bool {
        self.typist_of(self.last()) == typist
    }

    /// Takes input from the stream `typist`, and says whether it counts.
    pub fn receive(
        &mut self,
        typist: u64,
        offset: u64,
        bytes: &[u8],
    ) -> Result<bool, &'static str> {
        if self.is_with(typist) {
            let turn = self.later.back_mut().unwrap_or(&mut self.first);
            return turn.input.receive(offset, bytes).map(|()| true);
        }
        if let Some(former) = self.former.iter_mut().find(|it| it.typist == typist) {
            let end = offset.saturating_add(bytes.len() as u64);
            former.dropped += end.saturating_sub(former.received.max(offset));
            former.received = former.received.max(end);
        }
        Ok(false)
    }

    /// Where the input of `typist` ends that need not be sent again.
    pub fn settled(&self, typist: u64) -> u64 {
        let mut own = self.turns().filter(|it| self.typist_of(it) == typist);
        match own.find(|it| !it.input.is_empty()) {
            Some(turn) => turn.input.delivered(),
            None if self.is_with(typist) => self.last().input.delivered(),
            None => self.received(typist),
        }
    }

    fn received(&self, typist: u64) -> u64 {
        let former = self.former.iter().find(|it| it.typist == typist);
        former.map_or(0, |it| it.received)
    }

    /// How much input of `typist` was dropped since this was last asked.
    pub fn take_dropped(&mut self, typist: u64) -> u64 {
        let former = self.former.iter_mut().find(|it| it.typist == typist);
        former.map_or(0, |it| std::mem::take(&mut it.dropped))
    }

    /// Adds `guest` to those who ask.
    pub fn ask(&mut self, guest: Guest) {
        if !self.is_with(guest.typist) && self.asking.iter().all(|it| it.viewer != guest.viewer) {
            self.asking.push(guest);
            self.changes += 1;
        }
    }

    /// Forgets those who ask and are not `kept`.
    pub fn keep_asking(&mut self, kept: impl Fn(ViewerId) -> bool) {
        let before = self.asking.len();
        self.asking.retain(|it| kept(it.viewer));
        self.changes += u64::from(self.asking.len() != before);
    }

    /// Gives it to `viewer`, if they ask for it.
    pub fn give(&mut self, viewer: ViewerId) {
        let place = self.asking.iter().position(|it| it.viewer == viewer);
        if let Some(place) = place.filter(|_| self.later.len() < MAX_TURNS) {
            let guest = self.asking.remove(place);
            self.loans = self.loans % u16::MAX + 1;
            self.begin(guest.offset, Some(guest), self.loans);
        }
    }

    /// Returns it to the owner, for their input from `offset` on.
    pub fn take_back(&mut self, offset: u64) {
        if self.guest().is_some() {
            self.begin(offset, None, 0);
        }
    }

    fn begin(&mut self, offset: u64, guest: Option<Guest>, loan: u16) {
        self.remember(self.typist_of(self.last()), self.last().input.received());
        let typist = guest.as_ref().map_or(self.owner, |it| it.typist);
        self.later.push_back(Turn {
            guest,
            alias: self.owner ^ u64::from(loan),
            input: Input::at_least(offset.max(self.received(typist))),
        });
        (self.unattended, self.changes) = (None, self.changes + 1);
    }

    fn remember(&mut self, typist: u64, received: u64) {
        let dropped = self.take_dropped(typist);
        self.former.retain(|it| it.typist != typist);
        if self.former.len() >= MAX_FORMER {
            (self.former.extract_if(.., |it| it.typist != self.owner)).next();
        }
        self.former.push(Former {
            typist,
            received,
            dropped,
        });
    }

    /// Says whether the owner and the guest who has it are both there. It goes back if they have not been for long.
    pub fn attend(&mut self, are_there: bool, now: Instant) {
        let is_unattended = self.guest().is_some() && !are_there;
        self.unattended = is_unattended.then(|| self.unattended.unwrap_or(now));
        if self.deadline().is_some_and(|at| at <= now) {
            self.take_back(0);
        }
    }

    /// When it goes back, if nothing happens before.
    pub fn deadline(&self) -> Option<Instant> {
        self.unattended.map(|since| since + UNATTENDED)
    }

    /// Moves on to the next turn, if all of this one is delivered.
    pub fn advance(&mut self) -> Option<ToProcess> {
        let (typed, is_done) = (self.typed(), self.first.input.is_empty());
        self.first = self.later.pop_front_if(|_| is_done)?;
        let guest = self.first.guest.as_ref().map(|it| it.viewer);
        Some(ToProcess::Turn(guest, typed))
    }

    /// Whether a turn waits for the one that is being delivered.
    pub fn has_next(&self) -> bool {
        !self.later.is_empty()
    }

    /// How many bytes that one has delivered.
    pub fn typed(&self) -> u64 {
        self.first.input.delivered() - self.first.input.start()
    }

    /// What a keeper calls that one, and its input.
    pub fn delivering(&mut self) -> (u64, &mut Input) {
        (self.first.alias, &mut self.first.input)
    }

    /// Takes a keeper's word that it has had the input of `alias` up to `offset`, and says whether that is news.
    pub fn confirm(&mut self, alias: u64, offset: u64) -> bool {
        alias == self.first.alias && self.first.input.confirm(offset)
    }

    /// Whether `viewer` asks, or has a turn that is not over.
    pub fn knows(&self, viewer: ViewerId) -> bool {
        let typists = self.turns().filter_map(|it| it.guest.as_ref());
        typists.chain(&self.asking).any(|it| it.viewer == viewer)
    }

    /// What `viewer`, whose stream is `typist`, is told. Without that it is an overseer.
    pub fn state_for(&self, viewer: ViewerId, typist: Option<u64>) -> wire::Keyboard {
        let asker = |it: &Guest| Asker {
            guest: it.viewer,
            name: it.name.clone(),
        };
        let asking = self.asking.iter().filter(|_| typist == Some(self.owner));
        wire::Keyboard {
            typist: self.guest().map(|it| it.name.clone()),
            you: match typist {
                None => Standing::Watching,
                Some(typist) if self.is_with(typist) => Standing::Typing,
                _ if self.asking.iter().any(|it| it.viewer == viewer) => Standing::Asking,
                _ => Standing::MayAsk,
            },
            asking: asking.map(asker).collect(),
        }
    }
}

impl Default for Keyboard {
    fn default() -> Self {
        Self::new(0, Input::default())
    }
}
