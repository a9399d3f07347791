//! Checking every cluster, for the list of them all. Each answers for itself,
//! so that one which is down holds no other up.

use crate::effect::Effect;
use crate::pane::Dot;
use crate::sign_in::Purpose;
use crate::state::{ClusterCheck, Console};

impl Console {
    pub(super) fn check_clusters(&mut self) {
        self.cluster_checks.clear();
        for cluster in self.clusters.clone() {
            let (dot, words) = match cluster.problem {
                Some(_) => (Dot::Bad, "Misconfigured"),
                None if !self.gateway => (Dot::Done, "Not checked"),
                None => {
                    self.emit(Effect::CheckCluster(cluster.name.clone()));
                    (Dot::Waiting, "Checking…")
                }
            };
            self.cluster_checks.push(ClusterCheck {
                cluster,
                dot,
                words,
            });
        }
    }

    pub(super) fn cluster_checked(&mut self, name: &str, reachable: Option<bool>) {
        match (reachable, self.account_of(name)) {
            (None, _) => self.set_check(name, Dot::Done, "Not checked"),
            (Some(false), _) => self.set_check(name, Dot::Bad, "Unreachable"),
            (Some(true), None) => self.set_check(name, Dot::Good, "Reachable"),
            (Some(true), Some(account)) => {
                self.emit(Effect::Identify(account.token().clone(), Purpose::Check));
            }
        }
    }

    pub(super) fn account_checked(&mut self, name: &str, works: bool) {
        match works {
            true => self.set_check(name, Dot::Good, "Signed in"),
            false => self.set_check(name, Dot::Bad, "Sign-in fails"),
        }
    }

    fn set_check(&mut self, name: &str, dot: Dot, words: &'static str) {
        let mut checks = self.cluster_checks.iter_mut();
        if let Some(check) = checks.find(|check| check.cluster.name == name) {
            (check.dot, check.words) = (dot, words);
        }
    }
}
