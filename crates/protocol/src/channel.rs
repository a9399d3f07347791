//! Kubernetes' channel protocol, v4 and v5: each binary message is a channel
//! byte and a payload.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::status::Status;

/// The protocol of Kubernetes 1.30 and later.
pub const V5: &str = "v5.channel.k8s.io";
/// The protocol before it, which cannot signal the end of stdin.
pub const V4: &str = "v4.channel.k8s.io";

/// The most input in one message. The API server takes each fragment of a
/// message for a message, and browsers fragment long ones.
pub const MAX_INPUT: usize = 16 * 1024;

/// Input of no bytes: it counts as activity on every hop and changes nothing.
pub const KEEP_ALIVE: [u8; 1] = [0];

/// A terminal's size in cells.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    /// Its width.
    pub cols: u16,
    /// Its height.
    pub rows: u16,
}

/// The messages that send `input`, none of them too long.
pub fn stdin(input: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    input.chunks(MAX_INPUT).map(whole_stdin)
}

/// The one message that sends `input`. A browser may fragment a long one, which
/// the server misreads, so it needs [`stdin`].
pub fn whole_stdin(input: &[u8]) -> Vec<u8> {
    [&[0], input].concat()
}

/// The message that sets the terminal's size.
pub fn resize(size: Size) -> Vec<u8> {
    format!("\x04{{\"Width\":{},\"Height\":{}}}", size.cols, size.rows).into_bytes()
}

/// A message from the server.
#[derive(Debug, PartialEq, Eq)]
pub enum Incoming<'a> {
    /// Output. It may end in the middle of a character.
    Stdout(&'a [u8]),
    /// Error output, which only a command without a terminal has.
    Stderr(&'a [u8]),
    /// Part of the final Status. Collect the parts for [`Outcome::parse`].
    Status(&'a [u8]),
    /// No payload, or a channel that means nothing to a client.
    Nothing,
}

impl<'a> Incoming<'a> {
    /// Reads one binary message.
    pub fn parse(message: &'a [u8]) -> Self {
        match message {
            [] | [_] => Self::Nothing,
            [1, payload @ ..] => Self::Stdout(payload),
            [2, payload @ ..] => Self::Stderr(payload),
            [3, payload @ ..] => Self::Status(payload),
            _ => Self::Nothing,
        }
    }
}

/// How the server says that a command ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// It exited with this code. Under v5 a node that dies also gives 0.
    Exited(i64),
    /// It could not be run, in the server's words.
    Failed(String),
}

impl Outcome {
    /// Reads what arrived on the status channel. Nothing, or half a Status,
    /// is no outcome.
    pub fn parse(payload: &[u8]) -> Option<Self> {
        let whole = serde_json::from_slice::<IgnoredAny>(payload);
        if whole.is_err_and(|error| error.is_eof()) {
            return None;
        }
        let text = String::from_utf8_lossy(payload);
        let status = Status::parse(&text).unwrap_or_default();
        if status.status.as_deref() == Some("Success") {
            return Some(Self::Exited(0));
        }
        Some(match status.exit_code() {
            Some(code) => Self::Exited(code),
            None => Self::Failed(status.message.unwrap_or_else(|| text.into_owned())),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn exit_status(code: i64) -> String {
        format!(
            r#"{{"metadata":{{}},"status":"Failure","message":"m","reason":"NonZeroExitCode",
            "details":{{"causes":[{{"reason":"ExitCode","message":"{code}"}}]}}}}"#
        )
    }

    #[test]
    fn outcomes() {
        let parse = |text: &str| Outcome::parse(text.as_bytes());
        assert_eq!(parse(r#"{"status":"Success"}"#), Some(Outcome::Exited(0)));
        let failed = Some(Outcome::Failed("no runtime".into()));
        assert_eq!(
            parse(r#"{"status":"Failure","message":"no runtime"}"#),
            failed
        );
        assert_eq!(parse("no runtime"), failed);
        assert_eq!(parse(""), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn input_arrives_whole_in_short_messages(length in 0..5 * MAX_INPUT, first: u8) {
            let input: Vec<u8> = (0..length).map(|i| first.wrapping_add((i % 251) as u8)).collect();
            let mut joined = Vec::new();
            for message in stdin(&input) {
                prop_assert_eq!(message[0], 0);
                prop_assert!((2..=MAX_INPUT + 1).contains(&message.len()));
                joined.extend_from_slice(&message[1..]);
            }
            prop_assert_eq!(joined, input);
        }

        #[test]
        fn a_size_is_valid_json(cols: u16, rows: u16) {
            let message = resize(Size { cols, rows });
            prop_assert_eq!(message[0], 4);
            let json: serde_json::Value = serde_json::from_slice(&message[1..]).unwrap();
            prop_assert_eq!(json, serde_json::json!({"Width": cols, "Height": rows}));
        }

        #[test]
        fn a_payload_keeps_its_channel(channel: u8, payload: Vec<u8>) {
            let message = [&[channel], payload.as_slice()].concat();
            let expected = match channel {
                _ if payload.is_empty() => Incoming::Nothing,
                1 => Incoming::Stdout(&payload),
                2 => Incoming::Stderr(&payload),
                3 => Incoming::Status(&payload),
                _ => Incoming::Nothing,
            };
            prop_assert_eq!(Incoming::parse(&message), expected);
        }

        #[test]
        fn only_a_whole_status_is_an_outcome(code: i64, cut: prop::sample::Index) {
            let status = exit_status(code).into_bytes();
            prop_assert_eq!(Outcome::parse(&status), Some(Outcome::Exited(code)));
            prop_assert_eq!(Outcome::parse(&status[..cut.index(status.len())]), None);
        }
    }
}
