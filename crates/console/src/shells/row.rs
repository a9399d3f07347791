//! One shell, in words.

use porthole_protocol::launch::End;
use porthole_protocol::session::Work;

use super::Known;
use crate::account::AccountId;
use crate::pane::Dot;
use crate::words;

/// A line of the list of shells.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ShellRow {
    pub account: AccountId,
    pub id: String,
    pub name: Option<String>,
    /// Its namespace, pod and container.
    pub place: String,
    /// The command line that it runs, or ran.
    pub command: Option<String>,
    /// What else there is to say of its work or its end.
    pub note: String,
    pub dot: Dot,
    pub state: String,
    /// Since when, and until when.
    pub times: String,
    /// The labels of its two buttons.
    pub open: &'static str,
    pub end: &'static str,
    /// Whether a pane of this console shows it.
    pub is_here: bool,
}

impl ShellRow {
    /// `is_checked` is false while the gateway is still looking at what runs.
    pub(crate) fn new(
        account: AccountId,
        known: &Known,
        is_here: bool,
        is_checked: bool,
        now: i64,
    ) -> Self {
        let (info, target) = (&known.info, &known.info.target);
        let is_durable = info.keeper.is_some();
        let (dot, state, open) = match &info.end {
            _ if info.cut_off && is_durable => (Dot::Bad, "Cut off".into(), "Resume"),
            _ if info.cut_off => (Dot::Bad, "Cut off".into(), "View"),
            Some(End::Exited(code)) => (Dot::of_exit(*code), words::exited(*code), "View"),
            Some(_) => (Dot::Done, "Ended".into(), "View"),
            None if is_here => (Dot::Good, "Open here".into(), "Show"),
            None if info.detached.is_some() => (Dot::Waiting, "Detached".into(), "Resume"),
            None => (Dot::Good, "Open in another tab".into(), "Resume"),
        };
        let note = match (&info.end, &info.work) {
            (Some(End::Failed(why)), _) if !info.cut_off => {
                (info.cause.clone()).unwrap_or_else(|| words::sentence(&why.message()))
            }
            _ if !info.may_run() => info.cause.clone().unwrap_or_default(),
            (_, Work::Running(_)) if info.cut_off && !is_durable => {
                "Still runs, and will stall".into()
            }
            (_, Work::Running(_)) => String::new(),
            (_, Work::Idle) => "Idle".into(),
            (_, Work::Unknown) if is_checked => "Cannot tell what runs in it".into(),
            (_, Work::Unknown) => "Checking…".into(),
        };
        let left = |seconds: u32| words::span(known.at + i64::from(seconds) - now);
        let deadline = match (info.detached, info.ends_seconds) {
            (Some(kept), _) if !info.may_run() => format!(" · kept for {}", left(kept)),
            (Some(grace), limit)
                if info.work == Work::Idle
                    && !info.cut_off
                    && limit.is_none_or(|it| grace < it) =>
            {
                format!(" · hung up in {}", left(grace))
            }
            (_, Some(limit)) => format!(" · ends in {}", left(limit)),
            _ => String::new(),
        };
        Self {
            account,
            id: info.id.clone().unwrap_or_default(),
            name: info.name.clone(),
            place: match (&info.program.node, &target.container) {
                (Some(node), _) => format!("node {node}"),
                (None, Some(it)) => format!("{}/{}/{it}", target.namespace, target.pod),
                (None, None) => format!("{}/{}", target.namespace, target.pod),
            },
            command: match &info.work {
                Work::Running(line) if info.may_run() => Some(line.clone()),
                _ => words::program(&info.program).filter(|_| info.program.node.is_none()),
            }
            .map(|line| porthole_diagnosis::printable(&line)),
            note,
            dot,
            state,
            times: format!(
                "{}opened {} ago{deadline}",
                if is_durable { "durable · " } else { "" },
                words::span(now - known.opened())
            ),
            open,
            end: if info.may_run() { "End" } else { "Dismiss" },
            is_here,
        }
    }
}
