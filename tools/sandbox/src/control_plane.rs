//! Starts the real etcd and the real kube-apiserver.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow};
use serde_json::json;
use tokio::net::{TcpSocket, TcpStream};
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, oneshot};

use crate::api::Api;
use crate::folder::Folder;
use crate::install::Programs;
use crate::node::tunnel;
use crate::process::Prepare;

/// A free loopback port, kept from other programs while nothing listens on it.
///
/// The socket is bound but never listens. The kernel then hands the port to
/// nobody else, yet lets a server that asks for it by number take it.
pub struct Port {
    /// The reserved address.
    pub address: SocketAddr,
    _holder: TcpSocket,
}

impl Port {
    /// Reserves a port of the kernel's choice.
    pub fn reserve() -> Result<Self> {
        let holder = TcpSocket::new_v4()?;
        holder.set_reuseaddr(true)?;
        holder
            .bind((Ipv4Addr::LOCALHOST, 0).into())
            .context("cannot get a loopback port")?;
        Ok(Self {
            address: holder.local_addr()?,
            _holder: holder,
        })
    }
}

/// Whether the API server should run, and whom to tell once that is so.
pub type SwitchRequest = (bool, oneshot::Sender<()>);

/// Kills the API server, and starts it again.
pub struct Switch {
    /// The way to [`ControlPlane::supervise`].
    pub requests: mpsc::Sender<SwitchRequest>,
    /// A client of that server.
    pub api: Api,
}

impl Switch {
    /// Returns once the API server is ready, or else dead.
    pub async fn set(&self, running: bool) -> Result<()> {
        let (done, obeyed) = oneshot::channel();
        self.requests.send((running, done)).await?;
        obeyed.await?;
        if running {
            self.api.until_ready().await;
        }
        Ok(())
    }
}

/// The two servers.
pub struct ControlPlane {
    etcd: Server,
    api_server: Server,
    api_port: Port,
    _etcd_ports: [Port; 2],
}

impl ControlPlane {
    /// Starts both. The API server is not yet ready when this returns.
    pub async fn start(
        folder: &Folder,
        programs: &Programs,
        tunnelled: bool,
        more_flags: &[String],
    ) -> Result<Self> {
        let (client_port, peer_port, api_port) =
            (Port::reserve()?, Port::reserve()?, Port::reserve()?);
        let flags = etcd_flags(client_port.address, peer_port.address);
        let mut etcd = Server::start(folder, "etcd", &programs.etcd, flags)?;
        // An API server that finds etcd down waits a second or more before it tries again.
        let listening = async {
            while TcpStream::connect(client_port.address).await.is_err() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::select! {
            () = listening => {}
            error = etcd.ended() => return Err(error),
        }
        let mut flags = api_server_flags(api_port.address, client_port.address);
        if tunnelled {
            folder.write("run/egress.json", &egress_configuration())?;
            flags.push("--egress-selector-config-file=run/egress.json".into());
        }
        flags.extend_from_slice(more_flags);
        let api_server = Server::start(folder, "kube-apiserver", &programs.api_server, flags)?;
        Ok(Self {
            etcd,
            api_server,
            api_port,
            _etcd_ports: [client_port, peer_port],
        })
    }

    /// Where the API server listens.
    pub fn address(&self) -> SocketAddr {
        self.api_port.address
    }

    /// Obeys `requests` until either server ends unasked, which is the error.
    pub async fn supervise(&mut self, mut requests: mpsc::Receiver<SwitchRequest>) -> Result<()> {
        let mut running = true;
        loop {
            let (wanted, done) = tokio::select! {
                error = self.etcd.ended() => return Err(error),
                error = self.api_server.ended(), if running => return Err(error),
                Some(request) = requests.recv() => request,
            };
            match (running, wanted) {
                (true, false) => self.api_server.child.kill().await?,
                (false, true) => self.api_server.child = self.api_server.command.spawn()?,
                _ => {}
            }
            running = wanted;
            let _ = done.send(());
        }
    }

    /// Kills both. Their state is thrown away, so neither needs a graceful end.
    pub async fn stop(mut self) {
        let _ = tokio::join!(self.api_server.child.kill(), self.etcd.child.kill());
    }
}

struct Server {
    name: &'static str,
    command: Command,
    child: Child,
    log: PathBuf,
}

impl Server {
    fn start(
        folder: &Folder,
        name: &'static str,
        program: &Path,
        flags: Vec<String>,
    ) -> Result<Self> {
        let log = folder.join(&format!("logs/{name}.log"));
        let output = File::create(&log)?;
        let mut command = Command::new(program);
        command
            .args(flags)
            .current_dir(folder.join(""))
            // Neither the user's proxy variables nor their ETCD_* settings apply here.
            .env_clear()
            .env("TZ", "UTC")
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .kill_on_drop(true);
        command.as_std_mut().die_with_parent().new_session();
        let child = command
            .spawn()
            .with_context(|| format!("cannot start {}", program.display()))?;
        Ok(Self {
            name,
            command,
            child,
            log,
        })
    }

    async fn ended(&mut self) -> Error {
        let status = match self.child.wait().await {
            Ok(status) => status,
            Err(error) => return error.into(),
        };
        let log = fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let last = log
            .lines()
            .rfind(|line| !line.trim().is_empty())
            .unwrap_or("nothing");
        anyhow!(
            "{} ended ({status}); {} ends with: {last}",
            self.name,
            self.log.display()
        )
    }
}

fn etcd_flags(client: SocketAddr, peer: SocketAddr) -> Vec<String> {
    let mut flags = vec![
        "--data-dir=run/etcd".into(),
        "--logger=zap".into(),
        "--unsafe-no-fsync".into(),
        "--election-timeout=500".into(),
        format!("--listen-client-urls=https://{client}"),
        format!("--advertise-client-urls=https://{client}"),
        format!("--listen-peer-urls=https://{peer}"),
        format!("--initial-advertise-peer-urls=https://{peer}"),
        format!("--initial-cluster=default=https://{peer}"),
    ];
    for side in ["", "peer-"] {
        flags.extend([
            format!("--{side}cert-file=pki/etcd.crt"),
            format!("--{side}key-file=pki/etcd.key"),
            format!("--{side}trusted-ca-file=pki/etcd-ca.crt"),
            format!("--{side}client-cert-auth"),
        ]);
    }
    flags
}

fn api_server_flags(address: SocketAddr, etcd: SocketAddr) -> Vec<String> {
    [
        &format!("--etcd-servers=https://{etcd}"),
        "--etcd-cafile=pki/etcd-ca.crt",
        "--etcd-certfile=pki/etcd-client.crt",
        "--etcd-keyfile=pki/etcd-client.key",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        &format!("--secure-port={}", address.port()),
        "--endpoint-reconciler-type=none",
        "--tls-cert-file=pki/apiserver.crt",
        "--tls-private-key-file=pki/apiserver.key",
        "--client-ca-file=pki/ca.crt",
        "--token-auth-file=pki/tokens.csv",
        "--authorization-mode=RBAC",
        // The API server takes such pods, and the node gives them no privilege.
        "--allow-privileged",
        "--service-account-key-file=pki/sa.pub",
        "--service-account-signing-key-file=pki/sa.key",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-cluster-ip-range=127.10.0.0/24",
        // Both wait for controllers that do not run here.
        "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        "--kubelet-preferred-address-types=InternalIP",
        "--kubelet-certificate-authority=pki/node-ca.crt",
        "--kubelet-client-certificate=pki/kubelet-client.crt",
        "--kubelet-client-key=pki/kubelet-client.key",
    ]
    .map(String::from)
    .into()
}

fn egress_configuration() -> String {
    json!({
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{
            "name": "cluster",
            "connection": {
                "proxyProtocol": "HTTPConnect",
                "transport": {"uds": {"udsName": format!("run/{}", tunnel::SOCKET)}},
            },
        }],
    })
    .to_string()
}
