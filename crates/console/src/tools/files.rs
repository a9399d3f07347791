//! A container's folders, and transfers to and from them.

#[cfg(test)]
mod tests;

use std::rc::Rc;

use porthole_protocol::operation::{Entry, Event, Operation, Stop};
use porthole_protocol::target::Target;

use super::transfers::{self, LocalFile, Transfers, join, release};
use super::{Job, PageEffect, Tool, ToolEffect, ToolMessage};

const LIST: Job = Job(0);

#[derive(Clone)]
pub enum Input {
    PathTyped(String),
    /// Lists the folder in the Path field.
    Go,
    Open(String),
    Parent,
    Refresh,
    Container(String),
    /// Downloads this path or, without one, that in the Path field.
    Download(Option<String>),
    /// Uploads to the folder in the Path field.
    Upload(Vec<LocalFile>),
    Transfer(transfers::Input),
}

#[derive(PartialEq, Eq)]
pub struct Listing {
    pub folder: String,
    pub entries: Vec<Entry>,
    /// Whether the folder has no more entries.
    pub whole: bool,
}

#[derive(Default)]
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
    /// The folder that was last asked for. An empty one is the working directory.
    asked: String,
    /// Whether the user has typed a path since, which a listing must not replace.
    edited: bool,
}

impl Files {
    pub fn new(target: Target) -> Self {
        Self {
            target,
            loading: true,
            ..Self::default()
        }
    }

    /// The folder that an upload would go to. A path is not one if it has just
    /// failed to open.
    pub fn upload_folder(&self) -> Option<&str> {
        let failed = self.stop.is_some() && !self.edited;
        Some(self.path.as_str()).filter(|path| !path.is_empty() && !failed)
    }

    fn open(&mut self, folder: String) -> Vec<ToolEffect> {
        (self.asked, self.edited) = (folder, false);
        vec![self.list()]
    }

    fn list(&mut self) -> ToolEffect {
        self.loading = true;
        LIST.operate(&self.target, Operation::List(self.asked.clone()))
    }

    fn input(&mut self, input: Input) -> Vec<ToolEffect> {
        match input {
            Input::PathTyped(path) => {
                (self.path, self.edited) = (path, true);
                Vec::new()
            }
            Input::Go => self.open(self.path.clone()),
            Input::Open(folder) => {
                self.path.clone_from(&folder);
                self.open(folder)
            }
            Input::Parent => {
                let parts = self.path.trim_end_matches('/').rsplit_once('/');
                self.input(Input::Open(join(parts.unwrap_or_default().0, "")))
            }
            Input::Refresh => self.open(self.asked.clone()),
            Input::Container(name) => {
                // What is on show would otherwise be taken for the new container's.
                (self.target.container, self.listing, self.stop) = (Some(name), None, None);
                self.path.clone_from(&self.asked);
                self.open(self.asked.clone())
            }
            Input::Download(path) => {
                let path = path.unwrap_or_else(|| self.path.clone());
                let operation = Operation::Download(path.clone());
                self.transfers.download(path, &self.target, operation)
            }
            Input::Upload(files) => self.upload(files),
            Input::Transfer(input) => self.transfers.input(input),
        }
    }

    fn upload(&mut self, files: Vec<LocalFile>) -> Vec<ToolEffect> {
        let Some(folder) = self.upload_folder().map(str::to_owned) else {
            let notice = PageEffect::Notify("Open the folder to upload to first.".into());
            return [release(files), vec![ToolEffect::Page(notice)]].concat();
        };
        let mut effects = self.transfers.upload(&self.target, &folder, files);
        if self.edited {
            effects.extend(self.open(folder));
        }
        effects
    }

    fn listed(&mut self, event: Event) {
        match event {
            Event::Containers(all, chosen) => {
                (self.containers, self.target.container) = (all, Some(chosen));
            }
            Event::Listing(folder, entries, whole) => {
                if !self.edited {
                    self.path.clone_from(&folder);
                }
                self.listing = Some(Rc::new(Listing {
                    folder,
                    entries,
                    whole,
                }));
            }
            Event::End(end) => (self.stop, self.loading) = (end.err(), false),
            _ => {}
        }
    }
}

impl Tool for Files {
    type Input = Input;

    fn update(&mut self, message: ToolMessage<Input>) -> Vec<ToolEffect> {
        match message {
            ToolMessage::Opened | ToolMessage::Renewed => vec![self.list()],
            ToolMessage::Input(input) => self.input(input),
            ToolMessage::Reported(LIST, event) => {
                self.listed(event);
                Vec::new()
            }
            ToolMessage::Reported(job, event) => {
                let written = matches!(event, Event::End(Ok(_))) && self.transfers.is_upload(job);
                let mut effects = Vec::from_iter(written.then(|| self.list()));
                effects.extend(self.transfers.report(job, event));
                effects
            }
            ToolMessage::Elapsed(job) => self.transfers.elapsed(job),
            ToolMessage::PieceSent(job, readable) => self.transfers.piece_sent(job, readable),
            _ => Vec::new(),
        }
    }
}
