//! How many columns a character takes in xterm.js with its Unicode 11 addon.

/// The first code point of each run of one width, and that width.
static RUNS: &[(u32, u8)] = &include!("width_runs.in");

/// The runs written out for the Basic Multilingual Plane, to spare most text a search.
static BASIC_PLANE: [u8; 0x10000] = {
    let mut widths = [1; 0x10000];
    let (mut code, mut run) = (RUNS[0].0, 0);
    while code < 0x10000 {
        if code == RUNS[run + 1].0 {
            run += 1;
        }
        widths[code as usize] = RUNS[run].1;
        code += 1;
    }
    widths
};

/// 0 for a combining mark, 2 for a wide character, and otherwise 1.
#[inline]
pub fn width(c: char) -> usize {
    match BASIC_PLANE.get(c as usize) {
        Some(&width) => width.into(),
        None => RUNS[RUNS.partition_point(|&(first, _)| first <= c.into()) - 1]
            .1
            .into(),
    }
}
