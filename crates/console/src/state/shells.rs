//! What the page says of its shells.

use porthole_protocol::session::SessionInfo;

use super::Console;
use crate::account::AccountId;
use crate::direct::DirectShell;
use crate::pane::{Pane, Phase, Spec};
use crate::shells::{Answer, Known, Question, ShellList, ShellRow, Subject};

impl Console {
    /// The shells of every account, the oldest first in each.
    pub fn shell_rows(&self) -> Vec<ShellRow> {
        self.rows_where(&|_, _| true)
    }

    /// Those that no pane here shows.
    pub fn shells_elsewhere(&self) -> Vec<ShellRow> {
        self.rows_where(&|account, known| {
            self.pane_on(account, &known.info)
                .is_none_or(Pane::is_taken_over)
        })
    }

    /// The shells that the link of `pane` could mean.
    pub fn shells_offered_to(&self, pane: &Pane) -> Vec<ShellRow> {
        let Some(link) = &pane.link else {
            return Vec::new();
        };
        let wanted = Spec::shell(link.target.clone());
        self.rows_where(&|account, Known { info, .. }| {
            account == pane.account
                && info.program.is_exec()
                && Spec::resuming(info).fits(&wanted)
                && self.pane_on(account, info).is_none_or(Pane::is_taken_over)
        })
    }

    fn rows_where(&self, wanted: &dyn Fn(AccountId, &Known) -> bool) -> Vec<ShellRow> {
        let mut rows = Vec::new();
        for list in &self.shells.lists {
            let shown = list.known.iter().filter(|it| it.is_listed && !it.is_doomed);
            for known in shown.filter(|known| wanted(list.account, known)) {
                let is_checked = list.checking.is_none() && list.checked_at != 0;
                rows.push(self.row(list, known, is_checked));
            }
        }
        rows
    }

    fn row(&self, list: &ShellList, known: &Known, is_checked: bool) -> ShellRow {
        let pane = self.pane_on(list.account, &known.info);
        let is_here = pane.is_some_and(|pane| !pane.is_taken_over());
        let mut row = ShellRow::new(list.account, known, is_here, is_checked, self.now);
        let cluster = self.cluster_named(&known.info.target.cluster);
        if let Some(cluster) = cluster.filter(|_| self.accounts.len() > 1) {
            row.place = format!("{} · {}", cluster.title(), row.place);
        }
        row
    }

    /// The pane that shows `shell`.
    pub(crate) fn pane_on(&self, account: AccountId, shell: &SessionInfo) -> Option<&Pane> {
        (self.workspace.panes()).find(|pane| pane.account == account && pane.spec.holds(shell))
    }

    /// The shells that closing `subject` would end.
    pub(crate) fn ended_by(&self, subject: &Subject) -> Vec<(&ShellList, &Known)> {
        let mut ended = Vec::new();
        for list in &self.shells.lists {
            let is_closed = |known: &&Known| match subject {
                Subject::SignOut => true,
                Subject::Listed(account, shell) => *account == list.account && known.is(shell),
                Subject::Tiles(ids, _) => (self.pane_on(list.account, &known.info))
                    .is_some_and(|pane| ids.contains(&pane.id) && !pane.is_taken_over()),
            };
            // A pod that was made for a shell goes with it.
            let owners = (list.known.iter()).filter(|it| it.info.program.has_own_pod());
            let pods = Vec::from_iter(owners.filter(is_closed).map(|it| &it.info.target.pod));
            let is_ended =
                |known: &&Known| is_closed(known) || pods.contains(&&known.info.target.pod);
            let running = (list.known.iter()).filter(|it| it.info.may_run() && !it.is_doomed);
            ended.extend(running.filter(is_ended).map(|known| (list, known)));
        }
        ended
    }

    /// What the tools that close with `subject` would lose.
    pub(crate) fn lost_by(&self, subject: &Subject) -> Vec<String> {
        let (mut lost, is_all) = (Vec::new(), *subject == Subject::SignOut);
        for (page, words) in &self.stakes {
            let closes = is_all || matches!(subject, Subject::Tiles(_, it) if it.contains(page));
            lost.extend(closes.then(|| words.clone()));
        }
        for words in self.stakes_elsewhere.iter().flatten().filter(|_| is_all) {
            lost.push(format!("{words} That is in another browser tab."));
        }
        lost
    }

    pub(crate) fn direct_shells_ended_by(&self, subject: &Subject) -> Vec<&DirectShell> {
        Vec::from_iter((self.direct_shells.iter()).filter(|it| it.is_ended_by(subject)))
    }

    /// What the user is being asked, before running work is ended.
    pub fn question(&self) -> Option<Question> {
        use Answer::{Cancel, Detach, End};
        let closing = self.shells.asked()?;
        let (mut shells, mut losses) = (Vec::new(), self.lost_by(&closing.subject));
        let (has_stakes, mut copies) = (!losses.is_empty(), Vec::new());
        for (list, known) in self.ended_by(&closing.subject) {
            copies.extend(known.info.program.copy.as_ref().map(|pod| {
                format!("Ending it deletes the copy of {pod}, with its files and all else that runs there.")
            }));
            let is_awaited = closing.awaited.iter().any(|it| it.0 == list.account);
            let is_checked = !is_awaited || list.is_unreachable;
            shells.extend(known.is_busy().then(|| self.row(list, known, is_checked)));
        }
        for shell in self.direct_shells_ended_by(&closing.subject) {
            let account = self.accounts.iter().find(|it| shell.is_of(it));
            let busy = account.filter(|_| shell.is_busy());
            shells.extend(busy.map(|it| shell.row(it.id, self.now)));
        }
        let is_lost = |id: &_| matches!(self.workspace.pane(*id), Some(it) if matches!(it.phase, Phase::Failed(_)));
        let is_only_tools = has_stakes && shells.is_empty() && closing.awaited.is_empty();
        let (title, lead, mut answers) = match &closing.subject {
            Subject::SignOut if is_only_tools => (
                "Sign out, and lose work?",
                "",
                vec![(Cancel, "Cancel"), (End, "Sign out anyway")],
            ),
            _ if is_only_tools => (
                "Close, and lose work?",
                "",
                vec![(Cancel, "Cancel"), (End, "Close anyway")],
            ),
            Subject::SignOut if self.gateway => (
                "Sign out, and end running work?",
                match shells.is_empty() {
                    true => {
                        "The gateway has not yet said what runs in your shells. Signing out ends them all."
                    }
                    false if closing.agreed.is_some() => {
                        "More work has started since you were asked. Signing out ends that too."
                    }
                    false => {
                        "Signing out ends all your shells. If you detach them, you find them again when you next sign in with this browser."
                    }
                },
                vec![
                    (Detach, "Detach and sign out"),
                    (End, "End and sign out"),
                    (Cancel, "Cancel"),
                ],
            ),
            // Neither direct mode nor a bare element has a list to find a detached shell in.
            Subject::Tiles(ids, _) if self.gateway && !self.is_bare() => (
                "End running work?",
                match ids.iter().all(is_lost) {
                    true => "Closing ends it. If you detach, it stays in your list of shells.",
                    false => {
                        "Closing ends it. If you detach, it runs on, and you can resume it from your list of shells."
                    }
                },
                vec![(Detach, "Detach"), (End, "End it"), (Cancel, "Cancel")],
            ),
            _ => (
                "End running work?",
                "Hanging up the shell ends what runs in it.",
                vec![(Cancel, "Cancel"), (End, "End it")],
            ),
        };
        if has_stakes && answers[0].0 == Detach {
            losses.push("That holds even if you detach, which keeps only shells.".into());
            answers.rotate_right(1);
        }
        losses.append(&mut copies);
        Some(Question {
            number: closing.number,
            title,
            lead,
            shells,
            losses,
            answers,
        })
    }
}
