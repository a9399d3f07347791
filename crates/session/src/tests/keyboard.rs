//! Two people at one keyboard.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use porthole_protocol::session::{
    self as wire, Client, Data, FromClient, FromGateway, Message, SessionInfo, Standing,
    StreamEvent, Welcome,
};
use proptest::prelude::*;

use super::SIZE;
use super::life::{World, holder, start};
use crate::{Event, Linked, Next, Role, Session, ToProcess};

impl World {
    /// The same with a guest, viewer 2, who has been given the keyboard.
    fn lent() -> Self {
        let mut world = Self::new();
        world.tell(Event::Shared(1, Some("key".into())));
        world.watch(2, "key");
        world.tell(Event::Passed(1, Some(2)));
        world.tell(Event::Wanted(2, 0));
        world.tell(Event::Passed(2, Some(2)));
        assert_eq!(world.session.typist(), None, "it takes both to agree");
        world.tell(Event::Wanted(2, 0));
        world.tell(Event::Typed(1, 0, b"ann"));
        world.tell(Event::Passed(1, Some(2)));
        assert_eq!(world.session.typist(), Some("bo"));
        world
    }
}

#[test]
fn each_turn_is_delivered_whole_and_keys_out_of_turn_are_counted() {
    let mut world = World::lent();
    world.tell(Event::Typed(1, 3, b"late"));
    world.tell(Event::Typed(2, 0, b"bo"));
    world.tell(Event::Wanted(1, 7));
    world.tell(Event::Typed(2, 0, b"bo again"));
    world.tell(Event::Typed(1, 0, b"annlateback"));
    let input = |text: &str| ToProcess::Input(text.into());
    assert_eq!(
        Vec::from_iter(std::iter::from_fn(|| world.session.next_for_process())),
        [
            input("ann"),
            ToProcess::Turn(Some(2), 3),
            input("bo"),
            ToProcess::Turn(None, 2),
            input("back")
        ]
    );
    for (viewer, bytes) in [(1, 4), (2, 6)] {
        let dropped = FromGateway::Dropped { stream: 1, bytes };
        assert!(world.drain(viewer).0.contains(&dropped));
    }
}

#[test]
fn the_keyboard_goes_back_when_either_leaves_or_the_owner_cannot_watch() {
    let at_once = [
        Event::Passed(2, None),
        Event::Detached(2, true),
        Event::Detached(1, true),
        Event::Shared(1, None),
        Event::Locked(Some(Instant::now())),
    ];
    for event in at_once {
        let mut world = World::lent();
        world.tell(event);
        assert_eq!(world.session.typist(), None);
    }
    for gone in [1, 2] {
        let mut world = World::lent();
        world.tell(Event::Left(gone));
        assert_eq!(world.session.typist(), Some("bo"));
        world.now = world.session.deadline().unwrap();
        world.tell(Event::Tick);
        assert_eq!(world.session.typist(), None);
    }
}

#[test]
fn a_guests_reload_returns_the_keyboard_but_their_second_tab_does_not() {
    let mut world = World::lent();
    world.watch(3, "key");
    world.tell(Event::Left(2));
    assert_eq!(world.session.typist(), Some("bo"));
    world.watch(4, "wrong");
    assert_eq!(world.session.typist(), Some("bo"));
    world.watch(5, "key");
    assert_eq!(world.session.typist(), None);
}

#[test]
fn a_guest_keeps_the_keyboard_through_the_owners_reload() {
    let mut world = World::lent();
    world.tell(Event::Left(1));
    world.own(3, "reloaded", true);
    world.wait(1);
    assert_eq!(world.session.typist(), Some("bo"));
    world.tell(Event::Wanted(3, 0));
    world.tell(Event::Typed(3, 0, b"new"));
    let last = std::iter::from_fn(|| world.session.next_for_process()).last();
    assert_eq!(last, Some(ToProcess::Input(b"new".into())));
}

#[test]
fn the_next_gateway_gives_a_lent_keyboard_to_its_owner() {
    let mut world = World::lent();
    world.tell(Event::Kept("/keeper".into()));
    let mut typed = (0, 0);
    while let Some(news) = world.session.next_for_process() {
        match news {
            ToProcess::Typist(typist, offset) => typed = (typist, offset),
            ToProcess::Input(bytes) => world.tell(Event::Took(typed.0, bytes.len() as u64)),
            _ => {}
        }
    }
    assert_ne!(typed.0, holder("first").typist());

    let ((request, limits), keeper) = (start(None), Some("/keeper".into()));
    let remembered = SessionInfo {
        keeper,
        ..SessionInfo::default()
    };
    world.session = Session::adopted(request, limits, remembered, world.now);
    world.tell(Event::Linked(Linked {
        end: 0,
        typed: (typed.0, 500),
        age: Duration::ZERO,
        grace: Duration::ZERO,
        size: SIZE,
    }));
    world.own(1, "other tab", false);
    world.own(2, "first", false);
    assert!(!world.session.has(1) && world.session.has(2));
    world.tell(Event::Typed(2, 7, b"on"));
    let sent = Vec::from_iter(std::iter::from_fn(|| world.session.next_for_process()));
    assert_eq!(sent[0], ToProcess::Typist(holder("first").typist(), 7));
    assert_eq!(sent.last(), Some(&ToProcess::Input(b"on".into())));
}

/// A real client, and its socket.
struct Person {
    client: Client,
    viewer: u64,
    up: VecDeque<Message>,
    down: VecDeque<Message>,
    keyboard: wire::Keyboard,
    /// Its keys count up, so none is like another.
    typed: u8,
    delivered: Vec<u8>,
    dropped: u64,
}

#[derive(Debug, Clone, Copy)]
enum Action {
    Type,
    /// Whatever the shortcut does for them now.
    Swap,
    Up,
    Down,
    Read,
    Reconnect,
}

/// The owner and a guest.
struct Pair {
    world: World,
    people: [Person; 2],
    /// Whose turn the process was last told of.
    turn: usize,
}

impl Pair {
    fn new() -> Self {
        let mut world = World::new();
        world.tell(Event::Shared(1, Some("key".into())));
        let people = [10, 1_000].map(|viewer| Person {
            client: Client::new("", "", ""),
            viewer,
            up: VecDeque::new(),
            down: VecDeque::new(),
            keyboard: wire::Keyboard::default(),
            typed: 0,
            delivered: Vec::new(),
            dropped: 0,
        });
        let turn = 0;
        let mut pair = Self {
            world,
            people,
            turn,
        };
        pair.people[0].client.resume("id", SIZE);
        pair.people[1].client.watch("key");
        for who in [0, 1] {
            pair.act(who, Action::Reconnect);
        }
        pair.settle();
        pair
    }

    fn act(&mut self, who: usize, action: Action) {
        let (world, person) = (&mut self.world, &mut self.people[who]);
        let (viewer, client) = (person.viewer, &mut person.client);
        match (action, person.keyboard.you) {
            (Action::Type, _) => person.typed += u8::from(client.input(1, &[person.typed])),
            (Action::Swap, Standing::MayAsk) => client.want_keyboard(1, None),
            (Action::Swap, _) => {
                client.pass_keyboard(1, person.keyboard.asking.first().map(|it| it.guest));
            }
            (Action::Up, _) => {
                for message in person.up.drain(..person.up.len().min(2)) {
                    arrive(world, who, viewer, message);
                }
            }
            (Action::Down, _) => {
                (person.down.drain(..person.down.len().min(2)))
                    .for_each(|it| client.received(it, 0));
            }
            (Action::Read, _) => match world.session.next_for_process() {
                Some(ToProcess::Turn(guest, _)) => self.turn = usize::from(guest.is_some()),
                Some(ToProcess::Input(keys)) => self.people[self.turn].delivered.extend(keys),
                _ => {}
            },
            (Action::Reconnect, _) => {
                world.tell(Event::Left(viewer));
                (person.viewer, person.up, person.down) =
                    (viewer + 1, [].into(), [welcome()].into());
                client.connected(0);
            }
        }
        self.world.now += Duration::from_millis(2);
        for person in &mut self.people {
            while let Some(event) = person.client.next_event() {
                match event {
                    wire::Event::Stream(_, StreamEvent::Keyboard(it)) => person.keyboard = it,
                    wire::Event::Stream(_, StreamEvent::Dropped(count)) => person.dropped += count,
                    _ => {}
                }
            }
            (person.up).extend(std::iter::from_fn(|| person.client.next_message()));
            let World { session, now, .. } = &mut self.world;
            while let Next::Send(message) = session.next_for_viewer(person.viewer, false, *now) {
                person.down.push_back(message);
            }
        }
    }

    fn settle(&mut self) {
        for who in [0, 1].repeat(300) {
            for action in [Action::Up, Action::Read, Action::Down] {
                self.act(who, action);
            }
        }
    }
}

fn welcome() -> Message {
    Message::from(FromGateway::Welcome(Welcome {
        user: None,
        epoch: String::new(),
        heartbeat_ms: 1000,
        scrollback: 0,
        input_window: 1000,
        max_frame: 1000,
        grace_seconds: 0,
        locked_seconds: None,
        extras: Vec::new(),
    }))
}

/// Does what a gateway does with a client's message.
fn arrive(world: &mut World, who: usize, viewer: u64, message: Message) {
    let frame = match message {
        Message::Text(text) => serde_json::from_str(&text).unwrap(),
        Message::Binary(bytes) => {
            let data = Data::parse(&bytes).unwrap();
            return world.tell(Event::Typed(viewer, data.offset, data.payload));
        }
    };
    match frame {
        FromClient::Resume { .. } => world.own(viewer, "first", false),
        FromClient::Watch { key, .. } => {
            let (holder, key, name) = (holder(&who.to_string()), Some(key), "bo".into());
            world.tell(Event::Attached(
                viewer,
                Role::Guest { holder, key, name },
                None,
            ));
        }
        FromClient::WantKeyboard { offset, .. } => world.tell(Event::Wanted(viewer, offset)),
        FromClient::PassKeyboard { to, .. } => world.tell(Event::Passed(viewer, to)),
        _ => {}
    }
}

fn actions(cuts: u32) -> impl Strategy<Value = Vec<(usize, Action)>> {
    use Action::{Down, Read, Reconnect, Swap, Type, Up};
    let weights = [
        (8, Type),
        (4, Swap),
        (12, Up),
        (12, Down),
        (6, Read),
        (cuts, Reconnect),
    ];
    let all = weights.map(|(count, it)| vec![it; count as usize]).concat();
    prop::collection::vec((0..2_usize, prop::sample::select(all)), 0..600)
}

fn play(actions: Vec<(usize, Action)>) -> [Person; 2] {
    let mut pair = Pair::new();
    actions.into_iter().for_each(|(who, it)| pair.act(who, it));
    pair.settle();
    for person in &pair.people {
        let is_each_once = person.delivered.is_sorted_by(|a, b| a < b);
        assert!(is_each_once && person.delivered.iter().all(|key| *key < person.typed));
        assert_eq!(person.client.pending_input(1), 0);
    }
    pair.people
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn each_key_is_delivered_in_its_typists_turn_or_said_to_be_dropped(actions in actions(0)) {
        for person in play(actions) {
            prop_assert_eq!(person.delivered.len() as u64 + person.dropped, u64::from(person.typed));
        }
    }

    #[test]
    fn no_key_is_doubled_or_stuck_when_sockets_break(actions in actions(1)) {
        play(actions);
    }
}
