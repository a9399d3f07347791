//! Opening a link's socket, and opening another when it is lost.

use gloo_net::http::Request;
use gloo_timers::callback::Timeout;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::End;
use porthole_protocol::session::{self, Event, StreamEvent};
use wasm_bindgen_futures::spawn_local;
use web_sys::AbortSignal;

use super::{Entry, Link, later};
use crate::host::{self, now_ms};
use crate::socket::{Socket, SocketEvent};
use crate::transport::backoff;

const DIAL_WAIT_MS: u64 = 10_000;
/// The wait after a refusal, which a quick retry would only repeat.
const REFUSED_WAIT_MS: u64 = 5_000;

impl Link {
    pub(super) fn dial(&self) {
        if !self.client.borrow().is_idle() {
            self.connect();
        }
    }

    fn connect(&self) {
        if self.socket.borrow().is_some() {
            return;
        }
        self.last_dial.set(now_ms());
        let this = self.this.clone();
        let report = move |event| {
            this.upgrade().inspect(|link| link.on_socket(event));
        };
        let socket = Socket::open(
            &self.host.url(session::PATH),
            &[session::SUBPROTOCOL],
            Some(&self.api.borrow()),
            report,
        );
        self.socket.replace(Some(socket));
    }

    fn on_socket(&self, event: SocketEvent) {
        match event {
            SocketEvent::Open(_) => self.with(|client| client.connected(now_ms())),
            SocketEvent::Message(message) => self.with(|client| client.received(message, now_ms())),
            SocketEvent::Closed(Some(why)) => self.handle(Event::Refused(why)),
            SocketEvent::Closed(None) => {
                let locked = self.state().up && self.state().locked_until.is_some();
                self.lost(Failure::Handshake { direct: false });
                // The cluster may have accepted the token after all, which even an idle link shows.
                if locked {
                    self.connect();
                }
            }
        }
    }

    pub(super) fn disconnect(&self) {
        self.socket.take();
        self.client.borrow_mut().disconnected();
        self.change(|state| state.up = false);
    }

    /// The socket is gone. Terminals that it never served fail with `why`; the
    /// others wait for the next.
    pub(super) fn lost(&self, why: Failure) {
        self.disconnect();
        self.down_since
            .set(self.down_since.get().or(Some(now_ms())));
        self.fail(&why, |entry| entry.fresh);
        self.schedule();
    }

    fn fail(&self, why: &Failure, which: fn(&mut Entry) -> bool) {
        let failed: Vec<_> = self.entries.borrow_mut().extract_if(.., which).collect();
        for entry in failed {
            self.client.borrow_mut().detach(entry.stream);
            (entry.sink)(StreamEvent::Ended(End::Failed(why.clone())));
        }
    }

    fn schedule(&self) {
        let Some(since) = self.down_since.get() else {
            return;
        };
        let least = if self.state().refusal.is_some() {
            REFUSED_WAIT_MS
        } else {
            0
        };
        let wait = backoff::wait(now_ms().saturating_sub(since), js_sys::Math::random()).max(least);
        self.retry.replace(Some(Timeout::new(
            wait as u32,
            later(&self.this, Self::knock),
        )));
    }

    /// Dials once plain HTTP gets through. Browsers delay a WebSocket by up to
    /// five seconds after many have failed, and let only one at a time connect.
    fn knock(&self) {
        if self.socket.borrow().is_some() {
            return;
        }
        if self.client.borrow().is_idle() {
            return self.down_since.set(None);
        }
        self.schedule();
        // On a link too slow for a knock, the socket gets its longer try now and then.
        if now_ms()
            > self
                .down_since
                .get()
                .unwrap_or_default()
                .max(self.last_dial.get())
                + 2 * DIAL_WAIT_MS
        {
            return self.dial();
        }
        // Each has its own address, or the cache would queue it behind the last.
        let request = Request::get(&self.host.url(&format!("healthz?{}", now_ms())));
        let dial = later(&self.this, Self::dial);
        spawn_local(async move {
            // Short enough that those into a dead link never fill the browser's six connections.
            let reply = request
                .abort_signal(Some(&AbortSignal::timeout_with_u32(1_500)))
                .send()
                .await;
            if reply.is_ok_and(|reply| reply.status() < 500) {
                dial();
            }
        });
    }

    pub(super) fn tick(&self) {
        let stuck = |socket: &Socket| {
            // A new terminal fails with this try, so it waits for a slow trade's own answer.
            // In an outage the others must not wait with it.
            let patient = self.down_since.get().is_none()
                && self.entries.borrow().iter().any(|entry| entry.fresh);
            let trading = (!patient).then_some(self.last_dial.get());
            let since = socket.dialled().or(trading);
            !socket.is_open() && since.is_some_and(|since| now_ms() > since + DIAL_WAIT_MS)
        };
        if self.socket.borrow().as_ref().is_some_and(stuck) {
            self.lost(Failure::Handshake { direct: false });
        }
        if self
            .state()
            .locked_until
            .is_some_and(|until| until < host::now())
        {
            let words = "no new token came in time; the process may still be running";
            self.fail(&Failure::gateway(Refusal::SessionEnded, words), |_| true);
        }
        self.with(|client| client.tick(now_ms()));
    }

    /// The network changed, or the page is on show again.
    pub(super) fn wake(&self) {
        self.with(|client| client.probe(now_ms()));
        if self.down_since.get().is_some() {
            self.down_since.set(Some(now_ms()));
            self.knock();
        }
    }
}
