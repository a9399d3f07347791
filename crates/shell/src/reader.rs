//! Reading the output of a script's exec.

use porthole_protocol::channel::Outcome;
use porthole_protocol::failure::{Failure, MAX_BODY};
use porthole_protocol::launch::is_missing_program;
use porthole_protocol::operation::Stop;

use crate::marked::{HEAD, Marked, Piece};
use crate::shells::{SHELLS, named_shell};

/// What the prelude says first.
const START: &str = "start";

/// Turns the output of a [`Script`](crate::Script)'s exec into [`Piece`]s.
pub struct Reader {
    outputs: [Marked; 2],
    /// The start of the error output.
    errors: Vec<u8>,
    mark: String,
    /// How many of [`SHELLS`] do not exist, and the runtime's words about the first.
    missing: usize,
    first_error: Option<String>,
    /// The shell that the script has asked to be started again under.
    successor: Option<String>,
}

impl Reader {
    /// A reader of the script that was started with `mark`.
    pub fn new(mark: &str) -> Self {
        Self {
            outputs: [Marked::new(mark), Marked::new(mark)],
            errors: Vec::new(),
            mark: mark.to_owned(),
            missing: 0,
            first_error: None,
            successor: None,
        }
    }

    /// The shell to start the script with.
    pub fn shell(&self) -> &str {
        self.successor.as_deref().unwrap_or(SHELLS[self.missing])
    }

    /// Whether the script has yet to say that it runs. Until then, what comes may
    /// be a runtime's error, and an end is for [`Reader::try_again`].
    pub fn starting(&self) -> bool {
        let start = format!("\x01{}:{START}\n", self.mark);
        memchr::memmem::find(&self.outputs[0].head, start.as_bytes()).is_none()
            && self.outputs.iter().all(|it| it.head.len() < HEAD)
    }

    /// Moves on to the next shell after an exec that ended while [`Reader::starting`],
    /// or says why there is no use in that.
    pub fn try_again(&mut self, outcome: Option<Outcome>) -> Result<(), Stop> {
        let may_move_on = self.successor.is_none();
        match (named_shell(&self.outputs[0].head), self.cut_short(outcome)) {
            (Some(shell), _) if may_move_on => self.successor = Some(shell),
            (_, Stop::Failed(Failure::NotStarted { message, .. })) if may_move_on => {
                let message = self.first_error.get_or_insert(message).clone();
                if self.missing + 1 == SHELLS.len() {
                    let tried = SHELLS.map(str::to_owned).into();
                    return Err(Failure::NotStarted { tried, message }.into());
                }
                self.missing += 1;
            }
            (_, stop) => return Err(stop),
        }
        self.outputs = [Marked::new(&self.mark), Marked::new(&self.mark)];
        Ok(())
    }

    /// Takes output.
    pub fn stdout(&mut self, bytes: &[u8]) {
        self.outputs[0].feed(bytes);
    }

    /// Takes error output.
    pub fn stderr(&mut self, bytes: &[u8]) {
        self.outputs[1].feed(bytes);
    }

    /// The next piece, if it has come.
    pub fn next_piece(&mut self) -> Option<Piece> {
        while let Some(piece) = self.outputs[0].next() {
            if !matches!(&piece, Piece::Said(word) if word == START) {
                return Some(piece);
            }
        }
        if let Some(Piece::Out(bytes)) = self.outputs[1].next() {
            let room = MAX_BODY - self.errors.len();
            self.errors.extend(bytes.iter().take(room));
            return Some(Piece::Err(bytes));
        }
        self.outputs[1]
            .code
            .and(self.outputs[0].code)
            .map(Piece::End)
    }

    /// Why the script ended with `code`, in its own words if it had any.
    pub fn problem(&self, code: u8) -> Stop {
        Stop::Problem(match String::from_utf8_lossy(&self.errors).trim() {
            "" => format!("The container’s command exited with {code}."),
            words => words.to_owned(),
        })
    }

    /// Why the exec ended, with this `outcome`, before [`Piece::End`].
    pub fn cut_short(&self, outcome: Option<Outcome>) -> Stop {
        let lost = |message: &str| {
            let message = message.to_owned();
            Failure::Lost { message }.into()
        };
        let not_started = |message| {
            let tried = vec![self.shell().into()];
            Failure::NotStarted { tried, message }.into()
        };
        // Docker and CRI-O print the runtime's error and give an exit code.
        let printed = self
            .outputs
            .iter()
            .map(|it| String::from_utf8_lossy(&it.head));
        let printed: String = printed.collect();
        match outcome {
            Some(Outcome::Failed(message)) if is_missing_program(&message) => not_started(message),
            Some(Outcome::Failed(message)) => Failure::Stream { message }.into(),
            Some(Outcome::Exited(1..)) if is_missing_program(&printed) => not_started(printed),
            Some(Outcome::Exited(code @ 1..)) => lost(&format!(
                "the command was ended before it finished (exit code {code})"
            )),
            _ => lost(
                "the stream ended before the command did; the node or its runtime may have stopped",
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_has_ended_only_when_both_outputs_have() {
        let mut reader = Reader::new("ab");
        reader.stdout(b"\x01ab:end 1\n");
        assert_eq!(reader.next_piece(), None);
        reader.stderr(b"No.\n\x01ab:end 1\n");
        assert_eq!(reader.next_piece(), Some(Piece::Err("No.\n".into())));
        assert_eq!(reader.next_piece(), Some(Piece::End(1)));
        assert_eq!(reader.problem(1), Stop::Problem("No.".into()));
    }

    #[test]
    fn a_status_of_success_proves_no_end() {
        let mut reader = Reader::new("ab");
        assert_eq!(reader.next_piece(), None);
        assert!(matches!(
            reader.cut_short(Some(Outcome::Exited(0))),
            Stop::Failed(Failure::Lost { .. })
        ));
    }
}
