//! Who may do what, and when a session ends.

use std::time::{Duration, Instant};

use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::{End, Program};
use porthole_protocol::session::{FromGateway, Message, Work};
use porthole_protocol::target::Target;

use super::SIZE;
use crate::{By, Effects, Event, Holder, Limits, Next, Request, Role, Session, ToProcess};

const MINUTE: Duration = Duration::from_secs(60);

pub struct World {
    pub session: Session,
    start: Instant,
    pub now: Instant,
}

pub fn holder(client: &str) -> Holder {
    Holder {
        client: client.into(),
        stream: 1,
    }
}

pub fn start(max_age: Option<Duration>) -> (Request, Limits) {
    let request = Request {
        id: "id".into(),
        mark: "mark".into(),
        opener: holder("first"),
        owner: None,
        target: Target::default(),
        program: Program::default(),
        size: SIZE,
    };
    let limits = Limits {
        buffer: 4096,
        max_guests: 1,
        grace: 60 * MINUTE,
        idle: 240 * MINUTE,
        lock_grace: 60 * MINUTE,
        max_age,
    };
    (request, limits)
}

impl World {
    /// A running session, whose owner is viewer 1.
    pub fn new() -> Self {
        Self::lasting(None)
    }

    fn lasting(max_age: Option<Duration>) -> Self {
        let (request, limits) = start(max_age);
        let now = Instant::now();
        let mut world = Self {
            session: Session::new(request, limits, now),
            start: now,
            now,
        };
        world.own(1, "first", false);
        world.tell(Event::Started);
        world
    }

    pub fn tell(&mut self, event: Event) {
        assert_eq!(self.session.update(event, self.now).violation, None);
    }

    pub fn own(&mut self, viewer: u64, client: &str, take: bool) {
        let role = Role::Owner {
            holder: holder(client),
            take,
            size: SIZE,
        };
        self.tell(Event::Attached(viewer, role, None));
    }

    pub fn watch(&mut self, viewer: u64, key: &str) {
        let role = Role::Guest {
            holder: holder(&format!("guest {viewer}")),
            key: Some(key.into()),
            name: "bo".into(),
        };
        self.tell(Event::Attached(viewer, role, None));
    }

    pub fn wait(&mut self, minutes: u32) {
        self.now += minutes * MINUTE;
        self.tell(Event::Tick);
    }

    /// Lets the next check come, and find `work`.
    fn find(&mut self, work: Work) {
        self.now = self.session.next_check().unwrap();
        self.tell(Event::Checked(work, self.now));
    }

    /// Lets it find the shell idle: after how many minutes in all, and why that ended the session.
    fn expire(&mut self) -> (u64, String) {
        self.find(Work::Idle);
        assert!(!self.session.must_hang_up());
        let Some(End::Failed(reason)) = self.session.end() else {
            panic!("it did not end");
        };
        ((self.now - self.start).as_secs() / 60, reason.message())
    }

    /// The control frames that `viewer` is sent, and what follows them.
    pub fn drain(&mut self, viewer: u64) -> (Vec<FromGateway>, Next) {
        let mut frames = Vec::new();
        loop {
            self.tell(Event::Parsed(viewer, u32::MAX));
            match self.session.next_for_viewer(viewer, false, self.now) {
                Next::Send(Message::Text(text)) => {
                    frames.push(serde_json::from_str(&text).unwrap())
                }
                Next::Send(Message::Binary(_)) => {}
                last => return (frames, last),
            }
        }
    }

    fn refusal(&mut self, viewer: u64) -> Option<Refusal> {
        match self.drain(viewer).1 {
            Next::Refuse(Failure::Gateway { code, .. }) => Some(code),
            _ => None,
        }
    }
}

#[test]
fn the_grace_period_runs_from_the_last_detachment_or_the_last_output() {
    let mut world = World::new();
    world.wait(10);
    world.tell(Event::Left(1));
    world.wait(4);
    world.own(2, "first", false);
    world.wait(10);
    world.tell(Event::Left(2));
    world.wait(4);
    world.tell(Event::Printed(b"busy"));
    assert_eq!(
        world.expire(),
        (88, "the session was detached for 1h".into())
    );
}

#[test]
fn the_idle_limit_runs_from_the_last_activity() {
    let mut world = World::new();
    world.wait(200);
    world.tell(Event::Printed(b"busy"));
    assert_eq!(
        world.expire(),
        (440, "the session had no input or output for 4h".into())
    );
}

#[test]
fn a_lock_has_its_own_limit_and_a_new_token_starts_the_grace_period_afresh() {
    for renewed in [false, true] {
        let mut world = World::new();
        world.wait(15);
        world.tell(Event::Locked(Some(world.now)));
        world.tell(Event::Left(1));
        world.wait(45);
        let expected = if renewed {
            world.tell(Event::Locked(None));
            (120, "the session was detached for 1h".into())
        } else {
            (75, "the session had no valid token for 1h".into())
        };
        assert_eq!(world.expire(), expected);
    }
}

#[test]
fn only_the_stream_that_holds_a_session_types() {
    let mut world = World::new();
    world.own(2, "second", false);
    assert!(matches!(
        world.drain(2).1,
        Next::Last(FromGateway::TakenOver { .. })
    ));
    world.tell(Event::Typed(2, 0, b"no"));
    assert_eq!(world.session.next_for_process(), None);

    world.own(3, "second", true);
    assert!(matches!(
        world.drain(1).1,
        Next::Last(FromGateway::TakenOver { .. })
    ));
    world.tell(Event::Typed(1, 0, b"no"));
    let effects = world.session.update(Event::Typed(3, 0, b"yes"), world.now);
    assert_eq!(
        effects,
        Effects {
            wake_process: true,
            ..Effects::default()
        }
    );
    assert_eq!(
        world.session.next_for_process(),
        Some(ToProcess::Input(b"yes".into()))
    );
    let effects = world.session.update(Event::Typed(3, 9, b"hole"), world.now);
    assert!(effects.violation.is_some());
}

#[test]
fn a_guest_needs_the_key_and_room_and_can_change_nothing() {
    let mut world = World::new();
    world.tell(Event::Shared(1, Some("key".into())));
    world.tell(Event::Shared(1, Some("second".into())));
    world.watch(2, "second");
    world.watch(3, "key");
    world.watch(4, "key");
    assert_eq!(
        [2, 4].map(|it| world.refusal(it)),
        [Some(Refusal::NotShared), Some(Refusal::Limit)]
    );
    let FromGateway::Attached { session, .. } = &world.drain(3).0[0] else {
        panic!("the guest was not welcomed");
    };
    assert_eq!((&session.id, &session.share), (&None, &None));

    world.tell(Event::Typed(3, 0, b"no"));
    world.tell(Event::Shared(3, None));
    assert_eq!(world.session.next_for_process(), None);
    assert_eq!(world.refusal(3), None);
    world.tell(Event::Shared(1, None));
    assert_eq!(world.refusal(3), Some(Refusal::NotShared));
}

#[test]
fn no_timer_ends_a_shell_that_is_busy_or_may_be() {
    let causes: [fn(&mut World); 4] = [
        |_| {},
        |world| world.tell(Event::Left(1)),
        |world| world.tell(Event::Locked(Some(world.now))),
        |world| {
            world.tell(Event::Draining);
            world.tell(Event::Left(1));
        },
    ];
    for cause in causes {
        let mut world = World::new();
        cause(&mut world);
        for work in [Work::Unknown, Work::Running("migrate".into())]
            .iter()
            .cycle()
            .take(500)
        {
            world.find(work.clone());
            world.wait(0);
            world.tell(Event::Crowded(crate::stopping()));
        }
        assert!(world.now - world.start > 24 * 60 * MINUTE);
        assert_eq!(world.session.end(), None);
        world.expire();
    }
}

#[test]
fn a_key_during_the_check_saves_the_shell() {
    let mut world = World::new();
    let began = world.session.next_check().unwrap();
    world.now = began + MINUTE;
    world.tell(Event::Typed(1, 0, b"migrate\r"));
    world.tell(Event::Checked(Work::Idle, began));
    assert_eq!(
        (world.session.end(), world.session.info(world.now).work),
        (None, Work::Unknown)
    );
}

#[test]
fn a_shell_detached_on_purpose_is_kept_for_a_day_whatever_becomes_of_its_token() {
    let mut world = World::new();
    world.tell(Event::Detached(1, true));
    world.tell(Event::Left(1));
    world.wait(5);
    world.tell(Event::Locked(Some(world.now)));
    assert_eq!(
        world.expire(),
        (24 * 60, "the session was detached for 1day".into())
    );
}

#[test]
fn the_operators_limit_is_told_from_the_start_and_ends_a_busy_shell() {
    let mut world = World::lasting(Some(30 * MINUTE));
    assert_eq!(world.session.info(world.now).ends_seconds, Some(1800));
    world.tell(Event::Checked(Work::Running("migrate".into()), world.now));
    world.wait(29);
    assert_eq!(world.session.end(), None);
    world.wait(1);
    assert!(world.session.end().is_some() && world.session.must_hang_up());
}

#[test]
fn a_shell_that_is_cut_off_stays_listed_until_its_owner_has_ended_it() {
    let (mut world, why) = (World::new(), Failure::gateway(Refusal::CutOff, "it runs"));
    world.tell(Event::Ended(End::Failed(why.clone())));
    world.tell(Event::CutOff(why.clone()));
    world.drain(1);
    world.tell(Event::Detached(1, false));
    world.tell(Event::Left(1));
    world.find(Work::Unknown);
    assert!(world.session.is_listed() && world.session.closed().is_some());
    world.tell(Event::Stopped(why, By::Owner));
    assert!(world.session.must_hang_up() && world.session.closed().is_none());
    world.tell(Event::Closed(None));
    assert!(!world.session.is_listed() && world.session.is_released());
}

#[test]
fn a_screen_is_kept_for_a_day_unless_its_owner_has_seen_the_end_and_is_done() {
    for (seen, keep) in [(false, false), (true, true), (true, false)] {
        let mut world = World::new();
        world.tell(Event::Ended(End::Exited(3)));
        world.tell(Event::Closed(None));
        if seen {
            assert!(matches!(
                world.drain(1).0[..],
                [.., FromGateway::Ended { .. }, FromGateway::Closed { .. }]
            ));
        }
        world.tell(Event::Detached(1, keep));
        world.tell(Event::Left(1));
        world.wait(24 * 60 - 1);
        assert_eq!(
            (world.session.is_listed(), world.session.is_released()),
            (!seen, seen && !keep)
        );
        world.wait(1);
        assert!(world.session.is_released() && !world.session.is_listed());
        assert_eq!(
            (world.session.end(), world.session.deadline()),
            (Some(&End::Exited(3)), None)
        );
    }
}

#[test]
fn a_name_is_one_short_line() {
    let mut world = World::new();
    for (given, kept) in [
        (" db\nfix ", Some("db fix".to_owned())),
        (&"é".repeat(99), Some("é".repeat(64))),
        (" ", None),
    ] {
        world.tell(Event::Named(1, Some(given.into())));
        assert_eq!(world.session.info(world.now).name, kept);
    }
}

#[test]
fn only_the_first_output_after_a_job_was_found_has_the_next_check_planned_anew() {
    let mut world = World::new();
    world.find(Work::Running("migrate".into()));
    let mut wakes = || {
        world.now += MINUTE;
        let printed = Event::Printed(b"$ ");
        world.session.update(printed, world.now).wake_supervisor
    };
    assert_eq!([wakes(), wakes()], [true, false]);
}

#[test]
fn an_overseer_needs_no_key_or_room_and_is_always_seen() {
    let mut world = World::new();
    let (holder, key, name) = (holder("cy"), None, "cy".into());
    world.tell(Event::Attached(2, Role::Guest { holder, key, name }, None));
    world.tell(Event::Wanted(2, 0));
    assert!(!world.session.may_yet_type(2));
    world.tell(Event::Shared(1, Some("key".into())));
    world.watch(3, "key");
    assert_eq!(world.refusal(3), None);
    world.tell(Event::Shared(1, None));
    assert_eq!(world.refusal(2), None);
    assert!(world.drain(1).0.contains(&FromGateway::Viewers {
        stream: 1,
        owner: true,
        guests: vec!["cy".into()],
        overseers: vec!["cy".into()],
    }));
}
