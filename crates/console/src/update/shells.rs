//! Keeping the list of shells true, and acting on its lines.

use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::End;
use porthole_protocol::session::{Inspected, Inspection, SessionInfo};

use crate::account::AccountId;
use crate::effect::Effect;
use crate::message::{PaneMessage, ShellsMessage};
use crate::pane::{Pane, PaneId, Remains, Spec};
use crate::shells::{Known, Remembered, ShellList, Subject, Watch, owner_of};
use crate::state::{Console, Overlay, Page};

/// How often a list that is on show is asked for, in seconds.
const LIST_EVERY: u64 = 10;
/// How often its shells are looked into. Each look is an exec.
const CHECK_EVERY: u64 = 30;

impl Console {
    pub(super) fn handle_shells(&mut self, message: ShellsMessage) {
        match message {
            ShellsMessage::Hidden(is_hidden) => self.shells.is_hidden = is_hidden,
            ShellsMessage::Open(account, id) => drop(self.open_listed(account, &id)),
            ShellsMessage::End(account, id) => drop(self.end_listed(account, &id)),
            ShellsMessage::Answer(answer) => self.answer_question(answer),
            ShellsMessage::Inspected(account, answer) => drop(self.inspected(account, answer)),
            ShellsMessage::Closed(account, id, remains) => {
                if let Some(list) = self.shells.of_mut(account) {
                    list.remove(&id);
                    list.is_stale = true;
                }
                if let Some(why) = remains {
                    self.notify(format!(
                        "That shell may still be running: {}",
                        why.message()
                    ));
                }
            }
        }
    }

    /// Whether the passing of time alone gives [`Self::follow_shells`] something to do.
    pub(super) fn has_shells_due(&self, now: i64) -> bool {
        self.shells.lists.iter().any(|list| is_due(list, now))
            || self.shells.closings.iter().any(|it| !it.is_asked)
            || self.workspace.panes().any(Pane::is_looking)
    }

    /// Does what waited for an answer, and asks for what is now wanted.
    pub(super) fn follow_shells(&mut self) {
        self.begin_lists();
        self.settle_closings();
        self.settle_links(None);
        for place in 0..self.shells.lists.len() {
            self.poll(place);
            self.remember_shells(place);
        }
    }

    pub(super) fn begin_lists(&mut self) {
        let is_new = |id| self.gateway && self.shells.of(id).is_none();
        let new = self.accounts.iter().filter(|it| is_new(it.id));
        for mut list in Vec::from_iter(new.map(|it| ShellList::new(it.id, owner_of(it)))) {
            list.is_stale = self.element.is_none();
            self.recall_shells(&mut list);
            self.shells.lists.push(list);
        }
    }

    fn watch_of(&self, account: AccountId) -> Watch {
        let tells_of_one =
            |pane: &Pane| pane.account == account && (pane.is_cut_off() || pane.is_offering());
        match &self.overlay {
            _ if self.shells.is_hidden => Watch::None,
            Some(Overlay::Shells) => Watch::All,
            _ if matches!(self.page(), Page::Pods(..)) => Watch::Elsewhere,
            _ if self.workspace.panes().any(tells_of_one) => Watch::Elsewhere,
            _ => Watch::None,
        }
    }

    fn poll(&mut self, place: usize) {
        let (account, now) = (self.shells.lists[place].account, self.now);
        let watch = self.watch_of(account);
        let list = &mut self.shells.lists[place];
        if watch > std::mem::replace(&mut list.watch, watch) {
            (list.is_stale, list.checked_at) = (true, 0);
        }
        if list.listing.is_some() {
            return;
        }
        if list.is_stale || is_due(list, now) {
            (list.is_stale, list.listed_at) = (false, now);
            self.shells.lists[place].listing = self.inspect(account, Some(Vec::new()));
            return;
        }
        let is_fresh = list.checking.is_some() || now.abs_diff(list.checked_at) < CHECK_EVERY;
        if watch == Watch::None || is_fresh {
            return;
        }
        let is_watched = |shell: &&SessionInfo| {
            let runs_here = self.pane_on(account, shell).is_some_and(Pane::is_running);
            shell.may_run() && (watch == Watch::All || !runs_here)
        };
        let shells = self.shells.lists[place].known.iter().map(|it| &it.info);
        let ids = Vec::from_iter(shells.filter(is_watched).filter_map(|it| it.id.clone()));
        if !ids.is_empty() {
            self.shells.lists[place].checking = self.inspect(account, Some(ids));
            self.shells.lists[place].checked_at = now;
        }
    }

    /// Asks for an account's shells, after a look into those to `check`, and gives the request's number.
    pub(super) fn inspect(
        &mut self,
        account: AccountId,
        check: Option<Vec<String>>,
    ) -> Option<u32> {
        let reason = self.reason_of(account).map(str::to_owned);
        let (now, list) = (self.now, self.shells.of_mut(account)?);
        let (request, remembered) = (
            list.next_request(),
            list.known.iter().filter_map(Remembered::of),
        );
        let mut inspection = Inspection {
            request,
            check,
            remembered: remembered.map(|it| it.into_info(now)).collect(),
        };
        // A durable shell can be older than its cluster's rule.
        for SessionInfo { program, .. } in &mut inspection.remembered {
            program.reason = program.reason.take().or(reason.clone());
        }
        self.emit(Effect::Inspect(account, inspection));
        Some(request)
    }

    fn inspected(&mut self, account: AccountId, answer: Inspected) -> Option<()> {
        // A gateway adopts nothing for a token that is no longer good.
        let is_final = answer.complete && !self.account_by_id(account)?.is_rejected();
        for closing in &mut self.shells.closings {
            (closing.awaited).retain(|it| *it != (account, answer.request));
        }
        let list = self.shells.of_mut(account)?;
        list.answered(answer, is_final, self.now);
        let doomed = list.known.iter().filter(|it| it.is_doomed && it.is_listed);
        for id in Vec::from_iter(doomed.filter_map(|it| it.info.id.clone())) {
            list.remove_while_ending(&id);
            self.effects.push(Effect::CloseSession(account, id));
        }
        for id in self.workspace.ids(&|pane| pane.account == account) {
            self.tell_remains(id);
        }
        Some(())
    }

    /// Tells a pane that has lost its process what the list says of that.
    fn tell_remains(&mut self, id: PaneId) -> Option<()> {
        let pane = self.workspace.pane_mut(id)?;
        let (list, old) = (self.shells.of(pane.account)?, pane.remains.as_ref()?);
        let known = list.find(&pane.spec.session_info()?);
        pane.remains = Some(match known.filter(|it| it.info.may_run()) {
            _ if *old == Remains::Ending && list.is_ending_any() => return None,
            Some(known) if !known.is_listed => return None,
            Some(known) if known.info.cut_off => Remains::CutOff(known.info.work.clone()),
            Some(_) => Remains::Resumable,
            None if *old == Remains::Unknown => return None,
            None => Remains::Gone,
        });
        Some(())
    }

    /// The account's socket has changed.
    pub(super) fn shells_reached(&mut self, account: AccountId, is_up: bool) {
        if let Some(list) = self.shells.of_mut(account) {
            // It may be another gateway's.
            list.is_stale |= is_up && list.is_unreachable && !list.known.is_empty();
            list.is_unreachable = !is_up;
        }
        if !is_up {
            self.settle_links(Some(account));
        }
    }

    /// The list of a pane's account, and the pane's shell as far as the pane knows it.
    pub(super) fn list_of(&mut self, id: PaneId) -> Option<(&mut ShellList, SessionInfo)> {
        let pane = self.workspace.pane(id)?;
        Some((self.shells.of_mut(pane.account)?, pane.spec.session_info()?))
    }

    /// A pane's stream has ended.
    pub(super) fn shell_ended(&mut self, id: PaneId, end: &End) -> Option<()> {
        let now = self.now;
        let (list, shell) = self.list_of(id)?;
        match end {
            // Until a gateway says otherwise, it may run on.
            End::Failed(_) => {
                let Known { info, .. } = list.entry(shell, now);
                (info.end, info.cut_off) = (Some(end.clone()), true);
            }
            _ => list.remove(&shell.id?),
        }
        Some(())
    }

    /// The gateway has dealt with the processes of a pane that failed.
    pub(super) fn shell_closed(&mut self, id: PaneId, may_remain: bool) -> Option<()> {
        let (list, shell) = self.list_of(id)?;
        list.is_stale = true;
        // A stopping gateway answers no more questions, but has said that it hung up.
        let was_hung_up = matches!(
            list.find(&shell)?.info.end,
            Some(End::Failed(Failure::Gateway {
                code: Refusal::ShuttingDown | Refusal::SessionEnded,
                ..
            }))
        );
        if was_hung_up && !may_remain {
            list.remove(&shell.id?);
        }
        Some(())
    }

    /// Ends a shell that no stream here holds, or forgets it if it is over.
    pub(super) fn end_shell(&mut self, account: AccountId, shell: &SessionInfo) -> Option<()> {
        let list = self.shells.of_mut(account)?;
        match list.known.iter_mut().find(|known| known.is(shell)) {
            Some(known) if known.info.may_run() => (known.is_doomed, list.is_stale) = (true, true),
            known => {
                let id = known.map_or(&shell.id, |it| &it.info.id).clone()?;
                list.remove(&id);
                self.emit(Effect::ForgetSession(account, id));
            }
        }
        Some(())
    }

    fn listed(&self, account: AccountId, id: &str) -> Option<SessionInfo> {
        let mut shells = self.shells.of(account)?.known.iter().map(|it| &it.info);
        shells.find(|it| it.id.as_deref() == Some(id)).cloned()
    }

    fn open_listed(&mut self, account: AccountId, id: &str) -> Option<()> {
        let shell = self.listed(account, id)?;
        let offer = self.pane().filter(|it| it.is_offering()).map(|it| it.id);
        self.set_overlay(None);
        match self
            .pane_on(account, &shell)
            .map(|it| (it.id, it.is_taken_over()))
        {
            Some((pane, is_taken_over)) => {
                self.show(pane);
                if is_taken_over {
                    self.handle_pane(pane, PaneMessage::Reattach);
                }
            }
            None => self.open(Spec::resuming(&shell)),
        }
        // What was typed at the offer goes with it, and not into a running job.
        self.discard(offer?);
        Some(())
    }

    fn end_listed(&mut self, account: AccountId, id: &str) -> Option<()> {
        let shell = self.listed(account, id)?;
        let pane = self.pane_on(account, &shell);
        self.ask_to_close(match pane.filter(|it| !it.is_taken_over()) {
            Some(pane) => Subject::Tiles(vec![pane.id], Vec::new()),
            None => Subject::Listed(account, Box::new(shell)),
        });
        Some(())
    }
}

fn is_due(list: &ShellList, now: i64) -> bool {
    list.watch != Watch::None
        && list.listing.is_none()
        && now.abs_diff(list.listed_at) >= LIST_EVERY
}
