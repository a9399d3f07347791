//! The programs that only the tests need.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use porthole_setup::process::{find, run_quietly, step};
use porthole_setup::{keepers, tools};

use crate::{root, target};

/// The variables that lead the tests to programs.
pub type Programs = BTreeMap<&'static str, PathBuf>;

/// What the tests take from `PATH` besides a shell and coreutils, each with its
/// package in Debian and in conda-forge. The sandbox installs busybox itself.
const ON_PATH: [(&str, &str, &str); 8] = [
    ("bwrap", "bubblewrap", "bubblewrap"),
    ("curl", "curl", "curl"),
    ("gzip", "gzip", "gzip"),
    ("openssl", "openssl", "openssl"),
    ("prlimit", "util-linux", "util-linux"),
    ("redis-cli", "redis-tools", "redis-server"),
    ("setsid", "util-linux", "util-linux"),
    ("tar", "tar", "tar"),
];

/// Installs the servers and clients that the tests run beside Porthole.
pub fn programs(with_other_browsers: bool) -> anyhow::Result<Programs> {
    let mut programs = Programs::from([
        ("PATH", search_path()?.into()),
        ("PORTHOLE_TEST_HELM", program("helm", "kubernetes-helm")?),
        ("PORTHOLE_TEST_MINIO", program("minio", "minio-server")?),
        (
            "PORTHOLE_TEST_NGINX",
            system_program(&["nginx", "/usr/sbin/nginx"], "nginx-light", "nginx")?,
        ),
        (
            "PORTHOLE_TEST_OAUTH2_PROXY",
            program("oauth2-proxy", "oauth2-proxy")?,
        ),
        ("PORTHOLE_TEST_PYTHON", python()?.join("python")),
    ]);
    programs.extend(chromium()?.map(|path| ("PORTHOLE_TEST_CHROMIUM", path)));
    if cfg!(target_os = "linux") {
        programs.insert("PORTHOLE_TEST_QEMU", qemu()?);
    }
    if with_other_browsers {
        programs.insert("PORTHOLE_TEST_FIREFOX", firefox()?);
        // Without it only its own tests fail.
        programs.extend(webkit().map(|path| ("PORTHOLE_TEST_WEBKIT", path)));
    }
    Ok(programs)
}

/// A `PATH` with Node.js and all of [`ON_PATH`]. Their folders come last, so
/// that the other programs in them hide none of the user's.
fn search_path() -> anyhow::Result<OsString> {
    let node = tools::node("node")?;
    let with_node = node.get_envs().find(|(name, _)| *name == "PATH");
    let path = with_node.and_then(|(_, path)| Some(path?.to_owned()));
    let path = path.or_else(|| env::var_os("PATH")).unwrap_or_default();
    let mut folders: Vec<_> = env::split_paths(&path).collect();
    for (name, debian, conda) in ON_PATH {
        let program = system_program(&[name], debian, conda)?;
        let folder = program.parent().context("a program is in no folder")?;
        if !folders.iter().any(|known| known == folder) {
            folders.push(folder.to_owned());
        }
    }
    Ok(env::join_paths(folders)?)
}

/// A program of the repository's npm packages.
pub fn npx(program: &str) -> anyhow::Result<Command> {
    let mut npx = tools::node("npx")?;
    npx.args(["--no", "--", program]).current_dir(root());
    Ok(npx)
}

/// Chromium: the one that `PORTHOLE_TEST_CHROMIUM` names, else one on `PATH`,
/// else Debian's. `None` means Playwright's own, which this installs.
fn chromium() -> anyhow::Result<Option<PathBuf>> {
    let names = ["chromium", "chromium-browser", "google-chrome"];
    let named = env::var_os("PORTHOLE_TEST_CHROMIUM").map(PathBuf::from);
    if let Some(found) = named
        .or_else(|| find(&names))
        .or_else(|| apt(&["chromium", "fonts-dejavu-core"], &names))
    {
        return Ok(Some(found));
    }
    step("Installing Playwright's Chromium");
    run_quietly(npx("playwright")?.args(["install", "chromium"]))
        .context("there is no Chromium; install one, or name it in PORTHOLE_TEST_CHROMIUM")?;
    Ok(None)
}

/// Firefox: the one that `PORTHOLE_TEST_FIREFOX` names, else one on `PATH`,
/// else Debian's, else conda-forge's.
fn firefox() -> anyhow::Result<PathBuf> {
    let names = ["firefox-esr", "firefox"];
    env::var_os("PORTHOLE_TEST_FIREFOX")
        .map(PathBuf::from)
        .or_else(|| find(&names))
        .or_else(|| apt(&["firefox-esr", "fonts-dejavu-core"], &names))
        .map_or_else(|| program("firefox", "firefox"), Ok)
        .context("there is no Firefox; install one, or name it in PORTHOLE_TEST_FIREFOX")
}

/// WebKitGTK's driver, with the X server that it needs. Only Debian is known to have it.
fn webkit() -> Option<PathBuf> {
    let names = ["WebKitWebDriver"];
    (find(&["Xvfb"]).and(find(&names))).or_else(|| apt(&["webkit2gtk-driver", "xvfb"], &names))
}

/// What runs the keeper of the processor that this machine does not have.
fn qemu() -> anyhow::Result<PathBuf> {
    let other = keepers::MACHINES
        .into_iter()
        .find(|it| *it != env::consts::ARCH);
    let other = other.context("there is no other keeper")?;
    let names = [format!("qemu-{other}-static"), format!("qemu-{other}")];
    let names = names.each_ref().map(String::as_str);
    system_program(&names, "qemu-user-static", &format!("qemu-execve-{other}"))
}

/// The first of `names` on `PATH`, else from the `debian` package, else from the `conda` one.
pub fn system_program(names: &[&str], debian: &str, conda: &str) -> anyhow::Result<PathBuf> {
    match find(names).or_else(|| apt(&[debian], names)) {
        Some(found) => Ok(found),
        None => from_conda(names[0], conda, conda),
    }
}

/// The program called `name`: from `PATH`, else from conda-forge's `package`.
pub fn program(name: &str, package: &str) -> anyhow::Result<PathBuf> {
    match find(&[name]) {
        Some(found) => Ok(found),
        None => from_conda(name, package, name),
    }
}

/// The program `name` of conda-forge's `package`, which is installed in the cache's `folder`.
fn from_conda(name: &str, package: &str, folder: &str) -> anyhow::Result<PathBuf> {
    let bin = tools::conda(folder, &[package.into()]);
    Ok(bin
        .with_context(|| format!("{name} is not on PATH"))?
        .join(name))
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
            step("Installing Python packages");
            let make =
                |python: &Path| run_quietly(Command::new(python).args(["-m", "venv"]).arg(&folder));
            if make(Path::new("python3")).is_err() {
                make(
                    &tools::conda("python", &["python>=3.10".into()])
                        .context("python3 cannot make an environment")?
                        .join("python"),
                )?;
            }
            run_quietly(
                Command::new(folder.join("bin/pip"))
                    .args(["install", "--requirement"])
                    .arg(&requirements),
            )
        },
    )?;
    Ok(folder.join("bin"))
}

/// Installs Debian `packages` if this is root on a system with apt, and then
/// finds one of `programs`.
fn apt(packages: &[&str], programs: &[&str]) -> Option<PathBuf> {
    let apt = find(&["apt-get"]).filter(|_| rustix::process::geteuid().is_root())?;
    step(&format!("Installing {} with apt", packages.join(" ")));
    run_quietly(Command::new(&apt).arg("update")).ok();
    let install = ["install", "--yes", "--no-install-recommends"];
    run_quietly(
        Command::new(&apt)
            .args(install)
            .args(packages)
            .env("DEBIAN_FRONTEND", "noninteractive"),
    )
    .ok()?;
    find(programs)
}
