//! Keeping pods up to date: by a watch where the user may, and
//! else by listing again.

#[cfg(test)]
pub(super) mod tests;

use std::mem::{replace, take};
use std::rc::Rc;

use porthole_diagnosis::{Action, Diagnosis};
use porthole_protocol::failure::Failure;
use porthole_protocol::target::Target;

use super::roster::Roster;
use super::table::{Change, Pages};
use crate::tools::{Job, Reply, Request, ToolEffect, ToolMessage, Work};

/// Does each [`Step`] in turn, and the pauses between them.
pub(super) const STEP: Job = Job(0);
const WATCH_DEADLINE: Job = Job(1);
const RELIST_PAUSE: Job = Job(2);
/// The first job that the feed leaves to its owner.
pub(super) const FREE_JOB: Job = Job(3);

/// The least time between two lists. Nine times the last list's is taken if
/// that is more, so that a large namespace is not listed without pause.
const POLL_MS: u32 = 10_000;
/// A watch that is still open by now has lost its connection.
const WATCH_DEADLINE_MS: u32 = 70_000;
/// The least time between two watches.
const PAUSE_MS: u32 = 500;
/// No pod is this large: etcd holds at most 1.5 MiB of one.
const MAX_EVENT: usize = 8 << 20;

/// How up to date the pods are.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Freshness {
    /// More pages are to come.
    #[default]
    Loading,
    Live,
    /// They are listed from time to time, for this reason.
    Polled(&'static str),
    /// The same, and only in these namespaces, since the user may not list all.
    Piecemeal(Vec<String>),
    Failed(Rc<Diagnosis>),
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Step {
    #[default]
    List,
    Review,
    Watch,
    /// Explains why the list failed, and then perhaps tries again.
    Diagnose {
        retry: bool,
    },
}

#[derive(Default)]
pub struct Feed {
    pub roster: Roster,
    pub freshness: Freshness,
    /// A cluster and a namespace, which is empty for all.
    pub place: Target,
    /// The namespaces to try, if all cannot be listed.
    pub known: Vec<String>,
    /// What is under way, or comes after the pause.
    step: Step,
    /// Whether the step waits for the page to be on show.
    suspended: bool,
    shown: bool,
    pages: Pages,
    /// A later list, which is shown only when it is whole.
    newer: Option<Roster>,
    list_ms: u32,
    /// The start of a watch's line.
    partial: Vec<u8>,
    /// Held back until a draw, so that no row moves under the table that shows it.
    changes: Vec<Change>,
    /// Whether the last list failed for another reason than a refusal.
    was_unreachable: bool,
    /// Whether a watch has expired before, and whether the present list is recent.
    has_expired: bool,
    is_recent: bool,
}

impl Feed {
    pub fn new(cluster: &str, namespace: &str) -> Self {
        Self {
            place: Target::namespace(cluster, namespace),
            ..Self::default()
        }
    }

    pub fn lists_all(&self) -> bool {
        self.place.namespace.is_empty()
    }

    /// Lists at once, whatever was under way.
    pub(super) fn restart(&mut self) -> Vec<ToolEffect> {
        (self.was_unreachable, self.has_expired, self.suspended) = (false, false, false);
        self.pages = Pages::default();
        [vec![WATCH_DEADLINE.cancel()], self.list()].concat()
    }

    fn list(&mut self) -> Vec<ToolEffect> {
        self.apply_changes();
        (self.step, self.list_ms) = (Step::List, 0);
        self.pages = match (&self.freshness, self.pages.piecemeal()) {
            _ if !self.lists_all() => Pages::of_pods(Some(&self.place.namespace), ""),
            // What was refused is not asked for again.
            (Freshness::Piecemeal(readable), Some(_)) => Pages::of_each(readable),
            _ => Pages::everywhere(&self.known),
        };
        self.newer = (!self.roster.0.is_empty()).then(Roster::default);
        Vec::from_iter(self.pages.request().map(|first| STEP.request(first)))
    }

    fn listed(&mut self, reply: Reply) -> ToolEffect {
        self.list_ms = self.list_ms.saturating_add(reply.took_ms);
        let pods = match self.pages.pods(reply.body) {
            Ok(pods) => pods,
            Err(failure) => return self.failed(failure),
        };
        let roster = self.newer.as_mut().unwrap_or(&mut self.roster);
        pods.into_iter().for_each(|pod| roster.add(pod));
        if let Some(next) = self.pages.request() {
            return STEP.request(next);
        }
        if let Some(newer) = self.newer.take() {
            self.roster.replace(newer);
        }
        (self.step, self.was_unreachable) = (Step::Review, false);
        if let Some(readable) = self.pages.piecemeal() {
            self.freshness = Freshness::Piecemeal(readable.into());
            return self.list_later();
        }
        STEP.request(Request::review("watch", "pods", &self.place.namespace, ""))
    }

    fn failed(&mut self, failure: Failure) -> ToolEffect {
        // Asking again after a refusal would only fill the cluster's audit log with
        // denials. But an API server that has just come back refuses everyone for a moment.
        let refused = matches!(failure.cluster_status(), Some(401 | 403));
        let retry = replace(&mut self.was_unreachable, !refused) || !refused;
        (self.step, self.newer) = (Step::Diagnose { retry }, None);
        STEP.diagnose(failure, Action::ListPods, &self.place)
    }

    fn list_later(&mut self) -> ToolEffect {
        self.step = Step::List;
        STEP.wait(POLL_MS.max(9 * self.list_ms.min(60_000)))
    }

    /// Takes the step that is due. A browser has six connections for all its
    /// tabs, so a hidden page holds no watch.
    fn proceed(&mut self) -> Vec<ToolEffect> {
        self.suspended = !self.shown;
        if self.suspended {
            return vec![STEP.cancel(), WATCH_DEADLINE.cancel()];
        }
        if self.step == Step::List {
            return self.list();
        }
        self.partial.clear();
        vec![
            ToolEffect::Start(STEP, Work::Stream(self.pages.watch())),
            WATCH_DEADLINE.wait(WATCH_DEADLINE_MS),
        ]
    }

    fn receive(&mut self, bytes: Vec<u8>) -> Result<(), Option<u16>> {
        let end = bytes.iter().rposition(|byte| *byte == b'\n');
        let whole = end.map_or(0, |end| self.partial.len() + end + 1);
        self.partial.extend(bytes);
        let lines = self.partial.drain(..whole);
        for line in String::from_utf8_lossy(lines.as_slice()).lines() {
            self.changes.extend(self.pages.changes(line)?);
        }
        drop(lines);
        (self.partial.len() < MAX_EVENT).then_some(()).ok_or(None)
    }

    /// A watch has failed, with the cluster's status if it gave one.
    fn interrupted(&mut self, status: Option<u16>) -> Vec<ToolEffect> {
        let mut effects = vec![WATCH_DEADLINE.cancel()];
        // The server has forgotten the version. One that always does must not be listed without pause.
        if status == Some(410) && !(replace(&mut self.has_expired, true) && self.is_recent) {
            self.step = Step::List;
            effects.push(STEP.wait(0));
        } else {
            self.freshness = Freshness::Polled("the watch was interrupted");
            effects.push(self.list_later());
        }
        effects
    }

    fn apply_changes(&mut self) {
        for change in take(&mut self.changes) {
            match change {
                Change::Updated(pod) => self.roster.update(*pod),
                Change::Deleted(namespace, name) => drop(self.roster.remove(&namespace, &name)),
            }
        }
    }

    fn replied(&mut self, reply: Reply) -> Vec<ToolEffect> {
        match self.step {
            Step::List => vec![self.listed(reply)],
            Step::Review => {
                if reply.denies() {
                    self.freshness = Freshness::Polled("you may not watch pods");
                    return vec![self.list_later()];
                }
                (self.freshness, self.step, self.is_recent) = (Freshness::Live, Step::Watch, true);
                [vec![RELIST_PAUSE.wait(POLL_MS)], self.proceed()].concat()
            }
            Step::Watch => match reply.body {
                Ok(_) => vec![WATCH_DEADLINE.cancel(), STEP.wait(PAUSE_MS)],
                Err(failure) => self.interrupted(failure.cluster_status()),
            },
            Step::Diagnose { .. } => Vec::new(),
        }
    }

    /// Takes any message but its owner's inputs.
    pub(super) fn take<Input>(&mut self, message: ToolMessage<Input>) -> Vec<ToolEffect> {
        match message {
            ToolMessage::Opened | ToolMessage::Renewed => return self.restart(),
            ToolMessage::Shown(shown) => {
                let changed = replace(&mut self.shown, shown) != shown;
                if changed && (self.suspended || self.step == Step::Watch) {
                    return self.proceed();
                }
            }
            ToolMessage::Replied(STEP, reply) => return self.replied(reply),
            ToolMessage::Received(STEP, bytes) => {
                if let Err(status) = self.receive(bytes) {
                    return self.interrupted(status);
                }
            }
            ToolMessage::Flush => self.apply_changes(),
            ToolMessage::Elapsed(STEP) => return self.proceed(),
            ToolMessage::Elapsed(WATCH_DEADLINE) => return self.interrupted(None),
            ToolMessage::Elapsed(RELIST_PAUSE) => self.is_recent = false,
            ToolMessage::Diagnosed(STEP, diagnosis) => {
                self.freshness = Freshness::Failed(diagnosis);
                if self.step == (Step::Diagnose { retry: true }) {
                    return vec![self.list_later()];
                }
            }
            _ => {}
        }
        Vec::new()
    }
}
