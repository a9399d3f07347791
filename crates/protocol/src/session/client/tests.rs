//! The client against scripted frames. The gateway's tests run it against the
//! gateway's own state machine.

use super::*;
use crate::failure::Failure;
use crate::launch::End;
use crate::session::{Data, Deflater, FromGateway, Kind, SessionInfo};

const SIZE: Size = Size { cols: 80, rows: 24 };

fn welcome(client: &mut Client, epoch: &str, now: u64) {
    client.connected(now);
    let welcome = Welcome {
        user: None,
        epoch: epoch.into(),
        heartbeat_ms: 3000,
        scrollback: 5000,
        input_window: 65536,
        max_frame: 65536,
        grace_seconds: 300,
        locked_seconds: None,
        extras: Vec::new(),
    };
    client.received(FromGateway::Welcome(welcome).into(), now);
}

/// A client that was welcomed at time 0, with stream 1 attached.
fn attached() -> Client {
    let mut client = Client::new("c", "the secret", "i");
    welcome(&mut client, "e", 0);
    let stream = client.open(Target::default(), Program::default(), SIZE);
    sent(&mut client);
    attach(&mut client, stream);
    events(&mut client);
    client
}

fn attach(client: &mut Client, stream: StreamId) {
    let session = Box::new(SessionInfo {
        id: Some("s".into()),
        target: Target::default(),
        program: Program::default(),
        owner: None,
        share: None,
        age_seconds: 0,
        ..SessionInfo::default()
    });
    client.received(FromGateway::Attached { stream, session }.into(), 0);
}

/// The control frames that it sends, but for the hello.
fn sent(client: &mut Client) -> Vec<String> {
    let text = |message| match message {
        Message::Text(text) if !text.contains("hello") => Some(text),
        _ => None,
    };
    std::iter::from_fn(|| client.next_message())
        .filter_map(text)
        .collect()
}

fn events(client: &mut Client) -> Vec<Event> {
    std::iter::from_fn(|| client.next_event()).collect()
}

fn output(client: &mut Client, offset: u64, payload: &[u8]) {
    let data = Data {
        kind: Kind::Output,
        stream: 1,
        offset,
        payload,
    };
    client.received(Message::Binary(data.encode()), 0);
}

/// Ticks every 100 ms from `start` on a link that says nothing, until it is dead.
fn time_of_death(client: &mut Client, start: u64) -> Option<u64> {
    (start..start + 60_000).step_by(100).find(|now| {
        sent(client);
        client.tick(*now);
        events(client).contains(&Event::Dead)
    })
}

#[test]
fn a_dead_link_is_noticed_sooner_the_more_it_matters() {
    assert_eq!(time_of_death(&mut attached(), 100), Some(6600));
    let mut typing = attached();
    typing.input(1, b"l");
    assert_eq!(time_of_death(&mut typing, 100), Some(700));
    let mut probed = attached();
    probed.probe(0);
    assert_eq!(sent(&mut probed), [r#""ping""#]);
    assert_eq!(time_of_death(&mut probed, 100), Some(500));
    let mut unwelcomed = attached();
    unwelcomed.connected(0);
    assert_eq!(time_of_death(&mut unwelcomed, 100), Some(10_000));
}

#[test]
fn late_timers_do_not_kill_a_link_that_answers() {
    let mut client = attached();
    for now in (60_000..600_000).step_by(120_000) {
        client.tick(now);
        assert_eq!(sent(&mut client), [r#""ping""#]);
        // The page was frozen, and its timer runs before its messages do.
        client.tick(now + 60_000);
        client.received(FromGateway::Heartbeat.into(), now + 60_000);
    }
    assert_eq!(events(&mut client), []);
}

#[test]
fn output_is_acknowledged_only_once_parsed_even_across_a_cut() {
    let mut client = attached();
    output(&mut client, 0, b"hello");
    assert_eq!(sent(&mut client), [""; 0]);
    welcome(&mut client, "e", 0);
    assert_eq!(
        sent(&mut client),
        [concat!(
            r#"{"resume":{"stream":1,"session":"s","size":{"cols":80,"rows":24},"#,
            r#""take":false,"from":{"offset":5,"unparsed":5,"brief":false}}}"#
        )]
    );
    attach(&mut client, 1);
    client.parsed(1, 5);
    assert_eq!(sent(&mut client), [r#"{"ack":{"stream":1,"bytes":5}}"#]);
}

#[test]
fn steady_output_is_acknowledged_once_a_tick_unless_more_waits_on_it() {
    let (mut client, mut deflater) = (attached(), Deflater::default());
    let mut steady = |client: &mut Client, offset, length| {
        let data = Data {
            kind: Kind::DeflatedOutput,
            stream: 1,
            offset,
            payload: &deflater.deflate(&vec![b'x'; length]),
        };
        client.received(Message::Binary(data.encode()), 0);
        client.parsed(1, length);
        sent(client)
    };
    let ack = |bytes| [format!(r#"{{"ack":{{"stream":1,"bytes":{bytes}}}}}"#)];
    assert_eq!(steady(&mut client, 0, 10), [""; 0]);
    assert_eq!(steady(&mut client, 10, 10), [""; 0]);
    client.tick(100);
    assert_eq!(sent(&mut client), ack(20));

    assert_eq!(steady(&mut client, 20, 10_000), [""; 0]);
    assert_eq!(steady(&mut client, 10_020, 10_000), ack(20_000));

    assert_eq!(steady(&mut client, 20_020, 10), [""; 0]);
    output(&mut client, 20_030, b"echo");
    client.parsed(1, 4);
    assert_eq!(sent(&mut client), ack(14));

    let flood = FromGateway::Snapshot {
        stream: 1,
        offset: 90_000,
        size: SIZE,
        length: 0,
        brief: true,
    };
    client.received(flood.into(), 0);
    assert_eq!(steady(&mut client, 90_000, 10), ack(10));
}

#[test]
fn unknown_frames_are_ignored_and_a_hole_is_never_shown() {
    let mut client = attached();
    client.received(Message::Text(r#"{"log-line":{}}"#.into()), 0);
    client.received(Message::Binary(vec![9; 20]), 0);
    assert_eq!(events(&mut client), []);
    output(&mut client, 1, b"ello");
    assert_eq!(events(&mut client), [Event::Dead]);
}

#[test]
fn a_command_is_not_sent_again_to_a_gateway_that_may_have_forgotten_it() {
    let mut client = Client::new("c", "the secret", "i");
    let program = Program {
        command: Some("migrate".into()),
        ..Program::default()
    };
    let command = client.open(Target::default(), program, SIZE);
    client.open(Target::default(), Program::default(), SIZE);
    for _ in 0..2 {
        welcome(&mut client, "first", 0);
        assert_eq!(sent(&mut client).len(), 2);
    }
    welcome(&mut client, "second", 0);
    let frames = sent(&mut client);
    assert!(
        frames.len() == 1 && !frames[0].contains("migrate"),
        "{frames:?}"
    );
    let lost = |event: &Event| {
        matches!(event, Event::Stream(stream, StreamEvent::Ended(End::Failed(Failure::Lost { .. })))
            if *stream == command)
    };
    assert!(events(&mut client).iter().any(lost));
}

#[test]
fn a_revocation_and_a_close_survive_a_cut() {
    let mut client = attached();
    client.revoke(1);
    sent(&mut client);
    welcome(&mut client, "e", 0);
    sent(&mut client);
    attach(&mut client, 1);
    assert_eq!(sent(&mut client), [r#"{"share":{"stream":1,"on":false}}"#]);
    client.close(1);
    sent(&mut client);
    welcome(&mut client, "e", 0);
    assert_eq!(
        sent(&mut client),
        [r#"{"close":{"stream":1,"session":null}}"#]
    );
}

#[test]
fn input_is_bounded_and_a_guest_has_none() {
    let mut client = attached();
    assert!(client.input(1, &vec![0; 32 << 20]));
    assert!(!client.input(1, b"x"));
    let guest = client.watch("key");
    assert!(!client.input(guest, b"x"));
}

#[test]
fn the_secret_is_not_printed() {
    let hello = FromClient::Hello(attached().hello);
    assert!(!format!("{hello:?}").contains("the secret"));
}

#[test]
fn a_stream_that_has_ended_does_not_come_back_to_life() {
    let mut client = attached();
    let (stream, end) = (1, End::Exited(1));
    client.received(FromGateway::Ended { stream, end }.into(), 0);
    welcome(&mut client, "e", 0);
    events(&mut client);
    attach(&mut client, stream);
    assert_eq!(events(&mut client), []);
}

#[test]
fn held_input_waits_until_it_is_let_go() {
    let mut client = attached();
    client.hold_input(1, true);
    assert!(client.input(1, b"reboot\r"));
    assert!(client.next_message().is_none());
    client.hold_input(1, false);
    let Some(Message::Binary(frame)) = client.next_message() else {
        panic!("nothing was sent");
    };
    assert_eq!(Data::parse(&frame).unwrap().payload, b"reboot\r");
}

#[test]
fn a_new_gateway_is_told_of_remembered_shells_before_a_sign_out() {
    let mut client = attached();
    client.disconnected();
    let request = client.inspect(None, vec![SessionInfo::default()]);
    client.sign_out();
    welcome(&mut client, "another", 1);
    assert!(matches!(&sent(&mut client)[..], [only] if only.contains("inspect")));
    let answer = crate::session::Inspected {
        request,
        sessions: Vec::new(),
        complete: true,
    };
    client.received(FromGateway::Inspected(answer).into(), 2);
    assert_eq!(sent(&mut client), ["\"sign-out\""]);
}
