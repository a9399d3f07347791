//! The `porthole` program: the gateway's flags and file, and the commands that
//! diagnose a cluster.

mod check;
mod clusters;
mod config;
mod doctor;
mod explain;
mod memory_limit;
mod peer_certificate;
mod serve;
mod sign_ins;
mod text;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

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
    Serve(config::Given),
    /// Check a configuration.
    #[command(subcommand)]
    Config(check::Action),
    /// Try each hop on the way to a pod, and explain the ones that fail.
    Doctor(doctor::Args),
    /// Read another program's errors, and print the RBAC objects that it lacks.
    Explain(explain::Args),
    /// Print a script that completes porthole's commands and flags in a shell.
    Completions { shell: Shell },
    /// In a pod, put a certificate for replicas in an empty Secret. The chart runs this.
    PeerCertificate(peer_certificate::Args),
}

#[tokio::main]
async fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Serve(given) => serve::run(&given).await.map(|()| ExitCode::SUCCESS),
        Command::Config(action) => check::run(action),
        Command::Doctor(args) => doctor::run(args).await,
        Command::Explain(args) => explain::run(args),
        Command::Completions { shell } => print_completions(shell),
        Command::PeerCertificate(args) => peer_certificate::run(args).await,
    };
    result.unwrap_or_else(|error| {
        if let Some(usage) = error.downcast_ref::<clap::Error>() {
            usage.exit();
        }
        eprintln!("porthole: {error:#}");
        ExitCode::FAILURE
    })
}

fn print_completions(shell: Shell) -> anyhow::Result<ExitCode> {
    // The library would panic at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "porthole", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
