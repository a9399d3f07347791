//! Answering `list` and `inspect`: an owner's shells on every replica, and those
//! that only their browser remembers.

use std::sync::Arc;

use futures_util::future::{BoxFuture, join_all};
use porthole_access::Grant;
use porthole_basics::ids::random_text;
use porthole_protocol::session::{FromGateway, Inspected, Inspection, SessionInfo};
use porthole_session::{Event, Holder, Request, Session};

use super::footprint::Footprint;
use super::owner::OwnedShells;
use super::shell::Shell;
use super::{Terminals, life, node_shell};

/// The lengths that a mark may have.
const MARK_LENGTH: std::ops::RangeInclusive<usize> = 12..=64;

/// The shells on the other replicas, and whether all of those answered.
pub type OthersShells<'a> = BoxFuture<'a, (Vec<SessionInfo>, bool)>;

/// The answer to `inspection` or, without one, to `list`. `others` is given the sessions to check.
pub async fn answer<'a>(
    terminals: &Arc<Terminals>,
    grant: &Grant,
    owned: &Arc<OwnedShells>,
    inspection: Option<Inspection>,
    others: impl FnOnce(Option<Vec<String>>) -> OthersShells<'a>,
) -> FromGateway {
    let request = inspection.as_ref().map(|it| it.request);
    // A token that is no longer good does nothing in a pod, and learns nothing new.
    let (check, remembered) = match inspection.filter(|_| grant.locked_since().is_none()) {
        Some(it) => (it.check, it.remembered),
        None => (Some(Vec::new()), Vec::new()),
    };
    let (_, (mut sessions, complete)) =
        tokio::join!(owned.check(check.as_deref()), others(check.clone()));
    let is_elsewhere = |mark: &str| sessions.iter().any(|it| it.mark.as_deref() == Some(mark));
    let lost = (remembered.into_iter())
        .filter(|it| it.mark.as_deref().is_some_and(|mark| !is_elsewhere(mark)));
    let adopted = Vec::from_iter(lost.filter_map(|it| adopt(terminals, grant, owned, it)));
    join_all(adopted.iter().map(|it| it.check())).await;
    for shell in owned.all(Session::is_cut_off) {
        // A replica that was only silent has come back.
        if (sessions.iter())
            .any(|it| it.end.is_none() && it.mark.as_ref() == Some(&shell.request.mark))
        {
            shell.tell(Event::Forgotten);
        }
    }
    sessions.extend(owned.listed());
    sessions.sort_by_key(|it| std::cmp::Reverse(it.age_seconds));
    match request {
        Some(request) => FromGateway::Inspected(Inspected {
            request,
            sessions,
            complete,
        }),
        None => FromGateway::Sessions(sessions.into_iter().filter(|it| it.end.is_none()).collect()),
    }
}

/// Holds a `remembered` session as cut off, unless it is known here. Whatever is
/// then done to it is an exec as its owner, so a false memory gains nothing.
fn adopt(
    terminals: &Arc<Terminals>,
    grant: &Grant,
    owned: &Arc<OwnedShells>,
    remembered: SessionInfo,
) -> Option<Arc<Shell>> {
    let is_mark = |mark: &String| {
        MARK_LENGTH.contains(&mark.len())
            && mark.bytes().filter(u8::is_ascii_alphanumeric).count() >= *MARK_LENGTH.start()
    };
    let mark = remembered.mark.clone().filter(is_mark)?;
    let (target, mut program) = (remembered.target.clone(), remembered.program.clone());
    super::check_target(grant, &target, &program).ok()?;
    program.node = program.node.filter(|_| node_shell::is_helper(&target));
    let request = Request {
        id: terminals.services.access.ids.mint(),
        mark: mark.clone(),
        opener: Holder {
            client: random_text::<16>(),
            stream: 0,
        },
        owner: grant.identity().name.clone(),
        target,
        program,
        size: porthole_protocol::channel::Size { cols: 80, rows: 24 },
    };
    let make = |_: &[Arc<Shell>]| {
        let (slot, limits) = (
            terminals.screens.take(grant.identity().key)?,
            terminals.limits_of(&request.program),
        );
        let session = Session::adopted(request.clone(), limits, remembered, super::shell::now());
        let footprint = Footprint::new(grant.memory(), request.size)?;
        Ok(Shell::new(request, session, Some(slot), footprint))
    };
    let is_it = |it: &Shell| it.request.mark == mark && !it.read(Session::is_released);
    let (shell, _) = owned
        .find_or_add(is_it, make)
        .ok()
        .filter(|(_, is_new)| *is_new)?;
    life::start(terminals, grant.lasting(), owned, shell.clone());
    Some(shell)
}
