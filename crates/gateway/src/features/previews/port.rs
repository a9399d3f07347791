//! One open preview: its way to the pod, and the end of its life.

use std::convert::Infallible;
use std::future::ready;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use futures_util::future::BoxFuture;
use http::Request;
use porthole_access::{Grant, Permit};
use porthole_cluster::{Permission, Subresource, Transport};
use porthole_protocol::api::previews::{self as wire, Port};
use porthole_protocol::api::sessions::State;

use porthole_protocol::channel::V4;
use porthole_protocol::failure::Failure;
use porthole_protocol::target::Target;

use tokio::sync::SetOnce;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::secrets::{Key, Secrets};
use super::tunnel::Tunnel;
use super::{Previews, headers};
use crate::edge::refusal::bad_request;
use crate::register::{BUSY_FOR, Open};
use crate::settings::{Domain, Site};
use porthole_access::connections::STREAM_BYTES;
use porthole_basics::lock;

/// How many connections are kept for later requests: as many as a browser opens.
const SPARE: usize = 6;
/// How long one is kept.
const SPARE_LIFE: Duration = Duration::from_secs(30);
/// How long a port may take over its first reply before it counts as merely slow.
const PROBE_WAIT: Duration = Duration::from_secs(3);

/// A pod's port, on a host of its own.
pub struct Preview {
    /// The label of its host.
    pub id: String,
    /// Its origin.
    pub site: Site,
    /// What it shows.
    pub port: Port,
    /// The same pod, in its cluster.
    pub target: Target,
    /// Whose it is.
    pub grant: Grant,
    /// What admits visitors.
    pub secrets: Mutex<Secrets>,
    /// Cancelled at its end, which cuts all that it carries.
    pub ended: CancellationToken,
    /// Cancelled at its end too, and whenever its owner has no good token. Every tunnel holds it.
    carrying: Mutex<CancellationToken>,
    permit: Permit,
    /// Why someone other than its owner has ended it.
    stop: SetOnce<String>,
    ping: Duration,
    most_connections: u16,
    usage: Mutex<Usage>,
    spare: Mutex<Vec<(Tunnel, Instant)>>,
}

struct Usage {
    connections: u16,
    last: Instant,
}

/// One request or WebSocket, counted until this is dropped.
pub struct Use(Arc<Preview>);

impl Drop for Use {
    fn drop(&mut self) {
        let mut usage = lock(&self.0.usage);
        usage.connections -= 1;
        usage.last = Instant::now();
    }
}

impl Open for Preview {
    fn state(&self) -> BoxFuture<'_, State> {
        let usage = lock(&self.usage);
        Box::pin(ready(State {
            busy: Some(usage.connections > 0 || usage.last.elapsed() < BUSY_FOR),
            ports: vec![self.port.port],
            ..State::default()
        }))
    }

    fn end(&self, why: Failure) -> BoxFuture<'_, Option<String>> {
        self.stop.set(why.message()).ok();
        Box::pin(ready(None))
    }
}

impl Preview {
    /// A preview on a new host under `domain`. Nothing is dialled yet.
    pub fn new(previews: &Previews, grant: Grant, domain: &Domain, port: Port) -> Arc<Self> {
        let (id, Port { namespace, pod, .. }) = (previews.services.access.ids.mint(), port.clone());
        let target = Target {
            cluster: grant.cluster().into(),
            namespace,
            pod,
            container: None,
        };
        let ended = previews.services.lifecycle.shutdown.child_token();
        Arc::new(Self {
            site: domain.site(&id),
            permit: grant.permit(Permission::new(
                Subresource::PortForward(port.port),
                &target,
            )),
            id,
            port,
            target,
            grant,
            secrets: Mutex::new(Secrets::new()),
            carrying: Mutex::new(ended.child_token()),
            ended,
            stop: SetOnce::new(),
            ping: previews.ping,
            most_connections: previews.settings.max_preview_connections,
            usage: Mutex::new(Usage {
                connections: 0,
                last: Instant::now(),
            }),
            spare: Mutex::default(),
        })
    }

    /// Its fields in the audit log.
    pub fn details(&self) -> serde_json::Value {
        serde_json::json!({"port": self.port.port, "preview": self.id})
    }

    /// What its owner is told of it.
    pub fn describe(&self) -> wire::Preview {
        let (now, mut secrets) = (Instant::now(), lock(&self.secrets));
        let key = |key: &Key| wire::Key {
            id: key.id.clone(),
            seconds: (key.expires - now).as_secs(),
        };
        wire::Preview {
            id: self.id.clone(),
            origin: self.site.origin.clone(),
            port: self.port.clone(),
            keys: secrets.keys().iter().map(key).collect(),
            ended: None,
        }
    }

    /// Counts one more request, or refuses it.
    pub fn begin(self: &Arc<Self>) -> Result<Use, String> {
        let (mut usage, most) = (lock(&self.usage), self.most_connections);
        if usage.connections >= most {
            return Err(format!(
                "one preview may carry {most} requests at once; --max-preview-connections raises that"
            ));
        }
        usage.connections += 1;
        Ok(Use(self.clone()))
    }

    /// Puts off the end that idleness brings.
    pub fn touch(&self) {
        lock(&self.usage).last = Instant::now();
    }

    /// A new connection to the port, with its owner's newest token.
    pub async fn dial(&self) -> Result<Tunnel, Failure> {
        let carrying = lock(&self.carrying).clone();
        let charge = self.grant.memory().take(STREAM_BYTES)?;
        let path = format!(
            "{}/portforward?ports={}",
            self.target.pod_path(),
            self.port.port
        );
        let (socket, _) = (self.grant.api().socket(&path, &[V4]).await).inspect_err(|failure| {
            if matches!(failure.cluster_status(), Some(401 | 403)) {
                self.permit.recheck_now();
            }
        })?;
        Tunnel::new(socket, self.port.port, self.ping, carrying, charge).await
    }

    /// A connection that an earlier request left, and that the app may have closed since.
    pub fn spare(&self) -> Option<Tunnel> {
        self.drop_stale();
        lock(&self.spare).pop().map(|(tunnel, _)| tunnel)
    }

    /// Keeps a connection whose reply has been read to its end.
    pub fn keep(&self, tunnel: Tunnel) {
        let mut spare = lock(&self.spare);
        if spare.len() < SPARE {
            spare.push((tunnel, Instant::now()));
        }
    }

    fn drop_stale(&self) {
        lock(&self.spare)
            .retain(|(tunnel, since)| !tunnel.is_closed() && since.elapsed() < SPARE_LIFE);
    }

    /// Fails unless the user may reach the port, and HTTP is spoken there.
    /// Only a reply shows that: the node says nothing when it has connected.
    pub async fn probe(&self) -> Result<(), Failure> {
        let mut request = Request::head("/")
            .body(Body::empty())
            .map_err(|error| bad_request(error.to_string()))?;
        headers::to_pod(&self.site, request.headers_mut(), false);
        let mut tunnel = self.dial().await?;
        match timeout(PROBE_WAIT, tunnel.send(request)).await {
            Ok(reply) => reply.map(drop),
            Err(_) => Ok(()),
        }
    }

    /// Waits until the preview has to end, and says why. After a sign-out
    /// there is nobody to tell.
    pub async fn until_it_must_end(&self, idle: Duration) -> Option<String> {
        tokio::select! {
            () = self.grant.signed_out() => None,
            why = self.stop.wait() => Some(why.clone()),
            never = self.pause_while_locked() => match never {},
            () = self.idle_for(idle) => {
                Some(format!("it was not used for {}", humantime::format_duration(idle)))
            }
            denial = self.permit.revoked() => {
                Some(format!("its rights were withdrawn: {}", denial.message()))
            }
        }
    }

    /// One 401 is no reason to end: an API server that has just started refuses good tokens.
    async fn pause_while_locked(&self) -> Infallible {
        loop {
            self.grant.until(|it| it.locked_since().is_some()).await;
            std::mem::replace(&mut *lock(&self.carrying), self.ended.child_token()).cancel();
            self.grant.until_unlocked().await;
        }
    }

    async fn idle_for(&self, idle: Duration) {
        loop {
            self.drop_stale();
            let left = match &*lock(&self.usage) {
                Usage {
                    connections: 0,
                    last,
                } => idle.saturating_sub(last.elapsed()),
                _ => idle,
            };
            if left.is_zero() {
                return;
            }
            sleep(left.min(SPARE_LIFE)).await;
        }
    }
}
