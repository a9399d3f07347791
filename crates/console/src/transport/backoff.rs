//! How long to wait before trying the gateway again.

use std::ops::RangeInclusive;

/// The waits to choose from, in milliseconds, `down_for` milliseconds into an
/// outage. A random choice keeps many pages from trying together.
pub fn waits(down_for: u64) -> RangeInclusive<u64> {
    let longest = (down_for / 60).clamp(400, 15_000).min(100 + down_for);
    longest / 2..=longest
}

#[cfg(test)]
mod tests {
    use super::waits;

    #[test]
    fn tries_start_quick_and_slow_down() {
        let longest =
            [0, 100, 5_000, 60_000, 300_000, 86_400_000].map(|down_for| *waits(down_for).end());
        assert_eq!(longest, [100, 200, 400, 1000, 5000, 15_000]);
        assert_eq!(*waits(60_000).start(), 500);
    }
}
