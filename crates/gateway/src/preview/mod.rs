//! Previews: a pod's HTTP port, reached by port-forward, on a host of its own.
//!
//! The console manages them through [`api`]. Requests to their hosts never
//! reach the guard or a route: [`door`] takes them first.

pub mod api;
pub mod door;
#[cfg(test)]
mod fuzz;
mod headers;
mod passes;
mod port;
mod proxy;
mod settings;
mod tunnel;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use porthole_protocol::failure::{Failure, Refusal};

use crate::audit::Actor;
use crate::serve::Gateway;
use crate::sessions::Owner;
use port::{Preview, Subject};
use porthole_basics::lock;
pub use settings::{Domain, Settings};

/// How many ended previews are remembered, to tell their owners why.
const REMEMBERED: usize = 256;

/// Every preview.
#[derive(Default)]
pub struct Previews(Mutex<All>);

#[derive(Default)]
struct All {
    open: Vec<Arc<Preview>>,
    ended: VecDeque<Ended>,
}

/// A preview that ended without its owner's asking.
struct Ended {
    owner: Owner,
    subject: Subject,
    why: String,
}

impl Previews {
    fn find(&self, is_it: impl Fn(&Preview) -> bool) -> Option<Arc<Preview>> {
        lock(&self.0)
            .open
            .iter()
            .find(|preview| is_it(preview))
            .cloned()
    }

    /// Fails if `owner` may not open another.
    fn check_room(&self, settings: &Settings, owner: Owner) -> Result<(), Failure> {
        lock(&self.0).check_room(settings, owner)
    }

    /// Opens `preview` to visitors, and minds it until it ends.
    fn add(gateway: &Arc<Gateway>, preview: &Arc<Preview>, actor: &Actor) -> Result<(), Failure> {
        let (owner, subject) = (preview.seat.owner(), &preview.subject);
        let mut all = lock(&gateway.previews.0);
        all.check_room(&gateway.config.previews, owner)?;
        all.ended
            .retain(|old| old.owner != owner || !old.subject.is_like(subject));
        all.open.push(preview.clone());
        drop(all);
        tracing::info!(
            user = preview.seat.user(),
            cluster = subject.target.cluster,
            namespace = subject.target.namespace,
            pod = subject.target.pod,
            port = subject.port,
            "a preview opened"
        );
        let mut activity =
            (gateway.audit).begin("preview", actor, &subject.target, || subject.details());
        let (gateway, preview) = (gateway.clone(), preview.clone());
        tokio::spawn(async move {
            let (config, _held) = (&gateway.config, crate::peers::drain::hold());
            let minding = preview.mind(config.previews.preview_idle, config.sessions.recheck);
            if let Some(why) = preview.ended.run_until_cancelled(minding).await {
                activity.set("reason", why.clone());
                gateway.previews.end(&preview, why);
            }
        });
        Ok(())
    }

    /// Ends `preview`, and remembers `why` if there is something to tell.
    fn end(&self, preview: &Arc<Preview>, why: Option<String>) {
        let mut all = lock(&self.0);
        all.open.retain(|other| !Arc::ptr_eq(other, preview));
        preview.ended.cancel();
        let Subject { target, port, .. } = &preview.subject;
        tracing::info!(
            user = preview.seat.user(),
            pod = target.pod,
            port,
            why,
            "a preview ended"
        );
        if let Some(why) = why {
            let (owner, subject) = (preview.seat.owner(), preview.subject.clone());
            all.ended.truncate(REMEMBERED - 1);
            all.ended.push_front(Ended {
                owner,
                subject,
                why,
            });
        }
    }
}

impl All {
    fn check_room(&self, settings: &Settings, owner: Owner) -> Result<(), Failure> {
        let (per_user, in_all) = (settings.max_previews_per_user, settings.max_previews);
        let theirs = self
            .open
            .iter()
            .filter(|preview| preview.seat.owner().user == owner.user);
        let message = if theirs.count() >= per_user {
            format!(
                "one user may have {per_user} previews; close one, or raise --max-previews-per-user"
            )
        } else if self.open.len() >= in_all {
            format!("the gateway is at its limit of {in_all} previews; --max-previews raises it")
        } else {
            return Ok(());
        };
        Err(Failure::gateway(Refusal::Limit, message))
    }
}
