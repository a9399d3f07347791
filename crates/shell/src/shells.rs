//! How every tool finds a shell, and how that finds its programs.

/// The shells to try, in order.
pub const SHELLS: [&str; 3] = ["sh", "/bin/sh", "bash"];

/// The first lines of every script.
pub const FIND_PROGRAMS: &str = embed!("find-programs.sh");

/// The next line of those that run what a person typed.
pub const HAND_OVER: &str = embed!("hand-over.sh");

/// The shell that [`HAND_OVER`] has named in `output`.
pub fn named_shell(output: &[u8]) -> Option<String> {
    let output = String::from_utf8_lossy(output);
    let (path, _) = output.split_once("\x1b]7717;use;")?.1.split_once('\x07')?;
    Some(path.to_owned())
}

#[cfg(all(test, target_os = "linux"))]
mod tests;
