//! Running one harmless command in the container.

use std::time::Duration;

use porthole_cluster::Api;
use porthole_protocol::channel::{Outcome, V4, V5};
use porthole_protocol::failure::Failure;
use porthole_protocol::launch::is_missing_program;
use porthole_protocol::target::Target;
use tokio::time::timeout;

/// How long the command may take. The API server gives up on a node after 30 s.
const WAIT: Duration = Duration::from_secs(45);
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
pub async fn run(api: Api<'_>, target: &Target) -> Result<String, Failure> {
    let mut first_error = None;
    for (shell, flag) in SHELLS {
        let command = [shell.to_owned(), flag.to_owned(), format!("echo {MARK}")];
        let path = target.exec_path(&command, false);
        let exec = api.exec_offering(&path, &[V5, V4]).await?;
        let (output, outcome) =
            timeout(WAIT, exec.finish())
                .await
                .map_err(|_| Failure::Stream {
                    message: format!("the command did not end within {} seconds", WAIT.as_secs()),
                })??;
        let output = String::from_utf8_lossy(&output);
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
