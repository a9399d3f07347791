//! The pods that someone may have meant.

use porthole_protocol::pod::Pod;
use porthole_protocol::target::Target;

use crate::diagnosis::Suggestion;
use crate::evidence::Evidence;

/// The most pods that are offered for their names.
const MAX_NEAR: usize = 5;

/// The workload's newest running pod, then pods with names near the target's.
pub(super) fn instead(evidence: &Evidence) -> Vec<Suggestion> {
    let wanted = &evidence.context.target.pod;
    let mut found = newer(evidence);
    let pods = evidence.pods().unwrap_or_default();
    let limit = (wanted.len() / 4).clamp(1, 3);
    let names = pods.items.iter().map(name);
    let ranked: Vec<(usize, &str)> = names
        .filter(|name| name != wanted)
        .map(|name| match distance(wanted, name) {
            far if far > limit && wanted.len() > 2 && name.contains(wanted) => (limit, name),
            near => (near, name),
        })
        .collect();
    for rank in 0..=limit {
        for (_, name) in ranked.iter().filter(|(distance, _)| *distance == rank) {
            if found.len() < MAX_NEAR && found.iter().all(|other| other.target.pod != *name) {
                found.push(suggestion(evidence, name, "a similar name", None));
            }
        }
    }
    found
}

/// The newest running pod of the target's workload.
pub(super) fn newer(evidence: &Evidence) -> Vec<Suggestion> {
    let target = &evidence.context.target;
    let Some(stem) = workload_in(&target.pod) else {
        return Vec::new();
    };
    let pods = evidence.pods().unwrap_or_default();
    let newest = pods
        .items
        .iter()
        .filter(|pod| name(pod) != target.pod && workload_in(name(pod)) == Some(stem))
        .filter(|pod| pod.status.phase == "Running" && pod.metadata.deletion_timestamp.is_none())
        .max_by_key(|pod| &pod.metadata.creation_timestamp);
    let why = format!("the newest pod of {stem}");
    Vec::from_iter(
        newest.map(|pod| suggestion(evidence, name(pod), &why, target.container.clone())),
    )
}

fn name(pod: &Pod) -> &str {
    &pod.metadata.name
}

fn suggestion(evidence: &Evidence, pod: &str, why: &str, container: Option<String>) -> Suggestion {
    Suggestion {
        label: format!("{pod} ({why})"),
        target: Target {
            pod: pod.to_owned(),
            container,
            ..evidence.context.target.clone()
        },
    }
}

/// A pod's name without what controllers add: five random characters, and
/// before them a ReplicaSet's hash or a CronJob's time. A pod that is gone has
/// no owner left to ask.
pub fn workload_in(pod: &str) -> Option<&str> {
    // Kubernetes leaves vowels out of what it generates.
    let generated = |part: &str| !part.contains(['a', 'e', 'i', 'o', 'u']);
    let (stem, suffix) = pod
        .rsplit_once('-')
        .filter(|(_, suffix)| suffix.len() == 5)?;
    match stem.rsplit_once('-') {
        Some((owner, hash)) if (6..=10).contains(&hash.len()) && generated(hash) => Some(owner),
        _ => generated(suffix).then_some(stem),
    }
}

/// The number of single-byte edits from `a` to `b`.
fn distance(a: &str, b: &str) -> usize {
    let mut row: Vec<usize> = (0..=b.len()).collect();
    for (i, x) in a.bytes().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], i + 1);
        for (j, y) in b.bytes().enumerate() {
            let best = (diagonal + usize::from(x != y))
                .min(row[j] + 1)
                .min(row[j + 1] + 1);
            diagonal = std::mem::replace(&mut row[j + 1], best);
        }
    }
    row[b.len()]
}
