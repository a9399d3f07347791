//! A shell script in a container that proves its own end.
//!
//! An exec's status cannot be trusted: v5 reports a lost node as success, and a
//! runtime may report the exit before the last output is through. So a script
//! prints a random mark after all else, on both outputs, and then stays until
//! the gateway answers on stdin. If stdin ends instead, the gateway has gone,
//! and the script ends what it started.

use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use porthole_protocol::channel::{self, Incoming, KEEP_ALIVE, Outcome};
use porthole_protocol::failure::{Failure, MAX_BODY};
use porthole_protocol::launch::is_missing_program;
use porthole_protocol::operation::Stop;
use porthole_protocol::target::Target;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;
use tokio_util::task::AbortOnDropHandle;

use super::marked::Marked;
use super::{Job, lost, problem};
use crate::ids::random_hex;
use crate::sessions::open_exec;
use crate::socket::{CLOSE_WAIT, Socket, cluster_too_long};

/// What every script has: `say` for a line to the gateway, `fail`, and `guard`.
/// The mark is put together here, so that `ps` does not print it.
///
/// A shell that calls `guard` collects its children before a signal ends it,
/// which many a process 1 would not. Traps are not inherited, so every subshell
/// that starts a process must call it too.
const PRELUDE: &str = r#"m=$1; shift
say() { printf '\001%s:%s\n' "$m" "$*"; }
fail() { printf '%s\n' "$*" >&2; exit 1; }
guard() { trap 'trap "" TERM PIPE; wait; exit 143' TERM PIPE; }
guard
"#;
/// Runtimes make each exec the leader of a process group. It is signalled
/// twice, because a process that is just being forked can miss a signal.
const WATCH: &str = r#"exec 3<&0 </dev/null
{ trap '' TERM; read -r _ <&3 || { kill -TERM -$$; sleep 1; kill -TERM -$$; }; } >/dev/null 2>&1 &
exec 3<&-
"#;
/// Moves a script, its mark and its one argument off the command line, where
/// `pgrep -f` would find them. They stay in the exec's address, and so in the
/// API server's audit log.
const UNLIST: &str = r#"export _ph_s='set -- "$_ph_m" "$_ph_a"; unset _ph_s _ph_m _ph_a;'"$0" _ph_m="$1" _ph_a="$2"
exec sh -c 'eval "$_ph_s"'"#;
const END: &str = r#"c=$?; say end $c >&2; say end $c"#;

const PING_EVERY: Duration = Duration::from_secs(20);
const SILENCE: Duration = Duration::from_secs(90);

/// What a script does with stdin.
#[derive(Clone, Copy)]
pub enum Stdin {
    /// Nothing: it is stopped when the gateway goes.
    Unused,
    /// It reads it, and must itself give up when it ends.
    Read,
}

/// What comes from a script.
#[derive(Debug, PartialEq, Eq)]
pub enum Piece {
    /// Output.
    Out(Bytes),
    /// Error output.
    Err(Bytes),
    /// What it gave to `say`.
    Said(String),
    /// Its exit code. Nothing is missing before this.
    End(u8),
}

/// A running script. Dropping it closes its stdin.
pub struct Script {
    source: SplitStream<Socket>,
    input: mpsc::Sender<Bytes>,
    _writer: AbortOnDropHandle<Option<()>>,
    outputs: [Marked; 2],
    /// The start of its error output.
    errors: Vec<u8>,
    status: Vec<u8>,
}

impl Script {
    /// Starts `body`, whose `$1` and on are `arguments`.
    pub async fn start(
        job: &Job,
        target: &Target,
        body: &str,
        arguments: &[&str],
        stdin: Stdin,
    ) -> Result<Self, Stop> {
        Self::exec(job, target, [&whole(body, stdin), "sh"], arguments).await
    }

    /// Starts `body`, with its `$1`, so that no command line in the container holds either.
    pub async fn start_unlisted(
        job: &Job,
        target: &Target,
        body: &str,
        argument: &str,
    ) -> Result<Self, Stop> {
        let text = whole(body, Stdin::Unused);
        Self::exec(job, target, [UNLIST, &text], &[argument]).await
    }

    /// Runs `text`, with `zeroth` as its `$0`, and then a new mark and `arguments`.
    async fn exec(
        job: &Job,
        target: &Target,
        [text, zeroth]: [&str; 2],
        arguments: &[&str],
    ) -> Result<Self, Stop> {
        if arguments.iter().any(|argument| argument.contains('\0')) {
            return Err(problem("A path or command cannot hold a NUL character."));
        }
        let mark = random_hex();
        let start = ["sh", "-c", text, zeroth, &mark];
        let argv: Vec<_> = start.iter().chain(arguments).map(|&it| it.into()).collect();
        let path = target.exec_path(&argv, false);
        let (socket, _) = open_exec(&job.upstream, &job.caller, &path).await?;
        let (sink, source) = socket.split();
        let (input, queue) = mpsc::channel(1);
        Ok(Self {
            source,
            input,
            _writer: AbortOnDropHandle::new(tokio::spawn(write(sink, queue))),
            outputs: [Marked::new(&mark), Marked::new(&mark)],
            errors: Vec::new(),
            status: Vec::new(),
        })
    }

    /// Its stdin.
    pub fn input(&self) -> mpsc::Sender<Bytes> {
        self.input.clone()
    }

    /// The next piece. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Piece, Stop> {
        loop {
            if let Some(piece) = self.outputs[0].next() {
                return Ok(piece);
            }
            if let Some(Piece::Out(bytes)) = self.outputs[1].next() {
                let room = MAX_BODY - self.errors.len();
                self.errors.extend(bytes.iter().take(room));
                return Ok(Piece::Err(bytes));
            }
            if let [Some(code), Some(_)] = [self.outputs[0].code, self.outputs[1].code] {
                return Ok(Piece::End(code));
            }
            let Ok(message) = timeout(SILENCE, self.source.next()).await else {
                return Err(lost("the cluster stopped answering"));
            };
            match message {
                Some(Ok(Message::Binary(message))) => match Incoming::parse(&message) {
                    Incoming::Stdout(bytes) => self.outputs[0].feed(bytes),
                    Incoming::Stderr(bytes) => self.outputs[1].feed(bytes),
                    Incoming::Status(part) if self.status.len() < MAX_BODY => {
                        self.status.extend(part);
                    }
                    _ => {}
                },
                Some(Err(error)) if let Some(why) = cluster_too_long(&error) => {
                    return Err(lost(&why));
                }
                Some(Ok(Message::Close(_)) | Err(_)) | None => return Err(self.cut_short()),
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
                Piece::End(code) => {
                    let words = String::from_utf8_lossy(&self.errors);
                    return Err(problem(match words.trim() {
                        "" => format!("The container’s command exited with {code}."),
                        words => words.to_owned(),
                    }));
                }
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

    fn cut_short(&self) -> Stop {
        let not_started = |message| {
            let tried = vec!["sh".into()];
            Failure::NotStarted { tried, message }.into()
        };
        // Docker and CRI-O print the runtime's error and give an exit code.
        let printed = self
            .outputs
            .iter()
            .map(|it| String::from_utf8_lossy(&it.head));
        let printed: String = printed.collect();
        match Outcome::parse(&self.status) {
            Some(Outcome::Failed(message)) if is_missing_program(&message) => not_started(message),
            Some(Outcome::Failed(message)) => Failure::Stream { message }.into(),
            Some(Outcome::Exited(1..)) if is_missing_program(&printed) => not_started(printed),
            Some(Outcome::Exited(code @ 1..)) => lost(&format!(
                "the command was ended before it finished (exit code {code})"
            )),
            _ => lost(
                "the stream ended before the command did; the node or its runtime may have stopped",
            ),
        }
    }
}

fn whole(body: &str, stdin: Stdin) -> String {
    match stdin {
        Stdin::Unused => format!("{PRELUDE}{WATCH}(guard; {body}\n); {END}; wait; exit"),
        Stdin::Read => format!("{PRELUDE}(guard; {body}\n); {END}; cat >/dev/null"),
    }
}

/// Runs a script to a successful end, and gives up to `limit` bytes of output.
pub async fn output(
    job: &Job,
    body: &str,
    arguments: &[&str],
    limit: usize,
) -> Result<Vec<u8>, Stop> {
    let mut script = Script::start(job, &job.target, body, arguments, Stdin::Unused).await?;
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
