//! One command in many pods.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use porthole_protocol::operation::{Event, MAX_PODS, Ran, Stop};
use porthole_protocol::target::Target;
use porthole_shell::{Piece, Script};
use ring::digest::{Context, SHA256};
use tokio::time::timeout;

use super::script::RunningScript;
use super::styled::Styled;
use super::trail::Run;
use super::{Ended, Job, check_name, past_limit, pod, problem};
use crate::ids::hex;
use crate::sessions::open_exec;

/// How many pods run the command at once.
const CONCURRENCY: usize = 8;
/// How much of each output is kept.
const KEPT: usize = 32 * 1024;
/// The command travels in a URL, which proxies limit.
const MAX_COMMAND: usize = 4096;
const MAX_SECONDS: u32 = 3600;

/// Fails if the API server denies the caller an exec in the pod.
pub async fn check(job: &Job) -> Ended {
    // No container can have this name, and the API server authorises first.
    let nowhere = Target {
        container: Some("-".into()),
        ..job.target.clone()
    };
    let path = nowhere.exec_path(&["true".into()], false);
    match open_exec(&job.upstream, &job.caller, &path).await {
        Err(failure) if failure.cluster_status() == Some(403) => Err(failure.into()),
        _ => Ok(String::new()),
    }
}

/// Runs `command` once in each of `pods`, and reports each as it ends.
pub async fn on_many(job: &Job, mut pods: Vec<String>, command: &str, seconds: u32) -> Ended {
    if pods.len() > MAX_PODS || command.len() > MAX_COMMAND || seconds > MAX_SECONDS {
        return Err(past_limit(format!(
            "a command has at most {MAX_COMMAND} bytes, {MAX_PODS} pods and {MAX_SECONDS} seconds"
        )));
    }
    pods.iter().try_for_each(|pod| check_name(pod))?;
    pods.sort();
    pods.dedup();
    let each = async |pod: String| {
        let ran = on_one(job, &pod, command, seconds).await;
        job.events.send(Event::Ran(pod, Box::new(ran))).await;
    };
    stream::iter(pods)
        .for_each_concurrent(CONCURRENCY, each)
        .await;
    Ok(String::new())
}

/// Runs `command` in one pod, adds to its stdout and stderr, and gives its exit code.
async fn execute(
    job: &Job,
    pod: &str,
    command: &str,
    seconds: u32,
    [stdout, stderr]: [&mut Output; 2],
) -> Result<u8, Stop> {
    let mut target = Target {
        pod: pod.to_owned(),
        ..job.target.clone()
    };
    let mut run = Run::begin(job, &target, command).await?;
    let running = async {
        pod::settle_container(job, &mut target).await?;
        let mut script = RunningScript::start(job, &target, &Script::command(command)?).await?;
        loop {
            let piece = tokio::select! {
                biased;
                stop = run.must_stop() => return Err(stop),
                piece = script.next() => piece?,
            };
            run.record(&piece).await;
            match piece {
                Piece::Out(bytes) => stdout.add(&bytes),
                Piece::Err(bytes) => stderr.add(&bytes),
                Piece::Said(_) => {}
                Piece::End(code) => return Ok((code, script)),
            }
        }
    };
    let end = match timeout(Duration::from_secs(seconds.into()), running).await {
        Ok(Ok((code, script))) => {
            script.release().await;
            Ok(code)
        }
        Ok(Err(stop)) => Err(stop),
        Err(_) => Err(problem(format!("Stopped after {seconds} s."))),
    };
    run.activity.set("container", target.container);
    let failure = run.end(&end).await;
    if let Some(failure) = failure.filter(|_| end.is_ok()) {
        stderr.add(format!("Porthole: {}.\n", failure.message()).as_bytes());
    }
    end
}

async fn on_one(job: &Job, pod: &str, command: &str, seconds: u32) -> Ran {
    let (mut stdout, mut stderr) = (Output::new(), Output::new());
    let end = execute(job, pod, command, seconds, [&mut stdout, &mut stderr]).await;
    let ending = match &end {
        // The same refusal names another pod each time.
        Err(Stop::Failed(failure)) => failure.message().replace(&format!("\"{pod}\""), ""),
        other => format!("{other:?}"),
    };
    let mut key = Context::new(&SHA256);
    key.update(stdout.digest.clone().finish().as_ref());
    key.update(stderr.digest.clone().finish().as_ref());
    key.update(ending.as_bytes());
    Ran {
        key: hex(key.finish().as_ref()),
        stdout: stdout.text(),
        stderr: stderr.text(),
        end,
    }
}

/// The start of an output, and the digest of it all.
struct Output {
    start: Vec<u8>,
    length: usize,
    digest: Context,
}

impl Output {
    fn new() -> Self {
        Self {
            start: Vec::new(),
            length: 0,
            digest: Context::new(&SHA256),
        }
    }

    fn add(&mut self, bytes: &[u8]) {
        self.start
            .extend(bytes.iter().take(KEPT - self.start.len()));
        self.length += bytes.len();
        self.digest.update(bytes);
    }

    fn text(&self) -> String {
        let text = Styled::new(&String::from_utf8_lossy(&self.start)).text;
        match self.length - self.start.len() {
            0 => text,
            more => format!("{text}\n… and {more} more bytes"),
        }
    }
}
