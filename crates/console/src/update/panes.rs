//! One pane's life: connecting, what its stream reports, and the user's answers.

use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::End;
use porthole_protocol::session::{MAX_NAME, StreamEvent};

use crate::account::AccountId;
use crate::effect::{Effect, TerminalEffect};
use crate::message::PaneMessage;
use crate::pane::{Pane, PaneId, Phase, Remains, Spec};
use crate::shells::Subject;
use crate::state::Console;

impl Console {
    pub(super) fn handle_pane(&mut self, id: PaneId, message: PaneMessage) {
        let Some(pane) = self.workspace.pane_mut(id) else {
            return;
        };
        match message {
            PaneMessage::Show => self.show(id),
            PaneMessage::StopListening => {
                self.workspace.listening.retain(|it| *it != id);
                if let Some(&next) = self.workspace.listening.first() {
                    self.show(next);
                }
            }
            PaneMessage::Close => self.ask_to_close(Subject::Tiles(vec![id], Vec::new())),
            PaneMessage::Detach => self.detach(id),
            PaneMessage::ReplaceWith(target) => {
                self.open(Spec::shell(target));
                self.close(id);
            }
            PaneMessage::Restart { same_command } => self.restart(id, same_command),
            PaneMessage::RestartAs { durable } => {
                pane.spec.program.durable = durable;
                // A command that was cut off still runs. One that had no keeper never started.
                self.restart(id, !durable);
            }
            PaneMessage::Reattach => {
                (pane.phase, pane.held_input, pane.remains) = (Phase::Connecting, 0, None);
                self.tell_terminal(id, TerminalEffect::Detach);
                self.connect(id);
                self.tell_terminal(id, TerminalEffect::Focus);
            }
            PaneMessage::SendHeldInput => {
                self.tell_terminal(id, TerminalEffect::SendHeldInput);
                self.tell_terminal(id, TerminalEffect::Focus);
            }
            PaneMessage::EndRemains => {
                if let Some(shell) = pane.spec.session_info().filter(|_| pane.is_cut_off()) {
                    pane.remains = Some(Remains::Ending);
                    let account = pane.account;
                    self.end_shell(account, &shell);
                }
            }
            PaneMessage::DeclineOffer => self.decline_offer(id),
            PaneMessage::StartNaming => pane.naming = pane.owns_session(),
            PaneMessage::Named(typed) => self.name(id, typed),
            PaneMessage::StopFinding => {
                pane.finding = false;
                self.tell_terminal(id, TerminalEffect::Focus);
            }
            PaneMessage::ShowSharing(shown) => {
                pane.sharing = shown;
                if !shown {
                    self.tell_terminal(id, TerminalEffect::Focus);
                }
            }
            PaneMessage::Share(on) => self.tell_terminal(id, TerminalEffect::Share(on)),
            PaneMessage::Keyboard(choice) => drop(self.move_keyboard(id, Some(choice))),
            PaneMessage::TypedInVain => pane.typed_in_vain = true,
            PaneMessage::AskToPaste(text) => pane.paste = Some(text),
            PaneMessage::AnswerPaste(agreed) => {
                if let Some(text) = pane.paste.take().filter(|_| agreed) {
                    self.tell_terminal(id, TerminalEffect::Paste(text));
                }
                self.tell_terminal(id, TerminalEffect::Focus);
            }
            PaneMessage::Resized(size) => match pane.spec.size.replace(size) {
                Some(_) => self.tell_terminal(id, TerminalEffect::Resize(size)),
                None => self.start_pane(id),
            },
            // The socket then says that the token is no good, and the next one asks again.
            PaneMessage::ContainerRefused if pane.is_running() => {
                pane.got_401 = true;
                self.connect(id);
            }
            PaneMessage::ContainerRefused => {}
            PaneMessage::ContainerFound(found) if pane.is_running() => {
                if let Some(found) = found {
                    (pane.spec.target, pane.spec.program.windows) = (found.target, found.windows);
                }
                self.connect(id);
            }
            PaneMessage::OutputBegan if pane.spec.exit.is_some() => pane.has_output = true,
            PaneMessage::OutputBegan => (pane.has_output, pane.phase) = (true, Phase::Live),
            PaneMessage::Stream(event) => self.handle_stream(id, event),
            PaneMessage::InputHeld(count) => {
                pane.held_input = count;
                self.give_up_held_keys(id);
            }
            PaneMessage::Diagnosed(diagnosis) if pane.phase == Phase::Failed(None) => {
                pane.phase = Phase::Failed(Some(diagnosis));
            }
            PaneMessage::ContainerFound(_) | PaneMessage::Diagnosed(_) => {}
        }
    }

    /// Connects a pane that knows its size, after finding its container where none is named.
    pub(super) fn start_pane(&mut self, id: PaneId) {
        let pane = self.workspace.pane(id);
        let Some(spec) = pane.map(|it| &it.spec).filter(|spec| spec.size.is_some()) else {
            return;
        };
        let lacks_container = spec.target.container.is_none() && !spec.target.pod.is_empty();
        let is_new = spec.session.is_none() && spec.watch.is_none();
        match self.gateway && lacks_container && is_new {
            true => self.tell_terminal(id, TerminalEffect::FindContainer(spec.target.clone())),
            false => self.connect(id),
        }
    }

    /// Starts afresh the panes whose container an account's old token could not look up.
    pub(super) fn find_containers_again(&mut self, account: AccountId) {
        let was_refused = |pane: &Pane| {
            let is_waiting = pane.phase == Phase::Connecting && pane.spec.session.is_none();
            let is_asked = pane.is_resumable && pane.spec.target.container.is_none();
            pane.account == account && pane.got_401 && is_waiting && is_asked
        };
        for id in self.workspace.ids(&was_refused) {
            if let Some(pane) = self.workspace.pane_mut(id) {
                (pane.got_401, pane.is_resumable) = (false, false);
            }
            self.tell_terminal(id, TerminalEffect::HangUp);
            self.start_pane(id);
        }
    }

    pub(super) fn connect(&mut self, id: PaneId) {
        let Some(account) = self.workspace.pane(id).map(|it| it.account) else {
            return;
        };
        let (lacks_reason, reason) = (
            self.lacks_reason(account),
            self.reason_of(account).map(Into::into),
        );
        let Some(pane) = self.workspace.pane_mut(id) else {
            return;
        };
        if let Some(link) = &mut pane.link {
            link.is_ready = true;
            return;
        }
        let mut spec = pane.spec.clone();
        let Some(size) = spec.size else { return };
        let is_new = spec.watch.is_none() && spec.session.is_none();
        let needs_reason = is_new || pane.awaits_reason;
        pane.awaits_reason = lacks_reason && needs_reason;
        if pane.awaits_reason {
            return;
        }
        if needs_reason {
            spec.program.reason = reason;
        }
        pane.is_resumable = self.gateway;
        let is_durable = spec.keeper.is_some() && spec.exit.is_none();
        let durable = spec.session_info().filter(|_| is_durable).map(Box::new);
        let effect = match (spec.watch, spec.session) {
            (Some(key), _) => TerminalEffect::Watch(key),
            _ if let Some(shell) = durable => TerminalEffect::ResumeDurable(shell, size),
            (None, Some(session)) => TerminalEffect::Resume(session, size),
            (None, None) => TerminalEffect::Start(spec.target, spec.program, size),
        };
        self.tell_terminal(id, effect);
    }

    fn name(&mut self, id: PaneId, typed: Option<String>) {
        let Some(pane) = self.workspace.pane_mut(id) else {
            return;
        };
        pane.naming = false;
        if let Some(typed) = typed.filter(|_| pane.owns_session()) {
            let name: String = typed.trim().chars().take(MAX_NAME).collect();
            let (name, now) = (Some(name).filter(|it| !it.is_empty()), self.now);
            pane.spec.name.clone_from(&name);
            if let Some((list, shell)) = self.list_of(id) {
                list.entry(shell, now).info.name.clone_from(&name);
            }
            self.tell_terminal(id, TerminalEffect::Name(name));
        }
        self.tell_terminal(id, TerminalEffect::Focus);
    }

    /// Lets the gateway free the screen of a pane whose process has exited.
    pub(super) fn forget_exited(&mut self, id: PaneId) {
        let pane = self.workspace.pane_mut(id);
        if let Some(pane) = pane.filter(|pane| pane.spec.exit.is_some())
            && let Some(session) = pane.spec.session.take()
        {
            let account = pane.account;
            self.emit(Effect::ForgetSession(account, session));
        }
    }

    pub(super) fn restart(&mut self, id: PaneId, same_command: bool) {
        self.forget_exited(id);
        let Some(pane) = self.workspace.pane_mut(id) else {
            return;
        };
        // That copy is still there.
        if pane.is_cut_off() {
            pane.spec.program.copy = None;
        }
        (pane.phase, pane.spec.session, pane.skipped) = (Phase::Connecting, None, 0);
        (pane.is_resumable, pane.held_input, pane.spec.exit) = (false, 0, None);
        (pane.spec.mark, pane.spec.name, pane.cause, pane.remains) = (None, None, None, None);
        (pane.spec.keeper, pane.is_unlinked, pane.obstacle) = (None, false, None);
        if !same_command {
            (pane.spec.program.command, pane.spec.program.attach) = (None, None);
        }
        if pane.has_output {
            self.tell_terminal(id, TerminalEffect::MarkRestart);
        }
        // The gateway hangs up a process that it loses. In direct mode that is left to the page.
        match self.gateway {
            true => self.tell_terminal(id, TerminalEffect::Disconnect),
            false => self.tell_terminal(id, TerminalEffect::HangUp),
        }
        self.start_pane(id);
        self.tell_terminal(id, TerminalEffect::FocusIfAllowed);
    }

    fn handle_stream(&mut self, id: PaneId, event: StreamEvent) {
        let Some(pane) = self.workspace.pane_mut(id) else {
            return;
        };
        match event {
            // It came back only for its screen, which the gateway may have lost.
            StreamEvent::Attached(_) if pane.spec.exit.is_some() => {}
            StreamEvent::Ended(_) if pane.spec.exit.is_some() => {
                self.tell_terminal(id, TerminalEffect::MarkEnd);
            }
            StreamEvent::TakenOver if pane.spec.exit.is_some() => {}
            StreamEvent::Attached(session) => {
                if let Some(list) = self
                    .shells
                    .of_mut(pane.account)
                    .filter(|_| !pane.is_guest())
                {
                    list.told((*session).clone(), self.now);
                }
                // Another gateway knows of no guest.
                let has_moved = pane.spec.session != session.id;
                let lost_its_guests = has_moved && pane.share.is_some() && session.keeper.is_some();
                if has_moved {
                    pane.keyboard = Default::default();
                }
                (pane.spec.mark, pane.spec.name) = (session.mark, session.name);
                (pane.spec.keeper, pane.is_unlinked, pane.obstacle) = (session.keeper, false, None);
                pane.deadline = session.ends_seconds.map(|it| self.now + i64::from(it));
                (pane.phase, pane.share, pane.owner) = (Phase::Live, session.share, session.owner);
                (pane.spec.session, pane.spec.target, pane.spec.program) =
                    (session.id, session.target, session.program);
                let (account, reason) = (pane.account, pane.spec.program.reason.clone());
                let own = reason.filter(|_| !pane.is_guest());
                self.recall_reason(account, own);
                if lost_its_guests {
                    self.notify("A shared shell has moved to another gateway, so its link has ended. Share it again for a new one.".into());
                }
            }
            StreamEvent::Linked(is_up) => (pane.is_unlinked, pane.obstacle) = (!is_up, None),
            StreamEvent::Unreached(why) => {
                pane.obstacle = Some(porthole_diagnosis::printable(&why.message()));
            }
            StreamEvent::Gap(count) => pane.skipped += count,
            StreamEvent::Viewers {
                owner,
                guests,
                overseers,
            } => {
                (pane.owner_away, pane.guests, pane.overseers) = (!owner, guests, overseers);
            }
            StreamEvent::Keyboard(keyboard) => {
                pane.keyboard = keyboard;
                pane.typed_in_vain &= !pane.has_keyboard();
                self.give_up_held_keys(id);
            }
            StreamEvent::KeyboardRefused(why) => drop(self.keyboard_refused(id, &why)),
            StreamEvent::Dropped(_) => pane.typed_in_vain = true,
            StreamEvent::Draining(seconds) => pane.ends = Some(self.now + i64::from(seconds)),
            StreamEvent::Recording(recording) => pane.recording = Some(recording),
            StreamEvent::Shared(key) => pane.share = key,
            StreamEvent::Ended(exit @ (End::Exited(_) | End::Unconfirmed)) => {
                let phase = Phase::after(&exit);
                pane.spec.exit = Some(exit.clone());
                self.shell_ended(id, &exit);
                self.end_pane(id, phase);
            }
            // The cluster's rule has changed under a durable shell, which runs on.
            StreamEvent::Ended(End::Failed(why))
                if why.is(Refusal::ReasonRequired) && pane.spec.keeper.is_some() =>
            {
                (pane.phase, pane.awaits_reason) = (Phase::Connecting, true);
                let account = pane.account;
                self.doubt_reason(account);
            }
            StreamEvent::Ended(End::Failed(failure)) => {
                pane.got_401 = failure.cluster_status() == Some(401);
                // All that it would hold is the runtime's complaint, which the diagnosis quotes.
                pane.has_output &= !matches!(failure, Failure::NotStarted { .. });
                let diagnose = TerminalEffect::Diagnose(failure.clone(), pane.spec.target.clone());
                if failure.is(Refusal::ReasonRequired) {
                    let account = pane.account;
                    self.doubt_reason(account);
                }
                self.shell_ended(id, &End::Failed(failure));
                self.end_pane(id, Phase::Failed(None));
                self.tell_terminal(id, diagnose);
            }
            StreamEvent::TakenOver => self.end_pane(id, Phase::TakenOver),
            StreamEvent::Cause(words) => pane.cause = Some(words),
            StreamEvent::Closed(remains) => self.stream_closed(id, remains),
            StreamEvent::Output { .. } | StreamEvent::Snapshot { .. } => {}
        }
    }

    /// With `remains`, a process of this pane's may still be running: perhaps an earlier one.
    fn stream_closed(&mut self, id: PaneId, remains: Option<Failure>) {
        let Some(pane) = self.workspace.pane_mut(id) else {
            return;
        };
        let is_lost = matches!(pane.phase, Phase::Failed(_)) && pane.spec.session.is_some();
        pane.remains = is_lost.then_some(Remains::Unknown);
        match &remains {
            Some(Failure::Gateway {
                code: Refusal::CutOff,
                message,
            }) if is_lost => {
                pane.remains = Some(Remains::Reported(message.clone()));
            }
            Some(why) => {
                let words = crate::words::may_remain(&pane.spec.target.pod, why);
                self.notify(words);
            }
            None => {}
        }
        if is_lost {
            self.shell_closed(id, remains.is_some());
        }
    }

    fn end_pane(&mut self, id: PaneId, phase: Phase) {
        if let Some(pane) = self.workspace.pane_mut(id) {
            (pane.phase, pane.share, pane.sharing, pane.paste) = (phase, None, false, None);
            (pane.guests, pane.ends, pane.deadline, pane.naming) = (Vec::new(), None, None, false);
            (pane.keyboard, pane.typed_in_vain, pane.overseers) = Default::default();
            self.tell_terminal(id, TerminalEffect::MarkEnd);
        }
    }
}
