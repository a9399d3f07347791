//! The real client and the real streams, over a network that breaks at any byte.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use porthole_protocol::launch::{End, Program};
use porthole_protocol::session::{Client, Event, Message, StreamEvent, StreamId};
use porthole_screen::Screen;
use porthole_session::{Event as ShellEvent, OUTPUT_WINDOW, SCROLLBACK, ToProcess};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{SIZE, hello_in, streams, target, terminals};
use crate::features::terminals::shell::Shell;
use crate::features::terminals::streams::{Streams, Task};
use crate::features::terminals::{Poll, Terminals};

const TERMINALS: usize = 2;

/// One direction of a socket. A message arrives when its last byte does.
#[derive(Default)]
pub struct Pipe {
    pub messages: VecDeque<Message>,
    arrived: usize,
}

impl Pipe {
    pub fn carry(&mut self, bytes: usize) -> Vec<Message> {
        let length = |message: &Message| match message {
            Message::Text(text) => text.len(),
            Message::Binary(bytes) => bytes.len(),
        };
        self.arrived += bytes;
        let mut whole = Vec::new();
        while let Some(message) = self.messages.pop_front_if(|m| length(m) <= self.arrived) {
            self.arrived -= length(&message);
            whole.push(message);
        }
        if self.messages.is_empty() {
            self.arrived = 0;
        }
        whole
    }
}

#[derive(Default)]
struct Socket {
    up: Pipe,
    down: Pipe,
    streams: Option<Streams>,
}

/// One terminal, and its process.
#[derive(Default)]
struct Terminal {
    session: Option<Arc<Shell>>,
    typed: Vec<u8>,
    read: Vec<u8>,
    printed: Vec<u8>,
    /// How much of that the terminal has been shown, or told that it skipped.
    reached: usize,
    snapshots: usize,
    unparsed: usize,
    /// How much of that came as output.
    unparsed_output: usize,
    /// The last snapshot, and the output since.
    drawn: Vec<u8>,
    end: Option<End>,
}

#[derive(Debug, Clone)]
enum Action {
    Type(usize, usize),
    Read(usize),
    Print(usize, usize),
    Parse(usize, usize),
    CarryUp(usize),
    CarryDown(usize),
    /// The client reconnects. The gateway learns that the old socket is gone, or does not.
    Reconnect {
        noticed: bool,
    },
    /// A socket that the client gave up delivers some of what it was sent.
    CarryStale(prop::sample::Index, usize),
}

fn action() -> impl Strategy<Value = Action> {
    let terminal = || 0..TERMINALS;
    let bytes = || prop_oneof![3 => 1..200usize, 2 => 1..40_000usize];
    prop_oneof![
        2 => (terminal(), bytes()).prop_map(|(t, n)| Action::Type(t, n)),
        2 => terminal().prop_map(Action::Read),
        3 => (terminal(), bytes()).prop_map(|(t, n)| Action::Print(t, n)),
        2 => (terminal(), bytes()).prop_map(|(t, n)| Action::Parse(t, n)),
        6 => bytes().prop_map(Action::CarryUp),
        6 => bytes().prop_map(Action::CarryDown),
        2 => any::<bool>().prop_map(|noticed| Action::Reconnect { noticed }),
        1 => (any::<prop::sample::Index>(), bytes()).prop_map(|(s, n)| Action::CarryStale(s, n)),
    ]
}

/// Appends `count` bytes of text in which every place can be told from every other.
pub fn more(text: &mut Vec<u8>, count: usize) -> Vec<u8> {
    let lines =
        (text.len() / 40..).flat_map(|n| format!("\x1b[3{}m€{n:030}\r\n", n % 8).into_bytes());
    let added: Vec<u8> = lines.skip(text.len() % 40).take(count).collect();
    text.extend(&added);
    added
}

struct World {
    gateway: Arc<Terminals>,
    client: Client,
    /// The last is the client's. The others are half open.
    sockets: Vec<Socket>,
    terminals: [Terminal; TERMINALS],
    now: Instant,
}

impl World {
    fn new(buffer: usize) -> Self {
        let mut client = Client::new("c", "secret", "client");
        for _ in 0..TERMINALS {
            let program = Program {
                command: Some("run-once".into()),
                ..Program::default()
            };
            client.open(target(), program, SIZE);
        }
        client.connected(0);
        Self {
            gateway: terminals(buffer),
            client,
            sockets: vec![Socket::default()],
            terminals: Default::default(),
            now: Instant::now(),
        }
    }

    fn act(&mut self, action: Action) {
        let stream = |index: usize| index as StreamId + 1;
        let current = self.sockets.len() - 1;
        match action {
            Action::Type(index, count) => {
                let keys = more(&mut self.terminals[index].typed, count);
                assert!(self.client.input(stream(index), &keys));
            }
            Action::Read(index) => {
                let terminal = &mut self.terminals[index];
                if let Some(ToProcess::Input(input)) = terminal
                    .session
                    .as_ref()
                    .and_then(|it| it.next_for_process())
                {
                    terminal.read.extend(input);
                }
            }
            Action::Print(index, count) => {
                let terminal = &mut self.terminals[index];
                if let Some(session) = &terminal.session {
                    session.tell(ShellEvent::Printed(&more(&mut terminal.printed, count)));
                }
            }
            Action::Parse(index, count) => {
                let terminal = &mut self.terminals[index];
                let count = count.min(terminal.unparsed);
                terminal.unparsed -= count;
                terminal.unparsed_output = terminal.unparsed_output.min(terminal.unparsed);
                self.client.parsed(stream(index), count);
            }
            Action::CarryUp(count) => self.carry_up(current, count),
            Action::CarryStale(which, count) => self.carry_up(which.index(current + 1), count),
            Action::CarryDown(count) => {
                for message in self.sockets[current].down.carry(count) {
                    self.client.received(message, 0);
                }
            }
            Action::Reconnect { noticed } => {
                self.sockets.truncate(current + usize::from(!noticed));
                self.sockets.push(Socket::default());
                self.client.connected(0);
            }
        }
        self.settle();
    }

    fn carry_up(&mut self, socket: usize, count: usize) {
        let socket = &mut self.sockets[socket];
        for message in socket.up.carry(count) {
            match (&mut socket.streams, message) {
                (None, Message::Text(text)) => {
                    socket.streams = Some(streams(&self.gateway, &hello_in(&text), "t"));
                }
                (None, Message::Binary(_)) => panic!("data came before the hello"),
                (Some(streams), Message::Binary(bytes)) => streams.data(&bytes).unwrap(),
                (Some(streams), Message::Text(text)) => {
                    if let Some(Task::Start(session)) = streams.control(&text).unwrap() {
                        session.tell(ShellEvent::Started);
                        let terminal =
                            &mut self.terminals[session.request.opener.stream as usize - 1];
                        assert!(terminal.session.replace(session).is_none(), "it ran twice");
                    }
                }
            }
        }
    }

    /// Lets both ends do all that they can without the network.
    fn settle(&mut self) {
        self.now += Duration::from_millis(7);
        while let Some(event) = self.client.next_event() {
            match event {
                Event::Ready(_) => {}
                Event::Stream(stream, event) => self.terminals[stream as usize - 1].take(event),
                event => panic!("{event:?}"),
            }
        }
        let socket = self.sockets.last_mut().unwrap();
        socket
            .up
            .messages
            .extend(std::iter::from_fn(|| self.client.next_message()));
        while let Some(Poll::Send(message)) = socket
            .streams
            .as_mut()
            .map(|streams| streams.poll(self.now))
        {
            socket.down.messages.push_back(message);
        }
    }

    /// With no more cuts, runs until `done`.
    fn heal(&mut self, done: impl Fn(&Terminal) -> bool) {
        for _ in 0..200 {
            self.act(Action::CarryUp(1 << 20));
            self.act(Action::CarryDown(1 << 20));
            for index in 0..TERMINALS {
                self.act(Action::Read(index));
                self.act(Action::Parse(index, 1 << 20));
            }
            if self.terminals.iter().all(&done) {
                return;
            }
        }
        panic!("a stream is stuck");
    }

    /// Plays `actions`, has the processes exit, and checks what each end got.
    fn play(buffer: usize, actions: Vec<Action>) -> [Terminal; TERMINALS] {
        let mut world = Self::new(buffer);
        actions.into_iter().for_each(|action| world.act(action));
        world.heal(|t| t.session.is_some() && t.read.len() >= t.typed.len());
        for session in world.terminals.iter().flat_map(|t| &t.session) {
            session.tell(ShellEvent::Ended(End::Exited(7)));
        }
        world.heal(|terminal| terminal.end == Some(End::Exited(7)));
        for terminal in &world.terminals {
            assert!(terminal.read == terminal.typed, "input was lost or doubled");
            assert_eq!(terminal.reached, terminal.printed.len());
        }
        world.terminals
    }
}

impl Terminal {
    fn take(&mut self, event: StreamEvent) {
        match event {
            StreamEvent::Output { bytes, .. } => {
                assert!(
                    self.printed[self.reached..].starts_with(&bytes),
                    "output was lost or doubled"
                );
                self.reached += bytes.len();
                self.unparsed += bytes.len();
                self.unparsed_output += bytes.len();
                assert!(self.unparsed_output <= OUTPUT_WINDOW);
                self.drawn.extend(bytes);
            }
            StreamEvent::Gap(bytes) => self.reached += bytes as usize,
            StreamEvent::Snapshot { bytes, .. } => {
                assert_eq!(self.unparsed, 0);
                self.unparsed = bytes.len();
                self.snapshots += 1;
                self.drawn = bytes;
            }
            StreamEvent::Ended(end) => assert!(self.end.replace(end).is_none()),
            StreamEvent::Attached(_) | StreamEvent::Viewers { .. } => {}
            event => panic!("{event:?}"),
        }
    }
}

fn picture(bytes: &[u8]) -> Vec<u8> {
    let mut screen = Screen::new(SIZE.cols, SIZE.rows, SCROLLBACK);
    screen.feed(bytes);
    screen.snapshot()
}

proptest! {
    #![proptest_config(Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(0x706f_7274),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn every_byte_arrives_exactly_once(actions in prop::collection::vec(action(), 0..250)) {
        for terminal in World::play(1 << 20, actions) {
            // Less than the scrollback holds is never skipped.
            if terminal.printed.len() / 40 < SCROLLBACK {
                prop_assert_eq!(terminal.snapshots, 0);
                prop_assert!(terminal.drawn == terminal.printed);
            }
        }
    }

    #[test]
    fn so_does_output_that_is_compressed(mut actions in prop::collection::vec(action(), 0..250)) {
        // What follows a key is never compressed.
        actions.retain(|action| !matches!(action, Action::Type(..)));
        for terminal in World::play(1 << 20, actions) {
            prop_assert!(terminal.snapshots > 0 || terminal.drawn == terminal.printed);
        }
    }

    #[test]
    fn what_outruns_the_buffer_is_counted_and_the_screen_is_right(
        actions in prop::collection::vec(action(), 0..250),
    ) {
        for terminal in World::play(8 << 10, actions) {
            prop_assert!(picture(&terminal.drawn) == picture(&terminal.printed));
        }
    }
}
