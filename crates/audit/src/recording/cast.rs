//! The lines of asciicast v2.

use std::io::Write;
use std::time::Duration;

use jiff::Timestamp;
use porthole_protocol::api::recordings::About;
use porthole_protocol::channel::Size;
use serde::{Deserialize, Serialize};

/// The most of a command that a header holds, in bytes.
const MAX_COMMAND: usize = 4096;

/// The first line. Players skip `porthole`, which is what a list shows.
#[derive(Serialize, Deserialize)]
pub struct Header {
    version: u8,
    width: u16,
    height: u16,
    pub timestamp: u64,
    title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    pub porthole: About,
}

/// The text of a [`Header`].
pub fn header(about: About, command: Option<String>, size: Option<Size>, now: Timestamp) -> String {
    let Size { cols, rows } = size.unwrap_or(Size { cols: 80, rows: 24 });
    let header = Header {
        version: 2,
        width: cols,
        height: rows,
        timestamp: now.as_second().cast_unsigned(),
        title: format!("{}/{}", about.namespace, about.pod),
        command: command.map(|it| it[..it.floor_char_boundary(MAX_COMMAND)].to_owned()),
        porthole: about,
    };
    serde_json::to_string(&header).expect("a header is plain data") + "\n"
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
pub struct Decoder(encoding_rs::Decoder);

impl Default for Decoder {
    fn default() -> Self {
        Self(encoding_rs::UTF_8.new_decoder_without_bom_handling())
    }
}

impl Decoder {
    /// The text that `bytes` completes, with U+FFFD for what is not UTF-8.
    pub fn feed(&mut self, bytes: &[u8], last: bool) -> String {
        let room = self.0.max_utf8_buffer_length(bytes.len());
        let mut text = String::with_capacity(room.unwrap_or_default());
        let _ = self.0.decode_to_string(bytes, &mut text, last);
        text
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn where_the_bytes_are_split_changes_nothing(
            parts in prop::collection::vec((".{0,4}", prop::option::of(any::<u8>())), 0..12),
            size in 1..6_usize,
        ) {
            let bytes: Vec<u8> = parts.iter().flat_map(|(text, stray)| text.bytes().chain(*stray)).collect();
            let (mut decoder, mut lines) = (Decoder::default(), Vec::new());
            for piece in bytes.chunks(size) {
                event(&mut lines, Duration::from_micros(1_000_005), 'o', &decoder.feed(piece, false));
            }
            let mut text = String::new();
            for line in str::from_utf8(&lines).unwrap().lines() {
                let (time, code, piece): (f64, char, String) = serde_json::from_str(line).unwrap();
                prop_assert_eq!((time, code), (1.000_005, 'o'));
                text += &piece;
            }
            prop_assert_eq!(text + &decoder.feed(&[], true), String::from_utf8_lossy(&bytes));
        }
    }
}
