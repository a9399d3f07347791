//! One command in many pods.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use porthole_audit::{Outcome, Scene};
use porthole_basics::ids::hex;
use porthole_cluster::{Permission, Subresource, Transport};
use porthole_protocol::api::Feature;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::operation::{Event, MAX_PODS, Ran, Stop};
use porthole_protocol::target::Target;
use porthole_shell::{Piece, Script};
use ring::digest::{Context, SHA256};
use serde_json::json;
use tokio::time::timeout;

use crate::operations::script::RunningScript;
use crate::operations::styled::Styled;
use crate::operations::{Ended, Job, check_name, problem};

/// How many pods run the command at once.
const CONCURRENCY: usize = 8;
/// How much of each output is kept.
const KEPT: usize = 32 * 1024;
/// The command travels in a URL, which proxies limit.
const MAX_COMMAND: usize = 4096;
const MAX_SECONDS: u32 = 3600;

/// Fails if the API server denies the caller an exec in the pod.
pub async fn check(job: Job) -> Ended {
    let checking = async {
        job.allow(Feature::RunOnMany)?;
        job.settle_container(&mut job.target.clone()).await?;
        match Permission::new(Subresource::Exec, &job.target)
            .attempt(job.grant.api())
            .await
        {
            Err(failure) if failure.cluster_status() == Some(403) => Err(failure.into()),
            _ => Ok(String::new()),
        }
    };
    (checking.await).inspect_err(|stop| {
        (job.services.audit).note("run", &job.grant, &job.target, stop, json!({}))
    })
}

/// Fails unless `command` may be tried in `pods`.
fn admit(job: &Job, pods: &[String], command: &str, seconds: u32) -> Result<(), Stop> {
    job.allow(Feature::RunOnMany)?;
    if pods.len() > MAX_PODS || command.len() > MAX_COMMAND || seconds > MAX_SECONDS {
        let message = format!(
            "a command has at most {MAX_COMMAND} bytes, {MAX_PODS} pods and {MAX_SECONDS} seconds"
        );
        return Err(Failure::gateway(Refusal::Limit, message).into());
    }
    (pods.iter().chain([&job.target.namespace])).try_for_each(|name| check_name(name))
}

/// Runs `command` once in each of `pods`, and reports each as it ends.
pub async fn on_many(job: Job, mut pods: Vec<String>, command: String, seconds: u32) -> Ended {
    // Each pod has lines of its own, so the whole needs one only if it is refused.
    admit(&job, &pods, &command, seconds).inspect_err(|stop| {
        (job.services.audit).note(
            "run",
            &job.grant,
            &job.target,
            stop,
            json!({"command": [command]}),
        );
    })?;
    pods.sort();
    pods.dedup();
    let each = async |pod: String| {
        if job.events.are_unheard() || job.interrupt.is_cancelled() {
            return;
        }
        let ran = on_one(&job, &pod, &command, seconds).await;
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
    let scene = Scene {
        command: Some(command.into()),
        ..Scene::default()
    };
    let details = json!({"command": [command]});
    let mut activity = (job.services.audit)
        .begin_recorded("run", &job.grant, &target, details, scene)
        .await?;
    let running = async {
        job.settle_container(&mut target).await?;
        let mut script =
            RunningScript::start(&job.grant, &target, &Script::command(command)?).await?;
        activity.admit();
        loop {
            let piece = tokio::select! {
                biased;
                failure = activity.must_stop() => return Err(failure.into()),
                piece = script.next() => piece?,
            };
            match (activity.recorder(), &piece) {
                (Some(recorder), Piece::Out(bytes)) => recorder.stdout(bytes).await,
                (Some(recorder), Piece::Err(bytes)) => recorder.stderr(bytes).await,
                _ => {}
            }
            match piece {
                Piece::Out(bytes) => stdout.add(&bytes),
                Piece::Err(bytes) => stderr.add(&bytes),
                Piece::Said(_) => {}
                Piece::End(code) => return Ok((code, script)),
            }
        }
    };
    let limited = timeout(Duration::from_secs(seconds.into()), running);
    let Some(end) = job.interrupt.run_until_cancelled(limited).await else {
        activity.set("container", target.container);
        activity.finish(Outcome::Closed, true).await;
        return Err(problem("You stopped it."));
    };
    let end = match end {
        Ok(Ok((code, script))) => {
            script.release().await;
            Ok(code)
        }
        Ok(Err(stop)) => Err(stop),
        Err(_) => Err(problem(format!("Stopped after {seconds} s."))),
    };
    activity.set("container", target.container);
    let outcome = (end.as_ref()).map_or_else(Outcome::from, |code| Outcome::Exited((*code).into()));
    let was_refused = matches!(end, Err(Stop::Failed(Failure::Cluster { .. })));
    let failure = activity.finish(outcome, !was_refused).await;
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
