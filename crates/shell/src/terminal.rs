//! Looking into a terminal and hanging it up, from a second exec. Runtimes leave
//! its processes running when its socket closes, and tell nothing of them.

use std::time::Duration;

use porthole_protocol::session::Work;

const FIND: &str = embed!("terminal-find.sh");
const CHECK: &str = embed!("terminal-check.sh");
const END: &str = embed!("terminal-end.sh");
const STAND_BY: &str = embed!("terminal-stand-by.sh");

/// What to do about a terminal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Say what runs in it.
    Check,
    /// Hang it up if it is idle, and else say what runs.
    EndIfIdle,
    /// Hang it up.
    End,
}

/// The answer to an [`Order`]. The command's exit status proves nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Report {
    /// The command of [`stand_by`] takes orders.
    Ready,
    /// It has no processes.
    Gone,
    /// It was left alone.
    Found(Work),
    /// It was hung up, and this command line outlived that.
    Left(String),
    /// The container has no /proc to find the processes in.
    Blind,
}

impl Order {
    /// The line that gives it to the command of [`stand_by`].
    pub fn line(self) -> &'static str {
        match self {
            Self::Check => "check\n",
            Self::EndIfIdle => "end_idle\n",
            Self::End => "end\n",
        }
    }

    /// The command that carries it out on the terminal that was launched with
    /// `mark`. Run it in the same container, with no terminal.
    pub fn command(self, shell: &str, mark: &str) -> Vec<String> {
        let parts: &[_] = match self {
            Self::Check => &[FIND, CHECK, self.line()],
            Self::EndIfIdle => &[FIND, CHECK, END, self.line()],
            Self::End => &[FIND, END, self.line()],
        };
        command(shell, parts, mark)
    }

    /// The same for whichever order's word is added to it.
    pub(crate) fn any(shell: &str, mark: &str) -> Vec<String> {
        command(shell, &[FIND, CHECK, END, "$2"], mark)
    }
}

/// A command that takes orders on stdin until an empty line. If stdin ends
/// instead, it hangs the terminal up once that has sat idle for `grace`.
pub fn stand_by(shell: &str, mark: &str, grace: Duration) -> Vec<String> {
    let mut argv = command(shell, &[FIND, CHECK, END, STAND_BY], mark);
    argv.push(grace.as_secs().to_string());
    argv
}

fn command(shell: &str, parts: &[&str], mark: &str) -> Vec<String> {
    let argv = [shell, "-c", &parts.join("\n"), "porthole", &clean(mark)];
    argv.map(str::to_owned).into()
}

/// The part of a mark that is safe in a script.
pub(crate) fn clean(mark: &str) -> String {
    mark.chars().filter(char::is_ascii_alphanumeric).collect()
}

impl Report {
    /// The report in `output`, once a whole one has come.
    pub fn read(mark: &str, output: &[u8]) -> Option<Self> {
        let output = String::from_utf8_lossy(output);
        let (_, rest) = output.split_once(&format!("{}:", clean(mark)))?;
        let (word, line) = rest.split_once('\n')?.0.split_once(' ')?;
        let line = line.trim().replace(char::is_control, "\u{fffd}");
        Some(match word {
            "ready" => Self::Ready,
            "gone" => Self::Gone,
            "idle" => Self::Found(Work::Idle),
            "busy" if line.is_empty() => Self::Found(Work::Unknown),
            "busy" => Self::Found(Work::Running(line)),
            "left" => Self::Left(line),
            "blind" => Self::Blind,
            _ => return None,
        })
    }

    /// Why processes may remain after this report, if they may.
    pub fn remains(&self) -> Option<String> {
        Some(match self {
            Self::Gone => return None,
            Self::Left(line) => {
                format!("“{line}” is still running after the hang-up, as under nohup")
            }
            Self::Found(Work::Running(line)) => format!("“{line}” still runs"),
            Self::Blind => "the container has no /proc to find the processes in".into(),
            Self::Found(_) | Self::Ready => "the shell may still be running something".into(),
        })
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests;
