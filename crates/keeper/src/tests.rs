use crate::wire::{self, FromKeeper, Hello, Order, Refusal, Rules, ToKeeper, Typed};
use crate::{Action, Keeper};

const KEY: [u8; 32] = [7; 32];
const HOUR: u64 = 3_600_000;

fn hello(generation: u64, from: u64) -> Hello {
    Hello {
        key: KEY,
        generation,
        from,
        patience: 15_000,
    }
}

/// A keeper that holds 64 bytes, with a link that has had its welcome.
fn linked(max_age: u64) -> Keeper<'static> {
    let mut keeper = Keeper::new(vec![0; 64].leak(), KEY, (80, 24), 0);
    keeper.join(&hello(0, 0), 0).unwrap();
    let grace = HOUR;
    keeper.receive(ToKeeper::Rules(Rules { grace, max_age }), 0);
    frames(&mut keeper, 0);
    keeper
}

fn frames(keeper: &mut Keeper, now: u64) -> Vec<FromKeeper<'static>> {
    let next = || {
        let mut bytes = Vec::<u8>::new();
        keeper.next_frame(&mut |it| bytes.extend(it), now);
        FromKeeper::parse(bytes.leak())
    };
    std::iter::from_fn(next).collect()
}

/// The time and the action that come next if nothing happens.
fn left_alone(keeper: &mut Keeper, now: u64) -> (u64, Action) {
    match keeper.next_action(now) {
        Some(action) => (now, action),
        None => left_alone(keeper, keeper.deadline(now).unwrap()),
    }
}

#[test]
fn only_the_owner_links_and_a_gateway_that_was_replaced_stays_out() {
    let mut keeper = linked(0);
    let key = [8; 32];
    assert_eq!(
        keeper.join(&Hello { key, ..hello(0, 0) }, 1),
        Err(Refusal::NotOwner)
    );
    assert_eq!(keeper.join(&hello(1, 0), 1), Ok(()));
    assert_eq!(keeper.join(&hello(0, 0), 1), Ok(()));
    assert_eq!(keeper.join(&hello(1, 0), 1), Err(Refusal::Replaced));
}

#[test]
fn a_moving_link_slows_the_shell_and_a_stopped_one_does_not() {
    let mut keeper = linked(0);
    keeper.printed(&vec![b'x'; keeper.room(0)], 0);
    assert_eq!(keeper.room(1_999), 0);
    assert_eq!(keeper.room(keeper.deadline(1).unwrap()), usize::MAX);
    assert_eq!(left_alone(&mut keeper, 0), (15_000, Action::Unlink));
}

#[test]
fn a_gap_is_stated_with_the_modes_that_it_hides_and_the_screen_is_drawn_again() {
    let mut keeper = linked(0);
    keeper.unlink(0);
    let hidden = b"\x1b[?1049h\x1b[?1;2004h\x1b=\x1b[?2004l\x1b[25l";
    keeper.printed(hidden, 0);
    keeper.printed(&[b'x'; 64], 0);
    keeper.join(&hello(1, 3), 0).unwrap();
    let gap = FromKeeper::Gap(hidden.len() as u64, b"\x1b[?2004l\x1b[?1h\x1b[?1049h\x1b=");
    assert_eq!(frames(&mut keeper, 0)[1], gap);
    assert_eq!(left_alone(&mut keeper, 0), (0, Action::Resize((81, 24))));
    assert_eq!(left_alone(&mut keeper, 0), (100, Action::Resize((80, 24))));
}

#[test]
fn alone_it_hangs_up_only_an_idle_shell_and_then_leaves() {
    let mut keeper = linked(0);
    keeper.unlink(10);
    assert_eq!(
        left_alone(&mut keeper, 10),
        (HOUR + 10, Action::Run(Order::EndIfIdle))
    );
    keeper.answered(b"busy", HOUR + 10);
    keeper.printed(b"$ ", 2 * HOUR);
    assert_eq!(
        left_alone(&mut keeper, 2 * HOUR),
        (3 * HOUR, Action::Run(Order::EndIfIdle))
    );
    keeper.exited(129, 3 * HOUR);
    assert_eq!(keeper.next_action(3 * HOUR), None);
    keeper.answered(b"gone", 3 * HOUR);
    assert_eq!(keeper.next_action(3 * HOUR), Some(Action::Leave));
}

#[test]
fn alone_it_keeps_the_operators_limit() {
    let mut keeper = linked(5_000);
    assert_eq!(keeper.next_action(6_000), None);
    keeper.unlink(6_000);
    assert_eq!(keeper.next_action(6_000), Some(Action::Run(Order::End)));
}

#[test]
fn an_exit_code_waits_a_day_for_a_gateway() {
    let mut keeper = linked(0);
    keeper.unlink(0);
    keeper.printed(b"bye", 0);
    keeper.exited(3, 0);
    assert_eq!(keeper.deadline(0), Some(24 * HOUR));
    keeper.join(&hello(0, 0), HOUR).unwrap();
    let last = [
        FromKeeper::Output(Typed::default(), b"bye"),
        FromKeeper::Exit(3),
    ];
    assert_eq!(frames(&mut keeper, HOUR)[1..], last);
    assert_eq!(keeper.next_action(HOUR), None);
    keeper.receive(ToKeeper::Done, HOUR);
    assert_eq!(keeper.next_action(HOUR), Some(Action::Leave));
}

/// Keepers outlive gateways, so these bytes must keep their meaning.
#[test]
fn version_1_keeps_its_bytes_and_has_room_to_grow() {
    let mut bytes = Vec::<u8>::new();
    ToKeeper::Order(5, Order::End).write(&mut |it| bytes.extend(it));
    assert_eq!(
        bytes,
        b"\x08\x02\0\0\0\0\0\0\0\0\0\0\0\x05\0\0\0\0\0\0\0\x02"
    );
    let longer = b"\x07\x02\0\0\0\x01\0\0\0\0\0\0\0\x03\0\0\0\0\0\0\0\x09!";
    assert_eq!(wire::length(longer), Some(longer.len()));
    assert_eq!(FromKeeper::parse(longer), Some(FromKeeper::Exit(3)));
    assert_eq!(
        FromKeeper::parse(b"\x07\0\0\0\0\0"),
        Some(FromKeeper::Exit(0))
    );
    assert_eq!(FromKeeper::parse(b"\x63\0\0\0\0\0"), None);
}
