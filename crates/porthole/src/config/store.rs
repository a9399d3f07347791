//! Finding the folder of recordings that the file names.
//!
//! A relative `recordingStore` starts at the file's folder, but the first
//! release kept it under the working directory. Such a store stays in use until
//! its operator moves it: only they know whether the file's folder can be
//! written to, and outlives the gateway. Since the choice writes nothing,
//! replicas that start at once make the same one.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::bail;
use porthole_gateway::settings::{RecordingMode, StoreLocation};

use super::Config;

impl Config {
    /// Settles where recordings are. Gives advice if that is still the working directory.
    pub fn choose_store(&mut self) -> anyhow::Result<Option<String>> {
        let settings = &mut self.flags.gateway.recordings;
        let is_used = self.file_names_store && settings.recording != RecordingMode::Off;
        let (StoreLocation::Folder(store), true) = (&mut settings.recording_store, is_used) else {
            return Ok(None);
        };
        let old = std::path::absolute(&store)?;
        let new = std::path::absolute(self.file.folder().join(&store))?;
        let is_other = old.is_dir() && old.canonicalize().ok() != new.canonicalize().ok();
        let stays = is_other && (!new.is_dir() || has_recordings(&old));
        let advice = format!(
            "recordingStore starts at the file's folder, and so means {new:?}, but there is a store \
             in {old:?}; move what that holds and remove it, or set recordingStore to its whole path"
        );
        if stays && has_recordings(&new) {
            bail!(
                "both of two folders hold recordings, and either would hide the other's: {advice}"
            );
        }
        *store = if stays { old } else { new };
        Ok(stays.then(|| advice + ". Until then it stays in use"))
    }
}

/// Whether `store` has a folder `<cluster>/<day>` with something in it.
fn has_recordings(store: &Path) -> bool {
    let within = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let is_day = |name: &str| name.len() == 8 && name.bytes().all(|byte| byte.is_ascii_digit());
    within(store.into())
        .flat_map(|cluster| within(cluster.path()))
        .filter(|day| day.file_name().to_str().is_some_and(is_day))
        .any(|day| within(day.path()).next().is_some())
}
