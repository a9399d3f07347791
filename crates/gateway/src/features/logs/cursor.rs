//! A place in a container's log, and going on from it.
//!
//! The node resumes only at whole seconds, so a resumed stream repeats lines.
//! They are skipped up to the last one seen, which is known by its time and by
//! how many lines have that very time. If that line does not come again, the
//! log was rotated, and whatever followed it in the old file is lost.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// How far a log has been read. Times are nanoseconds since the Unix epoch.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Cursor {
    last: u64,
    /// How many lines in a row have had the time `last`.
    count: u32,
    /// The latest time seen. Lines of stdout and stderr can be out of order.
    pub latest: u64,
    /// The container's restart count.
    pub restarts: Option<u64>,
    /// Whether the page has been told that there will be no more.
    #[serde(default)]
    pub is_over: bool,
    /// How many lines of the time `last` a resumed stream has yet to repeat.
    #[serde(skip)]
    awaited: u32,
}

/// What a line is to the reader.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Repeat,
    New,
    /// New, and some before it may be missing.
    AfterGap,
}

impl Cursor {
    /// The `sinceTime` to go on from, if any line has been read. The lines of
    /// that stream are then to be given to [`Cursor::judge`].
    pub fn resume(&mut self) -> Option<Timestamp> {
        self.awaited = self.count;
        let second = (self.last / 1_000_000_000).saturating_sub(1);
        Timestamp::from_second(second as i64)
            .ok()
            .filter(|_| self.last > 0)
    }

    /// The log is now another container's, which will repeat nothing.
    pub fn restart(&mut self) {
        self.count = 0;
        self.last = self.latest;
    }

    /// Takes the next line's time.
    pub fn judge(&mut self, time: u64) -> Verdict {
        if time <= self.latest && (self.awaited > 0 || self.count == 0) {
            self.awaited = self.awaited.saturating_sub((time == self.last).into());
            return Verdict::Repeat;
        }
        let before = if time == self.last { self.count } else { 0 };
        self.count = before.saturating_add(1);
        (self.last, self.latest) = (time, self.latest.max(time));
        match std::mem::take(&mut self.awaited) {
            0 => Verdict::New,
            _ => Verdict::AfterGap,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::{AfterGap, New, Repeat};
    use super::*;

    fn after(times: &[u64]) -> Cursor {
        let mut cursor = Cursor::default();
        assert!(times.iter().all(|time| cursor.judge(*time) == New));
        cursor.resume();
        cursor
    }

    #[test]
    fn a_stream_cut_anywhere_resumes_with_none_lost_or_doubled() {
        let log = [5, 5, 5, 7, 6, 8, 8, 9];
        for cut in 0..=log.len() {
            let mut cursor = after(&log[..cut]);
            for (index, time) in log.into_iter().enumerate() {
                assert_eq!(cursor.judge(time), if index < cut { Repeat } else { New });
            }
        }
    }

    #[test]
    fn lines_from_before_the_tail_are_not_shown_late() {
        let mut cursor = after(&[7]);
        assert_eq!(
            [5, 6, 7, 8].map(|time| cursor.judge(time)),
            [Repeat, Repeat, Repeat, New]
        );
    }

    #[test]
    fn a_rotation_is_a_gap_and_a_restart_is_none() {
        let mut cursor = after(&[5]);
        assert_eq!([8, 9].map(|time| cursor.judge(time)), [AfterGap, New]);
        cursor.restart();
        cursor.resume();
        assert_eq!([9, 12].map(|time| cursor.judge(time)), [Repeat, New]);
    }

    #[test]
    fn a_count_from_the_page_cannot_overflow() {
        let place = r#"{"last":5,"count":4294967295,"latest":4}"#;
        let mut cursor: Cursor = serde_json::from_str(place).unwrap();
        assert_eq!((cursor.judge(5), cursor.count), (New, u32::MAX));
    }

    #[test]
    fn fuzz_whatever_place_the_page_gives_a_later_line_is_new() {
        let samples = [serde_json::json!({"last": 5, "count": 2, "latest": 6, "restarts": 0})];
        porthole_fuzz::run(3000, |fuzzer| {
            let Ok(mut cursor) = serde_json::from_value::<Cursor>(fuzzer.json(&samples, &[]))
            else {
                return;
            };
            cursor.resume();
            cursor.judge(cursor.last);
            if let Some(later) = cursor.latest.checked_add(1) {
                assert_ne!(cursor.judge(later), Repeat);
            }
        });
    }
}
