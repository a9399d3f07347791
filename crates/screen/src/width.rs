//! How many columns a character takes in xterm.js with its Unicode 11 addon.

/// The first code point of each run of one width, and that width.
static RUNS: &[(u32, u8)] = &include!("width_runs.in");

/// 0 for a combining mark, 2 for a wide character, and otherwise 1.
pub fn width(c: char) -> usize {
    if c < '\u{300}' {
        return 1;
    }
    let runs_begun = RUNS.partition_point(|&(first, _)| first <= c.into());
    RUNS[runs_begun - 1].1.into()
}
