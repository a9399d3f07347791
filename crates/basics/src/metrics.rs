//! Prometheus metrics. They are always counted, and served only on request.
//!
//! A label's value comes from the code or the configuration, never from a
//! caller or a cluster, so the series are few and tell nothing about anyone.

use std::sync::LazyLock;
use std::time::Duration;

use porthole_protocol::failure::Failure;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

/// The upper ends of the latency buckets, in seconds.
const BUCKETS: [f64; 12] = [
    0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0,
];

/// This process's metrics.
pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

type Labels<const N: usize> = [(&'static str, String); N];

/// Each is described where [`Metrics::new`] registers it.
pub struct Metrics {
    requests: Family<Labels<2>, Counter>,
    refusals: Family<Labels<1>, Counter>,
    upstream: Family<Labels<1>, Histogram>,
    pub bad_tokens: Counter,
    pub connections: Gauge,
    pub waiting: Gauge,
    pub pushed_out: Counter,
    pub sessions: Gauge,
    pub relays: Gauge,
    pub operations: Gauge,
    pub skipped: Counter,
    pub counted: Gauge,
    pub audit_failures: Counter,
    pub audit_dropped: Counter,
    pub recording_failures: Counter,
    /// All of the above.
    pub registry: Registry,
}

impl Metrics {
    fn new() -> Self {
        fn add<M: Metric + Clone + Default>(to: &mut Registry, name: &str, help: &str) -> M {
            let metric = M::default();
            to.register(name, help, metric.clone());
            metric
        }

        let mut registry = Registry::default();
        let ours = registry.sub_registry_with_prefix("porthole");
        let upstream: Family<_, Histogram> =
            Family::new_with_constructor(|| Histogram::new(BUCKETS));
        let help = "The time until a cluster's reply began, or the request failed";
        ours.register("upstream_duration_seconds", help, upstream.clone());
        Self {
            upstream,
            requests: add(ours, "requests", "HTTP requests answered"),
            refusals: add(ours, "refusals", "The gateway's own refusals"),
            bad_tokens: add(
                ours,
                "bad_tokens",
                "Requests that a cluster answered with 401",
            ),
            connections: add(ours, "connections", "Open connections from callers"),
            waiting: add(
                ours,
                "lobby_connections",
                "Those that serve nobody who has signed in",
            ),
            pushed_out: add(
                ours,
                "lobby_evictions",
                "Connections closed to make room for newer ones",
            ),
            sessions: add(ours, "sessions", "Sessions, attached or not"),
            relays: add(
                ours,
                "relays",
                "Execs and attaches relayed for Kubernetes clients",
            ),
            operations: add(
                ours,
                "operations",
                "Running log streams, transfers and commands",
            ),
            skipped: add(
                ours,
                "skipped_bytes",
                "Output that terminals got a snapshot in place of",
            ),
            counted: add(
                ours,
                "counted_bytes",
                "Memory that counts against users' shares",
            ),
            audit_failures: add(ours, "audit_failures", "Failed writes to the audit log"),
            audit_dropped: add(ours, "audit_dropped", "Lines that found its queue full"),
            recording_failures: add(ours, "recording_failures", "Failed writes of recordings"),
            registry,
        }
    }

    /// Counts `failure`, if it is the gateway's own refusal.
    pub fn refused(&self, failure: &Failure) {
        if let Failure::Gateway { code, .. } = failure {
            self.refusals.get_or_create(&[("code", code.code())]).inc();
        }
    }

    /// Counts a reply on the route with this pattern.
    pub fn replied(&self, route: &str, status: u16) {
        let labels = [
            ("route", route.to_owned()),
            ("status", format!("{}xx", status / 100)),
        ];
        self.requests.get_or_create(&labels).inc();
    }

    /// Notes how long a configured cluster took to answer.
    pub fn answered(&self, cluster: &str, after: Duration) {
        let labels = [("cluster", cluster.to_owned())];
        (self.upstream.get_or_create(&labels)).observe(after.as_secs_f64());
    }
}

/// One of what a gauge counts, until it is dropped.
pub struct Counted(&'static Gauge);

impl Counted {
    /// Adds one to `gauge`.
    pub fn in_gauge(gauge: &'static Gauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}
