//! One account's shells, put together from the gateway's answers and its panes' streams.

use porthole_protocol::session::{Inspected, SessionInfo, Work};

use crate::account::AccountId;

/// A shell, as last told.
pub(crate) struct Known {
    pub info: SessionInfo,
    /// When it was told.
    pub at: i64,
    /// Whether the gateway has it. One that is only remembered may be long gone.
    pub is_listed: bool,
    /// Whether to end it, once a gateway says under which id it has it.
    pub is_doomed: bool,
    /// The last request from before it was known, which cannot have asked about it.
    after: u32,
}

impl Known {
    pub fn new(info: SessionInfo, at: i64, after: u32) -> Self {
        Self {
            info,
            at,
            is_listed: false,
            is_doomed: false,
            after,
        }
    }

    /// Whether it is the shell of `other`. A gateway that adopts a shell changes its id.
    pub fn is(&self, other: &SessionInfo) -> bool {
        self.info.id == other.id || (other.mark.is_some() && self.info.mark == other.mark)
    }

    /// Whether ending it could lose work. A copy goes with it, and whatever else runs there.
    pub fn is_busy(&self) -> bool {
        self.info.may_run() && (self.info.work.is_busy() || self.info.program.copy.is_some())
    }

    pub fn opened(&self) -> i64 {
        self.at - i64::from(self.info.age_seconds)
    }
}

/// Which of an account's shells the user can see the work of.
#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Watch {
    #[default]
    None,
    /// Those that do not run in a pane here.
    Elsewhere,
    All,
}

pub(crate) struct ShellList {
    pub account: AccountId,
    /// Whose they are, in lasting storage.
    pub owner: String,
    pub known: Vec<Known>,
    pub watch: Watch,
    /// Whether something has happened that the gateway must be asked about.
    pub is_stale: bool,
    /// Whether the last socket was lost, or never opened.
    pub is_unreachable: bool,
    /// The unanswered request for the list alone, and that which looks into shells.
    pub listing: Option<u32>,
    pub checking: Option<u32>,
    /// When those were last made.
    pub listed_at: i64,
    pub checked_at: i64,
    /// The marks and names that are in lasting storage.
    pub stored: Vec<(String, Option<String>)>,
    /// The ids of closed shells, each with the last request whose answer may still have it.
    closed: Vec<(String, u32)>,
    last_request: u32,
}

impl ShellList {
    pub fn new(account: AccountId, owner: String) -> Self {
        Self {
            account,
            owner,
            known: Vec::new(),
            watch: Watch::None,
            is_stale: false,
            is_unreachable: false,
            listing: None,
            checking: None,
            listed_at: 0,
            checked_at: 0,
            stored: Vec::new(),
            closed: Vec::new(),
            last_request: 0,
        }
    }

    pub fn next_request(&mut self) -> u32 {
        self.last_request += 1;
        self.last_request
    }

    pub fn find(&self, shell: &SessionInfo) -> Option<&Known> {
        self.known.iter().find(|known| known.is(shell))
    }

    /// The entry of `shell`, which is made from that if there is none.
    pub fn entry(&mut self, shell: SessionInfo, now: i64) -> &mut Known {
        let place = self.known.iter().position(|known| known.is(&shell));
        let place = place.unwrap_or_else(|| {
            self.known.push(Known::new(shell, now, self.last_request));
            self.known.len() - 1
        });
        &mut self.known[place]
    }

    /// Takes the gateway's word on one shell.
    pub fn told(&mut self, shell: SessionInfo, now: i64) {
        let known = self.entry(shell.clone(), now);
        (known.info, known.at, known.is_listed) = (shell, now, true);
    }

    /// Takes an answer. What one lacks is gone only if it `is_final`.
    pub fn answered(&mut self, answer: Inspected, is_final: bool, now: i64) {
        let request = answer.request;
        self.listing.take_if(|it| *it == request);
        self.checking.take_if(|it| *it == request);
        for known in self.known.iter_mut().filter(|it| it.after < request) {
            known.is_listed = false;
        }
        for shell in answer.sessions {
            let was_closed =
                |(id, last): &(String, u32)| shell.id.as_ref() == Some(id) && request <= *last;
            if !self.closed.iter().any(was_closed) {
                self.told(shell, now);
            }
        }
        (self.known).retain(|it| it.is_listed || it.after >= request || !is_final);
        if self.listing.is_none() && self.checking.is_none() {
            self.closed.retain(|(_, last)| request <= *last);
        }
    }

    /// Drops a shell that is over, and keeps answers that are on their way from bringing it back.
    pub fn remove(&mut self, id: &str) {
        self.hide(id, self.last_request);
    }

    /// Drops a shell that is being hung up, until `remove` says that this is over.
    pub fn remove_while_ending(&mut self, id: &str) {
        self.hide(id, u32::MAX);
    }

    fn hide(&mut self, id: &str, last: u32) {
        self.known.retain(|it| it.info.id.as_deref() != Some(id));
        self.closed.retain(|(other, _)| other != id);
        self.closed.push((id.into(), last));
    }

    /// Whether any is being hung up, or waits to be.
    pub fn is_ending_any(&self) -> bool {
        self.closed.iter().any(|(_, last)| *last == u32::MAX)
            || self.known.iter().any(|it| it.is_doomed)
    }

    /// Stops believing that the shells which are `concerned` sit at their prompts.
    pub fn doubt(&mut self, concerned: &[String]) {
        for Known { info, .. } in &mut self.known {
            if info.work == Work::Idle && info.id.iter().any(|id| concerned.contains(id)) {
                info.work = Work::Unknown;
            }
        }
    }
}
