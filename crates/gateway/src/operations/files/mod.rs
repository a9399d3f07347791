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

/// Takes the links out of a path under `/proc/<pid>/root`, as that process
/// would. The kernel would follow an absolute one from the script's own root.
const IN_OTHER_ROOT: &str = r#"
root=${1%%/root*}/root; rest=${1#"$root"} f= n=0
while [ -n "$rest" ]; do
  rest=${rest#/}; part=${rest%%/*}; rest=${rest#"$part"}
  case $part in ''|.) continue;; ..) f=${f%/*}; continue;; esac
  [ -L "$root$f/$part" ] || { f=$f/$part; continue; }
  to=$(guard; readlink "$root$f/$part" && echo .) && [ $((n += 1)) -le 40 ] ||
    fail "The link $root$f/$part cannot be followed."
  case $to in /*) f=;; esac
  rest=/${to%??}$rest
done
shift; set -- "$root$f" "$@"
"#;

/// The script that runs `body` with `path` as its `$1`.
fn at_path(path: &str, body: &str) -> Result<String, Stop> {
    if !path.starts_with('/') || path.len() >= MAX_PATH {
        return Err(problem(format!(
            "A path starts with / and has fewer than {MAX_PATH} bytes."
        )));
    }
    Ok(match path.split('/').collect::<Vec<_>>()[..] {
        ["", "proc", pid, "root", ..] if pid.parse::<u32>().is_ok() => {
            format!("{IN_OTHER_ROOT}{body}")
        }
        _ => body.to_owned(),
    })
}
