//! A shell's exec: starting the program, and carrying both directions.

use std::convert::Infallible;
use std::sync::Mutex;

use porthole_basics::lock;
use porthole_cluster::Transport;
use porthole_cluster::exec::{Input, Output, Received};
use porthole_protocol::channel::{self, Outcome};
use porthole_protocol::failure::Failure;
use porthole_protocol::launch::{Attach, End, is_missing_program};
use porthole_session::{Event, ToProcess, area};
use porthole_shell::launch::Launch;

use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep, sleep_until};

use super::process::Process;
use super::processes::Stage;
use crate::cpu::CpuShare;

/// The most output that the screen takes in one piece, with the session locked.
const SLICE: usize = 8 * 1024;
/// A screen of more cells takes less, since four bytes can redraw all of it.
const USUAL_CELLS: usize = 8000;
/// The most output that is held back until a shell says that it has started.
const HELD: usize = 4 * 1024;
/// The least input that can fill a terminal whose process does not read.
const PASTE: u64 = 4 * 1024;
/// How many pings may go unanswered.
const MISSED_PINGS: u32 = 3;

/// What shows that the far end is still there.
#[derive(Default)]
struct SignsOfLife {
    /// Whether anything came since this was last cleared.
    heard: bool,
    /// How much input was sent, and how much of it before a ping that was answered.
    sent: u64,
    confirmed: u64,
    pasted: bool,
}

impl Process<'_> {
    /// Makes each of the launch's tries, until one runs, and gives its end.
    pub async fn exec(&self, mut launch: Launch) -> End {
        loop {
            if let Some(end) = self.shell.read(|it| it.end().cloned()) {
                return end;
            }
            self.stage.send_replace(Stage::Starting);
            let target = &self.shell.request.target;
            let path = match self.attach() {
                Some(attach) => attach.path(target),
                None => target.exec_path(launch.argv(), true),
            };
            let mut exec = match Box::pin(self.grant.api().exec(&path)).await {
                Ok(exec) => exec,
                Err(failure) => return End::Failed(failure),
            };
            self.activity.admit();
            self.shell.tell(Event::Connected);
            let signs = Mutex::default();
            let outcome = tokio::select! {
                read = self.read(&mut exec.output, &mut launch, &signs) => read,
                never = self.write(&mut exec.input, &signs) => match never {},
                failure = self.silence(&signs) => Err(failure),
            };
            match outcome.map(|outcome| launch.finish(outcome, exec.v5)) {
                Err(failure) => return End::Failed(failure),
                // An attach ends in success whatever the process's exit code.
                Ok(Some(End::Exited(0))) if self.attach().is_some() => return End::Unconfirmed,
                Ok(Some(end)) => return end,
                Ok(None) => {}
            }
        }
    }

    fn attach(&self) -> Option<Attach> {
        self.shell.request.program.attach
    }

    /// Always drains the output, whoever is watching. What a runtime prints
    /// about a shell that does not exist is never shown.
    async fn read(
        &self,
        output: &mut Output,
        launch: &mut Launch,

        signs: &Mutex<SignsOfLife>,
    ) -> Result<Option<Outcome>, Failure> {
        let started = |launch: &Launch| {
            self.stage
                .send_replace(Stage::Running(launch.shell().map(str::to_owned)));
            self.shell.tell(Event::Started);
        };
        let (mut cpu, mut held) = (
            CpuShare::new(&self.terminals.services.cpus),
            launch.starting().then(Vec::new),
        );
        if held.is_none() {
            started(launch);
        }
        let outcome = loop {
            let received = output.next().await?;
            lock(signs).heard = true;
            match received {
                Received::Stdout(bytes) | Received::Stderr(bytes) => {
                    launch.observe(&bytes);
                    let Some(early) = &mut held else {
                        self.print(&bytes, &mut cpu).await;
                        continue;
                    };
                    early.extend(bytes);
                    if let Some(early) = held.take_if(|it| !launch.starting() || it.len() > HELD) {
                        started(launch);
                        self.print(&early, &mut cpu).await;
                    }
                }
                Received::Pong(sent) => lock(signs).confirmed = sent,
                Received::Other => {}
                Received::End(outcome) => break outcome,
            }
        };
        // A shell that exists and fails before its first mark has its say.
        if let Some(early) = held
            && matches!(outcome, Some(Outcome::Exited(_)))
            && launch.successor().is_none()
            && !is_missing_program(&String::from_utf8_lossy(&early))
        {
            started(launch);
            self.print(&early, &mut cpu).await;
        }
        Ok(outcome)
    }

    async fn print(&self, bytes: &[u8], cpu: &mut CpuShare<'_>) {
        self.record(bytes).await;
        self.show(bytes, cpu).await;
    }

    /// Records output.
    pub async fn record(&self, bytes: &[u8]) {
        if let Some(recorder) = self.activity.recorder() {
            Box::pin(recorder.stdout(bytes)).await;
        }
    }

    /// Sets a marker in the recording.
    pub async fn mark(&self, label: &str) {
        if let Some(recorder) = self.activity.recorder() {
            Box::pin(recorder.mark(label)).await;
        }
    }

    /// Gives output to the session, a slice at a time.
    pub async fn show(&self, bytes: &[u8], cpu: &mut CpuShare<'_>) {
        let shown = self.attach().map(|attach| attach.shown(bytes));
        let (mut rest, cpus) = (
            shown.as_deref().unwrap_or(bytes),
            &self.terminals.services.cpus,
        );
        let user = self.grant.identity().key;
        while !rest.is_empty() {
            let (cells, resizes) = self
                .shell
                .read(|it| (it.size().map_or(1, area), it.owes_a_resize()));
            if resizes && let Some(until) = cpus.effort.spent_until(user) {
                sleep_until(until).await;
                continue;
            }
            let slice;
            (slice, rest) = rest.split_at((SLICE * USUAL_CELLS / cells).min(SLICE).min(rest.len()));
            cpu.spend(|| self.shell.tell(Event::Printed(slice))).await;
            if resizes {
                self.shell.count_effort(cpus, user);
            }
        }
    }

    /// Sends sizes, input and keep-alives. When it cannot, the reader still
    /// has the last output and the status to get.
    async fn write(&self, input: &mut Input, signs: &Mutex<SignsOfLife>) -> Infallible {
        let every = self.terminals.limits.keep_alive;
        let mut pings = interval_at(Instant::now() + every, every);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let has_left = match self.next_message(signs).await {
                Some(message) => {
                    if let Some(recorder) = self.activity.recorder() {
                        Box::pin(recorder.sent(&message)).await;
                    }
                    input.send(message).await
                }
                None => tokio::select! {
                    () = self.shell.to_process.notified() => continue,
                    _ = pings.tick() => {
                        let sent = lock(signs).sent;
                        input.keep_alive(sent).await
                    }
                },
            };
            if !has_left {
                return std::future::pending().await;
            }
        }
    }

    async fn next_message(&self, signs: &Mutex<SignsOfLife>) -> Option<Vec<u8>> {
        loop {
            let input = match (self.next_to_send().await?, self.attach()) {
                // Without a terminal nothing reads sizes, and they would block the input.
                (ToProcess::Size(_), Some(Attach { tty: false, .. })) => continue,
                (ToProcess::Size(size), _) => return Some(channel::resize(size)),
                (ToProcess::Input(input), Some(attach)) => attach.typed(&input),
                (ToProcess::Input(input), None) => input,
                (ToProcess::Turn(..) | ToProcess::Typist(..) | ToProcess::Grace(_), _) => continue,
            };
            if !input.is_empty() {
                let mut signs = lock(signs);
                signs.sent += input.len() as u64;
                signs.pasted |= signs.sent.saturating_sub(signs.confirmed) >= PASTE;
                return Some(channel::whole_stdin(&input));
            }
        }
    }

    /// Returns when the far end has stopped answering. Pongs wait behind input
    /// that the process has not read, so after a paste silence proves nothing,
    /// and it is left to TCP to find the link dead.
    async fn silence(&self, signs: &Mutex<SignsOfLife>) -> Failure {
        let (every, mut missed) = (self.terminals.limits.keep_alive, 0);
        while missed < MISSED_PINGS {
            sleep(every).await;
            let mut signs = lock(signs);
            let excused = signs.pasted && signs.sent > signs.confirmed;
            let heard = std::mem::take(&mut signs.heard);
            missed = if heard || excused { 0 } else { missed + 1 };
        }
        let silent = humantime::format_duration(every * MISSED_PINGS);
        let message = format!("the cluster answered no ping for {silent}");
        Failure::Lost { message }
    }
}
