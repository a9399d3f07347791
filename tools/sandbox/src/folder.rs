//! The folder that holds one sandbox's credentials, logs and state.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// Held by the running sandbox. Its presence also marks a folder as a sandbox's.
const LOCK: &str = "sandbox.lock";
const FILES: [&str; 2] = ["kubeconfig", "info.json"];
const FOLDERS: [&str; 4] = ["logs", "pki", "run", "tokens"];

/// A folder claimed by this process. Dropping it withdraws the kubeconfig.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    /// Locks `path`, makes it private, and clears what an earlier run left.
    pub fn claim(path: &Path) -> Result<Self> {
        let shown = path.display();
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(path)
            .with_context(|| format!("cannot create the folder {shown}"))?;
        let path = path.canonicalize()?;
        if !path.join(LOCK).exists() {
            let mut ours = FILES.iter().chain(&FOLDERS);
            if let Some(name) = ours.find(|name| path.join(name).symlink_metadata().is_ok()) {
                bail!(
                    "{shown} is not a sandbox's folder, and its {name} would be lost; choose another --dir"
                );
            }
        }
        let lock =
            File::create(path.join(LOCK)).with_context(|| format!("cannot write in {shown}"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("a sandbox is already running in {shown}"),
            other => other.with_context(|| format!("cannot lock {shown}"))?,
        }
        fs::set_permissions(&path, Permissions::from_mode(0o700))
            .with_context(|| format!("cannot make {shown} private"))?;
        for name in FILES.iter().chain(&FOLDERS) {
            remove(&path.join(name)).with_context(|| format!("cannot remove {shown}/{name}"))?;
        }
        for name in FOLDERS {
            DirBuilder::new().mode(0o700).create(path.join(name))?;
        }
        Ok(Self { path, _lock: lock })
    }

    /// The absolute path of an entry.
    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Writes a private file, which appears whole or not at all.
    pub fn write(&self, name: &str, content: &str) -> Result<()> {
        let draft = self.join("run/draft");
        OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&draft)
            .and_then(|mut file| file.write_all(content.as_bytes()))
            .and_then(|()| fs::rename(&draft, self.join(name)))
            .with_context(|| format!("cannot write {}", self.join(name).display()))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // What stays is cleared by the next `claim`.
        let _ = remove(&self.join("kubeconfig"));
        let _ = remove(&self.join("run"));
    }
}

/// Calls `open` with a short path to `folder/name`, because the address of a Unix
/// socket holds only 107 bytes.
pub fn with_socket_path<T>(
    folder: &Path,
    name: &str,
    open: impl FnOnce(String) -> io::Result<T>,
) -> io::Result<T> {
    let folder = File::open(folder)?;
    open(format!("/proc/self/fd/{}/{name}", folder.as_raw_fd()))
}

/// Removes a file or a tree, if it is there, without following links.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Ok(entry) if entry.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            // A container may have left folders that even their owner cannot write to.
            fs::set_permissions(path, Permissions::from_mode(0o700))?;
            fs::read_dir(path)?.try_for_each(|entry| remove(&entry?.path()))?;
            fs::remove_dir(path)
        }),
        _ => fs::remove_file(path),
    }
}
