//! One link to a keeper: an exec, from its first frame until it is lost.

use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use porthole_basics::lock;
use porthole_cluster::exec::{Exec, Input, Output, Received};
use porthole_keeper::wire::{self, FromKeeper, ToKeeper};
use porthole_protocol::channel::{self, Outcome};
use porthole_protocol::failure::{Failure, MAX_BODY};
use porthole_protocol::launch::End;
use porthole_session::ToProcess;
use porthole_shell::terminal::Order;
use tokio::sync::oneshot;
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};

use super::super::process::Process;
use super::frames::{Frames, Heard, encode, frame_of};
use crate::cpu::CpuShare;

/// The longest time between two pings. A dead link costs little to replace, so it is looked for often.
const PING_EVERY: Duration = Duration::from_secs(5);
/// How many pings may go unanswered.
const MISSED_PINGS: u32 = 3;
/// How long the last frame may take to reach the keeper.
const FAREWELL: Duration = Duration::from_secs(2);

/// Why a link is over.
pub enum Over {
    /// So is the shell, at least for this gateway.
    End(End),
    /// The hop broke, or was silent.
    Lost(Failure),
    /// Something other than a keeper answered, with these words.
    Said(String),
}

/// What outlasts a link.
pub struct Thread {
    pub frames: Frames,
    /// The typist and the offset up to which input is recorded.
    recorded: (u64, u64),
}

/// What the two directions of a link share.
#[derive(Default)]
struct Shared {
    /// Where the output ends that has been given to the recording.
    shown: u64,
    /// The last order's number, and who waits for its answer.
    order: (u64, Option<oneshot::Sender<Vec<u8>>>),
}

impl Thread {
    pub fn new(frames: Frames) -> Self {
        let recorded = (0, 0);
        Self { frames, recorded }
    }
}

impl Process<'_> {
    /// Sends `first` and a hello, and waits until a keeper has accepted the link.
    pub(super) async fn greet(
        &self,
        exec: &mut Exec,
        first: &[u8],
        thread: &mut Thread,
    ) -> Result<(), Over> {
        for message in channel::stdin(&[first, &thread.frames.hello()].concat()) {
            exec.input.send(message).await;
        }
        let (mut words, mut is_keeper) = (Vec::new(), None);
        while words.len() < MAX_BODY {
            match self.receive(&mut exec.output).await? {
                Received::Stdout(bytes) if !bytes.is_empty() => {
                    match *is_keeper.get_or_insert(FromKeeper::may_start_with(bytes[0])) {
                        true => thread.frames.push(&bytes),
                        false => words.extend(bytes),
                    }
                }
                Received::Stderr(bytes) => words.extend(bytes),
                Received::End(Some(Outcome::Failed(message))) => return Err(Over::Said(message)),
                Received::End(Some(Outcome::Exited(1..))) if !words.is_empty() => break,
                Received::End(_) => return Err(closed()),
                _ => {}
            }
            match thread.frames.next(self.shell) {
                Some(Heard::End(end)) => return Err(Over::End(end)),
                Some(_) => return Ok(()),
                None => {}
            }
        }
        Err(Over::Said(String::from_utf8_lossy(&words).trim().into()))
    }

    /// Carries both directions of an accepted link, until it is over or `leaving` gives a reason.
    pub(super) async fn carry(
        &self,
        mut exec: Exec,
        thread: &mut Thread,
        leaving: impl Future<Output = Failure>,
    ) -> Over {
        let Thread { frames, recorded } = thread;
        let shared = Mutex::new(Shared {
            shown: frames.offset,
            ..Shared::default()
        });
        let over = tokio::select! {
            biased;
            why = leaving => Over::End(End::Failed(why)),
            never = self.write_frames(&mut exec.input, recorded, &shared) => match never {},
            Err(over) = self.read_frames(&mut exec.output, frames, &shared) => over,
        };
        let (shown, order) = {
            let shared = &mut *lock(&shared);
            (shared.shown, shared.order.1.take())
        };
        drop(order);
        let last = match over {
            Over::End(End::Exited(_)) => ToKeeper::Done,
            // The next gateway records from here.
            Over::End(_) => ToKeeper::Ping(shown),
            _ => return over,
        };
        let parting = async {
            exec.input.send(channel::whole_stdin(&encode(last))).await;
            // A socket that is closed at once can take the frame with it.
            while let Ok(received) = exec.output.next().await {
                match (received, last) {
                    (Received::End(_), _) | (Received::Stdout(_), ToKeeper::Ping(_)) => break,
                    _ => {}
                }
            }
        };
        timeout(FAREWELL, parting).await.ok();
        over
    }

    fn ping_every(&self) -> Duration {
        self.terminals.limits.keep_alive.min(PING_EVERY)
    }

    async fn receive(&self, output: &mut Output) -> Result<Received, Over> {
        let limit = self.ping_every().max(PING_EVERY / 5) * MISSED_PINGS;
        let received = timeout(limit, output.next()).await.map_err(|_| {
            let message = format!(
                "the keeper was silent for {}",
                humantime::format_duration(limit)
            );
            Over::Lost(Failure::Lost { message })
        });
        received?.map_err(Over::Lost)
    }

    async fn read_frames(
        &self,
        output: &mut Output,
        frames: &mut Frames,
        shared: &Mutex<Shared>,
    ) -> Result<Infallible, Over> {
        let mut cpu = CpuShare::new(&self.terminals.services.cpus);
        loop {
            match frames.next(self.shell) {
                Some(Heard::Output(bytes, old)) => {
                    self.record(&bytes[old..]).await;
                    lock(shared).shown = frames.offset;
                    self.show(&bytes, &mut cpu).await;
                }
                Some(Heard::Gap(count)) => {
                    self.mark(&format!("{count} bytes of output are missing here"))
                        .await;
                }
                Some(Heard::Answer(number, bytes)) => {
                    let (last, asker) = &mut lock(shared).order;
                    asker.take_if(|_| *last == number).map(|it| it.send(bytes));
                }
                Some(Heard::End(end)) => return Err(Over::End(end)),
                Some(Heard::Welcome) => {}
                None => match self.receive(output).await? {
                    Received::Stdout(bytes) => frames.push(&bytes),
                    Received::End(_) => return Err(closed()),
                    _ => {}
                },
            }
        }
    }

    /// When it cannot send, the reader still has the last frames to get.
    async fn write_frames(
        &self,
        input: &mut Input,
        recorded: &mut (u64, u64),
        shared: &Mutex<Shared>,
    ) -> Infallible {
        let (every, mut orders) = (self.ping_every(), self.orders.open());
        let mut pings = interval_at(Instant::now() + every, every);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut offset, mut stored) = (0, 0);
        loop {
            let frame = match self.next_to_send().await {
                Some(news) => {
                    Box::pin(self.record_sent(&news, &mut offset, recorded)).await;
                    frame_of(&news, self.terminals.limits.max_age)
                }
                None => tokio::select! {
                    () = self.shell.to_process.notified() => continue,
                    Some((order, asker)) = orders.recv() => {
                        let last = &mut lock(shared).order;
                        *last = (last.0 + 1, Some(asker));
                        encode(ToKeeper::Order(last.0, on_the_wire(order)))
                    }
                    // One ping behind, so that it is in the recording's store.
                    _ = pings.tick() => {
                        encode(ToKeeper::Ping(std::mem::replace(&mut stored, lock(shared).shown)))
                    }
                },
            };
            if !input.send(channel::whole_stdin(&frame)).await {
                return std::future::pending().await;
            }
        }
    }

    /// Records `news`, but no input that an earlier link was sent. `offset` follows the input.
    async fn record_sent(&self, news: &ToProcess, offset: &mut u64, recorded: &mut (u64, u64)) {
        let message = match *news {
            ToProcess::Size(size) => channel::resize(size),
            ToProcess::Input(ref bytes) => {
                let old = recorded.1.saturating_sub(*offset).min(bytes.len() as u64);
                *offset += bytes.len() as u64;
                recorded.1 = recorded.1.max(*offset);
                channel::whole_stdin(&bytes[old as usize..])
            }
            ToProcess::Typist(typist, from) => {
                *offset = from;
                if recorded.0 != typist {
                    *recorded = (typist, from);
                }
                return;
            }
            ToProcess::Turn(..) | ToProcess::Grace(_) => return,
        };
        if let Some(recorder) = self.activity.recorder() {
            recorder.sent(&message).await;
        }
    }
}

fn on_the_wire(order: Order) -> wire::Order {
    match order {
        Order::Check => wire::Order::Check,
        Order::EndIfIdle => wire::Order::EndIfIdle,
        Order::End => wire::Order::End,
    }
}

fn closed() -> Over {
    let message = "the stream to the keeper ended".into();
    Over::Lost(Failure::Lost { message })
}
