//! The settings for running as one of several replicas.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

/// How replicas find and trust each other, and how one stops.
#[derive(Debug)]
pub struct Settings {
    pub peer_listen: Option<SocketAddr>,
    pub peers: Vec<String>,
    pub peer_cert: Option<PathBuf>,
    pub peer_key: Option<PathBuf>,
    pub peer_ca: Option<PathBuf>,
    pub drain: Duration,
}
