//! Copying a keeper into a container.

use bytes::Bytes;
use porthole_protocol::channel::MAX_INPUT;
use porthole_protocol::failure::Failure;
use porthole_protocol::operation::Stop;
use porthole_shell::files::Checksum;
use porthole_shell::{Piece, keeper};

use super::super::processes::Processes;
use super::no_keeper;
use crate::operations::script::RunningScript;

/// A keeper that has yet to start. If it has not when this is dropped, it is removed.
pub struct Installed {
    pub folder: String,
    /// The path of the container's best shell.
    pub shell: String,
    _script: RunningScript,
}

/// The keeper for the processor that `uname -m` calls `machine`.
fn program_for(machine: &str) -> Option<&'static [u8]> {
    Some(match machine {
        "x86_64" => include_bytes!(concat!(env!("PORTHOLE_KEEPERS"), "/x86_64")),
        "aarch64" | "arm64" => include_bytes!(concat!(env!("PORTHOLE_KEEPERS"), "/aarch64")),
        _ => return None,
    })
}

/// Puts a keeper in the container of `processes`, and checks it.
pub async fn install(processes: &Processes<'_>) -> Result<Installed, Failure> {
    copy(processes).await.map_err(|stop| match stop {
        Stop::Failed(Failure::NotStarted { .. }) => {
            no_keeper("the container has no sh, as with Windows or an image without tools")
        }
        Stop::Failed(failure) => failure,
        Stop::Problem(words) => no_keeper(words.trim_end_matches('.')),
        Stop::Exists => no_keeper("its folder exists"),
    })
}

async fn copy(processes: &Processes<'_>) -> Result<Installed, Stop> {
    let request = &processes.shell.request;
    let script = keeper::install(&request.program, &request.mark)?;
    let mut script = RunningScript::start(processes.grant, &request.target, &script).await?;
    let about = hear(&mut script).await?;
    let (machine, tool) = about.split_once(' ').unwrap_or((&about, ""));
    let program = program_for(machine).ok_or_else(|| {
        Stop::Problem(format!(
            "there is a keeper for amd64 and for arm64, and this processor is {machine:?}"
        ))
    })?;
    let (input, mut sum) = (script.input(), Checksum::of_tool(tool.trim()));
    sum.update(program);
    let size = Bytes::from(format!("{}\n", program.len()));
    for piece in std::iter::once(size).chain(program.chunks(MAX_INPUT).map(Bytes::from_static)) {
        input.send(piece).await.ok();
    }
    (sum.confirm(&hear(&mut script).await?))
        .map_err(|_| Stop::Problem("the keeper was damaged on its way".into()))?;
    let (folder, shell) = (hear(&mut script).await?, hear(&mut script).await?);
    if !keeper::is_folder(&folder, &request.mark) {
        return Err(unexpected());
    }
    Ok(Installed {
        folder,
        shell,
        _script: script,
    })
}

async fn hear(script: &mut RunningScript) -> Result<String, Stop> {
    match script.next_or_fail().await? {
        Some(Piece::Said(words)) => Ok(words),
        _ => Err(unexpected()),
    }
}

fn unexpected() -> Stop {
    Stop::Problem("the container’s shell gave an unexpected answer".into())
}
