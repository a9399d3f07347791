//! Who else is at a terminal, and who types: what its pane says of that, and offers.

use porthole_protocol::session::Standing;

use super::{Choice, Pane, Phase, Prompt};
use crate::words;

fn name(guest: &str) -> String {
    match guest {
        "" => "An unnamed guest".into(),
        _ => words::user(guest),
    }
}

fn names(guests: &[String]) -> String {
    Vec::from_iter(guests.iter().map(|it| name(it))).join(", ")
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

    /// Who else sees it, in a few words.
    pub fn company(&self) -> Option<String> {
        if !self.is_guest() && self.guests.is_empty() {
            return self.share.as_ref().map(|_| "Shared".into());
        }
        if !self.is_guest() {
            return Some(format!("Watching: {}", names(&self.guests)));
        }
        let limit = if self.takes_input() {
            ""
        } else {
            "Read-only: "
        };
        Some(format!(
            "{limit}{}’s shell",
            words::user(self.owner.as_ref()?)
        ))
    }

    /// Who types and who asks to, and any overseer, whom a badge that is cut short could hide.
    pub(super) fn company_prompt(&self) -> Option<Prompt> {
        let (first, asker) = (self.keyboard_choice(), self.keyboard.asking.first());
        let typist = self.keyboard.typist.as_deref();
        let mut sentences = Vec::new();
        if first.is_some() || (self.is_guest() && self.phase == Phase::Live) {
            let owner = self
                .owner
                .as_deref()
                .map_or("The owner".into(), words::user);
            sentences.push(match self.has_keyboard() {
                true => "You have the keyboard.".into(),
                false => format!("{} has the keyboard.", typist.map_or(owner, name)),
            });
        }
        let mut choices = Vec::from_iter(first);
        if let Some(asker) = asker {
            sentences.push(format!("{} asks for it.", name(&asker.name)));
            choices.extend(typist.map(|_| Choice::GiveKeyboard(asker.guest)));
            choices.push(Choice::KeepKeyboard);
        } else if first == Some(Choice::StopAsking) {
            sentences.push("You have asked for it.".into());
        }
        if self.typed_in_vain && !sentences.is_empty() {
            sentences.push("Keys that you pressed without it were not sent.".into());
        }
        if !self.overseers.is_empty() {
            sentences.push(format!(
                "Watching as an overseer: {}.",
                names(&self.overseers)
            ));
        }
        let words = Some(sentences.join(" ")).filter(|it| !it.is_empty())?;
        Some(Prompt { words, choices })
    }
}
