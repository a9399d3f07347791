//! Sets of files, and archives of them that are the same bytes at each run.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, str};

use anyhow::Context;
use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};

/// Files in memory, by their relative paths.
#[derive(Default)]
pub struct Files(BTreeMap<String, File>);

struct File {
    bytes: Vec<u8>,
    is_program: bool,
}

impl Files {
    /// Every file in `folder`, at any depth.
    pub fn under(folder: &Path) -> anyhow::Result<Self> {
        let mut files = Self::default();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let (name, path) = (entry.file_name(), entry.path());
            let name = name.to_str().context("a file's name is not UTF-8")?;
            match path.is_dir() {
                true => files.0.extend(Self::under(&path)?.inside(name).0),
                false => files.copy(name, &path)?,
            }
        }
        Ok(files)
    }

    /// Adds a plain file, or replaces one.
    pub fn add(&mut self, name: &str, bytes: impl Into<Vec<u8>>) {
        let (bytes, is_program) = (bytes.into(), false);
        self.0.insert(name.into(), File { bytes, is_program });
    }

    /// Adds the file at `path`.
    pub fn copy(&mut self, name: &str, path: &Path) -> anyhow::Result<()> {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let is_program = fs::metadata(path)?.permissions().mode() & 0o100 != 0;
        self.0.insert(name.into(), File { bytes, is_program });
        Ok(())
    }

    /// The same files, in `folder`.
    pub fn inside(self, folder: &str) -> Self {
        let moved = |(name, file)| (format!("{folder}/{name}"), file);
        Self(self.0.into_iter().map(moved).collect())
    }

    /// Each name with its contents, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        (self.0.iter()).map(|(name, file)| (name.as_str(), file.bytes.as_slice()))
    }

    /// The contents of a text file.
    pub fn text(&self, name: &str) -> Option<&str> {
        str::from_utf8(&self.0.get(name)?.bytes).ok()
    }

    /// Writes them under `folder`, as plain files.
    pub fn write_to(&self, folder: &Path) -> io::Result<()> {
        self.iter().try_for_each(|(name, bytes)| {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, bytes)
        })
    }

    /// A tar archive in which root owns everything, and everyone may read it.
    pub fn tar(&self) -> io::Result<Vec<u8>> {
        let header = |kind, mode, size| {
            let mut header = Header::new_gnu();
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_size(size as u64);
            header.set_uid(0);
            header.set_gid(0);
            // Some tools take 0 for no time at all.
            header.set_mtime(86_400);
            header
        };
        let (mut tar, mut folders) = (Builder::new(Vec::new()), BTreeSet::new());
        for (name, File { bytes, is_program }) in &self.0 {
            for folder in name.match_indices('/').map(|(end, _)| &name[..=end]) {
                if folders.insert(folder) {
                    let mut header = header(EntryType::Directory, 0o755, 0);
                    tar.append_data(&mut header, folder, io::empty())?;
                }
            }
            let mode = if *is_program { 0o755 } else { 0o644 };
            let mut header = header(EntryType::Regular, mode, bytes.len());
            tar.append_data(&mut header, name, bytes.as_slice())?;
        }
        tar.into_inner()
    }

    /// That archive, compressed.
    pub fn tar_gz(&self) -> io::Result<Vec<u8>> {
        gzip(&self.tar()?)
    }
}

/// `bytes`, compressed.
pub fn gzip(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}

/// The SHA-256 of `bytes`, in hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
