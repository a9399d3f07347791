//! Port-forward: its route, one forwarded connection, and the WebSocket form.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use bytes::{Bytes, BytesMut};
use futures_util::{SinkExt, StreamExt};
use hyper::body::Incoming;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::Role;

use super::connections::Connection;
use super::routes::{Body, Query, Refusal, WEBSOCKET, switch};
use super::streams::LINGER;
use super::{spdy, websocket};
use crate::pods::{Pods, State};
use crate::runtime::dial::PortConnection;

/// How long containerd lets one direction go on after the other has ended.
const HALF_CLOSED: Duration = Duration::from_secs(1);
/// A channel number is one byte, and each port takes two.
const MAX_PORTS: usize = 127;

/// The pod that a request is for.
#[derive(Clone)]
pub struct Pod {
    /// All pods. Containers are looked up for each connection, as they restart.
    pub pods: Arc<Pods>,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

/// What a forwarded connection has for the client.
pub enum Event {
    /// Bytes from the port.
    Data(Bytes),
    /// Its end, and the error if there was one.
    End(Option<String>),
}

/// Where the connections of one client send their events, each under its own label.
pub type Events<L> = mpsc::Sender<(L, Event)>;

impl Pod {
    /// Forwards one connection in a task, and gives the way to write to it.
    pub fn forward<L>(&self, port: u16, label: L, events: Events<L>) -> mpsc::Sender<Bytes>
    where
        L: Copy + Send + Sync + 'static,
    {
        let (pod, (input, received)) = (self.clone(), mpsc::channel(2));
        tokio::spawn(async move {
            let error = match pod.dial(port).await {
                Ok(dialled) => {
                    copy(dialled, received, label, &events).await;
                    None
                }
                Err(error) => Some(format!(
                    "error forwarding port {port} to pod {}, uid : \
                     failed to execute portforward in network namespace: {error:#}",
                    pod.name
                )),
            };
            let _ = events.send((label, Event::End(error))).await;
        });
        input
    }

    /// Connects in the first container that listens on `port`.
    async fn dial(&self, port: u16) -> Result<PortConnection> {
        let states = self.pods.get(&self.namespace, &self.name);
        let mut outcome = Err(anyhow!(
            "failed to connect to localhost:{port} inside namespace: connection refused"
        ));
        for known in states.iter().flat_map(|states| states.values()) {
            if let (State::Running(container), Err(_)) = (&known.state, &outcome) {
                outcome = container.dial(port).await;
            }
        }
        outcome
    }
}

async fn copy<L: Copy>(
    PortConnection { mut stream, helper }: PortConnection,
    mut input: mpsc::Receiver<Bytes>,
    label: L,
    events: &Events<L>,
) {
    let (mut reader, mut writer) = stream.split();
    let to_port = async {
        while let Some(data) = input.recv().await {
            // A port that reads no more may still have an answer on its way.
            let _ = writer.write_all(&data).await;
        }
        tokio::time::sleep(HALF_CLOSED).await;
    };
    let to_client = async {
        loop {
            let mut data = BytesMut::with_capacity(32 * 1024);
            let Ok(1..) = reader.read_buf(&mut data).await else {
                break;
            };
            if (events.send((label, Event::Data(data.freeze()))).await).is_err() {
                break;
            }
        }
    };
    tokio::select! {
        () = to_port => {}
        () = to_client => {}
    }
    drop(helper);
}

/// Switches protocols, and then forwards.
pub fn answer(
    pod: Pod,
    connection: Arc<Connection>,
    query: &Query,
    request: Request<Incoming>,
) -> Result<Response<Body>, Refusal> {
    if pod.pods.get(&pod.namespace, &pod.name).is_none() {
        return Err(Refusal(StatusCode::NOT_FOUND, "pod does not exist".into()));
    }
    let (transport, mut response) = switch(request.headers())?;
    let (headers, reply) = (request.headers(), response.headers_mut());
    let ports = if transport == WEBSOCKET {
        let ports = ports(query).map_err(|reason| Refusal(StatusCode::BAD_REQUEST, reason))?;
        websocket::negotiate(headers, reply, false)?;
        Some(ports)
    } else {
        spdy::forward::negotiate(headers, reply)?;
        None
    };
    connection.mark_upgraded();
    tokio::spawn(async move {
        let Ok(socket) = hyper::upgrade::on(request).await.map(TokioIo::new) else {
            return;
        };
        let _ = match ports {
            Some(ports) => serve_websocket(socket, &pod, &ports).await,
            None => spdy::forward::serve(socket, &pod).await,
        };
        drop(connection);
    });
    Ok(response)
}

fn ports(query: &Query) -> Result<Vec<u16>, String> {
    let list = query
        .get("port")
        .ok_or("query parameter \"port\" is required")?;
    let port = |text: &str| match text.parse() {
        Ok(port @ 1..) => Ok(port),
        _ => Err(format!("unable to parse {text:?} as a port")),
    };
    let ports: Vec<u16> = list.split(',').map(port).collect::<Result<_, _>>()?;
    if ports.len() > MAX_PORTS {
        return Err(format!("one socket can forward {MAX_PORTS} ports"));
    }
    Ok(ports)
}

/// Each port has one connection, on an even channel, with its errors on the next.
async fn serve_websocket(
    socket: impl AsyncRead + AsyncWrite + Unpin,
    pod: &Pod,
    ports: &[u16],
) -> Result<()> {
    let socket = WebSocketStream::from_raw_socket(socket, Role::Server, None).await;
    let (mut sink, mut stream) = socket.split();
    let message = |channel: u8, data: &[u8]| Message::binary([&[channel], data].concat());
    let (events, mut outgoing) = mpsc::channel(2);
    let mut inputs = Vec::new();
    for (&port, channel) in ports.iter().zip((0..u8::MAX).step_by(2)) {
        sink.send(message(channel, &port.to_le_bytes())).await?;
        sink.send(message(channel + 1, &port.to_le_bytes())).await?;
        inputs.push(pod.forward(port, channel, events.clone()));
    }
    drop(events);
    let send = async {
        while let Some((channel, event)) = outgoing.recv().await {
            let next = match event {
                Event::Data(data) => message(channel, &data),
                Event::End(Some(error)) => message(channel + 1, error.as_bytes()),
                Event::End(None) => continue,
            };
            sink.send(next).await?;
        }
        sink.close().await?;
        tokio::time::sleep(LINGER).await;
        Ok(())
    };
    let receive = async {
        while let Some(received) = stream.next().await {
            if let Message::Binary(data) = received?
                && let Some(channel) = data.first().filter(|channel| *channel % 2 == 0)
                && let Some(input) = inputs.get(usize::from(channel / 2))
            {
                let _ = input.send(data.slice(1..)).await;
            }
        }
        Ok(())
    };
    tokio::select! {
        outcome = send => outcome,
        outcome = receive => outcome,
    }
}
