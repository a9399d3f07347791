//! Running other programs.

use std::io::Read;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, bail, ensure};

/// Tells the user what is about to happen.
pub fn step(what: &str) {
    eprintln!("==> {what}");
}

/// Runs `command` to its end, and fails unless it succeeds.
pub fn run(command: &mut Command) -> anyhow::Result<()> {
    let status = command
        .status()
        .with_context(|| format!("cannot start {}", describe(command)))?;
    ensure!(status.success(), "{} failed ({status})", describe(command));
    Ok(())
}

/// Runs `command` to its end. What it prints is shown only as part of the error, if it fails.
pub fn run_quietly(command: &mut Command) -> anyhow::Result<()> {
    let (mut reader, writer) = std::io::pipe()?;
    command.stdout(writer.try_clone()?).stderr(writer);
    let child = command.stdin(Stdio::null()).spawn();
    // The pipe ends only once `command` has let go of it too.
    command.stdout(Stdio::inherit()).stderr(Stdio::inherit());
    let mut child = child.with_context(|| format!("cannot start {}", describe(command)))?;
    let reading = std::thread::spawn(move || {
        let mut printed = Vec::new();
        reader.read_to_end(&mut printed).ok();
        String::from_utf8_lossy(&printed).trim_end().to_owned()
    });
    let status = child.wait()?;
    // A server that it started, such as a compiler's cache, may keep the pipe open.
    if status.success() {
        return Ok(());
    }
    let printed = reading.join().expect("reading does not panic");
    bail!("{} failed ({status}):\n{printed}", describe(command))
}

/// Runs `command`, and gives what it printed.
pub fn output(command: &mut Command) -> anyhow::Result<String> {
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot start {}", describe(command)))?;
    ensure!(
        output.status.success(),
        "{} failed ({})",
        describe(command),
        output.status
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The first of `names` that is on `PATH`.
pub fn find(names: &[&str]) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    names
        .iter()
        .flat_map(|name| std::env::split_paths(&path).map(move |folder| folder.join(name)))
        .find(|file| file.is_file())
}

/// Puts `folder` first on the `PATH` of `command`.
pub fn prepend_path(command: &mut Command, folder: PathBuf) -> anyhow::Result<()> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    command.env(
        "PATH",
        std::env::join_paths([folder].into_iter().chain(std::env::split_paths(&path)))?,
    );
    Ok(())
}

fn describe(command: &Command) -> String {
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    format!(
        "`{}`",
        words
            .map(|word| word.to_string_lossy())
            .collect::<Vec<_>>()
            .join(" ")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quiet_failure_has_both_outputs_in_their_order() {
        let script = "seq 1 2; seq 3 4 >&2; seq 5 100000; exit 3";
        let error = run_quietly(Command::new("sh").args(["-c", script])).unwrap_err();
        let error = error.to_string();
        assert!(error.contains("failed (exit status: 3):\n1\n2\n3\n4\n5\n"));
        assert!(error.ends_with("\n100000"));
    }
}
