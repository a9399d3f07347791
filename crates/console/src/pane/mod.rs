//! One terminal, and how the process behind it stands.

mod company;
mod remains;
mod status;

use std::rc::Rc;

use porthole_diagnosis::Diagnosis;
use porthole_protocol::channel::Size;
use porthole_protocol::launch::{COPY_STEM, End, Program};
use porthole_protocol::session::{Keyboard, Recording, SessionInfo};
use porthole_protocol::target::Target;
use serde::{Deserialize, Serialize};

pub use self::remains::Remains;
pub use self::status::{Choice, Dot, Prompt, Status};
use crate::account::AccountId;
use crate::route::Route;

/// The longest paste. It stays under what either transport will queue.
pub const MAX_PASTE: usize = 16 << 20;

/// A pane's number, which the user hears as "Terminal 2".
pub type PaneId = u32;

/// What a pane shows. This is also what is kept of it across a reload.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub target: Target,
    pub program: Program,
    /// The session that it holds, once it has one.
    pub session: Option<String>,
    /// For a guest, the key of the session that it watches.
    pub watch: Option<String>,
    /// Its size, once it has been on show.
    pub size: Option<Size>,
    /// How its session's process exited, which a gateway may forget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit: Option<End>,
    /// What finds its session's processes, for any gateway.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mark: Option<String>,
    /// The folder of its keeper, if its session is durable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keeper: Option<String>,
    /// What its owner calls it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

impl Spec {
    /// A new shell in `target`.
    pub fn shell(target: Target) -> Self {
        Self {
            target,
            ..Self::default()
        }
    }

    /// A pane on a listed shell.
    pub(crate) fn resuming(shell: &SessionInfo) -> Self {
        Self {
            target: shell.target.clone(),
            program: shell.program.clone(),
            session: shell.id.clone(),
            mark: shell.mark.clone(),
            keeper: shell.keeper.clone(),
            name: shell.name.clone(),
            ..Self::default()
        }
    }

    /// What it knows of its session, if it has one.
    pub(crate) fn session_info(&self) -> Option<SessionInfo> {
        Some(SessionInfo {
            id: Some(self.session.clone()?),
            target: self.target.clone(),
            program: self.program.clone(),
            mark: self.mark.clone(),
            keeper: self.keeper.clone(),
            name: self.name.clone(),
            ..SessionInfo::default()
        })
    }

    /// Whether `shell` is its session, or what a gateway has adopted of that.
    pub(crate) fn holds(&self, shell: &SessionInfo) -> bool {
        let has_mark = self.mark.is_some() && self.mark == shell.mark;
        self.session.is_some() && (self.session == shell.id || has_mark)
    }

    /// The address that shows it.
    pub fn route(&self) -> Route {
        match self.watch {
            Some(_) => Route::Watch {
                cluster: self.target.cluster.clone(),
                key: None,
            },
            None => Route::Shell(self.linked()),
        }
    }

    /// What its address names. Until a pod is made for it, that is not the pod that it
    /// started from, or a reload would open a shell in that one.
    fn linked(&self) -> Target {
        let mut target = self.target.clone();
        if let (Some(stem), None) = (self.program.own_pod_stem(), &self.session) {
            target.pod = stem.into();
        }
        target
    }

    /// Whether this open terminal is the one that a link asks for.
    pub(crate) fn fits(&self, wanted: &Self) -> bool {
        match (&self.watch, &wanted.watch) {
            (Some(key), Some(wanted_key)) => {
                self.target.cluster == wanted.target.cluster
                    && (wanted_key.is_empty() || key == wanted_key)
            }
            (None, None) => {
                let mut target = wanted.target.clone();
                target.container = target.container.or(self.target.container.clone());
                self.linked() == target
            }
            _ => false,
        }
    }
}

/// How far the process has come.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Phase {
    #[default]
    Connecting,
    Live,
    /// It exited, with a code if that can be trusted.
    Exited(Option<i64>),
    /// It failed. The diagnosis follows when it is ready.
    Failed(Option<Rc<Diagnosis>>),
    /// It was started before the page loaded, and nothing more is known.
    Unseen,
    /// Another browser tab holds its session.
    TakenOver,
}

impl Phase {
    pub(crate) fn after(end: &End) -> Self {
        match end {
            End::Exited(code) => Self::Exited(Some(*code)),
            End::Unconfirmed => Self::Exited(None),
            End::Failed(_) => Self::Failed(None),
        }
    }
}

/// A link that may mean a shell which the user already has, so that its pane waits.
#[derive(Debug, Clone, PartialEq)]
pub struct Link {
    pub target: Target,
    /// When it was followed, in seconds since the Unix epoch.
    pub since: i64,
    /// Whether the pane would have connected by now.
    pub is_ready: bool,
    /// Whether there is such a shell, and the user is to choose.
    pub is_offering: bool,
}

/// What becomes of a paste.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PasteVerdict {
    Send,
    /// A shell could run it at once, so the user must agree first.
    Ask,
    TooLong,
    /// There is nothing to paste into.
    Ignore,
}

/// All that the page knows of a terminal, but for what is on its screen.
#[derive(Clone, PartialEq)]
pub struct Pane {
    pub id: PaneId,
    pub account: AccountId,
    pub spec: Spec,
    pub phase: Phase,
    /// Whether it is on the session socket, so that its process outlives a connection.
    pub is_resumable: bool,
    /// Whether its durable shell is out of reach for the moment.
    pub is_unlinked: bool,
    /// Why, once that has lasted.
    pub obstacle: Option<String>,
    /// Whether a durable shell is on offer in its cluster.
    pub may_be_durable: bool,
    /// Whether the terminal holds anything worth keeping on show.
    pub has_output: bool,
    /// Whether its last failure was a 401, which is known before the diagnosis is.
    pub got_401: bool,
    /// How many bytes of output were skipped.
    pub skipped: u64,
    /// How many bytes, typed in an outage, wait for the user's consent.
    pub held_input: usize,
    /// The key that lets guests watch.
    pub share: Option<String>,
    pub guests: Vec<String>,
    /// Those of them whom the owner did not invite.
    pub overseers: Vec<String>,
    pub keyboard: Keyboard,
    /// Whether keys were pressed since another has had the keyboard.
    pub typed_in_vain: bool,
    /// Whether a guest asks for the keyboard as soon as they have a reason.
    pub wants_keyboard: bool,
    /// For a guest: whose shell it is, and whether they are away.
    pub owner: Option<String>,
    pub owner_away: bool,
    pub recording: Option<Recording>,
    /// When its gateway will stop, once that is draining: seconds since the Unix epoch.
    pub ends: Option<i64>,
    /// When the operator's limit ends it, busy or not.
    pub deadline: Option<i64>,
    /// What happened to its pod, if that explains its end.
    pub cause: Option<String>,
    /// What is left in the pod, once it has failed and the gateway has done what it could.
    pub remains: Option<Remains>,
    pub link: Option<Link>,
    /// Whether it would have started by now, but for the lack of a reason.
    pub awaits_reason: bool,
    pub naming: bool,
    /// A paste that waits for the user's consent.
    pub paste: Option<Rc<String>>,
    pub finding: bool,
    pub sharing: bool,
}

impl Pane {
    pub(crate) fn new(id: PaneId, account: AccountId, spec: Spec) -> Self {
        Self {
            id,
            account,
            phase: spec.exit.as_ref().map_or(Phase::Connecting, Phase::after),
            spec,
            is_resumable: false,
            is_unlinked: false,
            obstacle: None,
            may_be_durable: false,
            has_output: false,
            got_401: false,
            skipped: 0,
            held_input: 0,
            share: None,
            guests: Vec::new(),
            overseers: Vec::new(),
            keyboard: Keyboard::default(),
            typed_in_vain: false,
            wants_keyboard: false,
            owner: None,
            owner_away: false,
            recording: None,
            ends: None,
            deadline: None,
            cause: None,
            remains: None,
            link: None,
            awaits_reason: false,
            naming: false,
            paste: None,
            finding: false,
            sharing: false,
        }
    }

    /// Whether its target is a container of its user's, for the tools to work on. A node shell's is
    /// only its helper pod, and a copy's is the original until the copy runs.
    pub fn has_tools(&self) -> bool {
        !self.is_guest() && self.spec.program.node.is_none() && !self.awaits_copy()
    }

    pub(crate) fn awaits_copy(&self) -> bool {
        self.spec.program.copy.is_some() && self.spec.session.is_none()
    }

    /// Whether it is in a copy of a pod, which another shell holds.
    pub fn joins_a_copy(&self) -> bool {
        self.spec.program.copy.is_none() && self.spec.target.pod.starts_with(COPY_STEM)
    }

    pub fn is_guest(&self) -> bool {
        self.spec.watch.is_some()
    }

    /// Whether its process is starting or running.
    pub fn is_running(&self) -> bool {
        matches!(self.phase, Phase::Connecting | Phase::Live)
    }

    pub fn takes_input(&self) -> bool {
        self.is_running() && self.has_keyboard() && !self.is_offering() && !self.awaits_reason
    }

    /// Whether it has a live session to name, share or detach.
    pub fn owns_session(&self) -> bool {
        self.phase == Phase::Live && !self.is_guest() && self.is_resumable
    }

    pub fn is_taken_over(&self) -> bool {
        self.phase == Phase::TakenOver
    }

    /// Whether its link waits for the list of shells.
    pub(crate) fn is_looking(&self) -> bool {
        self.link.as_ref().is_some_and(|link| !link.is_offering)
    }

    pub fn is_offering(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.is_offering)
    }

    /// Whether it has lost a process that is still in the pod.
    pub fn is_cut_off(&self) -> bool {
        (self.remains.as_ref()).is_some_and(|it| !matches!(it, Remains::Unknown | Remains::Gone))
    }

    /// Whether output would change how it stands. Only then need `update` hear of any.
    pub fn awaits_output(&self) -> bool {
        !self.has_output || self.phase == Phase::Connecting
    }

    /// Whether a reload can take it up again. The gateway keeps a finished session's screen.
    pub(crate) fn outlives_reload(&self) -> bool {
        match self.is_guest() {
            true => self.is_running(),
            false => self.spec.session.is_some() && self.phase != Phase::TakenOver,
        }
    }

    /// What to do with `text`, given whether the program asked for bracketed pastes.
    pub fn judge_paste(&self, text: &str, bracketed: bool) -> PasteVerdict {
        // A control character can end a bracketed paste early.
        let runs_at_once = |c: char| match c {
            '\r' | '\n' => !bracketed,
            '\t' => false,
            _ => c.is_control(),
        };
        if text.len() > MAX_PASTE {
            PasteVerdict::TooLong
        } else if !self.takes_input() {
            PasteVerdict::Ignore
        } else if text.chars().any(runs_at_once) {
            PasteVerdict::Ask
        } else {
            PasteVerdict::Send
        }
    }
}

#[cfg(test)]
mod tests {
    use super::PasteVerdict::{Ask, Ignore, Send, TooLong};
    use super::*;

    #[test]
    fn only_a_paste_that_could_run_is_asked_about() {
        let mut pane = Pane::new(1, AccountId(1), Spec::default());
        assert_eq!(pane.judge_paste("ls\t-l", false), Send);
        assert_eq!(pane.judge_paste("ls\n", false), Ask);
        assert_eq!(pane.judge_paste("ls\npwd\n", true), Send);
        assert_eq!(pane.judge_paste("ls\x1b[201~\n", true), Ask);
        assert_eq!(pane.judge_paste(&"a".repeat(MAX_PASTE + 1), true), TooLong);
        pane.phase = Phase::Exited(None);
        assert_eq!(pane.judge_paste("ls\n", false), Ignore);
    }
}
