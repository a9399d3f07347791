//! The real client, streams and keeper, over two links that break at any byte,
//! with a gateway between them that is killed at any time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use porthole_keeper::Keeper;
use porthole_keeper::wire::{self, ToKeeper};
use porthole_protocol::launch::{End, Program};
use porthole_protocol::session::{Client, Event, Message, StreamEvent};
use porthole_session::Event as ShellEvent;
use proptest::prelude::*;
use proptest::test_runner::Config;

use super::delivery::{Pipe, more};
use super::{SIZE, hello_in, streams, target, terminals};
use crate::features::terminals::durable::frames::{Frames, Heard, frame_of};
use crate::features::terminals::shell::Shell;
use crate::features::terminals::streams::{Streams, Task};
use crate::features::terminals::{Poll, Terminals};

const STREAM: u32 = 1;

#[derive(Debug, Clone)]
enum Action {
    Type(usize),
    Read(usize),
    Print(usize),
    ToGateway(usize),
    ToClient(usize),
    ToKeeper(usize),
    FromKeeper(usize),
    CutSocket,
    /// The keeper learns that the old link is gone, or does not.
    CutLink {
        noticed: bool,
    },
    KillGateway,
}

fn action() -> impl Strategy<Value = Action> {
    let bytes = || prop_oneof![3 => 1..200usize, 2 => 1..20_000usize];
    prop_oneof![
        3 => bytes().prop_map(Action::Type),
        4 => bytes().prop_map(Action::Read),
        3 => bytes().prop_map(Action::Print),
        8 => bytes().prop_map(Action::ToGateway),
        8 => bytes().prop_map(Action::ToClient),
        8 => bytes().prop_map(Action::ToKeeper),
        8 => bytes().prop_map(Action::FromKeeper),
        1 => Just(Action::CutSocket),
        2 => any::<bool>().prop_map(|noticed| Action::CutLink { noticed }),
        1 => Just(Action::KillGateway),
    ]
}

/// The browser's socket.
#[derive(Default)]
struct Socket {
    up: Pipe,
    down: Pipe,
    streams: Option<Streams>,
}

/// An exec to the keeper.
#[derive(Default)]
struct Link {
    up: VecDeque<u8>,
    down: VecDeque<u8>,
    /// What the keeper has of the next frame.
    inbox: Vec<u8>,
    is_joined: bool,
    is_welcomed: bool,
}

struct World<'a> {
    client: Client,
    socket: Socket,
    gateway: Arc<Terminals>,
    held: Option<(Arc<Shell>, Frames)>,
    link: Link,
    ring: Option<&'a mut [u8]>,
    keeper: Option<Keeper<'a>>,
    typed: Vec<u8>,
    read: Vec<u8>,
    printed: Vec<u8>,
    /// How much of that the terminal has been shown, and how much it was told that it skipped.
    reached: usize,
    skipped: usize,
    is_attached: bool,
    end: Option<End>,
    now: Instant,
}

impl<'a> World<'a> {
    /// A shell that has started, as its client knows.
    fn new(ring: &'a mut [u8]) -> Self {
        let mut client = Client::new("c", "secret", "client");
        let program = Program {
            durable: true,
            ..Program::default()
        };
        client.open(target(), program, SIZE);
        client.connected(0);
        let mut world = Self {
            client,
            socket: Socket::default(),
            gateway: terminals(1 << 20),
            held: None,
            link: Link::default(),
            ring: Some(ring),
            keeper: None,
            typed: Vec::new(),
            read: Vec::new(),
            printed: Vec::new(),
            reached: 0,
            skipped: 0,
            is_attached: false,
            end: None,
            now: Instant::now(),
        };
        world.heal(|it| it.is_attached);
        world
    }

    fn keeper(&mut self) -> &mut Keeper<'a> {
        self.keeper.as_mut().unwrap()
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Type(count) => {
                assert!(self.client.input(STREAM, &more(&mut self.typed, count)))
            }
            Action::Read(count) => {
                if let Some(keeper) = &mut self.keeper {
                    let count = count.min(keeper.input().len());
                    self.read.extend(&keeper.input()[..count]);
                    keeper.took(count, 0);
                }
            }
            Action::Print(count) => {
                let bytes = more(&mut self.printed, count);
                self.keeper().printed(&bytes, 0);
            }
            Action::ToGateway(count) => {
                for message in self.socket.up.carry(count) {
                    self.reach_gateway(message);
                }
            }
            Action::ToClient(count) => {
                for message in self.socket.down.carry(count) {
                    self.client.received(message, 0);
                }
            }
            Action::ToKeeper(count) => self.reach_keeper(count),
            Action::FromKeeper(count) => self.leave_keeper(count),
            Action::CutSocket => {
                self.socket = Socket::default();
                self.client.connected(0);
            }
            Action::CutLink { noticed } => {
                if noticed {
                    self.keeper().unlink(0);
                }
                (self.held.iter()).for_each(|it| it.0.tell(ShellEvent::Unlinked));
                self.relink();
            }
            Action::KillGateway => {
                (self.gateway, self.held) = (terminals(1 << 20), None);
                self.relink();
                self.act(Action::CutSocket);
            }
        }
        self.settle();
    }

    fn relink(&mut self) {
        self.link = Link::default();
        (self.link.up).extend(self.held.iter_mut().flat_map(|it| it.1.hello()));
    }

    fn reach_gateway(&mut self, message: Message) {
        match (&mut self.socket.streams, message) {
            (None, Message::Text(text)) => {
                self.socket.streams = Some(streams(&self.gateway, &hello_in(&text), "t"));
            }
            (None, Message::Binary(_)) => panic!("data came before the hello"),
            (Some(streams), Message::Binary(bytes)) => streams.data(&bytes).unwrap(),
            (Some(streams), Message::Text(text)) => {
                if let Some(Task::Start(shell)) = streams.control(&text).unwrap() {
                    let mark = &shell.request.mark;
                    if self.keeper.is_none() {
                        let name = mark.replace(|c: char| !c.is_alphanumeric(), "");
                        shell.tell(ShellEvent::Kept(format!("/porthole-keeper-{name}")));
                    }
                    assert!(shell.read(|it| it.keeper().is_some()), "it ran twice");
                    let frames = Frames::new(streams.grant.owner(), mark);
                    assert!(self.held.replace((shell, frames)).is_none());
                    self.relink();
                }
            }
        }
    }

    fn reach_keeper(&mut self, count: usize) {
        let link = &mut self.link;
        link.inbox.extend(link.up.drain(..count.min(link.up.len())));
        while let Some(length) = wire::length(&link.inbox).filter(|it| *it <= link.inbox.len()) {
            let frame = Vec::from_iter(link.inbox.drain(..length));
            match ToKeeper::parse(&frame).unwrap() {
                ToKeeper::Hello(hello) => {
                    let new = || Keeper::new(self.ring.take().unwrap(), hello.key, (80, 24), 0);
                    self.keeper.get_or_insert_with(new).join(&hello, 0).unwrap();
                    link.is_joined = true;
                }
                frame => self.keeper.as_mut().unwrap().receive(frame, 0),
            }
        }
    }

    fn leave_keeper(&mut self, count: usize) {
        let (link, Some((shell, frames))) = (&mut self.link, &mut self.held) else {
            return;
        };
        let Some(keeper) = self.keeper.as_mut().filter(|_| link.is_joined) else {
            return;
        };
        while link.down.len() < count && keeper.next_frame(&mut |it| link.down.extend(it), 1000) {}
        frames.push(&Vec::from_iter(
            link.down.drain(..count.min(link.down.len())),
        ));
        while let Some(heard) = frames.next(shell) {
            match heard {
                Heard::Welcome => link.is_welcomed = true,
                Heard::Output(bytes, _) => shell.tell(ShellEvent::Printed(&bytes)),
                Heard::End(end) => shell.tell(ShellEvent::Ended(end)),
                Heard::Gap(_) | Heard::Answer(..) => {}
            }
        }
    }

    /// Lets the client and the gateway do all that they can without the network.
    fn settle(&mut self) {
        self.now += Duration::from_millis(7);
        while let Some(event) = self.client.next_event() {
            match event {
                Event::Ready(_) => {}
                Event::Stream(STREAM, event) => self.show(event),
                event => panic!("{event:?}"),
            }
        }
        let Socket { up, down, streams } = &mut self.socket;
        (up.messages).extend(std::iter::from_fn(|| self.client.next_message()));
        while let Some(Poll::Send(message)) = streams.as_mut().map(|it| it.poll(self.now)) {
            down.messages.push_back(message);
        }
        if let Some((shell, _)) = self.held.as_ref().filter(|_| self.link.is_welcomed) {
            let all = std::iter::from_fn(|| shell.next_for_process());
            self.link.up.extend(all.flat_map(|it| frame_of(&it, None)));
        }
    }

    fn show(&mut self, event: StreamEvent) {
        match event {
            StreamEvent::Output { bytes, .. } => {
                let is_next = self.printed[self.reached + self.skipped..].starts_with(&bytes);
                assert!(is_next, "output was lost or doubled");
                self.reached += bytes.len();
                self.client.parsed(STREAM, bytes.len());
            }
            StreamEvent::Gap(count) => self.skipped += count as usize,
            StreamEvent::Snapshot { bytes, .. } => self.client.parsed(STREAM, bytes.len()),
            StreamEvent::Attached(_) => self.is_attached = true,
            StreamEvent::Ended(end) => assert!(self.end.replace(end).is_none()),
            StreamEvent::Linked(_) | StreamEvent::Viewers { .. } => {}
            event => panic!("{event:?}"),
        }
    }

    /// With no more cuts, runs until `done`.
    fn heal(&mut self, done: impl Fn(&Self) -> bool) {
        use Action::{FromKeeper, Read, ToClient, ToGateway, ToKeeper};
        for _ in 0..200 {
            for carry in [ToGateway, ToKeeper, Read, FromKeeper, ToClient] {
                self.act(carry(1 << 20));
            }
            if done(self) {
                return;
            }
        }
        panic!("the stream is stuck");
    }

    /// Plays `actions`, has the shell exit, checks what each end got, and gives how much was skipped.
    fn play(ring: &'a mut [u8], actions: Vec<Action>) -> usize {
        let mut world = Self::new(ring);
        actions.into_iter().for_each(|action| world.act(action));
        world.heal(|it| it.client.pending_input(STREAM) == 0);
        world.keeper().exited(7, 0);
        world.heal(|it| it.end.is_some());
        assert_eq!(world.end, Some(End::Exited(7)));
        assert!(world.read == world.typed, "input was lost or doubled");
        assert_eq!(world.reached + world.skipped, world.printed.len());
        world.skipped
    }
}

proptest! {
    #![proptest_config(Config { cases: 96, ..crate::seeded() })]

    #[test]
    fn every_byte_arrives_exactly_once(actions in prop::collection::vec(action(), 0..300)) {
        let printed = actions.iter().map(|it| if let Action::Print(count) = it { *count } else { 0 });
        // More than the scrollback holds may be skipped.
        let fits = printed.sum::<usize>() / 40 < porthole_session::SCROLLBACK;
        prop_assert!(World::play(&mut vec![0; 1 << 20], actions) == 0 || !fits);
    }

    #[test]
    fn what_outruns_the_keeper_is_counted(actions in prop::collection::vec(action(), 0..300)) {
        World::play(&mut [0; 8 << 10], actions);
    }
}

#[test]
fn a_gap_is_stated() {
    let actions = vec![Action::Print(100), Action::KillGateway, Action::Print(9000)];
    assert_eq!(World::play(&mut [0; 8 << 10], actions), 9100);
}
