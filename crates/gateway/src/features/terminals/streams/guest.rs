//! Someone who has asked to watch. Getting in takes a yes from the cluster, and
//! being sent away takes a no.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use porthole_access::{Grant, Oversight, Permit};
use porthole_audit::Activity;
use porthole_basics::lock;
use porthole_basics::memory::Charge;
use porthole_protocol::failure::Failure;
use porthole_protocol::session::Position;
use porthole_session::{Event, Next, Role};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::super::shell::{Attachment, Shell};

/// A guest's stream.
pub struct Guest {
    /// Their place, once they are allowed.
    pub attachment: Option<Attachment>,
    /// Their own right to be there.
    pub permit: Arc<Permit>,
    shell: Arc<Shell>,
    asked: Option<(Role, Option<Position>)>,
    /// The cluster's last word on them.
    verdict: Arc<Mutex<Option<Result<(), Failure>>>>,
    /// A guest pays for their own snapshots, or they could make the owner shed.
    charge: Charge,
    _checks: AbortOnDropHandle<()>,
}

impl Guest {
    /// The memory that one holds with no snapshot.
    pub const BYTES: usize = 64 << 10;

    /// Starts to check the rights of `grant`, and wakes the socket at each verdict.
    pub fn new(
        grant: &Grant,
        shell: Arc<Shell>,
        asked: (Role, Option<Position>),
        wake: &Arc<Notify>,
        activity: Activity,
        charge: Charge,
    ) -> Self {
        let permit = match asked.0 {
            Role::Guest { key: None, .. } => {
                grant.permit_over(Oversight::WatchSessions, shell.scope())
            }
            _ => grant.permit(shell.permission()),
        };
        let (permit, verdict) = (Arc::new(permit), Arc::new(Mutex::new(None)));
        let kept = permit.clone();
        let (said, wake) = (verdict.clone(), wake.clone());
        let say = move |verdict| {
            *lock(&said) = Some(verdict);
            wake.notify_one();
        };
        let (session, guest) = (shell.request.id.clone(), grant.identity().name.clone());
        let checking = async move {
            let denial = match permit.check().await {
                Err(failure) => failure,
                Ok(()) => {
                    tracing::info!(session, guest, "a guest may watch");
                    activity.admit();
                    say(Ok(()));
                    permit.revoked().await
                }
            };
            // A refused token locks the whole socket instead.
            if denial.cluster_status() != Some(401) {
                activity.end(&denial);
                say(Err(denial));
            }
        };
        Self {
            attachment: None,
            permit: kept,
            shell,
            asked: Some(asked),
            verdict,
            charge,
            _checks: AbortOnDropHandle::new(tokio::spawn(checking)),
        }
    }

    /// Moves on by at most one message.
    pub fn next(&mut self, wake: &Arc<Notify>, inflates: bool, now: Instant) -> Next {
        let verdict = lock(&self.verdict).clone();
        if let Some(Err(failure)) = verdict {
            return self.refuse(failure);
        }
        if let Some((role, from)) = self.asked.take_if(|_| verdict.is_some()) {
            self.attachment = Some(self.shell.attach(role, from, wake));
        }
        let Some(attachment) = &self.attachment else {
            return Next::Wait(None);
        };
        let next = attachment.next(inflates, now);
        let held = self.shell.read(|it| it.bytes_of(attachment.viewer));
        (self.charge.try_set(Self::BYTES + held)).map_or_else(|why| self.refuse(why), |()| next)
    }

    /// This stream will not be back, so the keyboard does not wait for it.
    fn refuse(&self, why: Failure) -> Next {
        if let Some(attachment) = &self.attachment {
            self.shell.tell(Event::Detached(attachment.viewer, true));
        }
        Next::Refuse(why)
    }
}
