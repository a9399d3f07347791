//! A browser WebSocket that reports to one function, and closes when dropped.

use std::cell::OnceCell;
use std::pin::Pin;
use std::rc::Rc;

use gloo_events::EventListener;
use js_sys::{Array, Uint8Array};
use porthole_protocol::failure::Failure;
use porthole_protocol::session::Message;
use porthole_protocol::token::BearerToken;
use wasm_bindgen::prelude::*;
use web_sys::{BinaryType, MessageEvent, WebSocket};

use crate::host::now_ms;

type Report = Rc<dyn Fn(SocketEvent)>;

pub type Pending = Pin<Box<dyn Future<Output = Result<BearerToken, Failure>>>>;

/// What gives a socket the token, or its handle, to offer.
pub trait Credentials {
    fn for_socket(&self) -> Pending;
}

/// What a socket reports.
pub enum SocketEvent {
    /// It opened, with this subprotocol.
    Open(String),
    Message(Message),
    /// It closed, or never opened: with the reason, if its token was refused a handle.
    Closed(Option<Failure>),
}

/// An open or opening socket.
pub struct Socket(Rc<OnceCell<Dialled>>);

struct Dialled {
    raw: WebSocket,
    at: u64,
    _listeners: [EventListener; 3],
}

impl Socket {
    /// Opens the socket of an http(s) `url`, with what `credentials`
    /// gives in the subprotocol. `report` is never called during this call.
    pub fn open(
        url: &str,
        protocols: &[&str],
        credentials: Option<&dyn Credentials>,
        report: impl Fn(SocketEvent) + 'static,
    ) -> Self {
        let offer = protocols.iter().map(|name| JsValue::from_str(name));
        let url = url.replacen("http", "ws", 1);
        let credential = credentials.map(Credentials::for_socket);
        Self::start(url, offer.collect(), credential, Rc::new(report))
    }

    fn start(url: String, offer: Array, credential: Option<Pending>, report: Report) -> Self {
        let socket = Self(Rc::default());
        let place = Rc::downgrade(&socket.0);
        wasm_bindgen_futures::spawn_local(async move {
            // A browser cannot read why a handshake failed, so no old handle is tried.
            let credential = match credential {
                Some(pending) => pending.await.map(Some),
                None => Ok(None),
            };
            let Some(place) = place.upgrade() else { return };
            match credential {
                Ok(credential) => {
                    credential.map(|it| offer.push(&it.subprotocol().into()));
                    match WebSocket::new_with_str_sequence(&url, &offer) {
                        Ok(raw) => drop(place.set(Dialled::new(raw, report))),
                        Err(_) => report(SocketEvent::Closed(None)),
                    }
                }
                Err(why @ (Failure::Cluster { .. } | Failure::Gateway { .. })) => {
                    report(SocketEvent::Closed(Some(why)))
                }
                Err(_) => report(SocketEvent::Closed(None)),
            }
        });
        socket
    }

    pub fn is_open(&self) -> bool {
        (self.0.get()).is_some_and(|it| it.raw.ready_state() == WebSocket::OPEN)
    }

    /// When its handshake began, which is after any trade for a handle.
    pub fn dialled(&self) -> Option<u64> {
        self.0.get().map(|it| it.at)
    }

    /// How many bytes the browser has yet to send.
    pub fn backlog(&self) -> usize {
        (self.0.get()).map_or(0, |it| it.raw.buffered_amount() as usize)
    }

    /// Sends `message`. A socket that cannot is about to report that it closed.
    pub fn send(&self, message: &Message) {
        self.0.get().map(|it| match message {
            Message::Text(text) => it.raw.send_with_str(text),
            Message::Binary(bytes) => it.raw.send_with_u8_array(bytes),
        });
    }
}

impl Dialled {
    fn new(raw: WebSocket, report: Report) -> Self {
        raw.set_binary_type(BinaryType::Arraybuffer);
        let listen = |name, read: fn(&WebSocket, &web_sys::Event) -> SocketEvent| {
            let (report, socket) = (report.clone(), raw.clone());
            EventListener::new(&raw, name, move |event| report(read(&socket, event)))
        };
        let _listeners = [
            listen("open", |socket, _| SocketEvent::Open(socket.protocol())),
            listen("close", |_, _| SocketEvent::Closed(None)),
            listen("message", |_, event| {
                let data = event.unchecked_ref::<MessageEvent>().data();
                SocketEvent::Message(match data.as_string() {
                    Some(text) => Message::Text(text),
                    None => Message::Binary(Uint8Array::new(&data).to_vec()),
                })
            }),
        ];
        Self {
            raw,
            at: now_ms(),
            _listeners,
        }
    }
}

impl Drop for Dialled {
    fn drop(&mut self) {
        self.raw.close().ok();
    }
}

/// Runs a socket to its end, for at most 15 seconds, and gives its binary
/// messages. `None` means that it never opened.
pub async fn collect(
    url: &str,
    protocols: &[&str],
    credentials: Option<&dyn Credentials>,
) -> Option<Vec<Vec<u8>>> {
    let received = Rc::new(std::cell::RefCell::new(None));
    let mut running = None;
    let done = js_sys::Promise::new(&mut |finish, _| {
        let finish = move || drop(finish.call0(&JsValue::NULL));
        let deadline = gloo_timers::callback::Timeout::new(15_000, finish.clone());
        let received = received.clone();
        let socket = Socket::open(url, protocols, credentials, move |event| {
            match (event, &mut *received.borrow_mut()) {
                (SocketEvent::Open(_), received) => *received = Some(Vec::new()),
                (SocketEvent::Message(Message::Binary(bytes)), Some(all)) if all.len() < 64 => {
                    all.push(bytes)
                }
                (SocketEvent::Message(_), _) => {}
                (SocketEvent::Closed(_), _) => finish(),
            }
        });
        running = Some((socket, deadline));
    });
    wasm_bindgen_futures::JsFuture::from(done).await.ok();
    drop(running);
    received.take()
}
