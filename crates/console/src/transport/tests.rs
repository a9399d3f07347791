use porthole_protocol::channel::Size;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::{End, Program};
use porthole_protocol::session::{
    Client, FromGateway, Message, SessionInfo, StreamEvent, StreamId, Welcome,
};
use porthole_protocol::target::Target;

use super::{Output, SessionConnection};

const SIZE: Size = Size { cols: 80, rows: 24 };

/// A connection, and a gateway that says what a test tells it to.
struct Wire {
    connection: SessionConnection<&'static str>,
    now: u64,
}

impl Wire {
    fn new() -> Self {
        Self {
            connection: SessionConnection::new(Client::new("a", "secret", "tab")),
            now: 1_000_000,
        }
    }

    /// One with a live terminal called "old".
    fn live() -> (Self, StreamId) {
        let mut wire = Self::new();
        let stream = wire.open("old");
        wire.attach(stream);
        wire.outputs();
        (wire, stream)
    }

    fn open(&mut self, name: &'static str) -> StreamId {
        let open = |client: &mut Client| client.open(Target::default(), Program::default(), SIZE);
        self.connection.add(self.now, name, false, open)
    }

    fn hear(&mut self, frame: FromGateway) {
        let (message, now) = (
            Message::Text(serde_json::to_string(&frame).unwrap()),
            self.now,
        );
        (self.connection).with_client(now, |client| client.received(message, now));
    }

    /// Opens the socket, and gives `stream` its session.
    fn attach(&mut self, stream: StreamId) {
        self.connection.dial(self.now);
        self.connection.opened(self.now);
        self.hear(FromGateway::Welcome(Welcome {
            user: None,
            epoch: "1".into(),
            heartbeat_ms: 600_000,
            scrollback: 100,
            input_window: 1000,
            max_frame: 1000,
            grace_seconds: 300,
            locked_seconds: None,
            extras: Vec::new(),
        }));
        let session = Box::new(SessionInfo {
            id: Some("session".into()),
            target: Target::default(),
            program: Program::default(),
            owner: None,
            share: None,
            age_seconds: 0,
            ..SessionInfo::default()
        });
        self.hear(FromGateway::Attached { stream, session });
        self.hear(FromGateway::Ack { stream, offset: 0 });
    }

    fn wait(&mut self, milliseconds: u64) {
        self.now += milliseconds;
        self.connection.tick(self.now, None);
    }

    fn outputs(&mut self) -> Vec<Output<&'static str>> {
        std::iter::from_fn(|| self.connection.next_output()).collect()
    }

    /// The terminals that have failed.
    fn failed(&mut self) -> Vec<&'static str> {
        let failed = |output| match output {
            Output::Stream(name, StreamEvent::Ended(End::Failed(_))) => Some(name),
            _ => None,
        };
        self.outputs().into_iter().filter_map(failed).collect()
    }
}

fn sends_input(outputs: &[Output<&str>]) -> bool {
    (outputs.iter()).any(|it| matches!(it, Output::Send(Message::Binary(_))))
}

#[test]
fn it_dials_only_with_something_to_do() {
    let mut wire = Wire::new();
    wire.wait(60_000);
    assert!(wire.outputs().is_empty());
    wire.open("new");
    assert!(matches!(wire.outputs()[..], [Output::Dial]));
}

#[test]
fn a_lost_socket_fails_only_the_terminals_that_it_never_served() {
    let (mut wire, _) = Wire::live();
    wire.connection.closed(wire.now, None);
    wire.open("new");
    wire.wait(10_001);
    assert_eq!(wire.failed(), ["new"]);
}

#[test]
fn a_retry_waits_for_plain_http_but_not_for_ever() {
    let (mut wire, _) = Wire::live();
    wire.connection.closed(wire.now, None);
    assert!(matches!(wire.outputs()[..], [.., Output::RetryIn(_)]));
    wire.connection.retry(wire.now + 100);
    assert!(matches!(
        wire.outputs()[..],
        [Output::RetryIn(_), Output::CheckHealth]
    ));
    wire.connection.retry(wire.now + 20_001);
    assert!(matches!(
        wire.outputs()[..],
        [Output::RetryIn(_), Output::Dial]
    ));
}

#[test]
fn a_refusal_is_not_retried_quickly_unless_the_gateway_is_stopping() {
    for (code, least) in [(Refusal::Limit, 5000), (Refusal::ShuttingDown, 50)] {
        let (mut wire, _) = Wire::live();
        wire.hear(FromGateway::Refused(Failure::gateway(code, "")));
        assert!(matches!(&wire.outputs()[..], [.., Output::RetryIn(it)] if *it.start() == least));
    }
}

#[test]
fn keys_from_a_long_outage_wait_for_consent() {
    for (outage, held) in [(2000, false), (3000, true)] {
        let (mut wire, stream) = Wire::live();
        wire.connection.closed(wire.now, None);
        wire.connection.input(wire.now, stream, b"reboot\r");
        wire.wait(outage);
        wire.attach(stream);
        let outputs = wire.outputs();
        assert_eq!(sends_input(&outputs), !held);
        assert_eq!(
            outputs
                .iter()
                .any(|it| matches!(it, Output::InputHeld("old", 7))),
            held
        );
        wire.connection.send_held_input(wire.now, stream);
        assert_eq!(sends_input(&wire.outputs()), held);
    }
}

#[test]
fn a_terminal_waits_out_a_lock_of_any_length_since_its_job_runs_on() {
    let (mut wire, _) = Wire::live();
    wire.hear(FromGateway::Locked { seconds: 5 });
    wire.wait(60_000);
    assert!(wire.failed().is_empty());
}

#[test]
fn a_sign_out_that_cannot_reach_the_gateway_says_so_in_the_end() {
    let (mut wire, _) = Wire::live();
    wire.connection.closed(wire.now, None);
    wire.connection.sign_out(wire.now);
    wire.wait(39_000);
    assert!(wire.connection.is_signing_out());
    wire.wait(1000);
    assert!(!wire.connection.is_signing_out());
    assert!(
        wire.outputs()
            .iter()
            .any(|it| matches!(it, Output::Notice(_)))
    );
}
