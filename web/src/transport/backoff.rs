//! How long to wait before trying the gateway again.

/// The wait in milliseconds, `down_for` milliseconds into an outage. It grows
/// with the outage, and `jitter` (0 to 1) spreads many pages' tries apart.
pub fn wait(down_for: u64, jitter: f64) -> u64 {
    let longest = (down_for / 60).clamp(400, 15_000).min(100 + down_for);
    longest / 2 + (jitter * (longest / 2) as f64) as u64
}

#[cfg(test)]
mod tests {
    use super::wait;

    #[test]
    fn tries_start_quick_and_slow_down() {
        let longest =
            [0, 100, 5_000, 60_000, 300_000, 86_400_000].map(|down_for| wait(down_for, 1.0));
        assert_eq!(longest, [100, 200, 400, 1000, 5000, 15_000]);
        assert_eq!(wait(60_000, 0.0), 500);
    }
}
