//! What a pod's containers have used since its page was opened, as `metrics.k8s.io` tells.

use porthole_protocol::target::{Target, encode};
use serde_json::Value;

use crate::tools::{Reply, Request};

/// How many readings are kept of each container.
pub const SAMPLES: usize = 60;
/// What is measured, in the order of a sample.
pub const RESOURCES: [&str; 2] = ["cpu", "memory"];

#[derive(Default)]
pub struct Usage {
    /// Each container's cores and bytes, the oldest first.
    series: Vec<(String, Vec<[f64; 2]>)>,
    /// When the last were measured.
    measured: Value,
    /// Why the last reading gave none.
    pub missing: Option<&'static str>,
    pub(super) is_refused: bool,
}

impl Usage {
    pub fn of(&self, container: &str) -> &[[f64; 2]] {
        let found = self.series.iter().find(|it| it.0 == container);
        found.map_or(&[], |it| &it.1)
    }

    pub(super) fn request(&self, target: &Target) -> Option<Request> {
        let (namespace, pod) = (encode(&target.namespace), encode(&target.pod));
        let path = format!("/apis/metrics.k8s.io/v1beta1/namespaces/{namespace}/pods/{pod}");
        (!self.is_refused).then(|| Request::get(path))
    }

    pub(super) fn take(&mut self, reply: Reply) {
        let read = reply.json::<Value>();
        self.is_refused = read
            .as_ref()
            .is_err_and(|it| it.cluster_status() == Some(403));
        self.missing = read.is_err().then_some(match self.is_refused {
            true => "CPU and memory are not shown: you lack get on pods in metrics.k8s.io.",
            false => "CPU and memory are not shown: metrics.k8s.io gives none for this pod.",
        });
        let Some(read) = read.ok().filter(|it| it["timestamp"] != self.measured) else {
            return;
        };
        self.measured = read["timestamp"].clone();
        for container in read["containers"].as_array().into_iter().flatten() {
            let name = container["name"].as_str().unwrap_or_default();
            let used = RESOURCES.map(|it| container["usage"][it].as_str().and_then(quantity));
            if let [Some(cores), Some(bytes)] = used {
                let old = self.of(name);
                let kept = &old[old.len().saturating_sub(SAMPLES - 1)..];
                let samples = [kept, &[[cores, bytes]]].concat();
                self.series.retain(|it| it.0 != name);
                self.series.push((name.into(), samples));
            }
        }
    }
}

/// A Kubernetes quantity, such as `250m` or `1536Mi`, as an API server writes it: with no decimal point.
pub(super) fn quantity(text: &str) -> Option<f64> {
    let digits = text.find(|c: char| !c.is_ascii_digit());
    let (number, unit) = text.split_at(digits.unwrap_or(text.len()));
    let power = |units: &[&str]| units.iter().position(|it| *it == unit).map(|it| it as i32);
    let binary = power(&["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).map(|it| 1024_f64.powi(it));
    let decimal = power(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]).map(|it| 3 * it - 9);
    let decimal = decimal.or_else(|| unit.strip_prefix('e')?.parse().ok());
    let scale = binary.or(decimal.map(|it| 10_f64.powi(it)))?;
    Some(number.parse::<u64>().ok()? as f64 * scale)
}

pub fn memory(bytes: f64) -> String {
    match (bytes / f64::from(1 << 20)).round() as u64 {
        whole @ 1024.. if whole % 1024 == 0 => format!("{} GiB", whole / 1024),
        mebibytes => format!("{mebibytes} MiB"),
    }
}

pub fn cpu(cores: f64) -> String {
    format!("{}m", (cores * 1000.0).round() as u64)
}
