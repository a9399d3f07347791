//! One open preview: its way to the pod, and the end of its life.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use http::Request;
use porthole_diagnosis::access::Review;
use porthole_protocol::channel::V4;
use porthole_protocol::failure::Failure;
use porthole_protocol::target::Target;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::headers;
use super::passes::Passes;
use super::settings::{Domain, Site};
use super::tunnel::Tunnel;
use crate::refusal::bad_request;
use crate::serve::Gateway;
use crate::sessions::{Over, Seat};
use crate::socket::Socket;
use crate::upstream::Upstream;
use porthole_basics::lock;

/// How many connections are kept for later requests: as many as a browser opens.
const SPARE: usize = 6;
/// How long one is kept.
const SPARE_LIFE: Duration = Duration::from_secs(30);
/// How long a port may take over its first reply before it counts as merely slow.
const PROBE_WAIT: Duration = Duration::from_secs(3);

/// What a preview shows, and where.
#[derive(Clone)]
pub struct Subject {
    /// The label of its host.
    pub id: String,
    /// Its origin.
    pub site: Site,
    /// The pod.
    pub target: Target,
    /// The port.
    pub port: u16,
}

impl Subject {
    /// Its fields in the audit log.
    pub fn details(&self) -> serde_json::Value {
        serde_json::json!({"port": self.port, "preview": self.id})
    }

    /// Whether both are the same port of the same pod.
    pub fn is_like(&self, other: &Self) -> bool {
        self.target == other.target && self.port == other.port
    }
}

/// A pod's port, on a host of its own.
pub struct Preview {
    /// What it shows.
    pub subject: Subject,
    /// Its sign-in.
    pub seat: Seat,
    /// What admits visitors.
    pub passes: Mutex<Passes>,
    /// Cancelled at its end, which cuts all that it carries.
    pub ended: CancellationToken,
    upstream: Upstream,
    ping: Duration,
    most_connections: u16,
    usage: Mutex<Usage>,
    spare: Mutex<Vec<(Tunnel, Instant)>>,
    /// Notified when the cluster refuses a connection, to check the rights at once.
    doubt: Notify,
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

impl Preview {
    /// A preview on a new host under `domain`. Nothing is dialled yet.
    pub fn new(
        gateway: &Gateway,
        upstream: Upstream,
        seat: Seat,
        domain: &Domain,
        target: Target,
        port: u16,
    ) -> Self {
        let id = crate::peers::mint();
        let site = domain.site(&id);
        Self {
            subject: Subject {
                id,
                site,
                target,
                port,
            },
            seat,
            passes: Mutex::new(Passes::new()),
            ended: gateway.shutdown.child_token(),
            upstream,
            ping: gateway.config.relay_ping,
            most_connections: gateway.config.previews.max_preview_connections,
            usage: Mutex::new(Usage {
                connections: 0,
                last: Instant::now(),
            }),
            spare: Mutex::default(),
            doubt: Notify::new(),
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

    async fn open_socket(&self) -> Result<Socket, Failure> {
        let Subject { target, port, .. } = &self.subject;
        let path = format!("{}/portforward?ports={port}", target.pod_path());
        let credential = self.seat.credential();
        let (socket, _) = self
            .upstream
            .open_socket(&credential.caller, &path, &[V4])
            .await?;
        Ok(socket)
    }

    /// A new connection to the port, with the sign-in's present token.
    pub async fn dial(&self) -> Result<Tunnel, Failure> {
        let socket = self.open_socket().await.inspect_err(|failure| {
            if matches!(failure.cluster_status(), Some(401 | 403)) {
                self.doubt.notify_one();
            }
        })?;
        Tunnel::new(socket, self.subject.port, self.ping, self.ended.clone()).await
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
        headers::to_pod(&self.subject.site, request.headers_mut(), false);
        let mut tunnel = self.dial().await?;
        match timeout(PROBE_WAIT, tunnel.send(request)).await {
            Ok(reply) => reply.map(drop),
            Err(_) => Ok(()),
        }
    }

    /// Waits until the preview has to end, and says why. After a sign-out
    /// there is nobody to tell.
    pub async fn mind(&self, idle: Duration, recheck: Duration) -> Option<String> {
        tokio::select! {
            over = self.seat.over() => match over {
                Over::SignedOut => None,
                Over::Token => Some("its token expired or was refused".to_owned()),
            },
            () = self.idle_for(idle) => {
                Some(format!("it was not used for {}", humantime::format_duration(idle)))
            }
            denial = self.denial(recheck) => {
                Some(format!("its rights were withdrawn: {}", denial.message()))
            }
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

    /// Asks the cluster again and again, until it withdraws the right. Open
    /// connections are never authorised again by the cluster itself.
    async fn denial(&self, recheck: Duration) -> Failure {
        let mut verbs = &["get", "create"][..];
        loop {
            timeout(recheck, self.doubt.notified()).await.ok();
            if !self.is_denied(verbs).await {
                continue;
            }
            // A review is a hint; the refusal of a real attempt is the verdict.
            match self.open_socket().await {
                Err(failure) if failure.cluster_status() == Some(403) => return failure,
                // Before Kubernetes 1.35, a WebSocket needs only get.
                Ok(_) => verbs = &["get"],
                Err(_) => {}
            }
        }
    }

    async fn is_denied(&self, verbs: &[&str]) -> bool {
        let (Target { namespace, pod, .. }, credential) =
            (&self.subject.target, self.seat.credential());
        for verb in verbs {
            let body = Review::body(verb, "pods/portforward", namespace, pod);
            let body = serde_json::from_str(&body).ok();
            match self
                .upstream
                .json(&credential.caller, Review::PATH, body.as_ref())
                .await
            {
                Ok(review) if review["status"]["allowed"] == false => return true,
                Err(failure) if failure.cluster_status() == Some(403) => return true,
                Err(failure) if failure.cluster_status() == Some(401) => credential.refuse(),
                _ => {}
            }
        }
        false
    }
}
