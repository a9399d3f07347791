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
    fs::create_dir_all(&downloads)?;
    run_visibly(
        Command::new(apt)
            .args(["download", package])
            .current_dir(&downloads),
    )?;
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
