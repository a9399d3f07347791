//! The logs of a pod, or of all pods of a workload or a label selector.

mod container;
mod cursor;
mod members;
mod range;
mod reader;

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{self, FuturesUnordered};
use porthole_cluster::failure::{RetryAfterOutage, is_denial};
use porthole_protocol::operation::{Event, Line, LogOptions, Stop};
use porthole_protocol::target::{Target, is_name};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::operations::{Download, Ended, Job, problem};
use container::{Batch, ContainerLog, is_waiting};
use cursor::Cursor;
use members::{Found, MAX_PODS, Member, await_another, find, means_several, source, wants_all};
use range::RangeEnd;
use reader::{RawLine, Reader, selection};

/// How often a workload is searched for new pods: without a watch, and with one.
const SEARCH_EVERY: [Duration; 2] = [Duration::from_secs(3), Duration::from_secs(15)];
/// Lines are gathered for this long, unless they fill a batch.
const GATHER: Duration = Duration::from_millis(50);
/// About how many bytes fill a batch.
const BATCH: usize = 256 * 1024;
/// How many nodes a download waits for at once.
const ASKED_AT_ONCE: usize = 8;

/// The place in each log, by its [`source`].
type Cursors = BTreeMap<String, Cursor>;

/// Sends the logs, until all have ended.
pub async fn show(job: Job, options: LogOptions) -> Ended {
    let (job, options, activity) = (&job, &options, job.begin("logs", json!({})));
    let cursors: Cursors = serde_json::from_str(&options.resume).unwrap_or_default();
    let (out, batches) = mpsc::channel(4);
    let (ended, ()) = tokio::join!(
        read_all(job, options, &cursors, out),
        merge(job, batches, cursors.clone())
    );
    activity.ending(ended.map(|()| String::new()))
}

async fn read_all(
    job: &Job,
    options: &LogOptions,
    cursors: &Cursors,
    out: mpsc::Sender<Batch>,
) -> Result<(), Stop> {
    let searching = !is_name(&job.target.pod) && options.follows();
    let mut found = find(job, &[]).await?;
    if let Some(pod) = found.members.first() {
        let names = pod.containers.clone();
        let chosen = (job.target.container.clone())
            .or(pod.target.container.clone())
            .unwrap_or_default();
        job.events.send(Event::Containers(names, chosen)).await;
    }
    let note = match (found.members.len(), found.more) {
        (_, true) if wants_all(job) => format!("Only the first {MAX_PODS} containers are shown."),
        (_, true) => format!("Only the first {MAX_PODS} pods are shown."),
        (0, _) if searching => "Waiting: no pod matches yet.".into(),
        (0, _) => "No pod matches.".into(),
        _ => String::new(),
    };
    let note = (!note.is_empty()).then(|| Line {
        text: note,
        kind: Line::NOTE,
        ..Line::default()
    });
    // Even with no line, this tells the page that the logs are open.
    let opened = Event::Lines(note.into_iter().collect(), options.resume.clone());
    job.events.send(opened).await;
    for (name, cursor) in cursors.iter().filter(|(_, cursor)| !cursor.is_over) {
        if !found.more
            && !found
                .members
                .iter()
                .any(|it| source(job, &it.target) == *name)
        {
            let (pod, container) = name.split_once('/').unzip();
            let target = Target {
                pod: pod.unwrap_or(name).into(),
                container: container.map(Into::into),
                ..job.target.clone()
            };
            let log = ContainerLog::new(job, target, options, *cursor, out.clone());
            log.end_unseen().await;
        }
    }

    let mut known = HashSet::new();
    let (mut first, mut retry) = (true, RetryAfterOutage::default());
    // A pod that comes later, or came during a break, is shown from its start.
    let later = LogOptions {
        tail: None,
        ..options.clone()
    };
    let mut logs = FuturesUnordered::new();
    let (mut may_watch, mut is_current) = (true, true);
    loop {
        known.retain(|(uid, _)| found.members.iter().any(|pod| pod.uid == *uid));
        for pod in &found.members {
            if logs.len() < 2 * MAX_PODS
                && known.insert((pod.uid.clone(), pod.target.container.clone()))
            {
                let cursor = cursors.get(&source(job, &pod.target)).filter(|_| first);
                let cursor = cursor.copied().unwrap_or_default();
                let fresh = first && options.resume.is_empty();
                let options = if fresh { options } else { &later };
                let mut log =
                    ContainerLog::new(job, pod.target.clone(), options, cursor, out.clone());
                if !first {
                    log.be_eager();
                }
                logs.push(log.run(means_several(job)));
            }
        }
        first = false;
        let searched = {
            let mut search = std::pin::pin!(async {
                match may_watch && is_current && !found.more {
                    true => may_watch = watch(job, &found).await,
                    false => sleep(SEARCH_EVERY[0]).await,
                }
                find(job, &found.members).await
            });
            loop {
                tokio::select! {
                    Some(ended) = logs.next() => ended?,
                    searched = &mut search, if searching => break searched,
                    else => return Ok(()),
                }
            }
        };
        is_current = searched.is_ok();
        match searched {
            Ok(new) => (found, retry) = (new, RetryAfterOutage::default()),
            Err(Stop::Failed(failure)) if retry.excuses(&failure) => {}
            Err(Stop::Failed(failure)) if is_denial(&failure) => return Err(failure.into()),
            // Each pod's own log says that the cluster is away.
            Err(_) => {}
        }
    }
}

/// Waits until another search is worth it, and says whether the caller may watch pods.
async fn watch(job: &Job, found: &Found) -> bool {
    let watched = timeout(SEARCH_EVERY[1], await_another(job, found)).await;
    // A rollout's pods come together.
    let came = matches!(watched, Ok(Ok(true)) | Err(_));
    sleep(if came { GATHER } else { SEARCH_EVERY[0] }).await;
    !matches!(watched, Ok(Err(failure)) if failure.cluster_status() == Some(403))
}

/// Passes on the logs' lines in batches, each in order of time.
async fn merge(job: &Job, mut batches: mpsc::Receiver<Batch>, mut cursors: Cursors) {
    while let Some(first) = batches.recv().await {
        let (mut lines, mut size, mut next) = (Vec::new(), 0, Some(first));
        let due = Instant::now() + GATHER;
        while let Some((more, cursor)) = next {
            size += more
                .iter()
                .map(|line| line.text.len() + line.raw.as_ref().map_or(0, |raw| raw.0.len()) + 100)
                .sum::<usize>();
            cursors.extend(more.first().map(|line| (line.pod.clone(), cursor)));
            lines.extend(more);
            next = tokio::select! {
                batch = batches.recv(), if size < BATCH => batch,
                () = sleep_until(due), if size < BATCH => None,
                else => None,
            };
        }
        while cursors.len() > 2 * MAX_PODS
            && let Some((oldest, _)) = cursors.iter().min_by_key(|(_, cursor)| cursor.latest)
        {
            cursors.remove(&oldest.clone());
        }
        lines.sort_by_key(|line| line.order);
        let resume = serde_json::to_string(&cursors).expect("cursors are JSON");
        job.events.send(Event::Lines(lines, resume)).await;
    }
}

/// Sends the logs to the browser as the nodes have them, one after another.
pub async fn save(job: Job, options: LogOptions) -> Ended {
    let activity = job.begin("logs", json!({"saved": true}));
    activity.ending(download_all(&job, &options).await)
}

async fn download_all(job: &Job, options: &LogOptions) -> Ended {
    let Found {
        members: pods,
        more,
        ..
    } = find(job, &[]).await?;
    if more || pods.is_empty() {
        let words = format!("The selector must match from 1 to {MAX_PODS} pods.");
        return Err(problem(words));
    }
    let workload = means_several(job);
    let mut logs = Vec::new();
    let ask = |Member { target, .. }| async move {
        let last = Reader::last_time(job, &target, options.previous).await;
        (target, last)
    };
    let count = pods.len();
    let mut answers = stream::iter(pods).map(ask).buffered(ASKED_AT_ONCE);
    while let Some((target, last)) = answers.next().await {
        match last {
            Ok(last) => logs.push((target, Ok(last))),
            Err(Stop::Failed(failure))
                if workload && (is_waiting(&failure) || failure.cluster_status() == Some(400)) =>
            {
                logs.push((target, Err(" has no such log".to_owned())));
            }
            Err(Stop::Failed(failure)) if workload && !is_denial(&failure) => {
                logs.push((target, Err(format!(": {}", failure.message()))));
            }
            Err(Stop::Problem(words)) if workload => logs.push((target, Err(format!(": {words}")))),
            Err(stop) => return Err(stop),
        }
    }
    let is_gone = |(pod, _): &&(String, u64)| !logs.iter().any(|(it, _)| source(job, it) == *pod);
    let mut lacking = Vec::from_iter(options.shown.iter().filter(is_gone).map(|it| it.0.clone()));
    let missing = logs.iter().filter(|(_, last)| last.is_err()).count();
    let name = job.target.pod.replace(|c: char| !c.is_alphanumeric(), "-");
    let mut download = Download::offer(job, format!("{name}.log"), None).await?;
    for (target, last) in logs {
        let name = source(job, &target);
        if workload {
            let why = last.as_ref().err().map(String::as_str);
            let heading = format!("==> {name}{} <==\n", why.unwrap_or_default());
            download.write(heading.into()).await?;
        }
        let shown = options.shown.iter().find(|(pod, _)| *pod == name);
        let mut oldest = shown.map(|(_, time)| *time);
        let Ok(Some(last)) = last else {
            lacking.extend(oldest.map(|_| name));
            continue;
        };
        let mut reader = Reader::open(job, &target, options.previous, &selection(options)).await?;
        // After a restart or a rotation, the node's log starts later than the page's.
        let reaches = |line: &RawLine, oldest: &mut u64| {
            line.time.is_some_and(|time| time / 1_000_000 <= *oldest)
        };
        let mut end = RangeEnd::new(options.until);
        while !end.is_past
            && let Some((bytes, lines)) = reader.next().await
        {
            oldest.take_if(|oldest| lines.iter().any(|line| reaches(line, oldest)));
            download.write(end.cut(bytes)).await?;
        }
        if !end.is_past {
            let rest = reader.finish_whole(job, &target, options, Some(last));
            let rest = rest.await?;
            oldest.take_if(|oldest| rest.is_some_and(|line| reaches(&line, oldest)));
        }
        lacking.extend(oldest.map(|_| name));
    }
    download.finish().await?;
    let unread =
        (missing > 0).then(|| format!("No log from {missing} of {count} pods; the file says why."));
    let lacking = (!lacking.is_empty()).then(|| {
        let pods = lacking.join(", ");
        format!("It lacks lines that this tab shows, of {pods}. Copy lines has them.")
    });
    let faults = Vec::from_iter(unread.into_iter().chain(lacking));
    Ok(if faults.is_empty() {
        "Complete.".into()
    } else {
        faults.join(" ")
    })
}
