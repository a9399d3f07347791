//! Saying who types when, in the audit log and the recording, before their keys go on.

use porthole_audit::Activity;
use porthole_basics::lock;
use porthole_session::{Session, ToProcess, ViewerId};

use super::process::Process;

impl Process<'_> {
    /// What to send to the process next.
    pub async fn next_to_send(&self) -> Option<ToProcess> {
        loop {
            match self.shell.next_for_process()? {
                ToProcess::Turn(guest, typed) => Box::pin(self.begin_turn(guest, typed)).await,
                next => return Some(next),
            }
        }
    }

    async fn begin_turn(&self, guest: Option<ViewerId>, typed: u64) {
        self.end_turn(typed);
        let (shell, audit) = (self.shell, &self.terminals.services.audit);
        let name = match guest.and_then(|it| shell.asker(it)) {
            Some(party) => {
                let name = party.identity.as_ref().and_then(|it| it.name.clone());
                let turn = audit.begin("keyboard", party, &shell.request.target, shell.about());
                *lock(&self.turn) = Some(turn);
                name.unwrap_or("a guest".into())
            }
            None if guest.is_some() => return,
            None => shell.request.owner.clone().unwrap_or("the owner".into()),
        };
        self.mark(&format!("{name} has the keyboard")).await;
    }

    /// Logs the end of a guest's turn that lasted as long as the process.
    pub fn end_last_turn(&self) {
        self.end_turn(self.shell.read(Session::typed_in_turn));
    }

    fn end_turn(&self, typed: u64) {
        let turn: Option<Activity> = lock(&self.turn).take();
        if let Some(mut turn) = turn {
            turn.set("bytes", typed);
        }
    }
}
