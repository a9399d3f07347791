//! Gives a container namespaces of its own, with bubblewrap.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use super::container::Spec;
use super::image::Image;
use crate::process::Prepare;
use crate::sweeper::MARK;

/// Every container is root of a user namespace, with no capabilities.
const ISOLATION: &str = "--unshare-net --unshare-ipc --unshare-uts --unshare-cgroup-try \
    --uid 0 --gid 0 --cap-drop ALL --die-with-parent";
/// The container's command is process 1, as under a real runtime.
const OWN_PROCESSES: [&str; 3] = ["--unshare-user", "--unshare-pid", "--as-pid-1"];
const KERNEL_FILES: [&str; 4] = ["--proc", "/proc", "--dev", "/dev"];

/// Tries all that a container needs of the kernel.
pub fn probe(program: &Path) -> Result<()> {
    let trial = Command::new(program)
        .args(ISOLATION.split(' '))
        .args(OWN_PROCESSES)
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
pub struct ProcessReport {
    receiver: pipe::Receiver,
    /// The descriptors for bubblewrap, which must stay open until it is spawned.
    inherited: Vec<OwnedFd>,
}

/// The command that runs a container in `root`.
pub fn command(
    program: &Path,
    root: &Path,
    image: &Image,
    spec: &Spec,
    mark: &str,
) -> Result<(Command, ProcessReport)> {
    let (sender, receiver) = pipe::pipe()?;

    let mut command = Command::new(program);
    command
        .env_clear()
        .env(MARK, mark)
        .args(["--unsetenv", MARK])
        .args(ISOLATION.split(' '))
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
    let mut inherited = Vec::new();
    let mut add_descriptor = |flag: &str, fd: OwnedFd| {
        command
            .args([flag, &fd.as_raw_fd().to_string()])
            .inherit(fd.as_raw_fd());
        inherited.push(fd);
    };
    add_descriptor("--info-fd", sender.into_blocking_fd()?);
    if let Some(target) = &spec.target {
        add_descriptor("--userns", target.namespace("user")?);
        add_descriptor("--pidns", target.namespace("pid")?);
    } else {
        command.args(OWN_PROCESSES);
    }
    command.arg("--");
    if spec.tty && image.has_applet("setsid") {
        // bubblewrap cannot hand over a controlling terminal.
        command.args(["/bin/setsid", "-c"]);
    }
    command.args(&spec.command);
    Ok((
        command,
        ProcessReport {
            receiver,
            inherited,
        },
    ))
}

impl ProcessReport {
    /// The container's first process, once it runs the container's command or has ended.
    /// `bubblewrap` is the id of the process that was spawned.
    pub async fn first_process(mut self, bubblewrap: u32) -> Result<u32> {
        drop(self.inherited);
        let mut report = Vec::new();
        self.receiver.read_to_end(&mut report).await?;
        let report: Value =
            serde_json::from_slice(&report).context("bubblewrap could not start")?;
        let pid = report["child-pid"]
            .as_u64()
            .context("bubblewrap named no process")?;
        // The report comes before the mounts are made. Until the process has become the
        // container's command, joining it would show this machine's files.
        while is_still(pid, bubblewrap) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Ok(pid.try_into()?)
    }
}

/// Whether the process `pid` still runs the same executable as `bubblewrap`, its parent.
fn is_still(pid: u64, bubblewrap: u32) -> bool {
    let executable = |pid: u64| fs::read_link(format!("/proc/{pid}/exe"));
    match (executable(pid), executable(bubblewrap.into())) {
        (Ok(own), Ok(parents)) => own == parents,
        // A process hides this while it changes its rights, and once it has ended.
        (Err(error), _) if error.kind() == io::ErrorKind::PermissionDenied => {
            fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
        }
        (Ok(own), Err(_)) => own.ends_with("bwrap"),
        (Err(_), _) => false,
    }
}
