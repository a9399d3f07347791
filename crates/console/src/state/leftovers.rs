//! What the user is told of the shells that a page in direct mode has left running.

use porthole_protocol::session::Work;
use porthole_shell::terminal::Order;

use super::Console;
use crate::direct::{DirectShell, Marked, Standing};
use crate::words;

/// One or more shells that have no terminal.
#[derive(Debug, PartialEq, Eq)]
pub struct Leftover {
    pub words: String,
    pub marks: Vec<String>,
    pub can_hang_up: bool,
}

impl Console {
    /// One for each busy shell, and one for all the idle ones.
    pub fn leftovers(&self) -> Vec<Leftover> {
        let (mut all, mut idle) = (Vec::new(), Vec::new());
        let is_ours = |shell: &&DirectShell| self.accounts.iter().any(|it| shell.is_of(it));
        for shell in self.direct_shells.iter().filter(is_ours) {
            let Marked { target, mark, .. } = &shell.marked;
            let place = format!("{}/{}", target.namespace, target.pod);
            let words = match &shell.standing {
                Standing::Left(Work::Idle) => {
                    idle.push((place, mark.clone()));
                    continue;
                }
                Standing::Left(Work::Running(line)) => format!(
                    "“{line}” was left running in {place}. It will stall once its output has nowhere to go."
                ),
                Standing::Left(Work::Unknown) => {
                    format!("A shell was left in {place}, and may still be running something.")
                }
                _ => continue,
            };
            all.push(Leftover {
                words,
                marks: vec![mark.clone()],
                can_hang_up: shell.marked.command(Order::End).is_some(),
            });
        }
        let (mut places, marks): (Vec<_>, Vec<_>) = idle.into_iter().unzip();
        places.sort();
        places.dedup();
        if !marks.is_empty() {
            let shells = words::count(marks.len(), "idle shell");
            all.push(Leftover {
                words: format!("This page left {shells} running in {}.", places.join(", ")),
                marks,
                can_hang_up: true,
            });
        }
        all
    }
}
