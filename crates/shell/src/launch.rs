//! Starting a shell or a command in a container whose programs are unknown.
//!
//! The first try is a small `sh` script that prepares the terminal, picks the
//! best shell and prints a mark before and after it. The marks are escape
//! sequences that terminals ignore. The first tells "there is no `sh`" from
//! `exit 127` on runtimes that report both as an exit code. The second tells
//! exit 0 from a node that died, which v5 reports in the same words.

use std::collections::VecDeque;

use porthole_protocol::channel::{Outcome, Size};
use porthole_protocol::failure::Failure;
use porthole_protocol::launch::{End, Program, is_missing_program};

use crate::shells::{FIND_PROGRAMS, HAND_OVER, SHELLS, named_shell};
use crate::terminal::clean;

/// How much output is kept to learn why a program did not start.
const HEAD: usize = 1024;

/// From a privileged pod that sees the node's processes, into the node's namespaces.
const ENTER_NODE: [&str; 9] = ["nsenter", "-t", "1", "-m", "-u", "-i", "-n", "-p", "--"];

#[derive(Debug)]
struct Attempt {
    argv: Vec<String>,
    scripted: bool,
}

/// The tries to start one program. Run [`Launch::argv`], pass its output to
/// [`Launch::observe`], and give its outcome to [`Launch::finish`].
#[derive(Debug)]
pub struct Launch {
    attempts: VecDeque<Attempt>,
    start_mark: Search,
    end_mark: Search,
    head: Vec<u8>,
    tried: Vec<String>,
    first_error: Option<String>,
    handed_over: bool,
}

impl Launch {
    /// Plans the tries. `mark` must be random; only its letters and digits count.
    pub fn new(program: &Program, size: Size, mark: &str) -> Self {
        let mark = clean(mark);
        let scripted = |shell: &str| Attempt {
            argv: scripted(shell, program, size, &mark, program.node.is_none()),
            scripted: true,
        };
        let plain = |argv: Vec<String>| Attempt {
            argv,
            scripted: false,
        };
        let mut attempts = VecDeque::new();
        if program.node.is_some() {
            let mut attempt = scripted("sh");
            attempt.argv.splice(..0, ENTER_NODE.map(str::to_owned));
            attempts.push_back(attempt);
        } else if program.attach.is_none() && !program.windows {
            attempts.extend(SHELLS.map(scripted));
        }
        match command_of(program) {
            _ if program.node.is_some() => {}
            // An attach has no command, and its one try is named for messages.
            _ if program.attach.is_some() => attempts.push_back(plain(vec!["attach".into()])),
            Some(line) => attempts.push_back(plain(words(line))),
            None => attempts
                .extend(["powershell.exe", "cmd.exe"].map(|shell| plain(vec![shell.into()]))),
        }
        Self {
            attempts,
            start_mark: Search::new(format!("\x1b]7717;start;{mark}\x07")),
            end_mark: Search::new(format!("\x1b]7717;end;{mark}\x07")),
            head: Vec::new(),
            tried: Vec::new(),
            first_error: None,
            handed_over: false,
        }
    }

    /// The command of the current try.
    pub fn argv(&self) -> &[String] {
        &self.attempts[0].argv
    }

    /// Whether the current try is known to be running.
    pub fn started(&self) -> bool {
        self.start_mark.found || (!self.attempts[0].scripted && !self.head.is_empty())
    }

    /// Whether the current try is a script that has yet to say that it runs.
    /// Input sent meanwhile is lost if it turns out not to exist.
    pub fn starting(&self) -> bool {
        self.attempts[0].scripted && !self.start_mark.found
    }

    /// The shell that the current try has found, to give [orders](crate::terminal::Order)
    /// with. Without one there is nothing to run them.
    pub fn shell(&self) -> Option<&str> {
        let attempt = Some(&self.attempts[0]).filter(|it| it.scripted)?;
        Some(match attempt.argv[0].as_str() {
            "nsenter" => "sh",
            shell => shell,
        })
    }

    /// The shell that the current try has asked to be started again under.
    pub fn successor(&self) -> Option<String> {
        named_shell(&self.head).filter(|_| self.starting() && !self.handed_over)
    }

    /// Takes note of the current try's output.
    pub fn observe(&mut self, output: &[u8]) {
        self.start_mark.feed(output);
        self.end_mark.feed(output);
        let room = HEAD - self.head.len();
        self.head
            .extend_from_slice(&output[..output.len().min(room)]);
    }

    /// Ends the current try. `None` means that it ran nothing, and
    /// that [`Launch::argv`] is now the next one. `v5` says whether the socket
    /// spoke v5, whose success proves nothing.
    pub fn finish(&mut self, outcome: Option<Outcome>, v5: bool) -> Option<End> {
        let lost = |message: &str| {
            Some(End::Failed(Failure::Lost {
                message: message.into(),
            }))
        };
        if let Some(shell) = self.successor() {
            let argv = &mut self.attempts[0].argv;
            (argv[0], argv[3]) = (shell.clone(), shell);
            self.handed_over = true;
            self.head.clear();
            return None;
        }
        let scripted = self.attempts[0].scripted;
        let head = String::from_utf8_lossy(&self.head).trim().to_owned();
        let error = match outcome {
            None => return lost("the stream ended without an exit status"),
            Some(Outcome::Exited(0)) if !v5 || self.end_mark.found => return Some(End::Exited(0)),
            Some(Outcome::Exited(0)) if scripted => {
                return lost(
                    "the stream ended before the process did; the node or its runtime may have stopped",
                );
            }
            Some(Outcome::Exited(0)) => return Some(End::Unconfirmed),
            // Docker and CRI-O print the runtime's error and give an exit code.
            Some(Outcome::Exited(_)) if !self.start_mark.found && is_missing_program(&head) => head,
            Some(Outcome::Exited(code)) => return Some(End::Exited(code)),
            Some(Outcome::Failed(message)) if self.started() => return lost(&message),
            Some(Outcome::Failed(message)) if is_missing_program(&message) => message,
            Some(Outcome::Failed(message)) => {
                return Some(End::Failed(Failure::Stream { message }));
            }
        };
        self.tried.push(self.argv()[0].clone());
        let message = self.first_error.get_or_insert(error).clone();
        if self.attempts.len() == 1 {
            let tried = self.tried.clone();
            return Some(End::Failed(Failure::NotStarted { tried, message }));
        }
        self.attempts.pop_front();
        self.head.clear();
        None
    }
}

fn command_of(program: &Program) -> Option<&str> {
    (program.command.as_deref()).filter(|line| !line.trim().is_empty())
}

/// The command that runs `program` by a script of `shell`'s.
pub(crate) fn scripted(
    shell: &str,
    program: &Program,
    size: Size,
    mark: &str,
    may_hand_over: bool,
) -> Vec<String> {
    let command = command_of(program);
    let script = script(size, mark, may_hand_over, command.is_none());
    let words = [shell, "-c", &script, shell].into_iter().chain(command);
    words.map(str::to_owned).collect()
}

/// The script of a first try, on one line, since `ps` shows it while the shell runs.
fn script(Size { cols, rows }: Size, mark: &str, may_hand_over: bool, prompts: bool) -> String {
    // A command needs the room in the address.
    let first_prompt = if prompts {
        embed!("first-prompt.sh")
    } else {
        ""
    };
    let parts: &[_] = match may_hand_over {
        true => &[FIND_PROGRAMS, HAND_OVER, embed!("start.sh")],
        false => &[FIND_PROGRAMS, embed!("start.sh")],
    };
    parts
        .join("\n")
        .replace("@FIRST_PROMPT@", first_prompt)
        .replace('\n', "; ")
        .replace("@ROWS@", &rows.to_string())
        .replace("@COLS@", &cols.to_string())
        .replace("@MARK@", mark)
}

/// Splits a command line at spaces outside quotes, for a container with no
/// shell to do it. Backslashes stay, since Windows paths are made of them.
fn words(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    for c in line.chars() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None, '"' | '\'') => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            (None, _) if c.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    words
}

/// A search for some bytes in a stream that may be cut anywhere.
#[derive(Debug)]
struct Search {
    needle: Vec<u8>,
    tail: Vec<u8>,
    found: bool,
}

impl Search {
    fn new(needle: String) -> Self {
        Self {
            needle: needle.into_bytes(),
            tail: Vec::new(),
            found: false,
        }
    }

    fn feed(&mut self, bytes: &[u8]) {
        if self.found {
            return;
        }
        let length = self.needle.len();
        self.tail
            .extend_from_slice(&bytes[..bytes.len().min(length)]);
        let holds = |haystack: &[u8]| memchr::memmem::find(haystack, &self.needle).is_some();
        self.found = holds(&self.tail) || holds(bytes);
        if bytes.len() > length {
            self.tail = bytes[bytes.len() - length..].to_vec();
        } else {
            self.tail.drain(..self.tail.len().saturating_sub(length));
        }
    }
}

#[cfg(all(test, unix))]
mod tests;
