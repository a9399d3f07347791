//! From what a program printed to text and colours that are safe to draw.

use std::collections::BTreeMap;

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
use porthole_protocol::operation::Line;
use serde_json::value::RawValue;

/// The most changes of style in one line.
const MAX_STYLES: usize = 128;
const GREY: u8 = 7;

/// Text with no control character but tabs and newlines.
#[derive(Default)]
pub struct Styled {
    /// The text.
    pub text: String,
    /// As [`Line::styles`].
    pub styles: Vec<(usize, u8)>,
    style: u8,
    line_start: usize,
    /// Whether a carriage return lets the next character replace the line.
    returned: bool,
}

impl Styled {
    /// Obeys colours and carriage returns, and drops other control sequences.
    pub fn new(printed: &str) -> Self {
        let mut styled = Self::default();
        if printed.contains(char::is_control) {
            let mut parser = Parser::<DefaultCharAccumulator>::new();
            for byte in printed.bytes() {
                parser.advance(&mut styled, byte);
            }
        } else {
            styled.text = printed.to_owned();
        }
        styled
    }

    fn push(&mut self, character: char) {
        if std::mem::take(&mut self.returned) && character != '\n' {
            self.text.truncate(self.line_start);
            self.styles.retain(|(at, _)| *at < self.line_start);
        }
        let shown = self.styles.last().map_or(0, |(_, style)| *style);
        if shown != self.style && self.styles.len() < MAX_STYLES {
            self.styles.push((self.text.len(), self.style));
        }
        self.text.push(character);
        if character == '\n' {
            self.line_start = self.text.len();
        }
    }

    fn paint(&mut self, colour: u8) {
        self.style = self.style & Line::BOLD | colour;
    }
}

impl Perform for Styled {
    fn print(&mut self, character: char) {
        if !character.is_control() {
            self.push(character);
        }
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\r' => self.returned = true,
            b'\t' | b'\n' => self.push(byte.into()),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _: bool, action: u8) {
        if action != b'm' || !intermediates.is_empty() {
            return;
        }
        let mut params = params.iter();
        while let Some([code, joined @ ..]) = params.next() {
            match code {
                0 => self.style = 0,
                1 => self.style |= Line::BOLD,
                2 => self.paint(GREY),
                22 if self.style & Line::COLOUR == GREY => self.style = 0,
                22 => self.style &= Line::COLOUR,
                30..=37 => self.paint(indexed(code - 30)),
                90..=97 => self.paint(indexed(code - 82)),
                39 => self.paint(0),
                38 | 48 | 58 => {
                    let colour = match joined {
                        [] => extended(params.by_ref().flatten().copied()),
                        // The form with colons may name a colour space first.
                        [2, _, r, g, b] => Some(nearest([*r, *g, *b])),
                        _ => extended(joined.iter().copied()),
                    };
                    if let (38, Some(colour)) = (code, colour) {
                        self.paint(colour);
                    }
                }
                _ => {}
            }
        }
    }
}

fn extended(mut numbers: impl Iterator<Item = u16>) -> Option<u8> {
    match numbers.next()? {
        5 => numbers.next().map(indexed),
        2 => Some(nearest([numbers.next()?, numbers.next()?, numbers.next()?])),
        _ => None,
    }
}

/// Black and white become the text's own colour, to be legible in any theme.
fn indexed(index: u16) -> u8 {
    match index {
        0 | 7 | 15 => 0,
        1..=6 | 9..=14 => index as u8 % 8,
        16..=231 => nearest([36, 6, 1].map(|unit| (index - 16) / unit % 6)),
        _ => GREY,
    }
}

fn nearest(rgb: [u16; 3]) -> u8 {
    let [red, green, blue] = rgb.map(u32::from);
    let middle = red.max(green).max(blue) + red.min(green).min(blue);
    let strong = |part| u8::from(2 * part > middle);
    strong(red) | strong(green) << 1 | strong(blue) << 2
}

/// A line that is a JSON object as its level, its message and `key=value`s,
/// with ANSI colours. Numbers and nested values stay as they were written.
pub fn readable(line: &str) -> Option<String> {
    if !line.starts_with('{') {
        return None;
    }
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(line).ok()?;
    let plain = |raw: &RawValue| serde_json::from_str(raw.get()).unwrap_or(raw.get().to_owned());
    let mut take = |keys: &[&str]| keys.iter().find_map(|key| fields.remove(*key)).map(plain);
    let level = take(&["level", "severity", "lvl", "log.level"]).map(|level| {
        let level = level.to_uppercase();
        let colour = match level.get(..3) {
            Some("ERR" | "FAT" | "CRI" | "PAN") => 31,
            Some("WAR") => 33,
            Some("INF") => 32,
            _ => 90,
        };
        format!("\x1b[1;{colour}m{level}\x1b[m")
    });
    let message = take(&["msg", "message"]);
    let rest = fields
        .iter()
        .map(|(key, raw)| format!("\x1b[90m{key}=\x1b[m{}", plain(raw)));
    let parts: Vec<_> = level.into_iter().chain(message).chain(rest).collect();
    let mut line = parts.join(" ");
    // A carriage return by itself would wipe out all before it.
    if line.contains('\r') {
        line = line.replace("\r\n", "\n").replace('\r', "\\r");
    }
    (!parts.is_empty()).then_some(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn styled(printed: &str) -> (String, Vec<(usize, u8)>) {
        let Styled { text, styles, .. } = Styled::new(printed);
        (text, styles)
    }

    #[test]
    fn colours_are_kept_and_other_sequences_dropped() {
        let printed =
            "é\x1b[1;31mA\x1b[mB\x1b]0;title\x07\x1b[2J\x1b[48;5;1;38;2;0;200;0mC\x1b[38:5:21mD\0";
        let styles = vec![(2, 9), (3, 0), (4, 2), (5, 4)];
        assert_eq!(styled(printed), ("éABCD".into(), styles));
    }

    #[test]
    fn a_progress_line_shows_its_last_state() {
        assert_eq!(styled("\x1b[31m10%\r\x1b[m100%\r"), ("100%".into(), vec![]));
        assert_eq!(styled("a\r\nb\rc").0, "a\nc");
    }

    #[test]
    fn json_keeps_its_values() {
        let line = r#"{"n":12345678901234567890123,"msg":"a \"b\"","level":"warn","o":{"k":1.0}}"#;
        let text = styled(&readable(line).unwrap()).0;
        assert_eq!(text, r#"WARN a "b" n=12345678901234567890123 o={"k":1.0}"#);
        let line = r#"{"level":"error","msg":"a\r\nb","agent":"x\rINFO fine"}"#;
        let text = styled(&readable(line).unwrap()).0;
        assert_eq!(text, "ERROR a\nb agent=x\\rINFO fine");
        for line in ["{}", "{broken", "[1]", "plain"] {
            assert_eq!(readable(line), None);
        }
    }

    #[test]
    fn fuzz_text_is_plain_and_its_styles_point_into_it() {
        let samples = [
            "é\x1b[1;31mA\x1b[m\x1b]0;title\x07 10%\r\x1b[38;2;0;200;0m漢\x1b[38:5:21m\tD\n",
            r#"{"level":"ßrror","msg":"a\u001b[32m\r\u009bb","n":1e9,"o":{"k":[]}}"#,
        ];
        let words = [
            "\x1b[", "\x1b[33m", "\x1bP", "38;5;", "2", ":", "m", "\x7f", "\u{9b}",
        ];
        porthole_fuzz::run(4000, |fuzzer| {
            let line = fuzzer.text(&samples, &words);
            let printed = readable(&line).unwrap_or(line);
            let (text, styles) = styled(&printed);
            assert!(!text.contains(|c: char| c.is_control() && !"\t\n".contains(c)));
            assert!(text.len() <= printed.len() && styles.len() <= MAX_STYLES);
            assert!(styles.is_sorted_by(|a, b| a.0 < b.0 && a.1 != b.1));
            for (at, style) in styles {
                assert!(at < text.len() && text.is_char_boundary(at));
                assert_eq!(style & !(Line::BOLD | Line::COLOUR), 0);
            }
            assert_eq!(styled(&text), (text.clone(), Vec::new()));
        });
    }
}
