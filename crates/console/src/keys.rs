//! Which key presses the page takes from the terminal.
//!
//! Every shortcut is Ctrl+Shift (or Cmd+Shift) and a key, for which terminals
//! send nothing, so the shell loses none of its own. The arrows are the exception,
//! and are taken only where there is a divider to move.

use crate::route::POD_TOOL;

/// The tools that are about one pod, by their names in links and for people.
pub const POD_TOOLS: [(&str, &str); 5] = [
    (POD_TOOL, "Overview"),
    ("logs", "Logs"),
    ("files", "Files"),
    ("ports", "Ports"),
    ("debug", "Debug"),
];

/// Whether one of those has this `name` in links.
pub fn is_pod_tool(name: &str) -> bool {
    POD_TOOLS.iter().any(|it| it.0 == name)
}

/// Something that a shortcut, a tile's menu or the palette does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Palette,
    Pods,
    Shells,
    Next,
    Previous,
    /// Opens one of the [`POD_TOOLS`].
    ToolBeside(&'static str),
    /// Opens the palette, for something to put beside the current tile.
    Beside,
    SplitRight,
    SplitDown,
    Replicas,
    TypeTogether,
    Zoom,
    OwnTab,
    /// Moves a divider that borders the current tile.
    Resize {
        stacked: bool,
        forwards: bool,
    },
    Find,
    SaveScrollback,
    Name,
    Share,
    Keyboard,
    Detach,
    Close,
    /// Gives the keyboard to the buttons of what the terminal asks.
    Answer,
    ControlW,
}

const fn resize(stacked: bool, forwards: bool) -> Command {
    Command::Resize { stacked, forwards }
}

/// Each command, with its key if it has one, and its name.
pub const COMMANDS: [(Command, &str, &str); 30] = [
    (Command::Palette, "K", "Go to a pod or a command"),
    (Command::Pods, "L", "Leave the terminal for the pod list"),
    (Command::Shells, "S", "List your shells"),
    (Command::Next, "]", "Next pane"),
    (Command::Previous, "[", "Previous pane"),
    (Command::ToolBeside(POD_TOOL), "", "Overview beside this"),
    (Command::ToolBeside("logs"), "", "Logs beside this"),
    (Command::ToolBeside("files"), "", "Files beside this"),
    (Command::ToolBeside("ports"), "", "Ports beside this"),
    (Command::ToolBeside("debug"), "", "Debug beside this"),
    (Command::Beside, "B", "Anything beside this…"),
    (Command::SplitRight, "E", "Split right"),
    (Command::SplitDown, "O", "Split down"),
    (Command::Replicas, "", "Open all replicas in a grid"),
    (
        Command::TypeTogether,
        "A",
        "Type into all these shells, or stop",
    ),
    (Command::Zoom, "Enter", "Zoom in or out"),
    (Command::OwnTab, "", "Move to a tab of its own"),
    (resize(false, false), "←", "Move the divider left"),
    (resize(false, true), "→", "Move the divider right"),
    (resize(true, false), "↑", "Move the divider up"),
    (resize(true, true), "↓", "Move the divider down"),
    (Command::Find, "F", "Find in the terminal"),
    (Command::SaveScrollback, "", "Save the scrollback"),
    (Command::Name, "", "Name this shell"),
    (Command::Share, "", "Share this shell…"),
    (
        Command::Keyboard,
        "G",
        "Ask for, give or take back the keyboard",
    ),
    (Command::Detach, "", "Detach, and leave it running"),
    (Command::Close, "X", "Close this pane"),
    (Command::Answer, "Y", "Answer the terminal’s question"),
    (Command::ControlW, "Backspace", "Send Ctrl+W"),
];

impl Command {
    /// Whether a tile's menu has it. The others are about the whole console, or make sense only as keys.
    pub fn is_in_menu(self) -> bool {
        use Command::{Answer, ControlW, Next, Palette, Pods, Previous, Resize, Shells};
        !matches!(
            self,
            Palette | Pods | Shells | Next | Previous | Resize { .. } | Answer | ControlW
        )
    }

    /// Whether the menu has a line above it.
    pub fn starts_group(self) -> bool {
        matches!(self, Self::SplitRight | Self::Find | Self::Close)
    }

    /// Whether it happens again while its key is held. Close would hang up one shell after another.
    pub fn repeats(self) -> bool {
        matches!(self, Self::ControlW | Self::Resize { .. })
    }
}

/// How a key of [`COMMANDS`] is written for people.
pub fn label(key: &str) -> String {
    match key {
        "" => String::new(),
        key => format!("Ctrl+Shift+{key}"),
    }
}

/// What another shell is sent when `typed` is typed into one that it listens with. The mouse is not
/// passed on, and an arrow is spelt as a terminal with `application_cursor` keys or without spells it.
pub fn passed_on(typed: &[u8], application_cursor: bool) -> Option<Vec<u8>> {
    match typed {
        [0x1b, b'[', b'<' | b'M', ..] => None,
        [0x1b, b'[' | b'O', key @ (b'A'..=b'D' | b'F' | b'H')] => Some(vec![
            0x1b,
            if application_cursor { b'O' } else { b'[' },
            *key,
        ]),
        _ => Some(typed.to_vec()),
    }
}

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
    /// The browser's own action is wanted, such as to paste.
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
        "ArrowLeft" => "←".into(),
        "ArrowRight" => "→".into(),
        "ArrowUp" => "↑".into(),
        "ArrowDown" => "↓".into(),
        _ if key.len() == 1 => key.into(),
        _ => code.trim_start_matches("Key").into(),
    }
}

fn judge(key: &str, ctrl: bool, meta: bool, shift: bool) -> Meaning {
    let shortcut = COMMANDS
        .iter()
        .find(|(_, name, _)| *name == key && !key.is_empty());
    match (key, ctrl, meta, shift, shortcut) {
        ("Insert", false, false, true, _) => Meaning::Browser,
        (_, false, false, ..) => Meaning::Terminal,
        ("C", true, false, false, _) => Meaning::CopyOrInterrupt,
        ("C" | "Insert", ..) => Meaning::Copy,
        ("V", true, false, false, _) => Meaning::PasteOnWindows,
        ("V", ..) => Meaning::Browser,
        // On a Mac these change the browser's tab, and Chrome does not even tell the page.
        ("[" | "]", false, ..) => Meaning::Browser,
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
    fn a_mac_has_cmd_for_ctrl_but_for_the_keys_that_its_browsers_keep() {
        assert_eq!(
            judge("K", false, true, true),
            Meaning::Command(Command::Palette)
        );
        assert_eq!(judge("C", false, true, false), Meaning::Copy);
        assert_eq!(judge("]", false, true, true), Meaning::Browser);
        assert_eq!(
            judge("]", true, false, true),
            Meaning::Command(Command::Next)
        );
    }

    #[test]
    fn a_listening_shell_gets_keys_in_its_own_spelling_and_no_clicks() {
        assert_eq!(passed_on(b"\x1b[A", true).unwrap(), b"\x1bOA");
        assert_eq!(passed_on(b"\x1bOA", false).unwrap(), b"\x1b[A");
        assert_eq!(passed_on(b"\x1bOP", false).unwrap(), b"\x1bOP");
        assert_eq!(passed_on(b"\x1b[<0;1;1M", false), None);
    }

    #[test]
    fn shortcuts_follow_the_layout() {
        assert_eq!(key_name("k", "KeyV"), "K");
        assert_eq!(key_name("Л", "KeyK"), "K");
        assert_eq!(key_name("}", "BracketRight"), "]");
    }
}
