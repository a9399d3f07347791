//! One container's log, across broken streams, rotations and restarts.

use std::time::Duration;

use jiff::Timestamp;
use porthole_access::connections::STREAM_BYTES;
use porthole_cluster::failure::{RetryAfterOutage, is_denial, is_from_node, is_gone};
use porthole_cluster::{Permission, Subresource, Transport};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::operation::{Event, Line, LogOptions, Stop};
use porthole_protocol::target::Target;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::cursor::{Cursor, Verdict};
use super::members::source;
use super::range::RangeEnd;
use super::reader::{RawLine, Reader, selection};
use crate::operations::Job;
use crate::operations::styled::{Styled, last_state, readable};

/// The least and the most time between tries to open a log.
const RETRY: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(5)];
/// The least and the most silence after which the node is asked for its last line.
const QUIET: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(20)];

/// A new pod may live only for a moment, so its log is tried this often, this many times.
const EAGER: (Duration, u32) = (Duration::from_millis(300), 100);

const MAY_LACK: &str = " Its last lines may be missing.";

/// Lines of one pod, and the place after them.
pub type Batch = (Vec<Line>, Cursor);

/// A container whose log is wanted.
pub struct ContainerLog<'a> {
    job: &'a Job,
    target: Target,
    options: &'a LogOptions,
    cursor: Cursor,
    out: mpsc::Sender<Batch>,
    /// The time of the last line when the node was last asked for it.
    known: u64,
    /// Whether a failure of the node must not end the operation.
    patient: bool,
    /// The last note, which is not said twice in a row.
    noted: String,
    /// What the page was last told keeps the log from being read.
    trouble: Option<Failure>,
    /// How many more quick tries it gets, until it has a line.
    eager: u32,
}

impl<'a> ContainerLog<'a> {
    /// The log of `target`, from `cursor` on, to be sent to `out`.
    pub fn new(
        job: &'a Job,
        target: Target,
        options: &'a LogOptions,
        cursor: Cursor,
        out: mpsc::Sender<Batch>,
    ) -> Self {
        Self {
            job,
            target,
            options,
            cursor,
            out,
            known: 0,
            patient: cursor.latest > 0,
            noted: String::new(),
            trouble: None,
            eager: 0,
        }
    }

    /// Says that its pod has only just been made.
    pub fn be_eager(&mut self) {
        self.eager = EAGER.1;
    }

    /// Ends the log of a pod that went while the page was not connected.
    pub async fn end_unseen(mut self) {
        self.cursor.is_over = true;
        let words = format!("The pod went while this page was not connected.{MAY_LACK}");
        self.note(Line::NOTE, words).await;
    }

    async fn set_trouble(&mut self, trouble: Option<Failure>) {
        if self.trouble != trouble {
            self.trouble.clone_from(&trouble);
            let pod = source(self.job, &self.target);
            self.job.events.send(Event::Trouble(pod, trouble)).await;
        }
    }

    /// Sends the log, and ends when it does. Among other pods, only a refusal
    /// of the caller is more than a note.
    pub async fn run(mut self, among_others: bool) -> Result<(), Stop> {
        self.patient |= among_others;
        // A log that lacked some pods would mislead, so a refusal ends it all.
        let _charge = self.job.grant.memory().take(STREAM_BYTES)?;
        self.job.take_turn().await;
        let result = if self.options.follows() {
            self.follow().await
        } else {
            self.read_once(self.options.previous).await
        };
        match result {
            Err(Stop::Failed(failure)) if among_others && !is_denial(&failure) => {
                self.note(Line::NOTE, explain(&failure)).await;
                self.set_trouble(Some(failure).filter(is_trouble)).await;
                Ok(())
            }
            Err(Stop::Problem(words)) if among_others => {
                self.note(Line::NOTE, words).await;
                Ok(())
            }
            result => result,
        }
    }

    async fn open(&mut self, previous: bool, follow: bool) -> Result<Reader, Failure> {
        let part = match self.cursor.resume() {
            Some(time) => format!("&sinceTime={time}"),
            None => selection(self.options),
        };
        let query = format!("&follow={follow}{part}");
        let reader = Reader::open(self.job, &self.target, previous, &query).await?;
        self.patient = true;
        self.set_trouble(None).await;
        Ok(reader)
    }

    /// Sends the log as far as it has been written, or fails.
    async fn read_once(&mut self, previous: bool) -> Result<(), Stop> {
        let last = match Reader::last_time(self.job, &self.target, previous).await {
            // The last line may be all that the node cannot read.
            Err(Stop::Problem(_)) if self.options.follows() => None,
            last => last?,
        };
        let mut reader = self.open(previous, false).await?;
        let mut end = RangeEnd::new(self.options.until);
        while let Some((_, mut lines)) = reader.next().await {
            lines.retain(|line| end.admits(line.time));
            self.send(lines).await;
            if end.is_past {
                return Ok(());
            }
        }
        let rest = reader
            .finish_whole(self.job, &self.target, self.options, last)
            .await?;
        self.send(rest.filter(|line| end.admits(line.time))).await;
        Ok(())
    }

    async fn follow(&mut self) -> Result<(), Stop> {
        let mut followed = Followed::default();
        let (mut wait, mut retry) = (RETRY[0], RetryAfterOutage::default());
        loop {
            let before = self.cursor.latest;
            match self.step(&mut followed).await {
                Ok(Some(farewell)) => {
                    let was_cut = self.noted.starts_with("Trying");
                    let missed = if was_cut { MAY_LACK } else { "" };
                    self.cursor.is_over = true;
                    self.note(Line::NOTE, format!("{farewell}{missed}")).await;
                    self.set_trouble(None).await;
                    return Ok(());
                }
                Ok(None) => retry = RetryAfterOutage::default(),
                Err(failure) if retry.excuses(&failure) => {}
                Err(failure) if is_waiting(&failure) => {
                    self.set_trouble(None).await;
                    self.note(Line::NOTE, explain(&failure)).await;
                }
                Err(failure) if self.patient && is_passing(&failure) => {
                    let words = format!("Trying again: {}", failure.message());
                    self.note(Line::NOTE, words).await;
                    self.set_trouble(Some(failure).filter(is_trouble)).await;
                }
                Err(failure) => return Err(failure.into()),
            }
            if self.cursor.latest > before {
                wait = RETRY[0];
            }
            if self.eager > 0 && self.cursor.latest == 0 && self.trouble.is_none() {
                self.eager -= 1;
                sleep(EAGER.0).await;
                continue;
            }
            sleep(wait).await;
            wait = (wait + RETRY[0]).min(RETRY[1]);
        }
    }

    /// Looks at the pod, and reads its log for as long as one stream lasts.
    /// Gives the last words, once there will be no more.
    async fn step(&mut self, followed: &mut Followed) -> Result<Option<&'static str>, Failure> {
        let pod = match self.job.grant.api().pod_if_allowed(&self.target).await {
            Err(failure)
                if failure.cluster_status() == Some(404)
                    && (followed.uid.is_some() || self.eager > 0) =>
            {
                return Ok(Some("The pod was deleted."));
            }
            pod => pod?,
        };
        // It is blank whenever the caller may not read the pod, which can change.
        let uid = &pod.metadata.uid;
        if !uid.is_empty() && followed.uid.get_or_insert_with(|| uid.into()) != uid {
            return Ok(Some("The pod was replaced by one of the same name."));
        }
        let container = self.target.container.clone().unwrap_or_default();
        let status = pod.status_of(&container);
        let restarts = status.map(|it| it.restart_count);
        if let Some((was, now)) = self.cursor.restarts.zip(restarts).filter(|(a, b)| a < b) {
            self.restarted(was, now, followed.drained).await;
            followed.drained = false;
        }
        self.cursor.restarts = restarts.or(self.cursor.restarts);

        let status = status.filter(|it| it.state.running.is_none());
        let end = status
            .and_then(|it| (it.state.terminated.as_ref()).or(it.last_state.terminated.as_ref()));
        let stopped = end.map(|it| it.exit_code);
        let is_over = pod.is_over(&container);
        let read = match stopped {
            None => {
                let permit =
                    (self.job.grant).permit(Permission::new(Subresource::Log, &self.target));
                tokio::select! {
                read = self.read_live() => read,
                denial = permit.revoked() => Err(denial),
                }
            }
            Some(_) if followed.drained => Ok(()),
            Some(_) => self.drain(false).await,
        };
        followed.drained = stopped.is_some() && read.is_ok();
        match read {
            Err(failure) if is_over && is_waiting(&failure) => {
                return Ok(Some("It has no log, and will not run again."));
            }
            read => read?,
        }
        if let Some(code) = stopped {
            let words = format!("The container exited with {code}.");
            self.note(Line::NOTE, words).await;
        }
        Ok(is_over.then_some("It will not run again."))
    }

    /// Sends the rest of a run that has ended. If the node cannot read it,
    /// another try would not help, so that is only a note.
    async fn drain(&mut self, previous: bool) -> Result<(), Failure> {
        match self.read_once(previous).await {
            Err(Stop::Failed(failure)) => return Err(failure),
            Err(Stop::Problem(words)) => self.note(Line::NOTE, words).await,
            _ => {}
        }
        Ok(())
    }

    /// Gets what the container wrote last, and marks its restart.
    async fn restarted(&mut self, was: u64, now: u64, drained: bool) {
        let whole = drained || self.drain(true).await.is_ok();
        self.cursor.restart();
        self.cursor.restarts = Some(now);
        let missed = match whole {
            _ if now > was + 1 => " The logs of some runs are missing.",
            false => MAY_LACK,
            true => "",
        };
        let words = format!("The container restarted (restart {now}).{missed}");
        self.note(Line::RESTART, words).await;
    }

    /// Reads until the stream ends, or stays silent though the log has grown,
    /// as it can after a rotation. It fails if the node stops answering.
    async fn read_live(&mut self) -> Result<(), Failure> {
        let mut reader = self.open(false, true).await?;
        if self.noted.starts_with("Trying") {
            self.note(Line::NOTE, "Connected again.".into()).await;
        }
        let (mut quiet, mut behind, mut unanswered) = (QUIET[0], false, false);
        loop {
            match timeout(quiet, reader.next()).await {
                Ok(None) => break,
                Ok(Some((_, lines))) => {
                    self.send(lines).await;
                    (quiet, behind, unanswered) = (QUIET[0], false, false);
                }
                Err(_) if behind => break,
                Err(_) => match Reader::last_time(self.job, &self.target, false).await {
                    Err(Stop::Failed(failure)) if unanswered => return Err(failure),
                    Err(Stop::Failed(_)) => (quiet, unanswered) = (QUIET[0], true),
                    last => {
                        let last = last.ok().flatten().unwrap_or_default();
                        behind = last > self.cursor.latest.max(self.known);
                        (self.known, unanswered) = (last, false);
                        quiet = if behind {
                            QUIET[0] / 2
                        } else {
                            (quiet * 2).min(QUIET[1])
                        };
                    }
                },
            }
        }
        // An unfinished line comes again, whole.
        if let Err(Stop::Problem(words)) = reader.finish() {
            self.note(Line::NOTE, words).await;
        }
        Ok(())
    }

    async fn send(&mut self, raw: impl IntoIterator<Item = RawLine>) {
        let mut lines = Vec::new();
        for line in raw {
            match line.time.map(|time| self.cursor.judge(time)) {
                Some(Verdict::Repeat) => continue,
                Some(Verdict::AfterGap) => {
                    let words = "The node rotated the log, so lines may be missing here.";
                    lines.push(self.line(Line::NOTE, None, Styled::new(words)));
                }
                _ => {}
            }
            let text = String::from_utf8_lossy(&line.bytes);
            let draw = |text: &str| {
                let mut styled = Styled::new(text);
                if line.left_out > 0 {
                    styled.text += &format!(" … and {} more bytes, in the download", line.left_out);
                }
                styled
            };
            let (written, json) = (draw(&text), readable(&text));
            let state = last_state(&text).filter(|_| json.is_none());
            lines.push(match json.as_deref().or(state) {
                Some(shown) => Line {
                    raw: Some((written.text, written.styles)),
                    folded: state.is_some(),
                    ..self.line(Line::OUTPUT, line.time, draw(shown))
                },
                None => self.line(Line::OUTPUT, line.time, written),
            });
        }
        if !lines.is_empty() {
            self.cursor.is_over = false;
            self.noted.clear();
            self.out.send((lines, self.cursor)).await.ok();
        }
    }

    async fn note(&mut self, kind: u8, words: String) {
        if self.noted != words {
            let line = self.line(kind, None, Styled::new(&words));
            self.out.send((vec![line], self.cursor)).await.ok();
            self.noted = words;
        }
    }

    fn line(&self, kind: u8, time: Option<u64>, styled: Styled) -> Line {
        let latest = match self.cursor.latest {
            0 => Timestamp::now().as_nanosecond() as u64,
            latest => latest,
        };
        // Alone, a note from before the first line stays before it, whatever the node's clock says.
        let pod = source(self.job, &self.target);
        let alone = pod == self.job.target.pod;
        Line {
            pod,
            time: time.unwrap_or(latest) / 1_000_000,
            order: if alone { self.cursor.latest } else { latest } / 1000,
            text: styled.text,
            styles: styled.styles,
            kind,
            ..Line::default()
        }
    }
}

/// What a follow remembers of its pod.
#[derive(Default)]
struct Followed {
    uid: Option<String>,
    /// Whether the container has stopped, and its log was then read.
    drained: bool,
}

/// Whether the log does not exist yet. A kubelet learns of a pod a moment after
/// it  is scheduled, and answers 404 until then. Only the words of a 400 say what it means.
pub fn is_waiting(failure: &Failure) -> bool {
    let words = failure.message();
    let says = |phrase: &&str| words.contains(phrase);
    match failure.cluster_status() {
        Some(400) => ["waiting to start", "host assigned", "not available"]
            .iter()
            .any(says),
        Some(404) => is_from_node(failure),
        status => status == Some(204),
    }
}

fn is_passing(failure: &Failure) -> bool {
    match failure {
        Failure::Cluster { status, .. } => *status != 400 && !is_denial(failure),
        Failure::Gateway { code, .. } => *code == Refusal::Unreachable,
        Failure::Lost { .. } => true,
        _ => false,
    }
}

/// Whether a log that exists is out of reach.
fn is_trouble(failure: &Failure) -> bool {
    is_passing(failure) && !is_waiting(failure) && !is_gone(failure)
}

fn explain(failure: &Failure) -> String {
    match failure.cluster_status() {
        Some(204) => "Waiting: the pod has no node yet.".into(),
        Some(404) if is_from_node(failure) => "Waiting: the node does not know the pod yet.".into(),
        _ if is_waiting(failure) => format!("Waiting: {}", failure.message()),
        _ => failure.message(),
    }
}
