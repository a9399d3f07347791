//! Connections to a port on a container's loopback.
//!
//! Only a process with one thread may join a user namespace, so each connection
//! has a helper process, which copies between the port and its standard input.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, TcpStream};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::process::{ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use rustix::thread::{ThreadNameSpaceType, move_into_thread_name_spaces};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use crate::process::{Prepare, take_inherited, this_program};

/// An open connection. Dropping the helper closes it.
pub struct PortConnection {
    /// The bytes to and from the port.
    pub stream: tokio::net::UnixStream,
    /// The helper.
    pub helper: Child,
}

/// Connects to `port` in the network of the process whose pidfd is `container`,
/// or in this machine's for an unconfined container.
pub(super) async fn dial(container: Option<&OwnedFd>, port: u16) -> Result<PortConnection> {
    let (near, far) = UnixStream::pair()?;
    let mut command = this_program();
    command.args(["dial", &port.to_string()]);
    if let Some(container) = container.map(AsRawFd::as_raw_fd) {
        command.arg(container.to_string()).inherit(container);
    }
    command
        .stdin(OwnedFd::from(far))
        .stdout(Stdio::piped())
        .die_with_parent();
    let mut helper = tokio::process::Command::from(command)
        .kill_on_drop(true)
        .spawn()?;
    let report = helper.stdout.take().context("the helper has no output")?;
    let failure = BufReader::new(report).lines().next_line().await?;
    let failure = failure.context("the helper ended before it connected")?;
    ensure!(failure.is_empty(), failure);
    near.set_nonblocking(true)?;
    let stream = near.try_into()?;
    Ok(PortConnection { stream, helper })
}

/// The helper's `main`. It prints an empty line once connected, or else why not.
pub fn run(port: u16, container: Option<RawFd>) -> Result<ExitCode> {
    let app = match connect(port, container) {
        Ok(app) => app,
        Err(error) => {
            println!("{error:#}");
            return Ok(ExitCode::FAILURE);
        }
    };
    println!();
    let node = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            copy(&node, &app);
            app.shutdown(Shutdown::Write)
        });
        copy(&app, &node);
        node.shutdown(Shutdown::Write)
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Tries IPv4 and then IPv6, and fails in containerd's words.
fn connect(port: u16, container: Option<RawFd>) -> Result<TcpStream> {
    if let Some(container) = container {
        let namespaces = ThreadNameSpaceType::USER | ThreadNameSpaceType::NETWORK;
        move_into_thread_name_spaces(take_inherited(container)?.as_fd(), namespaces)
            .context("cannot join the container's network")?;
    }
    let app = TcpStream::connect((Ipv4Addr::LOCALHOST, port))
        .or_else(|first| TcpStream::connect((Ipv6Addr::LOCALHOST, port)).map_err(|_| first))
        .map_err(|error| {
            let cause = error.kind();
            anyhow::anyhow!(
                "failed to connect to localhost:{port} inside namespace, \
                 IPv4: dial tcp4 127.0.0.1:{port}: connect: {cause}"
            )
        })?;
    app.set_nodelay(true)?;
    Ok(app)
}

/// Copies until either side ends, however it does.
fn copy(mut from: impl Read, mut to: impl Write) {
    let mut buffer = vec![0; 32 * 1024];
    while let Ok(length @ 1..) = from.read(&mut buffer)
        && to.write_all(&buffer[..length]).is_ok()
    {}
}
