//! Joining a container's first process, in place of starting another.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::target::{Target, encode};

/// What a container was started with. An attach must ask for no more.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attach {
    /// Whether to send it input.
    pub stdin: bool,
    /// Whether it has a terminal.
    pub tty: bool,
}

impl Attach {
    /// The path and query of the attach.
    pub fn path(self, target: &Target) -> String {
        let Self { stdin, tty } = self;
        format!(
            "{}/attach?stdin={stdin}&stdout=true&stderr={}&tty={tty}&container={}",
            target.pod_path(),
            !tty,
            encode(target.container.as_deref().unwrap_or_default())
        )
    }

    /// `output` as a terminal needs it: without one, a line feed alone ends a line.
    pub fn shown(self, output: &[u8]) -> Cow<'_, [u8]> {
        if self.tty {
            return output.into();
        }
        let lines: Vec<_> = output.split(|byte| *byte == b'\n').collect();
        lines.join(&b"\r\n"[..]).into()
    }

    /// What to send for `keys`: without a terminal, nothing turns Enter into a line feed.
    pub fn typed(self, keys: &[u8]) -> Vec<u8> {
        let key = |&key| {
            if key == b'\r' && !self.tty {
                b'\n'
            } else {
                key
            }
        };
        keys.iter().filter(|_| self.stdin).map(key).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_ends_are_changed_only_without_a_terminal() {
        let attach = |stdin, tty| Attach { stdin, tty };
        assert_eq!(*attach(true, true).shown(b"a\n"), *b"a\n");
        assert_eq!(*attach(true, false).shown(b"\na\n"), *b"\r\na\r\n");
        assert_eq!(attach(true, true).typed(b"a\r"), b"a\r");
        assert_eq!(attach(true, false).typed(b"a\r"), b"a\n");
        assert_eq!(attach(false, true).typed(b"a\r"), b"");
    }
}
