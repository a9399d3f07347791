//! Port-forward over SPDY/3.1, as kubectl speaks it: for each connection, an
//! error stream and then a data stream, with one request id.

use std::collections::HashMap;

use anyhow::{Context, Result};
use hyper::StatusCode;
use hyper::header::{HeaderMap, HeaderValue};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Mutex, mpsc};

use super::PROTOCOL_HEADER;
use super::frame::{Frame, Reader, Writer};
use crate::node::forward::{Event, Pod};
use crate::node::routes::{Refusal, header_list};

const PROTOCOL: &str = "portforward.k8s.io";

/// Agrees on the protocol, and completes the `reply`.
pub fn negotiate(request: &HeaderMap, reply: &mut HeaderMap) -> Result<(), Refusal> {
    if !header_list(request, PROTOCOL_HEADER).any(|offer| offer == PROTOCOL) {
        let reason =
            format!("unable to upgrade: unable to negotiate protocol: server accepts [{PROTOCOL}]");
        return Err(Refusal(StatusCode::FORBIDDEN, reason));
    }
    reply.insert(PROTOCOL_HEADER, HeaderValue::from_static(PROTOCOL));
    Ok(())
}

/// Forwards connections until the client leaves.
pub async fn serve(socket: impl AsyncRead + AsyncWrite, pod: &Pod) -> Result<()> {
    let (reader, writer) = tokio::io::split(socket);
    let (mut reader, writer) = (Reader::new(reader), Mutex::new(Writer::new(writer)?));
    let (events, mut outgoing) = mpsc::channel(2);
    let receive = async {
        let (mut error_streams, mut inputs) = (HashMap::new(), HashMap::new());
        loop {
            match reader.next().await? {
                Frame::Open { stream, headers } => {
                    let header = |name| headers.get(name).context("a stream lacks a header");
                    let request = header("requestid")?.clone();
                    writer.lock().await.accept(stream).await?;
                    if header("streamtype")? == "error" {
                        error_streams.insert(request, stream);
                        continue;
                    }
                    let errors = (error_streams.remove(&request))
                        .context("a data stream came before its error stream")?;
                    let port = header("port")?.parse()?;
                    inputs.insert(stream, pod.forward(port, (stream, errors), events.clone()));
                }
                Frame::Data { stream, data, last } => {
                    if let Some(input) = inputs.get(&stream)
                        && (input.send(data).await.is_err() || last)
                    {
                        inputs.remove(&stream);
                    }
                }
                Frame::Ping(id) => writer.lock().await.ping(id).await?,
                Frame::Other => {}
            }
        }
    };
    let send = async {
        while let Some(((stream, errors), event)) = outgoing.recv().await {
            let mut writer = writer.lock().await;
            match event {
                Event::Data(data) => writer.data(stream, &data).await?,
                Event::End(error) => {
                    let error = error.unwrap_or_default();
                    writer.data(errors, error.as_bytes()).await?;
                    writer.finish(stream).await?;
                    writer.finish(errors).await?;
                }
            }
        }
        Ok(())
    };
    tokio::select! {
        outcome = receive => outcome,
        outcome = send => outcome,
    }
}
