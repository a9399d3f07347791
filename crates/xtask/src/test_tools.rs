//! The programs that only the tests need.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use porthole_setup::process::{find, run, step};
use porthole_setup::tools;

use crate::{root, target};

/// Chromium: the one that `PORTHOLE_TEST_CHROMIUM` names, else one on `PATH`,
/// else Debian's. `None` means Playwright's own, which this installs.
pub fn chromium() -> anyhow::Result<Option<PathBuf>> {
    let names = ["chromium", "chromium-browser", "google-chrome"];
    let named = std::env::var_os("PORTHOLE_TEST_CHROMIUM").map(PathBuf::from);
    if let Some(found) = named
        .or_else(|| find(&names))
        .or_else(|| apt(&["chromium", "fonts-dejavu-core"], &names))
    {
        return Ok(Some(found));
    }
    step("Installing Playwright's Chromium");
    run(tools::node("npx")?
        .args(["playwright", "install", "chromium"])
        .current_dir(root()))
    .context("there is no Chromium; install one, or name it in PORTHOLE_TEST_CHROMIUM")?;
    Ok(None)
}

/// Firefox: the one that `PORTHOLE_TEST_FIREFOX` names, else one on `PATH`,
/// else Debian's.
pub fn firefox() -> anyhow::Result<PathBuf> {
    let names = ["firefox-esr", "firefox"];
    std::env::var_os("PORTHOLE_TEST_FIREFOX")
        .map(PathBuf::from)
        .or_else(|| find(&names))
        .or_else(|| apt(&["firefox-esr", "fonts-dejavu-core"], &names))
        .context("there is no Firefox; install one, or name it in PORTHOLE_TEST_FIREFOX")
}

/// nginx: from `PATH`, else Debian's, else conda-forge's.
pub fn nginx() -> anyhow::Result<PathBuf> {
    let names = ["nginx", "/usr/sbin/nginx"];
    match find(&names).or_else(|| apt(&["nginx-light"], &names)) {
        Some(found) => Ok(found),
        None => Ok(tools::conda("nginx", &["nginx".into()])
            .context("nginx is not on PATH")?
            .join("nginx")),
    }
}

/// MinIO, an S3 server: from `PATH`, else conda-forge's.
pub fn minio() -> anyhow::Result<PathBuf> {
    match find(&["minio"]) {
        Some(found) => Ok(found),
        None => Ok(tools::conda("minio", &["minio-server".into()])
            .context("minio is not on PATH")?
            .join("minio")),
    }
}

/// oauth2-proxy: from `PATH`, else conda-forge's.
pub fn oauth2_proxy() -> anyhow::Result<PathBuf> {
    match find(&["oauth2-proxy"]) {
        Some(found) => Ok(found),
        None => Ok(tools::conda("oauth2-proxy", &["oauth2-proxy".into()])
            .context("oauth2-proxy is not on PATH")?
            .join("oauth2-proxy")),
    }
}

/// ttyd, one of the benchmarks' baselines: from `PATH`, else conda-forge's.
pub fn ttyd() -> anyhow::Result<PathBuf> {
    match find(&["ttyd"]) {
        Some(found) => Ok(found),
        None => Ok(tools::conda("ttyd", &["ttyd".into()])
            .context("ttyd is not on PATH")?
            .join("ttyd")),
    }
}

/// Helm: from `PATH`, else conda-forge's.
pub fn helm() -> anyhow::Result<PathBuf> {
    match find(&["helm"]) {
        Some(found) => Ok(found),
        None => Ok(tools::conda("helm", &["kubernetes-helm".into()])
            .context("helm is not on PATH")?
            .join("helm")),
    }
}

/// The `bin` folder of a Python environment with `tests/requirements.txt`.
pub fn python() -> anyhow::Result<PathBuf> {
    let (folder, requirements) = (
        target().join("python"),
        root().join("tests/requirements.txt"),
    );
    tools::once(
        &folder.join(".porthole-requirements"),
        &std::fs::read(&requirements)?,
        || {
            step("Installing the Python Kubernetes client and linters");
            let make = |python: &Path| run(Command::new(python).args(["-m", "venv"]).arg(&folder));
            if make(Path::new("python3")).is_err() {
                make(
                    &tools::conda("python", &["python>=3.10".into()])
                        .context("python3 cannot make an environment")?
                        .join("python"),
                )?;
            }
            run(Command::new(folder.join("bin/pip"))
                .args(["install", "--requirement"])
                .arg(&requirements))
        },
    )?;
    Ok(folder.join("bin"))
}

/// Installs Debian `packages` if this is root on a system with apt, and then
/// finds one of `programs`.
fn apt(packages: &[&str], programs: &[&str]) -> Option<PathBuf> {
    let apt = find(&["apt-get"]).filter(|_| rustix::process::geteuid().is_root())?;
    step(&format!("Installing {} with apt", packages.join(" ")));
    run(Command::new(&apt).arg("update")).ok();
    let install = ["install", "--yes", "--no-install-recommends"];
    run(Command::new(&apt)
        .args(install)
        .args(packages)
        .env("DEBIAN_FRONTEND", "noninteractive"))
    .ok()?;
    find(programs)
}
