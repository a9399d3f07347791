//! Joins a client's streams to a process, and ends them as containerd does.

use std::future::pending;
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::process::Child;
use tokio::sync::{mpsc, watch};

use super::streams::{Client, Outgoing};
use crate::pki::random_hex;
use crate::process::exit_code;
use crate::runtime::container::Container;
use crate::runtime::stdio::{End, Ends, Output, Size, WantedStreams};

/// A real runtime is slow enough that a size sent right after the handshake arrives
/// before the command starts. This one is not, so it waits for the size.
const FIRST_SIZE: Duration = Duration::from_millis(250);
/// Output is still taken for a while from a process whose client has left. Then its
/// writes block, as they do when a real runtime's buffers are full.
const UNREAD_OUTPUT: usize = 32 * 1024;
/// More reads than it takes to empty a terminal.
const LAST_READS: usize = 8;

/// Runs `command` to its end, even if the client leaves.
pub async fn exec(
    container: &Container,
    command: &[String],
    wanted: WantedStreams,
    mut client: Client,
) {
    if (&mut client.connected).await.is_err() {
        return;
    }
    if wanted.tty {
        let _ = tokio::time::timeout(FIRST_SIZE, client.size.changed()).await;
    }
    let size = *client.size.borrow();
    let outgoing = client.outgoing.clone();
    let failure = |cause: String| {
        internal_error(&format!(
            "error executing command in container: failed to exec in container: {cause}"
        ))
    };
    let status = match container.exec(command, wanted, size).await {
        Ok((child, ends)) => exit_status(command, relay(child, ends, wanted, client).await),
        Err(_) if !container.is_running() => {
            failure("container is in CONTAINER_EXITED state".into())
        }
        Err(error) => failure(format!(
            "failed to start exec {:?}: OCI runtime exec failed: exec failed: \
             unable to start container process: {error:#}: unknown",
            random_hex(32).unwrap_or_default()
        )),
    };
    let _ = outgoing.send(Outgoing::Status(status)).await;
}

/// Joins the client to the container's first process, until either leaves.
pub async fn attach(container: &Container, wanted: WantedStreams, client: Client) {
    let Client {
        connected,
        mut stdin,
        size,
        outgoing,
    } = client;
    if connected.await.is_err() {
        return;
    }
    let mut output = container.attach();
    let input = async {
        feed(
            container.stdin.as_ref().filter(|_| container.spec.stdin),
            &mut stdin,
        )
        .await;
        // Input that ends detaches the client, and the process keeps its own.
        if !wanted.stdin {
            pending::<()>().await;
        }
    };
    let relay = async {
        while let Some(piece) = output.recv().await {
            if outgoing.send(Outgoing::Output(piece)).await.is_err() {
                break;
            }
        }
    };
    tokio::select! {
        () = relay => {}
        () = input => {}
        () = outgoing.closed() => {}
        () = follow_size(container.stdin.as_ref().filter(|_| container.spec.tty), size) => {}
    }
    let _ = outgoing.send(Outgoing::Status(success())).await;
}

/// Carries input and output until the process has ended, and gives its exit code.
async fn relay(mut child: Child, ends: Ends, wanted: WantedStreams, client: Client) -> i32 {
    let Client {
        mut stdin,
        size,
        outgoing,
        ..
    } = client;
    // The terminal stays open to the end, so a client that leaves causes no hang-up.
    let terminal = ends.stdout.clone().filter(|_| wanted.tty);
    let input = async {
        feed(ends.stdin.as_ref(), &mut stdin).await;
        drop(ends.stdin);
        pending::<()>().await;
    };
    let (ended, has_ended) = watch::channel(false);
    let wait = async {
        let code = child.wait().await.map_or(255, exit_code);
        ended.send_replace(true);
        code
    };
    let pump = |end, tag| pump(end, tag, wanted.tty, &outgoing, has_ended.clone());
    let work = async {
        let stdout = pump(ends.stdout.as_ref(), Output::Stdout as fn(Bytes) -> Output);
        tokio::join!(wait, stdout, pump(ends.stderr.as_ref(), Output::Stderr)).0
    };
    tokio::select! {
        code = work => code,
        _ = async { tokio::join!(input, follow_size(terminal.as_ref(), size)) } => unreachable!("neither ends"),
    }
}

/// Writes the client's input to the process until the client ends it.
async fn feed(end: Option<&End>, stdin: &mut mpsc::Receiver<Bytes>) {
    while let Some(data) = stdin.recv().await {
        if let Some(end) = end {
            // A process need not read its input.
            let _ = end.write(&data).await;
        }
    }
}

/// Applies each new size. It never returns.
async fn follow_size(terminal: Option<&End>, mut size: watch::Receiver<Size>) {
    while let Some(terminal) = terminal
        && size.changed().await.is_ok()
    {
        terminal.resize(*size.borrow());
    }
    pending().await
}

/// Sends one stream's output. A pipe is read until its last writer closes it, but a
/// terminal only until the process ends.
async fn pump(
    end: Option<&End>,
    tag: fn(Bytes) -> Output,
    tty: bool,
    outgoing: &mpsc::Sender<Outgoing>,
    mut has_ended: watch::Receiver<bool>,
) {
    let Some(end) = end else { return };
    let mut unread = 0;
    while unread < UNREAD_OUTPUT {
        let chunk = tokio::select! {
            biased;
            _ = has_ended.wait_for(|&ended| ended), if tty => break,
            chunk = end.read() => chunk,
        };
        let Some(chunk) = chunk else { return };
        let length = chunk.len();
        if outgoing.send(Outgoing::Output(tag(chunk))).await.is_err() {
            unread += length;
        }
    }
    let rest = std::iter::from_fn(|| end.read_now().ok().filter(|chunk| !chunk.is_empty()));
    for chunk in rest.take(LAST_READS) {
        if outgoing.send(Outgoing::Output(tag(chunk))).await.is_err() {
            break;
        }
    }
}

fn success() -> Value {
    json!({"metadata": {}, "status": "Success"})
}

fn exit_status(command: &[String], code: i32) -> Value {
    if code == 0 {
        return success();
    }
    let command = command.join(" ");
    json!({
        "metadata": {},
        "status": "Failure",
        "message": format!("command terminated with non-zero exit code: error executing command [{command}], exit code {code}"),
        "reason": "NonZeroExitCode",
        "details": {"causes": [{"reason": "ExitCode", "message": code.to_string()}]},
    })
}

fn internal_error(cause: &str) -> Value {
    json!({
        "metadata": {},
        "status": "Failure",
        "message": format!("Internal error occurred: {cause}"),
        "reason": "InternalError",
        "details": {"causes": [{"message": cause}]},
        "code": 500,
    })
}
