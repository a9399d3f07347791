//! What a pane says of itself, and what it asks.

use porthole_diagnosis::{Code, Diagnosis};
use porthole_protocol::session::Work;

use super::{Pane, Phase, Remains};
use crate::account::SocketStatus;
use crate::words;

/// The colour of a status dot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dot {
    Good,
    Waiting,
    Done,
    Bad,
}

impl Dot {
    pub(crate) fn of_exit(code: i64) -> Self {
        if code == 0 { Self::Done } else { Self::Bad }
    }
}

/// How a pane stands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Status {
    pub dot: Dot,
    pub words: String,
    /// The state that an element tells its page.
    pub name: &'static str,
}

/// An answer to a [`Prompt`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Details,
    NewShell,
    DurableShell,
    OrdinaryShell,
    AttachAgain,
    RunAgain,
    Close,
    TakeBack,
    Resume,
    EndRemains,
    SendHeldInput,
    DiscardHeldInput,
    AskForKeyboard,
    StopAsking,
    /// To the guest with this number.
    GiveKeyboard(u64),
    KeepKeyboard,
    TakeKeyboard,
    ReturnKeyboard,
}

/// The line under a terminal, when there is something to say or decide.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Prompt {
    pub words: String,
    pub choices: Vec<Choice>,
}

impl Pane {
    /// `socket` is the one that carries its session, if it has one.
    pub(crate) fn status(&self, socket: Option<&SocketStatus>) -> Status {
        use Dot::{Bad, Done, Good, Waiting};
        let (dot, words, name) = match (&self.phase, socket) {
            (Phase::Exited(Some(code)), _) => {
                return Status {
                    dot: Dot::of_exit(*code),
                    words: words::exited(*code),
                    name: "exited",
                };
            }
            (Phase::Exited(None), _) => (Done, "Ended", "exited"),
            _ if self.is_offering() || self.awaits_reason => (Waiting, "Not started", "connecting"),
            _ if self.is_cut_off() => (Bad, "Cut off", "failed"),
            (Phase::Unseen, _) => (Done, "Result not known", "exited"),
            (Phase::Failed(_), _) if self.has_output => (Bad, "Disconnected", "failed"),
            (Phase::Failed(_), _) => (Bad, "Failed", "failed"),
            (Phase::TakenOver, _) => (Done, "Open elsewhere", "taken-over"),
            (_, Some(socket)) if socket.locked_until.is_some() => (Bad, "Locked", "locked"),
            (Phase::Connecting, _) => (Waiting, "Connecting…", "connecting"),
            (_, Some(socket)) if !socket.up => (Waiting, "Reconnecting…", "reconnecting"),
            _ if self.is_unlinked => (Waiting, "Reconnecting…", "reconnecting"),
            _ if self.owner_away && self.is_guest() => (Waiting, "The owner is away", "connected"),
            // The dot shows on a hidden tab too.
            _ if self.ends.is_some() => (Waiting, "Connected", "connected"),
            _ => (Good, "Connected", "connected"),
        };
        Status {
            dot,
            words: words.into(),
            name,
        }
    }

    pub(crate) fn prompt(
        &self,
        socket: Option<&SocketStatus>,
        is_bare: bool,
        now: i64,
    ) -> Option<Prompt> {
        let ended = |words: &str| {
            let mut words = match &self.cause {
                Some(cause) => format!("{cause} {words}"),
                None => words.to_owned(),
            };
            if self.spec.program.copy.is_some() && !self.is_guest() {
                words += match self.is_cut_off() {
                    true => " Ending it deletes the copy.",
                    false => " The copy goes with it, and a new shell gets a new one.",
                };
            }
            (words, self.choices_at_the_end(is_bare))
        };
        let is_durable = self.spec.keeper.is_some();
        if let Some((words, first)) = self.remains.as_ref().and_then(|it| it.prompt(is_durable)) {
            let why = match &self.phase {
                Phase::Failed(Some(it)) if !is_only_a_lost_link(it.code) => reason(it),
                _ => "The connection to this shell was lost.".into(),
            };
            let (mut words, rest) = ended(&format!("{why} {words}"));
            let mut choices = [first, &rest].concat();
            let was_busy = matches!(
                self.remains,
                Some(Remains::Reported(_) | Remains::CutOff(Work::Running(_) | Work::Unknown))
            );
            let could_be_durable = self.may_be_durable && self.spec.program.is_exec();
            if was_busy && could_be_durable && !is_durable && !is_bare {
                words = format!(
                    "{words} Next time, take a durable shell: {}",
                    words::DURABLE
                );
                choices.insert(choices.len() - 1, Choice::DurableShell);
            }
            return Some(Prompt { words, choices });
        }
        let locked_until = socket.and_then(|socket| socket.locked_until);
        let refusal = socket.and_then(|socket| socket.refusal.as_ref());
        let (words, choices) = match (&self.phase, refusal) {
            (Phase::Exited(Some(code)), _) => {
                ended(&format!("The process exited with code {code}."))
            }
            (Phase::Exited(None), _) if self.spec.program.attach.is_some() => {
                ended("The attach has ended. Kubernetes gives no exit code for one.")
            }
            (Phase::Exited(None), _) => ended(
                "The process ended. The cluster reports success, but would say the same of a lost node.",
            ),
            (Phase::Unseen, _) => {
                ended("This command was started earlier. Whether it has finished is not known.")
            }
            (Phase::Failed(None), _) => ended("The connection ended. Finding out why…"),
            (Phase::Failed(Some(it)), _) if it.code == Code::NoKeeper && !is_durable => {
                (reason(it), vec![Choice::OrdinaryShell, Choice::Close])
            }
            (Phase::Failed(Some(diagnosis)), _) => ended(&reason(diagnosis)),
            (Phase::TakenOver, _) => (
                "Another browser tab has taken this shell.".into(),
                vec![Choice::TakeBack],
            ),
            _ if !self.is_guest() && locked_until.is_some_and(|until| until <= now) => (
                "If this shell was idle, it has been hung up. A job runs on, and a new token brings it back.".into(),
                Vec::new(),
            ),
            (_, Some(refusal)) => (
                format!("The shell cannot be resumed yet: {}", refusal.message()),
                Vec::new(),
            ),
            _ if let Some(why) = &self.obstacle => (
                format!("This durable shell cannot be reached, and Porthole keeps trying: {why}"),
                Vec::new(),
            ),
            _ if self.held_input > 0 => return Some(self.held_input_prompt()),
            _ => {
                let Some(ends) = self.ends else {
                    return self.company_prompt();
                };
                let Prompt { words, choices } = self.company_prompt().unwrap_or_default();
                let warning = format!(
                    "The gateway that holds this shell is stopping. In {} it hangs up an idle shell, and leaves a job running but cut off. {words}",
                    words::span(ends - now)
                );
                (warning.trim_end().into(), choices)
            }
        };
        Some(Prompt { words, choices })
    }

    fn held_input_prompt(&self) -> Prompt {
        let count = words::count(self.held_input, "byte");
        let mut words = format!("What you typed while disconnected has not been sent ({count}).");
        if self.is_guest() {
            words += " Discarding it gives the keyboard back.";
        }
        if let Some(company) = self.company_prompt() {
            words = format!("{} {words}", company.words);
        }
        let send = self.has_keyboard().then_some(Choice::SendHeldInput);
        let choices = send.into_iter().chain([Choice::DiscardHeldInput]).collect();
        Prompt { words, choices }
    }

    fn choices_at_the_end(&self, is_bare: bool) -> Vec<Choice> {
        let (program, owns) = (&self.spec.program, !self.is_guest());
        let offers = [
            (
                Choice::Details,
                matches!(self.phase, Phase::Failed(Some(_))),
            ),
            // An element's page chose the command, and may not want to offer a shell.
            (
                Choice::NewShell,
                owns && (!is_bare || program.command.is_none()),
            ),
            (Choice::AttachAgain, owns && program.attach.is_some()),
            (Choice::RunAgain, owns && program.command.is_some()),
            (Choice::Close, true),
        ];
        let offered = offers.into_iter().filter(|(_, applies)| *applies);
        offered.map(|(choice, _)| choice).collect()
    }
}

/// Whether a diagnosis says no more than that, or guesses at what the list of shells knows.
fn is_only_a_lost_link(code: Code) -> bool {
    use Code::{ConnectionLost, CutOff, ReplicaLost, UnknownSession};
    matches!(code, ConnectionLost | CutOff | ReplicaLost | UnknownSession)
}

/// Why a shell is over, in one sentence.
fn reason(diagnosis: &Diagnosis) -> String {
    match diagnosis.code {
        Code::GatewayStopping => "The gateway was told to stop.".into(),
        _ => diagnosis.summary.clone(),
    }
}
