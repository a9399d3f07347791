//! The sandbox's faults, and the socket over which they are switched.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

use crate::control_plane::Switch;
use crate::folder::with_socket_path;
use crate::node::Node;
use crate::up::START_LIMIT;

/// The socket's name, in the sandbox's `run` folder.
pub(crate) const SOCKET: &str = "control.sock";
const PATIENCE: Duration = Duration::from_secs(30);
const MAX_REQUEST: u64 = 64;

/// A way for the API server, or its hop to the node, to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Fault {
    /// The node works.
    None,
    /// The node does not trust the API server, and answers 401.
    Unauthorized,
    /// The API server may not use nodes/proxy, and the node answers 403.
    Forbidden,
    /// The node's serving certificate is signed by an unknown authority.
    BadCertificate,
    /// The node refuses connections.
    Unreachable,
    /// Cut every open stream once, as a dying kubelet does.
    Drop,
    /// The tunnel to the node has no agent. Needs `up --tunnel`.
    NoAgent,
    /// Rotate running containers' logs once, and leave their followers silent.
    Rotate,
    /// The node has not heard of any pod, as just after one is scheduled, and answers 404.
    UnknownPod,
    /// The API server is killed. The next fault, such as none, starts it again.
    NoApiServer,
    /// The node ends each log after 1,000 bytes, as if that were all.
    ShortLogs,
}

/// Puts `fault` in force in the sandbox that runs in `dir`, in place of the last one.
pub fn set_fault(dir: &Path, fault: Fault) -> Result<()> {
    let mut socket = with_socket_path(
        &dir.join("run"),
        SOCKET,
        std::os::unix::net::UnixStream::connect,
    )
    .with_context(|| format!("no sandbox is running in {}", dir.display()))?;
    socket.set_read_timeout(Some(START_LIMIT))?;
    socket.write_all(&serde_json::to_vec(&fault)?)?;
    socket.shutdown(std::net::Shutdown::Write)?;
    let mut reply = String::new();
    socket
        .read_to_string(&mut reply)
        .context("the sandbox did not answer")?;
    match reply.as_str() {
        "ok" => Ok(()),
        "" => bail!("the sandbox ended before it answered"),
        _ => bail!(reply),
    }
}

/// Answers [`set_fault`], one caller at a time.
pub(crate) async fn serve(
    listener: UnixListener,
    node: Arc<Node>,
    api_server: Switch,
) -> Result<()> {
    loop {
        let (mut socket, _) = listener.accept().await.context("the fault socket failed")?;
        let reply = match obey(&mut socket, &node, &api_server).await {
            Ok(()) => "ok".to_owned(),
            Err(error) => format!("{error:#}"),
        };
        // A caller that has left needs no answer.
        let _ = socket.write_all(reply.as_bytes()).await;
    }
}

async fn obey(socket: &mut UnixStream, node: &Arc<Node>, api_server: &Switch) -> Result<()> {
    let mut request = Vec::new();
    tokio::time::timeout(PATIENCE, socket.take(MAX_REQUEST).read_to_end(&mut request)).await??;
    let fault = serde_json::from_slice(&request).context("unknown fault")?;
    node.set_fault(fault).await?;
    match fault {
        Fault::Drop | Fault::Rotate => Ok(()),
        _ => api_server.set(fault != Fault::NoApiServer).await,
    }
}
