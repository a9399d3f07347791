//! What OSC sequences set: the title and the palette. No reset clears them in xterm.js.

use std::collections::BTreeMap;

/// The title and the colours that a program has changed.
#[derive(Default)]
pub struct Window {
    title: Option<String>,
    /// By palette index. `None` is a colour that was changed and then put back.
    palette: BTreeMap<u8, Option<String>>,
    /// By command: 10 for the text, 11 for the background and 12 for the cursor.
    special: BTreeMap<u16, Option<String>>,
}

impl Window {
    /// Whether an OSC sequence that starts with `body` may be one that is applied here.
    pub fn may_apply(body: &[u8]) -> bool {
        const COMMANDS: [&str; 10] = [
            "0;", "2;", "4;", "10;", "11;", "12;", "104;", "110;", "111;", "112;",
        ];
        let mut commands = COMMANDS.iter().map(|command| command.as_bytes());
        commands.any(|command| body.starts_with(command) || command.starts_with(body))
    }

    /// Applies the body of an OSC sequence.
    pub fn apply(&mut self, body: &str) {
        let (command, text) = body.split_once(';').unwrap_or((body, ""));
        let mut fields = text.split(';');
        match command.parse() {
            Ok(0 | 2) => self.title = Some(text.to_owned()),
            Ok(4) => {
                while let (Some(index), Some(color)) = (fields.next(), fields.next()) {
                    if let (Ok(index), true) = (index.parse(), is_color(color)) {
                        self.palette.insert(index, Some(color.to_owned()));
                    }
                }
            }
            Ok(first @ 10..=12) => {
                for (command, color) in (first..=12).zip(fields).filter(|(_, c)| is_color(c)) {
                    self.special.insert(command, Some(color.to_owned()));
                }
            }
            Ok(104) if text.is_empty() => self.palette.values_mut().for_each(|color| *color = None),
            Ok(104) => self
                .palette
                .extend(fields.filter_map(|index| Some((index.parse().ok()?, None)))),
            Ok(command @ 110..=112) => self.special.extend([(command - 100, None)]),
            _ => {}
        }
    }

    /// The sequences that set all this. They end in ST, since a bell is not to be sent.
    pub fn sequences(&self) -> String {
        let title = self.title.iter().map(|title| format!("2;{title}"));
        let palette = self.palette.iter().map(|(index, color)| match color {
            Some(color) => format!("4;{index};{color}"),
            None => format!("104;{index}"),
        });
        let special = self.special.iter().map(|(command, color)| match color {
            Some(color) => format!("{command};{color}"),
            None => format!("{}", command + 100),
        });
        let bodies = title.chain(palette).chain(special);
        bodies
            .flat_map(|body| ["\x1b]".to_owned(), body, "\x1b\\".to_owned()])
            .collect()
    }
}

/// Whether `text` is `#` or `rgb:` and then three equally long runs of hex digits.
fn is_color(text: &str) -> bool {
    let is_hex = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    if let Some(digits) = text.strip_prefix('#') {
        return matches!(digits.len(), 3 | 6 | 9 | 12) && is_hex(digits);
    }
    text.to_ascii_lowercase()
        .strip_prefix("rgb:")
        .is_some_and(|channels| {
            let len = channels.len() / 3;
            matches!(channels.len(), 5 | 8 | 11 | 14)
                && channels
                    .split('/')
                    .all(|digits| digits.len() == len && is_hex(digits))
        })
}
