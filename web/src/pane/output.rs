//! From the process to the terminal: output, and how it all ended.

use std::rc::Rc;

use porthole_diagnosis::Action;
use porthole_protocol::failure::Failure;
use porthole_protocol::launch::End;
use porthole_protocol::session::StreamEvent;
use wasm_bindgen_futures::spawn_local;

use super::{Pane, Phase};
use crate::transport::Sink;

impl Pane {
    /// Where its transport reports. That a process may remain is worth saying
    /// even when the pane is gone.
    pub(super) fn sink(&self) -> Sink {
        let (this, host, pod) = (
            self.this.clone(),
            self.account.host.clone(),
            self.state().spec.target.pod.clone(),
        );
        Rc::new(move |event| match (event, this.upgrade()) {
            (StreamEvent::Closed(Some(why)), _) => {
                host.notify(format!(
                    "A shell in {pod} may still be running: {}",
                    why.message()
                ));
            }
            (event, Some(pane)) => pane.handle(event),
            (_, None) => {}
        })
    }

    fn handle(&self, event: StreamEvent) {
        match event {
            StreamEvent::Attached(session) => self.change(|state| {
                (state.phase, state.share, state.owner) =
                    (Phase::Live, session.share, session.owner);
                (state.spec.session, state.spec.target, state.spec.program) =
                    (session.id, session.target, session.program);
            }),
            StreamEvent::Output { bytes, replay } => self.draw(&bytes, replay),
            StreamEvent::Snapshot { size, bytes } => {
                self.terminal.reset(size.cols, size.rows);
                self.draw(&bytes, true);
                self.terminal.refit();
            }
            StreamEvent::Gap(count) => self.change(|state| state.skipped += count),
            StreamEvent::Viewers { owner, guests } => {
                self.change(|state| (state.owner_away, state.guests) = (!owner, guests))
            }
            StreamEvent::Draining(seconds) => {
                self.change(|state| state.ends = Some(crate::host::now() + i64::from(seconds)))
            }
            StreamEvent::Recording(now) => self.change(|state| state.recording = Some(now)),
            StreamEvent::Shared(key) => self.change(|state| state.share = key),
            StreamEvent::Ended(End::Exited(code)) => self.end(Phase::Exited(Some(code))),
            StreamEvent::Ended(End::Unconfirmed) => self.end(Phase::Exited(None)),
            StreamEvent::Ended(End::Failed(failure)) => self.fail(failure),
            StreamEvent::TakenOver => self.end(Phase::TakenOver),
            StreamEvent::Closed(_) => {}
        }
    }

    fn draw(&self, bytes: &[u8], replay: bool) {
        self.terminal.write(bytes, replay);
        if !self.state().has_output || self.state().phase == Phase::Connecting {
            self.change(|state| (state.has_output, state.phase) = (true, Phase::Live));
        }
    }

    fn end(&self, phase: Phase) {
        self.early.take();
        self.terminal.print("\x18\x1b[?25l");
        self.change(|state| {
            (state.phase, state.share, state.sharing, state.paste) = (phase, None, false, None);
            state.guests.clear();
            state.ends = None;
        });
    }

    fn fail(&self, failure: Failure) {
        self.end(Phase::Failed(None));
        self.change(|state| state.got_401 = failure.cluster_status() == Some(401));
        if matches!(failure, Failure::NotStarted { .. }) {
            // All that it holds is the runtime's complaint, which the diagnosis quotes.
            self.change(|state| state.has_output = false);
        }
        let (this, api, target) = (
            self.this.clone(),
            self.account.api(),
            self.state().spec.target.clone(),
        );
        spawn_local(async move {
            let diagnosis = Rc::new(api.diagnose(failure, Action::Exec, target).await);
            if let Some(pane) = this
                .upgrade()
                .filter(|pane| pane.state().phase == Phase::Failed(None))
            {
                pane.change(|state| state.phase = Phase::Failed(Some(diagnosis)));
            }
        });
    }
}
