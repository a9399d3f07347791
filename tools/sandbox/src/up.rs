//! Brings a sandbox up, keeps it running, and takes it down.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::api::Api;
use crate::control_plane::{ControlPlane, Switch, SwitchRequest};
use crate::folder::{Folder, with_socket_path};
use crate::install::{self, Programs, Version};
use crate::node::{self, Node, tunnel};
use crate::pki::{Pki, random_hex};
use crate::pods::{self, Pods};
use crate::runtime::Runtime;
use crate::sweeper::Sweeper;
use crate::{fault, fixture, process};

/// Far more than start-up needs, for machines that are busy with a build.
pub const START_LIMIT: Duration = Duration::from_secs(180);

/// Runs a sandbox in `dir` until a signal asks it to stop.
pub fn run(dir: &Path, version: Option<Version>, tunnelled: bool, flags: &[String]) -> Result<()> {
    let folder = Folder::claim(dir)?;
    let programs = install::kubernetes(version)?;
    let tools = install::container_tools();
    process::withhold_inherited();
    let run = format!("containers-{}", random_hex(8)?);
    let _sweeper =
        Sweeper::start(&run, &folder.join("kubeconfig")).context("cannot start the sweeper")?;
    // One thread, so that every child is spawned by the thread that lives longest.
    let executor = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    executor.block_on(async {
        let stop = stop_signal()?;
        let sandbox = Sandbox {
            began: Instant::now(),
            pki: Pki::create(&folder)?,
            runtime: Arc::new(Runtime::new(&tools, folder.join("run"), run)?),
            folder: &folder,
            programs,
            tunnelled,
        };
        let starting = ControlPlane::start(&folder, &sandbox.programs, tunnelled, flags);
        let mut control_plane = timeout(START_LIMIT, starting)
            .await
            .context("etcd did not start")??;
        let address = control_plane.address();
        let (requests, inbox) = mpsc::channel(1);
        let outcome = tokio::select! {
            () = stop => Ok(()),
            outcome = control_plane.supervise(inbox) => outcome,
            outcome = sandbox.serve(address, requests) => outcome,
        };
        tokio::join!(control_plane.stop(), sandbox.runtime.stop());
        outcome
    })
}

fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

struct Sandbox<'a> {
    began: Instant,
    folder: &'a Folder,
    programs: Programs,
    pki: Pki,
    runtime: Arc<Runtime>,
    tunnelled: bool,
}

impl Sandbox<'_> {
    /// Runs the node. Returns only when one of its parts fails.
    async fn serve(
        &self,
        address: SocketAddr,
        requests: mpsc::Sender<SwitchRequest>,
    ) -> Result<()> {
        let api = Api::new(address, &self.pki)?;
        let pods = Arc::new(Pods::default());
        let node = Node::start(
            &self.pki,
            pods.clone(),
            self.programs.version,
            self.tunnelled,
        )
        .await?;
        let listen = |name| with_socket_path(&self.folder.join("run"), name, UnixListener::bind);
        let mut parts = JoinSet::new();
        let switch = Switch {
            requests,
            api: api.clone(),
        };
        parts.spawn(fault::serve(listen(fault::SOCKET)?, node.clone(), switch));
        if self.tunnelled {
            parts.spawn(tunnel::serve(listen(tunnel::SOCKET)?, node.clone()));
        }
        let populate = async {
            api.until_ready().await;
            api.post("/api/v1/nodes", &node.manifest()).await?;
            parts.spawn(pods::follow(api.clone(), self.runtime.clone(), pods));
            fixture::create(&api).await
        };
        let tokens = timeout(START_LIMIT, populate).await.with_context(|| {
            format!(
                "the sandbox did not become ready; see {}",
                self.folder.join("logs").display()
            )
        })??;
        self.publish(address, &tokens)?;
        parts.join_next().await.context("the node has no parts")??
    }

    /// Writes the files that users read; the kubeconfig, which means "ready", last.
    fn publish(&self, address: SocketAddr, tokens: &[(&str, String)]) -> Result<()> {
        self.folder.write("tokens/admin", &self.pki.admin_token)?;
        for (persona, token) in tokens {
            self.folder.write(&format!("tokens/{persona}"), token)?;
        }
        let server = format!("https://{address}");
        let confined = self.runtime.is_confined();
        let info = json!({
            "server": server,
            "confined": confined,
            "node": node::NAME,
            "kubectl": self.programs.kubectl.to_string_lossy(),
        });
        self.folder.write("info.json", &format!("{info:#}\n"))?;
        let notice = format!(
            "This is the sandbox: a real Kubernetes API server with a stand-in node, whose shells run on this machine {}.",
            if confined {
                "under bubblewrap"
            } else {
                "UNCONFINED, with all of your user's files and rights"
            }
        );
        eprintln!("{notice}");
        self.folder
            .write("kubeconfig", &self.kubeconfig(&server, &notice))?;
        eprintln!(
            "Kubernetes {} is ready at {server} after {:.1} s; the kubeconfig is {}",
            self.programs.version,
            self.began.elapsed().as_secs_f32(),
            self.folder.join("kubeconfig").display()
        );
        Ok(())
    }

    fn kubeconfig(&self, server: &str, notice: &str) -> String {
        let authority = STANDARD.encode(self.pki.cluster.pem());
        let token = &self.pki.admin_token;
        let namespace = fixture::NAMESPACE;
        format!(
            r#"apiVersion: v1
kind: Config
current-context: sandbox
clusters:
- name: sandbox
  cluster:
    server: {server}
    certificate-authority-data: {authority}
users:
- name: admin
  user:
    token: "{token}"
contexts:
- name: sandbox
  context:
    cluster: sandbox
    user: admin
    namespace: {namespace}
    extensions:
    - name: porthole
      extension:
        notice: "{notice}"
"#
        )
    }
}
