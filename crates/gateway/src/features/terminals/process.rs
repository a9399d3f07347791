//! The task of one shell: it runs the program, ends the session when its time
//! or its rights run out, and hangs up.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use porthole_access::Grant;
use porthole_audit::{Activity, Outcome, Scene};
use porthole_basics::ids::random_text;
use porthole_basics::metrics::{Counted, METRICS};
use porthole_protocol::failure::Failure;
use porthole_protocol::launch::{End, Program};
use porthole_protocol::session::Recording;
use porthole_session::{Event, Session};
use porthole_shell::launch::{self, Launch};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{sleep, sleep_until};

use super::exec::Stage;
use super::hang_up::{hang_up, unproven};
use super::owner::OwnedShells;
use super::shell::Shell;
use super::{Terminals, stopping};

/// How long a session that is stopped as it starts waits for a process to hang up.
const START_WAIT: Duration = Duration::from_secs(10);
/// How long hanging up may go on after a signal, within the gateway's own wait.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(7);

/// The running of one shell's program.
pub struct Process<'a> {
    pub terminals: &'a Terminals,
    /// Whom to act as.
    pub grant: &'a Grant,
    pub shell: &'a Shell,
    /// Its lines in the audit log, and its recording.
    pub activity: &'a Activity,
}

/// Sees a new shell through to its release.
pub fn start(
    terminals: &Arc<Terminals>,
    grant: Grant,
    owned: &Arc<OwnedShells>,
    shell: Arc<Shell>,
) {
    let (lifecycle, terminals, owned) = (
        &terminals.services.lifecycle,
        terminals.clone(),
        owned.clone(),
    );
    let (work, shutdown) = (lifecycle.work.token(), lifecycle.shutdown.clone());
    lifecycle.tasks.spawn(async move {
        let _counted = Counted::in_gauge(&METRICS.sessions);
        let remains = Box::pin(audited(&terminals, &grant, &shell)).await.err();
        shell.tell(Event::Closed(remains.clone()));
        owned.wake_sockets();
        log_end(&shell, remains);
        drop(work);
        (shutdown.run_until_cancelled(keep_time(&shell, &grant, Session::is_released))).await;
    });
}

/// A program's action in the audit log.
pub fn action(program: &Program) -> &'static str {
    match program {
        Program { node: Some(_), .. } => "node-shell",
        Program {
            attach: Some(_), ..
        } => "attach",
        _ => "exec",
    }
}

/// Its fields there.
pub fn details(program: &Program) -> Value {
    let (command, tty) = (
        program.command.as_ref().map(|line| [line]),
        has_tty(program),
    );
    json!({"protocol": "session", "command": command, "node": program.node, "tty": tty})
}

fn has_tty(program: &Program) -> bool {
    program.attach.is_none_or(|attach| attach.tty)
}

/// Runs a shell, audited and recorded as the operator wants. An error says why
/// its process may remain.
async fn audited(terminals: &Terminals, grant: &Grant, shell: &Shell) -> Result<(), Failure> {
    let (request, target, program) = (
        &shell.request,
        &shell.request.target,
        &shell.request.program,
    );
    tracing::info!(
        session = request.id,
        user = request.owner,
        cluster = target.cluster,
        namespace = target.namespace,
        pod = target.pod,
        container = target.container,
        attach = program.attach.map(|_| true),
        node = program.node,
        "opening a session"
    );
    let (command, node, size) = (
        program.command.clone(),
        program.node.clone(),
        shell.read(Session::size),
    );
    let scene = Scene {
        command,
        node,
        tty: has_tty(program),
        size,
    };
    let mut details = details(program);
    details["session"] = request.id.as_str().into();
    let beginning =
        (terminals.services.audit).begin_recorded(action(program), grant, target, details, scene);
    let mut activity = match Box::pin(beginning).await {
        Ok(activity) => activity,
        Err(failure) => {
            shell.stop(failure);
            return Ok(());
        }
    };
    let process = Process {
        terminals,
        grant,
        shell,
        activity: &activity,
    };
    let too_late = async {
        terminals.services.lifecycle.shutdown.cancelled().await;
        sleep(SHUTDOWN_WAIT).await;
    };
    let life = async {
        match &program.node {
            Some(node) => Box::pin(process.run_on_node(node)).await,
            None => process.run().await,
        }
    };
    let result = tokio::select! {
        biased;
        never = process.follow_recording() => never,
        result = life => result,
        () = too_late => Err(stopping()),
    };
    activity.set("mayRemain", result.is_err().then_some(true));
    let (end, started) = shell.read(|it| (it.end().cloned(), it.has_started()));
    Box::pin(activity.finish(end.map_or(Outcome::Closed, Outcome::from), started)).await;
    result
}

impl Process<'_> {
    /// Runs the program until the session ends. An error says why it may remain.
    pub async fn run(&self) -> Result<(), Failure> {
        let (shell, request) = (self.shell, &self.shell.request);
        let (mark, size) = (
            random_text::<16>(),
            shell.read(Session::size).unwrap_or(request.size),
        );
        let (stages, mut stage) = watch::channel(Stage::Starting);
        let mut running =
            pin!((self.exec(Launch::new(&request.program, size, &mark), &stages)).fuse());
        let permit = self.grant.permit(shell.permission());
        let mut end = tokio::select! {
            biased;
            () = self.until_stopped() => None,
            end = &mut running => Some(end),
            denial = permit.revoked() => {
                shell.stop(denial);
                None
            }
        };
        if let Some(end) = &end {
            shell.tell(Event::Ended(end.clone()));
        }
        // An attach's process is the container's own, and a node shell's ends with its pod.
        if !request.program.is_exec() {
            return Ok(());
        }
        if end.is_none() {
            end = tokio::select! {
                biased;
                _ = stage.wait_for(|stage| matches!(stage, Stage::Running(_))) => None,
                end = &mut running => Some(end),
                () = sleep(START_WAIT) => {
                    return Err(unproven(&format!("it was still starting {START_WAIT:?} after it was closed")));
                }
            };
        }
        if !matches!(end, None | Some(End::Failed(Failure::Lost { .. }))) {
            return Ok(());
        }
        let argv = match stage.borrow().clone() {
            Stage::Starting => Some(launch::hang_up(&mark)),
            Stage::Running(argv) => argv,
        };
        let argv =
            argv.ok_or_else(|| unproven("the container has no sh to hang the process up with"))?;
        let mut hanging_up = Box::pin(hang_up(self.grant, &request.target, &argv, &mark));
        // A process that is blocked on its output could not act on the signal.
        tokio::select! {
            result = &mut hanging_up => result,
            _ = &mut running => hanging_up.await,
        }
    }

    /// Returns when the session has been stopped: by its owner, by one of its
    /// limits, or with the gateway.
    pub async fn until_stopped(&self) {
        tokio::select! {
            biased;
            () = self.terminals.services.lifecycle.shutdown.cancelled() => self.shell.stop(stopping()),
            () = keep_time(self.shell, self.grant, |it| it.end().is_some()) => {}
        }
    }

    /// Tells the session what is recorded, and stops it if that must be and cannot.
    async fn follow_recording<Never>(&self) -> Never {
        if let Some(recorder) = self.activity.recorder() {
            self.shell.tell(Event::Recording(recorder.takes()));
            let failure = recorder.failure().await;
            self.shell.tell(Event::Recording(Recording::Failed));
            if recorder.is_required() {
                self.shell.stop(failure);
            }
        }
        std::future::pending().await
    }
}

/// Tells the session of its deadlines and of the locks on `grant`, until it `is_done`.
pub async fn keep_time(shell: &Shell, grant: &Grant, is_done: impl Fn(&Session) -> bool) {
    let mut locked = grant.locked_since();
    shell.tell(Event::Locked(locked.map(Into::into)));
    while !shell.read(&is_done) {
        let deadline = shell.read(Session::deadline);
        tokio::select! {
            biased;
            () = grant.until(|it| it.locked_since() != locked) => {
                locked = grant.locked_since();
                shell.tell(Event::Locked(locked.map(Into::into)));
            }
            () = shell.to_supervisor.notified() => {}
            Some(()) = async { deadline.map(|it| sleep_until(it.into()))?.map(Some).await } => {
                shell.tell(Event::Tick);
            }
        }
    }
}

/// A failure's words can quote the command, which can hold a password, so only
/// its kind is logged.
fn log_end(shell: &Shell, remains: Option<Failure>) {
    let kind = |failure: &Failure| match failure {
        Failure::Gateway { code, .. } => code.code(),
        Failure::Cluster { status, .. } => format!("HTTP {status}"),
        Failure::Lost { .. } => "lost".to_owned(),
        _ => "failed".to_owned(),
    };
    let end = shell.read(|it| match it.end() {
        Some(End::Exited(code)) => format!("exit {code}"),
        Some(End::Failed(failure)) => kind(failure),
        Some(End::Unconfirmed) | None => "unconfirmed".to_owned(),
    });
    let session = &shell.request.id;
    match remains.as_ref().map(kind) {
        None => tracing::info!(session, end, "a session ended"),
        Some(hang_up) => tracing::warn!(
            session,
            end,
            hang_up,
            "a session ended, and its process may remain"
        ),
    }
}
