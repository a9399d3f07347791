//! The result of an inquiry, and its plain-text report.

use porthole_protocol::target::Target;
use serde::Serialize;

use crate::code::{Code, Hop};
use crate::grant::Grant;
use crate::text::{printable, scrub};

/// What failed, where, and what to do about it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis {
    /// The hop that failed. If not [`understood`](Self::understood), it is
    /// only the one that reported the error.
    pub hop: Hop,
    /// The kind of failure.
    pub code: Code,
    /// One plain sentence.
    pub summary: String,
    /// The words of whoever failed, less anything that looks like a token.
    pub server_said: Option<String>,
    /// The possible causes, where the evidence fits several.
    pub causes: Vec<String>,
    /// What to do, apart from the [`grant`](Self::grant).
    pub fixes: Vec<Fix>,
    /// The missing RBAC permissions.
    pub grant: Option<Grant>,
    /// What to know before applying a fix, the grant's dangers included.
    pub warnings: Vec<String>,
    /// Other containers that the user may have meant.
    pub suggestions: Vec<Suggestion>,
    /// Whether the user's own token is at fault, so that another is needed.
    pub token_rejected: bool,
    /// Whether the error was recognised at all.
    pub understood: bool,
}

/// One thing to do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Fix {
    /// What it does, in a few words.
    pub title: String,
    /// More about it.
    pub text: Option<String>,
    /// Something to copy.
    pub snippet: Option<Snippet>,
}

/// Text to copy as it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Snippet {
    /// `shell`, `yaml`, `nginx` or `python`.
    pub language: &'static str,
    /// The text, with no final newline.
    pub code: String,
}

/// A container to try instead.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Suggestion {
    /// Its name, and why it is offered.
    pub label: String,
    /// Where it is.
    pub target: Target,
}

impl Fix {
    pub(crate) fn new(title: &str) -> Self {
        Self {
            title: title.to_owned(),
            text: None,
            snippet: None,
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

impl Diagnosis {
    pub(crate) fn new(code: Code, summary: &str) -> Self {
        Self {
            hop: code.hop(),
            code,
            summary: summary.to_owned(),
            server_said: None,
            causes: Vec::new(),
            fixes: Vec::new(),
            grant: None,
            warnings: Vec::new(),
            suggestions: Vec::new(),
            token_rejected: false,
            understood: code != Code::Unknown,
        }
    }

    pub(crate) fn unknown(reported_by: Hop) -> Self {
        let summary = "This error is not understood, so it is shown as it came.";
        Self::new(Code::Unknown, summary).at(reported_by)
    }

    pub(crate) fn at(mut self, hop: Hop) -> Self {
        self.hop = hop;
        self
    }

    /// Records the server's words, unless better ones are there already.
    pub(crate) fn said(mut self, words: &str) -> Self {
        if self.server_said.is_none() && !words.trim().is_empty() {
            self.server_said = Some(scrub(words.trim()));
        }
        self
    }

    pub(crate) fn causes(mut self, causes: &[&str]) -> Self {
        self.causes
            .extend(causes.iter().map(|&cause| cause.to_owned()));
        self
    }

    pub(crate) fn fix(mut self, fix: Fix) -> Self {
        self.fixes.push(fix);
        self
    }

    pub(crate) fn warn(mut self, warning: &str) -> Self {
        self.warnings.push(warning.to_owned());
        self
    }

    pub(crate) fn granting(mut self, grant: Option<Grant>) -> Self {
        self.warnings.extend(grant.iter().flat_map(Grant::warnings));
        self.grant = grant;
        self
    }

    /// All of it as plain text that is safe to share and to print: it holds no
    /// token and no control character.
    pub fn report(&self) -> String {
        self.report_for(false)
    }

    /// [`Diagnosis::report`], with a choice of the grant's form.
    pub fn report_for(&self, only_this_object: bool) -> String {
        let mut out = format!("{}\nCode: {}\n", self.summary, self.code.as_str());
        if self.understood {
            out += &format!("Hop: {}\n", self.hop.label());
        }
        if let Some(words) = &self.server_said {
            let words = words.replace("\r\n", "\n").replace('\n', "\n  ");
            out += &format!("The error: {words}\n");
        }
        if !self.causes.is_empty() {
            out += "Possible causes:\n";
        }
        for cause in &self.causes {
            out += &format!("- {cause}\n");
        }
        for warning in &self.warnings {
            out += &format!("Warning: {warning}\n");
        }
        for suggestion in &self.suggestions {
            out += &format!("Try: {}\n", suggestion.label);
        }
        let mut out = printable(&scrub(&out));
        let granted = self
            .grant
            .as_ref()
            .map(|grant| grant.fixes(only_this_object));
        for fix in granted.iter().flatten().chain(&self.fixes) {
            out.push('\n');
            out += &fix.report();
        }
        out
    }
}
