//! A shell's processes, as a second exec of their owner's reaches them: to look
//! at them, and to hang them up.

use std::time::Duration;

use futures_util::FutureExt;
use porthole_access::Grant;
use porthole_cluster::Transport;
use porthole_cluster::exec::{Exec, Received};
use porthole_cluster::failure::{RetryAfterOutage, is_denial, is_gone};
use porthole_protocol::channel::{self, Outcome};
use porthole_protocol::failure::{Failure, MAX_BODY, Refusal};
use porthole_protocol::session::Work;
use porthole_session::Session;
use porthole_shell::terminal::{self, Order, Report};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Terminals;
use super::orders::Orders;
use super::shell::Shell;

/// How long to keep trying to hang up. A kubelet that restarts is usually back within it.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(2);
/// How long before a token expires an exec is opened to stand by.
const LAST_MOMENTS: Duration = Duration::from_secs(30);
/// How long such an exec may take to answer.
const STANDBY_WAIT: Duration = Duration::from_secs(10);

/// How far a program has got.
#[derive(Clone, PartialEq)]
pub enum Stage {
    /// It may yet start.
    Starting,
    /// It runs, and its container has this shell for scripts, if any.
    Running(Option<String>),
}

/// What is left in a pod when a session's output is over.
pub enum Left {
    Nothing,
    /// Something may be, for this reason, and trying again would not help.
    Maybe(Failure),
    /// The processes have not been signalled, for this reason, and still can be.
    CutOff(Failure),
}

impl Left {
    /// Why something may be.
    pub fn reason(&self) -> Option<&Failure> {
        match self {
            Self::Nothing => None,
            Self::Maybe(why) | Self::CutOff(why) => Some(why),
        }
    }
}

/// The way to one shell's processes.
pub struct Processes<'a> {
    pub terminals: &'a Terminals,
    /// Whom to act as.
    pub grant: &'a Grant,
    pub shell: &'a Shell,
    pub stage: watch::Sender<Stage>,
    pub orders: Orders,
    /// An exec that takes orders. An open stream is not authorised again, so it outlives its token.
    standby: Mutex<Option<Box<Exec>>>,
}

impl<'a> Processes<'a> {
    pub fn new(terminals: &'a Terminals, grant: &'a Grant, shell: &'a Shell, stage: Stage) -> Self {
        let (stage, standby) = (watch::Sender::new(stage), Mutex::default());
        Self {
            terminals,
            grant,
            shell,
            stage,
            orders: Orders::default(),
            standby,
        }
    }

    /// What runs in the shell, or nothing if its processes are gone.
    pub async fn check(&self) -> Option<Work> {
        if let Some(attach) = self.shell.request.program.attach {
            // Leaving an attach does nothing to the process, unless that closes its stdin.
            return Some(if attach.stdin && !attach.tty {
                Work::Unknown
            } else {
                Work::Idle
            });
        }
        if *self.stage.borrow() == Stage::Starting {
            return Some(Work::Idle);
        }
        let _turn = self.terminals.turns.take(&self.shell.request.target).await;
        match timeout(PATIENCE, self.give(Order::Check)).await {
            Ok(Ok(Report::Found(work))) => Some(work),
            Ok(Ok(Report::Gone)) => None,
            _ => Some(Work::Unknown),
        }
    }

    /// Hangs up: even a busy shell if someone who may has asked for that, and else only an idle one.
    pub async fn hang_up(&self) -> Left {
        let _turn = self.terminals.turns.take(&self.shell.request.target).await;
        let order = || match self.shell.read(Session::must_hang_up) {
            true => Order::End,
            false => Order::EndIfIdle,
        };
        let (mut last, mut retry) = (
            unproven("the hang-up command did not finish in 30 seconds"),
            RetryAfterOutage::default(),
        );
        let trying = async {
            loop {
                let given = order();
                match self.give(given).await {
                    Ok(Report::Found(_)) if given != order() => continue,
                    Ok(report) => {
                        self.terminals.turns.progress.notify_waiters();
                        return self.left_after(&report);
                    }
                    Err(failure) if retry.excuses(&failure) => last = failure,
                    Err(failure) if failure.cluster_status() == Some(401) => {
                        return Left::CutOff(failure);
                    }
                    // Its owner may get their rights back.
                    Err(failure) if is_denial(&failure) && self.is_durable() => {
                        return Left::CutOff(failure);
                    }
                    Err(failure) if is_final(&failure) => return Left::Maybe(failure),
                    Err(failure) => last = failure,
                }
                sleep(RETRY).await;
            }
        };
        timeout(PATIENCE, trying)
            .await
            .unwrap_or(Left::CutOff(last))
    }

    fn left_after(&self, report: &Report) -> Left {
        match (report, report.remains()) {
            (_, None) => Left::Nothing,
            (Report::Found(work), Some(words)) => {
                self.shell.checked(work.clone(), Instant::now());
                let words = match self.is_durable() {
                    true => format!("{words} under its keeper"),
                    false => format!(
                        "{words}, and will stall once its output has nowhere to go, after 120 to 170 KB"
                    ),
                };
                Left::CutOff(Failure::gateway(Refusal::CutOff, words))
            }
            (_, Some(words)) => Left::Maybe(unproven(&words)),
        }
    }

    /// Whether the shell has a keeper.
    pub fn is_durable(&self) -> bool {
        self.shell.read(|it| it.keeper().is_some())
    }

    /// One try at `order`.
    async fn give(&self, order: Order) -> Result<Report, Failure> {
        let answer = self.orders.give(order).await.unwrap_or_default();
        if let Some(report) = Report::read(&self.shell.request.mark, &answer) {
            return Ok(report);
        }
        if let Some(report) = self.give_to_standby(order).await {
            return Ok(report);
        }
        let (request, program) = (&self.shell.request, self.script_shell()?);
        let path = request
            .target
            .exec_path(&order.command(&program, &request.mark), false);
        let (output, outcome) = match self.grant.api().exec(&path).await {
            Ok(exec) => exec.finish().await?,
            Err(failure) if is_gone(&failure) => return Ok(Report::Gone),
            Err(failure) => return Err(failure),
        };
        Report::read(&request.mark, &output).ok_or_else(|| match outcome {
            Some(Outcome::Failed(message)) => Failure::Stream { message },
            _ => unproven("the hang-up command did not finish"),
        })
    }

    fn script_shell(&self) -> Result<String, Failure> {
        match self.stage.borrow().clone() {
            Stage::Starting => Ok("sh".into()),
            Stage::Running(program) => program.ok_or_else(|| Failure::NotStarted {
                tried: vec!["sh".into()],
                message: "the container has no sh to hang the process up with".into(),
            }),
        }
    }

    async fn give_to_standby(&self, order: Order) -> Option<Report> {
        let mut standby = self.standby.lock().await;
        // It is put back only once it has answered, so that no answer meets a later order.
        let mut exec = standby.take()?;
        exec.input
            .send(channel::whole_stdin(order.line().as_bytes()))
            .await;
        let report = self.next_report(&mut exec).await?;
        *standby = Some(exec);
        Some(report)
    }

    async fn next_report(&self, exec: &mut Exec) -> Option<Report> {
        let mut output = Vec::new();
        let reading = async {
            while output.len() < MAX_BODY {
                match exec.output.next().await.ok()? {
                    Received::Stdout(bytes) => output.extend(bytes),
                    Received::End(_) => break,
                    _ => {}
                }
                if let Some(report) = Report::read(&self.shell.request.mark, &output) {
                    return Some(report);
                }
            }
            None
        };
        timeout(STANDBY_WAIT, reading).await.ok()?
    }

    /// Keeps an exec standing by whenever the token could be gone before the
    /// shell is: in its last moments or, if it does not say when those are,
    /// while the shell is left alone.
    pub async fn stand_by<Never>(&self) -> Never {
        let (mut stage, grant) = (self.stage.subscribe(), self.grant);
        stage
            .wait_for(|it| matches!(it, Stage::Running(Some(_))))
            .await
            .ok();
        // A keeper does this by itself.
        if self.is_durable() {
            return std::future::pending().await;
        }
        let mut changes = self.shell.changes.subscribe();
        loop {
            let expires = grant.expires();
            let from = match expires {
                Some(at) => at.checked_sub(LAST_MOMENTS).unwrap_or_else(Instant::now),
                None => self.shell.read(Session::left_alone_at).into(),
            };
            let wake_at = if from <= Instant::now() || grant.locked_since().is_some() {
                let pause = match Box::pin(self.keep_standby()).await {
                    true => self.terminals.limits.keep_alive,
                    false => LAST_MOMENTS / 3,
                };
                Instant::now() + pause
            } else {
                self.dismiss_standby().await;
                from
            };
            tokio::select! {
                () = sleep_until(wake_at) => {}
                () = grant.until(|it| it.expires() != expires) => {}
                _ = changes.changed(), if expires.is_none() && from > Instant::now() => {}
            }
        }
    }

    /// Keeps the exec alive, or opens one, and says whether there is one.
    async fn keep_standby(&self) -> bool {
        let mut standby = self.standby.lock().await;
        if let Some(exec) = &mut *standby
            && is_open(exec)
            && exec.input.keep_alive(0).await
        {
            return true;
        }
        *standby = None;
        drop(standby);
        let opened = timeout(PATIENCE, self.open_standby()).await.ok().flatten();
        let mut standby = self.standby.lock().await;
        *standby = opened;
        standby.is_some()
    }

    async fn open_standby(&self) -> Option<Box<Exec>> {
        let (request, grace) = (&self.shell.request, self.terminals.limits.grace);
        let program = self
            .script_shell()
            .ok()
            .filter(|_| self.grant.locked_since().is_none())?;
        let path = request
            .target
            .exec_path(&terminal::stand_by(&program, &request.mark, grace), false);
        let _turn = self.terminals.turns.take(&request.target).await;
        let mut exec = Box::new(self.grant.api().exec(&path).await.ok()?);
        (self.next_report(&mut exec).await? == Report::Ready).then_some(exec)
    }

    /// Ends the exec that stands by. One that is only dropped stays, to hang up by itself.
    pub async fn dismiss_standby(&self) {
        if let Some(mut exec) = self.standby.lock().await.take() {
            exec.input.send(channel::whole_stdin(b"\n")).await;
            // A socket that is closed at once can take the line with it.
            timeout(RETRY, exec.finish()).await.ok();
        }
    }
}

/// Takes what an exec that owes no answer has sent, which is pongs unless it has ended.
fn is_open(exec: &mut Exec) -> bool {
    loop {
        match exec.output.next().now_or_never() {
            None => return true,
            Some(Ok(Received::End(_)) | Err(_)) => return false,
            Some(Ok(_)) => {}
        }
    }
}

/// Whether another try would fare no better.
fn is_final(failure: &Failure) -> bool {
    matches!(
        failure,
        Failure::Cluster {
            status: 400..=403,
            ..
        } | Failure::NotStarted { .. }
    )
}

/// Why a process may remain, where no server has said so.
pub fn unproven(message: &str) -> Failure {
    let message = message.to_owned();
    Failure::Stream { message }
}

#[cfg(test)]
#[test]
fn a_kubelet_that_does_not_know_the_pod_is_asked_again() {
    let reply = |status, body: &str| Failure::Cluster {
        status,
        body: body.into(),
    };
    let unknown = reply(404, "pod does not exist");
    assert!(!is_gone(&unknown) && !is_final(&unknown));
    assert!(is_final(&reply(403, "forbidden")));
}
