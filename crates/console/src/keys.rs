//! Which key presses the page takes from the terminal.
//!
//! Every shortcut is Ctrl+Shift (or Cmd+Shift) and a key, for which terminals
//! send nothing, so the shell loses none of its own.

/// Something that a shortcut or the palette does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Palette,
    Pods,
    Shells,
    Find,
    SplitRight,
    SplitDown,
    Next,
    Previous,
    Keyboard,
    Close,
    ControlW,
}

/// Each command, with its key and its name.
pub const SHORTCUTS: [(Command, &str, &str); 11] = [
    (Command::Palette, "K", "Go to a pod or a command"),
    (Command::Pods, "L", "Leave the terminal for the pod list"),
    (Command::Shells, "S", "List your shells"),
    (Command::Find, "F", "Find in the terminal"),
    (Command::SplitRight, "E", "Split right"),
    (Command::SplitDown, "O", "Split down"),
    (Command::Next, "]", "Next terminal"),
    (Command::Previous, "[", "Previous terminal"),
    (
        Command::Keyboard,
        "G",
        "Ask for, give or take back the keyboard",
    ),
    (Command::Close, "X", "Close the terminal"),
    (Command::ControlW, "Backspace", "Send Ctrl+W"),
];

/// What a key press means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// It belongs to the process.
    Terminal,
    /// Copy if there is a selection; else it belongs to the process.
    CopyOrInterrupt,
    Copy,
    /// Ctrl+V, which pastes in terminals on Windows and nowhere else.
    PasteOnWindows,
    /// The browser's own action is wanted, which is to paste.
    Browser,
    Command(Command),
}

/// A key press, as the browser describes it.
#[derive(Default)]
pub struct KeyPress {
    pub key: String,
    pub code: String,
    pub ctrl: bool,
    pub meta: bool,
    pub shift: bool,
    pub alt: bool,
    pub composing: bool,
}

impl KeyPress {
    pub fn meaning(&self) -> Meaning {
        // AltGr arrives as Ctrl+Alt on Windows.
        if self.alt || self.composing {
            return Meaning::Terminal;
        }
        let key = key_name(&self.key, &self.code);
        judge(&key, self.ctrl, self.meta, self.shift)
    }
}

/// A Latin letter by its meaning, so that Dvorak works; any other key by its place.
fn key_name(key: &str, code: &str) -> String {
    match code {
        _ if key.len() == 1 && key.chars().all(|c| c.is_ascii_alphabetic()) => {
            key.to_ascii_uppercase()
        }
        "BracketLeft" => "[".into(),
        "BracketRight" => "]".into(),
        _ if key.len() == 1 => key.into(),
        _ => code.trim_start_matches("Key").into(),
    }
}

fn judge(key: &str, ctrl: bool, meta: bool, shift: bool) -> Meaning {
    let shortcut = SHORTCUTS.iter().find(|(_, name, _)| *name == key);
    match (key, ctrl, meta, shift, shortcut) {
        ("Insert", false, false, true, _) => Meaning::Browser,
        (_, false, false, ..) => Meaning::Terminal,
        ("C", true, false, false, _) => Meaning::CopyOrInterrupt,
        ("C" | "Insert", ..) => Meaning::Copy,
        ("V", true, false, false, _) => Meaning::PasteOnWindows,
        ("V", ..) => Meaning::Browser,
        (.., true, Some((command, ..))) => Meaning::Command(*command),
        _ => Meaning::Terminal,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shell_keeps_every_control_key() {
        for letter in ('A'..='Z').filter(|letter| !['C', 'V'].contains(letter)) {
            assert_eq!(
                judge(&letter.to_string(), true, false, false),
                Meaning::Terminal
            );
        }
        assert_eq!(
            judge(&key_name("_", "Minus"), true, false, true),
            Meaning::Terminal
        );
    }

    #[test]
    fn shortcuts_follow_the_layout() {
        assert_eq!(key_name("k", "KeyV"), "K");
        assert_eq!(key_name("Л", "KeyK"), "K");
        assert_eq!(key_name("}", "BracketRight"), "]");
    }
}
