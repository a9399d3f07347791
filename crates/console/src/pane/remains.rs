//! What a pane says of a process that it has lost.

use porthole_protocol::session::Work;

use super::Choice;
use crate::words::sentence;

const STALL: &str = "will stall once its output has nowhere to go, after 120 to 170 KB";

/// What is left in the pod.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Remains {
    /// Nothing that the page has heard of.
    Unknown,
    /// The gateway left it running, with these words.
    Reported(String),
    /// The list has it as cut off.
    CutOff(Work),
    /// The list has it as running, since its replica answers again.
    Resumable,
    /// The user has asked to end it.
    Ending,
    /// It was cut off, and is no longer listed.
    Gone,
}

impl Remains {
    /// What to say after why the link is gone, and what to offer besides the usual.
    pub(super) fn prompt(&self, is_durable: bool) -> Option<(String, &'static [Choice])> {
        let end: &[_] = &[Choice::EndRemains];
        let (words, choice) = match self {
            Self::Unknown => return None,
            Self::Reported(_) | Self::CutOff(_) if is_durable => (
                "It is durable, and runs on.".into(),
                &[Choice::Resume, Choice::EndRemains][..],
            ),
            Self::Reported(words) => (sentence(words), end),
            Self::CutOff(Work::Running(line)) => {
                (format!("“{line}” still runs, and {STALL}."), end)
            }
            Self::CutOff(Work::Unknown) => (format!("A job in it runs on, and {STALL}."), end),
            Self::CutOff(Work::Idle) => ("The shell is still in the pod, and idle.".into(), end),
            Self::Resumable => ("The shell still runs.".into(), &[Choice::Resume][..]),
            Self::Ending => (
                "It is ended as soon as a gateway reaches it…".into(),
                &[][..],
            ),
            Self::Gone => ("The shell has since ended.".into(), &[][..]),
        };
        Some((porthole_diagnosis::printable(&words), choice))
    }
}
