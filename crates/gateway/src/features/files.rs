//! A container's files. Downloads and uploads stream, at the pace of the slower end.

use bytes::Bytes;
use porthole_audit::Activity;
use porthole_basics::ids::hex;
use porthole_protocol::api::Feature;
use porthole_protocol::operation::{Change, Event, MAX_TEXT, Stop};
use porthole_shell::files::{self, Checksum, Complaints};
use porthole_shell::{Piece, Script};
use ring::digest::{SHA256, digest};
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

/// Sends the working directories of the container's terminals, or of the one with `mark`.
pub async fn directories(mut job: Job, mark: String) -> Ended {
    let mut activity = job.begin("list-files", json!({}));
    let listing = async {
        choose_container(&mut job, &mut activity).await?;
        let output = script::output(&job, &files::directories(&mark)?, MAX_LISTING).await?;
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
    make_folders: bool,
    pieces: Pieces,
) -> Ended {
    let mut activity = job.begin(
        "upload",
        json!({"path": path, "bytes": size, "overwrite": overwrite}),
    );
    let receiving = async {
        choose_container(&mut job, &mut activity).await?;
        let script = files::upload(&path, size, overwrite, make_folders)?;
        receive(&job, &script, size, pieces, async { Ok(()) }).await
    };
    let ended = receiving.await;
    activity.ending(ended)
}

/// Sends a file to be read or edited in the page.
pub async fn read(mut job: Job, path: String) -> Ended {
    let mut activity = job.begin("download", json!({"path": path}));
    let reading = async {
        choose_container(&mut job, &mut activity).await?;
        let found = text_of(&job, &path).await?;
        let (text, version) = found.ok_or_else(|| problem(format!("There is no file {path}")))?;
        activity.set("bytes", text.len() as u64);
        job.events.send(Event::Text(text, version)).await;
        Ok(String::new())
    };
    let ended = reading.await;
    activity.ending(ended)
}

/// Takes an edited file from the page, unless the container's is no longer `version`.
pub async fn save(mut job: Job, path: String, size: u64, version: String, pieces: Pieces) -> Ended {
    let details = json!({"path": path, "bytes": size, "overwrite": true});
    let mut activity = job.begin("upload", details);
    let saving = async {
        choose_container(&mut job, &mut activity).await?;
        let is_unchanged = async {
            let (text, found) = text_of(&job, &path).await?.unwrap_or_default();
            if found == version {
                return Ok(());
            }
            job.events.send(Event::Text(text, found)).await;
            Err(Stop::Exists)
        };
        let script = files::upload(&path, size, true, false)?;
        receive(&job, &script, size, pieces, is_unchanged).await
    };
    let ended = saving.await;
    activity.ending(ended)
}

/// Makes, renames or deletes the entry `name` of `folder`.
pub async fn change(mut job: Job, folder: String, name: String, change: Change) -> Ended {
    let path = |name| format!("{}/{name}", folder.trim_end_matches('/'));
    let mut activity = match &change {
        Change::MakeFolder => job.begin("make-folder", json!({"path": path(&name)})),
        Change::Rename(to) => {
            job.begin("rename-file", json!({"path": path(&name), "to": path(to)}))
        }
        Change::Delete => job.begin("delete-file", json!({"path": path(&name)})),
    };
    let changing = async {
        choose_container(&mut job, &mut activity).await?;
        script::output(&job, &files::change(&folder, &name, &change)?, 1024).await?;
        Ok(String::new())
    };
    let ended = changing.await;
    activity.ending(ended)
}

/// The text of a file and its version, if there is such a file.
async fn text_of(job: &Job, path: &str) -> Result<Option<(String, String)>, Stop> {
    let mut script = RunningScript::start(&job.grant, &job.target, &files::read(path)?).await?;
    let mut bytes = Vec::new();
    while let Some(piece) = script.next_or_fail().await? {
        match piece {
            Piece::Out(more) => bytes.extend(more),
            Piece::Said(_) => return Ok(None),
            _ => {}
        }
        if bytes.len() > MAX_TEXT {
            return Err(problem(format!(
                "{path} is over 1 MiB, so it can only be downloaded."
            )));
        }
    }
    let version = hex(digest(&SHA256, &bytes).as_ref());
    match String::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => Ok(Some((text, version))),
        _ => Err(problem(format!(
            "{path} is not text in UTF-8, so it can only be downloaded."
        ))),
    }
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

/// Has `upload` write `size` bytes of `pieces`, or leave its file as it was.
/// `last_check` comes just before the file is replaced.
async fn receive(
    job: &Job,
    upload: &Script,
    size: u64,
    mut pieces: Pieces,
    last_check: impl Future<Output = Result<(), Stop>>,
) -> Ended {
    let mut script = RunningScript::start(&job.grant, &job.target, upload).await?;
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
    last_check.await?;
    // The last progress tells the page that it is too late to cancel.
    job.events.send(Event::Progress(size, Some(size))).await;
    input.send(Bytes::from_static(b"keep\n")).await.ok();
    match script.next_or_fail().await? {
        None => Ok(verdict),
        Some(Piece::Said(words)) => Err(exists(job, &words).await),
        Some(_) => Err(Stop::Exists),
    }
}
