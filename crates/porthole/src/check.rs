//! `porthole config`: checking a configuration without serving it.

use std::io;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use porthole_gateway::settings::{RecordingMode, Settings, StoreLocation};
use rustix::fs::{Access, access};

use crate::config::{Given, schema};
use crate::text::print;
use crate::{clusters, explain, sign_ins};

/// What `porthole config` can do.
#[derive(clap::Subcommand)]
pub enum Action {
    /// Read the settings and the files they name, as `serve` would, and print the result. It connects to nothing.
    Check(Given),
    /// Print the JSON schema of the configuration file.
    Schema,
}

/// Fails if `serve` would not start, or would list a cluster as broken.
pub fn run(action: Action) -> anyhow::Result<ExitCode> {
    let Action::Check(given) = action else {
        print(&format!("{:#}\n", schema()))?;
        return Ok(ExitCode::SUCCESS);
    };
    let mut config = given.load()?;
    let advice = config.choose_store()?;
    let clusters = clusters::load(&config, &sign_ins::load(&config)?)?;
    porthole_gateway::check(&config.flags.gateway)?;
    check_outputs(&config.flags.gateway)?;
    for argument in &config.file.arguments {
        print(&format!("from the file: {argument}\n"))?;
    }
    if let Some(advice) = advice {
        print(&format!("warning: {advice}\n"))?;
    }
    let infos = clusters.infos();
    for info in &infos {
        let mut state = match clusters.get(&info.name) {
            Ok(cluster) => format!("{} at {}", cluster.mode.name(), cluster.endpoint.server()),
            Err(failure) => format!("BROKEN: {}", failure.message()),
        };
        if let Some(sign_in) = &info.sign_in {
            state += &format!(", sign-in {}", sign_in.name);
        }
        let (name, title) = (&info.name, info.title());
        print(&format!("cluster {name} ({title:?}): {state}\n"))?;
    }
    let is_whole = infos.iter().all(|info| info.problem.is_none());
    Ok(explain::exit_code(is_whole))
}

/// Fails if `serve` could not make the audit log or the store. It makes neither.
fn check_outputs(settings: &Settings) -> anyhow::Result<()> {
    let (audit, recordings) = (&settings.audit, &settings.recordings);
    if let Some(log) = audit.audit_log.as_ref().filter(|_| !audit.takes_stdout()) {
        let log = std::path::absolute(log)?;
        let usable = match log.parent().filter(|_| !log.exists()) {
            Some(folder) => can_write(&folder.join(".")),
            None if log.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            None => can_write(&log),
        };
        usable.with_context(|| format!("cannot open the audit log {}", log.display()))?;
    }
    if let StoreLocation::Folder(store) = &recordings.recording_store
        && recordings.recording != RecordingMode::Off
        && !store.is_dir()
    {
        let store = std::path::absolute(store)?;
        let nearest = store
            .ancestors()
            .find(|path| path.symlink_metadata().is_ok());
        can_write(&nearest.unwrap_or(&store).join("."))
            .with_context(|| format!("cannot keep recordings in {}", store.display()))?;
    }
    Ok(())
}

/// A `path` that ends in `/.` must be a folder too.
fn can_write(path: &Path) -> io::Result<()> {
    Ok(access(path, Access::WRITE_OK)?)
}
