//! Files that were dropped on a terminal. They go to its working directory
//! or, unless the container's terminals are all in one, where the user says.

use std::mem::take;

use porthole_protocol::operation::{Event, Operation};
use porthole_protocol::target::Target;

use super::transfers::{self, LocalFile, Transfers, release};
use super::{Job, Tool, ToolEffect, ToolMessage};

const FIND: Job = Job(0);

#[derive(Clone)]
pub enum Input {
    Dropped(Target, Vec<LocalFile>),
    Folder(String),
    GiveUp,
    Transfer(transfers::Input),
}

#[derive(Default)]
pub struct Dropped {
    /// While the user is asked for a folder, those that terminals are in.
    pub asking: Option<Vec<String>>,
    pub transfers: Transfers,
    /// The files that have no folder yet, and their container.
    waiting: Vec<LocalFile>,
    target: Target,
}

impl Dropped {
    /// Uploads the waiting files to `folder`, or gives them up.
    fn settle(&mut self, folder: Option<&str>) -> Vec<ToolEffect> {
        self.asking = None;
        let files = take(&mut self.waiting);
        let mut effects = match folder {
            Some(folder) => self.transfers.upload(&self.target, folder, files),
            None => release(files),
        };
        effects.push(FIND.cancel());
        effects
    }
}

impl Tool for Dropped {
    type Input = Input;

    fn update(&mut self, message: ToolMessage<Input>) -> Vec<ToolEffect> {
        match message {
            ToolMessage::Input(Input::Dropped(target, files)) => {
                self.target = target;
                self.waiting.extend(files);
                vec![FIND.operate(&self.target, Operation::Directories)]
            }
            ToolMessage::Input(Input::Folder(folder)) => self.settle(Some(&folder)),
            ToolMessage::Input(Input::GiveUp) => self.settle(None),
            ToolMessage::Input(Input::Transfer(input)) => self.transfers.input(input),
            ToolMessage::Reported(FIND, event) => {
                match event {
                    Event::Directories(only) if only.len() == 1 && !only[0].is_empty() => {
                        return self.settle(Some(&only[0]));
                    }
                    Event::Directories(mut all) => {
                        all.retain(|folder| !folder.is_empty());
                        self.asking = Some(all);
                    }
                    Event::End(Err(_)) => self.asking = Some(Vec::new()),
                    _ => {}
                }
                Vec::new()
            }
            ToolMessage::Reported(job, event) => self.transfers.report(job, event),
            ToolMessage::Elapsed(job) => self.transfers.elapsed(job),
            ToolMessage::PieceSent(job, readable) => self.transfers.piece_sent(job, readable),
            _ => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::FileId;
    use crate::tools::testing::{Harness, target};
    use crate::tools::transfers::tests::file;

    fn dropped_among(folders: &[&str]) -> Harness<Dropped> {
        let mut page = Harness::open(Dropped::default());
        page.input(Input::Dropped(target(), vec![file(0, 1)]));
        let folders = folders.iter().map(|it| (*it).into()).collect();
        page.report(FIND, Event::Directories(folders));
        page
    }

    #[test]
    fn one_known_directory_needs_no_question() {
        let page = dropped_among(&["/work"]);
        assert_eq!(page.tool.asking, None);
        assert_eq!(page.tool.transfers.list[0].name, "/work/f0");
    }

    #[test]
    fn a_directory_that_cannot_be_read_may_be_this_terminals() {
        let mut page = dropped_among(&["/work", ""]);
        assert_eq!(page.tool.asking, Some(vec!["/work".into()]));
        page.input(Input::GiveUp);
        assert_eq!(page.effects, [ToolEffect::Release(FileId(0))]);
        assert!(page.jobs.is_empty() && page.tool.transfers.list.is_empty());
    }
}
