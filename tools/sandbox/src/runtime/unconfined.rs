//! Containers without namespaces, for machines where bubblewrap cannot work.
//!
//! Nothing in the kernel ties such a container's processes together, so each
//! carries a mark in its environment, by which the sweeper finds it.

use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::container::Spec;
use super::enter::{check_executable, find_program};
use super::image::Image;
use crate::sweeper::MARK;

/// The command that runs a container in `root`. It also points `spec`, and so
/// every later exec, at the programs there.
pub fn command(root: &Path, image: &Image, spec: &mut Spec, mark: &str) -> Result<Command> {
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
    let (name, arguments) = spec
        .command
        .split_first()
        .context("args must not be empty")?;
    let mut command = Command::new(find_program(name, &rooted("/bin"), root, check_executable)?);
    command
        .arg0(name)
        .args(arguments)
        .env_clear()
        .envs(spec.environment(spec.tty))
        .current_dir(root);
    Ok(command)
}
