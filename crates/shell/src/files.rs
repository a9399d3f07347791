//! A container's files, by scripts that need only `sh` and common tools.
//! Paths are absolute, and are the scripts' arguments, never their text.

mod checksum;
mod complaints;
mod listing;

use porthole_protocol::operation::{Change, Stop, is_entry_name};

pub use checksum::Checksum;
pub use complaints::Complaints;
pub use listing::{read_directories, read_listing};

use crate::script::{Mode, Script};
use crate::terminal::clean;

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

/// Prints the terminals' working directories for [`read_directories`]: only that of
/// the one with `mark`, unless that is empty.
pub fn directories(mark: &str) -> Result<Script, Stop> {
    Script::new(embed!("directories.sh"), &[&clean(mark)], Mode::Watched)
}

/// Prints a regular file.
pub fn read(path: &str) -> Result<Script, Stop> {
    let body = at_path(path, &[embed!("read.sh")])?;
    Script::new(&body, &[path], Mode::Watched)
}

/// Does `change` to the entry `name` of `folder`.
pub fn change(folder: &str, name: &str, change: &Change) -> Result<Script, Stop> {
    let (verb, new_name) = match change {
        Change::MakeFolder => ("make", name),
        Change::Rename(new_name) => ("rename", new_name.as_str()),
        Change::Delete => ("delete", name),
    };
    if let Some(bad) = [name, new_name].into_iter().find(|it| !is_entry_name(it)) {
        return Err(Stop::Problem(format!(
            "“{bad}” cannot be a name: one has no slash, and is not empty, . or .."
        )));
    }
    let body = at_path(folder, &[embed!("change.sh")])?;
    Script::new(&body, &[folder, verb, name, new_name], Mode::Watched)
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
pub fn upload(path: &str, size: u64, overwrite: bool, make_folders: bool) -> Result<Script, Stop> {
    let body = at_path(path, &[FIND_SUM_TOOL, embed!("upload.sh")])?;
    let flag = |is_set| if is_set { "yes" } else { "" };
    let arguments = [path, &size.to_string(), flag(overwrite), flag(make_folders)];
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_names_one_entry_of_its_folder() {
        for bad in ["", ".", "..", "a/b", "../a"] {
            assert!(change("/tmp", bad, &Change::Delete).is_err());
            assert!(change("/tmp", "a", &Change::Rename(bad.into())).is_err());
        }
        assert!(change("tmp", "a", &Change::Delete).is_err());
        assert!(change("/tmp", "-rf *", &Change::Delete).is_ok());
    }
}
