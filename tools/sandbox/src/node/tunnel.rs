//! A stand-in for konnectivity: the HTTP CONNECT proxy through which the API
//! server reaches the node when the sandbox runs with `--tunnel`.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, UnixListener, UnixStream};

use super::Node;
use crate::fault::Fault;

/// The socket's name, in the sandbox's `run` folder.
pub const SOCKET: &str = "tunnel.sock";
const MAX_HEAD: u64 = 8 * 1024;

/// Carries connections to the node, and nowhere else.
pub async fn serve(listener: UnixListener, node: Arc<Node>) -> Result<()> {
    loop {
        let (socket, _) = listener
            .accept()
            .await
            .context("the tunnel's socket failed")?;
        // A failed connection is the API server's to report.
        tokio::spawn(carry(socket, node.clone()));
    }
}

async fn carry(socket: UnixStream, node: Arc<Node>) -> Result<()> {
    let mut client = BufReader::new(socket);
    let mut head = String::new();
    let mut limited = (&mut client).take(MAX_HEAD);
    while !head.ends_with("\r\n\r\n") {
        ensure!(
            limited.read_line(&mut head).await? > 0,
            "the request is cut short or too long"
        );
    }
    let address = node.port.address;
    // The API server quotes the status line and drops the body.
    let dialled = if node.fault() == Fault::NoAgent {
        Err("503 No agent available")
    } else if head.starts_with(&format!("CONNECT {address} ")) {
        TcpStream::connect(address)
            .await
            .map_err(|_| "502 connect: connection refused")
    } else {
        Err("403 The sandbox's tunnel leads only to its node")
    };
    match dialled {
        Ok(mut upstream) => {
            upstream.set_nodelay(true)?;
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            tokio::io::copy_bidirectional(&mut client, &mut upstream).await?;
        }
        Err(status) => {
            client
                .write_all(format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n").as_bytes())
                .await?
        }
    }
    Ok(())
}
