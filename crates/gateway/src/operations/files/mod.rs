//! A container's files, by scripts that need only `sh` and common tools.
//! Paths are absolute, and are the scripts' arguments, never their text.

mod checksum;
mod listing;
mod transfer;

use porthole_protocol::operation::Stop;

pub(super) use listing::{directories, list};
pub(super) use transfer::{download, upload};

use super::problem;

/// Linux takes no longer path.
const MAX_PATH: usize = 4096;

fn check_path(path: &str) -> Result<(), Stop> {
    if path.starts_with('/') && path.len() < MAX_PATH {
        return Ok(());
    }
    Err(problem(format!(
        "A path starts with / and has fewer than {MAX_PATH} bytes."
    )))
}
