//! The task of one session: it runs the program, ends the session when its
//! time or its rights run out, and hangs up.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::End;
use porthole_shell::launch::{self, Launch};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::access::{Rights, Verdict};
use super::exec::{Exec, Stage};
use super::hang_up::{hang_up, unproven};
use super::limits::Limits;
use super::node_shell::NodeShell;
use super::random_text;
use super::session::Session;
use super::sign_in::SignIn;
use super::trail;
use crate::apart::apart;
use crate::audit::Actor;
use crate::metrics::{Counted, METRICS};
use crate::serve::Gateway;
use crate::upstream::Upstream;

/// How long a session that is stopped as it starts waits for a process to hang up.
const START_WAIT: Duration = Duration::from_secs(10);
/// How long hanging up may go on after a signal, within the gateway's own wait.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(7);

/// Why everything ends at a signal.
pub fn stopping() -> Failure {
    Failure::gateway(Refusal::ShuttingDown, "the gateway is stopping")
}

/// Sees a new session through to its release.
pub async fn run(
    gateway: Arc<Gateway>,
    upstream: Upstream,
    actor: Arc<Actor>,
    sign_in: Arc<SignIn>,
    session: Arc<Session>,
) {
    let _counted = Counted::in_gauge(&METRICS.sessions);
    let target = &session.request.target;
    tracing::info!(
        session = session.id,
        user = session.request.owner,
        cluster = target.cluster,
        namespace = target.namespace,
        pod = target.pod,
        container = target.container,
        attach = session.request.program.attach.map(|_| true),
        node = session.request.program.node,
        "opening a session"
    );
    let held = crate::peers::drain::hold();
    let too_late = async {
        gateway.shutdown.cancelled().await;
        sleep(SHUTDOWN_WAIT).await;
    };
    let whole = async {
        let Some(node) = &session.request.program.node else {
            return live(&gateway, &upstream, &sign_in, &session).await;
        };
        let shell = NodeShell {
            gateway: &gateway,
            upstream: &upstream,
            sign_in: &sign_in,
            session: &session,
        };
        Box::pin(shell.run(node)).await
    };
    let remains = {
        let life = pin!(async {
            tokio::select! {
                result = whole => result,
                () = apart(too_late) => Err(stopping()),
            }
        });
        trail::leave(&gateway, actor, &session, life).await.err()
    };
    let end = session.update(|state| {
        state.closed = Some(remains.clone());
        state.end.clone()
    });
    sign_in.wake_sockets();
    log_end(&session, end, remains);
    drop(held);

    // The owner may be away, and want to see how it ended.
    let released = async {
        while !session.state().is_released() {
            session.to_supervisor.notified().await;
        }
    };
    let waiting = timeout(gateway.config.sessions.grace, released);
    if gateway
        .shutdown
        .run_until_cancelled(waiting)
        .await
        .is_some()
    {
        session.update(|state| state.release());
    }
}

/// Runs the program until the session ends. An error says why it may remain.
pub async fn live(
    gateway: &Gateway,
    upstream: &Upstream,
    sign_in: &SignIn,
    session: &Session,
) -> Result<(), Failure> {
    let limits = &gateway.config.sessions;
    let Some(size) = session.state().output.as_ref().map(|output| output.size()) else {
        return Ok(());
    };
    let mark = random_text::<16>();
    let exec = Exec {
        upstream,
        sign_in,
        session,
        lanes: &gateway.sessions.lanes,
        keep_alive: limits.keep_alive,
        stage: watch::Sender::new(Stage::Starting),
    };
    let mut stage = exec.stage.subscribe();
    let launch = Launch::new(&session.request.program, size, &mark);
    let mut running = pin!(exec.run(launch).fuse());
    let ended = tokio::select! {
        biased;
        () = apart(gateway.shutdown.cancelled()) => Err(stopping()),
        end = &mut running => Ok(end),
        reason = apart(overdue(session, sign_in, limits)) => Err(reason),
        reason = apart(forbidden(upstream, sign_in, session, limits)) => Err(reason),
    };
    // An attach's process is the container's own, and a node shell's ends with its pod.
    if !session.request.program.is_exec() {
        session.update(|state| {
            state.end.get_or_insert(ended.unwrap_or_else(End::Failed));
        });
        return Ok(());
    }
    let end = match ended {
        Ok(end) => {
            session.update(|state| {
                state.end.get_or_insert_with(|| end.clone());
            });
            Some(end)
        }
        Err(reason) => {
            session.stop(reason);
            tokio::select! {
                biased;
                _ = stage.wait_for(|stage| matches!(stage, Stage::Running(_))) => None,
                end = &mut running => Some(end),
                () = sleep(START_WAIT) => {
                    let why = format!("it was still starting {START_WAIT:?} after it was closed");
                    return Err(unproven(&why));
                }
            }
        }
    };
    if !matches!(end, None | Some(End::Failed(Failure::Lost { .. }))) {
        return Ok(());
    }
    let argv = match stage.borrow().clone() {
        Stage::Starting => Some(launch::hang_up(&mark)),
        Stage::Running(argv) => argv,
    };
    let argv =
        argv.ok_or_else(|| unproven("the container has no sh to hang the process up with"))?;
    let mut hanging_up = Box::pin(hang_up(
        upstream,
        sign_in,
        &session.request.target,
        &argv,
        &mark,
    ));
    // A process that is blocked on its output could not act on the signal.
    tokio::select! {
        result = &mut hanging_up => result,
        _ = &mut running => hanging_up.await,
    }
}

/// Returns when the session has been stopped, or has been detached, idle or
/// locked for too long.
pub async fn overdue(session: &Session, sign_in: &SignIn, limits: &Limits) -> Failure {
    let mut credentials = sign_in.credential.subscribe();
    loop {
        let credential = credentials.borrow_and_update().clone();
        let locked = credential.locked_since();
        let (deadline, reason) = {
            let mut state = session.state();
            if let Some(End::Failed(reason)) = &state.end {
                return reason.clone();
            }
            state.set_locked(locked.is_some());
            state.deadline(locked, limits)
        };
        if deadline <= Instant::now() {
            return reason;
        }
        tokio::select! {
            () = sleep_until(deadline) => {}
            () = session.to_supervisor.notified() => {}
            _ = credentials.changed() => {}
            _ = credential.locked(), if locked.is_none() => {}
        }
    }
}

/// Returns when the cluster says that the owner may no longer exec there.
async fn forbidden(
    upstream: &Upstream,
    sign_in: &SignIn,
    session: &Session,
    limits: &Limits,
) -> Failure {
    let mut rights = Rights::of(upstream, &session.request);
    loop {
        sleep(limits.recheck).await;
        // A check that falls in a lock is made as soon as that ends.
        let mut credentials = sign_in.credential.subscribe();
        let good = credentials.wait_for(|credential| credential.locked_since().is_none());
        let Ok(credential) = good.await.map(|credential| credential.clone()) else {
            continue;
        };
        match Box::pin(rights.check(&credential.caller)).await {
            Verdict::Denied(failure) => return failure,
            Verdict::BadToken => credential.refuse(),
            Verdict::Allowed | Verdict::Unknown(_) => {}
        }
    }
}

/// A failure's words can quote the command, which can hold a password, so only
/// its kind is logged.
fn log_end(session: &Session, end: Option<End>, remains: Option<Failure>) {
    let kind = |failure: &Failure| match failure {
        Failure::Gateway { code, .. } => code.code(),
        Failure::Cluster { status, .. } => format!("HTTP {status}"),
        Failure::Lost { .. } => "lost".to_owned(),
        _ => "failed".to_owned(),
    };
    let end = match &end {
        Some(End::Exited(code)) => format!("exit {code}"),
        Some(End::Failed(failure)) => kind(failure),
        Some(End::Unconfirmed) | None => "unconfirmed".to_owned(),
    };
    match remains.as_ref().map(kind) {
        None => tracing::info!(session = session.id, end, "a session ended"),
        Some(hang_up) => tracing::warn!(
            session = session.id,
            end,
            hang_up,
            "a session ended, and its process may remain"
        ),
    }
}
