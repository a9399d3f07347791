//! Downloads and uploads, a few at a time. No file is ever held whole: the
//! browser's own downloader takes a download, and an upload is read in pieces.

#[cfg(test)]
pub(super) mod tests;

use porthole_protocol::failure::Failure;
use porthole_protocol::operation::{Event, Operation, PIECE, RESUME_SECONDS, Stop, WINDOW};
use porthole_protocol::target::Target;

use super::{FileId, Job, PageEffect, ToolEffect, Work};

const AT_ONCE: usize = 3;
/// Each takes an exec of its own.
const MAX_FILES: usize = 1000;
/// The jobs below this one are left to the tool that has the transfers.
pub(super) const FIRST_JOB: u32 = 16;
/// The seconds between tries to resume.
const RETRY_SECONDS: u32 = 2;
const CANCELLED: &str = "Cancelled.";
const UNREADABLE: &str = "The browser cannot read the file. It may have changed or moved.";

/// A file that the user chose.
#[derive(Debug, Clone)]
pub struct LocalFile {
    pub id: FileId,
    /// For one of a folder, its path from that folder's own name on.
    pub name: String,
    pub size: u64,
}

#[derive(Clone, Copy)]
pub enum Input {
    Cancel(Job),
    Retry(Job),
    /// Lets an upload overwrite the file that it found in its way.
    Replace(Job),
    Dismiss(Job),
    /// Dismisses all that have succeeded.
    DismissDone,
    /// Gives this answer to each upload that has found a file in its way.
    AnswerAll(fn(Job) -> Input),
}

/// One download or upload. It keeps its target, whatever its page shows later.
pub struct Transfer {
    pub job: Job,
    /// What it is called on the page.
    pub name: String,
    pub target: Target,
    pub operation: Operation,
    /// How many bytes have been moved, and of how many.
    pub progress: (u64, Option<u64>),
    pub end: Option<Result<String, Stop>>,
    /// Whether the browser has stopped taking it.
    is_interrupted: bool,
    /// What resumes it, and how often that has been tried since its socket was lost.
    key: Option<String>,
    tries: u32,
    file: Option<FileId>,
    /// How many names the file in its way has.
    names: Option<u64>,
    running: bool,
    /// How much of the file has been sent.
    sent: u64,
    /// The length of the piece that is being read.
    reading: Option<u64>,
}

impl Transfer {
    /// Whether it is an upload that the gateway can complete without the page.
    fn is_all_sent(&self) -> bool {
        self.file.is_some() && self.progress.1 == Some(self.sent)
    }

    pub fn can_cancel(&self) -> bool {
        !(self.is_all_sent() && self.progress.0 == self.sent)
    }

    /// Why it is making no progress, if that is known.
    pub fn hindrance(&self) -> Option<&'static str> {
        match (self.tries, self.is_interrupted) {
            (1.., _) => Some("The connection is cut. This goes on when it is back."),
            (_, true) => {
                Some("The browser has stopped. Resume it in the browser’s list of downloads.")
            }
            _ => None,
        }
    }

    fn start(&self, operation: Operation) -> ToolEffect {
        let work = match self.file {
            Some(file) => Work::Upload(self.target.clone(), operation, file),
            None => Work::Operation(self.target.clone(), operation),
        };
        ToolEffect::Start(self.job, work)
    }

    /// Whether `end` is only a cut link, which the gateway still waits out.
    fn outlasts(&self, end: &Result<String, Stop>) -> bool {
        let is_cut = matches!(
            end,
            Err(Stop::Failed(
                Failure::Network { .. } | Failure::Handshake { .. }
            ))
        );
        is_cut && self.key.is_some() && self.tries * RETRY_SECONDS < RESUME_SECONDS
    }

    /// What is known of the file, after a failure.
    pub fn aftermath(&self) -> &'static str {
        let end_unknown = match &self.end {
            Some(Err(Stop::Problem(words))) => words == CANCELLED,
            Some(Err(Stop::Failed(Failure::Lost { .. } | Failure::Network { .. }))) => true,
            _ => self.tries > 0,
        };
        match self.operation {
            _ if !(end_unknown && self.is_all_sent()) => "Not transferred",
            Operation::Upload {
                overwrite: true, ..
            } => "The file may have been replaced",
            _ => "The file may have been written",
        }
    }

    /// The question about a file in its way.
    pub fn conflict(&self) -> String {
        let Target { pod, container, .. } = &self.target;
        let also = match self.names {
            Some(0) => " It is a link to a missing file, which would be made.",
            Some(2..) => " It has other names, as hard links, which would keep the old contents.",
            _ => "",
        };
        match container {
            Some(container) => format!("That file exists in {pod} / {container}.{also}"),
            None => format!("That file exists in {pod}.{also}"),
        }
    }

    /// The next piece, if the gateway has room for it.
    fn next_piece(&mut self) -> Option<ToolEffect> {
        let (taken, size) = (self.progress.0, self.progress.1?);
        let end = size.min(taken + (WINDOW * PIECE) as u64);
        if self.file.is_none() || self.reading.is_some() || self.sent >= end {
            return None;
        }
        let length = (end - self.sent).min(PIECE as u64);
        self.reading = Some(length);
        Some(ToolEffect::SendPiece(self.job, self.sent, length as usize))
    }
}

/// The transfers of one page.
#[derive(Default)]
pub struct Transfers {
    pub list: Vec<Transfer>,
    added: u32,
}

impl Transfers {
    pub(super) fn download(
        &mut self,
        name: String,
        from: &Target,
        what: Operation,
    ) -> Vec<ToolEffect> {
        self.add(name, from, what, None);
        self.advance()
    }

    pub(super) fn upload(
        &mut self,
        target: &Target,
        folder: &str,
        files: Vec<LocalFile>,
    ) -> Vec<ToolEffect> {
        if files.len() > MAX_FILES {
            let words =
                format!("At most {MAX_FILES} files go up at once. Upload an archive of them.");
            return [
                release(files),
                vec![ToolEffect::Page(PageEffect::Notify(words))],
            ]
            .concat();
        }
        for file in files {
            let path = join(folder, &file.name);
            let operation = Operation::Upload {
                path: path.clone(),
                size: file.size,
                overwrite: false,
                make_folders: file.name.contains('/'),
            };
            self.add(path, target, operation, Some(file.id));
        }
        self.advance()
    }

    fn add(&mut self, name: String, target: &Target, operation: Operation, file: Option<FileId>) {
        self.list.push(Transfer {
            job: Job(FIRST_JOB + self.added),
            name,
            target: target.clone(),
            operation,
            progress: (0, None),
            end: None,
            is_interrupted: false,
            key: None,
            tries: 0,
            file,
            names: None,
            running: false,
            sent: 0,
            reading: None,
        });
        self.added += 1;
    }

    fn find(&mut self, job: Job) -> Option<&mut Transfer> {
        self.list.iter_mut().find(|transfer| transfer.job == job)
    }

    /// Whether an upload is running or waiting its turn.
    pub(super) fn is_uploading(&self) -> bool {
        (self.list.iter()).any(|transfer| transfer.file.is_some() && transfer.end.is_none())
    }

    /// What closing their page would lose.
    pub fn at_stake(&self) -> Option<String> {
        let mut unfinished = self.list.iter().filter(|it| it.end.is_none());
        unfinished
            .next()
            .map(|_| "Transfers that have not finished would be cancelled.".into())
    }

    /// The uploads that wait to hear whether to replace a file.
    pub fn conflicts(&self) -> Vec<Job> {
        let waiting = self
            .list
            .iter()
            .filter(|it| it.end == Some(Err(Stop::Exists)));
        waiting.map(|it| it.job).collect()
    }

    pub(super) fn is_upload(&self, job: Job) -> bool {
        (self.list.iter()).any(|transfer| transfer.job == job && transfer.file.is_some())
    }

    pub(super) fn input(&mut self, input: Input) -> Vec<ToolEffect> {
        match input {
            Input::Cancel(job) => {
                let mut effects = self.end(job, Err(Stop::Problem(CANCELLED.into())));
                // Its tries go on, since only a socket that has resumed it can cancel it.
                if self.find(job).is_some_and(|it| it.tries > 0) {
                    effects.retain(|it| *it != job.cancel());
                }
                effects
            }
            Input::Retry(job) | Input::Replace(job) => {
                let Some(transfer) = self.find(job) else {
                    return Vec::new();
                };
                let Some(end) = transfer.end.take_if(|end| end.is_err()) else {
                    return Vec::new();
                };
                if let Operation::Upload { overwrite, .. } = &mut transfer.operation {
                    *overwrite |= matches!((input, end), (Input::Replace(_), Err(Stop::Exists)));
                }
                (transfer.progress, transfer.sent) = ((0, None), 0);
                (transfer.key, transfer.tries, transfer.is_interrupted) = (None, 0, false);
                self.advance()
            }
            Input::AnswerAll(answer) => {
                let jobs = self.conflicts().into_iter();
                jobs.flat_map(|job| self.input(answer(job))).collect()
            }
            Input::DismissDone => {
                let done = self.list.extract_if(.., |it| matches!(it.end, Some(Ok(_))));
                done.filter_map(|it| it.file.map(ToolEffect::Release))
                    .collect()
            }
            Input::Dismiss(job) => {
                let ended = |it: &mut Transfer| it.job == job && it.end.is_some();
                let leave = |it: Transfer| {
                    [
                        (it.tries > 0).then(|| job.cancel()),
                        it.file.map(ToolEffect::Release),
                    ]
                };
                self.list
                    .extract_if(.., ended)
                    .flat_map(leave)
                    .flatten()
                    .collect()
            }
        }
    }

    pub(super) fn report(&mut self, job: Job, event: Event) -> Vec<ToolEffect> {
        let Some(transfer) = self.find(job) else {
            return Vec::new();
        };
        match event {
            Event::Ticket(path) => return vec![ToolEffect::Download(path)],
            Event::Progress(done, total) => {
                (transfer.progress, transfer.is_interrupted) = ((done, total), false);
                return Vec::from_iter(transfer.next_piece());
            }
            Event::Names(count) => transfer.names = Some(count),
            Event::Key(key) => transfer.key = Some(key),
            Event::Interrupted => transfer.is_interrupted = true,
            Event::Resumed(_) if transfer.end.is_some() => return vec![job.cancel()],
            // Its progress follows.
            Event::Resumed(received) => (transfer.sent, transfer.tries) = (received, 0),
            Event::End(end) if transfer.outlasts(&end) => {
                (transfer.tries, transfer.reading) = (transfer.tries + 1, None);
                return vec![job.wait((transfer.tries - 1).min(RETRY_SECONDS) * 1000)];
            }
            Event::End(_) if transfer.end.is_some() => return vec![job.cancel()],
            Event::End(end) => return self.end(job, end),
            _ => {}
        }
        Vec::new()
    }

    /// The wait before a try to resume is over.
    pub(super) fn elapsed(&mut self, job: Job) -> Vec<ToolEffect> {
        let resume = |it: &mut Transfer| Some(it.start(Operation::Resume(it.key.clone()?)));
        Vec::from_iter(self.find(job).and_then(resume))
    }

    pub(super) fn piece_sent(&mut self, job: Job, readable: bool) -> Vec<ToolEffect> {
        if !readable {
            return self.end(job, Err(Stop::Problem(UNREADABLE.into())));
        }
        Vec::from_iter(self.find(job).and_then(|transfer| {
            transfer.sent += transfer.reading.take()?;
            transfer.next_piece()
        }))
    }

    fn end(&mut self, job: Job, end: Result<String, Stop>) -> Vec<ToolEffect> {
        let Some(transfer) = self.find(job).filter(|it| it.end.is_none()) else {
            return Vec::new();
        };
        (transfer.end, transfer.running, transfer.reading) = (Some(end), false, None);
        // Last, so that its socket stays open for the next in line.
        [self.advance(), vec![job.cancel()]].concat()
    }

    fn advance(&mut self) -> Vec<ToolEffect> {
        let free = AT_ONCE - self.list.iter().filter(|it| it.running).count();
        let queued = (self.list.iter_mut()).filter(|it| !it.running && it.end.is_none());
        let start = |transfer: &mut Transfer| {
            transfer.running = true;
            transfer.start(transfer.operation.clone())
        };
        queued.take(free).map(start).collect()
    }
}

/// The path of `name` in `folder`.
pub fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}

/// Gives up files that will not be uploaded.
pub(super) fn release(files: Vec<LocalFile>) -> Vec<ToolEffect> {
    files
        .iter()
        .map(|file| ToolEffect::Release(file.id))
        .collect()
}
