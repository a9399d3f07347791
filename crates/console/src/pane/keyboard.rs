//! Who types into a shared terminal: what its pane says of that, and offers.

use porthole_protocol::session::Standing;

use super::{Choice, Pane, Phase, Prompt};

fn name_or<'a>(name: &'a str, unnamed: &'a str) -> &'a str {
    if name.is_empty() { unnamed } else { name }
}

impl Pane {
    /// Whether this side has the keyboard.
    pub fn has_keyboard(&self) -> bool {
        match self.is_guest() {
            true => self.keyboard.you == Standing::Typing,
            false => self.keyboard.typist.is_none(),
        }
    }

    /// What the keyboard's shortcut does now.
    pub fn keyboard_choice(&self) -> Option<Choice> {
        Some(match self.keyboard.you {
            _ if self.phase != Phase::Live => return None,
            _ if !self.is_guest() && !self.has_keyboard() => Choice::TakeKeyboard,
            _ if !self.is_guest() => Choice::GiveKeyboard(self.keyboard.asking.first()?.guest),
            Standing::Watching => return None,
            Standing::MayAsk => Choice::AskForKeyboard,
            Standing::Asking => Choice::StopAsking,
            Standing::Typing => Choice::ReturnKeyboard,
        })
    }

    pub(super) fn keyboard_prompt(&self) -> Option<Prompt> {
        let (first, asker) = (self.keyboard_choice(), self.keyboard.asking.first());
        if first.is_none() && !(self.is_guest() && self.phase == Phase::Live) {
            return None;
        }
        let owner = name_or(self.owner.as_deref().unwrap_or_default(), "The owner");
        let typist = self.keyboard.typist.as_deref();
        let mut words = match self.has_keyboard() {
            true => "You have the keyboard.".into(),
            false => {
                let typist = typist.map_or(owner, |name| name_or(name, "A guest"));
                format!("{typist} has the keyboard.")
            }
        };
        let mut choices = Vec::from_iter(first);
        if let Some(asker) = asker {
            words += &format!(" {} asks for it.", name_or(&asker.name, "A guest"));
            choices.extend(typist.map(|_| Choice::GiveKeyboard(asker.guest)));
            choices.push(Choice::KeepKeyboard);
        } else if first == Some(Choice::StopAsking) {
            words += " You have asked for it.";
        }
        if self.typed_in_vain {
            words += " Keys that you pressed without it were not sent.";
        }
        Some(Prompt { words, choices })
    }
}
