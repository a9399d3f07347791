//! A session's exec socket: starting the program, and carrying both directions.

use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use porthole_protocol::channel::{self, Incoming, KEEP_ALIVE, Outcome, V4, V5};
use porthole_protocol::failure::{Failure, MAX_BODY};
use porthole_protocol::launch::{Attach, End, is_missing_program};
use porthole_shell::launch::Launch;
use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep};
use tokio_tungstenite::tungstenite::Message;

use super::budget::{Budget, Lanes};
use super::lock;
use super::session::Session;
use super::sign_in::SignIn;
use crate::apart::apart;
use crate::caller::Caller;
use crate::socket::{Socket, cluster_too_long};
use crate::upstream::Upstream;

/// The most output that the screen takes in one piece, with the session locked.
const SLICE: usize = 8 * 1024;
/// The most output that is held back until a shell says that it has started.
const HELD: usize = 4 * 1024;
/// The least input that can fill a terminal whose process does not read.
const PASTE: u64 = 4 * 1024;
/// How many pings may go unanswered.
const MISSED_PINGS: u32 = 3;

/// Opens an exec, and says whether it speaks v5. That is offered only where
/// v4 is refused, since it reports a dead node as success.
pub async fn open(
    upstream: &Upstream,
    caller: &Caller,
    path: &str,
) -> Result<(Socket, bool), Failure> {
    let opened = match upstream.open_socket(caller, path, &[V4]).await {
        // This is how the server says that no subprotocol is shared.
        Err(Failure::Cluster { status: 403, body }) if body.is_empty() => {
            upstream.open_socket(caller, path, &[V5]).await
        }
        opened => opened,
    };
    opened.map(|(socket, protocol)| (socket, protocol == V5))
}

/// How far a program has got.
#[derive(Clone)]
pub enum Stage {
    /// It may yet start.
    Starting,
    /// It runs, and this command hangs it up, if any can.
    Running(Option<Vec<String>>),
}

/// The running of one session's program.
pub struct Exec<'a> {
    /// The cluster.
    pub upstream: &'a Upstream,
    /// Whom to act as.
    pub sign_in: &'a SignIn,
    /// The session.
    pub session: &'a Session,
    /// The processors to share.
    pub lanes: &'a Lanes,
    /// How often to ping.
    pub keep_alive: Duration,
    /// How far the program has got.
    pub stage: watch::Sender<Stage>,
}

/// What shows that the far end is still there.
#[derive(Default)]
struct Pulse {
    /// Whether anything came since this was last cleared.
    heard: bool,
    /// How much input was sent, and how much of it before a ping that was answered.
    sent: u64,
    confirmed: u64,
    pasted: bool,
}

impl Exec<'_> {
    /// Makes each of the launch's tries, until one runs, and gives its end.
    pub async fn run(&self, mut launch: Launch) -> End {
        loop {
            if let Some(end) = self.session.state().end.clone() {
                return end;
            }
            self.stage.send_replace(Stage::Starting);
            let target = &self.session.request.target;
            let path = match self.attach() {
                Some(attach) => attach.path(target),
                None => target.exec_path(launch.argv(), true),
            };
            let (socket, v5) = match Box::pin(self.connect(&path)).await {
                Ok(opened) => opened,
                Err(failure) => return End::Failed(failure),
            };
            let (mut sink, mut source) = socket.split();
            let pulse = Mutex::default();
            let outcome = tokio::select! {
                read = apart(self.read(&mut source, &mut launch, &pulse)) => match read {
                    Ok(outcome) => outcome,
                    Err(failure) => return End::Failed(failure),
                },
                never = apart(self.write(&mut sink, &pulse)) => match never {},
                failure = apart(self.silence(&pulse)) => return End::Failed(failure),
            };
            match launch.finish(outcome, v5) {
                // An attach ends in success whatever the process's exit code.
                Some(End::Exited(0)) if self.attach().is_some() => return End::Unconfirmed,
                Some(end) => return end,
                None => {}
            }
        }
    }

    /// Opens with the sign-in's best token or, if that has been revoked, with
    /// the one that was passed over for it.
    async fn connect(&self, path: &str) -> Result<(Socket, bool), Failure> {
        let best = self.sign_in.credential();
        let opened = open(self.upstream, &best.caller, path).await;
        let refused = matches!(&opened, Err(why) if why.cluster_status() == Some(401));
        let Some(reserve) = self.sign_in.reserve().filter(|_| refused) else {
            return opened;
        };
        let opened = open(self.upstream, &reserve.caller, path).await?;
        // Only now is it certain that the 401 was not the kubelet's.
        best.refuse();
        self.sign_in.fall_back();
        Ok(opened)
    }

    fn attach(&self) -> Option<Attach> {
        self.session.request.program.attach
    }

    /// Always drains the output, whoever is watching. What a runtime prints
    /// about a shell that does not exist is never shown.
    async fn read(
        &self,
        source: &mut SplitStream<Socket>,
        launch: &mut Launch,
        pulse: &Mutex<Pulse>,
    ) -> Result<Option<Outcome>, Failure> {
        let mut budget = Budget::new(self.lanes);
        let mut held = launch.starting().then(Vec::new);
        if held.is_none() {
            self.started(launch);
        }
        let mut status = Vec::new();
        while let Some(message) = source.next().await {
            lock(pulse).heard = true;
            let message = match message {
                Ok(Message::Binary(message)) => message,
                Ok(Message::Pong(sent)) => {
                    lock(pulse).confirmed = sent[..].try_into().map_or(0, u64::from_be_bytes);
                    continue;
                }
                Err(error) if let Some(message) = cluster_too_long(&error) => {
                    return Err(Failure::Lost { message });
                }
                Ok(Message::Close(_)) | Err(_) => break,
                Ok(_) => continue,
            };
            match (Incoming::parse(&message), &mut held) {
                (Incoming::Stdout(bytes) | Incoming::Stderr(bytes), Some(early)) => {
                    launch.observe(bytes);
                    early.extend_from_slice(bytes);
                    if !launch.starting() || early.len() > HELD {
                        self.started(launch);
                        self.print(&held.take().unwrap_or_default(), &mut budget)
                            .await;
                    }
                }
                (Incoming::Stdout(bytes) | Incoming::Stderr(bytes), None) => {
                    launch.observe(bytes);
                    self.print(bytes, &mut budget).await;
                }
                (Incoming::Status(part), _) if status.len() < MAX_BODY => status.extend(part),
                _ => {}
            }
        }
        let outcome = Outcome::parse(&status);
        // A shell that exists and fails before its first mark has its say.
        if let Some(early) = held
            && matches!(outcome, Some(Outcome::Exited(_)))
            && !is_missing_program(&String::from_utf8_lossy(&early))
        {
            self.started(launch);
            self.print(&early, &mut budget).await;
        }
        Ok(outcome)
    }

    fn started(&self, launch: &Launch) {
        self.stage.send_replace(Stage::Running(launch.hang_up()));
        self.session.update(|state| state.running = true);
        self.session.to_process.notify_one();
    }

    async fn print(&self, bytes: &[u8], budget: &mut Budget<'_>) {
        if let Some(recorder) = self.session.recorder.get() {
            Box::pin(recorder.stdout(bytes)).await;
        }
        let shown = self.attach().map(|attach| attach.shown(bytes));
        for slice in shown.as_deref().unwrap_or(bytes).chunks(SLICE) {
            budget.spend(|| self.session.print(slice)).await;
        }
    }

    /// Sends sizes, input and keep-alives. When it cannot, the reader still
    /// has the last output and the status to get.
    async fn write(
        &self,
        sink: &mut SplitSink<Socket, Message>,
        pulse: &Mutex<Pulse>,
    ) -> Infallible {
        {
            let mut state = self.session.state();
            state.new_size = state.output.as_ref().map(|output| output.size());
        }
        let mut pings = interval_at(Instant::now() + self.keep_alive, self.keep_alive);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let sent = match self.next_message(pulse) {
                Some(message) => {
                    if let Some(recorder) = self.session.recorder.get() {
                        Box::pin(recorder.sent(&message)).await;
                    }
                    sink.send(Message::binary(message)).await
                }
                None => tokio::select! {
                    () = self.session.to_process.notified() => continue,
                    _ = pings.tick() => {
                        // Only data resets the cluster's idle timers, and only a ping is answered.
                        let ping = Message::Ping(lock(pulse).sent.to_be_bytes().to_vec().into());
                        let data = sink.feed(Message::binary(&KEEP_ALIVE[..])).await;
                        data.and(sink.send(ping).await)
                    }
                },
            };
            if sent.is_err() {
                return std::future::pending().await;
            }
        }
    }

    fn next_message(&self, pulse: &Mutex<Pulse>) -> Option<Vec<u8>> {
        let running = matches!(*self.stage.borrow(), Stage::Running(_));
        // Without a terminal nothing reads sizes, and they would block the input.
        let size = self.session.state().new_size.take();
        if let Some(size) = size.filter(|_| self.attach().is_none_or(|attach| attach.tty)) {
            return Some(channel::resize(size));
        }
        let mut input = Vec::new();
        while input.is_empty() {
            input = running.then(|| self.session.take_input())??;
            if let Some(attach) = self.attach() {
                input = attach.typed(&input);
            }
        }
        let mut pulse = lock(pulse);
        pulse.sent += input.len() as u64;
        pulse.pasted |= pulse.sent.saturating_sub(pulse.confirmed) >= PASTE;
        channel::stdin(&input).next()
    }

    /// Returns when the far end has stopped answering. Pongs wait behind input
    /// that the process has not read, so after a paste silence proves nothing,
    /// and it is left to TCP to find the link dead.
    async fn silence(&self, pulse: &Mutex<Pulse>) -> Failure {
        let mut missed = 0;
        while missed < MISSED_PINGS {
            sleep(self.keep_alive).await;
            let mut pulse = lock(pulse);
            let excused = pulse.pasted && pulse.sent > pulse.confirmed;
            let heard = std::mem::take(&mut pulse.heard);
            missed = if heard || excused { 0 } else { missed + 1 };
        }
        let silent = humantime::format_duration(self.keep_alive * MISSED_PINGS);
        let message = format!("the cluster answered no ping for {silent}");
        Failure::Lost { message }
    }
}
