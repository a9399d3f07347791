//! Shells that only their owner's browser remembers. Whatever is then done to one
//! is an exec as its owner, so a false memory gains nothing.

use std::sync::Arc;

use porthole_access::Grant;
use porthole_protocol::channel::Size;
use porthole_protocol::failure::Failure;
use porthole_protocol::session::SessionInfo;
use porthole_session::{Holder, Request, Session, stopping};
use porthole_shell::keeper;

use super::footprint::Footprint;
use super::owner::OwnedShells;
use super::shell::{Shell, now};
use super::{Terminals, check_target, helper_pod, malformed};

/// The lengths that a mark may have.
const MARK_LENGTH: std::ops::RangeInclusive<usize> = 12..=64;

/// The shell that is `remembered`, and whether it is new here and so has yet to be
/// started. A durable one is to be linked to, and any other is cut off.
pub fn adopt(
    terminals: &Terminals,
    grant: &Grant,
    owned: &OwnedShells,
    remembered: SessionInfo,
    opener: Holder,
) -> Result<(Arc<Shell>, bool), Failure> {
    let is_mark = |mark: &String| {
        MARK_LENGTH.contains(&mark.len())
            && mark.bytes().filter(u8::is_ascii_alphanumeric).count() >= *MARK_LENGTH.start()
    };
    let mark = remembered.mark.clone().filter(is_mark);
    let mark = mark.ok_or_else(|| malformed("no shell has such a mark"))?;
    let (target, mut program) = (remembered.target.clone(), remembered.program.clone());
    check_target(grant, &target, &program)?;
    let (folder, is_durable) = (remembered.keeper.as_ref(), remembered.keeper.is_some());
    if folder.is_some_and(|it| !keeper::is_folder(it, &mark) || !program.is_exec()) {
        return Err(malformed("that is not the folder of this shell’s keeper"));
    }
    // Taking one up is a way into its pod. Any other can only be looked at and hung up.
    if is_durable {
        grant.for_reason(program.reason.as_deref())?;
    }
    if !helper_pod::is_helper(&target, &program) {
        (program.node, program.copy) = (None, None);
    }
    let request = Request {
        id: terminals.services.access.ids.mint(),
        mark: mark.clone(),
        opener,
        owner: grant.identity().name.clone(),
        target,
        program,
        size: Size { cols: 80, rows: 24 },
    };
    let make = |_: &[Arc<Shell>]| {
        let lifecycle = &terminals.services.lifecycle;
        let quota = match is_durable {
            true if lifecycle.is_draining() || lifecycle.shutdown.is_cancelled() => {
                return Err(stopping());
            }
            true => &terminals.sessions,
            false => &terminals.screens,
        };
        let (slot, limits) = (
            quota.take(grant.identity().key)?,
            terminals.limits_of(&request.program),
        );
        let session = Session::adopted(request.clone(), limits, remembered, now());
        let footprint = Footprint::new(grant.memory(), request.size)?;
        Ok(Shell::new(request, session, Some(slot), footprint))
    };
    let is_held = |it: &Session| !it.is_released() && !it.has_moved();
    owned.find_or_add(|it| it.request.mark == mark && it.read(is_held), make)
}
