//! A container's folders and files: reading, changing and transferring them.

mod detour;
mod document;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use porthole_protocol::failure::Failure;
use porthole_protocol::operation::{Change, Entry, Event, Operation, Stop};
use porthole_protocol::target::Target;

pub use self::detour::Detour;
use self::detour::PLAN;
pub use self::document::{Document, Stage};
use super::transfers::{self, LocalFile, Transfers, join, release};
use super::{Job, PageEffect, Tool, ToolEffect, ToolMessage, Work};
use crate::effect::History;
use crate::route::{Query, Route, ToolRoute};

const LIST: Job = Job(0);
const READ: Job = Job(1);
const SAVE: Job = Job(2);
const CHANGE: Job = Job(3);

#[derive(Clone)]
pub enum Input {
    /// The link has this query and, if it names a terminal, that has this mark.
    Linked(Query, Option<String>),
    PathTyped(String),
    /// Opens the folder or file in the Path field.
    Go,
    Open(String),
    OpenFile(String),
    /// Leaves a file for its folder, or a folder for the one above.
    Parent,
    Refresh,
    Container(String),
    AddDebugContainer,
    /// Downloads this path or, without one, that in the Path field.
    Download(Option<String>),
    /// Uploads to the folder in the Path field.
    Upload(Vec<LocalFile>),
    Transfer(transfers::Input),

    Edited(String),
    /// Shows the difference or, if that is on show, saves.
    Save,
    /// Saves over someone else's change, which `Save` never does.
    Overwrite,
    KeepEditing,
    Discard,
    /// Brings back what was discarded.
    Restore,

    /// Asks about a change to the entry of this name.
    Propose(String, Change),
    /// Makes the change, with the name that was typed if it takes one.
    Confirm(String),
    Dismiss,
}

#[derive(PartialEq, Eq)]
pub struct Listing {
    pub folder: String,
    pub entries: Vec<Entry>,
    /// Whether the folder has no more entries.
    pub whole: bool,
}

/// A change that the user is asked about, until it has been made.
pub struct Proposal {
    pub folder: String,
    pub name: String,
    pub change: Change,
    pub is_folder: bool,
    pub is_running: bool,
    pub stop: Option<Stop>,
}

pub struct Files {
    /// It names its container as soon as the gateway has said which is the default.
    pub target: Target,
    pub containers: Vec<String>,
    /// What the Path field holds.
    pub path: String,
    pub listing: Option<Rc<Listing>>,
    pub stop: Option<Stop>,
    pub loading: bool,
    pub transfers: Transfers,
    pub detour: Detour,
    pub proposal: Option<Proposal>,
    /// The file that is on show, and any others that have edits.
    pub documents: Vec<Document>,
    page: ToolRoute,
    /// The link's query, once it has been read.
    query: Option<Query>,
    /// The folder or file that was last asked for. An empty one is the working directory.
    asked: String,
    is_file: bool,
    /// Whether the user has typed a path since, which a listing must not replace.
    edited: bool,
}

impl Files {
    /// It does nothing until it is [`Input::Linked`].
    pub fn new(page: &ToolRoute) -> Self {
        Self {
            target: page.target(),
            containers: Vec::new(),
            path: String::new(),
            listing: None,
            stop: None,
            loading: true,
            transfers: Transfers::default(),
            detour: Detour::None,
            proposal: None,
            documents: Vec::new(),
            page: page.clone(),
            query: None,
            asked: String::new(),
            is_file: false,
            edited: false,
        }
    }

    pub fn is_file(&self) -> bool {
        self.is_file
    }

    /// The file that is on show in place of a folder.
    pub fn document(&self) -> Option<&Document> {
        (self.documents.iter()).find(|it| self.is_file && it.path == self.asked)
    }

    fn document_mut(&mut self) -> Option<&mut Document> {
        (self.documents.iter_mut()).find(|it| self.is_file && it.path == self.asked)
    }

    fn has_edits(&self) -> bool {
        self.documents.iter().any(Document::is_edited)
    }

    /// What closing the page would lose.
    pub fn at_stake(&self) -> Option<String> {
        let edited = self.documents.iter().filter(|it| it.is_edited());
        let lose = |it: &Document| {
            format!(
                "Your edits to {} in {} would be lost.",
                it.path, self.target.pod
            )
        };
        let all = Vec::from_iter(edited.map(lose).chain(self.transfers.at_stake()));
        Some(all.join(" ")).filter(|it| !it.is_empty())
    }

    /// The folder that an upload would go to. A path is not one if it has just
    /// failed to open.
    pub fn upload_folder(&self) -> Option<&str> {
        let is_none = (self.stop.is_some() || self.is_file) && !self.edited;
        Some(self.path.as_str()).filter(|path| !path.is_empty() && !is_none)
    }

    fn operate(&self, job: Job, operation: Operation) -> ToolEffect {
        job.operate(&self.detour.target(&self.target), operation)
    }

    /// Shows a folder or a file, and puts it in the link.
    fn visit(&mut self, path: String, is_file: bool, history: History) -> Vec<ToolEffect> {
        let shown = self.show(path, is_file);
        let container = (self.target.container.as_deref()).filter(|_| self.containers.len() > 1);
        let query = Query::of(&[
            ("container", container.unwrap_or_default()),
            (if is_file { "file" } else { "path" }, &self.asked),
        ]);
        self.query = Some(query.clone());
        let link = PageEffect::SetQuery(Route::Tool(self.page.clone()), query, history);
        vec![shown, ToolEffect::Page(link)]
    }

    fn show(&mut self, path: String, is_file: bool) -> ToolEffect {
        self.path.clone_from(&path);
        (self.asked, self.is_file, self.edited) = (path, is_file, false);
        (self.documents).retain(|it| it.is_edited() || (is_file && it.path == self.asked));
        if is_file && self.document().is_none() {
            self.documents.push(Document::new(self.asked.clone()));
        }
        self.load()
    }

    fn load(&mut self) -> ToolEffect {
        let path = self.detour.outer(&self.asked);
        self.loading = !self.is_file;
        match self.is_file {
            true => self.operate(READ, Operation::Read(path)),
            false => self.operate(LIST, Operation::List(path)),
        }
    }

    /// Edits belong to their container, so it stays while there are any.
    fn choose_container(&mut self, name: String) -> Result<(), Vec<ToolEffect>> {
        if self.target.container.as_ref() == Some(&name) {
            return Ok(());
        }
        if self.has_edits() {
            return Err(vec![notice("Save or discard your edits first.")]);
        }
        // What is on show would otherwise be taken for the new container's.
        (self.target.container, self.listing, self.stop) = (Some(name), None, None);
        (self.documents, self.detour, self.proposal) = (Vec::new(), Detour::None, None);
        Ok(())
    }

    fn follow(&mut self, query: Query, mark: Option<String>) -> Vec<ToolEffect> {
        if self.query.replace(query.clone()).as_ref() == Some(&query) {
            return Vec::new();
        }
        let named = Some(query.get("container")).filter(|it| !it.is_empty());
        if let Some(name) = named.or(self.page.target().container)
            && let Err(refusal) = self.choose_container(name)
        {
            return refusal;
        }
        vec![match (mark, query.get("file")) {
            (Some(mark), _) => {
                (self.loading, self.is_file) = (true, false);
                self.operate(LIST, Operation::DirectoryOf(mark))
            }
            (None, file) if file.is_empty() => self.show(query.get("path"), false),
            (None, file) => self.show(file, true),
        }]
    }

    fn input(&mut self, input: Input) -> Vec<ToolEffect> {
        match input {
            Input::Linked(query, mark) => self.follow(query, mark),
            Input::PathTyped(path) => {
                (self.path, self.edited) = (path, true);
                Vec::new()
            }
            Input::Go => self.visit(self.path.clone(), false, History::Push),
            Input::Open(folder) => self.visit(folder, false, History::Push),
            Input::OpenFile(file) => self.visit(file, true, History::Push),
            Input::Parent => {
                let parts = self.path.trim_end_matches('/').rsplit_once('/');
                self.input(Input::Open(join(parts.unwrap_or_default().0, "")))
            }
            Input::Refresh => vec![self.show(self.asked.clone(), self.is_file)],
            Input::Container(name) => match self.choose_container(name) {
                Ok(()) => self.visit(self.asked.clone(), self.is_file, History::Push),
                Err(refusal) => refusal,
            },
            Input::AddDebugContainer => vec![self.detour.ask(&self.target, true)],
            Input::Download(path) => {
                let path = path.unwrap_or_else(|| self.path.clone());
                let operation = Operation::Download(self.detour.outer(&path));
                (self.transfers).download(path, &self.detour.target(&self.target), operation)
            }
            Input::Upload(files) => self.upload(files),
            Input::Transfer(input) => self.transfers.input(input),
            Input::Propose(name, change) => {
                self.propose(name, change);
                Vec::new()
            }
            Input::Confirm(typed) => Vec::from_iter(self.confirm(typed)),
            // One that has begun goes on, so that no folder is left half deleted.
            Input::Dismiss => {
                self.proposal = None;
                Vec::new()
            }
            edit => Vec::from_iter(self.edit(edit)),
        }
    }

    fn edit(&mut self, input: Input) -> Option<ToolEffect> {
        let is_saving = self.documents.iter().any(|it| it.stage == Stage::Saving);
        let document = self.document_mut()?;
        match (input, document.stage) {
            (_, Stage::Saving) => {}
            (Input::Edited(text), _) => document.edit(&text),
            (Input::Discard, _) => document.discard(),
            (Input::Restore, _) => document.restore(),
            (Input::KeepEditing, _) => document.stage = Stage::Editing,
            (Input::Save, Stage::Editing) if document.is_edited() => {
                document.stage = Stage::Reviewing;
            }
            (Input::Save, _) if document.is_outdated => {}
            (Input::Save | Input::Overwrite, Stage::Reviewing) if !is_saving => {
                let (mut operation, bytes) = document.save()?;
                if let Operation::Save { path, .. } = &mut operation {
                    *path = self.detour.outer(path);
                }
                let work = Work::Write(self.detour.target(&self.target), operation, bytes);
                return Some(ToolEffect::Start(SAVE, work));
            }
            _ => {}
        }
        None
    }

    fn propose(&mut self, name: String, change: Change) {
        let is_it = |it: &Entry| it.name == name && it.kind == 'd' && !it.link;
        self.proposal = self.listing.as_ref().map(|listing| Proposal {
            folder: listing.folder.clone(),
            is_folder: listing.entries.iter().any(is_it),
            name: name.clone(),
            change,
            is_running: false,
            stop: None,
        });
    }

    fn confirm(&mut self, typed: String) -> Option<ToolEffect> {
        let is_same =
            |it: &mut Proposal| matches!(it.change, Change::Rename(_)) && it.name == typed;
        self.proposal.take_if(is_same);
        let proposal = self.proposal.as_mut().filter(|it| !it.is_running)?;
        (proposal.is_running, proposal.stop) = (true, None);
        let (name, change) = match proposal.change {
            Change::MakeFolder => (typed, Change::MakeFolder),
            Change::Rename(_) => (proposal.name.clone(), Change::Rename(typed)),
            Change::Delete => (proposal.name.clone(), Change::Delete),
        };
        let folder = self.detour.outer(&proposal.folder);
        Some(self.operate(
            CHANGE,
            Operation::Change {
                folder,
                name,
                change,
            },
        ))
    }

    fn changed(&mut self, end: Result<String, Stop>) -> Vec<ToolEffect> {
        let mut effects = vec![self.load()];
        match (end, self.proposal.as_mut().filter(|it| it.is_running)) {
            (Ok(_), _) => drop(self.proposal.take_if(|it| it.is_running)),
            (Err(stop), Some(it)) => (it.is_running, it.stop) = (false, Some(stop)),
            (Err(_), None) => effects.push(notice("The last change to this folder failed.")),
        }
        effects
    }

    fn upload(&mut self, files: Vec<LocalFile>) -> Vec<ToolEffect> {
        let Some(folder) = self.upload_folder().map(str::to_owned) else {
            let refusal = notice("Open the folder to upload to first.");
            return [release(files), vec![refusal]].concat();
        };
        let (target, outer) = (self.detour.target(&self.target), self.detour.outer(&folder));
        let mut effects = self.transfers.upload(&target, &outer, files);
        if self.edited {
            effects.extend(self.input(Input::Open(folder)));
        }
        effects
    }

    fn listed(&mut self, event: Event) -> Vec<ToolEffect> {
        match event {
            Event::Directories(found) => {
                let folder = found.into_iter().find(|it| !it.is_empty());
                return self.visit(folder.unwrap_or_default(), false, History::Replace);
            }
            Event::Listing(folder, entries, whole) => {
                let folder = self.detour.inner(folder);
                if !self.edited && !self.is_file {
                    self.path.clone_from(&folder);
                }
                self.listing = Some(Rc::new(Listing {
                    folder,
                    entries,
                    whole,
                }));
            }
            Event::IsFile if !self.edited => {
                return self.visit(self.asked.clone(), true, History::Replace);
            }
            Event::End(end) => (self.stop, self.loading) = (end.err(), false),
            _ => {}
        }
        Vec::new()
    }

    fn report(&mut self, job: Job, event: Event) -> Vec<ToolEffect> {
        let lacks_shell = matches!(
            event,
            Event::End(Err(Stop::Failed(Failure::NotStarted { .. })))
        );
        let mut effects = Vec::new();
        if lacks_shell && self.detour == Detour::None {
            effects.push(self.detour.ask(&self.target, false));
        }
        match (job, event) {
            (_, Event::Containers(all, chosen)) => {
                self.containers = all;
                self.target.container.get_or_insert(chosen);
            }
            (LIST, event) => effects.extend(self.listed(event)),
            (READ, event) => {
                let document = self.document_mut().filter(|it| it.stage != Stage::Saving);
                document.into_iter().for_each(|it| it.read(event.clone()));
            }
            (SAVE, event) => {
                let saved = self
                    .documents
                    .iter_mut()
                    .find(|it| it.stage == Stage::Saving);
                // Reading it again gives its new version.
                if saved.is_some_and(|it| it.saving(event)) {
                    effects.push(self.load());
                }
            }
            (CHANGE, Event::End(end)) => effects.extend(self.changed(end)),
            (job, event) => {
                let has_ended = matches!(event, Event::End(_)) && self.transfers.is_upload(job);
                effects.extend(self.transfers.report(job, event));
                if has_ended && !self.transfers.is_uploading() {
                    effects.insert(0, self.load());
                }
            }
        }
        effects
    }
}

fn notice(words: &str) -> ToolEffect {
    ToolEffect::Page(PageEffect::Notify(words.into()))
}

impl Tool for Files {
    type Input = Input;

    fn update(&mut self, message: ToolMessage<Input>) -> Vec<ToolEffect> {
        match message {
            ToolMessage::Renewed => vec![self.load()],
            ToolMessage::Input(input) => self.input(input),
            ToolMessage::Reported(job, event) => self.report(job, event),
            ToolMessage::Replied(_, reply) if self.detour != Detour::None => {
                let wait = self.detour.answered(reply);
                let is_through = matches!(self.detour, Detour::Through { .. });
                self.stop.take_if(|_| is_through);
                Vec::from_iter(wait.or(is_through.then(|| self.load())))
            }
            ToolMessage::Elapsed(PLAN) => vec![self.detour.ask(&self.target, false)],
            ToolMessage::Elapsed(job) => self.transfers.elapsed(job),
            ToolMessage::PieceSent(job, readable) => self.transfers.piece_sent(job, readable),
            _ => Vec::new(),
        }
    }
}
