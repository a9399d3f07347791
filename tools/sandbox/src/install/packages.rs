//! Installs with a package manager that the user already has, without root.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::{on_path, run_visibly};

/// Makes `prefix` an environment that holds `packages`.
pub fn from_conda_forge(prefix: &Path, packages: &[&str]) -> Result<()> {
    let manager = ["micromamba", "mamba", "conda"]
        .into_iter()
        .find_map(on_path)
        .context("none of micromamba, mamba and conda is on PATH")?;
    run_visibly(
        Command::new(manager)
            .args([
                "create",
                "--yes",
                "--override-channels",
                "--channel",
                "conda-forge",
                "--prefix",
            ])
            .arg(prefix)
            .args(packages),
    )
}

/// Unpacks the distribution's `package` into `prefix`.
pub fn from_apt(prefix: &Path, package: &str) -> Result<()> {
    let apt = on_path("apt-get").context("apt-get is not on PATH")?;
    let downloads = prefix.join("downloads");
    let lists = prefix.join("lists");
    fs::create_dir_all(&downloads)?;
    let apt = |options: &[String], arguments: &[&str]| {
        run_visibly(
            Command::new(&apt)
                .args(options)
                .args(arguments)
                .current_dir(&downloads),
        )
    };
    if apt(&[], &["download", package]).is_err() {
        // A fresh machine has no package lists, and only root may update the system's.
        fs::create_dir_all(lists.join("partial"))?;
        let own_lists = ["Dir::State::Lists", "Dir::Cache"]
            .map(|name| format!("--option={name}={}", lists.display()));
        // One source that fails need not be the package's.
        apt(&own_lists, &["update"]).ok();
        apt(&own_lists, &["download", package])?;
        fs::remove_dir_all(lists)?;
    }
    for archive in fs::read_dir(&downloads)? {
        run_visibly(
            Command::new("dpkg-deb")
                .arg("--extract")
                .arg(archive?.path())
                .arg(prefix),
        )?;
    }
    Ok(fs::remove_dir_all(downloads)?)
}
