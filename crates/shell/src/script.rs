//! A shell script in a container that proves its own end.
//!
//! An exec's status cannot be trusted: v5 reports a lost node as success, and a
//! runtime may report the exit before the last output is through. So a script
//! prints a random mark after all else, on both outputs, and then stays until
//! the gateway answers on stdin. If stdin ends instead, the gateway has gone,
//! and the script ends what it started.

use porthole_protocol::operation::Stop;

use crate::shells::{FIND_PROGRAMS, HAND_OVER};

const PRELUDE: &str = embed!("prelude.sh");
const WATCH: &str = embed!("watch.sh");
const END: &str = embed!("end.sh");

/// How a script is run.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Mode {
    /// It is stopped when stdin ends.
    Watched,
    /// The same, and no command line holds it or its one argument.
    Unlisted,
    /// It reads stdin, and must itself give up when that ends.
    ReadsStdin,
}

/// A script with its arguments. Run [`Script::argv`] with stdin and no
/// terminal, and give what comes to a [`Reader`](crate::Reader).
#[derive(Debug, Clone)]
pub struct Script {
    body: String,
    arguments: Vec<String>,
    mode: Mode,
}

impl Script {
    /// `body`, whose `$1` and on are `arguments`.
    pub(crate) fn new(body: &str, arguments: &[&str], mode: Mode) -> Result<Self, Stop> {
        if arguments.iter().any(|argument| argument.contains('\0')) {
            let words = "A path or command cannot hold a NUL character.";
            return Err(Stop::Problem(words.into()));
        }
        Ok(Self {
            body: body.to_owned(),
            arguments: arguments.iter().map(|&it| it.to_owned()).collect(),
            mode,
        })
    }

    /// Runs a command line as a person types it, where `pgrep -f` does not find it.
    pub fn command(line: &str) -> Result<Self, Stop> {
        Self::new(embed!("run.sh"), &[line], Mode::Unlisted)
    }

    /// The command to exec, under the [`shell`](crate::Reader::shell) whose turn
    /// it is. `mark` must be random, and new for each run.
    pub fn argv(&self, shell: &str, mark: &str) -> Vec<String> {
        let work = format!("(guard; {}\n); {END}", self.body);
        let whole = match self.mode {
            Mode::Watched | Mode::Unlisted => format!("{PRELUDE}\n{WATCH}\n{work}; wait; exit"),
            Mode::ReadsStdin => format!("{PRELUDE}\n{work}; cat >/dev/null"),
        };
        let (text, zeroth) = match self.mode {
            Mode::Unlisted => ([HAND_OVER, embed!("unlist.sh")].join("\n"), whole.as_str()),
            Mode::Watched | Mode::ReadsStdin => (whole.clone(), "sh"),
        };
        let text = format!("{FIND_PROGRAMS}\n{text}");
        let start = [shell, "-c", &text, zeroth, mark].map(str::to_owned);
        [&start[..], &self.arguments].concat()
    }
}
