//! Printing text safely.

use std::io::Write;

use anyhow::Context;
use porthole_diagnosis::printable;

/// Writes `text` to stdout, with nothing in it that a terminal would obey.
pub fn print(text: &str) -> anyhow::Result<()> {
    let written = std::io::stdout().write_all(printable(text).as_bytes());
    written.context("cannot write to standard output")
}
