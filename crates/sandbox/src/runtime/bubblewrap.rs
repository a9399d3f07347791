//! Gives a container namespaces of its own, with bubblewrap.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use super::container::Spec;
use super::image::Image;
use crate::process::Prepare;
use crate::sweeper::MARK;

/// The container's command is process 1, as under a real runtime. It is root of
/// its own user namespace, with no capabilities.
const ISOLATION: [&str; 14] = [
    "--unshare-user",
    "--unshare-pid",
    "--unshare-net",
    "--unshare-ipc",
    "--unshare-uts",
    "--unshare-cgroup-try",
    "--uid",
    "0",
    "--gid",
    "0",
    "--cap-drop",
    "ALL",
    "--as-pid-1",
    "--die-with-parent",
];
const KERNEL_FILES: [&str; 4] = ["--proc", "/proc", "--dev", "/dev"];

/// Tries all that a container needs of the kernel.
pub fn probe(program: &Path) -> Result<()> {
    let trial = Command::new(program)
        .args(ISOLATION)
        .args(["--ro-bind", "/", "/"])
        .args(KERNEL_FILES)
        .args(["/bin/sh", "-c", ":"])
        .stdin(Stdio::null())
        .output()?;
    ensure!(
        trial.status.success(),
        "{}",
        String::from_utf8_lossy(&trial.stderr).trim()
    );
    Ok(())
}

/// Tells which process is the container's first.
pub struct Report {
    receiver: pipe::Receiver,
    /// bubblewrap's end, which must stay open until it is spawned.
    sender: OwnedFd,
}

/// The command that runs a container in `root`.
pub fn command(
    program: &Path,
    root: &Path,
    image: &Image,
    spec: &Spec,
    mark: &str,
) -> Result<(Command, Report)> {
    let (sender, receiver) = pipe::pipe()?;
    let sender = sender.into_blocking_fd()?;
    let mut command = Command::new(program);
    command
        .env_clear()
        .env(MARK, mark)
        .args(["--unsetenv", MARK])
        .args(ISOLATION)
        .args(["--chdir", &spec.working_dir, "--bind"])
        .arg(root)
        .arg("/");
    for (inside, outside) in &image.files {
        command
            .arg("--ro-bind")
            .arg(outside)
            .arg(Path::new("/").join(inside));
    }
    command
        .args(KERNEL_FILES)
        .args(["--dir", &spec.working_dir, "--hostname", &spec.hostname]);
    if spec.read_only {
        command.args(["--remount-ro", "/"]);
    }
    // As arguments, so that the likes of LD_PRELOAD reach only the container.
    for (name, value) in spec.environment(spec.tty) {
        command.args(["--setenv", &name, &value]);
    }
    command.args(["--info-fd", &sender.as_raw_fd().to_string(), "--"]);
    if spec.tty && image.has_applet("setsid") {
        // bubblewrap cannot hand over a controlling terminal.
        command.args(["/bin/setsid", "-c"]);
    }
    command.args(&spec.command).inherit(sender.as_raw_fd());
    Ok((command, Report { receiver, sender }))
}

impl Report {
    /// The container's first process, once it runs the container's command or has ended.
    pub async fn first_process(mut self, program: &Path) -> Result<u32> {
        drop(self.sender);
        let mut report = Vec::new();
        self.receiver.read_to_end(&mut report).await?;
        let report: Value =
            serde_json::from_slice(&report).context("bubblewrap could not start")?;
        let pid = report["child-pid"]
            .as_u64()
            .context("bubblewrap named no process")?;
        // The report comes before the mounts are made. Until the process has become the
        // container's command, joining it would show this machine's files.
        let program = program.canonicalize()?;
        while std::fs::read_link(format!("/proc/{pid}/exe")).map_or_else(
            |error| error.kind() == std::io::ErrorKind::PermissionDenied && is_alive(pid),
            |running| running == program,
        ) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Ok(pid.try_into()?)
    }
}

fn is_alive(pid: u64) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}
