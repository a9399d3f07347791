//! The socket of a [`Script`] that runs in a container.

use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use porthole_protocol::channel::{self, KEEP_ALIVE};
use porthole_protocol::operation::Stop;
use porthole_protocol::target::Target;
use porthole_shell::{Piece, Reader, Script};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;
use tokio_util::task::AbortOnDropHandle;

use super::{Job, lost, problem};
use crate::ids::random_hex;
use crate::sessions::open_exec;
use crate::socket::{CLOSE_WAIT, Socket, cluster_too_long};

const PING_EVERY: Duration = Duration::from_secs(20);
const SILENCE: Duration = Duration::from_secs(90);

/// A running script. Dropping it closes its stdin.
pub struct RunningScript {
    source: SplitStream<Socket>,
    input: mpsc::Sender<Bytes>,
    _writer: AbortOnDropHandle<Option<()>>,
    reader: Reader,
}

impl RunningScript {
    /// Starts `script` in `target`.
    pub async fn start(job: &Job, target: &Target, script: &Script) -> Result<Self, Stop> {
        let mark = random_hex();
        let path = target.exec_path(&script.argv(&mark), false);
        let (socket, _) = open_exec(&job.upstream, &job.caller, &path).await?;
        let (sink, source) = socket.split();
        let (input, queue) = mpsc::channel(1);
        Ok(Self {
            source,
            input,
            _writer: AbortOnDropHandle::new(tokio::spawn(write(sink, queue))),
            reader: Reader::new(&mark),
        })
    }

    /// Its stdin.
    pub fn input(&self) -> mpsc::Sender<Bytes> {
        self.input.clone()
    }

    /// The next piece. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Piece, Stop> {
        loop {
            if let Some(piece) = self.reader.next_piece() {
                return Ok(piece);
            }
            let Ok(message) = timeout(SILENCE, self.source.next()).await else {
                return Err(lost("the cluster stopped answering"));
            };
            match message {
                Some(Ok(Message::Binary(message))) => self.reader.feed(&message),
                Some(Err(error)) if let Some(why) = cluster_too_long(&error) => {
                    return Err(lost(&why));
                }
                Some(Ok(Message::Close(_)) | Err(_)) | None => return Err(self.reader.cut_short()),
                Some(Ok(_)) => {}
            }
        }
    }

    /// The next output or line, and `None` after a successful end. Any other
    /// end is a problem, in the script's own words.
    pub async fn next_or_fail(&mut self) -> Result<Option<Piece>, Stop> {
        loop {
            match self.next().await? {
                Piece::Err(_) => {}
                Piece::End(0) => return Ok(None),
                Piece::End(code) => return Err(self.reader.problem(code)),
                piece => return Ok(Some(piece)),
            }
        }
    }

    /// Lets a script that has ended go, without stopping what it left running.
    pub async fn release(mut self) {
        let leaving = async {
            self.input.send(Bytes::from_static(b"\n")).await.ok();
            while let Some(Ok(Message::Binary(_) | Message::Pong(_))) = self.source.next().await {}
        };
        timeout(CLOSE_WAIT, leaving).await.ok();
    }
}

/// Runs a script to a successful end, and gives up to `limit` bytes of output.
pub async fn output(job: &Job, script: &Script, limit: usize) -> Result<Vec<u8>, Stop> {
    let mut script = RunningScript::start(job, &job.target, script).await?;
    let mut output = Vec::new();
    while let Some(piece) = script.next_or_fail().await? {
        if let Piece::Out(bytes) = piece {
            output.extend(bytes);
        }
        if output.len() > limit {
            return Err(problem("The container’s answer is too long."));
        }
    }
    Ok(output)
}

async fn write(
    mut sink: SplitSink<Socket, Message>,
    mut queue: mpsc::Receiver<Bytes>,
) -> Option<()> {
    let first = tokio::time::Instant::now() + PING_EVERY;
    let mut pings = tokio::time::interval_at(first, PING_EVERY);
    loop {
        tokio::select! {
            bytes = queue.recv() => {
                sink.send(Message::binary(channel::whole_stdin(&bytes?))).await.ok()?;
            }
            _ = pings.tick() => {
                sink.send(Message::binary(&KEEP_ALIVE[..])).await.ok()?;
                sink.send(Message::Ping(Bytes::new())).await.ok()?;
            }
        }
    }
}
