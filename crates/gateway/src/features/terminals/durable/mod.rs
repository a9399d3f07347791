//! Durable shells: starting one under a keeper, and linking to that again whenever a hop breaks.

pub mod frames;
mod install;
mod link;

use std::future::pending;
use std::time::Duration;

use porthole_audit::Outcome;
use porthole_cluster::Transport;
use porthole_cluster::exec::Exec;
use porthole_cluster::failure::{RetryAfterOutage, is_denial, is_forbidden, is_gone};
use porthole_protocol::api::DurableShells;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::{End, Program, is_missing_program};
use porthole_session::{Event, Session, stopping};
use porthole_shell::keeper;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::Terminals;
use super::process::Process;
use super::processes::Stage;
use frames::Frames;
use link::{Over, Thread};

/// The pauses between tries at a link: the first, the longest while the owner waits, and the longest else.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const ATTACHED_PAUSE: Duration = Duration::from_secs(1);
const DETACHED_PAUSE: Duration = Duration::from_secs(10);
/// After this long without a link, the owner is told why.
const BRIEF_LOSS: Duration = Duration::from_secs(5);

/// Why a container cannot have a keeper.
fn no_keeper(why: &str) -> Failure {
    Failure::gateway(Refusal::NoKeeper, &why[..why.floor_char_boundary(500)])
}

fn gone() -> Failure {
    Failure::gateway(
        Refusal::KeeperGone,
        "the shell’s keeper is no longer in the container",
    )
}

/// Why a gateway no longer holds a shell that runs on.
pub fn moved() -> Failure {
    Failure::gateway(
        Refusal::Moved,
        "the shell runs on, and is to be taken up again",
    )
}

impl Terminals {
    /// Whether to try a keeper for `program` in `cluster`. It fails if one is asked for in vain.
    pub(super) fn wants_keeper(&self, cluster: &str, program: &Program) -> Result<bool, Failure> {
        let mode = self.services.access.clusters.durable_shells(cluster);
        let obstacle = match mode {
            DurableShells::Off => "the gateway’s operator has turned durable shells off",
            _ if program.windows => "there is no keeper for Windows",
            _ if !program.is_exec() => "an attach, a node shell or a copy cannot have a keeper",
            _ => return Ok(program.durable || mode == DurableShells::Always),
        };
        match program.durable {
            true => Err(no_keeper(obstacle)),
            false => Ok(false),
        }
    }
}

impl Process<'_> {
    /// Runs the program under a keeper, or takes up the one that it has, and gives its
    /// end. It gives none if the program has not been started, and is to run without.
    pub async fn keep(&self) -> Option<End> {
        let request = &self.shell.request;
        let mut thread = Thread::new(Frames::new(self.grant.owner(), &request.mark));
        let (folder, first) = match self.shell.read(|it| it.keeper().map(str::to_owned)) {
            Some(folder) => (folder, None),
            None => match Box::pin(self.start_keeper(&mut thread)).await {
                Ok(started) => started,
                Err(why) if why.is(Refusal::NoKeeper) && !request.program.durable => return None,
                Err(why) => return Some(End::Failed(why)),
            },
        };
        Some(self.stay_linked(&folder, first, &mut thread).await)
    }

    /// Gives the keeper's folder, and its first link unless that was lost at once.
    async fn start_keeper(&self, thread: &mut Thread) -> Result<(String, Option<Exec>), Failure> {
        let (shell, request) = (self.shell, &self.shell.request);
        let installed = install::install(self).await?;
        self.activity.admit();
        let path = (request.target).exec_path(&keeper::hold(&installed.folder), false);
        let mut exec = self.grant.api().exec(&path).await?;
        let size = shell.read(|it| it.size().filter(|_| it.end().is_none()));
        let size = size.ok_or_else(stopping)?;
        let commands = keeper::commands(&installed.shell, &request.program, size, &request.mark);
        shell.tell(Event::Kept(installed.folder.clone()));
        let greeted = self
            .greet(&mut exec, &frames::start(size, &commands), thread)
            .await;
        if let Err(Over::Said(words)) = &greeted {
            shell.tell(Event::NotKept);
            return Err(no_keeper(words));
        }
        self.stage
            .send_replace(Stage::Running(Some(installed.shell)));
        self.note_link("keeper", &installed.folder, Outcome::Succeeded);
        Ok((installed.folder, greeted.is_ok().then_some(exec)))
    }

    async fn stay_linked(&self, folder: &str, mut first: Option<Exec>, thread: &mut Thread) -> End {
        let mut lost = self.shell.read(Session::has_started).then(Instant::now);
        loop {
            let exec = match first.take() {
                Some(exec) => exec,
                None => {
                    let linked = tokio::select! {
                        biased;
                        why = self.until_leaving() => Err(End::Failed(why)),
                        linked = Box::pin(self.link_again(folder, thread, lost.is_some())) => linked,
                    };
                    let exec = match linked {
                        Ok(exec) => exec,
                        Err(end) => return end,
                    };
                    self.activity.admit();
                    self.note_link("link", folder, Outcome::Succeeded);
                    let label = lost.map_or("taken up from another gateway".into(), |since| {
                        format!("linked again after {} s", since.elapsed().as_secs())
                    });
                    self.mark(&label).await;
                    exec
                }
            };
            let failure = match Box::pin(self.carry(exec, thread, self.until_leaving())).await {
                Over::End(end) => return end,
                Over::Lost(failure) => failure,
                Over::Said(message) => Failure::Stream { message },
            };
            lost = Some(Instant::now());
            self.shell.tell(Event::Unlinked);
            self.note_link("link-lost", folder, (&failure).into());
            self.mark("link lost").await;
        }
    }

    /// Tries until there is a link, or there can be none.
    async fn link_again(
        &self,
        folder: &str,
        thread: &mut Thread,
        was_lost: bool,
    ) -> Result<Exec, End> {
        let (grant, shell, target) = (self.grant, self.shell, &self.shell.request.target);
        let path = target.exec_path(&keeper::link(folder), false);
        let (mut retry, mut pause) = (RetryAfterOutage::default(), FIRST_PAUSE);
        let (began, mut told) = (Instant::now(), None);
        if was_lost {
            retry.excuses(&Failure::gateway(Refusal::Unreachable, ""));
        }
        loop {
            if grant.locked_since().is_some() {
                grant.until_unlocked().await;
            }
            let failure = match grant.api().exec(&path).await {
                Ok(mut exec) => match self.greet(&mut exec, &[], thread).await {
                    Ok(()) => return Ok(exec),
                    Err(Over::End(end)) => return Err(end),
                    Err(Over::Said(words)) if is_missing_program(&words) => gone(),
                    Err(Over::Said(message)) => Failure::Stream { message },
                    Err(Over::Lost(failure)) => failure,
                },
                Err(failure) => failure,
            };
            if began.elapsed() >= BRIEF_LOSS && told.as_ref() != Some(&failure) {
                shell.tell(Event::Unreached(told.insert(failure.clone()).clone()));
            }
            match failure {
                _ if retry.excuses(&failure) || failure.is(Refusal::Unreachable) => {}
                _ if failure.is(Refusal::KeeperGone) || is_gone(&failure) => {
                    return Err(End::Failed(gone()));
                }
                _ if is_forbidden(&failure) => return Err(End::Failed(failure)),
                // It may be the kubelet's. If it is about the token, this locks the grant.
                _ if is_denial(&failure) => drop(grant.permit(shell.permission()).check().await),
                _ if let Ok(Some(_)) = grant.api().fate(target, shell.opened).await => {
                    return Err(End::Failed(gone()));
                }
                _ => {}
            }
            let is_awaited = |it: &Session| !it.may_make_room();
            tokio::select! {
                () = sleep(pause.min(ATTACHED_PAUSE)), if shell.read(is_awaited) => {}
                () = shell.until(is_awaited), if !shell.read(is_awaited) => {}
                () = sleep(pause) => {}
            }
            pause = DETACHED_PAUSE.min(pause * 2);
        }
    }

    /// Returns when the shell is better held by another gateway.
    async fn until_leaving(&self) -> Failure {
        let lifecycle = &self.terminals.services.lifecycle;
        let draining = async {
            match lifecycle.has_peers {
                true => drop(lifecycle.drain.wait().await),
                false => pending().await,
            }
        };
        lifecycle.shutdown.run_until_cancelled(draining).await;
        moved()
    }

    fn note_link(&self, action: &'static str, folder: &str, outcome: Outcome) {
        let request = &self.shell.request;
        let details = json!({"session": request.id, "keeper": folder});
        (self.terminals.services.audit).note(action, self.grant, &request.target, outcome, details);
    }
}
