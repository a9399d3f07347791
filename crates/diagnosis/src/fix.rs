//! What to do about a failure.

use porthole_protocol::target::{Target, is_name};
use serde::Serialize;

use crate::text::{printable, scrub};

/// One thing to do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Fix {
    /// What it does, in a few words.
    pub title: String,
    /// More about it.
    pub text: Option<String>,
    /// Something to copy.
    pub snippet: Option<Snippet>,
    /// What a console can do in place of the snippet, and where.
    #[serde(skip)]
    pub step: Option<(Step, Target)>,
}

/// Something that a console can do itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// Show the pod's state and events.
    Overview,
    /// Show the log from before the container's last restart.
    PreviousLog,
    /// Show the logs of all the pod's containers.
    Logs,
    /// List the namespace's pods.
    Pods,
    /// Offer a shell in a copy of the pod.
    Copy,
    /// Offer a debug container.
    DebugContainer,
}

/// Text to copy as it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Snippet {
    /// `shell`, `yaml`, `nginx` or `python`.
    pub language: &'static str,
    /// The text, with no final newline.
    pub code: String,
}

impl Fix {
    pub(crate) fn new(title: &str) -> Self {
        Self {
            title: title.to_owned(),
            text: None,
            snippet: None,
            step: None,
        }
    }

    pub(crate) fn text(mut self, text: &str) -> Self {
        self.text = Some(text.to_owned());
        self
    }

    pub(crate) fn snippet(mut self, language: &'static str, code: &str) -> Self {
        let code = code.trim_end().to_owned();
        self.snippet = Some(Snippet { language, code });
        self
    }

    pub(crate) fn shell(self, code: &str) -> Self {
        self.snippet("shell", code)
    }

    /// A pasted error names no cluster, so nothing can be done about it here.
    pub(crate) fn step(mut self, step: Step, target: &Target) -> Self {
        let is_known = !target.cluster.is_empty() && is_name(&target.namespace);
        let is_whole = is_known && (step == Step::Pods || is_name(&target.pod));
        self.step = is_whole.then(|| (step, target.clone()));
        self
    }

    /// The fix as plain text that is safe to share and to print.
    pub fn report(&self) -> String {
        let mut out = format!("Fix: {}\n", self.title);
        if let Some(text) = &self.text {
            out += &format!("{text}\n");
        }
        if let Some(Snippet { language, code }) = &self.snippet {
            out += &format!("```{language}\n{code}\n```\n");
        }
        printable(&scrub(&out))
    }
}
