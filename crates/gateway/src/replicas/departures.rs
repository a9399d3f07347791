//! The replicas that stopped in good order, so that none of them is said to be lost.
//!
//! A rollout replaces every replica, so each passes on all that it has heard.

use std::sync::Mutex;

use porthole_basics::lock;

/// How many are remembered.
const MOST: usize = 256;

/// Their names, the newest last.
#[derive(Default)]
pub struct Departures(Mutex<Vec<String>>);

impl Departures {
    /// Takes note of `names`.
    pub fn learn(&self, names: &[String]) {
        let mut known = lock(&self.0);
        for name in names.iter().take(MOST) {
            if !known.contains(name) {
                known.push(name.clone());
            }
        }
        let excess = known.len().saturating_sub(MOST);
        known.drain(..excess);
    }

    /// All of them.
    pub fn names(&self) -> Vec<String> {
        lock(&self.0).clone()
    }
}

#[cfg(test)]
#[test]
fn the_newest_are_passed_on_once_each() {
    let (first, second) = (Departures::default(), Departures::default());
    (0..=MOST).for_each(|number| first.learn(&[number.to_string()]));
    second.learn(&first.names());
    second.learn(&first.names());
    assert_eq!(
        second.names(),
        Vec::from_iter((1..=MOST).map(|it| it.to_string()))
    );
}
