//! Answering `list` and `inspect`: an owner's shells on every replica, and those
//! that only their browser remembers.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use porthole_access::Grant;
use porthole_basics::ids::random_text;
use porthole_protocol::failure::Refusal;
use porthole_protocol::session::{FromGateway, Inspected, Inspection, SessionInfo};
use porthole_session::{Event, Holder, Session};
use tokio::time::timeout;

use super::owner::OwnedShells;
use super::{Terminals, life, remembered};

/// How long an answer waits to hear whether a durable shell is still there.
const LINK_WAIT: Duration = Duration::from_secs(3);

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
    let (_, (mut sessions, mut complete)) =
        tokio::join!(owned.check(check.as_deref()), others(check.clone()));
    let is_elsewhere = |mark: &str| sessions.iter().any(|it| it.mark.as_deref() == Some(mark));
    let lost = (remembered.into_iter())
        .filter(|it| it.mark.as_deref().is_some_and(|mark| !is_elsewhere(mark)));
    let mut adopted = Vec::new();
    for shell in lost {
        let (is_durable, client) = (shell.keeper.is_some(), random_text::<16>());
        match remembered::adopt(terminals, grant, owned, shell, Holder { client, stream: 0 }) {
            Ok((shell, true)) => {
                life::start(terminals, grant.lasting(), owned, shell.clone());
                adopted.push(shell);
            }
            // Its owner must not forget it for that.
            Err(why) if is_durable && !why.is(Refusal::BadRequest) => complete = false,
            _ => {}
        }
    }
    let looks = adopted.iter().map(async |shell| {
        let is_settled = shell.until(|it| it.has_started() || it.closed().is_some());
        timeout(LINK_WAIT, is_settled).await.ok();
        shell.check().await;
    });
    join_all(looks).await;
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
