//! Opening the session socket, and opening another when it is lost.

use porthole_protocol::failure::Failure;
use porthole_protocol::launch::End;
use porthole_protocol::session::{Event, StreamEvent};

use super::backoff;
use super::sessions::{Output, SessionConnection, SocketPhase};

const DIAL_WAIT_MS: u64 = 10_000;
/// The wait after a refusal, which a quick retry would only repeat.
const REFUSED_WAIT_MS: u64 = 5_000;

impl<T: Clone> SessionConnection<T> {
    /// Opens a socket, if there is none and anything to do on one.
    pub fn dial(&mut self, now: u64) {
        if !self.client.is_idle() {
            self.connect(now);
        }
    }

    fn connect(&mut self, now: u64) {
        if self.socket == SocketPhase::Closed {
            (self.socket, self.last_dial) = (SocketPhase::Opening, now);
            self.outputs.push_back(Output::Dial);
        }
    }

    pub fn opened(&mut self, now: u64) {
        self.socket = SocketPhase::Open;
        self.with_client(now, |client| client.connected(now));
    }

    /// The socket closed, or never opened: with the reason, if one is known.
    pub fn closed(&mut self, now: u64, refusal: Option<Failure>) {
        if let Some(why) = refusal {
            return self.handle(now, Event::Refused(why));
        }
        let locked = self.status.up && self.status.locked_until.is_some();
        self.lost(now, &Failure::Handshake { direct: false });
        // The cluster may have accepted the token after all, which shows even when idle.
        if locked {
            self.connect(now);
        }
    }

    pub(super) fn disconnect(&mut self) {
        self.socket = SocketPhase::Closed;
        self.outputs.push_back(Output::DropSocket);
        self.client.disconnected();
        self.change(|status| status.up = false);
    }

    /// The socket is gone. Terminals that it never served fail with `why`; the
    /// others wait for the next.
    pub(super) fn lost(&mut self, now: u64, why: &Failure) {
        self.disconnect();
        self.down_since.get_or_insert(now);
        self.fail_fresh(why);
        self.plan_retry(now);
    }

    fn fail_fresh(&mut self, why: &Failure) {
        for stream in self.streams.extract_if(.., |stream| stream.fresh) {
            self.client.detach(stream.id);
            let ended = StreamEvent::Ended(End::Failed(why.clone()));
            (self.outputs).push_back(Output::Stream(stream.terminal, ended));
        }
    }

    fn plan_retry(&mut self, now: u64) {
        let Some(since) = self.down_since else { return };
        let least = (self.status.refusal.as_ref()).map_or(0, |_| REFUSED_WAIT_MS);
        let (shortest, longest) = backoff::waits(now.saturating_sub(since)).into_inner();
        (self.outputs).push_back(Output::RetryIn(shortest.max(least)..=longest.max(least)));
    }

    /// Dials once plain HTTP gets through. Browsers delay a WebSocket by up to
    /// five seconds after many have failed, and let only one at a time connect.
    pub fn retry(&mut self, now: u64) {
        let waiting = self.socket == SocketPhase::Closed;
        let Some(since) = self.down_since.filter(|_| waiting) else {
            return;
        };
        if self.client.is_idle() {
            self.down_since = None;
            return;
        }
        self.plan_retry(now);
        // On a network too slow for a health check, the socket gets its longer try now and then.
        match now > since.max(self.last_dial) + 2 * DIAL_WAIT_MS {
            true => self.dial(now),
            false => self.outputs.push_back(Output::CheckHealth),
        }
    }

    /// Call this several times a second. `handshake` is when that of the
    /// current socket began, which is after any trade for a handle.
    pub fn tick(&mut self, now: u64, handshake: Option<u64>) {
        // A new terminal fails with this try, so it waits for a slow trade's own answer.
        // In an outage the others must not wait with it.
        let patient = self.down_since.is_none() && self.streams.iter().any(|it| it.fresh);
        let since = handshake.or((!patient).then_some(self.last_dial));
        if self.socket == SocketPhase::Opening && since.is_some_and(|at| now > at + DIAL_WAIT_MS) {
            self.lost(now, &Failure::Handshake { direct: false });
        }
        self.with_client(now, |client| client.tick(now));
    }

    /// The network changed, or the page is on show again.
    pub fn wake(&mut self, now: u64) {
        self.with_client(now, |client| client.probe(now));
        if let Some(since) = &mut self.down_since {
            *since = now;
            self.retry(now);
        }
    }
}
