//! One file that is open to be read and edited.

use std::rc::Rc;

use porthole_protocol::operation::{Event, MAX_TEXT, Operation, Stop};

/// How far the saving of an edit has come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Editing,
    /// The difference is on show.
    Reviewing,
    Saving,
}

#[derive(Default)]
pub struct Document {
    pub path: String,
    /// What the container has, once that has been read, as the editor shows it.
    pub original: Option<Rc<str>>,
    /// The same with the user's edits.
    pub text: Rc<str>,
    pub stage: Stage,
    /// Whether every line ends in CRLF. The editor then has it without the CRs.
    /// Any other mixture is edited as it is.
    pub is_crlf: bool,
    /// Whether someone else has changed the file since the edits began.
    pub is_outdated: bool,
    /// Whether the last thing that happened to it was a save.
    pub is_saved: bool,
    /// Counts the times that `text` was replaced other than by typing.
    pub revision: u32,
    pub stop: Option<Stop>,
    /// Empty if the container no longer has the file.
    version: String,
    /// The edits that were discarded, and the version that they were made to, if that was still the file's.
    discarded: Option<(Rc<str>, Option<String>)>,
}

impl Document {
    pub(super) fn new(path: String) -> Self {
        Self {
            path,
            ..Self::default()
        }
    }

    pub fn is_edited(&self) -> bool {
        self.original.as_ref().is_some_and(|it| *it != self.text)
    }

    pub fn is_gone(&self) -> bool {
        self.original.is_some() && self.version.is_empty()
    }

    pub fn can_restore(&self) -> bool {
        self.discarded.is_some()
    }

    pub(super) fn edit(&mut self, text: &str) {
        if self.stage == Stage::Editing {
            (self.text, self.is_saved, self.discarded) = (text.into(), false, None);
        }
    }

    pub(super) fn discard(&mut self) {
        let version = (!self.is_outdated).then(|| self.version.clone());
        self.discarded = Some((self.text.clone(), version));
        // Why it could not be read again still holds.
        let stop = self.stop.take();
        self.show_original();
        self.stop = stop;
    }

    pub(super) fn restore(&mut self) {
        if let Some((text, version)) = self.discarded.take() {
            (self.text, self.is_outdated) = (text, version.as_ref() != Some(&self.version));
            self.revision += 1;
        }
    }

    fn show_original(&mut self) {
        self.text = self.original.clone().unwrap_or_default();
        (self.stage, self.is_outdated, self.stop) = (Stage::Editing, false, None);
        self.revision += 1;
    }

    /// The operation that saves what was reviewed, and its bytes.
    pub(super) fn save(&mut self) -> Option<(Operation, Vec<u8>)> {
        let bytes = match self.is_crlf {
            true => self.text.replace('\n', "\r\n").into_bytes(),
            false => self.text.as_bytes().to_vec(),
        };
        if bytes.len() > MAX_TEXT {
            let words = "The text is over 1 MiB, which is more than can be saved here.";
            self.stop = Some(Stop::Problem(words.into()));
            return None;
        }
        (self.stage, self.stop) = (Stage::Saving, None);
        let operation = Operation::Save {
            path: self.path.clone(),
            size: bytes.len() as u64,
            version: self.version.clone(),
        };
        Some((operation, bytes))
    }

    /// Takes the file as the container has it now. Edits stay.
    fn found(&mut self, text: &str, version: String) {
        let (was_edited, lines) = (self.is_edited(), text.matches('\n').count());
        if !version.is_empty() {
            self.is_crlf = lines > 0 && text.matches("\r\n").count() == lines;
        }
        let text: Rc<str> = match self.is_crlf {
            true => text.replace("\r\n", "\n").into(),
            false => text.into(),
        };
        let is_news = self.original.replace(text.clone()) != Some(text);
        (self.version, self.is_saved) = (version, self.is_saved && !is_news);
        match was_edited && self.is_edited() {
            true => self.is_outdated |= is_news,
            false => self.show_original(),
        }
    }

    pub(super) fn read(&mut self, event: Event) {
        match event {
            Event::Text(text, version) => self.found(&text, version),
            Event::End(end) => self.stop = end.err(),
            _ => {}
        }
    }

    /// Takes an event of its saving, and says whether that has succeeded.
    pub(super) fn saving(&mut self, event: Event) -> bool {
        match event {
            Event::Text(text, version) => self.found(&text, version),
            Event::End(Ok(_)) => {
                self.original = Some(self.text.clone());
                (self.stage, self.is_outdated, self.is_saved) = (Stage::Editing, false, true);
                return true;
            }
            Event::End(Err(stop)) if self.stage == Stage::Saving => {
                self.is_outdated |= stop == Stop::Exists;
                (self.stage, self.stop) = (Stage::Reviewing, Some(stop));
            }
            _ => {}
        }
        false
    }
}
