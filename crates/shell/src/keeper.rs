//! The commands that put a keeper in a container, start a shell under it, and reach it again.

use porthole_protocol::channel::Size;
use porthole_protocol::launch::Program;
use porthole_protocol::operation::Stop;

use crate::files::FIND_SUM_TOOL;
use crate::script::{Mode, Script};
use crate::terminal::{Order, clean};

/// The name of the keeper's program, and the start of its folder's.
const NAME: &str = "porthole-keeper";
/// Linux takes no longer path.
const MAX_FOLDER: usize = 4000;

/// Says the processor and the [`Checksum`](crate::files::Checksum) tool; reads a line
/// with the keeper's size, and then the keeper; and says what the tool printed, the
/// folder, and the shell to start with. When stdin ends it removes a keeper that has not started.
pub fn install(program: &Program, mark: &str) -> Result<Script, Stop> {
    let body = [FIND_SUM_TOOL, embed!("install-keeper.sh")].join("\n");
    let command = program.command.as_deref().unwrap_or_default();
    Script::new(&body, &[&folder_name(mark), command], Mode::ReadsStdin)
}

fn folder_name(mark: &str) -> String {
    format!("{NAME}-{}", clean(mark))
}

/// Whether `folder` could be that of the keeper of the shell with `mark`.
pub fn is_folder(folder: &str, mark: &str) -> bool {
    let is_plain = folder.len() < MAX_FOLDER && !folder.contains(char::is_control);
    is_plain && folder.starts_with('/') && folder.ends_with(&format!("/{}", folder_name(mark)))
}

/// The command that starts the keeper in `folder`.
pub fn hold(folder: &str) -> Vec<String> {
    vec![format!("{folder}/{NAME}"), "hold".into()]
}

/// The command that makes a new link to it.
pub fn link(folder: &str) -> Vec<String> {
    vec![format!("{folder}/{NAME}"), "link".into()]
}

/// What the keeper runs with `shell`: the program, and the command to which it
/// adds the word of an [`Order`].
pub fn commands(shell: &str, program: &Program, size: Size, mark: &str) -> [Vec<String>; 2] {
    [
        crate::launch::scripted(shell, program, size, &clean(mark), false),
        Order::any(shell, mark),
    ]
}

#[cfg(test)]
#[test]
fn only_a_keepers_own_folder_is_taken_for_one() {
    assert!(is_folder("/var/my data/porthole-keeper-ab1", "a-b_1"));
    for other in [
        "tmp/porthole-keeper-ab1",
        "/usr/bin",
        "/a\n/porthole-keeper-ab1",
    ] {
        assert!(!is_folder(other, "ab1"), "{other}");
    }
}
