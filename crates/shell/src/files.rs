//! A container's files, by scripts that need only `sh` and common tools.
//! Paths are absolute, and are the scripts' arguments, never their text.

mod checksum;
mod complaints;
mod listing;

use porthole_protocol::operation::Stop;

pub use checksum::Checksum;
pub use complaints::Complaints;
pub use listing::{read_directories, read_listing};

use crate::script::{Mode, Script};

/// Linux takes no longer path.
const MAX_PATH: usize = 4096;

pub(crate) const FIND_SUM_TOOL: &str = embed!("find-sum-tool.sh");

/// Prints a folder for [`read_listing`]. An empty path is the working directory.
pub fn list(path: &str) -> Result<Script, Stop> {
    let body = match path {
        "" => embed!("list.sh").to_owned(),
        _ => at_path(path, &[embed!("list.sh")])?,
    };
    Script::new(
        &body,
        &[path, &listing::MAX_ENTRIES.to_string()],
        Mode::Watched,
    )
}

/// Prints the terminals' working directories for [`read_directories`].
pub fn directories() -> Result<Script, Stop> {
    Script::new(embed!("directories.sh"), &[], Mode::Watched)
}

/// Says `file` or `folder`, the size and the [`Checksum`] tool; prints the file,
/// or the folder as a tar archive; and says what the tool printed.
pub fn download(path: &str) -> Result<Script, Stop> {
    let body = at_path(path, &[FIND_SUM_TOOL, embed!("download.sh")])?;
    Script::new(&body, &[path], Mode::Watched)
}

/// Prints the checksum of the first `size` bytes of a file.
pub fn sum_of_start(path: &str, size: u64) -> Result<Script, Stop> {
    let body = at_path(path, &[FIND_SUM_TOOL, embed!("sum-of-start.sh")])?;
    Script::new(&body, &[path, &size.to_string()], Mode::Watched)
}

/// Says `ready` and the [`Checksum`] tool, reads `size` bytes, says what the tool
/// printed, and names the file once it reads the line `keep`. Without `overwrite`,
/// it ends if the name is taken at the first step or the last, and says `exists`
/// with how many names the file has: 0 for a link that leads nowhere.
pub fn upload(path: &str, size: u64, overwrite: bool) -> Result<Script, Stop> {
    let body = at_path(path, &[FIND_SUM_TOOL, embed!("upload.sh")])?;
    let arguments = [path, &size.to_string(), if overwrite { "yes" } else { "" }];
    Script::new(&body, &arguments, Mode::ReadsStdin)
}

/// The text that runs `parts` with `path` as their `$1`.
fn at_path(path: &str, parts: &[&str]) -> Result<String, Stop> {
    if !path.starts_with('/') || path.len() >= MAX_PATH {
        return Err(Stop::Problem(format!(
            "A path starts with / and has fewer than {MAX_PATH} bytes."
        )));
    }
    let body = parts.join("\n");
    Ok(match path.split('/').collect::<Vec<_>>()[..] {
        ["", "proc", pid, "root", ..] if pid.parse::<u32>().is_ok() => {
            format!("{}\n{body}", embed!("in-other-root.sh"))
        }
        _ => body,
    })
}
