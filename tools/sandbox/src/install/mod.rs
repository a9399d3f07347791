//! Finds the programs that the sandbox runs, and installs those that are missing.

mod packages;
mod releases;

use std::fmt;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};

use crate::folder::remove;
use crate::process::Prepare;

const DEFAULT_VERSION: Version = Version(1, 34, 3);
/// Written last, so that an interrupted installation is done again.
const FINISHED: &str = "installed";

/// A Kubernetes release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

impl FromStr for Version {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers: Result<Vec<u32>, _> = text
            .strip_prefix('v')
            .unwrap_or(text)
            .split('.')
            .map(str::parse)
            .collect();
        match numbers.as_deref() {
            Ok(&[major, minor, patch]) => Ok(Self(major, minor, patch)),
            _ => Err(anyhow!(
                "a release is three numbers, such as {DEFAULT_VERSION}"
            )),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}.{}", self.0, self.1, self.2)
    }
}

/// The control plane's programs.
pub struct Programs {
    /// The path of etcd.
    pub etcd: PathBuf,
    /// The path of kube-apiserver.
    pub api_server: PathBuf,
    /// The path of kubectl.
    pub kubectl: PathBuf,
    /// The release of kube-apiserver.
    pub version: Version,
}

/// The programs that containers are made with. The sandbox works without them, less well.
pub struct ContainerTools {
    /// The path of bwrap.
    pub bubblewrap: Option<PathBuf>,
    /// The path of busybox.
    pub busybox: Option<PathBuf>,
}

/// Takes each program from `PATH`, else from the cache. An API server on `PATH`
/// is passed over when another release is `wanted`.
pub fn kubernetes(wanted: Option<Version>) -> Result<Programs> {
    let own = on_path("kube-apiserver")
        .and_then(|path| Some((release_of(&path)?, path)))
        .filter(|(version, _)| wanted.is_none_or(|wanted| wanted == *version));
    let version = own
        .as_ref()
        .map(|own| own.0)
        .or(wanted)
        .unwrap_or(DEFAULT_VERSION);
    let from_cache = |program: &str| {
        let prefix = cached(&format!("kubernetes-{version}"), |prefix| {
            install_kubernetes(prefix, version)
        })?;
        anyhow::Ok(prefix.join("bin").join(program))
    };
    let api_server = own.map_or_else(|| from_cache("kube-apiserver"), |own| Ok(own.1))?;
    let etcd = on_path("etcd").map_or_else(|| from_cache("etcd"), Ok)?;
    // The kubectl beside the API server is of the same release.
    let kubectl = Some(api_server.with_file_name("kubectl"))
        .filter(|path| is_program(path))
        .or_else(|| on_path("kubectl"))
        .map_or_else(|| from_cache("kubectl"), Ok)?;
    Ok(Programs {
        etcd,
        api_server,
        kubectl,
        version,
    })
}

fn install_kubernetes(prefix: &Path, version: Version) -> Result<()> {
    let wanted = [
        &format!("kubernetes-server={version}"),
        &format!("kubernetes-client={version}"),
        "etcd",
    ];
    packages::from_conda_forge(prefix, &wanted).or_else(|error| {
        eprintln!("{error:#}; downloading the official releases instead");
        remove(prefix)?;
        releases::download(prefix, version)
    })
}

/// Takes each tool from `PATH`, else from the cache, and says why where neither works.
pub fn container_tools() -> ContainerTools {
    let tool = |program: &str, install: &dyn Fn(&Path) -> Result<()>| {
        on_path(program).or_else(|| match cached(program, install) {
            Ok(prefix) => ["bin", "usr/bin"]
                .into_iter()
                .map(|folder| prefix.join(folder).join(program))
                .find(|path| is_program(path)),
            Err(error) => {
                eprintln!("{error:#}");
                None
            }
        })
    };
    ContainerTools {
        bubblewrap: tool("bwrap", &|prefix| {
            packages::from_conda_forge(prefix, &["bubblewrap"])
                .or_else(|first| packages::from_apt(prefix, "bubblewrap").context(first))
        }),
        busybox: tool("busybox", &|prefix| {
            packages::from_apt(prefix, "busybox-static")
        }),
    }
}

/// The absolute path of a program on `PATH`.
pub fn on_path(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(name))
        .find(|path| is_program(path))
}

fn is_program(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// Reads the likes of `Kubernetes v1.34.3+build`.
fn release_of(api_server: &Path) -> Option<Version> {
    let output = Command::new(api_server).arg("--version").output().ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    text.split_whitespace()
        .nth(1)?
        .split(['-', '+'])
        .next()?
        .parse()
        .ok()
}

/// The cache's folder `name`, filled by `install` unless that was done before.
fn cached(name: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let cache = cache_folder()?;
    let prefix = cache.join(name);
    if prefix.join(FINISHED).exists() {
        return Ok(prefix);
    }
    let lock = fs::create_dir_all(&cache)
        .and_then(|()| File::create(cache.join(format!("{name}.lock"))))
        .with_context(|| {
            format!(
                "cannot write in {}; PORTHOLE_CACHE chooses another folder",
                cache.display()
            )
        })?;
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        eprintln!("Waiting for another process to install {name}");
    }
    lock.lock()?;
    if !prefix.join(FINISHED).exists() {
        eprintln!("Installing {name} into {}", prefix.display());
        remove(&prefix)?;
        install(&prefix).with_context(|| format!("cannot install {name}"))?;
        File::create(prefix.join(FINISHED))?;
    }
    Ok(prefix)
}

fn cache_folder() -> Result<PathBuf> {
    let set = |name| {
        std::env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let folder = set("PORTHOLE_CACHE")
        .or_else(|| Some(set("XDG_CACHE_HOME")?.join("porthole")))
        .or_else(|| Some(set("HOME")?.join(".cache/porthole")))
        .context("there is no cache folder; set PORTHOLE_CACHE or HOME")?;
    Ok(std::path::absolute(folder)?)
}

/// Runs an installer with its progress on standard error.
fn run_visibly(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let status = command
        .stdin(Stdio::null())
        .stdout(std::io::stderr())
        .die_with_parent()
        .status()
        .with_context(|| format!("cannot run {name}"))?;
    ensure!(status.success(), "{name} failed ({status})");
    Ok(())
}
