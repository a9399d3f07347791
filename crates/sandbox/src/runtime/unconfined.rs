//! Containers without namespaces, for machines where bubblewrap cannot work.
//!
//! Nothing in the kernel ties such a container's processes together, so each
//! carries a mark in its environment, by which it is found and killed.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::container::Spec;
use super::image::Image;
use crate::process::{Prepare, this_program};

const MARK: &str = "PORTHOLE_SANDBOX_CONTAINER";
/// A process may fork while it is being killed, so the search is repeated.
const SWEEPS: usize = 100;

/// Points `spec` at the programs in `root`, and marks its processes with `mark`.
pub fn adapt(spec: &mut Spec, root: &Path, image: &Image, mark: &str) -> io::Result<()> {
    for (inside, outside) in &image.files {
        let link = root.join(inside);
        fs::create_dir_all(link.parent().unwrap_or(root))?;
        symlink(outside, link)?;
    }
    let rooted = |path: &str| format!("{}{path}", root.display());
    spec.working_dir = rooted("/");
    spec.env.insert("PATH".into(), rooted("/bin"));
    spec.env.insert("HOME".into(), rooted("/root"));
    spec.env.insert(MARK.into(), mark.into());
    Ok(())
}

/// Kills every process whose mark starts with `prefix`.
pub fn sweep(prefix: &str) {
    let wanted = format!("{MARK}={prefix}");
    let marked = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let environment = fs::read(entry.path().join("environ")).ok()?;
        environment
            .split(|&byte| byte == 0)
            .any(|pair| pair.starts_with(wanted.as_bytes()))
            .then_some(pid)
    };
    for _ in 0..SWEEPS {
        let found = fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(marked);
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

/// Starts a process that sweeps when this one ends, however it ends.
pub fn start_sweeper(sandbox: &str) -> io::Result<Child> {
    this_program()
        .args(["sweep", sandbox])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .new_session()
        .spawn()
}

/// The body of the process that [`start_sweeper`] starts.
pub fn sweep_at_end_of_input(sandbox: &str) {
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    sweep(&format!("{sandbox}/"));
}
