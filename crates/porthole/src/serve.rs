//! `porthole serve`: what the gateway needs of its process.

use anyhow::Context;
use porthole_gateway::Server;
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::config::{Flags, Given, LogFormat};
use crate::{clusters, sign_ins};

/// Serves until SIGINT, or until the drain that SIGTERM begins is over.
pub async fn run(given: &Given) -> anyhow::Result<()> {
    let mut config = given.load()?;
    start_log(&config.flags);
    let watch = |kind| signal(kind).context("cannot watch for signals");
    let mut terminate = watch(SignalKind::terminate())?;
    let mut interrupt = watch(SignalKind::interrupt())?;
    if let Some(advice) = config.choose_store()? {
        tracing::warn!("{advice}");
    }
    let sign_ins = sign_ins::load(&config)?;
    let clusters = clusters::load(&config, &sign_ins)?;
    raise_file_limit();
    let server = Server::bind(config.flags.gateway, clusters, sign_ins).await?;
    server.announce();
    server.serve(terminate.recv(), interrupt.recv()).await;
    Ok(())
}

/// Only our own crates' events are ever enabled: at their most verbose, HTTP
/// and WebSocket libraries print handshakes, and with them tokens.
fn start_log(flags: &Flags) {
    // A target is a prefix, and the name of each of our crates starts with this one.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), flags.log_level);
    let format = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false);
    let format = match flags.log_format {
        LogFormat::Json => format.json().flatten_event(true).boxed(),
        LogFormat::Text => format.boxed(),
    };
    tracing_subscriber::registry()
        .with(format.with_filter(ours))
        .init();
}

/// Lets the process open as many files as the system allows. A container
/// runtime may start it with 1,024, and each session takes one or two.
fn raise_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
}
