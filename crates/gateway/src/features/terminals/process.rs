//! Running one shell's program, audited and recorded, until its output is over.

use std::pin::pin;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::FusedFuture;
use porthole_audit::{Activity, Outcome, Scene};
use porthole_cluster::Transport;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::{End, Program};
use porthole_protocol::session::{Recording, Work};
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
/// How long a keeper whose shell was hung up may take to say so, and be told to go.
const LAST_WORD: Duration = Duration::from_secs(3);

/// The running of one shell's program.
pub struct Process<'a> {
    pub processes: &'a Processes<'a>,
    /// Its lines in the audit log, and its recording.
    pub activity: &'a Activity,
    /// Those of the guest whose keys it is being sent.
    pub turn: Mutex<Option<Activity>>,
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
        Program { copy: Some(_), .. } => "pod-copy",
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
    json!({"protocol": "session", "command": command, "node": program.node, "copyOf": program.copy, "tty": tty})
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
    let keeper = shell.read(|it| it.keeper().map(str::to_owned));
    let is_durable =
        keeper.is_some() || terminals.wants_keeper(&target.cluster, program) == Ok(true);
    let durable = is_durable.then(|| request.mark.clone());
    let mut details = details(program);
    details["session"] = request.id.as_str().into();
    details["durable"] = durable.clone().into();
    let scene = Scene {
        command,
        node,
        tty: has_tty(program),
        size,
        durable,
    };
    let action = keeper.as_ref().map_or(action(program), |_| "take-up");
    let beginning =
        (terminals.services.audit).begin_recorded(action, grant, target, details, scene);
    let mut activity = match Box::pin(beginning).await {
        Ok(activity) => activity,
        Err(failure) => {
            shell.stop(failure.clone(), By::Gateway);
            return keeper.map_or(Left::Nothing, |_| Left::CutOff(failure));
        }
    };
    if let Some(id) = activity.recording() {
        shell.recording.get_or_init(|| id.into());
    }
    let process = Process {
        processes,
        activity: &activity,
        turn: Mutex::default(),
    };
    let life = async {
        match program.has_own_pod() {
            true => Box::pin(process.run_in_own_pod()).await,
            false => process.run(is_durable).await,
        }
    };
    let left = tokio::select! {
        biased;
        never = process.follow_recording() => never,
        left = unless_too_late(terminals, life) => left,
    };
    process.end_last_turn();
    activity.set("mayRemain", left.reason().map(|_| true));
    let (end, started) = shell.read(|it| (it.end().cloned(), it.has_started()));
    Box::pin(activity.finish(end.map_or(Outcome::Closed, Outcome::from), started)).await;
    left
}

impl Process<'_> {
    /// Runs the program until the session ends, under a keeper if it `is_durable`.
    pub async fn run(&self, is_durable: bool) -> Left {
        let (shell, request) = (self.shell, &self.shell.request);
        let running = async {
            if is_durable && let Some(end) = Box::pin(self.keep()).await {
                return end;
            }
            let size = shell.read(Session::size).unwrap_or(request.size);
            self.exec(Launch::new(&request.program, size, &request.mark))
                .await
        };
        let mut running = pin!(running.fuse());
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
        // An attach's process is the container's own, and one in a helper pod ends with that.
        if request.program.attach.is_some()
            || (request.program.has_own_pod() && shell.read(Session::must_hang_up))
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
        match end {
            Some(End::Failed(Failure::Lost { .. }))
                if request.program.copy.is_some() && Box::pin(self.check()).await.is_some() =>
            {
                let words = "its copy of the pod is kept, and a new shell opens there";
                return Left::CutOff(Failure::gateway(Refusal::CutOff, words));
            }
            None | Some(End::Failed(Failure::Lost { .. })) => {}
            Some(End::Failed(why)) if self.is_durable() && !shell.read(Session::must_hang_up) => {
                return self.left_without_a_link(why).await;
            }
            Some(End::Failed(_)) if self.is_durable() => {}
            Some(_) => return Left::Nothing,
        }
        let mut hanging_up = Box::pin(self.hang_up());
        // A process that is blocked on its output could not act on the signal.
        let left = tokio::select! {
            left = &mut hanging_up => left,
            _ = &mut running => return hanging_up.await,
        };
        if self.is_durable() && !running.is_terminated() && matches!(left, Left::Nothing) {
            timeout(LAST_WORD, running).await.ok();
        }
        left
    }

    /// What is left of a durable shell to which, for this reason, there will be no new link.
    async fn left_without_a_link(&self, why: Failure) -> Left {
        if why.is(Refusal::Moved) || why.is(Refusal::NoKeeper) {
            return Left::Maybe(why);
        }
        if !why.is(Refusal::KeeperGone) {
            return Left::CutOff(why);
        }
        // Someone may have deleted only the keeper's files.
        match self.check().await {
            Some(Work::Idle | Work::Running(_)) => self.hang_up().await,
            Some(Work::Unknown) | None => Left::Nothing,
        }
    }

    /// What happened to the pod, where `end` is one that the pod's own end would bring.
    async fn cause_of(&self, end: &End) -> Option<String> {
        // Runtimes report a kill as 128 plus the signal, or as -1 or 255.
        let was_killed = matches!(end, End::Exited(-1 | 137 | 143 | 255));
        let was_killed =
            was_killed || matches!(end, End::Failed(why) if why.is(Refusal::KeeperGone));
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
