//! A browser WebSocket that reports to one function, and closes when dropped.

use std::rc::Rc;

use gloo_events::EventListener;
use js_sys::{Array, Uint8Array};
use porthole_protocol::session::Message;
use porthole_protocol::token::BearerToken;
use wasm_bindgen::prelude::*;
use web_sys::{BinaryType, MessageEvent, WebSocket};

/// What a socket reports.
pub enum SocketEvent {
    /// It opened, with this subprotocol.
    Open(String),
    Message(Message),
    /// It closed, or never opened.
    Closed,
}

/// An open or opening socket.
pub struct Socket {
    raw: WebSocket,
    _listeners: [EventListener; 3],
}

impl Socket {
    /// Opens the socket of an http(s) `url`, with `token` in the subprotocol.
    /// `None` means that the browser would not even try.
    pub fn open(
        url: &str,
        protocols: &[&str],
        token: Option<&BearerToken>,
        report: impl Fn(SocketEvent) + 'static,
    ) -> Option<Self> {
        let offer: Array = protocols
            .iter()
            .map(|name| JsValue::from_str(name))
            .collect();
        if let Some(token) = token {
            offer.push(&token.subprotocol().into());
        }
        let raw = WebSocket::new_with_str_sequence(&url.replacen("http", "ws", 1), &offer).ok()?;
        raw.set_binary_type(BinaryType::Arraybuffer);
        let report = Rc::new(report);
        let listen = |name, read: fn(&WebSocket, &web_sys::Event) -> SocketEvent| {
            let (report, socket) = (report.clone(), raw.clone());
            EventListener::new(&raw, name, move |event| report(read(&socket, event)))
        };
        let _listeners = [
            listen("open", |socket, _| SocketEvent::Open(socket.protocol())),
            listen("close", |_, _| SocketEvent::Closed),
            listen("message", |_, event| {
                let data = event.unchecked_ref::<MessageEvent>().data();
                SocketEvent::Message(match data.as_string() {
                    Some(text) => Message::Text(text),
                    None => Message::Binary(Uint8Array::new(&data).to_vec()),
                })
            }),
        ];
        Some(Self { raw, _listeners })
    }

    pub fn is_open(&self) -> bool {
        self.raw.ready_state() == WebSocket::OPEN
    }

    /// How many bytes the browser has yet to send.
    pub fn backlog(&self) -> usize {
        self.raw.buffered_amount() as usize
    }

    /// Sends `message`. A socket that cannot is about to report that it closed.
    pub fn send(&self, message: &Message) {
        match message {
            Message::Text(text) => self.raw.send_with_str(text),
            Message::Binary(bytes) => self.raw.send_with_u8_array(bytes),
        }
        .ok();
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.raw.close().ok();
    }
}

/// Runs a socket to its end, for at most 15 seconds, and gives its binary
/// messages. `None` means that it never opened.
pub async fn collect(
    url: &str,
    protocols: &[&str],
    token: Option<&BearerToken>,
) -> Option<Vec<Vec<u8>>> {
    let received = Rc::new(std::cell::RefCell::new(None));
    let mut running = None;
    let done = js_sys::Promise::new(&mut |finish, _| {
        let finish = move || drop(finish.call0(&JsValue::NULL));
        let deadline = gloo_timers::callback::Timeout::new(15_000, finish.clone());
        let (received, closed) = (received.clone(), finish.clone());
        let socket = Socket::open(url, protocols, token, move |event| {
            match (event, &mut *received.borrow_mut()) {
                (SocketEvent::Open(_), received) => *received = Some(Vec::new()),
                (SocketEvent::Message(Message::Binary(bytes)), Some(all)) if all.len() < 64 => {
                    all.push(bytes)
                }
                (SocketEvent::Message(_), _) => {}
                (SocketEvent::Closed, _) => closed(),
            }
        });
        if socket.is_none() {
            finish();
        }
        running = Some((socket, deadline));
    });
    wasm_bindgen_futures::JsFuture::from(done).await.ok();
    drop(running);
    received.take()
}
