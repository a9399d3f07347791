//! One HTTP connection to a pod's port, over a port-forward WebSocket.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::Body;
use bytes::{BufMut, BytesMut};
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{FutureExt, SinkExt, StreamExt};
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use porthole_basics::memory::Charge;
use porthole_protocol::failure::{Failure, Refusal};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, ReadBuf};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;
use tokio_util::sync::CancellationToken;

use crate::edge::socket::{CLOSE_WAIT, Socket, cluster_too_long};

const DATA: u8 = 0;
const ERROR: u8 = 1;
/// The size of a message to the cluster, and of the buffer in each direction.
const CHUNK: usize = 32 * 1024;
/// The longest head of an app's reply.
const MAX_HEAD: usize = 128 * 1024;
/// The most of the runtime's error that is kept, in bytes.
const MAX_ERROR: usize = 1024;

/// Why the tunnel broke, unless the app simply closed it.
type Fate = Arc<OnceLock<String>>;

/// An HTTP/1.1 client on one forwarded connection.
pub struct Tunnel {
    sender: http1::SendRequest<Body>,
    fate: Fate,
    port: u16,
}

impl Tunnel {
    /// Takes over `socket`, which forwards `port`, until `ended` is cancelled.
    pub async fn new(
        socket: Socket,
        port: u16,
        ping: Duration,
        ended: CancellationToken,
        charge: Charge,
    ) -> Result<Self, Failure> {
        let ((near, far), fate) = (tokio::io::duplex(CHUNK), Fate::default());
        let carrying = carry(socket, far, fate.clone(), ping, ended);
        tokio::spawn(carrying.map(|()| drop(charge)));
        let (sender, connection) = http1::Builder::new()
            .title_case_headers(true)
            .max_buf_size(MAX_HEAD)
            .handshake(TokioIo::new(End(near, fate.clone())))
            .await
            .map_err(|error| failure(port, &fate, &error))?;
        tokio::spawn(connection.with_upgrades());
        Ok(Self { sender, fate, port })
    }

    /// Sends a request, and waits for the head of its reply.
    pub async fn send(&mut self, request: Request<Body>) -> Result<Response<Incoming>, Failure> {
        let sending = async {
            self.sender.ready().await?;
            self.sender.send_request(request).await
        };
        let reply = sending.await;
        reply.map_err(|error| failure(self.port, &self.fate, &error))
    }

    /// Whether the connection is known to have ended.
    pub fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }
}

fn failure(port: u16, fate: &Fate, error: &hyper::Error) -> Failure {
    let message = match fate.get() {
        Some(said) if said.to_ascii_lowercase().contains("connection refused") => format!(
            "nothing listens on port {port} of the pod's loopback; an app that is bound only to the pod's own address cannot be forwarded"
        ),
        Some(said) => format!("the connection to port {port} broke: {said}"),
        None => format!(
            "port {port} gave no HTTP/1 reply ({error}); it may speak TLS, gRPC or another protocol"
        ),
    };
    let code = fate.get().map_or(Refusal::NotHttp, |_| Refusal::Other);
    Failure::gateway(code, message)
}

/// Copies both ways until either end closes. The fate is known before `far` is dropped.
async fn carry(
    socket: Socket,
    mut far: DuplexStream,
    fate: Fate,
    ping: Duration,
    ended: CancellationToken,
) {
    let (mut sink, mut source) = socket.split();
    let (reader, writer) = tokio::io::split(&mut far);
    let broke = tokio::select! {
        () = send(reader, &mut sink, ping) => None,
        broke = receive(&mut source, writer) => broke,
        () = ended.cancelled() => Some("the preview has ended, or is paused".to_owned()),
    };
    if let Some(why) = broke {
        fate.get_or_init(|| why);
    }
    drop(far);
    timeout(CLOSE_WAIT, sink.close()).await.ok();
}

/// Ends only when the gateway's side does: if the cluster's has gone, what it
/// sent last is still to be read.
async fn send(
    mut from: impl AsyncRead + Unpin,
    to: &mut SplitSink<Socket, Message>,
    ping: Duration,
) {
    loop {
        let mut message = BytesMut::with_capacity(CHUNK);
        message.put_u8(DATA);
        let message = match timeout(ping, from.read_buf(&mut message)).await {
            Ok(Ok(1..)) => Message::Binary(message.freeze()),
            Ok(_) => return,
            Err(_) => Message::Ping(Default::default()),
        };
        to.send(message).await.ok();
    }
}

/// Gives the reason, unless the end was a clean one.
async fn receive(
    from: &mut SplitStream<Socket>,
    mut to: impl AsyncWrite + Unpin,
) -> Option<String> {
    // Each channel begins with the port's number.
    let mut begun = [false; 2];
    loop {
        let message = match from.next().await {
            Some(Ok(Message::Binary(message))) => message,
            Some(Ok(Message::Close(_))) => return None,
            Some(Ok(_)) => continue,
            Some(Err(error)) if let Some(why) = cluster_too_long(&error) => return Some(why),
            _ => return Some("the way to the node was lost".to_owned()),
        };
        match &message[..] {
            [channel @ (DATA | ERROR), ..] if !begun[usize::from(*channel)] => {
                begun[usize::from(*channel)] = true;
            }
            [DATA, data @ ..] => to.write_all(data).await.ok()?,
            [ERROR, said @ ..] if !said.is_empty() => {
                return Some(String::from_utf8_lossy(&said[..said.len().min(MAX_ERROR)]).into());
            }
            _ => {}
        }
    }
}

/// The HTTP client's end. A broken tunnel reads as an error, so that a reply
/// which runs until the close is not taken for whole.
struct End(DuplexStream, Fate);

impl AsyncRead for End {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        ready!(Pin::new(&mut self.0).poll_read(context, buffer))?;
        Poll::Ready(match self.1.get() {
            Some(why) if buffer.remaining() == room => Err(io::Error::other(why.clone())),
            _ => Ok(()),
        })
    }
}

impl AsyncWrite for End {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, data)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
