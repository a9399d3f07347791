//! Downloads and uploads. Both stream, at the pace of the slower end.

use bytes::Bytes;
use porthole_protocol::operation::{Event, Stop};
use porthole_shell::Piece;
use porthole_shell::files::{self, Checksum};
use tokio::sync::mpsc;

use crate::audit::Activity;
use crate::operations::download::Download;
use crate::operations::script::{self, RunningScript};
use crate::operations::{Ended, Job, problem};

/// The next thing that `script` says.
async fn hear(script: &mut RunningScript) -> Result<String, Stop> {
    match script.next_or_fail().await? {
        Some(Piece::Said(words)) if words == "exists" => Err(Stop::Exists),
        Some(Piece::Said(words)) => Ok(words),
        _ => Err(problem("The container’s shell gave an unexpected answer.")),
    }
}

/// Sends the file or folder at `path` to the browser. Of a file that grows,
/// such as a log, that is as much as it held at the start.
pub async fn download(job: &Job, path: &str, activity: &mut Activity) -> Ended {
    let mut script = RunningScript::start(job, &job.target, &files::download(path)?).await?;
    let header = hear(&mut script).await?;
    let mut words = header.split(' ');
    let suffix = match words.next() {
        Some("folder") => ".tar",
        _ => "",
    };
    let size: Option<u64> = words.next().and_then(|size| size.parse().ok());
    let mut checksum = Checksum::of_tool(words.next().unwrap_or_default());
    let name = path.rsplit('/').find(|part| !part.is_empty());
    let name = format!("{}{suffix}", name.unwrap_or("root"));

    let mut download = Download::offer(job, name, size).await?;
    let mut printed = String::new();
    while let Some(piece) = script.next_or_fail().await? {
        match piece {
            Piece::Out(mut bytes) => {
                let room = size.map_or(u64::MAX, |size| size - download.sent);
                bytes.truncate(room.try_into().unwrap_or(usize::MAX));
                checksum.update(&bytes);
                download.write(bytes).await?;
                activity.set("bytes", download.sent);
            }
            Piece::Said(words) => printed = words,
            _ => {}
        }
    }
    drop(script);
    let (printed, caveat) = match printed.strip_prefix("changed ") {
        Some(sum) => (sum, "Some files changed while they were read. "),
        None => (printed.as_str(), ""),
    };
    let verdict = match (size, checksum.confirm(printed)) {
        (Some(size), _) if download.sent < size => Err(problem(format!(
            "Only {} of {size} bytes came; the file may have shrunk.",
            download.sent
        ))),
        (Some(size), Err(_)) => {
            let printed = script::output(job, &files::sum_of_start(path, size)?, 1024).await?;
            checksum.confirm(&String::from_utf8_lossy(&printed))
        }
        (_, verdict) => verdict,
    }?;
    download.finish().await?;
    Ok(format!("{caveat}{verdict}"))
}

/// Writes `size` bytes of `pieces` to `path`, or leaves it as it was.
pub async fn upload(
    job: &Job,
    path: &str,
    size: u64,
    overwrite: bool,
    mut pieces: mpsc::Receiver<Bytes>,
) -> Ended {
    let upload = files::upload(path, size, overwrite)?;
    let mut script = RunningScript::start(job, &job.target, &upload).await?;
    let ready = hear(&mut script).await?;
    let mut checksum = Checksum::of_tool(ready.trim_start_matches("ready "));
    let input = script.input();

    let sending = async {
        let mut sent = 0;
        loop {
            if sent == 0 || sent < size {
                job.events.send(Event::Progress(sent, Some(size))).await;
            }
            let Some(piece) = pieces.recv().await else {
                return problem("The page stopped sending.");
            };
            sent += piece.len() as u64;
            if sent > size {
                return problem("The page sent more than the file’s size.");
            }
            checksum.update(&piece);
            // If stdin has closed, the script's output says why.
            input.send(piece).await.ok();
        }
    };
    let printed = tokio::select! {
        stop = sending => return Err(stop),
        printed = hear(&mut script) => printed?,
    };
    let verdict = checksum.confirm(&printed)?;
    // The last progress tells the page that it is too late to cancel.
    job.events.send(Event::Progress(size, Some(size))).await;
    input.send(Bytes::from_static(b"keep\n")).await.ok();
    match script.next_or_fail().await? {
        None => Ok(verdict),
        Some(_) => Err(Stop::Exists),
    }
}
