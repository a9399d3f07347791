//! From what a program printed to text and colours that are safe to draw.

use std::fmt;

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
use porthole_protocol::operation::Line;
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

/// The most changes of style in one line.
const MAX_STYLES: usize = 128;
/// The most bytes of numbers in one control sequence.
const MAX_SEQUENCE: usize = 64;
const GREY: u8 = 7;

/// Text with no control character but tabs and newlines.
#[derive(Default)]
pub struct Styled {
    /// The text.
    pub text: String,
    /// As [`Line::styles`].
    pub styles: Vec<(usize, u8)>,
    style: u8,
}

impl Styled {
    /// Obeys colours, and drops the other sequences that hold only numbers. Any other control
    /// character is shown as its symbol, since obeying it could hide the text around it.
    pub fn new(printed: &str) -> Self {
        let mut styled = Self::default();
        if !printed.contains(char::is_control) {
            styled.text = printed.to_owned();
            return styled;
        }
        let mut parser = Parser::<DefaultCharAccumulator>::new();
        let (mut rest, mut returned) = (printed, false);
        while let Some(character) = rest.chars().next() {
            let length = sequence_length(rest);
            let (taken, after) = rest.split_at(length.unwrap_or(character.len_utf8()));
            rest = after;
            if length.is_some() {
                (taken.bytes()).for_each(|byte| parser.advance(&mut styled, byte));
                continue;
            }
            // At either end of a line, a carriage return covers nothing.
            let is_inside = !styled.text.is_empty() && !styled.text.ends_with('\n');
            if std::mem::replace(&mut returned, character == '\r' && is_inside)
                && !"\r\n".contains(character)
            {
                styled.push('␍');
            }
            match character {
                '\r' => {}
                '\t' | '\n' => styled.push(character),
                '\0'..='\x1f' => {
                    styled.push(char::from_u32(0x2400 + u32::from(character)).unwrap_or('�'))
                }
                '\x7f' => styled.push('␡'),
                _ if character.is_control() => styled.push('�'),
                _ => styled.push(character),
            }
        }
        styled
    }

    fn push(&mut self, character: char) {
        let shown = self.styles.last().map_or(0, |(_, style)| *style);
        if shown != self.style && self.styles.len() < MAX_STYLES {
            self.styles.push((self.text.len(), self.style));
        }
        self.text.push(character);
    }

    fn paint(&mut self, colour: u8) {
        self.style = self.style & Line::BOLD | colour;
    }
}

/// The length of the whole control sequence that `text` starts with, if it holds only numbers.
fn sequence_length(text: &str) -> Option<usize> {
    // `tput sgr0` prints this before its reset.
    if text.starts_with("\x1b(B") {
        return Some(3);
    }
    let rest = text.strip_prefix("\x1b[")?;
    let end = rest.find(|c: char| !c.is_ascii_digit() && !";:?".contains(c))?;
    (end <= MAX_SEQUENCE && rest.as_bytes()[end].is_ascii_alphabetic()).then_some(end + 3)
}

/// The last state of a progress line: one that redraws a percentage after each carriage return.
pub fn last_state(line: &str) -> Option<&str> {
    let (earlier, last) = line.trim_matches('\r').rsplit_once('\r')?;
    let mut states = earlier.split('\r').chain([last]);
    (states.all(|state| state.is_empty() || state.contains('%'))).then_some(last)
}

impl Perform for Styled {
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
    let mut reader = serde_json::Deserializer::from_str(line);
    let mut fields = (&mut reader).deserialize_map(Fields).ok()?;
    reader.end().ok()?;
    fields.sort_by(|a, b| a.0.cmp(&b.0));
    let plain = |raw: &RawValue| serde_json::from_str(raw.get()).unwrap_or(raw.get().to_owned());
    let mut take = |keys: &[&str]| {
        let place = |key: &&str| fields.iter().position(|field| field.0 == *key);
        let place = keys.iter().find_map(place)?;
        Some(plain(fields.remove(place).1))
    };
    let level = take(&["level", "severity", "lvl", "log.level"]).map(|level| {
        // The numbers are those of pino and bunyan.
        let level = match level.as_str() {
            "10" => "TRACE".into(),
            "20" => "DEBUG".into(),
            "30" => "INFO".into(),
            "40" => "WARN".into(),
            "50" => "ERROR".into(),
            "60" => "FATAL".into(),
            named => named.to_uppercase(),
        };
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
    (!parts.is_empty()).then(|| parts.join(" "))
}

/// Reads an object's fields as a list, since a map would drop a repeated key.
struct Fields;

impl<'a> Visitor<'a> for Fields {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<Map: MapAccess<'a>>(self, mut map: Map) -> Result<Self::Value, Map::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn styled(printed: &str) -> (String, Vec<(usize, u8)>) {
        let Styled { text, styles, .. } = Styled::new(printed);
        (text, styles)
    }

    #[test]
    fn colours_are_kept_and_other_numbers_dropped() {
        let printed = "é\x1b[1;31mA\x1b[mB\x1b(B\x1b[2J\x1b[48;5;1;38;2;0;200;0mC\x1b[38:5:21mD";
        let styles = vec![(2, 9), (3, 0), (4, 2), (5, 4)];
        assert_eq!(styled(printed), ("éABCD".into(), styles));
    }

    #[test]
    fn no_control_character_hides_any_text() {
        for (printed, shown) in [
            ("GET /a 500\rhidden", "GET /a 500␍hidden"),
            ("\ra\r\r\nb\r\x1b[K", "a\nb"),
            ("a\x1bPrest", "a␛Prest"),
            ("\x1b]0;title\x07ab\x08\x1b[1", "␛]0;title␇ab␈␛[1"),
        ] {
            assert_eq!(styled(printed).0, shown);
        }
    }

    #[test]
    fn only_a_line_of_percentages_is_progress() {
        assert_eq!(last_state("\r10%\r\r100% done\r"), Some("100% done"));
        for line in ["GET /a 500\rhidden", "GET /a 500\r100%", "5%\r"] {
            assert_eq!(last_state(line), None, "{line}");
        }
    }

    #[test]
    fn json_keeps_its_values() {
        let line = r#"{"n":12345678901234567890123,"msg":"a \"b\"","level":"warn","o":{"k":1.0}}"#;
        let text = styled(&readable(line).unwrap()).0;
        assert_eq!(text, r#"WARN a "b" n=12345678901234567890123 o={"k":1.0}"#);
        let line = r#"{"level":"error","msg":"a\r\nb","agent":"x\rINFO fine"}"#;
        let text = styled(&readable(line).unwrap()).0;
        assert_eq!(text, "ERROR a\nb agent=x␍INFO fine");
        let line = r#"{"msg":"failed","level":50,"msg":"x"}"#;
        assert_eq!(
            styled(&readable(line).unwrap()),
            (
                "ERROR failed msg=x".into(),
                vec![(0, 9), (5, 0), (13, 7), (17, 0)]
            )
        );
        for line in ["{}", "{broken", "[1]", "plain", r#"{"a":1} and more"#] {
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
            assert!(text.len() <= 3 * printed.len() && styles.len() <= MAX_STYLES);
            assert!(styles.is_sorted_by(|a, b| a.0 < b.0 && a.1 != b.1));
            for (at, style) in styles {
                assert!(at < text.len() && text.is_char_boundary(at));
                assert_eq!(style & !(Line::BOLD | Line::COLOUR), 0);
            }
            assert_eq!(styled(&text), (text.clone(), Vec::new()));
        });
    }
}
