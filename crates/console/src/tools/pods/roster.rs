//! The pods that are listed, kept by their workloads.

use std::ops::Range;

use super::selector::Selector;
use super::{Health, PodSummary};

pub struct Entry {
    pub pod: PodSummary,
    /// Whether the user has ticked it.
    pub chosen: bool,
}

/// Pods by namespace, and then by the name of their workload, or their own where they have none.
#[derive(Default)]
pub struct Roster(pub Vec<Entry>);

/// What the user has asked to see.
#[derive(Default)]
pub struct Filter {
    /// In lower case.
    pub words: String,
    pub labels: Selector,
    pub health: Option<Health>,
    /// Whether the words may be in a pod's namespace.
    pub with_namespace: bool,
    /// The time by which health is judged, in seconds since the Unix epoch.
    pub now: i64,
}

impl Filter {
    pub fn passes(&self, pod: &PodSummary) -> bool {
        self.health
            .is_none_or(|health| health == pod.health(self.now))
            && self.labels.matches(&pod.labels)
            && pod.matches(&self.words, self.with_namespace)
    }
}

/// A row of the list, by its place in the roster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Line {
    /// The heading of this pod's workload.
    Workload(usize),
    Pod(usize),
}

fn group(pod: &PodSummary) -> (&str, &str, &str) {
    match &pod.workload {
        Some((kind, name)) => (&pod.namespace, name, kind),
        None => (&pod.namespace, &pod.name, ""),
    }
}

impl Roster {
    fn place(&self, pod: &PodSummary) -> Result<usize, usize> {
        let key = (group(pod), &pod.name);
        self.0
            .binary_search_by(|entry| (group(&entry.pod), &entry.pod.name).cmp(&key))
    }

    /// Adds a pod of a list, which names each only once.
    pub fn add(&mut self, pod: PodSummary) {
        self.insert(pod, false);
    }

    fn insert(&mut self, pod: PodSummary, chosen: bool) {
        let (Ok(place) | Err(place)) = self.place(&pod);
        self.0.insert(place, Entry { pod, chosen });
    }

    /// Takes a pod's new state, in which it may have another owner.
    pub fn update(&mut self, pod: PodSummary) {
        if let Ok(place) = self.place(&pod) {
            self.0[place].pod = pod;
        } else {
            let chosen = self.remove(&pod.namespace, &pod.name);
            self.insert(pod, chosen);
        }
    }

    /// Says whether the pod was chosen.
    pub fn remove(&mut self, namespace: &str, name: &str) -> bool {
        let is_it = |it: &Entry| it.pod.name == name && it.pod.namespace == namespace;
        let place = self.0.iter().position(is_it);
        place.is_some_and(|place| self.0.remove(place).chosen)
    }

    /// Takes a newer list's pods, and keeps the user's choice.
    pub fn replace(&mut self, mut newer: Self) {
        for entry in self.0.iter().filter(|entry| entry.chosen) {
            if let Ok(place) = newer.place(&entry.pod) {
                newer.0[place].chosen = true;
            }
        }
        *self = newer;
    }

    /// Those in `order` that pass `filter`. If `grouped`, each workload's are under its heading.
    pub fn lines(&self, order: &[usize], filter: &Filter, grouped: bool) -> Vec<Line> {
        let (mut lines, mut heading) = (Vec::new(), None);
        for &place in order {
            let pod = &self.0[place].pod;
            if filter.passes(pod) {
                if grouped && pod.workload.is_some() && heading != Some(group(pod)) {
                    heading = Some(group(pod));
                    lines.push(Line::Workload(place));
                }
                lines.push(Line::Pod(place));
            }
        }
        lines
    }

    /// The container in which every pod of that workload fails, unless it is the default one.
    pub fn failing_container(&self, place: usize, now: i64) -> Option<&str> {
        let failing = self.0[place].pod.failing_container(now);
        let mut all = self.0[self.siblings(place)].iter();
        failing.filter(|_| all.all(|it| it.pod.failing_container(now) == failing))
    }

    /// The places of all pods in the same workload as the one at `place`.
    pub fn siblings(&self, place: usize) -> Range<usize> {
        let own = group(&self.0[place].pod);
        let start = self.0.partition_point(|entry| group(&entry.pod) < own);
        start..self.0.partition_point(|entry| group(&entry.pod) <= own)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::testing::summary;
    use serde_json::json;

    fn pod(name: &str, hash: &str) -> PodSummary {
        let owner = json!({"kind": "ReplicaSet", "name": format!("web-{hash}"), "controller": !hash.is_empty()});
        let labels = json!({"app": "web", "own": name, "pod-template-hash": hash});
        summary(
            json!({"metadata": {"namespace": "web-shop", "name": name, "labels": labels, "ownerReferences": [owner]}}),
        )
    }

    fn roster() -> Roster {
        let mut roster = Roster::default();
        for (name, hash) in [("z", ""), ("web-2", "b"), ("a", ""), ("web-1", "a")] {
            roster.add(pod(name, hash));
        }
        roster
    }

    fn shown(roster: &Roster, words: &str) -> String {
        let filter = Filter {
            words: words.into(),
            ..Filter::default()
        };
        let name = |line| match line {
            Line::Workload(place) => format!("[{}]", group(&roster.0[place].pod).1),
            Line::Pod(place) => roster.0[place].pod.name.clone(),
        };
        let order = Vec::from_iter(0..roster.0.len());
        let names: Vec<_> = roster
            .lines(&order, &filter, true)
            .into_iter()
            .map(name)
            .collect();
        names.join(" ")
    }

    #[test]
    fn the_replica_sets_of_a_rollout_are_one_workload() {
        let roster = roster();
        assert_eq!(shown(&roster, ""), "a [web] web-1 web-2 z");
        assert_eq!(shown(&roster, "-2"), "[web] web-2");
    }

    #[test]
    fn the_namespace_is_no_part_of_a_pods_name() {
        assert_eq!(shown(&roster(), "web"), "[web] web-1 web-2");
        assert!(pod("a", "").matches("shop/a", true));
    }

    #[test]
    fn a_choice_survives_a_change_of_owner_and_a_new_list() {
        let mut old = roster();
        old.0[3].chosen = true;
        old.update(pod("z", "a"));
        assert_eq!(shown(&old, ""), "a [web] web-1 web-2 z");
        assert_eq!(old.siblings(1), 1..4);

        let mut newer = Roster::default();
        newer.add(pod("a", ""));
        newer.add(pod("z", "a"));
        old.replace(newer);
        assert!(!old.remove("other", "z") && old.remove("web-shop", "z"));
        assert!(!old.remove("web-shop", "a") && old.0.is_empty());
    }

    #[test]
    fn a_workload_fails_in_a_container_only_if_all_its_pods_do() {
        let mut roster = Roster::default();
        for (name, code, wanted) in [
            ("a", 1, Some("side")),
            ("b", 1, Some("side")),
            ("c", 0, None),
        ] {
            let owner = json!({"kind": "Job", "name": "job", "controller": true});
            let side = json!({"name": "side", "state": {"terminated": {"exitCode": code}}});
            let mut pod = summary(json!({
                "metadata": {"name": name, "ownerReferences": [owner]},
                "status": {"containerStatuses": [side]},
            }));
            pod.status = "Error".into();
            roster.add(pod);
            assert_eq!(roster.failing_container(0, 0), wanted);
        }
    }
}
