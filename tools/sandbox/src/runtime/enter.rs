//! The helper process that joins a container and runs one command in it.
//!
//! Only a process with one thread may join a user namespace, and only its
//! children land in the PID namespace. So the sandbox starts itself again, and
//! that process stays outside, unseen by `ps`, to pass on the exit code.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, RawFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode};

use anyhow::{Context, Result, anyhow, bail};
use rustix::io::Errno;
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use rustix::thread::{self, CapabilitySet, CapabilitySets, ThreadNameSpaceType};
use serde::{Deserialize, Serialize};

use crate::process::{Prepare, exit_code, take_inherited};

/// What the helper is to run. Its standard streams become the command's.
#[derive(Serialize, Deserialize)]
pub struct Request {
    /// A pidfd of the container's first process; none for an unconfined container.
    pub container: Option<RawFd>,
    /// A pipe, closed once the command runs, or else given the reason why it does not.
    pub report: RawFd,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The whole environment.
    pub env: BTreeMap<String, String>,
    /// The working directory; for an unconfined container also its root.
    pub working_dir: String,
    /// Whether standard input is a terminal for the command to control.
    pub tty: bool,
}

/// The helper's `main`.
pub fn run(request: &str) -> Result<ExitCode> {
    let request: Request = serde_json::from_str(request)?;
    let mut report = File::from(take_inherited(request.report)?);
    match spawn(&request) {
        Ok(mut child) => {
            drop(report);
            Ok(ExitCode::from(u8::try_from(exit_code(child.wait()?))?))
        }
        Err(error) => {
            write!(report, "{error:#}")?;
            Ok(ExitCode::FAILURE)
        }
    }
}

fn spawn(request: &Request) -> Result<Child> {
    let root = match request.container {
        Some(container) => {
            join(container).context("cannot join the container")?;
            "/"
        }
        None => &request.working_dir,
    };
    std::env::set_current_dir(&request.working_dir)
        .with_context(|| format!("chdir to cwd ({:?})", request.working_dir))?;
    let (name, arguments) = request
        .command
        .split_first()
        .context("args must not be empty")?;
    let search_path = request.env.get("PATH").map_or("", String::as_str);
    let program = find_program(name, search_path, Path::new(root), check_executable)?;
    let mut command = Command::new(program);
    command
        .arg0(name)
        .args(arguments)
        .env_clear()
        .envs(&request.env)
        .new_session();
    if request.tty {
        command.take_terminal();
    }
    command.spawn().with_context(|| format!("exec {name}"))
}

/// Joins the container's namespaces, and gives up the rights that come with that.
fn join(container: RawFd) -> Result<()> {
    let namespaces = ThreadNameSpaceType::USER
        | ThreadNameSpaceType::MOUNT
        | ThreadNameSpaceType::PROCESS_ID
        | ThreadNameSpaceType::NETWORK
        | ThreadNameSpaceType::INTER_PROCESS_COMMUNICATION
        | ThreadNameSpaceType::HOST_NAME_AND_NIS_DOMAIN_NAME;
    thread::move_into_thread_name_spaces(take_inherited(container)?.as_fd(), namespaces)?;
    // Between fork and exec the child is a copy of this program inside the
    // container, which must not get at its executable through /proc.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    for bit in 0..u64::BITS {
        match thread::remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << bit))
        {
            // This kernel has no more capabilities.
            Err(Errno::INVAL) => break,
            other => other?,
        }
    }
    thread::set_no_new_privs(true)?;
    let none = CapabilitySet::empty();
    Ok(thread::set_capabilities(
        None,
        CapabilitySets {
            effective: none,
            permitted: none,
            inheritable: none,
        },
    )?)
}

/// Looks for a program as runc does, and fails in its words. `check` judges a candidate.
pub fn find_program(
    name: &str,
    search_path: &str,
    root: &Path,
    check: impl Fn(&Path) -> Result<(), Errno>,
) -> Result<PathBuf> {
    if !name.contains('/') {
        return std::env::split_paths(search_path)
            .map(|folder| folder.join(name))
            .find(|path| check(path).is_ok())
            .ok_or_else(|| anyhow!("exec: {name:?}: executable file not found in $PATH"));
    }
    let path = name
        .strip_prefix('/')
        .map_or_else(|| name.into(), |inside| root.join(inside));
    match check(&path) {
        Ok(()) => Ok(path),
        Err(Errno::ACCESS) => bail!("exec: {name:?}: permission denied"),
        Err(Errno::NOTDIR) => bail!("exec: {name:?}: stat {name}: not a directory"),
        Err(_) => bail!("exec: {name:?}: stat {name}: no such file or directory"),
    }
}

/// Whether `path` is a file that may be run.
pub fn check_executable(path: &Path) -> Result<(), Errno> {
    let file = path
        .metadata()
        .map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::NOENT))?;
    if file.is_file() && file.permissions().mode() & 0o111 != 0 {
        Ok(())
    } else {
        Err(Errno::ACCESS)
    }
}
