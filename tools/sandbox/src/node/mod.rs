//! The stand-in node: an HTTPS server on the kubelet's routes, with faults to switch on.

mod command;
mod connections;
mod forward;
mod logs;
mod routes;
mod spdy;
mod streams;
pub mod tunnel;
mod websocket;

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::ServerConfig;
use rustls::server::WebPkiClientVerifier;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;

use self::connections::Connections;
use crate::control_plane::Port;
use crate::fault::Fault;
use crate::install::Version;
use crate::pki::{Authority, Pki, crypto};
use crate::pods::{Pods, timestamp};

/// The node's name.
pub const NAME: &str = "sandbox-node";
/// The first release whose runtimes take `v5.channel.k8s.io`.
const V5_SINCE: Version = Version(1, 30, 0);

/// The running node.
pub struct Node {
    port: Port,
    pods: Arc<Pods>,
    version: Version,
    tunnelled: bool,
    trusted: TlsAcceptor,
    untrusted: TlsAcceptor,
    fault: Mutex<Fault>,
    /// When logs were last rotated.
    rotated: tokio::sync::watch::Sender<std::time::SystemTime>,
    connections: Connections,
    listening: tokio::sync::Mutex<Option<JoinHandle<()>>>,
}

/// The node's labels.
pub fn labels() -> Value {
    json!({"kubernetes.io/hostname": NAME, "kubernetes.io/os": "linux", "kubernetes.io/arch": architecture()})
}

fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

impl Node {
    /// Starts to listen on a free loopback port.
    pub async fn start(
        pki: &Pki,
        pods: Arc<Pods>,
        version: Version,
        tunnelled: bool,
    ) -> Result<Arc<Self>> {
        let acceptor = |signer: &Authority| {
            // Like the kubelet, it answers a caller without a certificate with 401.
            let clients = WebPkiClientVerifier::builder_with_provider(pki.node.roots()?, crypto())
                .allow_unauthenticated()
                .build()?;
            let (chain, key) = signer.issue(NAME, None)?.into_der();
            let config = ServerConfig::builder_with_provider(crypto())
                .with_safe_default_protocol_versions()?
                .with_client_cert_verifier(clients)
                .with_single_cert(chain, key)?;
            anyhow::Ok(TlsAcceptor::from(Arc::new(config)))
        };
        let node = Arc::new(Self {
            port: Port::reserve()?,
            pods,
            version,
            tunnelled,
            trusted: acceptor(&pki.node)?,
            untrusted: acceptor(&Authority::new("unknown-authority")?)?,
            fault: Mutex::new(Fault::None),
            rotated: tokio::sync::watch::Sender::new(std::time::UNIX_EPOCH),
            connections: Connections::default(),
            listening: tokio::sync::Mutex::default(),
        });
        node.listen(true).await?;
        Ok(node)
    }

    /// The Node object by which the API server finds it.
    pub fn manifest(&self) -> Value {
        let now = timestamp(SystemTime::now());
        json!({
            "metadata": {"name": NAME, "labels": labels()},
            "status": {
                "addresses": [
                    {"type": "InternalIP", "address": self.port.address.ip()},
                    {"type": "Hostname", "address": NAME},
                ],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": self.port.address.port()}},
                "conditions": [{
                    "type": "Ready",
                    "status": "True",
                    "reason": "KubeletReady",
                    "message": "the sandbox's stand-in node is ready",
                    "lastHeartbeatTime": now,
                    "lastTransitionTime": now,
                }],
                "nodeInfo": {
                    "kubeletVersion": format!("v{}", self.version),
                    "containerRuntimeVersion": concat!("sandbox://", env!("CARGO_PKG_VERSION")),
                    "operatingSystem": "linux",
                    "architecture": architecture(),
                },
            },
        })
    }

    /// Puts `fault` in force for every later request.
    pub async fn set_fault(self: &Arc<Self>, fault: Fault) -> Result<()> {
        if fault == Fault::Rotate {
            self.rotated.send_replace(std::time::SystemTime::now());
            return Ok(());
        }
        if fault == Fault::Drop {
            self.connections.cut_all();
            return Ok(());
        }
        ensure!(
            fault != Fault::NoAgent || self.tunnelled,
            "the no-agent fault needs a sandbox that was started with `up --tunnel`"
        );
        *self.fault.lock().expect("no holder panics") = fault;
        self.listen(fault != Fault::Unreachable).await?;
        if fault.prevents_connecting() {
            self.connections.cut_pooled();
        }
        Ok(())
    }

    fn fault(&self) -> Fault {
        *self.fault.lock().expect("no holder panics")
    }

    fn speaks_v5(&self) -> bool {
        self.version >= V5_SINCE
    }

    /// Opens or closes the listening socket.
    async fn listen(self: &Arc<Self>, wanted: bool) -> Result<()> {
        let mut listening = self.listening.lock().await;
        if wanted && listening.is_none() {
            let listener = TcpListener::bind(self.port.address)
                .await
                .context("the node cannot listen")?;
            *listening = Some(tokio::spawn(self.clone().accept(listener)));
        } else if !wanted && let Some(task) = listening.take() {
            task.abort();
            let _ = task.await;
        }
        Ok(())
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            match listener.accept().await {
                // A failed connection is the caller's to report.
                Ok((socket, _)) => drop(tokio::spawn(self.clone().serve(socket))),
                Err(error) => {
                    eprintln!("The node cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }

    async fn serve(self: Arc<Self>, socket: TcpStream) -> Result<()> {
        socket.set_nodelay(true)?;
        let connection = self.connections.track(&socket)?;
        let acceptor = match self.fault() {
            Fault::BadCertificate => &self.untrusted,
            fault if fault.prevents_connecting() => return Ok(()),
            _ => &self.trusted,
        };
        let stream = acceptor.accept(socket).await?;
        let authenticated = stream.get_ref().1.peer_certificates().is_some();
        let service = service_fn(|request| {
            let response = routes::answer(&self, &connection, authenticated, request);
            async { Ok::<_, std::convert::Infallible>(response) }
        });
        let http = hyper::server::conn::http1::Builder::new();
        Ok(http
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades()
            .await?)
    }
}

impl Fault {
    fn prevents_connecting(self) -> bool {
        matches!(
            self,
            Self::BadCertificate | Self::Unreachable | Self::NoAgent
        )
    }
}
