//! The order of the pod list's rows.

use std::collections::BinaryHeap;

use super::roster::Roster;
use super::{Health, PodSummary};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Name,
    Namespace,
    Status,
    Ready,
    Restarts,
    Age,
    Node,
}

impl Column {
    pub const ALL: [(Self, &str); 7] = [
        (Self::Name, "Name"),
        (Self::Namespace, "Namespace"),
        (Self::Status, "Status"),
        (Self::Ready, "Ready"),
        (Self::Restarts, "Restarts"),
        (Self::Age, "Age"),
        (Self::Node, "Node"),
    ];

    /// What it sorts `pod` by. What is most likely trouble comes first.
    fn key(self, pod: &PodSummary, now: i64) -> (i64, &str) {
        let number = |text: &str| text.parse::<i64>().unwrap_or_default();
        match self {
            Self::Name => (0, &pod.name),
            Self::Namespace => (0, &pod.namespace),
            Self::Status => (pod.health(now) as i64, &pod.status),
            Self::Ready => {
                let (ready, all) = pod.ready.split_once('/').unwrap_or_default();
                (100 * number(ready) / number(all).max(1), "")
            }
            Self::Restarts => (-number(&pod.restarts), ""),
            Self::Age => (-pod.created, ""),
            Self::Node => (0, &pod.node),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sort {
    pub column: Column,
    pub reversed: bool,
}

impl Sort {
    /// Reads `age`, or `-age` for the reverse.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let name = text.trim_start_matches('-');
        let (column, _) = (Column::ALL.into_iter()).find(|it| it.1.eq_ignore_ascii_case(name))?;
        let reversed = name != text;
        Some(Self { column, reversed })
    }

    pub(super) fn name(self) -> String {
        let name = Column::ALL[self.column as usize].1.to_ascii_lowercase();
        format!("{}{name}", if self.reversed { "-" } else { "" })
    }

    /// What a click on `column` leads to: that order, its reverse, and then none again.
    pub(super) fn after(old: Option<Self>, column: Column) -> Option<Self> {
        let reversed = match old.filter(|it| it.column == column) {
            Some(Self { reversed: true, .. }) => return None,
            same => same.is_some(),
        };
        Some(Self { column, reversed })
    }

    /// Whether the values that the column shows grow down the list.
    pub fn ascends(self) -> bool {
        self.reversed == (self.column == Column::Restarts)
    }
}

/// The places of all pods, by `sort`. Without one, each workload's stay together, and trouble comes first.
pub(super) fn arrange(roster: &Roster, sort: Option<Sort>, now: i64) -> Vec<usize> {
    let Some(Sort { column, reversed }) = sort else {
        return trouble_first(roster, now);
    };
    let pods = roster.0.iter().enumerate();
    // A slice's own sort would add several times as much to the wasm.
    let heap = BinaryHeap::from_iter(pods.map(|(place, it)| (column.key(&it.pod, now), place)));
    let mut places = Vec::from_iter(heap.into_sorted_vec().into_iter().map(|it| it.1));
    if reversed {
        places.reverse();
    }
    places
}

fn trouble_first(roster: &Roster, now: i64) -> Vec<usize> {
    // Failing, not ready, and the rest.
    let rank = |place: usize| roster.0[place].pod.health(now).min(Health::Ready) as usize;
    let (mut ranks, mut start) = (<[Vec<usize>; 3]>::default(), 0);
    while start < roster.0.len() {
        let group = roster.siblings(start);
        start = group.end;
        let worst = group.clone().map(rank).min().unwrap_or_default();
        for own in worst..ranks.len() {
            ranks[worst].extend(group.clone().filter(|place| rank(*place) == own));
        }
    }
    ranks.concat()
}
