//! A shell as the register of what is open has it.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use porthole_access::Grant;
use porthole_protocol::api::sessions::{Kind, State};
use porthole_protocol::failure::Failure;
use porthole_protocol::session::Work;
use porthole_session::{By, Session};

use super::shell::{Shell, now};
use crate::register::{Entry, Open};

/// The entry of `shell`, which the user of `grant` owns.
pub fn entry(shell: &Arc<Shell>, grant: &Grant) -> Entry {
    let request = &shell.request;
    let mut entry = Entry::new(
        &request.id,
        Kind::Shell,
        grant,
        &request.target,
        shell.clone(),
    );
    entry.session.node.clone_from(&request.program.node);
    entry
}

impl Open for Shell {
    fn state(&self) -> BoxFuture<'_, State> {
        Box::pin(async {
            self.check().await;
            let info = self.read(|it| it.info(now()));
            State {
                // What it runs is left out, since a command line can hold a password.
                busy: (info.work != Work::Unknown).then(|| info.work.is_busy()),
                ports: Vec::new(),
                detached: info.detached.is_some(),
                cut_off: info.cut_off,
                durable: info.keeper.is_some(),
                guests: self.read(Session::guests),
                typist: self.read(|it| it.typist().map(Into::into)),
            }
        })
    }

    fn age(&self) -> Option<u32> {
        Some(self.read(|it| it.info(now()).age_seconds))
    }

    fn recording(&self) -> Option<&str> {
        self.recording.get().map(String::as_str)
    }

    fn end(&self, why: Failure) -> BoxFuture<'_, Option<String>> {
        Box::pin(async {
            self.stop(why, By::Operator);
            self.until(|it| it.closed().is_some()).await;
            self.read(|it| Some(it.closed()?.as_ref()?.message()))
        })
    }
}
