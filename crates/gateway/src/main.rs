//! Porthole's gateway: it serves the console, and carries each caller's
//! requests to Kubernetes under that caller's own token.

mod assets;
mod caller;
mod clusters;
mod config;
mod guard;
mod kubeconfig;
mod kubernetes;
mod listener;
mod refusal;
mod serve;
mod socket;
mod upstream;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
    Serve(config::Config),
}

#[tokio::main]
async fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Serve(config) => serve::run(config).await.map(|()| ExitCode::SUCCESS),
    };
    result.unwrap_or_else(|error| {
        eprintln!("porthole: {error:#}");
        ExitCode::FAILURE
    })
}
