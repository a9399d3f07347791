//! A sign-in's session socket: it gives the protocol's [`Client`] a socket and
//! a clock, and a new socket whenever the last one is lost.

mod redial;

use std::cell::{Cell, Ref, RefCell};
use std::rc::{Rc, Weak};

use gloo_events::EventListener;
use gloo_timers::callback::{Interval, Timeout};
use gloo_timers::future::TimeoutFuture;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::session::{Client, Event, SessionInfo, StreamEvent, StreamId};

use super::Sink;
use crate::api::Api;
use crate::host::{self, Host, now_ms};
use crate::socket::Socket;

const TICK_MS: u32 = 100;
/// Keys that have waited longer than this are not sent without asking.
const BRIEF_OUTAGE_MS: u64 = 2_500;
/// Longer than the gateway keeps trying to hang up.
const SIGN_OUT_WAIT_MS: u64 = 40_000;

/// What the page shows of a link. Times are seconds since the Unix epoch.
#[derive(Default)]
pub struct LinkState {
    /// Whether the gateway has welcomed the current socket.
    pub up: bool,
    /// Why it refused the last one.
    pub refusal: Option<Failure>,
    /// When the token expires, once that is near.
    pub expires: Option<i64>,
    /// While the token is no good, when the processes will be given up.
    pub locked_until: Option<i64>,
    pub scrollback: Option<u32>,
    pub grace_seconds: u32,
    /// The sign-in's sessions, as last listed.
    pub sessions: Vec<SessionInfo>,
    /// Whether the sign-in's sessions were ended from another browser tab.
    pub signed_out: bool,
}

struct Entry {
    stream: StreamId,
    sink: Sink,
    /// Whether the gateway has never been reached on its behalf.
    fresh: bool,
    attached: bool,
    /// Since when input has waited with nothing heard from the gateway.
    waiting_since: Option<u64>,
    /// How many bytes were waiting when that was last looked at.
    pending: usize,
    held: bool,
}

/// The socket that all of a sign-in's terminals share.
pub struct Link {
    this: Weak<Self>,
    host: Rc<Host>,
    api: RefCell<Api>,
    client: RefCell<Client>,
    socket: RefCell<Option<Socket>>,
    entries: RefCell<Vec<Entry>>,
    state: RefCell<LinkState>,
    down_since: Cell<Option<u64>>,
    last_dial: Cell<u64>,
    /// Whether the gateway may hold something of this sign-in's.
    used: Cell<bool>,
    retry: RefCell<Option<Timeout>>,
    _wakers: (Interval, [EventListener; 3]),
}

impl Link {
    /// A link that connects once it has something to do.
    pub fn new(api: &Api, secret: &str) -> Rc<Self> {
        Rc::new_cyclic(|this: &Weak<Self>| {
            let wakers = ["online", "offline", "visibilitychange"].map(|name| {
                let wake = later(this, Self::wake);
                EventListener::new(&host::window(), name, move |_| wake())
            });
            Self {
                this: this.clone(),
                host: api.host.clone(),
                api: RefCell::new(api.clone()),
                client: RefCell::new(Client::new(&api.cluster, secret, &host::random())),
                socket: RefCell::default(),
                entries: RefCell::default(),
                state: RefCell::default(),
                down_since: Cell::default(),
                last_dial: Cell::default(),
                used: Cell::default(),
                retry: RefCell::default(),
                _wakers: (Interval::new(TICK_MS, later(this, Self::tick)), wakers),
            }
        })
    }

    pub fn state(&self) -> Ref<'_, LinkState> {
        self.state.borrow()
    }

    /// Reconnects with a new token.
    pub fn set_token(&self, api: Api) {
        self.api.replace(api);
        self.disconnect();
        self.change(|state| {
            (state.refusal, state.expires, state.locked_until) = (None, None, None)
        });
        // Asking for something connects even an idle link, whose previews need the token too.
        self.list();
        self.dial();
    }

    /// Asks for the list of sessions.
    pub fn list(&self) {
        self.with(Client::list);
    }

    /// Hangs up a session that no terminal is on.
    pub fn close_session(&self, id: &str) {
        let host = self.host.clone();
        let sink = Rc::new(move |event| {
            if let StreamEvent::Closed(Some(why)) = event {
                host.notify(format!(
                    "That shell may still be running: {}",
                    why.message()
                ));
            }
        });
        self.add(sink, true, |client| client.close_session(id));
        self.change(|state| {
            state
                .sessions
                .retain(|session| session.id.as_deref() != Some(id))
        });
    }

    /// Notes that the sign-in has a preview, which needs no socket but ends with it.
    pub fn note_preview(&self) {
        self.used.set(true);
    }

    /// Hangs up every session, and closes the socket.
    pub async fn sign_out(self: Rc<Self>) {
        let running = !self.entries.take().is_empty() || self.used.get();
        self.with(Client::sign_out);
        let deadline = now_ms() + SIGN_OUT_WAIT_MS;
        while !self.client.borrow().is_idle()
            && self.state().refusal.is_none()
            && now_ms() < deadline
        {
            TimeoutFuture::new(50).await;
        }
        if running && !self.client.borrow().is_idle() {
            self.host.notify("The gateway could not be told to end your shells and previews, so they may remain until it gives them up.".into());
        }
        self.client.replace(Client::new("", "", ""));
        self.disconnect();
    }

    /// Acts on the client, then on all that follows from that.
    pub(super) fn with<T>(&self, act: impl FnOnce(&mut Client) -> T) -> T {
        let result = act(&mut self.client.borrow_mut());
        self.pump();
        result
    }

    /// A stream that is `resuming` has a process, so it waits out an outage.
    pub(super) fn add(
        &self,
        sink: Sink,
        resuming: bool,
        begin: impl FnOnce(&mut Client) -> StreamId,
    ) -> StreamId {
        let stream = begin(&mut self.client.borrow_mut());
        let fresh = !resuming && !self.state().up;
        self.entries.borrow_mut().push(Entry {
            stream,
            sink,
            fresh,
            attached: resuming,
            waiting_since: None,
            pending: 0,
            held: false,
        });
        self.dial();
        self.pump();
        stream
    }

    pub(super) fn remove(&self, stream: StreamId) {
        self.entries
            .borrow_mut()
            .retain(|entry| entry.stream != stream);
        self.with(|client| client.detach(stream));
    }

    pub(super) fn input(&self, stream: StreamId, bytes: &[u8]) -> bool {
        self.entry(stream, |entry| {
            entry.waiting_since.get_or_insert_with(now_ms);
        });
        if !self.state().up || self.held_input(stream) > 0 {
            self.host.changed();
        }
        self.with(|client| client.input(stream, bytes))
    }

    pub(super) fn held_input(&self, stream: StreamId) -> usize {
        let held = self.entry(stream, |entry| entry.held) == Some(true);
        if held {
            self.client.borrow().pending_input(stream)
        } else {
            0
        }
    }

    pub(super) fn release_input(&self, stream: StreamId) {
        self.entry(stream, |entry| {
            (entry.held, entry.waiting_since) = (false, Some(now_ms()))
        });
        self.with(|client| client.hold_input(stream, false));
        self.host.changed();
    }

    fn entry<T>(&self, stream: StreamId, act: impl FnOnce(&mut Entry) -> T) -> Option<T> {
        self.entries
            .borrow_mut()
            .iter_mut()
            .find(|entry| entry.stream == stream)
            .map(act)
    }

    fn change(&self, act: impl FnOnce(&mut LinkState)) {
        act(&mut self.state.borrow_mut());
        self.host.changed();
    }

    /// Handles the client's events and sends its messages. Sinks call back in,
    /// so nothing stays borrowed while one runs.
    fn pump(&self) {
        let next = || self.client.borrow_mut().next_event();
        while let Some(event) = next() {
            self.handle(event);
        }
        let mut client = self.client.borrow_mut();
        for entry in self
            .entries
            .borrow_mut()
            .iter_mut()
            .filter(|entry| entry.waiting_since.is_some())
        {
            let before = std::mem::replace(&mut entry.pending, client.pending_input(entry.stream));
            if entry.pending < before {
                entry.waiting_since = Some(now_ms());
            }
            if entry.pending == 0 {
                entry.waiting_since = None;
                client.hold_input(entry.stream, false);
                if std::mem::take(&mut entry.held) {
                    self.host.changed();
                }
            }
        }
        if let Some(socket) = &*self.socket.borrow() {
            std::iter::from_fn(|| client.next_message()).for_each(|message| socket.send(&message));
        }
        drop(client);
        if self.down_since.get().is_none() {
            self.dial();
        }
    }

    fn handle(&self, event: Event) {
        let after = |seconds: u32| Some(host::now() + i64::from(seconds));
        match event {
            Event::Ready(welcome) => {
                self.used.set(true);
                self.down_since.set(None);
                self.retry.take();
                self.entries
                    .borrow_mut()
                    .iter_mut()
                    .for_each(|entry| entry.fresh = false);
                self.change(|state| {
                    (state.up, state.refusal) = (true, None);
                    (state.scrollback, state.grace_seconds) =
                        (Some(welcome.scrollback), welcome.grace_seconds);
                });
            }
            Event::Refused(failure) => {
                let passing = matches!(
                    failure,
                    Failure::Gateway {
                        code: Refusal::ShuttingDown | Refusal::UnknownHandle,
                        ..
                    }
                );
                self.change(|state| state.refusal = Some(failure.clone()).filter(|_| !passing));
                self.lost(failure);
            }
            Event::Dead => self.lost(Failure::Handshake { direct: false }),
            Event::Expiring(seconds) => self.change(|state| state.expires = after(seconds)),
            Event::Locked(seconds) => self.change(|state| state.locked_until = after(seconds)),
            Event::Unlocked => self.change(|state| state.locked_until = None),
            Event::Sessions(sessions) => self.change(|state| state.sessions = sessions),
            Event::SignedOut(remaining) => {
                self.disconnect();
                self.change(|state| state.signed_out = true);
                if remaining > 0 {
                    let shells = crate::words::count(remaining as usize, "shell");
                    self.host.notify(format!(
                        "{shells} could not be hung up, and may still be running."
                    ));
                }
            }
            Event::Stream(stream, event) => self.deliver(stream, event),
        }
    }

    fn deliver(&self, stream: StreamId, event: StreamEvent) {
        let Some(sink) = self.entry(stream, |entry| entry.sink.clone()) else {
            return;
        };
        match event {
            // Nothing is sent before this, so it is the moment to judge a wait.
            StreamEvent::Attached(_) => {
                let held = self.entry(stream, |entry| {
                    let is_stale = |since| now_ms() > since + BRIEF_OUTAGE_MS;
                    entry.held |= entry.attached && entry.waiting_since.is_some_and(is_stale);
                    entry.attached = true;
                    entry.held
                });
                self.client
                    .borrow_mut()
                    .hold_input(stream, held == Some(true));
            }
            StreamEvent::Closed(_) | StreamEvent::TakenOver => self
                .entries
                .borrow_mut()
                .retain(|entry| entry.stream != stream),
            _ => {}
        }
        sink(event);
    }
}

/// A call of `method` that does nothing once the link is gone.
fn later(this: &Weak<Link>, method: fn(&Link)) -> impl Fn() + 'static {
    let this = this.clone();
    move || drop(this.upgrade().inspect(|link| method(link)))
}
