//! Places under the limit on sessions. A running shell has one, and the screen
//! of one that is over has another kind, so that it keeps no new shell out.

use porthole_session::{By, Event, Session};

use super::owner::OwnedShells;
use super::processes::Processes;
use super::{ended, process};

/// Gives a new shell that has no place that of its owner's oldest idle detached
/// one. Without any, the shell is refused, and this returns false.
pub async fn find(processes: &Processes<'_>, owned: &OwnedShells) -> bool {
    let Processes {
        terminals,
        grant,
        shell,
        ..
    } = *processes;
    if shell.has_slot() {
        return true;
    }
    let others = owned.all(Session::may_make_room);
    futures_util::future::join_all(others.iter().map(|other| other.check())).await;
    for other in others {
        let reason = ended("the session was idle and detached, and made room for a new one");
        if let Some(slot) = other.give_up_slot(reason) {
            shell.set_slot(slot);
            return true;
        }
    }
    match terminals.sessions.take(grant.identity().key) {
        Ok(slot) => shell.set_slot(slot),
        Err(failure) => {
            let (program, target) = (&shell.request.program, &shell.request.target);
            (terminals.services.audit).note(
                process::action(program),
                grant,
                target,
                &failure,
                process::details(program),
            );
            shell.stop(failure, By::Owner);
        }
    }
    shell.has_slot()
}

/// Moves a shell whose output is over to a place for screens. If none is free its
/// owner's oldest screen goes, seen ones first, and failing that it keeps the place it has.
pub fn keep_screen(processes: &Processes, owned: &OwnedShells) {
    if processes.shell.read(Session::is_cut_off) {
        return;
    }
    let take = || {
        processes
            .terminals
            .screens
            .take(processes.grant.identity().key)
            .ok()
    };
    let slot = take().or_else(|| {
        let finished =
            owned.all(|it| it.closed().is_some() && !it.is_cut_off() && !it.is_released());
        (finished
            .iter()
            .min_by_key(|it| it.read(Session::is_listed))?)
        .tell(Event::Forgotten);
        take()
    });
    if let Some(slot) = slot {
        processes.shell.set_slot(slot);
    }
}
