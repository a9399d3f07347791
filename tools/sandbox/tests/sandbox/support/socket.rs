//! The client's side of the channel protocols.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use rustls::{ClientConnection, StreamOwned};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::client::ClientRequestBuilder;
use tokio_tungstenite::tungstenite::{self, Error, HandshakeError, Message, WebSocket};

pub const V4: &str = "v4.channel.k8s.io";
pub const V5: &str = "v5.channel.k8s.io";

type Tls = StreamOwned<ClientConnection, TcpStream>;

/// A connection that outlives a failed handshake, which drops the one it was given.
#[derive(Clone)]
struct SharedStream(Arc<Mutex<Tls>>);

impl Read for SharedStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.lock().unwrap().read(buffer)
    }
}

impl Write for SharedStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.lock().unwrap().flush()
    }
}

/// An open exec.
pub struct Socket {
    socket: WebSocket<SharedStream>,
    seen: Ending,
}

/// All that an exec gave.
#[derive(Debug, Default)]
pub struct Ending {
    pub stdout: String,
    pub stderr: String,
    /// Null if none came.
    pub status: Value,
    /// The code of the close frame, if one came.
    pub close: Option<u16>,
}

impl Ending {
    pub fn exit_code(&self) -> Option<u8> {
        if self.status["status"] == "Success" {
            return Some(0);
        }
        let cause = &self.status["details"]["causes"][0];
        let is_exit = self.status["reason"] == "NonZeroExitCode" && cause["reason"] == "ExitCode";
        cause["message"].as_str().filter(|_| is_exit)?.parse().ok()
    }

    pub fn message(&self) -> &str {
        self.status["message"].as_str().unwrap_or_default()
    }
}

impl Socket {
    /// Shakes hands. A refusal gives its status and whole body.
    pub fn open(request: ClientRequestBuilder, stream: Tls) -> Result<Self, (u16, String)> {
        let stream = SharedStream(Arc::new(Mutex::new(stream)));
        match tungstenite::client(request, stream.clone()) {
            Ok((socket, _)) => Ok(Self {
                socket,
                seen: Ending::default(),
            }),
            Err(HandshakeError::Failure(Error::Http(reply))) => {
                // tungstenite gives only as much of the body as came with the head.
                let start = reply.body().as_deref().unwrap_or_default();
                let length = reply.headers()["content-length"].to_str().unwrap();
                let body = start.chain(stream).take(length.parse().unwrap());
                Err((reply.status().as_u16(), io::read_to_string(body).unwrap()))
            }
            Err(error) => panic!("the handshake broke: {error}"),
        }
    }

    pub fn send(&mut self, channel: u8, data: impl AsRef<[u8]>) {
        self.socket
            .send(Message::binary([&[channel], data.as_ref()].concat()))
            .unwrap();
    }

    pub fn resize(&mut self, width: u16, height: u16) {
        self.send(4, json!({"Width": width, "Height": height}).to_string());
    }

    /// Reads and discards output up to and including `text`.
    #[track_caller]
    pub fn expect(&mut self, text: &str) {
        loop {
            if let Some(at) = self.seen.stdout.find(text) {
                self.seen.stdout.drain(..at + text.len());
                return;
            }
            assert!(
                self.read(),
                "the exec ended without {text:?}: {:?}",
                self.seen
            );
        }
    }

    /// Reads to the end.
    pub fn finish(mut self) -> Ending {
        while self.read() {}
        self.seen
    }

    /// Leaves with a close frame.
    pub fn close(mut self) {
        self.socket.close(None).unwrap();
        self.finish();
    }

    fn read(&mut self) -> bool {
        match self.socket.read() {
            Ok(Message::Binary(message)) => match &message[..] {
                [1, data @ ..] => self.seen.stdout += &String::from_utf8_lossy(data),
                [2, data @ ..] => self.seen.stderr += &String::from_utf8_lossy(data),
                [3, data @ ..] if !data.is_empty() => {
                    self.seen.status = serde_json::from_slice(data).unwrap()
                }
                _ => {}
            },
            Ok(Message::Close(frame)) => {
                self.seen.close = frame.map(|frame| frame.code.into());
                return false;
            }
            Ok(_) => {}
            Err(Error::Io(error)) if error.kind() == std::io::ErrorKind::WouldBlock => {
                panic!("the exec went silent: {:?}", self.seen)
            }
            Err(_) => return false,
        }
        true
    }
}
