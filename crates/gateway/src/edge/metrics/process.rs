//! What the process holds, as of one scrape.

use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use rustix::process::{Resource, getrlimit};

/// The usual `process_*` metrics, less any that the system does not give, and
/// the number of tasks.
pub fn measure() -> Registry {
    let read = |name| std::fs::read_to_string(format!("/proc/self/{name}")).unwrap_or_default();
    let status = read("status");
    let bytes = |key| {
        let line = status.lines().find_map(|line| line.strip_prefix(key))?;
        Some(line.trim_end_matches("kB").trim().parse::<u64>().ok()? * 1024)
    };
    let files = std::fs::read_dir("/proc/self/fd").ok();
    let tasks = tokio::runtime::Handle::current()
        .metrics()
        .num_alive_tasks();

    let mut registry = Registry::default();
    for (name, help, value) in [
        (
            "process_resident_memory_bytes",
            "Resident memory",
            bytes("VmRSS:"),
        ),
        (
            "process_open_fds",
            "Open file descriptors",
            files.map(|all| all.count() as u64),
        ),
        (
            "process_max_fds",
            "The limit on them",
            getrlimit(Resource::Nofile).current,
        ),
        ("porthole_tasks", "Live Tokio tasks", Some(tasks as u64)),
    ] {
        if let Some(value) = value.and_then(|value| i64::try_from(value).ok()) {
            registry.register(name, help, ConstGauge::new(value));
        }
    }
    if let Some(seconds) = cpu_seconds(&read("stat")) {
        let help = "Processor time, user and system";
        registry.register("process_cpu_seconds", help, ConstCounter::new(seconds));
    }
    registry
}

/// Fields 14 and 15 of `/proc/self/stat`. The second, a name, may hold anything.
fn cpu_seconds(stat: &str) -> Option<f64> {
    const TICKS_A_SECOND: f64 = 100.0;
    let fields = stat.rsplit_once(')')?.1.split_whitespace();
    let ticks = fields
        .skip(11)
        .take(2)
        .map(|field| field.parse::<f64>().ok());
    Some(ticks.sum::<Option<f64>>()? / TICKS_A_SECOND)
}

#[cfg(test)]
mod tests {
    #[test]
    fn processor_time_is_found_after_any_name() {
        let stat = "7 (a) b) S 1 7 7 0 -1 4194304 90 0 0 0 150 25 3 4 20 0 1";
        assert_eq!(super::cpu_seconds(stat), Some(1.75));
        assert_eq!(super::cpu_seconds(""), None);
    }
}
