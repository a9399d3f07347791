//! What a session counts against its user's share of the memory.

use porthole_basics::memory::{Charge, Share};
use porthole_protocol::channel::Size;
use porthole_protocol::failure::Failure;
use porthole_session::{Event, Session, area};

/// The buffers of its exec, and its input.
const LINK: usize = 128 << 10;
/// What cannot be shed of a cell: its text on both screens, and in a snapshot.
const CELL: usize = 10;
/// A charge changes in steps of this, so that most output takes no shared lock.
const STEP: usize = 16 << 10;

/// A session's charge.
pub struct Footprint(Charge);

impl Footprint {
    /// Room for a new session of `size`.
    pub fn new(share: &Share, size: Size) -> Result<Self, Failure> {
        share.take(LINK + CELL * area(size)).map(Self)
    }

    /// Finds room for `session` at another `size`, and says whether there is any.
    pub fn allows(&mut self, session: &Session, size: Size) -> bool {
        let needed = bytes(session, Some(size));
        needed <= self.0.bytes() || self.0.try_set(needed).is_ok()
    }

    /// Counts what `session` holds now. If that has grown in a share that is tight, it sheds.
    pub fn update(&mut self, session: &mut Session, now: std::time::Instant) {
        let before = self.0.bytes();
        self.0.set(bytes(session, session.size()));
        if self.0.bytes() > before {
            self.shed_if_tight(session, now);
        }
    }

    pub fn shed_if_tight(&mut self, session: &mut Session, now: std::time::Instant) {
        if self.0.is_tight() {
            // Nobody has to be woken for it.
            let _ = session.update(Event::Squeezed, now);
            self.0.set(bytes(session, session.size()));
        }
    }
}

/// Room is kept for a screen to fill, since output cannot be refused.
fn bytes(session: &Session, size: Option<Size>) -> usize {
    let Some(size) = size else { return 0 };
    let held = match session.closed() {
        None => LINK + session.bytes().max(CELL * area(size)),
        Some(_) => session.bytes().max(CELL / 2 * area(size)),
    };
    held.next_multiple_of(STEP)
}
