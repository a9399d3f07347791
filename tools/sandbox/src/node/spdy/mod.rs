//! The remote-command protocol over SPDY/3.1: what kubectl falls back to, and what
//! the API server turns a v5 WebSocket into.

mod dictionary;
pub mod forward;
mod frame;

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use hyper::StatusCode;
use hyper::header::{HeaderMap, HeaderValue};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use self::frame::{Frame, Reader, Writer};
use super::routes::{Refusal, header_list};
use super::streams::{CommandStreams, Input, LINGER, Outgoing};
use crate::runtime::stdio::{Output, WantedStreams};

const PROTOCOL_HEADER: &str = "x-stream-protocol-version";
const V4: &str = "v4.channel.k8s.io";

/// Agrees on the protocol, and completes the `reply`.
pub fn negotiate(request: &HeaderMap, reply: &mut HeaderMap) -> Result<(), Refusal> {
    let offers: Vec<_> = header_list(request, PROTOCOL_HEADER).collect();
    if !offers.contains(&V4) {
        let reason = format!(
            "unable to upgrade: unable to negotiate protocol: client supports [{}], server accepts [{V4}]",
            offers.join(" ")
        );
        return Err(Refusal(StatusCode::FORBIDDEN, reason));
    }
    reply.insert(PROTOCOL_HEADER, HeaderValue::from_static(V4));
    Ok(())
}

/// The identifier of each stream, by its type.
type Streams = HashMap<String, u32>;

/// Carries the streams until the command or the connection ends.
///
/// Kubernetes' SPDY has no flow control of its own: TCP's is all there is.
pub async fn serve(
    socket: impl AsyncRead + AsyncWrite,
    wanted: WantedStreams,
    command_streams: CommandStreams,
) -> Result<()> {
    let CommandStreams {
        connected,
        mut input,
        outgoing,
    } = command_streams;
    let (reader, writer) = tokio::io::split(socket);
    let (mut reader, mut writer) = (Reader::new(reader), Writer::new(writer)?);
    let optional = [
        ("stdin", wanted.stdin),
        ("stdout", wanted.stdout),
        ("stderr", wanted.stderr),
        ("resize", wanted.tty),
    ];
    let expected: Vec<_> = optional
        .into_iter()
        .filter(|kind| kind.1)
        .map(|kind| kind.0)
        .chain(["error"])
        .collect();
    let mut streams = Streams::new();
    while streams.len() < expected.len() {
        match reader.next().await? {
            Frame::Open { stream, headers } => {
                let kind = headers.get("streamtype").context("a stream has no type")?;
                ensure!(
                    expected.contains(&kind.as_str()),
                    "unexpected stream type {kind:?}"
                );
                streams.insert(kind.clone(), stream);
                writer.accept(stream).await?;
            }
            Frame::Ping(id) => writer.ping(id).await?,
            frame => deliver(frame, &streams, &mut input).await,
        }
    }
    let _ = connected.send(());

    let (pings, unanswered) = mpsc::channel(8);
    let receive = async {
        loop {
            match reader.next().await? {
                // With the queue full, the client is not reading and would see no answer.
                Frame::Ping(id) => drop(pings.try_send(id)),
                frame => deliver(frame, &streams, &mut input).await,
            }
        }
    };
    tokio::select! {
        outcome = receive => outcome,
        outcome = send(writer, &streams, outgoing, unanswered) => outcome,
    }
}

async fn deliver(frame: Frame, streams: &Streams, input: &mut Input) {
    let Frame::Data { stream, data, last } = frame else {
        return;
    };
    if streams.get("resize") == Some(&stream) {
        input.resize(&data);
    } else if streams.get("stdin") == Some(&stream) {
        input.stdin(data).await;
        if last {
            input.close_stdin();
        }
    }
}

async fn send(
    mut writer: Writer<impl AsyncWrite + Unpin>,
    streams: &Streams,
    mut outgoing: mpsc::Receiver<Outgoing>,
    mut pings: mpsc::Receiver<u32>,
) -> Result<()> {
    loop {
        let (kind, data) = tokio::select! {
            Some(id) = pings.recv() => {
                writer.ping(id).await?;
                continue;
            }
            next = outgoing.recv() => match next {
                Some(Outgoing::Output(Output::Stdout(data))) => ("stdout", data),
                Some(Outgoing::Output(Output::Stderr(data))) => ("stderr", data),
                Some(Outgoing::Status(status)) => ("error", status.to_string().into()),
                None => break,
            },
        };
        if let Some(&stream) = streams.get(kind) {
            writer.data(stream, &data).await?;
        }
    }
    for &stream in streams.values() {
        writer.finish(stream).await?;
    }
    writer.into_inner().shutdown().await?;
    tokio::time::sleep(LINGER).await;
    Ok(())
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;
    use crate::node::streams;

    #[tokio::test]
    async fn a_ping_is_sent_back() {
        let ping = [0x80, 3, 0, 6, 0, 0, 0, 4, 0, 0, 0, 9];
        let (mut peer, socket) = tokio::io::duplex(64);
        let wanted = WantedStreams {
            stdin: false,
            stdout: true,
            stderr: false,
            tty: false,
        };
        tokio::spawn(serve(socket, wanted, streams::pair().0));
        peer.write_all(&ping).await.unwrap();
        let mut answer = [0; 12];
        peer.read_exact(&mut answer).await.unwrap();
        assert_eq!(answer, ping);
    }
}
