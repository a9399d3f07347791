//! Places under the limit on sessions. A running shell has one, and the screen
//! of one that is over has another kind, so that it keeps no new shell out.

use porthole_basics::lock;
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

/// Moves a shell whose output is over to a place for screens. If none is free,
/// the oldest goes: one that never started first, then its user's before anyone else's,
/// and a seen one before an unseen one. If all are cut off, it keeps the place that it has.
pub fn keep_screen(processes: &Processes) {
    let Processes {
        terminals,
        grant,
        shell,
        ..
    } = *processes;
    if shell.read(Session::is_cut_off) {
        return;
    }
    let take = || terminals.screens.take(grant.identity().key).ok();
    let slot = take().or_else(|| {
        let is_finished =
            |it: &Session| it.closed().is_some() && !it.is_cut_off() && !it.is_released();
        let (own, is_own_limit) = (
            grant.owner(),
            // Anyone can be denied, so that takes nobody else's place.
            terminals.screens.is_full_for(grant.identity().key)
                || !shell.read(Session::has_started),
        );
        let owners = lock(&terminals.owners).clone().into_iter();
        let screens = (owners.filter(|(owner, _)| !is_own_limit || owner.user == own.user))
            .flat_map(|(owner, owned)| {
                owned
                    .all(is_finished)
                    .into_iter()
                    .map(move |it| (owner, it))
            });
        let (_, oldest) = screens.min_by_key(|(owner, it)| {
            (
                it.read(Session::has_started),
                owner.user != own.user,
                it.read(Session::is_listed),
                *owner != own,
                it.opened,
            )
        })?;
        oldest.tell(Event::Forgotten);
        take()
    });
    match slot {
        Some(slot) => shell.set_slot(slot),
        None if !shell.read(Session::has_started) => shell.drop_slot(),
        None => {}
    }
}
