//! Running one shell's program, audited and recorded, until its output is over.

use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use porthole_audit::{Activity, Outcome, Scene};
use porthole_cluster::Transport;
use porthole_protocol::failure::Failure;
use porthole_protocol::launch::{End, Program};
use porthole_protocol::session::Recording;
use porthole_session::{By, Event, Session};
use porthole_shell::launch::Launch;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::life::{unless_too_late, until_stopped};
use super::processes::{Left, Processes, Stage, unproven};

/// How long a session that is stopped as it starts waits for a process to hang up.
const START_WAIT: Duration = Duration::from_secs(10);
/// How long an end waits for what the API server says of the pod.
const CAUSE_WAIT: Duration = Duration::from_secs(2);

/// The running of one shell's program.
pub struct Process<'a> {
    pub processes: &'a Processes<'a>,
    /// Its lines in the audit log, and its recording.
    pub activity: &'a Activity,
}

impl<'a> std::ops::Deref for Process<'a> {
    type Target = Processes<'a>;

    fn deref(&self) -> &Self::Target {
        self.processes
    }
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

/// Runs a shell, audited and recorded as the operator wants.
pub async fn audited(processes: &Processes<'_>) -> Left {
    let Processes {
        terminals,
        grant,
        shell,
        ..
    } = *processes;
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
            shell.stop(failure, By::Gateway);
            return Left::Nothing;
        }
    };
    let process = Process {
        processes,
        activity: &activity,
    };
    let life = async {
        match &program.node {
            Some(node) => Box::pin(process.run_on_node(node)).await,
            None => process.run().await,
        }
    };
    let left = tokio::select! {
        biased;
        never = process.follow_recording() => never,
        left = unless_too_late(terminals, life) => left,
    };
    activity.set("mayRemain", left.reason().map(|_| true));
    let (end, started) = shell.read(|it| (it.end().cloned(), it.has_started()));
    Box::pin(activity.finish(end.map_or(Outcome::Closed, Outcome::from), started)).await;
    left
}

impl Process<'_> {
    /// Runs the program until the session ends.
    pub async fn run(&self) -> Left {
        let (shell, request) = (self.shell, &self.shell.request);
        let size = shell.read(Session::size).unwrap_or(request.size);
        let mut running = pin!(
            self.exec(Launch::new(&request.program, size, &request.mark))
                .fuse()
        );
        let permit = self.grant.permit(shell.permission());
        let mut end = tokio::select! {
            biased;
            () = until_stopped(self.terminals, shell) => None,
            end = &mut running => Some(end),
            denial = permit.revoked() => {
                shell.stop(denial, By::Gateway);
                None
            }
        };
        if let Some(end) = &end {
            if let Ok(Some(cause)) = timeout(CAUSE_WAIT, Box::pin(self.cause_of(end))).await {
                shell.tell(Event::Explained(cause));
            }
            shell.tell(Event::Ended(end.clone()));
        }
        // An attach's process is the container's own, and a node shell's ends with its pod.
        if request.program.attach.is_some()
            || (request.program.node.is_some() && shell.read(Session::must_hang_up))
        {
            return Left::Nothing;
        }
        if end.is_none() {
            let mut stage = self.stage.subscribe();
            end = tokio::select! {
                biased;
                _ = stage.wait_for(|stage| *stage != Stage::Starting) => None,
                end = &mut running => Some(end),
                () = sleep(START_WAIT) => {
                    return Left::CutOff(unproven(&format!("it was still starting {START_WAIT:?} after it was closed")));
                }
            };
        }
        if !matches!(end, None | Some(End::Failed(Failure::Lost { .. }))) {
            return Left::Nothing;
        }
        let mut hanging_up = Box::pin(self.hang_up());
        // A process that is blocked on its output could not act on the signal.
        tokio::select! {
            left = &mut hanging_up => left,
            _ = &mut running => hanging_up.await,
        }
    }

    /// What happened to the pod, where `end` is one that the pod's own end would bring.
    async fn cause_of(&self, end: &End) -> Option<String> {
        // Runtimes report a kill as 128 plus the signal, or as -1 or 255.
        let was_killed = matches!(end, End::Exited(-1 | 137 | 143 | 255));
        if !was_killed && !matches!(end, End::Unconfirmed | End::Failed(Failure::Lost { .. })) {
            return None;
        }
        let (target, opened) = (&self.shell.request.target, self.shell.opened);
        loop {
            let cause = Box::pin(self.grant.api().fate(target, opened)).await.ok()?;
            if cause.is_some() || !was_killed {
                return cause;
            }
            // A kubelet reports what it has killed a moment later.
            sleep(CAUSE_WAIT / 4).await;
        }
    }

    /// Tells the session what is recorded, and stops it if that must be and cannot.
    async fn follow_recording<Never>(&self) -> Never {
        if let Some(recorder) = self.activity.recorder() {
            self.shell.tell(Event::Recording(recorder.takes()));
            let failure = recorder.failure().await;
            self.shell.tell(Event::Recording(Recording::Failed));
            if recorder.is_required() {
                self.shell.stop(failure, By::Gateway);
            }
        }
        std::future::pending().await
    }
}
