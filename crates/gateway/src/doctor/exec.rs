//! Running one harmless command in the container.

use futures_util::StreamExt;
use porthole_protocol::channel::{Incoming, Outcome};
use porthole_protocol::failure::{Failure, MAX_BODY};
use porthole_protocol::launch::is_missing_program;
use porthole_protocol::target::Target;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;

use super::link::{Link, Proof, WAIT};
use crate::socket::Socket;

/// What the command prints. Only that proves that it ran: under v5, a node
/// that dies is reported as a success.
const MARK: &str = "porthole-doctor";

/// The shells to try, each with the flag that takes a command.
const SHELLS: [(&str, &str); 4] = [
    ("sh", "-c"),
    ("/bin/sh", "-c"),
    ("bash", "-c"),
    ("cmd.exe", "/c"),
];

/// Has the first shell that exists print a word, and says which it was.
pub async fn run(link: &Link, target: &Target, proof: Proof) -> Result<String, Failure> {
    let mut first_error = None;
    for (shell, flag) in SHELLS {
        let command = [shell.to_owned(), flag.to_owned(), format!("echo {MARK}")];
        let socket = link
            .open_socket(&target.exec_path(&command, false), proof)
            .await?;
        let (output, outcome) =
            timeout(WAIT, drain(socket))
                .await
                .map_err(|_| Failure::Stream {
                    message: format!("the command did not end within {} seconds", WAIT.as_secs()),
                })?;
        let error = match outcome {
            Some(Outcome::Exited(0)) if output.contains(MARK) => return Ok(format!("ran {shell}")),
            None | Some(Outcome::Exited(0)) => {
                let message = "the stream ended before the command did".to_owned();
                return Err(Failure::Lost { message });
            }
            // Docker and CRI-O print the runtime's error and give an exit code.
            Some(Outcome::Exited(code)) => format!("{shell} exited with code {code}: {output}"),
            Some(Outcome::Failed(message)) => message,
        };
        if !is_missing_program(&error) {
            return Err(Failure::Stream { message: error });
        }
        first_error.get_or_insert(error);
    }
    Err(Failure::NotStarted {
        tried: SHELLS.map(|(shell, _)| shell.to_owned()).into(),
        message: first_error.unwrap_or_default(),
    })
}

/// The start of what a command prints, and how it ended.
async fn drain(mut socket: Socket) -> (String, Option<Outcome>) {
    let (mut output, mut status) = (Vec::new(), Vec::new());
    let mut outcome = None;
    while outcome.is_none()
        && let Some(Ok(message)) = socket.next().await
    {
        let Message::Binary(message) = message else {
            continue;
        };
        let (kept, bytes) = match Incoming::parse(&message) {
            Incoming::Stdout(bytes) | Incoming::Stderr(bytes) => (&mut output, bytes),
            Incoming::Status(bytes) => (&mut status, bytes),
            Incoming::Nothing => continue,
        };
        kept.extend(bytes.iter().take(MAX_BODY - kept.len()));
        outcome = Outcome::parse(&status);
    }
    (String::from_utf8_lossy(&output).into_owned(), outcome)
}
