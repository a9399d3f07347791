//! The streams of one exec or attach, apart from the protocol that carries them.
//!
//! Every queue is short, so a slow reader on either side slows the writer.

use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};

use crate::runtime::stdio::{Output, Size};

/// How long a finished connection waits for its peer to close. Closing first could
/// reset it, and lose output that a slow peer has yet to read.
pub const LINGER: Duration = Duration::from_secs(60);
const QUEUE: usize = 2;
const MAX_SIZE_MESSAGE: usize = 1024;

/// What goes to the client.
pub enum Outgoing {
    /// Output of the process.
    Output(Output),
    /// The final Status.
    Status(Value),
}

/// The client, as the command sees it.
pub struct Client {
    /// Fires when the client has opened all of its streams.
    pub connected: oneshot::Receiver<()>,
    /// Input; it ends when the client closes it or leaves.
    pub stdin: mpsc::Receiver<Bytes>,
    /// The latest size.
    pub size: watch::Receiver<Size>,
    /// Closed when the client leaves.
    pub outgoing: mpsc::Sender<Outgoing>,
}

/// The command, as the protocol sees it.
pub struct CommandStreams {
    /// Lets the command start.
    pub connected: oneshot::Sender<()>,
    /// Takes what the client sends.
    pub input: Input,
    /// Ends after the Status.
    pub outgoing: mpsc::Receiver<Outgoing>,
}

/// Takes what the client sends.
pub struct Input {
    stdin: Option<mpsc::Sender<Bytes>>,
    size: watch::Sender<Size>,
    unparsed: Vec<u8>,
}

/// The two sides.
pub fn pair() -> (CommandStreams, Client) {
    let (connected, stdin, size, outgoing) = (
        oneshot::channel(),
        mpsc::channel(QUEUE),
        watch::channel(Size::default()),
        mpsc::channel(QUEUE),
    );
    let input = Input {
        stdin: Some(stdin.0),
        size: size.0,
        unparsed: Vec::new(),
    };
    (
        CommandStreams {
            connected: connected.0,
            input,
            outgoing: outgoing.1,
        },
        Client {
            connected: connected.1,
            stdin: stdin.1,
            size: size.1,
            outgoing: outgoing.0,
        },
    )
}

impl Input {
    /// Passes on input, waiting for room. Input that nothing can read any more is dropped.
    pub async fn stdin(&self, data: Bytes) {
        if let Some(stdin) = &self.stdin {
            let _ = stdin.send(data).await;
        }
    }

    /// Ends the input.
    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    /// Takes a piece of the resize stream, which is JSON objects in a row.
    pub fn resize(&mut self, data: &[u8]) {
        self.unparsed.extend_from_slice(data);
        let mut sizes = serde_json::Deserializer::from_slice(&self.unparsed).into_iter();
        let parsed = loop {
            match sizes.next() {
                Some(Ok(size)) => drop(self.size.send_replace(size)),
                Some(Err(error)) if error.is_eof() && self.unparsed.len() < MAX_SIZE_MESSAGE => {
                    break sizes.byte_offset();
                }
                _ => break self.unparsed.len(),
            }
        };
        self.unparsed.drain(..parsed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_size_wins_wherever_the_stream_is_split() {
        let stream = b"{\"Width\":80,\"Height\":24}\n{\"width\":120,\"height\":40}\n";
        for split in 0..stream.len() {
            let (mut command_streams, client) = pair();
            command_streams.input.resize(&stream[..split]);
            command_streams.input.resize(&stream[split..]);
            assert_eq!(
                *client.size.borrow(),
                Size {
                    width: 120,
                    height: 40
                },
                "split at {split}"
            );
        }
    }
}
