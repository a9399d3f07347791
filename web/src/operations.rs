//! The socket that a sign-in's logs, transfers and commands share.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use gloo_timers::callback::Interval;
use porthole_protocol::failure::Failure;
use porthole_protocol::operation::{
    Event, HEARTBEAT_SECONDS, Operation, PATH, Request, SUBPROTOCOL,
};
use porthole_protocol::session::Message;
use porthole_protocol::target::Target;
use porthole_protocol::token::BearerToken;

use crate::api::Api;
use crate::socket::{Socket, SocketEvent};

/// How many heartbeats in a row show a dead connection by not coming. On a very
/// slow link, one can wait long behind a log's lines.
const MISSED_HEARTBEATS: u32 = 5;

type Report = Rc<dyn Fn(Event)>;

/// A sign-in's channel, while it has one.
pub type SharedChannel = Rc<RefCell<Weak<Channel>>>;

/// A socket, which stays open for as long as a [`Task`] of it is held.
pub struct Channel {
    token: BearerToken,
    socket: RefCell<Option<Socket>>,
    /// What is to be sent once the socket opens. It is `None` from then on.
    early: RefCell<Option<Vec<Message>>>,
    running: RefCell<Vec<(u32, Report)>>,
    last_id: Cell<u32>,
    /// How many heartbeats have been due since anything came.
    missed: Cell<u32>,
    _life: Interval,
}

/// An operation. Dropping it stops it.
pub struct Task {
    channel: Rc<Channel>,
    id: u32,
}

impl Task {
    /// Starts `operation`. `report` gets its events, never during this call.
    pub fn start(
        shared: &SharedChannel,
        api: &Api,
        target: Target,
        operation: Operation,
        report: impl Fn(Event) + 'static,
    ) -> Self {
        let usable = |it: &Rc<Channel>| it.token == api.token && it.socket.borrow().is_some();
        let open = shared.borrow().upgrade().filter(usable);
        let channel = match (&operation, open) {
            // Only one replica has it.
            (Operation::Resume(key), _) => Channel::open(api, &format!("{PATH}/{key}")),
            (_, Some(open)) => open,
            (_, None) => {
                let new = Channel::open(api, PATH);
                shared.replace(Rc::downgrade(&new));
                new
            }
        };
        let id = channel.last_id.get() + 1;
        channel.last_id.set(id);
        channel.running.borrow_mut().push((id, Rc::new(report)));
        if let Some(reason) = api.reason() {
            channel.request(id, Request::Reason(reason));
        }
        channel.request(id, Request::Start(target, operation));
        Self { channel, id }
    }

    pub fn interrupt(&self) {
        self.channel.request(self.id, Request::Interrupt);
    }

    /// Sends a piece of an upload.
    pub fn send(&self, piece: &[u8]) {
        let message = [&self.id.to_be_bytes(), piece].concat();
        self.channel.send(Message::Binary(message));
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.channel.forget(self.id);
        self.channel.request(self.id, Request::Cancel);
    }
}

impl Channel {
    fn open(api: &Api, path: &str) -> Rc<Self> {
        Rc::new_cyclic(|this: &Weak<Self>| {
            let (heard, alive) = (this.clone(), this.clone());
            let report = move |event| drop(heard.upgrade().inspect(|it| it.hear(event)));
            let socket = Socket::open(&api.host.url(path), &[SUBPROTOCOL], Some(api), report);
            let live = move || drop(alive.upgrade().inspect(|it| it.check_life()));
            Self {
                token: api.token.clone(),
                socket: RefCell::new(Some(socket)),
                early: RefCell::new(Some(Vec::new())),
                running: RefCell::default(),
                last_id: Cell::default(),
                missed: Cell::default(),
                _life: Interval::new(HEARTBEAT_SECONDS * 1000, live),
            }
        })
    }

    fn check_life(&self) {
        match self.missed.replace(self.missed.get() + 1) {
            MISSED_HEARTBEATS => self.close("the gateway has stopped answering", None),
            _ => self.request(0, Request::More),
        }
    }

    fn request(&self, id: u32, request: Request) {
        let text = serde_json::to_string(&(id, request)).unwrap_or_default();
        self.send(Message::Text(text));
    }

    fn send(&self, message: Message) {
        match (&*self.socket.borrow(), &mut *self.early.borrow_mut()) {
            (None, _) => {}
            (_, Some(early)) => early.push(message),
            (Some(socket), None) => socket.send(&message),
        }
    }

    fn forget(&self, id: u32) {
        self.running.borrow_mut().retain(|(other, _)| *other != id);
    }

    fn hear(&self, event: SocketEvent) {
        self.missed.set(0);
        match event {
            SocketEvent::Open(_) => {
                for message in self.early.take().unwrap_or_default() {
                    self.send(message);
                }
            }
            SocketEvent::Message(Message::Text(text)) => match serde_json::from_str(&text) {
                Ok((id, event)) => self.deliver(id, event),
                Err(_) => self.close("the gateway’s answer cannot be read; reload the page", None),
            },
            SocketEvent::Message(Message::Binary(_)) => {}
            SocketEvent::Closed(refusal) => {
                self.close("the connection to the gateway closed", refusal)
            }
        }
    }

    fn deliver(&self, id: u32, event: Event) {
        let found = self.running.borrow().iter().find(|it| it.0 == id).cloned();
        let Some((_, report)) = found else { return };
        match event {
            Event::End(_) => self.forget(id),
            _ => self.request(id, Request::More),
        }
        report(event);
    }

    fn close(&self, why: &str, refusal: Option<Failure>) {
        self.socket.take();
        let failure = match self.early.take() {
            Some(_) => refusal.unwrap_or(Failure::Handshake { direct: false }),
            None => Failure::Network {
                message: why.into(),
            },
        };
        let running = self.running.borrow().clone();
        for (id, _) in running {
            self.deliver(id, Event::End(Err(failure.clone().into())));
        }
    }
}
