//! The settings of `porthole serve`, from flags, `PORTHOLE_*` variables and a
//! file, in that order. Each flag is a key of the file too.

mod check;
mod file;
pub mod fleet;
#[cfg(test)]
mod fuzz;
mod schema;
mod yaml;

use std::ffi::OsString;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::parser::ValueSource;
use clap::{Args, FromArgMatches, ValueEnum};
use porthole_protocol::api::Feature;
use tracing::level_filters::LevelFilter;

use crate::guard::Origin;
use crate::sessions::Limits;
pub use check::{Action, run};
pub use file::{File, Place};
pub use schema::hint;

/// Everything that an operator can set.
#[derive(Debug, Args)]
pub struct Config {
    /// A YAML or JSON file of settings: any of these flags, the clusters, and
    /// how to sign in to them.
    #[arg(long, env = "PORTHOLE_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// What that file holds.
    #[arg(skip)]
    pub file: File,

    /// For one person on their own machine: use the kubeconfig's credentials,
    /// behind a link that only they get.
    #[arg(long, env = "PORTHOLE_LOCAL", value_parser = clap::builder::BoolishValueParser::new())]
    pub local: bool,

    /// The kubeconfig whose contexts become clusters. Its credentials are used only
    /// in the modes local and impersonate. [default: $KUBECONFIG, else ~/.kube/config, else the pod's cluster]
    #[arg(long, env = "PORTHOLE_KUBECONFIG", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// In a pod, the folder with its cluster's ca.crt and, for the mode impersonate, its token.
    #[arg(
        long,
        env = "PORTHOLE_SERVICE_ACCOUNT_DIR",
        value_name = "FOLDER",
        default_value = "/var/run/secrets/kubernetes.io/serviceaccount"
    )]
    pub service_account_dir: PathBuf,

    /// The address to listen on. Port 0 takes a free one.
    #[arg(long, env = "PORTHOLE_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = address)]
    pub listen: SocketAddr,

    /// Serve Prometheus metrics at /metrics on this address. They need no sign-in.
    #[arg(long, env = "PORTHOLE_METRICS_LISTEN", value_name = "ADDR", value_parser = address)]
    pub metrics_listen: Option<SocketAddr>,

    /// The path that every route is under, such as /porthole.
    #[arg(long, env = "PORTHOLE_BASE_PATH", value_name = "PATH", default_value = "/", value_parser = base_path)]
    pub base_path: String,

    /// Another origin whose pages may call the gateway, such as
    /// https://portal.example.com. Repeat it, or separate with commas.
    #[arg(
        long,
        env = "PORTHOLE_ALLOW_ORIGIN",
        value_name = "ORIGIN",
        value_delimiter = ','
    )]
    pub allow_origin: Vec<Origin>,

    /// A feature to turn off in every cluster. Repeat it, or separate with commas.
    #[arg(long, env = "PORTHOLE_DISABLE", value_name = "FEATURE", value_delimiter = ',', value_parser = Feature::ALL.map(Feature::name))]
    pub disable: Vec<String>,

    /// Serve HTTPS with this PEM certificate chain.
    #[arg(
        long,
        env = "PORTHOLE_TLS_CERT",
        value_name = "FILE",
        requires = "tls_key"
    )]
    pub tls_cert: Option<PathBuf>,

    /// The PEM private key of --tls-cert.
    #[arg(
        long,
        env = "PORTHOLE_TLS_KEY",
        value_name = "FILE",
        requires = "tls_cert"
    )]
    pub tls_key: Option<PathBuf>,

    /// How often to ping both ends of a relayed socket, so that proxies keep it open.
    #[arg(long, env = "PORTHOLE_RELAY_PING", value_name = "DURATION", default_value = "20s", value_parser = period)]
    pub relay_ping: Duration,

    /// How much to log: off, error, warn, info, debug or trace.
    #[arg(
        long,
        env = "PORTHOLE_LOG_LEVEL",
        value_name = "LEVEL",
        default_value = "info"
    )]
    pub log_level: LevelFilter,

    /// The form of the log, which goes to stderr.
    #[arg(
        long,
        env = "PORTHOLE_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "json"
    )]
    pub log_format: LogFormat,

    /// The proxies before the gateway.
    #[command(flatten)]
    pub source: crate::source::Settings,

    /// The limits on connections.
    #[command(flatten)]
    pub admission: crate::admission::Settings,

    /// The limits and timers of sessions.
    #[command(flatten)]
    pub sessions: Limits,

    /// The audit log.
    #[command(flatten)]
    pub audit: crate::audit::Settings,

    /// Recordings.
    #[command(flatten)]
    pub recordings: crate::recording::Settings,

    /// Debug containers and node shells.
    #[command(flatten)]
    pub debug: crate::debug::Settings,

    /// Where previews of pods' ports are served, and their limits.
    #[command(flatten)]
    pub previews: crate::preview::Settings,

    /// The other replicas, and how this one stops.
    #[command(flatten)]
    pub replicas: crate::peers::Settings,
}

impl Config {
    /// The settings of a gateway that is given just these two files.
    pub fn of_file(file: &Path, kubeconfig: Option<&Path>) -> anyhow::Result<Self> {
        let mut arguments: Vec<OsString> = vec!["--config".into(), file.into()];
        arguments.extend(
            kubeconfig
                .into_iter()
                .flat_map(|path| ["--kubeconfig".into(), path.into()]),
        );
        Self::from_arg_matches(&command().try_get_matches_from(&arguments)?)?
            .with_file(arguments.into_iter())
    }

    /// Adds what the file sets and no flag or variable does. `arguments` are
    /// those that `self` was parsed from.
    pub fn with_file(self, arguments: impl Iterator<Item = OsString>) -> anyhow::Result<Self> {
        let Some(path) = &self.config else {
            return Ok(self);
        };
        let file = File::read(path)?;
        let given: Vec<_> = arguments.collect();
        let matches = command().try_get_matches_from(&given)?;
        let is_open = |id: &clap::Id| {
            matches!(
                matches.value_source(id.as_str()),
                None | Some(ValueSource::DefaultValue)
            )
        };
        let added = file.arguments.iter().filter(|(id, _)| is_open(id));
        let all = added.map(|(_, argument)| argument.into()).chain(given);
        let matches = command()
            .try_get_matches_from(all)
            .map_err(|error| file.conflict(&error))?;
        Ok(Self {
            file,
            ..Self::from_arg_matches(&matches)?
        })
    }
}

/// A parser of the flags alone.
fn command() -> clap::Command {
    Config::augment_args(clap::Command::new("porthole").no_binary_name(true))
}

/// The form of the log.
#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum LogFormat {
    /// One JSON object a line.
    Json,
    /// Lines for people.
    Text,
}

/// Reads an address to listen on.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    let found = text
        .trim()
        .to_socket_addrs()
        .ok()
        .and_then(|mut all| all.next());
    found.ok_or_else(|| "expected HOST:PORT, such as 127.0.0.1:8080 or 0.0.0.0:8080".into())
}

/// Whether `name` can stand as it is between two slashes of a URL.
pub fn is_segment(name: &str) -> bool {
    porthole_protocol::target::encode(name) == name && !name.trim_matches('.').is_empty()
}

/// Gives `/a/b`, or nothing for the root.
fn base_path(text: &str) -> Result<String, String> {
    let mut path = String::new();
    for segment in text.trim().split('/').filter(|segment| !segment.is_empty()) {
        if !is_segment(segment) {
            return Err("expected a path of letters, digits and -._~, such as /porthole".into());
        }
        path += "/";
        path += segment;
    }
    Ok(path)
}

/// Reads a count from `least` to a million.
pub fn count(least: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=1_000_000)
}

/// Reads a duration above zero, such as `500ms`, `5m` or `1h 30m`.
pub fn period(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    match humantime::parse_duration(text) {
        Ok(duration) if !duration.is_zero() && duration <= YEAR => Ok(duration),
        _ => {
            Err("expected a duration above zero and up to a year, such as 500ms, 30s or 5m".into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_path_is_taken_with_or_without_slashes() {
        for text in ["tools/porthole", "/tools/porthole/", " //tools//porthole"] {
            assert_eq!(base_path(text).as_deref(), Ok("/tools/porthole"));
        }
        assert_eq!(base_path("/").as_deref(), Ok(""));
        for text in ["/a b", "/..", "https://host/a", "/{a}"] {
            assert!(base_path(text).is_err(), "{text}");
        }
    }
}
