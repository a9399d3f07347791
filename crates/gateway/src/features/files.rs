//! A container's files. Downloads and uploads stream, at the pace of the slower end.

use bytes::Bytes;
use porthole_audit::Activity;
use porthole_protocol::api::Feature;
use porthole_protocol::operation::{Event, Stop};
use porthole_shell::Piece;
use porthole_shell::files::{self, Checksum, Complaints};
use serde_json::json;

use crate::operations::script::{self, RunningScript};
use crate::operations::{
    Download, Ended, Events, Job, Pieces, TRANSFER_BYTES, Then, changed, problem,
};

const MAX_LISTING: usize = 4 << 20;
/// The memory of a finished download that may yet be resumed.
const STANDING_BY: usize = 32 << 10;

/// Sends the entries of the folder `path`.
pub async fn list(mut job: Job, path: String) -> Ended {
    let mut activity = job.begin("list-files", json!({"path": path}));
    let listing = async {
        choose_container(&mut job, &mut activity).await?;
        let output = script::output(&job, &files::list(&path)?, MAX_LISTING).await?;
        job.events.send(files::read_listing(&output)).await;
        Ok(String::new())
    };
    let ended = listing.await;
    activity.ending(ended)
}

/// Sends the working directories of the container's terminals.
pub async fn directories(mut job: Job) -> Ended {
    let mut activity = job.begin("list-files", json!({}));
    let listing = async {
        choose_container(&mut job, &mut activity).await?;
        let output = script::output(&job, &files::directories()?, MAX_LISTING).await?;
        job.events.send(files::read_directories(&output)).await;
        Ok(String::new())
    };
    let ended = listing.await;
    activity.ending(ended)
}

/// Sends a file or a folder to the browser.
pub async fn download(mut job: Job, path: String) -> Ended {
    let mut activity = job.begin("download", json!({"path": path}));
    let ended = send(&mut job, &path, &mut activity).await;
    activity.ending(ended)
}

/// Takes a file from the browser.
pub async fn upload(
    mut job: Job,
    path: String,
    size: u64,
    overwrite: bool,
    pieces: Pieces,
) -> Ended {
    let mut activity = job.begin(
        "upload",
        json!({"path": path, "bytes": size, "overwrite": overwrite}),
    );
    let ended = match choose_container(&mut job, &mut activity).await {
        Ok(()) => receive(&job, &path, size, overwrite, pieces).await,
        Err(stop) => Err(stop),
    };
    activity.ending(ended)
}

/// Settles which container is meant, and tells the page if there was a choice.
async fn choose_container(job: &mut Job, activity: &mut Activity) -> Result<(), Stop> {
    job.allow(Feature::Files)?;
    let mut target = job.target.clone();
    let names = job.settle_container(&mut target).await?;
    if let Some(chosen) = target.container.clone().filter(|_| !names.is_empty()) {
        job.events.send(Event::Containers(names, chosen)).await;
    }
    activity.set("container", target.container.clone());
    job.target = target;
    Ok(())
}

/// The next thing that `script` says.
async fn hear(job: &Job, script: &mut RunningScript) -> Result<String, Stop> {
    match script.next_or_fail().await? {
        Some(Piece::Said(words)) if words.starts_with("exists") => Err(exists(job, &words).await),
        Some(Piece::Said(words)) => Ok(words),
        _ => Err(problem("The container’s shell gave an unexpected answer.")),
    }
}

/// Tells the page what the upload script's `words` say of the file in its way.
async fn exists(job: &Job, words: &str) -> Stop {
    if let Ok(names) = words.trim_start_matches("exists").trim().parse() {
        job.events.send(Event::Names(names)).await;
    }
    Stop::Exists
}

/// Sends the file or folder at `path` to the browser. Of a file that grows,
/// such as a log, that is as much as it held at the start.
async fn send(job: &mut Job, path: &str, activity: &mut Activity) -> Ended {
    choose_container(job, activity).await?;
    let reading = Reading::start(job, path).await?;
    let (size, suffix) = (reading.size, if reading.is_folder { ".tar" } else { "" });
    let name = path.rsplit('/').find(|part| !part.is_empty());
    let name = format!("{}{suffix}", name.unwrap_or("root"));
    let mut download = Download::offer(job, name, size).await?;
    let verdict = match copy(job, path, reading, &mut download, activity).await? {
        Some(verdict) => verdict,
        None => resume(job, path, &mut download, activity).await?,
    };
    if size.is_some() {
        tokio::spawn(stand_by(job.clone(), path.to_owned(), download));
    }
    Ok(verdict)
}

/// Reads the file again, until the browser has all of it.
async fn resume(job: &Job, path: &str, download: &mut Download, activity: &mut Activity) -> Ended {
    loop {
        let mut reading = Reading::start(job, path).await?;
        if std::mem::replace(&mut reading.size, download.size) < download.size {
            return Err(changed());
        }
        if let Some(verdict) = copy(job, path, reading, download, activity).await? {
            return Ok(verdict);
        }
    }
}

/// Serves a browser that has lost the end of a finished download.
async fn stand_by(mut job: Job, path: String, mut download: Download) -> Option<()> {
    job.events = Events::nowhere();
    let _waiting = job.grant.memory().take(STANDING_BY).ok()?;
    let serving = async {
        while download.is_resumed_late().await {
            job.services.audit.admit(&job.grant).ok()?;
            let _reading = job.grant.memory().take(TRANSFER_BYTES).ok()?;
            let mut activity = job.begin("download", json!({"path": path}));
            let ended = resume(&job, &path, &mut download, &mut activity).await;
            activity.ending(ended).ok()?;
        }
        None
    };
    tokio::select! {
        ended = serving => ended,
        _ = job.grant.ended() => None,
    }
}

/// The download script, once it has said what it prints.
struct Reading {
    script: RunningScript,
    is_folder: bool,
    size: Option<u64>,
    checksum: Checksum,
}

impl Reading {
    async fn start(job: &Job, path: &str) -> Result<Self, Stop> {
        let mut script =
            RunningScript::start(&job.grant, &job.target, &files::download(path)?).await?;
        let header = hear(job, &mut script).await?;
        let mut words = header.split(' ');
        Ok(Self {
            script,
            is_folder: words.next() == Some("folder"),
            size: words.next().and_then(|size| size.parse().ok()),
            checksum: Checksum::of_tool(words.next().unwrap_or_default()),
        })
    }
}

/// Writes all that is read to `download`, and gives the verdict, unless that must start again.
async fn copy(
    job: &Job,
    path: &str,
    Reading {
        mut script,
        size,
        mut checksum,
        ..
    }: Reading,
    download: &mut Download,
    activity: &mut Activity,
) -> Result<Option<String>, Stop> {
    let (mut printed, mut complaints) = (String::new(), Complaints::default());
    while let Some(piece) = script.next_or_fail_noting(|it| complaints.feed(it)).await? {
        match piece {
            Piece::Out(mut bytes) => {
                let room = size.map_or(u64::MAX, |size| size - download.sent);
                bytes.truncate(room.try_into().unwrap_or(usize::MAX));
                checksum.update(&bytes);
                if download.write(bytes).await? == Then::StartAgain {
                    return Ok(None);
                }
                activity.set("bytes", download.sent);
            }
            Piece::Said(words) => printed = words,
            _ => {}
        }
    }
    drop(script);
    let (printed, caveat) = match printed.split_once(' ') {
        Some(("changed", sum)) => (sum, "Some files changed while they were read. ".into()),
        Some(("partial", sum)) => (sum, complaints.left_out()?),
        _ => (printed.as_str(), String::new()),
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
    Ok((download.finish().await? == Then::GoOn).then(|| format!("{caveat}{verdict}")))
}

/// Writes `size` bytes of `pieces` to `path`, or leaves it as it was.
async fn receive(job: &Job, path: &str, size: u64, overwrite: bool, mut pieces: Pieces) -> Ended {
    let upload = files::upload(path, size, overwrite)?;
    let mut script = RunningScript::start(&job.grant, &job.target, &upload).await?;
    let ready = hear(job, &mut script).await?;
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
        printed = hear(job, &mut script) => printed?,
    };
    let verdict = checksum.confirm(&printed)?;
    // The last progress tells the page that it is too late to cancel.
    job.events.send(Event::Progress(size, Some(size))).await;
    input.send(Bytes::from_static(b"keep\n")).await.ok();
    match script.next_or_fail().await? {
        None => Ok(verdict),
        Some(Piece::Said(words)) => Err(exists(job, &words).await),
        Some(_) => Err(Stop::Exists),
    }
}
