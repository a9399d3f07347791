//! A shell in direct mode, on Kubernetes' own channel protocol. It lasts as
//! long as its socket.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use gloo_timers::callback::Interval;
use porthole_console::direct::{self, DirectMessage, Marked};
use porthole_console::transport::FloodCap;
use porthole_protocol::channel::{self, Incoming, KEEP_ALIVE, Outcome, Size, V4, V5};
use porthole_protocol::failure::{Failure, MAX_BODY};
use porthole_protocol::launch::{End, Program};
use porthole_protocol::session::{Message, StreamEvent};
use porthole_protocol::target::Target;
use porthole_shell::launch::Launch;
use porthole_shell::terminal::{Order, Report};
use wasm_bindgen_futures::spawn_local;

use super::{CurrentApi, Sink};
use crate::api::Api;
use crate::host;
use crate::socket::{self, Socket, SocketEvent};

/// Well inside the 60 seconds that proxies allow an idle connection.
const KEEP_ALIVE_MS: u32 = 20_000;
/// The most input that may wait in the browser.
const MAX_BACKLOG: usize = 32 << 20;

/// One process, through as many tries as it takes to start it.
pub struct DirectExec {
    this: Weak<Self>,
    api: CurrentApi,
    target: Target,
    mark: String,
    sink: Sink,
    state: RefCell<State>,
    _keep_alive: Interval,
}

struct State {
    launch: Launch,
    size: Size,
    socket: Option<Socket>,
    /// The subprotocol of the current try, once it is open.
    protocol: Option<String>,
    status: Vec<u8>,
    /// Input from before the process is known to run.
    early: Vec<u8>,
    cap: FloodCap,
    over: bool,
    /// Whether the socket was lost with the process perhaps still running.
    orphaned: bool,
}

impl DirectExec {
    /// Starts `program` in `target`.
    pub fn open(
        api: CurrentApi,
        target: Target,
        program: &Program,
        size: Size,
        sink: Sink,
    ) -> Rc<Self> {
        let mark = host::random();
        let state = RefCell::new(State {
            launch: Launch::new(program, size, &mark),
            size,
            socket: None,
            protocol: None,
            status: Vec::new(),
            early: Vec::new(),
            cap: FloodCap::default(),
            over: false,
            orphaned: false,
        });
        let first = api.borrow().clone();
        let exec = Rc::new_cyclic(|this: &Weak<Self>| {
            let ticking = this.clone();
            let _keep_alive = Interval::new(KEEP_ALIVE_MS, move || {
                ticking
                    .upgrade()
                    .inspect(|exec| exec.state.borrow().send(KEEP_ALIVE.into()));
            });
            Self {
                this: this.clone(),
                api,
                target,
                mark,
                sink,
                state,
                _keep_alive,
            }
        });
        let this = exec.this.clone();
        spawn_local(async move {
            first.settle_certificate().await;
            this.upgrade().inspect(|exec| exec.dial());
        });
        exec
    }

    fn dial(&self) {
        let mut state = self.state.borrow_mut();
        if state.over {
            return;
        }
        let api = self.api.borrow().clone();
        let url = api.url(&self.target.exec_path(state.launch.argv(), true));
        let this = self.this.clone();
        let socket = Socket::open(&url, &[V5, V4], Some(&api), move |event| {
            this.upgrade().inspect(|exec| exec.handle(event));
        });
        (state.socket, state.protocol, state.status) = (Some(socket), None, Vec::new());
    }

    fn handle(&self, event: SocketEvent) {
        let mut state = self.state.borrow_mut();
        let (mut events, mut news) = (Vec::new(), None);
        match event {
            SocketEvent::Open(protocol) => {
                state.protocol = Some(protocol);
                state.send(channel::resize(state.size));
                let launched = |pane| DirectMessage::Launched(pane, self.marked(&state));
                news = self.sink.pane.map(launched);
            }
            SocketEvent::Message(Message::Binary(message)) => match Incoming::parse(&message) {
                Incoming::Stdout(output) | Incoming::Stderr(output) => {
                    state.launch.observe(output);
                    events = state.cap.push(output);
                }
                Incoming::Status(part) if state.status.len() < MAX_BODY => {
                    state.status.extend_from_slice(part)
                }
                Incoming::Status(_) | Incoming::Nothing => {}
            },
            SocketEvent::Message(Message::Text(_)) => {}
            SocketEvent::Closed(_) => {
                let outcome = Outcome::parse(&state.status);
                let end = match state.protocol.take() {
                    None => Some(End::Failed(Failure::Handshake { direct: true })),
                    Some(protocol) => state.launch.finish(outcome, protocol == V5),
                };
                let Some(end) = end else {
                    drop(state);
                    return self.dial();
                };
                events = state.end(end);
                news = (!state.orphaned).then(|| DirectMessage::Forget(vec![self.mark.clone()]));
            }
        }
        state.send_early();
        drop(state);
        if let Some(news) = news {
            let api = self.api.borrow().clone();
            tell(&api, news);
        }
        events.into_iter().for_each(&*self.sink.report);
    }
}

impl State {
    fn send(&self, message: Vec<u8>) {
        if let Some(socket) = self.socket.as_ref().filter(|socket| socket.is_open()) {
            socket.send(&Message::Binary(message));
        }
    }

    fn send_early(&mut self) {
        if self.protocol.is_some() && !self.launch.starting() {
            channel::stdin(&std::mem::take(&mut self.early)).for_each(|message| self.send(message));
        }
    }

    fn end(&mut self, end: End) -> Vec<StreamEvent> {
        (self.socket, self.over) = (None, true);
        self.orphaned = matches!(end, End::Failed(Failure::Lost { .. }));
        let mut events = self.cap.flush();
        events.push(StreamEvent::Ended(end));
        events
    }
}

impl DirectExec {
    pub fn input(&self, bytes: &[u8]) -> bool {
        let mut state = self.state.borrow_mut();
        if state.early.len() + state.socket.as_ref().map_or(0, Socket::backlog) + bytes.len()
            > MAX_BACKLOG
        {
            return false;
        }
        state.early.extend_from_slice(bytes);
        state.send_early();
        true
    }

    pub fn resize(&self, size: Size) {
        let mut state = self.state.borrow_mut();
        state.size = size;
        state.send(channel::resize(size));
    }

    pub fn parsed(&self, count: usize) {
        let events = self.state.borrow_mut().cap.parsed(count);
        events.into_iter().for_each(&*self.sink.report);
    }

    pub fn hang_up(&self) {
        let mut state = self.state.borrow_mut();
        let running = state.socket.take().is_some() | std::mem::take(&mut state.orphaned);
        state.over = true;
        if !running {
            return;
        }
        // Closing the socket leaves the process running, so a second exec ends it.
        let (api, marked, sink) = (
            self.api.borrow().clone(),
            self.marked(&state),
            self.sink.clone(),
        );
        spawn_local(async move {
            let report = give_order(&api, &marked, Order::End).await;
            let remains = direct::remains(report.as_ref());
            (sink.report)(StreamEvent::Closed(
                remains.map(|message| Failure::Lost { message }),
            ));
            tell(&api, DirectMessage::Forget(vec![marked.mark]));
        });
    }

    fn marked(&self, state: &State) -> Marked {
        Marked {
            target: self.target.clone(),
            mark: self.mark.clone(),
            shell: state.launch.shell().map(Into::into),
        }
    }
}

fn tell(api: &Api, message: DirectMessage) {
    api.host.send(porthole_console::Message::Direct(message));
}

/// Carries out `order` by a second exec, and gives its report if one came.
pub async fn give_order(api: &Api, marked: &Marked, order: Order) -> Option<Report> {
    let url = api.url(&marked.target.exec_path(&marked.command(order)?, false));
    let mut output = Vec::new();
    for message in socket::collect(&url, &[V5, V4], Some(api)).await? {
        if let Incoming::Stdout(part) = Incoming::parse(&message) {
            output.extend_from_slice(part);
        }
    }
    Report::read(&marked.mark, &output)
}
