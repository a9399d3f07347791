//! What a terminal is shown of output that comes faster than it can parse.
//!
//! It gets the screen alone, a few times a second and as soon as the output
//! pauses. The scrollback follows once the flood is over.

use std::time::{Duration, Instant};

use crate::output::OUTPUT_WINDOW;

/// The least time between two turns.
const LEAST: Duration = Duration::from_millis(15);
/// The time between turns while the output goes on.
const PACE: Duration = Duration::from_millis(100);
/// A pause this long may be the flood's end, so the screen is shown at once.
const PAUSE: Duration = Duration::from_millis(4);
/// The time between turns just after a key, which may be the Ctrl-C that ends the flood.
const EAGER: Duration = Duration::from_millis(2);
/// A flood is over when nothing had to be skipped for this long.
const OVER: Duration = Duration::from_millis(300);

/// How soon a terminal should be shown what is new.
#[derive(Clone, Copy)]
pub enum Haste {
    /// At the flood's pace, and no sooner.
    Patient,
    /// Also as soon as the output pauses.
    Usual,
    /// As soon as it has parsed the last.
    Eager,
}

/// What to send.
#[derive(Debug, PartialEq, Eq)]
pub enum Turn {
    /// Nothing before this time.
    Wait(Instant),
    /// The output itself, whose queries a program may be waiting on.
    Output,
    /// The screen, without its scrollback.
    Screen,
    /// A whole snapshot, which ends the flood.
    Everything,
}

/// One terminal's view of a flood.
pub struct Flood {
    last_turn: Instant,
    last_skip: Instant,
    /// The output's end, and when that was first seen.
    seen: (u64, Instant),
    /// Where the output ends that the last turn let through.
    through: u64,
}

impl Flood {
    /// A flood whose screen was just sent.
    pub fn new(now: Instant) -> Self {
        Self {
            last_turn: now,
            last_skip: now,
            seen: (0, now),
            through: 0,
        }
    }

    /// The turn of a terminal that has reached `offset`, if the output from
    /// there to `end` is still kept.
    pub fn turn(&mut self, offset: Option<u64>, end: u64, haste: Haste, now: Instant) -> Turn {
        if self.seen.0 != end {
            self.seen = (end, now);
        }
        if offset.is_some_and(|offset| offset < self.through) {
            return Turn::Output;
        }
        let little = offset.is_some_and(|offset| end - offset <= OUTPUT_WINDOW as u64);
        let over = self.last_skip + OVER;
        if little && now >= over {
            return Turn::Everything;
        }
        let (soonest, latest) = (self.last_turn + LEAST, self.last_turn + PACE);
        let due = match haste {
            _ if offset == Some(end) => over,
            Haste::Patient => latest,
            Haste::Usual => (self.seen.1 + PAUSE).clamp(soonest, latest),
            Haste::Eager => self.last_turn + EAGER,
        };
        if now < due {
            Turn::Wait(due)
        } else if little {
            (self.last_turn, self.through) = (now, end);
            Turn::Output
        } else {
            Turn::Screen
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MUCH: u64 = 1 << 20;

    #[test]
    fn a_flood_is_drawn_at_its_pace_and_at_once_when_it_pauses() {
        let start = Instant::now();
        let at = |millis| start + Duration::from_millis(millis);
        let mut flood = Flood::new(start);
        for millis in 1..100 {
            let turn = flood.turn(Some(0), MUCH + millis, Haste::Usual, at(millis));
            assert!(matches!(turn, Turn::Wait(_)), "{millis}");
        }
        assert_eq!(
            flood.turn(Some(0), 2 * MUCH, Haste::Usual, at(100)),
            Turn::Screen
        );

        for (haste, first, due) in [
            (Haste::Usual, at(30), at(30) + PAUSE),
            (Haste::Patient, at(30), start + PACE),
            (Haste::Eager, at(1), start + EAGER),
        ] {
            let mut flood = Flood::new(start);
            assert_eq!(flood.turn(None, MUCH, haste, first), Turn::Wait(due));
            assert_eq!(flood.turn(None, MUCH, haste, due), Turn::Screen);
        }
    }

    #[test]
    fn a_little_output_is_sent_as_it_is_and_then_the_scrollback() {
        let start = Instant::now();
        let mut flood = Flood::new(start);
        let mut turn = |offset, now| flood.turn(Some(offset), 9, Haste::Usual, now);
        assert_eq!(turn(0, start + PACE), Turn::Output);
        assert_eq!(turn(5, start + PACE), Turn::Output);
        assert_eq!(turn(9, start + PACE), Turn::Wait(start + OVER));
        assert_eq!(turn(9, start + OVER), Turn::Everything);
    }
}
