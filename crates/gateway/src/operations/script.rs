//! The socket of a [`Script`] that runs in a container.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use bytes::Bytes;
use porthole_access::Grant;
use porthole_basics::ids::random_hex;
use porthole_cluster::Transport;
use porthole_cluster::exec::{Input, Output, Received};

use porthole_protocol::channel;
use porthole_protocol::operation::Stop;
use porthole_protocol::target::Target;
use porthole_shell::{Piece, Reader, Script};
use tokio::sync::mpsc;
use tokio::time::timeout;

use tokio_util::task::AbortOnDropHandle;

use super::{Job, lost, problem};
use crate::edge::socket::CLOSE_WAIT;

const PING_EVERY: Duration = Duration::from_secs(20);
const SILENCE: Duration = Duration::from_secs(90);

/// A running script. Dropping it closes its stdin.
pub struct RunningScript {
    output: Output,
    input: mpsc::Sender<Bytes>,
    _writer: AbortOnDropHandle<()>,
    reader: Reader,
}

impl RunningScript {
    /// Starts `script` in `target`, under the first shell that will do.
    pub async fn start(grant: &Grant, target: &Target, script: &Script) -> Result<Self, Stop> {
        let mark = random_hex();
        let mut reader = Reader::new(&mark);
        'shells: loop {
            let path = target.exec_path(&script.argv(reader.shell(), &mark), false);
            let mut exec = grant.api().exec(&path).await?;
            let (input, queue) = mpsc::channel(1);
            let _writer = AbortOnDropHandle::new(tokio::spawn(write(exec.input, queue)));
            while reader.starting() {
                if let Break(outcome) = receive(&mut exec.output, &mut reader).await? {
                    reader.try_again(outcome)?;
                    continue 'shells;
                }
            }
            return Ok(Self {
                output: exec.output,
                input,
                _writer,
                reader,
            });
        }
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
            // What is done with a piece can be long, and a flood always has the next one ready.
            tokio::task::yield_now().await;
            if let Break(outcome) = receive(&mut self.output, &mut self.reader).await? {
                return Err(self.reader.cut_short(outcome));
            }
        }
    }

    /// The next output or line, and `None` after a successful end. Any other
    /// end is a problem, in the script's own words.
    pub async fn next_or_fail(&mut self) -> Result<Option<Piece>, Stop> {
        self.next_or_fail_noting(|_| {}).await
    }

    /// The same, giving any error output to `note`.
    pub async fn next_or_fail_noting(
        &mut self,
        mut note: impl FnMut(&[u8]),
    ) -> Result<Option<Piece>, Stop> {
        loop {
            match self.next().await? {
                Piece::Err(bytes) => note(&bytes),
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
            while !matches!(self.output.next().await, Ok(Received::End(_)) | Err(_)) {}
        };
        timeout(CLOSE_WAIT, leaving).await.ok();
    }
}

/// Runs a script to a successful end, and gives up to `limit` bytes of output.
pub async fn output(job: &Job, script: &Script, limit: usize) -> Result<Vec<u8>, Stop> {
    let mut script = RunningScript::start(&job.grant, &job.target, script).await?;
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

/// Gives the next message to `reader`, or breaks with the exec's outcome.
async fn receive(
    output: &mut Output,
    reader: &mut Reader,
) -> Result<ControlFlow<Option<channel::Outcome>>, Stop> {
    let received = timeout(SILENCE, output.next()).await;
    match received.map_err(|_| lost("the cluster stopped answering"))?? {
        Received::Stdout(bytes) => reader.stdout(&bytes),
        Received::Stderr(bytes) => reader.stderr(&bytes),
        Received::End(outcome) => return Ok(Break(outcome)),
        Received::Pong(_) | Received::Other => {}
    }
    Ok(Continue(()))
}

async fn write(mut input: Input, mut queue: mpsc::Receiver<Bytes>) {
    let mut pings = tokio::time::interval_at(tokio::time::Instant::now() + PING_EVERY, PING_EVERY);
    while tokio::select! {
        Some(bytes) = queue.recv() => input.send(channel::whole_stdin(&bytes)).await,
        _ = pings.tick() => input.keep_alive(0).await,
    } {}
}
