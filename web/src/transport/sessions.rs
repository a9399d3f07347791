//! An account's session socket: it gives a [`SessionConnection`] sockets, timers and a clock.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use gloo_events::EventListener;
use gloo_net::http::Request;
use gloo_timers::callback::{Interval, Timeout};
use gloo_timers::future::TimeoutFuture;
use porthole_console::Message;
use porthole_console::account::AccountId;
use porthole_console::message::{PaneMessage, ShellsMessage};
use porthole_console::transport::{Output, SessionConnection};
use porthole_protocol::session::{self, Client, StreamEvent};
use wasm_bindgen_futures::spawn_local;
use web_sys::AbortSignal;

use super::{CurrentApi, Sink};
use crate::api::Api;
use crate::host::{self, Host, now_ms};
use crate::socket::{Socket, SocketEvent};

const TICK_MS: u32 = 100;
/// Short enough that checks on a dead network never fill the browser's six connections.
const HEALTH_WAIT_MS: u32 = 1_500;

type Connection = SessionConnection<Sink>;

/// The socket that all of an account's terminals share.
pub struct SessionSocket {
    this: Weak<Self>,
    account: AccountId,
    host: Rc<Host>,
    api: CurrentApi,
    parts: RefCell<Parts>,
    _wakers: (Interval, [EventListener; 3]),
}

struct Parts {
    connection: Connection,
    socket: Option<Socket>,
    retry: Option<Timeout>,
}

impl SessionSocket {
    pub fn new(account: AccountId, api: CurrentApi, secret: &str) -> Rc<Self> {
        let Api { host, cluster, .. } = api.borrow().clone();
        Rc::new_cyclic(|this: &Weak<Self>| {
            let wakers = ["online", "offline", "visibilitychange"].map(|name| {
                let wake = later(this, Connection::wake);
                EventListener::new(&host::window(), name, move |_| wake())
            });
            let ticking = this.clone();
            let tick = move || drop(ticking.upgrade().inspect(|socket| socket.tick()));
            Self {
                this: this.clone(),
                account,
                host,
                api,
                parts: RefCell::new(Parts {
                    connection: Connection::new(Client::new(&cluster, secret, &host::random())),
                    socket: None,
                    retry: None,
                }),
                _wakers: (Interval::new(TICK_MS, tick), wakers),
            }
        })
    }

    /// Acts on the connection, and does all that it then asks for.
    pub fn drive<R>(&self, act: impl FnOnce(&mut Connection, u64) -> R) -> R {
        let result = act(&mut self.parts.borrow_mut().connection, now_ms());
        self.run_outputs();
        result
    }

    pub fn with_client(&self, act: impl FnOnce(&mut Client)) {
        self.drive(|connection, now| connection.with_client(now, act));
    }

    /// Hangs up a session that no terminal is on.
    pub fn close_session(&self, id: &str) {
        let (host, account, closed) = (self.host.clone(), self.account, id.to_owned());
        let report = Rc::new(move |event| {
            if let StreamEvent::Closed(remains) = event {
                host.send(Message::Shells(ShellsMessage::Closed(
                    account,
                    closed.clone(),
                    remains,
                )));
            }
        });
        self.drive(|connection, now| {
            connection.close_session(now, id, Sink { pane: None, report })
        });
    }

    /// Starts to hang up every session. The result is ready when that is done, or given up.
    pub fn sign_out(self: Rc<Self>) -> impl Future<Output = ()> {
        self.drive(Connection::sign_out);
        async move {
            while self.drive(|connection, _| connection.is_signing_out()) {
                TimeoutFuture::new(50).await;
            }
        }
    }

    fn tick(&self) {
        let handshake = (self.parts.borrow().socket.as_ref()).and_then(Socket::dialled);
        self.drive(|connection, now| connection.tick(now, handshake));
    }

    /// Sinks and the store call back in, so nothing stays borrowed while one runs.
    fn run_outputs(&self) {
        let next = || self.parts.borrow_mut().connection.next_output();
        while let Some(output) = next() {
            match output {
                Output::Dial => self.parts.borrow_mut().socket = Some(self.dial()),
                Output::Send(message) => {
                    let parts = self.parts.borrow();
                    parts.socket.iter().for_each(|it| it.send(&message));
                }
                Output::DropSocket => self.parts.borrow_mut().socket = None,
                Output::RetryIn(waits) => {
                    let extra = js_sys::Math::random() * (waits.end() - waits.start()) as f64;
                    let wait = *waits.start() as u32 + extra as u32;
                    let retry = Timeout::new(wait, later(&self.this, Connection::retry));
                    self.parts.borrow_mut().retry = Some(retry);
                }
                Output::CheckHealth => self.check_health(),
                Output::Status(status) => self.host.send(Message::Socket(self.account, status)),
                Output::Stream(sink, event) => (sink.report)(event),
                Output::Inspected(answer) => {
                    (self.host).send(Message::Shells(ShellsMessage::Inspected(
                        self.account,
                        answer,
                    )));
                }
                Output::InputHeld(sink, count) => {
                    if let Some(pane) = sink.pane {
                        (self.host).send(Message::Pane(pane, PaneMessage::InputHeld(count)));
                    }
                }
                Output::Notice(words) => self.host.notify(words),
            }
        }
    }

    fn dial(&self) -> Socket {
        let this = self.this.clone();
        let report = move |event| {
            let Some(this) = this.upgrade() else { return };
            this.drive(|connection, now| match event {
                SocketEvent::Open(_) => connection.opened(now),
                SocketEvent::Message(message) => {
                    connection.with_client(now, |client| client.received(message, now));
                }
                SocketEvent::Closed(refusal) => connection.closed(now, refusal),
            });
        };
        let (url, api) = (self.host.url(session::PATH), self.api.borrow());
        Socket::open(&url, &[session::SUBPROTOCOL], Some(&*api), report)
    }

    fn check_health(&self) {
        // Each has its own address, or the cache would queue it behind the last.
        let request = Request::get(&self.host.url(&format!("healthz?{}", now_ms())));
        let dial = later(&self.this, Connection::dial);
        spawn_local(async move {
            let stop = AbortSignal::timeout_with_u32(HEALTH_WAIT_MS);
            let reply = request.abort_signal(Some(&stop)).send().await;
            if reply.is_ok_and(|reply| reply.status() < 500) {
                dial();
            }
        });
    }
}

/// A call of `method` that does nothing once the socket is gone.
fn later(this: &Weak<SessionSocket>, method: fn(&mut Connection, u64)) -> impl Fn() + 'static {
    let this = this.clone();
    move || drop(this.upgrade().inspect(|socket| socket.drive(method)))
}
