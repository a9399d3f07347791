//! A stand-in for a browser tab: the real client, with screen models for terminals.

use std::collections::HashMap;
use std::time::Instant;

use futures_util::{SinkExt, StreamExt};
use porthole_protocol::channel::Size;
use porthole_protocol::failure::Failure;
use porthole_protocol::launch::{End, Program};
use porthole_protocol::session::{
    Client, Event, Message, PATH, SUBPROTOCOL, SessionInfo, StreamEvent, StreamId, Welcome,
};
use porthole_protocol::token::BearerToken;
use porthole_screen::Screen;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::{ClientRequestBuilder, Message as Wire};
use tokio_tungstenite::{WebSocketStream, client_async};

use crate::setup::{PATIENCE, pod, unique};
use crate::support::Gateway;

pub const SIZE: Size = Size { cols: 80, rows: 24 };

pub type Socket = WebSocketStream<TcpStream>;

/// Opens a session socket.
pub async fn dial(address: &str, token: Option<&str>) -> Socket {
    dial_at(address, PATH, SUBPROTOCOL, token).await
}

/// Opens any socket of the gateway's.
pub async fn dial_at(address: &str, path: &str, protocol: &str, token: Option<&str>) -> Socket {
    let uri = format!("ws://{address}{path}").parse().unwrap();
    let mut request = ClientRequestBuilder::new(uri).with_sub_protocol(protocol);
    if let Some(token) = token {
        request = request.with_sub_protocol(BearerToken::new(token).unwrap().subprotocol());
    }
    let stream = TcpStream::connect(address).await.unwrap();
    stream.set_nodelay(true).unwrap();
    client_async(request, stream).await.unwrap().0
}

/// Text that can serve as a secret or a client's name.
pub fn random() -> String {
    format!("{:x<22}", unique())
}

/// All that one stream has been told.
#[derive(Default)]
pub struct Terminal {
    pub info: Option<SessionInfo>,
    /// The output and snapshots, one after another.
    pub text: String,
    /// The output that was not a replay.
    pub live: String,
    pub screen: Option<Screen>,
    pub size: Option<Size>,
    pub snapshots: usize,
    pub skipped: u64,
    pub viewers: (bool, Vec<String>),
    pub key: Option<String>,
    pub end: Option<End>,
    pub cause: Option<String>,
    pub draining: bool,
    /// How many times its durable shell has been out of reach.
    pub unlinked: usize,
    pub closed: Option<Option<Failure>>,
    pub taken_over: bool,
    /// Whether it has stopped parsing, and how much is waiting.
    pub stalled: bool,
    pub unparsed: usize,
}

impl Terminal {
    fn take(&mut self, event: StreamEvent) {
        match event {
            StreamEvent::Attached(info) => self.info = Some(*info),
            StreamEvent::Output { bytes, replay } => {
                self.write(&bytes);
                if !replay {
                    self.live += &String::from_utf8_lossy(&bytes);
                }
            }
            StreamEvent::Snapshot { size, bytes } => {
                self.screen = Some(Screen::new(size.cols, size.rows, 5000));
                self.size = Some(size);
                self.snapshots += 1;
                self.write(&bytes);
            }
            StreamEvent::Gap(bytes) => self.skipped += bytes,
            StreamEvent::Viewers { owner, guests, .. } => self.viewers = (owner, guests),
            StreamEvent::Keyboard(_) => {}
            StreamEvent::KeyboardRefused(_) | StreamEvent::Dropped(_) => panic!("{event:?}"),
            StreamEvent::Shared(key) => self.key = key,
            StreamEvent::Recording(state) => panic!("recording is off, yet {state:?}"),
            StreamEvent::Draining(left) => self.draining = left > 0,
            StreamEvent::Unreached(_) => {}
            StreamEvent::Linked(up) => self.unlinked += usize::from(!up),
            StreamEvent::Cause(words) => self.cause = Some(words),
            StreamEvent::Ended(end) => self.end = Some(end),
            StreamEvent::Closed(remains) => self.closed = Some(remains),
            StreamEvent::TakenOver => self.taken_over = true,
        }
    }

    fn write(&mut self, bytes: &[u8]) {
        self.text += &String::from_utf8_lossy(bytes);
        self.unparsed += bytes.len();
        let fresh = || Screen::new(SIZE.cols, SIZE.rows, 5000);
        self.screen.get_or_insert_with(fresh).feed(bytes);
    }

    /// Its screen, scrollback and modes, in a form that can be compared.
    pub fn picture(&mut self) -> String {
        String::from_utf8_lossy(&self.screen.as_mut().unwrap().snapshot()).into_owned()
    }
}

pub struct Tab {
    pub client: Client,
    pub token: String,
    pub secret: String,
    pub socket: Option<Socket>,
    /// What concerned no single stream, since the last connection.
    pub events: Vec<Event>,
    terminals: HashMap<StreamId, Terminal>,
    address: String,
}

impl Tab {
    /// A tab that has not connected.
    pub fn new(gateway: &Gateway, cluster: &str, token: &str, secret: &str) -> Self {
        Self {
            client: Client::new(cluster, secret, &random()),
            token: token.into(),
            secret: secret.into(),
            socket: None,
            events: Vec::new(),
            terminals: HashMap::new(),
            address: gateway.address.clone(),
        }
    }

    /// A tab with a new secret, signed in.
    pub async fn sign_in(gateway: &Gateway, token: &str) -> Self {
        let mut tab = Self::new(gateway, "test", token, &random());
        tab.connect().await.unwrap();
        tab
    }

    /// Another tab with the same secret, as after a reload.
    pub async fn twin(&self, gateway: &Gateway, token: &str) -> Self {
        let mut tab = Self::new(gateway, "test", token, &self.secret);
        tab.connect().await.unwrap();
        tab
    }

    /// Opens a new socket, and gives the gateway's answer to the hello.
    pub async fn connect(&mut self) -> Result<Welcome, Failure> {
        self.events.clear();
        self.socket = Some(dial(&self.address, Some(&self.token)).await);
        self.client.connected(0);
        self.event(|event| match event {
            Event::Ready(welcome) => Some(Ok(welcome.clone())),
            Event::Refused(failure) => Some(Err(failure.clone())),
            _ => None,
        })
        .await
    }

    /// Drops the socket with no goodbye.
    pub fn cut(&mut self) {
        self.socket = None;
        self.client.disconnected();
    }

    pub fn terminal(&mut self, stream: StreamId) -> &mut Terminal {
        self.terminals.entry(stream).or_default()
    }

    /// Sends what the client has to send.
    pub async fn flush(&mut self) {
        for (stream, terminal) in self.terminals.iter_mut().filter(|(_, t)| !t.stalled) {
            self.client
                .parsed(*stream, std::mem::take(&mut terminal.unparsed));
        }
        while let Some(message) = self.client.next_message() {
            let message = match message {
                Message::Text(text) => Wire::text(text),
                Message::Binary(bytes) => Wire::binary(bytes),
            };
            // Why a socket closed is found by reading it.
            self.socket.as_mut().unwrap().send(message).await.ok();
        }
    }

    /// Runs the client until `found` finds something.
    pub async fn until<T>(&mut self, mut found: impl FnMut(&mut Self) -> Option<T>) -> T {
        let deadline = Instant::now() + PATIENCE;
        loop {
            while let Some(event) = self.client.next_event() {
                match event {
                    Event::Stream(stream, event) => self.terminal(stream).take(event),
                    event => self.events.push(event),
                }
            }
            self.flush().await;
            if let Some(value) = found(self) {
                return value;
            }
            let next = self.socket.as_mut().unwrap().next();
            match tokio::time::timeout_at(deadline.into(), next).await {
                Ok(Some(Ok(Wire::Text(text)))) => {
                    self.client.received(Message::Text(text.to_string()), 0);
                }
                Ok(Some(Ok(Wire::Binary(bytes)))) => {
                    self.client.received(Message::Binary(bytes.into()), 0);
                }
                Ok(Some(Ok(_))) => {}
                other => panic!("waited in vain ({other:?}): {}", self.describe()),
            }
        }
    }

    fn describe(&self) -> String {
        let terminal = |(stream, t): (&StreamId, &Terminal)| {
            let tail = &t.text[t.text.floor_char_boundary(t.text.len().saturating_sub(400))..];
            format!("\n{stream}: {tail:?}, {:?}, {:?}", t.end, t.closed)
        };
        let terminals: String = self.terminals.iter().map(terminal).collect();
        format!("{:?}{terminals}", self.events)
    }

    /// Waits for an event that concerns no single stream.
    pub async fn event<T>(&mut self, found: impl Fn(&Event) -> Option<T>) -> T {
        self.until(|tab| tab.events.iter().find_map(&found)).await
    }

    /// Waits until something is true of a terminal.
    pub async fn wait(&mut self, stream: StreamId, holds: impl Fn(&Terminal) -> bool) {
        self.until(|tab| holds(tab.terminal(stream)).then_some(()))
            .await;
    }

    pub async fn sees(&mut self, stream: StreamId, text: &str) {
        self.wait(stream, |terminal| terminal.text.contains(text))
            .await;
    }

    /// Waits for a stream's last event, and gives why a process may remain.
    pub async fn closed(&mut self, stream: StreamId) -> Option<Failure> {
        self.until(|tab| tab.terminal(stream).closed.clone()).await
    }

    pub async fn ended(&mut self, stream: StreamId) -> End {
        self.until(|tab| tab.terminal(stream).end.clone()).await
    }

    pub async fn id(&mut self, stream: StreamId) -> String {
        self.until(|tab| tab.terminal(stream).info.clone()?.id)
            .await
    }

    pub async fn list(&mut self) -> Vec<SessionInfo> {
        self.events
            .retain(|event| !matches!(event, Event::Sessions(_)));
        self.client.list();
        self.event(|event| match event {
            Event::Sessions(sessions) => Some(sessions.clone()),
            _ => None,
        })
        .await
    }

    /// All the sessions, each checked, with any of the `remembered` that no gateway holds.
    pub async fn inspect(&mut self, remembered: Vec<SessionInfo>) -> Vec<SessionInfo> {
        let request = self.client.inspect(None, remembered);
        self.event(|event| match event {
            Event::Inspected(it) if it.request == request => Some(it.sessions.clone()),
            _ => None,
        })
        .await
    }

    /// Waits until the sessions are as they should be.
    pub async fn lists(&mut self, are_so: impl Fn(&[SessionInfo]) -> bool) -> Vec<SessionInfo> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let sessions = self.inspect(Vec::new()).await;
            if are_so(&sessions) {
                return sessions;
            }
            assert!(Instant::now() < deadline, "{sessions:?}");
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    }

    pub async fn share(&mut self, stream: StreamId) -> String {
        self.client.share(stream);
        self.until(|tab| tab.terminal(stream).key.clone()).await
    }

    /// Opens a shell in a pod, and waits until it runs commands.
    pub async fn shell_in(&mut self, name: &str) -> StreamId {
        let stream = self.client.open(pod(name), Program::default(), SIZE);
        self.ask(stream, "ready").await;
        stream
    }

    pub async fn shell(&mut self) -> StreamId {
        self.shell_in("test-pod").await
    }

    /// Opens a command in `test-pod`.
    pub fn command(&mut self, line: &str) -> StreamId {
        let program = Program {
            command: Some(line.into()),
            ..Program::default()
        };
        self.client.open(pod("test-pod"), program, SIZE)
    }

    /// Types, and waits until that has been delivered.
    pub async fn type_in(&mut self, stream: StreamId, text: &str) {
        assert!(self.client.input(stream, text.as_bytes()));
        self.until(|tab| (tab.client.pending_input(stream) == 0).then_some(()))
            .await;
    }

    /// What a shell makes of `words`.
    pub async fn ask(&mut self, stream: StreamId, words: &str) -> String {
        let tag = unique();
        let line = format!("echo {tag}'<'{words}'>'{tag}\r");
        assert!(self.client.input(stream, line.as_bytes()));
        let (start, end) = (format!("{tag}<"), format!(">{tag}"));
        self.until(|tab| {
            let rest = tab.terminal(stream).text.rsplit_once(&start)?.1;
            Some(rest.split_once(&end)?.0.to_owned())
        })
        .await
    }
}
