//! Keeping track of the shells of direct mode, and of those that a page has left.

use porthole_protocol::session::Work;
use porthole_shell::terminal::{Order, Report};

use crate::account::AccountId;
use crate::direct::{DirectMessage, DirectShell, Marked, Standing, remains};
use crate::effect::Effect;
use crate::pane::PaneId;
use crate::shells::Subject;
use crate::state::Console;
use crate::storage::Key;

impl Console {
    pub(super) fn handle_direct(&mut self, message: DirectMessage) {
        match message {
            DirectMessage::Launched(pane, marked) => self.launched(pane, marked),
            DirectMessage::Forget(marks) => {
                (self.direct_shells).retain(|it| !marks.contains(&it.marked.mark));
            }
            DirectMessage::HangUp(marks) => {
                self.give_order(Order::End, &|it| marks.contains(&it.marked.mark));
            }
            DirectMessage::Reported(mark, order, report) => self.reported(&mark, order, report),
        }
    }

    fn launched(&mut self, pane: PaneId, marked: Marked) {
        let account = self.workspace.pane(pane).map(|pane| pane.account);
        let Some(account) = account.and_then(|id| self.account_by_id(id)) else {
            return;
        };
        let (server, user) = (account.token().server.clone(), account.name().into());
        // Each try to start it has the same mark.
        (self.direct_shells).retain(|it| it.marked.mark != marked.mark);
        self.direct_shells.push(DirectShell {
            marked,
            server,
            user,
            standing: Standing::InPane(pane),
            work: None,
        });
    }

    /// Gives `order` to the `wanted` shells of those who are signed in.
    fn give_order(&mut self, order: Order, wanted: &dyn Fn(&DirectShell) -> bool) {
        for shell in self.direct_shells.iter_mut().filter(|it| wanted(it)) {
            if let Some(account) = self.accounts.iter().find(|it| shell.is_of(it)) {
                shell.standing = Standing::Checking;
                (self.effects).push(Effect::GiveOrder(account.id, shell.marked.clone(), order));
            }
        }
    }

    /// Looks at what runs in the shells that closing `subject` would end.
    pub(super) fn check_direct_shells(&mut self, subject: &Subject) {
        for shell in (self.direct_shells.iter_mut()).filter(|it| it.is_ended_by(subject)) {
            if let Some(account) = self.accounts.iter().find(|it| shell.is_of(it)) {
                let marked = shell.marked.clone();
                (self.effects).push(Effect::GiveOrder(account.id, marked, Order::Check));
            }
            shell.work = None;
        }
    }

    fn reported(&mut self, mark: &str, order: Order, report: Option<Report>) {
        let mut shells = self.direct_shells.iter();
        let Some(place) = shells.position(|it| it.marked.mark == mark) else {
            return;
        };
        let shell = &mut self.direct_shells[place];
        if order == Order::Check && matches!(shell.standing, Standing::InPane(_)) {
            shell.work = Some(match report {
                Some(Report::Found(work)) => work,
                Some(Report::Gone) => Work::Idle,
                _ => Work::Unknown,
            });
            return;
        }
        let (pod, remains) = (shell.marked.target.pod.clone(), remains(report.as_ref()));
        match report {
            // Another hang-up would do no more than this one did.
            Some(Report::Gone | Report::Left(_)) => drop(self.direct_shells.remove(place)),
            _ if shell.standing == Standing::Ending => drop(self.direct_shells.remove(place)),
            Some(Report::Found(work)) => shell.standing = Standing::Left(work),
            _ => shell.standing = Standing::Left(Work::Unknown),
        }
        if let Some(why) = remains.filter(|_| order == Order::End) {
            self.notify(format!("A shell in {pod} may still be running: {why}"));
        }
    }

    /// Looks into those from before the page loaded, and stores all that may run on.
    ///
    /// Even an idle one is not ended unasked: a duplicated browser tab has the
    /// same list as the one in which those shells are open.
    pub(super) fn keep_direct_shells(&mut self) {
        self.give_order(Order::Check, &|it| it.standing == Standing::Unchecked);
        let lasts = |it: &&DirectShell| it.standing != Standing::Ending;
        let kept: Vec<_> = self.direct_shells.iter().filter(lasts).collect();
        self.store_text(Key::DirectShells, super::storing::list(&kept));
    }

    /// Takes a pane's shell from it. An idle one is hung up, since nothing can resume it.
    pub(super) fn leave_direct_shell(&mut self, pane: PaneId) {
        self.give_order(Order::EndIfIdle, &|it| {
            it.standing == Standing::InPane(pane)
        });
    }

    /// Hangs up the shells that an account has left.
    pub(super) fn end_leftovers(&mut self, id: AccountId) {
        let Some(account) = self.accounts.iter().find(|it| it.id == id) else {
            return;
        };
        for shell in self.direct_shells.iter_mut().filter(|it| it.is_of(account)) {
            if !matches!(shell.standing, Standing::InPane(_) | Standing::Ending) {
                shell.standing = Standing::Ending;
                (self.effects).push(Effect::GiveOrder(id, shell.marked.clone(), Order::End));
            }
        }
    }

    /// Keeps nothing of an account that signs out. Its panes hang up their own shells.
    pub(super) fn forget_direct_shells(&mut self, cluster: &str) {
        self.direct_shells.retain_mut(|shell| {
            if shell.marked.target.cluster != cluster {
                return true;
            }
            let was = std::mem::replace(&mut shell.standing, Standing::Ending);
            matches!(was, Standing::InPane(_) | Standing::Ending)
        });
    }
}
