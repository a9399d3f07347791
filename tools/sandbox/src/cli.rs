//! The command line.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};

use crate::fault::{Fault, set_fault};
use crate::install::{self, Version};
use crate::{runtime, sweeper, up};

/// Real etcd and kube-apiserver on loopback, with a stand-in node.
#[derive(Parser)]
#[command(name = "porthole-sandbox", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a sandbox until signalled. It is ready when DIR/kubeconfig exists.
    Up {
        /// The folder for credentials, logs and state: new, empty or an earlier sandbox's.
        #[arg(long)]
        dir: PathBuf,
        /// Reach the node through an egress tunnel, as managed clusters do.
        /// The no-agent fault needs it.
        #[arg(long)]
        tunnel: bool,
        /// One more flag for kube-apiserver, such as --oidc-issuer-url=URL. It
        /// overrides the sandbox's own. Repeat it for more.
        #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
        api_server_flag: Vec<String>,
        #[command(flatten)]
        release: Release,
    },
    /// Install what is missing, and print the path of kubectl.
    Install {
        #[command(flatten)]
        release: Release,
    },
    /// Switch a fault on or off. Returns once it is in force.
    Fault {
        /// The folder of a running sandbox.
        #[arg(long)]
        dir: PathBuf,
        /// The fault.
        name: Fault,
    },
    #[command(hide = true)]
    Enter { request: String },
    #[command(hide = true)]
    Dial { port: u16, container: Option<i32> },
    #[command(hide = true)]
    Sweep { run: String, kubeconfig: PathBuf },
}

#[derive(Args)]
struct Release {
    /// The API server's release [default: the one on PATH, else 1.34.3].
    #[arg(long, value_name = "X.Y.Z")]
    kubernetes_version: Option<Version>,
}

/// Runs the command line. The sandbox starts the current executable again to
/// enter containers, so this must be all that its `main` does.
pub fn run() -> ExitCode {
    match dispatch(Cli::parse().command) {
        Ok(code) => code,
        Err(error) => {
            eprintln!("porthole-sandbox: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn dispatch(command: Command) -> Result<ExitCode> {
    match command {
        Command::Up {
            dir,
            tunnel,
            api_server_flag,
            release,
        } => up::run(&dir, release.kubernetes_version, tunnel, &api_server_flag)?,
        Command::Install { release } => {
            let programs = install::kubernetes(release.kubernetes_version)?;
            install::container_tools();
            println!("{}", programs.kubectl.display());
        }
        Command::Fault { dir, name } => set_fault(&dir, name)?,
        Command::Enter { request } => return runtime::enter::run(&request),
        Command::Dial { port, container } => return runtime::dial::run(port, container),
        Command::Sweep { run, kubeconfig } => sweeper::run(&run, &kubeconfig),
    }
    Ok(ExitCode::SUCCESS)
}
