//! The lines of asciicast v2.

use std::io::Write;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::json;

use super::Scene;

/// The most of a command that a header holds, in bytes.
const MAX_COMMAND: usize = 4096;

/// The first line. Players pass over `porthole`, which is what a list shows.
pub fn header(scene: &Scene, now: SystemTime, input: bool) -> String {
    let command = scene.command.as_ref().map(|command| {
        let mut command = scene.actor.redact(command);
        command.truncate(command.floor_char_boundary(MAX_COMMAND));
        command
    });
    let target = scene.target;
    let mut header = json!({
        "version": 2,
        "width": scene.size.cols,
        "height": scene.size.rows,
        "timestamp": now.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs()),
        "title": format!("{}/{}", target.namespace, target.pod),
        "porthole": {
            "action": scene.action,
            "user": scene.actor.name(),
            "cluster": target.cluster,
            "namespace": target.namespace,
            "pod": target.pod,
            "container": target.container,
            "node": scene.node,
            "input": input,
        },
    });
    if let Some(command) = command {
        header["command"] = command.into();
    }
    format!("{header}\n")
}

/// Adds an event to `lines`, unless its text is empty.
pub fn event(lines: &mut Vec<u8>, time: Duration, code: char, text: &str) {
    if !text.is_empty() {
        let (seconds, micros) = (time.as_secs(), time.subsec_micros());
        write!(lines, "[{seconds}.{micros:06},\"{code}\",").expect("a vector takes all");
        serde_json::to_writer(&mut *lines, text).expect("a vector takes all");
        lines.extend_from_slice(b"]\n");
    }
}

/// One stream's bytes as text. A character may be split between any two pieces.
#[derive(Default)]
pub struct Decoder {
    unfinished: Vec<u8>,
}

impl Decoder {
    /// The text that `bytes` completes, with U+FFFD for what is not UTF-8.
    pub fn feed(&mut self, bytes: &[u8]) -> String {
        let mut all = std::mem::take(&mut self.unfinished);
        all.extend_from_slice(bytes);
        let is_unfinished = |start: &usize| {
            let error = str::from_utf8(&all[*start..]).err();
            error.is_some_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
        };
        if let Some(start) = (all.len().saturating_sub(3)..all.len()).find(is_unfinished) {
            self.unfinished = all.split_off(start);
        }
        String::from_utf8(all)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
    }

    /// What is left at the stream's end.
    pub fn finish(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.unfinished)).into()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn where_the_bytes_are_split_changes_nothing(
            parts in prop::collection::vec((".{0,4}", prop::option::of(any::<u8>())), 0..12),
            size in 1..6_usize,
        ) {
            let bytes: Vec<u8> = parts.iter().flat_map(|(text, stray)| text.bytes().chain(*stray)).collect();
            let (mut decoder, mut lines) = (Decoder::default(), Vec::new());
            for piece in bytes.chunks(size) {
                event(&mut lines, Duration::from_micros(1_000_005), 'o', &decoder.feed(piece));
            }
            let mut text = String::new();
            for line in str::from_utf8(&lines).unwrap().lines() {
                let (time, code, piece): (f64, char, String) = serde_json::from_str(line).unwrap();
                prop_assert_eq!((time, code), (1.000_005, 'o'));
                text += &piece;
            }
            prop_assert_eq!(text + &decoder.finish(), String::from_utf8_lossy(&bytes));
        }
    }
}
