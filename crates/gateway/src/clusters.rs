//! The clusters that the gateway serves. They come from its configuration,
//! never from a request.

use porthole_protocol::api::{ClusterInfo, Feature};
use porthole_protocol::failure::{Failure, Refusal};

use crate::upstream::Upstream;

/// Every cluster, usable or not.
pub struct Clusters {
    entries: Vec<Entry>,
    disabled: Vec<String>,
}

struct Entry {
    info: ClusterInfo,
    upstream: Option<Upstream>,
}

impl Clusters {
    /// None yet. The features called `disabled` will be off in each.
    pub fn new(disabled: Vec<String>) -> Self {
        let entries = Vec::new();
        Self { entries, disabled }
    }

    /// Adds a cluster. One with no way to it is listed as broken.
    pub fn add(&mut self, mut info: ClusterInfo, upstream: anyhow::Result<Upstream>) {
        match &upstream {
            Ok(upstream) => tracing::info!(
                cluster = info.name,
                server = upstream.server(),
                mode = upstream.mode(),
                "serving a cluster"
            ),
            Err(error) => {
                let problem = format!("{error:#}");
                tracing::warn!(cluster = info.name, problem, "a context cannot be used");
                info.problem = Some(problem);
            }
        }
        let upstream = upstream.ok();
        info.disabled.extend_from_slice(&self.disabled);
        info.disabled.sort();
        info.disabled.dedup();
        self.entries.push(Entry { info, upstream });
    }

    /// What the page is told.
    pub fn infos(&self) -> Vec<ClusterInfo> {
        self.entries
            .iter()
            .map(|entry| entry.info.clone())
            .collect()
    }

    /// Fails if `feature` is turned off in the cluster called `name`.
    pub fn allow(&self, name: &str, feature: Feature) -> Result<(), Failure> {
        let entry = self.entries.iter().find(|entry| entry.info.name == name);
        match entry.and_then(|entry| entry.info.why_not(feature)) {
            Some(why) => Err(Failure::gateway(Refusal::TurnedOff, why)),
            None => Ok(()),
        }
    }

    /// The way to the cluster called `name`.
    pub fn get(&self, name: &str) -> Result<&Upstream, Failure> {
        let entry = self.entries.iter().find(|entry| entry.info.name == name);
        let entry = entry.ok_or_else(|| {
            Failure::gateway(
                Refusal::UnknownCluster,
                format!("there is no cluster named {name:?}"),
            )
        })?;
        let broken = || {
            Failure::gateway(
                Refusal::BrokenCluster,
                entry.info.problem.clone().unwrap_or_default(),
            )
        };
        entry.upstream.as_ref().ok_or_else(broken)
    }
}
