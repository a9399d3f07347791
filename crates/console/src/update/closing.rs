//! Asking before a close or a sign-out ends running work.

use porthole_protocol::session::Work;

use crate::account::AccountId;
use crate::effect::TerminalEffect;
use crate::pane::{Pane, PaneId};
use crate::shells::{Answer, Closing, Subject};
use crate::state::Console;

/// How long a close waits unseen to hear what runs, in whole seconds.
const QUIET_WAIT: u64 = 2;
/// A check tells nothing if the shell printed meanwhile, as it does after a resize.
const MAX_CHECKS: u8 = 2;

impl Console {
    /// Closes `subject` as soon as that is known to end no work, and else asks.
    pub(super) fn ask_to_close(&mut self, subject: Subject) {
        if self.shells.closings.iter().any(|it| it.subject == subject) {
            return;
        }
        // A pane that is still being resumed may not be in the list yet.
        let now = self.now;
        for id in self.workspace.ids(&Pane::is_running) {
            if let Some((list, shell)) = self.list_of(id) {
                list.entry(shell, now);
            }
        }
        if let (Subject::SignOut, Some(stakes)) = (&subject, &mut self.stakes_elsewhere) {
            stakes.clear();
            self.tell_tabs(true);
        }
        let awaited = self.check_for(&subject);
        self.check_direct_shells(&subject);
        self.shells.last_closing += 1;
        self.shells.closings.push(Closing {
            number: self.shells.last_closing,
            subject,
            began: now,
            awaited,
            checks: 1,
            is_asked: false,
            agreed: None,
        });
    }

    fn check_for(&mut self, subject: &Subject) -> Vec<(AccountId, u32)> {
        let mut awaited = Vec::new();
        for place in 0..self.shells.lists.len() {
            let account = self.shells.lists[place].account;
            let ended = self.ended_by(subject).into_iter();
            let ended = ended.filter(|(list, _)| list.account == account);
            let ids = Vec::from_iter(ended.filter_map(|(_, known)| known.info.id.clone()));
            self.shells.lists[place].doubt(&ids);
            // A sign-out also ends shells that this tab has not heard of.
            let check = Some(ids).filter(|_| *subject != Subject::SignOut);
            if check.as_ref().is_none_or(|ids| !ids.is_empty()) {
                awaited.extend(self.inspect(account, check).map(|it| (account, it)));
            }
        }
        awaited
    }

    pub(super) fn settle_closings(&mut self) {
        for mut closing in std::mem::take(&mut self.shells.closings) {
            let mut ended = self.ended_by(&closing.subject);
            ended.retain(|(_, it)| !closing.agreed.iter().flatten().any(|id| *id == it.info.id));
            let direct = self.direct_shells_ended_by(&closing.subject);
            let is_busy = ended.iter().any(|(_, known)| known.is_busy())
                || direct.iter().any(|it| it.is_busy())
                || (closing.agreed.is_none() && !self.lost_by(&closing.subject).is_empty());
            let is_unsure = ended.iter().any(|(_, it)| it.info.work == Work::Unknown);
            let all_awaited = |is_so: &dyn Fn(AccountId) -> Option<bool>| {
                (closing.awaited.iter()).all(|(id, _)| is_so(*id).unwrap_or(true))
            };
            let is_refused =
                all_awaited(&|id| Some(self.account_by_id(id)?.socket.refusal.is_some()));
            let is_unreachable =
                self.gateway && all_awaited(&|id| Some(self.shells.of(id)?.is_unreachable));
            let is_late = self.now.abs_diff(closing.began) >= QUIET_WAIT;
            let is_answered =
                closing.awaited.is_empty() && direct.iter().all(|it| it.work.is_some());
            let has_waited = match closing.agreed {
                Some(_) => is_unreachable || is_late,
                None => is_unreachable && is_late,
            };
            let awaits_tabs = closing.subject == Subject::SignOut
                && self.stakes_elsewhere.as_ref().is_some_and(Vec::is_empty)
                && !is_late;
            if !is_busy && !awaits_tabs && (is_answered || is_refused || has_waited) {
                self.end(closing.subject);
                continue;
            }
            if is_answered && is_unsure && closing.checks < MAX_CHECKS {
                closing.checks += 1;
                closing.awaited = self.check_for(&closing.subject);
            } else {
                closing.is_asked |= is_late || (is_busy && (is_answered || is_unreachable));
            }
            self.shells.closings.push(closing);
        }
    }

    pub(super) fn answer_question(&mut self, answer: Answer) {
        let Some(place) = self.shells.closings.iter().position(|it| it.is_asked) else {
            return;
        };
        let closing = self.shells.closings.remove(place);
        match (answer, closing.subject.clone()) {
            (Answer::End, Subject::SignOut) if self.gateway && closing.awaited.is_empty() => {
                self.check_again(closing)
            }
            (Answer::End, subject) => self.end(subject),
            (Answer::Detach, Subject::Tiles(ids, tools)) => {
                for id in ids {
                    let ended = self.ended_by(&Subject::Tiles(vec![id], Vec::new()));
                    match ended.iter().any(|(_, known)| known.is_busy()) {
                        true => self.detach(id),
                        false => self.close(id),
                    }
                }
                self.end(Subject::Tiles(Vec::new(), tools));
            }
            (Answer::Detach, Subject::SignOut) => self.detach_and_sign_out(),
            _ => {
                let pane = self.pane().filter(|_| self.overlay.is_none());
                if let Some(id) = pane.map(|pane| pane.id) {
                    self.tell_terminal(id, TerminalEffect::Focus);
                }
            }
        }
    }

    /// Another tab may have started a job while the question was on show.
    fn check_again(&mut self, closing: Closing) {
        let ended = self.ended_by(&closing.subject).into_iter();
        let agreed = ended.filter(|(_, it)| it.is_busy());
        let agreed = Some(agreed.map(|(_, it)| it.info.id.clone()).collect());
        let accounts = Vec::from_iter(self.shells.lists.iter().map(|list| list.account));
        let inspect = |account| Some((account, self.inspect(account, None)?));
        let awaited = accounts.into_iter().filter_map(inspect).collect();
        self.shells.last_closing += 1;
        self.shells.closings.push(Closing {
            number: self.shells.last_closing,
            began: self.now,
            awaited,
            checks: 1,
            is_asked: false,
            agreed,
            ..closing
        });
    }

    fn end(&mut self, subject: Subject) {
        match subject {
            Subject::Listed(account, shell) => drop(self.end_shell(account, &shell)),
            Subject::Tiles(ids, tools) => {
                ids.into_iter().for_each(|id| self.close(id));
                self.stakes.retain(|it| !tools.contains(&it.0));
                tools.iter().for_each(|page| self.close_tool(page));
            }
            Subject::SignOut => self.sign_out(),
        }
    }

    fn detach_and_sign_out(&mut self) {
        for id in self
            .workspace
            .ids(&|pane| pane.is_running() && pane.is_resumable)
        {
            if self.workspace.pane(id).is_some_and(|it| it.share.is_some()) {
                self.tell_terminal(id, TerminalEffect::Share(false));
            }
            self.tell_terminal(id, TerminalEffect::Detach);
        }
        while let Some(account) = self.accounts.first() {
            self.close_account(account.id, false);
        }
        self.forget_sign_in();
    }

    /// Takes a pane away, and leaves its process to be resumed.
    pub(super) fn detach(&mut self, id: PaneId) {
        if let Some((list, _)) = self.list_of(id) {
            list.is_stale = true;
        }
        self.tell_terminal(id, TerminalEffect::Detach);
        self.remove(id);
    }
}
