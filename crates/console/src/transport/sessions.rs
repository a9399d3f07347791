//! The connection that all of an account's terminals share: it gives the
//! protocol's [`Client`] a socket, and judges input that waited out an outage.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::session::{
    Client, Event, Inspected, Inspection, Message, StreamEvent, StreamId,
};

use crate::account::SocketStatus;
use crate::words;

/// Keys that have waited longer than this are not sent without asking.
const BRIEF_OUTAGE_MS: u64 = 2_500;
/// Longer than the gateway keeps trying to hang up.
const SIGN_OUT_WAIT_MS: u64 = 40_000;

/// What a connection asks of its driver, or tells it. `T` stands for a terminal.
pub enum Output<T> {
    /// Open a socket, with the account's current token.
    Dial,
    Send(Message),
    /// Drop the socket, and report no more of it.
    DropSocket,
    /// Call `retry` after a random one of these milliseconds, and not as was asked before.
    RetryIn(RangeInclusive<u64>),
    /// Call `dial` if plain HTTP reaches the gateway.
    CheckHealth,
    Status(SocketStatus),
    Stream(T, StreamEvent),
    /// The answer to [`SessionConnection::inspect`], under the number that was given there.
    Inspected(Inspected),
    /// This many bytes of a terminal's input now wait for the user's consent.
    InputHeld(T, usize),
    Notice(String),
}

pub(super) struct Stream<T> {
    pub id: StreamId,
    pub terminal: T,
    /// Whether the gateway has never been reached on its behalf.
    pub fresh: bool,
    attached: bool,
    /// Since when input has waited with nothing heard from the gateway.
    waiting_since: Option<u64>,
    /// How many bytes were waiting when that was last looked at.
    pending: usize,
    held: bool,
    /// The count in its last [`Output::InputHeld`].
    reported: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SocketPhase {
    Closed,
    Opening,
    Open,
}

/// An account's session socket, and the next whenever one is lost. It connects
/// once it has something to do. Times are milliseconds since the Unix epoch.
pub struct SessionConnection<T> {
    pub(super) client: Client,
    pub(super) streams: Vec<Stream<T>>,
    pub(super) status: SocketStatus,
    pub(super) socket: SocketPhase,
    pub(super) down_since: Option<u64>,
    pub(super) last_dial: u64,
    pub(super) outputs: VecDeque<Output<T>>,
    /// The unanswered inspections: each one's number in the client, and its asker's.
    inspections: Vec<(u32, u32)>,
    /// Whether the gateway may hold something of this account's.
    used: bool,
    /// While it signs out: until when, and whether anything may have been running.
    signing_out: Option<(u64, bool)>,
}

impl<T: Clone> SessionConnection<T> {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            streams: Vec::new(),
            status: SocketStatus::default(),
            socket: SocketPhase::Closed,
            down_since: None,
            last_dial: 0,
            outputs: VecDeque::new(),
            inspections: Vec::new(),
            used: false,
            signing_out: None,
        }
    }

    pub fn next_output(&mut self) -> Option<Output<T>> {
        self.outputs.pop_front()
    }

    /// Acts on the client, then on all that follows from that.
    pub fn with_client<R>(&mut self, now: u64, act: impl FnOnce(&mut Client) -> R) -> R {
        let result = act(&mut self.client);
        self.settle(now);
        result
    }

    /// Gives `terminal` the stream that `begin` makes. One that is `resuming`
    /// has a process, so it waits out an outage.
    pub fn add(
        &mut self,
        now: u64,
        terminal: T,
        resuming: bool,
        begin: impl FnOnce(&mut Client) -> StreamId,
    ) -> StreamId {
        let id = begin(&mut self.client);
        self.streams.push(Stream {
            id,
            terminal,
            fresh: !resuming && !self.status.up,
            attached: resuming,
            waiting_since: None,
            pending: 0,
            held: false,
            reported: 0,
        });
        self.dial(now);
        self.settle(now);
        id
    }

    /// Leaves the process running, to be resumed within the grace period.
    pub fn detach(&mut self, now: u64, id: StreamId) {
        self.streams.retain(|stream| stream.id != id);
        self.with_client(now, |client| client.detach(id));
    }

    /// Sends input, or returns false if too much is waiting already.
    pub fn input(&mut self, now: u64, id: StreamId, bytes: &[u8]) -> bool {
        if let Some(stream) = self.streams.iter_mut().find(|stream| stream.id == id) {
            stream.waiting_since.get_or_insert(now);
        }
        self.with_client(now, |client| client.input(id, bytes))
    }

    pub fn send_held_input(&mut self, now: u64, id: StreamId) {
        if let Some(stream) = self.streams.iter_mut().find(|stream| stream.id == id) {
            (stream.held, stream.waiting_since) = (false, Some(now));
        }
        self.with_client(now, |client| client.hold_input(id, false));
    }

    /// Hangs up a session that no terminal is on. `listener` hears whether it may remain.
    pub fn close_session(&mut self, now: u64, session: &str, listener: T) {
        self.add(now, listener, true, |client| client.close_session(session));
    }

    /// Asks for [`Output::Inspected`].
    pub fn inspect(&mut self, now: u64, inspection: Inspection) {
        let request = self.client.inspect(inspection.check, inspection.remembered);
        self.inspections.push((request, inspection.request));
        self.settle(now);
    }

    /// Reconnects, since the account has a new token.
    pub fn token_changed(&mut self, now: u64) {
        (self.status.refusal, self.status.expires) = (None, None);
        self.status.locked_until = None;
        self.disconnect();
        // Asking for something connects even when idle, and previews need the token too.
        self.with_client(now, Client::list);
        self.dial(now);
    }

    /// Notes that the account has a preview, which needs no socket but ends with it.
    pub fn note_preview(&mut self) {
        self.used = true;
    }

    /// Starts to hang up every session.
    pub fn sign_out(&mut self, now: u64) {
        let running = self.used || !self.streams.is_empty();
        self.streams.clear();
        self.signing_out = Some((now + SIGN_OUT_WAIT_MS, running));
        self.with_client(now, Client::sign_out);
        // The user must hear at once if the gateway is out of reach.
        self.wake(now);
        if self.down_since.is_some() {
            self.change(|_| ());
        }
    }

    pub fn is_signing_out(&self) -> bool {
        self.signing_out.is_some()
    }

    pub(super) fn change(&mut self, act: impl FnOnce(&mut SocketStatus)) {
        act(&mut self.status);
        self.outputs.push_back(Output::Status(self.status.clone()));
    }

    /// Handles the client's events, and sends its messages.
    pub(super) fn settle(&mut self, now: u64) {
        while let Some(event) = self.client.next_event() {
            self.handle(now, event);
        }
        self.watch_input(now);
        while self.socket == SocketPhase::Open
            && let Some(message) = self.client.next_message()
        {
            self.outputs.push_back(Output::Send(message));
        }
        self.finish_sign_out(now);
        if self.down_since.is_none() {
            self.dial(now);
        }
    }

    fn watch_input(&mut self, now: u64) {
        for stream in &mut self.streams {
            if stream.waiting_since.is_none() {
                continue;
            }
            let pending = self.client.pending_input(stream.id);
            if pending < std::mem::replace(&mut stream.pending, pending) {
                stream.waiting_since = Some(now);
            }
            if pending == 0 {
                (stream.waiting_since, stream.held) = (None, false);
                self.client.hold_input(stream.id, false);
            }
            let held = if stream.held { pending } else { 0 };
            if held != std::mem::replace(&mut stream.reported, held) {
                (self.outputs).push_back(Output::InputHeld(stream.terminal.clone(), held));
            }
        }
    }

    fn finish_sign_out(&mut self, now: u64) {
        let (told, refused) = (self.client.is_idle(), self.status.refusal.is_some());
        let is_over = |(deadline, _): &mut (u64, bool)| told || refused || now >= *deadline;
        let Some((_, running)) = self.signing_out.take_if(is_over) else {
            return;
        };
        if running && !told {
            self.outputs.push_back(Output::Notice("The gateway could not be told to end your shells and previews, so they may remain until it gives them up.".into()));
        }
        self.client = Client::new("", "", "");
        self.disconnect();
    }

    pub(super) fn handle(&mut self, now: u64, event: Event) {
        let after = |seconds: u32| Some((now / 1000) as i64 + i64::from(seconds));
        match event {
            Event::Ready(welcome) => {
                (self.used, self.down_since) = (true, None);
                self.streams.iter_mut().for_each(|it| it.fresh = false);
                self.change(|status| {
                    (status.up, status.refusal) = (true, None);
                    status.scrollback = Some(welcome.scrollback);
                });
            }
            Event::Refused(failure) => {
                let is_temporary = matches!(
                    failure,
                    Failure::Gateway {
                        code: Refusal::ShuttingDown | Refusal::UnknownHandle,
                        ..
                    }
                );
                self.status.refusal = Some(failure.clone()).filter(|_| !is_temporary);
                self.lost(now, &failure);
            }
            Event::Dead => self.lost(now, &Failure::Handshake { direct: false }),
            Event::Expiring(seconds) => self.change(|status| status.expires = after(seconds)),
            Event::Locked(seconds) => self.change(|status| status.locked_until = after(seconds)),
            Event::Unlocked => self.change(|status| status.locked_until = None),
            Event::Sessions(_) => {}
            Event::Inspected(answer) => {
                for (_, request) in self.inspections.extract_if(.., |it| it.0 == answer.request) {
                    let answer = Inspected {
                        request,
                        ..answer.clone()
                    };
                    self.outputs.push_back(Output::Inspected(answer));
                }
            }
            Event::SignedOut(remaining) => {
                if remaining > 0 {
                    let shells = words::count(remaining as usize, "shell");
                    let words = format!("{shells} could not be hung up, and may still be running.");
                    self.outputs.push_back(Output::Notice(words));
                }
                (self.status.signed_out, self.status.remaining) = (true, remaining);
                self.disconnect();
            }
            Event::Stream(id, event) => self.deliver(now, id, event),
        }
    }

    fn deliver(&mut self, now: u64, id: StreamId, event: StreamEvent) {
        let Some(stream) = self.streams.iter_mut().find(|stream| stream.id == id) else {
            return;
        };
        let terminal = stream.terminal.clone();
        match event {
            // Nothing is sent before this, so it is the moment to judge a wait.
            StreamEvent::Attached(_) | StreamEvent::Linked(true) => {
                let is_stale = |since| now > since + BRIEF_OUTAGE_MS;
                stream.held |= stream.attached && stream.waiting_since.is_some_and(is_stale);
                stream.attached = true;
                self.client.hold_input(id, stream.held);
            }
            StreamEvent::Closed(_) | StreamEvent::TakenOver => {
                self.streams.retain(|stream| stream.id != id);
            }
            _ => {}
        }
        self.outputs.push_back(Output::Stream(terminal, event));
    }
}
