//! Every setting of `porthole serve`: its flag, its words, its parser and its
//! default. Its variable and its key in the file are named after the flag.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, ensure};
use clap::builder::{EnumValueParser, PathBufValueParser, PossibleValuesParser};
use clap::{Arg, ValueEnum};
use http::HeaderName;
use porthole_gateway::settings::{
    AdmissionSettings, AuditSettings, DebugSettings, Domain, ForwardingSettings, Limits, Origin,
    PreviewSettings, RecordingSettings, ReplicaSettings, Settings, StoreLocation,
};
use porthole_protocol::api::{DurableShells, Feature};
use tracing::level_filters::LevelFilter;

use super::file::File;
use super::sources::{Sources, flag};
use super::values::{
    address, base_path, count, durable_shells, image, memory, namespace, peer, period,
    period_or_zero, range, recording_mode, retention, size, volume, whole,
};

/// The values of all flags.
pub struct Flags {
    pub local: bool,
    pub kubeconfig: Option<PathBuf>,
    pub service_account_dir: PathBuf,
    pub disable: Vec<String>,
    pub durable_shells: DurableShells,
    pub max_memory: Option<u64>,
    pub log_level: LevelFilter,
    pub log_format: LogFormat,
    pub gateway: Settings,
}

/// The flags that most people need, in the order that the help begins with. `-h` shows no others.
pub const COMMON: [&str; 12] = [
    "config",
    "kubeconfig",
    "local",
    "listen",
    "tls-cert",
    "tls-key",
    "base-path",
    "allow-origin",
    "audit-log",
    "recording",
    "disable",
    "log-level",
];

/// The form of the log.
#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum LogFormat {
    /// One JSON object a line.
    Json,
    /// Lines for people.
    Text,
}

/// Fills a struct from [`Sources`]. A field names one of its methods, and the
/// field's comment is the flag's help. After `;` come the groups within it.
macro_rules! fill {
    ($from:ident, $group:ident {
        $($(#[doc = $help:literal])+ $field:ident: $kind:ident($usage:literal $(, $more:expr)*),)*
        $(; $($inner:ident,)+)?
    }) => {
        anyhow::Ok($group {
            $($field: $from.$kind(flag($usage, concat!($($help),+)) $(, $more)*)?,)*
            $($($inner: $inner($from)?,)+)?
        })
    };
}

/// Every flag that the file can set too.
pub fn declared() -> Vec<Arg> {
    let mut sources = Sources::new(None, File::default());
    merge(&mut sources).expect("the defaults fit together");
    sources.declared
}

/// Takes each setting from its first source, and checks that they fit together.
pub fn merge(from: &mut Sources) -> Result<Flags> {
    from.heading("The process");
    let flags = fill!(from, Flags {
        /// For one person on their own machine: use the kubeconfig's credentials,
        /// behind a link that only they get.
        local: switch("--local"),
        /// The kubeconfig whose contexts become clusters. Its credentials are used only
        /// in the modes local and impersonate. [default: $KUBECONFIG, else ~/.kube/config, else the pod's cluster]
        kubeconfig: optional("--kubeconfig FILE", path()),
        /// In a pod, the folder with its cluster's ca.crt and, for the mode impersonate, its token.
        service_account_dir: one("--service-account-dir FOLDER", path(), SERVICE_ACCOUNT),
        /// A feature to turn off in every cluster. Repeat it, or separate with commas.
        disable: list("--disable FEATURE", PossibleValuesParser::new(Feature::ALL.map(Feature::name)), &[]),
        /// Whether a shell may run under a keeper: a small program that is put in its container,
        /// so that the shell outlives the gateway, the API server and the kubelet.
        durable_shells: one("--durable-shells MODE", durable_shells(), "offered"),
        /// The memory that the gateway may use. Each user gets a share of it.
        /// [default: its cgroup's limit, else 1GiB]
        max_memory: optional("--max-memory SIZE", memory),
        /// How much to log: off, error, warn, info, debug or trace.
        log_level: one("--log-level LEVEL", LevelFilter::from_str, "info"),
        /// The form of the log, which goes to stderr.
        log_format: one("--log-format FORMAT", EnumValueParser::new(), "json"),
        ; gateway,
    })?;
    let tls = ["tls-cert", "tls-key"];
    let replicas = ["peer-listen", "peers", "peer-cert", "peer-key", "peer-ca"];
    from.needs(&tls, &tls)?;
    from.needs(&replicas, &replicas)?;
    from.needs(&["node-shell-namespace"], &["node-shell-image"])?;
    ensure!(
        !(flags.local && flags.gateway.replicas.peer_listen.is_some()),
        "--peer-listen cannot be used with --local"
    );
    ensure!(
        !(flags.local && flags.gateway.audit.takes_stdout()),
        "--local prints its sign-in link on standard output, so give --audit-log a file"
    );
    Ok(flags)
}

/// Where a kubelet puts a pod's token.
pub const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

fn path() -> PathBufValueParser {
    PathBufValueParser::new()
}

fn gateway(from: &mut Sources) -> Result<Settings> {
    from.heading("Addresses and proxies");
    fill!(from, Settings {
        /// The address to listen on. Port 0 takes a free one.
        listen: one("--listen ADDR", address, "127.0.0.1:8080"),
        /// Serve Prometheus metrics at /metrics on this address. They need no sign-in.
        metrics_listen: optional("--metrics-listen ADDR", address),
        /// The path that every route is under, such as /porthole.
        base_path: one("--base-path PATH", base_path, "/"),
        /// Another origin whose pages may call the gateway, such as
        /// https://portal.example.com. Repeat it, or separate with commas.
        allow_origin: list("--allow-origin ORIGIN", Origin::from_str, &[]),
        /// Let the page and the elements take tokens on an origin that is
        /// neither HTTPS nor loopback.
        allow_plain_http: switch("--allow-plain-http"),
        /// Serve HTTPS with this PEM certificate chain.
        tls_cert: optional("--tls-cert FILE", path()),
        /// The PEM private key of --tls-cert.
        tls_key: optional("--tls-key FILE", path()),
        /// How often to ping both ends of a relayed socket, so that proxies keep it open.
        relay_ping: one("--relay-ping DURATION", period, "20s"),
        ; forwarding, admission, sessions, audit, recordings, debug, previews, replicas,
    })
}

fn forwarding(from: &mut Sources) -> Result<ForwardingSettings> {
    fill!(
        from,
        ForwardingSettings {
            /// The address or CIDR range of a proxy whose forwarded headers count. A
            /// sign-in's trusted proxy is one already. Repeat it, or separate with commas.
            forwarded_from: list("--forwarded-from RANGE", range, &[]),
            /// The one header in which those proxies give the client's address, such as
            /// X-Forwarded-For, Forwarded or X-Real-IP.
            forwarded_header: one(
                "--forwarded-header NAME",
                HeaderName::from_str,
                "X-Forwarded-For"
            ),
        }
    )
}

fn admission(from: &mut Sources) -> Result<AdmissionSettings> {
    from.heading("Connections");
    fill!(
        from,
        AdmissionSettings {
            /// The most open requests, relayed execs, downloads, operations and their
            /// sockets. Open session sockets and previews have limits of their own.
            max_connections: one("--max-connections COUNT", count(1), "4000"),
            /// The most of those with one token.
            max_connections_per_user: one("--max-connections-per-user COUNT", count(1), "256"),
        }
    )
}

fn sessions(from: &mut Sources) -> Result<Limits> {
    from.heading("Sessions");
    fill!(
        from,
        Limits {
            /// The most sessions in all.
            max_sessions: one("--max-sessions COUNT", count(0), "2000"),
            /// The most sessions of one identity in one cluster.
            max_sessions_per_user: one("--max-sessions-per-user COUNT", count(0), "64"),
            /// The most guests of one session.
            max_guests: one("--max-guests COUNT", count(0), "16"),
            /// How much of a session's output is kept to replay after a reconnection.
            buffer: one("--session-buffer SIZE", size, "1MiB"),
            /// The longest message taken on a session socket.
            max_frame: one("--session-max-frame SIZE", size, "64KiB"),
            /// How long a detached shell is kept at its prompt; 24 times as long after Detach.
            grace: one("--session-grace DURATION", period, "1h"),
            /// How long a shell is kept at its prompt with no input and no output.
            idle: one("--session-idle DURATION", period, "4h"),
            /// How long a shell at its prompt waits for a new token, once its own is no good.
            lock_grace: one("--session-lock-grace DURATION", period, "1h"),
            /// Hang up any shell this long after it was opened, even a busy one. [default: never]
            max_age: optional("--session-max-age DURATION", period),
            /// How long before a token expires to warn its holder.
            expiry_warning: one("--session-expiry-warning DURATION", period, "2m"),
            /// How often to ask the cluster whether tokens and exec rights still hold.
            recheck: one("--session-recheck DURATION", period, "1m"),
            /// How often to ping a browser. One that misses ten is dropped.
            heartbeat: one("--session-heartbeat DURATION", period, "3s"),
            /// How often to ping a session's exec. One that misses three is lost.
            keep_alive: one("--session-keep-alive DURATION", period, "20s"),
        }
    )
}

fn audit(from: &mut Sources) -> Result<AuditSettings> {
    from.heading("The audit log and recordings");
    fill!(
        from,
        AuditSettings {
            /// Append the audit log to this file, or with - write it to standard output.
            audit_log: optional("--audit-log FILE", path()),
            /// How much one user may add to it in an hour. Past that, their new work is refused.
            max_audit_per_user: one("--max-audit-per-user SIZE", volume, "32MiB"),
        }
    )
}

fn recordings(from: &mut Sources) -> Result<RecordingSettings> {
    fill!(
        from,
        RecordingSettings {
            /// Record shells and commands. If that is required, nothing runs unrecorded.
            recording: one("--recording MODE", recording_mode(), "off"),
            /// Where recordings are kept: a folder, or s3://BUCKET/PREFIX with the AWS_* variables.
            recording_store: one(
                "--recording-store STORE",
                StoreLocation::from_str,
                "porthole-recordings"
            ),
            /// Also record what is typed, which includes passwords.
            recording_input: switch("--recording-input"),
            /// Delete a recording this long after its end, such as 90d. [default: never]
            recording_retention: optional("--recording-retention DURATION", retention),
            /// How much one user may record in a day. Past that, their recordings end.
            max_recording_per_user: one("--max-recording-per-user SIZE", volume, "10GiB"),
        }
    )
}

fn debug(from: &mut Sources) -> Result<DebugSettings> {
    from.heading("Debug containers and node shells");
    fill!(
        from,
        DebugSettings {
            /// An image that users may add as a debug container. It needs a shell as
            /// its default command. Repeat it, or separate with commas.
            debug_image: list("--debug-image IMAGE", image, &["busybox:1.37"]),
            /// Turn on node shells, through a privileged pod of this image. It needs
            /// nsenter and sleep.
            node_shell_image: optional("--node-shell-image IMAGE", image),
            /// The namespace of node shells' pods. [default: that of the pod being debugged]
            node_shell_namespace: optional("--node-shell-namespace NAME", namespace),
            /// The longest life of a node shell, or of a copy of a pod. Its pod stops by then even if the
            /// gateway is killed.
            node_shell_limit: one("--node-shell-limit DURATION", period, "1h"),
        }
    )
}

fn previews(from: &mut Sources) -> Result<PreviewSettings> {
    from.heading("Previews of pods' ports");
    fill!(
        from,
        PreviewSettings {
            /// A domain of its own whose subdomains reach the gateway over HTTPS, such as
            /// previews.example.net. Without it, ports open only in a console on localhost.
            preview_domain: optional("--preview-domain DOMAIN[:PORT]", Domain::from_str),
            /// The most previews in all. 0 turns them off.
            max_previews: one("--max-previews COUNT", whole(0, usize::MAX), "500"),
            /// The most previews of one identity in one cluster.
            max_previews_per_user: one("--max-previews-per-user COUNT", whole(0, usize::MAX), "16"),
            /// The most keys of one preview. 0 turns keys off.
            max_preview_keys: one("--max-preview-keys COUNT", whole(0, usize::MAX), "8"),
            /// The most requests and WebSockets that one preview carries at once.
            max_preview_connections: one(
                "--max-preview-connections COUNT",
                whole(0, u16::MAX),
                "128"
            ),
            /// How long a preview that carries nothing is kept.
            preview_idle: one("--preview-idle DURATION", period, "1h"),
            /// The longest life that a preview's key may be given.
            preview_key_life: one("--preview-key-life DURATION", period, "8h"),
        }
    )
}

fn replicas(from: &mut Sources) -> Result<ReplicaSettings> {
    from.heading("Replicas");
    fill!(
        from,
        ReplicaSettings {
            /// Run as one of several replicas, and listen here for the others, over mutual TLS.
            peer_listen: optional("--peer-listen ADDR", address),
            /// Where the replicas listen for each other, such as a headless Service. A name
            /// stands for all its addresses. Repeat it, or separate with commas.
            peers: list("--peers HOST:PORT", peer, &[]),
            /// The PEM certificate chain that all replicas share: for the DNS name
            /// porthole-peer, with server and client usage.
            peer_cert: optional("--peer-cert FILE", path()),
            /// The PEM private key of --peer-cert.
            peer_key: optional("--peer-key FILE", path()),
            /// The PEM authority that signed --peer-cert.
            peer_ca: optional("--peer-ca FILE", path()),
            /// After SIGTERM, how long to stay for shells that are busy or attached.
            drain: one("--drain DURATION", period_or_zero, "0s"),
        }
    )
}
