//! The client's side of the session protocol, with no socket and no clock.

mod durable;
mod event;
mod keyboard;
mod liveness;
mod receive;
mod stream;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

pub use event::{Event, StreamEvent};
use liveness::{Liveness, Verdict};
use stream::{Stream, Wish};

use super::{DEFLATE, FromClient, Hello, Inspection, Message, SessionInfo, StreamId, Welcome};
use crate::channel::Size;
use crate::launch::Program;
use crate::target::Target;

/// The size of a stream that has no say in the matter.
const NO_SIZE: Size = Size { cols: 0, rows: 0 };

/// One sign-in's terminals, across any number of sockets.
///
/// Every method may be called at any time; what cannot be sent now is sent on
/// the next socket. After each call, drain [`Client::next_event`], and
/// [`Client::next_message`] into the socket. Times are milliseconds on any
/// one clock.
pub struct Client {
    hello: Hello,
    link: Option<OpenSocket>,
    streams: Vec<Stream>,
    last_stream: StreamId,
    events: VecDeque<Event>,
    /// Whether the last socket to be welcomed was locked.
    locked: bool,
    listing: bool,
    /// Those that have no answer yet.
    inspections: Vec<Inspection>,
    last_inspection: u32,
    signing_out: bool,
}

/// What lasts only as long as one socket.
struct OpenSocket {
    welcome: Option<Welcome>,
    liveness: Liveness,
    outbox: VecDeque<FromClient>,
    /// The inspections that this socket inherited with remembered shells. Its gateway
    /// may be a new one, which can end those at a sign-out only once it has answered.
    reminders: Vec<u32>,
}

impl Client {
    /// A client with no socket. `secret` is the sign-in's, and is kept across
    /// reloads. `instance` is new for every `Client`. Both are random, with at
    /// least 128 bits in 22 to 128 characters.
    pub fn new(cluster: &str, secret: &str, instance: &str) -> Self {
        Self {
            hello: Hello {
                cluster: cluster.to_owned(),
                secret: secret.to_owned(),
                client: instance.to_owned(),
                attempt: 0,
                extras: vec![DEFLATE.into()],
            },
            link: None,
            streams: Vec::new(),
            last_stream: 0,
            events: VecDeque::new(),
            locked: false,
            listing: false,
            inspections: Vec::new(),
            last_inspection: 0,
            signing_out: false,
        }
    }

    /// A socket has opened. It replaces any other.
    pub fn connected(&mut self, now: u64) {
        self.disconnected();
        self.hello.attempt += 1;
        let mut outbox = VecDeque::from([FromClient::Hello(self.hello.clone())]);
        outbox.extend(self.listing.then_some(FromClient::List));
        let short = self.inspections.iter().filter(|it| is_short(it));
        outbox.extend(short.cloned().map(FromClient::Inspect));
        let reminders = self
            .inspections
            .iter()
            .filter(|it| !it.remembered.is_empty());
        self.link = Some(OpenSocket {
            welcome: None,
            liveness: Liveness::new(now),
            outbox,
            reminders: reminders.map(|it| it.request).collect(),
        });
        self.send_sign_out();
    }

    /// The socket has closed, or is being dropped.
    pub fn disconnected(&mut self) {
        self.link = None;
        self.streams.iter_mut().for_each(Stream::cut);
    }

    /// Lets time pass. Call it every 100 ms or so; late calls do no harm.
    pub fn tick(&mut self, now: u64) {
        for stream in &mut self.streams {
            stream.thrifty = false;
            stream.paused_until.take_if(|at| *at <= now);
        }
        match self.link.as_mut().map(|link| link.liveness.tick(now)) {
            Some(Verdict::Ping) => self.send(FromClient::Ping),
            Some(Verdict::Dead) => self.give_up(Event::Dead),
            Some(Verdict::Alive) | None => {}
        }
    }

    /// Tests the link now, as when the network changes or the page is shown.
    pub fn probe(&mut self, now: u64) {
        let link = self.link.as_mut();
        if link.is_some_and(|link| link.liveness.probe(now)) {
            self.send(FromClient::Ping);
        }
    }

    /// Starts a shell or a command, on a terminal that is freshly reset.
    pub fn open(&mut self, target: Target, program: Program, size: Size) -> StreamId {
        let wish = Wish::Open {
            target,
            program,
            sent: None,
        };
        self.add(wish, size)
    }

    /// Takes up a session by its id, from whichever tab has it.
    pub fn resume(&mut self, session: &str, size: Size) -> StreamId {
        let session = session.to_owned();
        let take = true;
        self.add(Wish::Resume { session, take }, size)
    }

    /// The same for a durable shell, which any gateway can find by what is known of it.
    pub fn resume_durable(&mut self, session: Box<SessionInfo>, size: Size) -> StreamId {
        let id = self.resume(session.id.as_deref().unwrap_or_default(), size);
        if let Some(stream) = self.stream(id) {
            stream.durable = Some(session);
        }
        id
    }

    /// Watches a shared session. Its snapshots set the terminal's size.
    pub fn watch(&mut self, key: &str) -> StreamId {
        let key = key.to_owned();
        self.add(Wish::Watch { key }, NO_SIZE)
    }

    /// Queues input, to be delivered exactly once. It takes none, and returns
    /// false, if the stream cannot type or more than 32 MiB would be waiting.
    pub fn input(&mut self, stream: StreamId, bytes: &[u8]) -> bool {
        self.stream(stream)
            .is_some_and(|stream| stream.queue_input(bytes))
    }

    /// How many bytes of input are not yet known to have been delivered.
    pub fn pending_input(&self, stream: StreamId) -> usize {
        let found = self.streams.iter().find(|each| each.id() == stream);
        found.map_or(0, Stream::queued_input)
    }

    /// Stops or restarts the sending of queued input, as when the user must
    /// first agree to keys typed in an outage. To throw them away instead,
    /// detach and resume.
    pub fn hold_input(&mut self, stream: StreamId, held: bool) {
        if let Some(stream) = self.stream(stream) {
            stream.held = held;
        }
    }

    /// Sets the terminal's size.
    pub fn resize(&mut self, stream: StreamId, size: Size) {
        let Some(found) = self.stream(stream).filter(|found| found.in_control()) else {
            return;
        };
        if std::mem::replace(&mut found.size, size) != size && found.asked {
            self.send(FromClient::Resize { stream, size });
        }
    }

    /// The terminal has parsed `count` more bytes of output or snapshot.
    pub fn parsed(&mut self, stream: StreamId, count: usize) {
        if let Some(stream) = self.stream(stream) {
            stream.parsed(count);
        }
    }

    /// Asks for a key that lets guests watch.
    pub fn share(&mut self, stream: StreamId) {
        self.set_sharing(stream, true);
    }

    /// Sends the guests away, and makes their key useless.
    pub fn revoke(&mut self, stream: StreamId) {
        self.set_sharing(stream, false);
    }

    /// Hangs up the stream's process, or stops watching. The stream's one
    /// remaining event is [`StreamEvent::Closed`].
    pub fn close(&mut self, stream: StreamId) {
        let Some(found) = self.stream(stream) else {
            return;
        };
        let (session, started) = match &found.wish {
            Wish::Close { .. } => return,
            Wish::Watch { .. } | Wish::Open { sent: None, .. } => {
                self.detach(stream);
                return self.emit(stream, StreamEvent::Closed(None));
            }
            Wish::Open { .. } => (None, false),
            Wish::Resume { session, take } => (take.then(|| session.clone()), true),
            Wish::TakeUp { .. } => (None, true),
        };
        found.wish = Wish::Close { session, started };
        found.cut();
    }

    /// Hangs up a session from the list, or forgets one that has finished. The new stream's one event is
    /// [`StreamEvent::Closed`].
    pub fn close_session(&mut self, session: &str) -> StreamId {
        let session = Some(session.to_owned());
        let started = true;
        self.add(Wish::Close { session, started }, NO_SIZE)
    }

    /// Forgets the stream, and leaves its process running. An idle shell is then
    /// kept for much longer than after a lost socket.
    pub fn detach(&mut self, stream: StreamId) {
        if self.stream(stream).is_some_and(|found| found.asked) {
            let keep = true;
            self.send(FromClient::Detach { stream, keep });
        }
        self.streams.retain(|each| each.id() != stream);
    }

    /// Names the stream's session, or takes its name away.
    pub fn name(&mut self, stream: StreamId, name: Option<String>) {
        if let Some(found) = self.stream(stream).filter(|found| found.in_control()) {
            found.name = Some(name.clone());
            if let Some(session) = &mut found.durable {
                session.name.clone_from(&name);
            }
            if found.attached {
                self.send(FromClient::Name { stream, name });
            }
        }
    }

    /// Asks for [`Event::Inspected`], and gives the request's number. The
    /// arguments are those of an [`Inspection`].
    pub fn inspect(&mut self, check: Option<Vec<String>>, remembered: Vec<SessionInfo>) -> u32 {
        let is_same = |it: &&Inspection| it.check == check && it.remembered == remembered;
        if let Some(unsent) = self
            .inspections
            .iter()
            .find(is_same)
            .filter(|_| self.link.is_none())
        {
            return unsent.request;
        }
        self.last_inspection += 1;
        let inspection = Inspection {
            request: self.last_inspection,
            check,
            remembered,
        };
        self.inspections.push(inspection.clone());
        self.send_inspection(inspection);
        self.last_inspection
    }

    /// Asks for [`Event::Sessions`].
    pub fn list(&mut self) {
        if !std::mem::replace(&mut self.listing, true) {
            self.send(FromClient::List);
        }
    }

    /// Hangs up every session of the sign-in. [`Event::SignedOut`] follows.
    pub fn sign_out(&mut self) {
        self.streams.clear();
        self.signing_out = true;
        self.send_sign_out();
    }

    /// Whether nothing here needs a socket.
    pub fn is_idle(&self) -> bool {
        self.streams.is_empty() && !self.listing && self.inspections.is_empty() && !self.signing_out
    }

    /// The next thing to act on.
    pub fn next_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// The next message for the socket.
    pub fn next_message(&mut self) -> Option<Message> {
        let link = self.link.as_mut()?;
        let epoch = link.welcome.as_ref().map(|welcome| welcome.epoch.as_str());
        let control = link.outbox.pop_front().or_else(|| {
            let mut streams = self.streams.iter_mut();
            streams.find_map(|it| {
                let first = it.ask(epoch).or_else(|| it.next_keyboard_move());
                first.or_else(|| it.next_ack())
            })
        });
        if let Some(frame) = control {
            return Some(frame.into());
        }
        let limits = link.welcome.as_ref()?;
        let mut streams = self.streams.iter_mut();
        let frame = streams.find_map(|stream| stream.next_input(limits))?;
        link.liveness.typed();
        Some(Message::Binary(frame))
    }

    /// A long one waits for the welcome, since what is remembered must fit in a frame.
    fn send_inspection(&mut self, mut inspection: Inspection) {
        if is_short(&inspection) {
            return self.send(FromClient::Inspect(inspection));
        }
        let Some(welcome) = self.link.as_ref().and_then(|link| link.welcome.as_ref()) else {
            return;
        };
        let length = |it: &Inspection| {
            serde_json::to_vec(&FromClient::Inspect(it.clone())).map_or(0, |json| json.len())
        };
        while length(&inspection) > welcome.max_frame as usize
            && inspection.remembered.pop().is_some()
        {}
        self.send(FromClient::Inspect(inspection));
    }

    fn send_sign_out(&mut self) {
        if self.signing_out && (self.link.as_ref()).is_some_and(|it| it.reminders.is_empty()) {
            self.send(FromClient::SignOut);
        }
    }

    fn set_sharing(&mut self, stream: StreamId, on: bool) {
        if let Some(found) = self.stream(stream).filter(|found| found.in_control()) {
            found.shares.push_back(on);
            if found.attached {
                self.send(FromClient::Share { stream, on });
            }
        }
    }

    fn add(&mut self, wish: Wish, size: Size) -> StreamId {
        self.last_stream += 1;
        self.streams.push(Stream::new(self.last_stream, wish, size));
        self.last_stream
    }

    fn stream(&mut self, id: StreamId) -> Option<&mut Stream> {
        self.streams.iter_mut().find(|stream| stream.id() == id)
    }

    fn send(&mut self, frame: FromClient) {
        if let Some(link) = &mut self.link {
            link.outbox.push_back(frame);
        }
    }

    fn emit(&mut self, stream: StreamId, event: StreamEvent) {
        self.events.push_back(Event::Stream(stream, event));
    }

    fn give_up(&mut self, why: Event) {
        self.disconnected();
        self.events.push_back(why);
    }
}

/// Whether every gateway takes it in one frame, so that it need not wait a round trip for the welcome.
fn is_short(inspection: &Inspection) -> bool {
    serde_json::to_string(inspection).is_ok_and(|text| text.len() < 4000)
}
