//! Clears up after a sandbox, however it ends.
//!
//! The kernel kills the sandbox's children with it, but that misses two kinds of
//! process: those of an unconfined container, and a container that bubblewrap was
//! still setting up. The sweeper outlives the sandbox by a moment to kill them.

use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;
use std::{fs, io};

use rustix::process::{Pid, Signal, kill_process};

use crate::process::{Prepare, this_program};

/// The variable that marks a process as a container's. Its value is `RUN/CONTAINER`,
/// where `RUN` also names the folder of the containers' roots.
pub const MARK: &str = "PORTHOLE_SANDBOX_CONTAINER";
/// A process may fork while it is being killed, so the search is repeated.
const ROUNDS: usize = 100;

/// The sweeper process. Dropping this makes it sweep, and waits for that.
pub struct Sweeper(Child);

impl Sweeper {
    /// Starts a sweeper for the containers of `run`, which also removes `kubeconfig`.
    pub fn start(run: &str, kubeconfig: &Path) -> io::Result<Self> {
        let mut command = this_program();
        command.args(["sweep", run]).arg(kubeconfig).new_session();
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(Self)
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        // `wait` closes the input first.
        let _ = self.0.wait();
    }
}

/// The sweeper's `main`. Its input ends when the sandbox does.
pub fn run(run: &str, kubeconfig: &Path) {
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    let _ = fs::remove_file(kubeconfig);
    sweep(&format!("{run}/"));
}

/// Kills every process whose mark, or the folder of whose root, starts with `prefix`.
pub fn sweep(prefix: &str) {
    let (mark, root) = (format!("{MARK}={prefix}"), format!("/{prefix}"));
    let belongs = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let read = |name| {
            Some(String::from_utf8_lossy(&fs::read(entry.path().join(name)).ok()?).into_owned())
        };
        let is_root = |mount: &str| matches!(mount.split(' ').collect::<Vec<_>>()[..], [_, _, _, source, "/", ..] if source.contains(&root));
        let marked = read("environ")?
            .split('\0')
            .any(|pair| pair.starts_with(&mark));
        (marked || read("mountinfo")?.lines().any(is_root)).then_some(pid)
    };
    for _ in 0..ROUNDS {
        let found = fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(belongs);
        if found
            .filter(|&pid| kill_process(pid, Signal::KILL).is_ok())
            .count()
            == 0
        {
            return;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}
