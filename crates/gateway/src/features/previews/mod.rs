//! Previews: a pod's HTTP port, reached by port-forward, on a host of its own.
//!
//! The console manages them through `calls`. Requests to their hosts never reach
//! the origin checks or a route: `visitors` takes them first.

mod calls;
#[cfg(test)]
mod fuzz;
mod headers;
mod port;
mod proxy;
mod secrets;
mod tunnel;
mod visitors;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::routing::post;
use porthole_access::Owner;
use porthole_basics::lock;
use porthole_basics::quota::{Quota, Slot};
use porthole_protocol::api::previews as wire;
use porthole_protocol::api::sessions::Kind;

use crate::register::Entry;
use crate::services::Services;
use crate::settings::PreviewSettings;
pub use calls::read_call;
use port::Preview;
pub use visitors::serve_visitors;

/// How many ended previews are remembered, to tell their owners why.
const REMEMBERED: usize = 256;
/// How long a draining gateway stays for a preview, which can be opened again elsewhere.
const DRAIN_WAIT: std::time::Duration = std::time::Duration::from_mins(1);

/// Every preview.
pub struct Previews {
    services: Arc<Services>,
    settings: PreviewSettings,
    /// Whether the gateway itself serves HTTPS.
    has_tls: bool,
    ping: Duration,
    quota: Arc<Quota>,
    all: Mutex<All>,
}

#[derive(Default)]
struct All {
    open: Vec<(Arc<Preview>, Slot)>,
    /// Those that ended without their owners' asking.
    ended: VecDeque<(Owner, wire::Preview)>,
}

/// The route of the console's calls.
pub fn routes(previews: &Arc<Previews>) -> Router {
    Router::new().route(wire::PATH, post(calls::handle).with_state(previews.clone()))
}

impl Previews {
    /// None yet. Their ways to pods get a ping every `ping`.
    pub fn new(
        services: &Arc<Services>,
        settings: PreviewSettings,
        has_tls: bool,
        ping: Duration,
    ) -> Arc<Self> {
        let (per_user, in_all) = (settings.max_previews_per_user, settings.max_previews);
        let quota = Quota::new("previews", "--max-previews", per_user, in_all);
        Arc::new(Self {
            services: services.clone(),
            settings,
            has_tls,
            ping,
            quota,
            all: Mutex::default(),
        })
    }

    /// The previews of `owner` on this replica, the open ones first.
    pub fn list(&self, owner: Owner) -> Vec<wire::Preview> {
        let all = lock(&self.all);
        let open = (all.open.iter().rev()).filter(|(it, _)| it.grant.owner() == owner);
        let ended = all.ended.iter().filter(|(whose, _)| *whose == owner);
        (open.map(|(it, _)| it.describe()))
            .chain(ended.map(|(_, it)| it.clone()))
            .collect()
    }

    fn find(&self, is_it: impl Fn(&Preview) -> bool) -> Option<Arc<Preview>> {
        let all = lock(&self.all);
        all.open
            .iter()
            .map(|(it, _)| it)
            .find(|it| is_it(it))
            .cloned()
    }

    /// Opens `preview` to visitors, and watches over it until it ends.
    fn add(self: &Arc<Self>, preview: &Arc<Preview>, slot: Slot) {
        let (grant, target, mut all) = (&preview.grant, &preview.target, lock(&self.all));
        (all.ended).retain(|(owner, old)| *owner != grant.owner() || old.port != preview.port);
        all.open.push((preview.clone(), slot));
        drop(all);
        tracing::info!(
            user = grant.identity().name,
            cluster = target.cluster,
            namespace = target.namespace,
            pod = target.pod,
            port = preview.port.port,
            "a preview opened"
        );
        let mut activity = (self.services.audit).begin("preview", grant, target, preview.details());
        let entry = Entry::new(&preview.id, Kind::Preview, grant, target, preview.clone());
        let listed = self.services.register.add(entry);
        let (previews, preview) = (self.clone(), preview.clone());
        let (lifecycle, ended) = (self.services.lifecycle.clone(), preview.ended.clone());
        tokio::spawn(
            self.services
                .lifecycle
                .work
                .track_future(ended.run_until_cancelled_owned(async move {
                    lifecycle.drain.wait().await;
                    tokio::time::sleep(DRAIN_WAIT).await;
                })),
        );
        tokio::spawn(async move {
            let _listed = listed;
            let watching = preview.until_it_must_end(previews.settings.preview_idle);
            if let Some(why) = preview.ended.run_until_cancelled(watching).await {
                activity.set("reason", why.clone());
                previews.end(&preview, why);
            }
        });
    }

    /// Ends `preview`, and remembers `why` if there is something to tell.
    fn end(&self, preview: &Arc<Preview>, why: Option<String>) {
        let mut all = lock(&self.all);
        all.open.retain(|(other, _)| !Arc::ptr_eq(other, preview));
        preview.ended.cancel();
        let (user, wire::Port { pod, port, .. }) = (&preview.grant.identity().name, &preview.port);
        tracing::info!(user, pod, port, why, "a preview ended");
        if why.is_some() {
            all.ended.truncate(REMEMBERED - 1);
            let described = wire::Preview {
                ended: why,
                ..preview.describe()
            };
            all.ended.push_front((preview.grant.owner(), described));
        }
    }
}
