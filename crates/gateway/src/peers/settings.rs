//! The flags for running as one of several replicas.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use http::uri::Authority;

use crate::config::{address, period};

/// How replicas find and trust each other, and how one stops.
#[derive(Debug, Args)]
#[group(id = "replicas")]
pub struct Settings {
    /// Run as one of several replicas, and listen here for the others, over mutual TLS.
    #[arg(long, env = "PORTHOLE_PEER_LISTEN", value_name = "ADDR", value_parser = address,
        requires_all = ["peers", "peer_cert", "peer_key", "peer_ca"], conflicts_with = "local")]
    pub peer_listen: Option<SocketAddr>,

    /// Where the replicas listen for each other, such as a headless Service. A name
    /// stands for all its addresses. Repeat it, or separate with commas.
    #[arg(long, env = "PORTHOLE_PEERS", value_name = "HOST:PORT", value_delimiter = ',', value_parser = peer,
        requires = "peer_listen")]
    pub peers: Vec<String>,

    /// The PEM certificate chain that all replicas share: for the DNS name
    /// porthole-peer, with server and client usage.
    #[arg(
        long,
        env = "PORTHOLE_PEER_CERT",
        value_name = "FILE",
        requires = "peer_listen"
    )]
    pub peer_cert: Option<PathBuf>,

    /// The PEM private key of --peer-cert.
    #[arg(
        long,
        env = "PORTHOLE_PEER_KEY",
        value_name = "FILE",
        requires = "peer_listen"
    )]
    pub peer_key: Option<PathBuf>,

    /// The PEM authority that signed --peer-cert.
    #[arg(
        long,
        env = "PORTHOLE_PEER_CA",
        value_name = "FILE",
        requires = "peer_listen"
    )]
    pub peer_ca: Option<PathBuf>,

    /// After SIGTERM, how long open shells may go on before they are hung up.
    #[arg(long, env = "PORTHOLE_DRAIN", value_name = "DURATION", default_value = "0s", value_parser = period_or_zero)]
    pub drain: Duration,
}

fn peer(text: &str) -> Result<String, &'static str> {
    let is_whole = |authority: &Authority| {
        authority.port_u16().is_some_and(|port| port > 0)
            && !authority.host().is_empty()
            && !authority.as_str().contains('@')
    };
    let authority = text.trim().parse().ok().filter(is_whole);
    let authority = authority.ok_or("expected HOST:PORT, such as porthole-peers:8443")?;
    Ok(authority.to_string())
}

fn period_or_zero(text: &str) -> Result<Duration, &'static str> {
    match humantime::parse_duration(text) {
        Ok(Duration::ZERO) => Ok(Duration::ZERO),
        _ => period(text).map_err(|_| "expected a duration up to a year, such as 0s, 30s or 10m"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peer_is_a_host_and_a_port() {
        for text in ["peers.tools.svc:8443", " 10.0.0.1:1", "[::1]:8443"] {
            assert_eq!(peer(text).as_deref(), Ok(text.trim()));
        }
        for text in ["peers", "https://peers:8443", ":8443", "a@b:1", "a:0"] {
            assert!(peer(text).is_err(), "{text}");
        }
    }
}
