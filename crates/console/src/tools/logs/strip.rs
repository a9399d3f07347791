//! How many of a log's lines, and of its errors, each stretch of time has.

use super::buffer::Buffer;
use super::level::Level;

pub const MAX_BARS: u64 = 90;
/// The seconds that a bar may stand for. Beyond those, it is whole days.
const STEPS: [u64; 15] = [
    1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 10_800, 21_600,
];
const DAY: u64 = 86_400;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Bar {
    pub lines: u32,
    pub errors: u32,
}

#[derive(Debug, Default, PartialEq)]
pub struct Strip {
    /// Where the first bar starts, in seconds since the Unix epoch.
    pub start: u64,
    /// The seconds of each.
    pub step: u64,
    pub bars: Vec<Bar>,
}

impl Strip {
    /// It spans all of the part on show, and counts the lines that pass the sieve.
    pub(super) fn of(buffer: &Buffer) -> Self {
        let times = buffer.output().map(|row| row.second());
        let (first, last) = times.fold((u64::MAX, 0), |(first, last), at| {
            (first.min(at), last.max(at))
        });
        let Some(span) = last.checked_sub(first) else {
            return Self::default();
        };
        // Bars start at round times, so that they stay where they are while the log grows.
        let least = span.div_ceil(MAX_BARS - 1);
        let step =
            (STEPS.into_iter().find(|step| *step >= least)).unwrap_or(least.next_multiple_of(DAY));
        let start = first - first % step;
        let mut bars = vec![Bar::default(); ((last - start) / step + 1) as usize];
        for row in buffer.output().filter(|row| row.is_shown()) {
            let bar = &mut bars[((row.second() - start) / step) as usize];
            bar.lines += 1;
            bar.errors += u32::from(row.level == Level::Error);
        }
        Self { start, step, bars }
    }

    /// The first second of the bar at `place`, and its last.
    pub fn seconds(&self, place: usize) -> (u64, u64) {
        let first = self.start + place as u64 * self.step;
        (first, first + self.step.saturating_sub(1))
    }
}
