//! The page's requests for logs, files and commands, many on one socket.
//!
//! The page numbers its operations. Each text message is a JSON pair of that
//! number and a [`Request`] or an [`Event`]. A binary message is the number,
//! as four big-endian bytes, and a piece of an upload. The page and the gateway
//! ship together, so this protocol is not for other clients.

use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::target::Target;

/// The socket's route. With `/` and an [`Event::Key`] after it, it leads to the replica of that key.
pub const PATH: &str = "/api/operations";
/// Where a ticket is redeemed, less the ticket.
pub const DOWNLOADS: &str = "/api/downloads/";
/// Its subprotocol.
pub const SUBPROTOCOL: &str = "v1.operations.porthole";
/// How many events of one operation may await their [`Request::More`], and how
/// many pieces of an upload their [`Event::Progress`].
pub const WINDOW: usize = 8;
/// The most bytes in a piece of an upload.
pub const PIECE: usize = 256 * 1024;
/// How often the gateway sends an empty binary message, since a page cannot see pings.
pub const HEARTBEAT_SECONDS: u32 = 5;
/// How many seconds a transfer waits for a link that was cut.
pub const RESUME_SECONDS: u32 = 300;
/// The most bytes in a file that is read as text. All its pieces fit in one [`WINDOW`].
pub const MAX_TEXT: usize = 1 << 20;
/// The most pods that one command runs on.
pub const MAX_PODS: usize = 500;

/// Stands for every container of a pod, in the target of logs.
pub const ALL_CONTAINERS: &str = "*";

/// What the page sends.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Request {
    /// Starts an operation.
    Start(Target, Operation),
    /// Gives the reason for the operations that start from now on.
    Reason(String),
    /// One event has been dealt with. For no operation, it is a sign of life.
    More,
    /// Stops an operation.
    Cancel,
    /// Stops a command in all its pods, and has each report what it had printed.
    Interrupt,
}

/// Something to do with a [`Target`]. Without a container, that means the
/// pod's default one. For logs, a label selector or a workload may stand for the pod.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    /// Sends logs as [`Event::Lines`].
    Logs(LogOptions),
    /// Downloads logs.
    SaveLogs(LogOptions),
    /// Lists a folder. An empty path is the container's working directory.
    List(String),
    /// Finds the working directories of the container's terminals.
    Directories,
    /// The same, of only the terminal with this mark.
    DirectoryOf(String),
    /// Sends a file as [`Event::Text`].
    Read(String),
    /// Replaces a file that was read, with the pieces that follow at once. If it is no longer
    /// that version, it is sent as it is now, and the end is [`Stop::Exists`].
    Save {
        /// Where.
        path: String,
        /// How many bytes will be sent.
        size: u64,
        /// That of the [`Event::Text`] which it replaces.
        version: String,
    },
    /// Changes one entry of a folder.
    Change {
        /// The folder's path.
        folder: String,
        /// The entry's name.
        name: String,
        /// What becomes of it.
        change: Change,
    },
    /// Downloads a file, or a folder as a tar archive.
    Download(String),
    /// Writes a file.
    Upload {
        /// Where.
        path: String,
        /// How many bytes will be sent.
        size: u64,
        /// Whether it may replace a file.
        overwrite: bool,
        /// Whether to make the folders of its path that are missing.
        #[serde(default)]
        make_folders: bool,
    },
    /// Goes on with the transfer of this [`Event::Key`], whose socket was lost.
    Resume(String),
    /// Fails if the caller may not run commands in the pod. Nothing runs.
    MayRun,
    /// Runs a command line in pods of the target's namespace.
    Run {
        /// Their names.
        pods: Vec<String>,
        /// What `sh` is given.
        command: String,
        /// How long it may take in each.
        seconds: u32,
    },
}

impl Operation {
    /// Whether it starts a process in a pod.
    pub fn enters_a_pod(&self) -> bool {
        !matches!(
            self,
            Self::Logs(_) | Self::SaveLogs(_) | Self::Resume(_) | Self::MayRun
        )
    }
}

/// What can be done to an entry of a folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    /// Makes it, as an empty folder.
    MakeFolder,
    /// Gives it this name, unless that is taken.
    Rename(String),
    /// Deletes it, with all that is in it.
    Delete,
}

/// Whether `name` stands for one entry of a folder, and for nothing outside that.
pub fn is_entry_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains('/')
}

/// Which part of a log is wanted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogOptions {
    /// Whether to wait for new lines.
    pub follow: bool,
    /// Whether it is the log from before the last restart.
    pub previous: bool,
    /// Only lines of this many last seconds.
    pub since: Option<u32>,
    /// Only lines from this second on, counted from the Unix epoch. It overrides `since`.
    pub from: Option<u64>,
    /// Only lines up to the end of this second. A download goes on to the end of the log.
    pub until: Option<u64>,
    /// Only this many last lines.
    pub tail: Option<u32>,
    /// For a download: each pod that the page shows, with the [`Line::time`] of its oldest line.
    #[serde(default)]
    pub shown: Vec<(String, u64)>,
    /// What the last [`Event::Lines`] gave, to go on from there.
    pub resume: String,
}

impl LogOptions {
    /// Whether new lines are waited for. A previous log gets none, nor does a range that ends.
    pub fn follows(&self) -> bool {
        self.follow && !self.previous && self.until.is_none()
    }
}

/// What the gateway sends.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Event {
    /// The names of the pod's containers, and the one in use.
    Containers(Vec<String>, String),
    /// Lines by their [`Line::order`], and the [`LogOptions::resume`] after them.
    Lines(Vec<Line>, String),
    /// A pod, and why its log is not being read, or else that it is again.
    Trouble(String, Option<Failure>),
    /// A folder's path and entries, and whether those are all.
    Listing(String, Vec<Entry>, bool),
    /// What was to be listed is a regular file.
    IsFile,
    /// The terminals' working directories. One that cannot be read is empty.
    Directories(Vec<String>),
    /// A file's text, and its version.
    Text(String, String),
    /// What resumes a transfer, for its own user.
    Key(String),
    /// The answer to [`Operation::Resume`]: how many bytes of an upload have come.
    Resumed(u64),
    /// The address of a download, under the base path. It works once, unless that download is cut.
    Ticket(String),
    /// The browser has stopped taking a download, and may yet resume it.
    Interrupted,
    /// How many bytes have been moved, and of how many if that is known.
    Progress(u64, Option<u64>),
    /// How many names the file in an upload's way has: 0 for a link that leads nowhere.
    Names(u64),
    /// A pod, and what the command did in it.
    Ran(String, Box<Ran>),
    /// The last event: a sentence about the success, or what stopped it.
    End(Result<String, Stop>),
}

/// Why an operation did not succeed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop {
    /// A hop failed, which a diagnosis can explain.
    Failed(Failure),
    /// Anything else, in words that say it all.
    Problem(String),
    /// An upload would replace a file, or a save another version than was read.
    Exists,
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// A line of a log, with no control character but tabs and newlines.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    /// Its pod, or among [`ALL_CONTAINERS`] `pod/container`. Whatever else names a log does so likewise.
    pub pod: String,
    /// When it was written, in milliseconds since the Unix epoch.
    pub time: u64,
    /// The same in microseconds, but never less than for the pod's line before.
    pub order: u64,
    /// Its text.
    pub text: String,
    /// The byte offsets at which the style changes, each with the new one.
    pub styles: Vec<(usize, u8)>,
    /// The text and styles as they were written, if those above were made readable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raw: Option<(String, Vec<(usize, u8)>)>,
    /// Whether the text is only the last state of a progress line.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub folded: bool,
    /// [`Line::OUTPUT`], [`Line::NOTE`] or [`Line::RESTART`].
    pub kind: u8,
}

impl Line {
    /// The container wrote it.
    pub const OUTPUT: u8 = 0;
    /// The gateway says something about the log.
    pub const NOTE: u8 = 1;
    /// The gateway says that the container restarted.
    pub const RESTART: u8 = 2;
    /// The bits of a style that hold its colour: 0 for none, else an ANSI
    /// colour from 1 for red to 6 for cyan, or 7 for grey.
    pub const COLOUR: u8 = 7;
    /// The bit of a style that makes it bold.
    pub const BOLD: u8 = 8;
}

/// Something in a folder. A symbolic link is described by what it leads to.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Its name.
    pub name: String,
    /// `d` for a folder, `f` for a regular file, `o` for anything else.
    pub kind: char,
    /// Whether it is a symbolic link.
    pub link: bool,
    /// Its size, and when it changed in seconds since the Unix epoch.
    pub details: Option<(u64, u64)>,
}

/// What a command did in one pod.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ran {
    /// Equal for pods whose whole output and end are equal.
    pub key: String,
    /// The start of its output.
    pub stdout: String,
    /// The start of its error output.
    pub stderr: String,
    /// Its exit code, or why it has none.
    pub end: Result<u8, Stop>,
}
