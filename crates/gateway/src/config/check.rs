//! `porthole config`: checking a configuration without serving it.

use std::fmt::Write;
use std::process::ExitCode;

use super::{Config, schema};
use crate::clusters::Clusters;
use crate::sign_in::SignIns;
use crate::text::print;
use crate::{explain, listener};

/// What `porthole config` can do.
#[derive(clap::Subcommand)]
pub enum Action {
    /// Read the settings and the files they name, as `serve` would, and print the result. It connects to nothing.
    Check(Box<Config>),
    /// Print the JSON schema of the configuration file.
    Schema,
}

/// Fails if `serve` would not start, or would list a cluster as broken.
pub fn run(action: Action) -> anyhow::Result<ExitCode> {
    let Action::Check(config) = action else {
        print(&(serde_json::to_string_pretty(&schema::schema())? + "\n"))?;
        return Ok(ExitCode::SUCCESS);
    };
    let config = config.with_file(std::env::args_os().skip(3))?;
    let clusters = Clusters::load(&config, &SignIns::load(&config)?)?;
    listener::tls(&config)?;
    crate::peers::port::check(&config.replicas)?;
    let mut text = String::new();
    for (_, argument) in &config.file.arguments {
        writeln!(text, "from the file: {argument}")?;
    }
    let infos = clusters.infos();
    for info in &infos {
        let state = match clusters.get(&info.name) {
            Ok(upstream) => format!("{} at {}", upstream.mode(), upstream.server()),
            Err(failure) => format!("BROKEN: {}", failure.message()),
        };
        let sign_in = info
            .sign_in
            .as_ref()
            .map(|sign_in| format!(", sign-in {}", sign_in.name));
        writeln!(
            text,
            "cluster {} ({:?}): {state}{}",
            info.name,
            info.title(),
            sign_in.unwrap_or_default()
        )?;
    }
    print(&text)?;
    Ok(explain::exit_code(
        infos.iter().all(|info| info.problem.is_none()),
    ))
}
