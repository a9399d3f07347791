//! Porthole's gateway: it serves the console, and carries each caller's
//! requests to Kubernetes under that caller's own token.

mod admission;
mod apart;
mod assets;

mod audit;
mod body;
mod caller;
mod clusters;
mod config;

mod debug;
mod doctor;
mod explain;
mod guard;

mod kubernetes;
mod listener;
mod metrics;
mod operations;
mod peers;
mod pod;
mod preview;
mod recording;
mod refusal;
mod serve;
mod sessions;
mod sign_in;
mod socket;
mod source;
mod text;
mod upstream;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use porthole_basics::{ids, watched};
use porthole_cluster::{credentials, kubeconfig};

/// A browser exec console for Kubernetes.
#[derive(Parser)]
#[command(name = "porthole", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the console.
    Serve(Box<config::Config>),
    /// Check a configuration.
    #[command(subcommand)]
    Config(config::Action),
    /// Try each hop on the way to a pod, and explain the ones that fail.
    Doctor(doctor::Args),
    /// Read another program's errors, and print the RBAC objects that it lacks.
    Explain(explain::Args),
}

#[tokio::main]
async fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Serve(config) => serve::run(*config).await.map(|()| ExitCode::SUCCESS),
        Command::Config(action) => config::run(action),
        Command::Doctor(args) => doctor::run(args).await,
        Command::Explain(args) => explain::run(args),
    };
    result.unwrap_or_else(|error| {
        eprintln!("porthole: {error:#}");
        ExitCode::FAILURE
    })
}

/// The settings of every property test: a fixed seed, and no files written.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
