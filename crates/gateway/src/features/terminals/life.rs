//! The task of one shell, from its start until it is forgotten: its timers, its
//! checks, and what follows the end of its output.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use porthole_access::Grant;
use porthole_audit::Outcome;
use porthole_basics::ids::digest;
use porthole_basics::lock;
use porthole_basics::metrics::{Counted, METRICS};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::End;
use porthole_protocol::session::Work;
use porthole_session::{By, Event, Session, stopping};
use serde_json::json;
use tokio::time::{Instant, sleep_until, timeout};

use super::owner::OwnedShells;
use super::processes::{Left, Processes, Stage};
use super::shell::Shell;
use super::{Terminals, helper_pod, overseen, process, room};

/// How long a stopping gateway goes on when no hang-up is answered, within its own wait.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(7);

/// Sees a shell through to its release: a new one, or one that was adopted.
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
    // Only a shell that is cut off can have come this far with a reason that will not do.
    let grant = (grant.for_reason(shell.request.program.reason.as_deref())).unwrap_or(grant);
    lock(&terminals.shared).insert(digest(&shell.request.id), Arc::downgrade(&shell));
    let is_new = !shell.read(Session::is_cut_off);
    let (work, shutdown) = (
        is_new.then(|| lifecycle.work.token()),
        lifecycle.shutdown.clone(),
    );
    lifecycle.tasks.spawn(async move {
        let runs = shell.read(|it| it.is_cut_off() || it.keeper().is_some());
        let stage = if runs { Stage::Running(Some("sh".into())) } else { Stage::Starting };
        let processes = Processes::new(&terminals, &grant, &shell, stage);
        let living = async {
            let _listed = terminals.services.register.add(overseen::entry(&shell, &grant));
            if is_new {
                let _counted = Counted::in_gauge(&METRICS.sessions);
                let left = match Box::pin(room::find(&processes, &owned)).await {
                    true => Box::pin(process::audited(&processes)).await,
                    false => Left::Nothing,
                };
                log_end(&shell, &left);
                conclude(&processes, &owned, left);
            }
            Box::pin(while_cut_off(&processes, &owned)).await;
        };
        // A drain does not wait for a shell that outlives the gateway.
        let holding_up_a_drain = async {
            shell.until(|it| it.closed().is_some() || (it.has_started() && it.keeper().is_some())).await;
            drop(work);
            pending().await
        };
        tokio::select! {
            biased;
            never = follow_locks(&shell, &grant) => never,
            () = living => {}
            () = holding_up_a_drain => {}
            () = keep_time(&shell) => {}
            never = check_when_due(&shell, || Box::pin(processes.check())) => never,
            never = processes.stand_by() => never,
            () = async { terminals.services.lifecycle.drain.wait().await; shell.tell(Event::Draining); pending().await } => {}
        }
        if !shell.read(Session::is_cut_off) {
            Box::pin(processes.dismiss_standby()).await;
        }
        // A screen can wait for a day, and needs no token.
        drop(processes);
        drop(grant);
        let waiting = async {
            tokio::select! {
                () = keep_time(&shell) => {}
                () = shell.until(Session::is_released) => {}
            }
        };
        shutdown.run_until_cancelled(waiting).await;
    });
}

/// Hangs up a shell that is cut off each time that it is stopped, until it no longer is.
async fn while_cut_off(processes: &Processes<'_>, owned: &OwnedShells) {
    let Processes {
        terminals,
        grant,
        shell,
        ..
    } = *processes;
    let (request, shutdown) = (&shell.request, &terminals.services.lifecycle.shutdown);
    let stopped = || shell.until(|it| it.closed().is_none() || !it.is_cut_off());
    while shutdown.run_until_cancelled(stopped()).await.is_some() && shell.read(Session::is_cut_off)
    {
        let ending = async {
            let left = processes.hang_up().await;
            match request.program.has_own_pod() {
                true => helper_pod::remove_helper(processes, left).await,
                false => left,
            }
        };
        let left = unless_too_late(terminals, ending).await;
        let outcome = left.reason().map_or(Outcome::Succeeded, Outcome::from);
        (terminals.services.audit).note(
            "hang-up",
            grant,
            &request.target,
            without_words(outcome),
            json!({"session": request.id}),
        );
        conclude(processes, owned, left);
    }
    owned.wake_sockets();
}

/// The words about what is left can quote a command line, and so a password.
fn without_words(outcome: Outcome) -> Outcome {
    match outcome {
        Outcome::Failed(Failure::Cluster { .. }) | Outcome::Succeeded => outcome,
        _ => Outcome::Unknown,
    }
}

/// Tells the session what is left of it.
fn conclude(processes: &Processes, owned: &OwnedShells, left: Left) {
    room::keep_screen(processes);
    processes.shell.tell(match left {
        Left::CutOff(why) if !owned.is_signing_out() => Event::CutOff(why),
        left => Event::Closed(left.reason().cloned()),
    });
    if !processes.shell.has_slot() {
        processes.shell.tell(Event::Forgotten);
    }
    owned.wake_sockets();
}

/// Gives up on `ending` if the gateway stops, and then gets no answer to any hang-up for a while.
pub async fn unless_too_late(terminals: &Terminals, ending: impl Future<Output = Left>) -> Left {
    let too_late = async {
        terminals.services.lifecycle.shutdown.cancelled().await;
        while timeout(SHUTDOWN_WAIT, terminals.turns.progress.notified())
            .await
            .is_ok()
        {}
    };
    tokio::select! {
        biased;
        left = ending => left,
        () = too_late => Left::CutOff(stopping()),
    }
}

/// Returns when the session has been stopped: by its owner, by one of its limits, or with the gateway.
pub async fn until_stopped(terminals: &Terminals, shell: &Shell) {
    let stopping_with_the_gateway = async {
        terminals.services.lifecycle.shutdown.cancelled().await;
        // A durable shell is let go instead.
        shell.until(|it| it.keeper().is_none()).await;
    };
    tokio::select! {
        biased;
        () = stopping_with_the_gateway => shell.stop(stopping(), By::Gateway),
        () = shell.until(|it| it.end().is_some()) => {}
    }
}

/// Tells the session of the locks on `grant`.
pub async fn follow_locks<Never>(shell: &Shell, grant: &Grant) -> Never {
    loop {
        let locked = grant.locked_since();
        shell.tell(Event::Locked(locked.map(Into::into)));
        grant.until(|it| it.locked_since() != locked).await;
    }
}

/// Tells the session of its deadlines, for ever.
async fn keep_time(shell: &Shell) {
    loop {
        until_due(shell, Session::deadline).await;
        shell.tell(Event::Tick);
    }
}

/// Tells the session what `check` finds, whenever a timer or its owner wants to know.
pub async fn check_when_due<Never, Found: Future<Output = Option<Work>>>(
    shell: &Shell,
    check: impl Fn() -> Found,
) -> Never {
    loop {
        tokio::select! {
            () = until_due(shell, Session::next_check) => {}
            () = shell.check_wanted.notified() => {}
        }
        let began = Instant::now();
        let found = check().await;
        if found.is_none() && shell.read(|it| it.is_cut_off() && it.closed().is_some()) {
            shell.tell(Event::Closed(None));
        }
        // A running shell's end is its stream's to report.
        shell.checked(found.unwrap_or_default(), began);
    }
}

/// Waits for the time that the session gives to `when`. Input and output put
/// that off without waking anyone, so it is asked again when the time has come.
async fn until_due(shell: &Shell, when: fn(&Session) -> Option<std::time::Instant>) {
    let mut changes = shell.changes.subscribe();
    loop {
        match shell.read(when).map(Instant::from_std) {
            Some(at) if at <= Instant::now() => return,
            Some(at) => tokio::select! {
                () = sleep_until(at) => {}
                _ = changes.changed() => {}
            },
            None => drop(changes.changed().await),
        }
    }
}

/// A failure's words can quote the command, which can hold a password, so only
/// its kind is logged.
fn log_end(shell: &Shell, left: &Left) {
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
    match left
        .reason()
        .filter(|why| !why.is(Refusal::Moved))
        .map(kind)
    {
        None => tracing::info!(session, end, "a session ended"),
        Some(hang_up) => tracing::warn!(
            session,
            end,
            hang_up,
            "a session ended, and its process may remain"
        ),
    }
}
