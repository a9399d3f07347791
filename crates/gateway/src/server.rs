//! Starting, draining and stopping.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use porthole_access::sign_in::SignIns;
use porthole_access::{Access, Clusters};
use porthole_audit::Audit;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::edge::listener::{self, Listener};
use crate::edge::{assets, metrics};
use crate::replicas::{self, PeerPort};
use crate::routes;
use crate::services::{Lifecycle, Services};
use crate::settings::Settings;

/// How long even an idle gateway drains, so that a load balancer sees it
/// unready before it is gone.
const LEAST_DRAIN: Duration = Duration::from_secs(5);
/// How long a stopping gateway waits when nothing more ends.
const STOP_WAIT: Duration = Duration::from_secs(10);

/// Fails if [`Server::bind`] would for a reason in `settings` or the files that
/// they name. It binds, writes and connects to nothing.
pub fn check(settings: &Settings) -> anyhow::Result<()> {
    assets::check()?;
    listener::tls(settings)?;
    replicas::check(&settings.replicas)?;
    porthole_audit::recording::Recordings::check(&settings.recordings)
}

/// A gateway whose ports are bound.
pub struct Server {
    /// The console's address.
    pub url: String,
    /// Where its metrics are, if it serves them.
    pub metrics: Option<SocketAddr>,
    settings: Arc<Settings>,
    services: Arc<Services>,
    sign_ins: Arc<SignIns>,
    listener: Listener,
    peer_port: Option<PeerPort>,
}

impl Server {
    /// Binds the ports, and opens the audit log and the store.
    pub async fn bind(
        settings: Settings,
        clusters: Clusters,
        sign_ins: SignIns,
    ) -> anyhow::Result<Self> {
        assets::check()?;
        let access = Access::new(clusters, settings.sessions.recheck);
        let listener = Listener::public(&settings).await?;
        let peer_port = PeerPort::bind(&settings.replicas, &access.ids).await?;
        let metrics = match settings.metrics_listen {
            Some(address) => Some(metrics::start(address).await?),
            None => None,
        };
        let lifecycle = Lifecycle {
            has_peers: peer_port.is_some(),
            ..Lifecycle::default()
        };
        let audit = Audit::open(&settings.audit, &settings.recordings, &lifecycle.tasks)?;
        Ok(Self {
            url: format!("{}{}/", listener.origin(), settings.base_path),
            metrics,
            settings: Arc::new(settings),
            services: Arc::new(Services {
                access,
                audit,
                lifecycle,
                cpus: Default::default(),
                register: Default::default(),
            }),
            sign_ins: Arc::new(sign_ins),
            listener,
            peer_port,
        })
    }

    /// Prints its addresses and, in local mode, the link that signs in.
    pub fn announce(&self) {
        let say = match self.settings.audit.takes_stdout() {
            true => |line: String| eprintln!("{line}"),
            false => |line: String| println!("{line}"),
        };
        if let Some(address) = self.metrics {
            say(format!("Metrics are at http://{address}/metrics"));
        }
        tracing::info!(url = self.url, "listening");
        say(format!("Porthole is at {}", self.url));
        if let Some(launch) = &self.sign_ins.launch {
            launch.announce(&self.url);
        }
    }

    /// Serves until `stop` ends, or the drain that the end of `drain` begins is over.
    pub async fn serve(self, drain: impl Future, stop: impl Future) {
        let (settings, lifecycle) = (&self.settings, &self.services.lifecycle);
        let directory = self.peer_port.as_ref().map(|port| port.directory.clone());
        let (public, for_peers) =
            routes::build(settings, &self.services, &self.sign_ins, directory.clone());
        let serving_peers = async {
            match self.peer_port.zip(for_peers) {
                Some((port, routes)) => port.serve(routes, settings.admission, lifecycle).await,
                None => std::future::pending().await,
            }
        };
        let draining = async {
            drain.await;
            finish_work(lifecycle, settings.replicas.drain).await;
        };
        // The ports stay open until the others know why they close.
        let leaving = async {
            tokio::select! {
                () = draining => {}
                _ = stop => {}
            }
            if let Some(directory) = directory {
                directory.say_goodbye().await;
            }
        };
        tokio::select! {
            () = self.listener.serve(public, settings.admission, lifecycle) => {}
            () = serving_peers => {}
            () = leaving => {}
        }
        tracing::info!("stopping");
        lifecycle.shutdown.cancel();
        lifecycle.tasks.close();
        // Hang-ups are paced, so many shells take a while.
        let mut open = lifecycle.tasks.len();
        while timeout(STOP_WAIT, lifecycle.tasks.wait()).await.is_err() {
            if std::mem::replace(&mut open, lifecycle.tasks.len()) <= open {
                tracing::warn!(open, "stopped with connections open");
                break;
            }
        }
        self.services.audit.close().await;
    }
}

/// Takes no new work, and waits up to `time` for the rest to end.
async fn finish_work(lifecycle: &Lifecycle, time: Duration) {
    if time.is_zero() {
        return;
    }
    let deadline = Instant::now() + time;
    lifecycle.drain.set(deadline).ok();
    lifecycle.work.close();
    tracing::info!(seconds = time.as_secs(), "draining");
    let idle = async {
        sleep(LEAST_DRAIN).await;
        lifecycle.work.wait().await;
    };
    timeout_at(deadline, idle).await.ok();
}
