//! The frames of the channel, session and operations protocols, and the paths in them.

use porthole_fuzz::{Fuzzer, run};
use porthole_protocol::channel::{Outcome, Size};
use porthole_protocol::launch::Program;
use porthole_protocol::operation::{Event, Request};
use porthole_protocol::session::{Client, Data, FromClient, FromGateway, Message};
use porthole_protocol::target::Target;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const WORDS: [&str; 8] = ["stream", "offset", "null", "{", "}", "[", "]", ","];

fn target() -> Value {
    json!({"cluster": "c", "namespace": "n", "pod": "p", "container": "app"})
}

fn size() -> Value {
    json!({"cols": 80, "rows": 24})
}

fn from_gateway() -> Vec<Value> {
    let session =
        json!({"id": "s", "target": target(), "program": Program::default(), "ageSeconds": 1});
    vec![
        json!({"welcome": {
            "epoch": "e", "heartbeatMs": 3000, "scrollback": 10, "inputWindow": 64, "maxFrame": 64,
            "graceSeconds": 300, "extras": [],
        }}),
        json!({"attached": {"stream": 1, "session": session}}),
        json!({"ack": {"stream": 1, "offset": 2}}),
        json!({"snapshot": {"stream": 1, "offset": 0, "size": size(), "length": 4}}),
        json!({"snapshot": {"stream": 1, "offset": 4, "size": size(), "length": 0}}),
        json!({"shared": {"stream": 1, "key": "k"}}),
        json!({"locked": {"seconds": 5}}),
        json!({"closed": {"stream": 1}}),
    ]
}

/// Checks that whatever is read as a `T` is written so that it reads the same.
fn round_trip<T: Serialize + DeserializeOwned>(samples: &[Value]) {
    for sample in samples {
        serde_json::from_value::<T>(sample.clone()).expect("the sample is a frame");
    }
    run(1500, |fuzzer| {
        let text = damaged(fuzzer, samples);
        if let Ok(frame) = serde_json::from_str::<T>(&text) {
            let written = serde_json::to_string(&frame).unwrap();
            let again: T = serde_json::from_str(&written).unwrap();
            assert_eq!(serde_json::to_string(&again).unwrap(), written);
        }
    });
}

fn damaged(fuzzer: &mut Fuzzer, samples: &[Value]) -> String {
    let text = fuzzer.json(samples, &WORDS).to_string();
    match fuzzer.rng.u8(..4) {
        0 => fuzzer.text(&[text], &WORDS),
        _ => text,
    }
}

#[test]
fn fuzz_session_frames_survive_a_round_trip() {
    round_trip::<FromGateway>(&from_gateway());
    round_trip::<FromClient>(&[
        json!({"hello": {"cluster": "c", "secret": "s", "client": "i", "extras": ["x"]}}),
        json!({"open": {"stream": 1, "target": target(), "program": Program::default(), "size": size()}}),
        json!({"watch": {"stream": 1, "key": "k", "from": {"offset": 1, "unparsed": 0}}}),
    ]);
}

#[test]
fn fuzz_operation_frames_survive_a_round_trip() {
    round_trip::<(u32, Request)>(&[
        json!([1, {"Start": [target(), {"Upload": {"path": "/f", "size": 1, "overwrite": true}}]}]),
        json!([2, {"Start": [target(), {"Run": {"pods": ["p"], "command": "id", "seconds": 1}}]}]),
    ]);
    round_trip::<(u32, Event)>(&[
        json!([1, {"Listing": ["/", [{"name": "f", "kind": "f", "link": false, "details": [1, 2]}], true]}]),
        json!([2, {"End": {"Err": {"Problem": "no"}}}]),
    ]);
}

#[test]
fn fuzz_a_client_answers_any_frames_with_few_and_valid_ones() {
    let samples = from_gateway();
    run(1500, |fuzzer| {
        let mut client = Client::new("c", "secret", "i");
        client.connected(0);
        client.received(Message::Text(samples[0].to_string()), 0);
        let stream = client.open(
            Target::default(),
            Program::default(),
            Size { cols: 9, rows: 9 },
        );
        while client.next_message().is_some() {}
        client.received(Message::Text(samples[1].to_string()), 0);
        for now in 0..10 {
            client.input(stream, b"keys");
            let message = if fuzzer.rng.bool() {
                Message::Text(damaged(fuzzer, &samples))
            } else {
                let offset = *fuzzer.pick(&[0, 0, 4, 8, u64::MAX - 1]);
                let (kind, stream) = ([fuzzer.rng.u8(..6)], stream.to_be_bytes());
                let frame = [&kind[..], &stream, &offset.to_be_bytes(), b"text"].concat();
                Message::Binary(fuzzer.bytes(&[frame], &[]))
            };
            client.received(message, now);
            client.tick(now);
            assert!(
                std::iter::from_fn(|| client.next_event())
                    .nth(100)
                    .is_none()
            );
            for (count, message) in std::iter::from_fn(|| client.next_message()).enumerate() {
                assert!(count < 100);
                match message {
                    Message::Text(text) => drop(serde_json::from_str::<FromClient>(&text).unwrap()),
                    Message::Binary(bytes) => {
                        assert_eq!(Data::parse(&bytes).unwrap().stream, stream)
                    }
                }
            }
        }
    });
}

#[test]
fn fuzz_a_failure_is_never_read_as_success() {
    let samples = [json!({
        "metadata": {}, "status": "Failure", "message": "m", "reason": "NonZeroExitCode",
        "details": {"causes": [{"reason": "ExitCode", "message": "7"}]},
    })];
    run(3000, |fuzzer| {
        let text = damaged(fuzzer, &samples);
        match Outcome::parse(text.as_bytes()) {
            Some(Outcome::Exited(code)) => assert!(text.contains(&code.to_string())),
            Some(Outcome::Failed(_)) => {}
            None => assert!(serde_json::from_str::<Value>(&text).is_err()),
        }
    });
}

#[test]
fn fuzz_no_name_or_argument_changes_the_shape_of_a_path() {
    run(2000, |fuzzer| {
        let mut word = || fuzzer.string(&["?", "&", "#", "=", "+", "a", "%2F"], 5);
        let target = Target {
            cluster: word(),
            namespace: word(),
            pod: word(),
            container: Some(word()),
        };
        let path = target.exec_path(&[word()], true);
        let shape: String = path.matches(['/', '?', '&', '=', '#', '+']).collect();
        assert_eq!(shape, "///////?=&=&=&=&=");
        assert!(path.bytes().all(|byte| byte.is_ascii_graphic()));
    });
}
