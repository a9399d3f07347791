//! The result of an inquiry, and its plain-text report.

use porthole_protocol::failure::Failure;
use porthole_protocol::target::Target;
use serde::Serialize;

use crate::code::{Code, Hop};
use crate::fix::Fix;
use crate::grant::MissingRights;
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
    pub grant: Option<MissingRights>,
    /// What to know before applying a fix, the grant's dangers included.
    pub warnings: Vec<String>,
    /// Other containers that the user may have meant.
    pub suggestions: Vec<Suggestion>,
    /// Whether the user's own token is at fault, so that another is needed.
    pub token_rejected: bool,
    /// Whether the error was recognised at all.
    pub understood: bool,
}

/// A container to try instead.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Suggestion {
    /// Its name, and why it is offered.
    pub label: String,
    /// Where it is.
    pub target: Target,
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

    /// `failure` as it came, for a page that could not fetch the code of an inquiry.
    pub fn unexplained(failure: &Failure) -> Self {
        let summary = "The part of the page that explains errors could not be fetched, so this one is shown as it came.";
        let reported_by = match failure {
            Failure::Cluster { .. } => Hop::ApiServer,
            Failure::Stream { .. } | Failure::NotStarted { .. } => Hop::Kubelet,
            _ => Hop::Gateway,
        };
        let mut diagnosis = Self::new(Code::Unknown, summary).at(reported_by);
        diagnosis.token_rejected = failure.cluster_status() == Some(401);
        diagnosis.said(&failure.message())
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

    pub(crate) fn granting(mut self, grant: Option<MissingRights>) -> Self {
        self.warnings
            .extend(grant.iter().flat_map(MissingRights::warnings));
        self.grant = grant;
        self
    }

    /// All of it as plain text that is safe to share and to print: it holds no
    /// token and no control character.
    pub fn report(&self) -> String {
        self.report_for(false)
    }

    /// The hop that failed, if that is known. None has where a shell was ended on purpose.
    pub fn broken_hop(&self) -> Option<Hop> {
        (self.understood && self.code != Code::SessionEnded).then_some(self.hop)
    }

    /// [`Diagnosis::report`], with a choice of the grant's form.
    pub fn report_for(&self, only_this_object: bool) -> String {
        let mut out = format!("{}\nCode: {}\n", self.summary, self.code.as_str());
        if let Some(hop) = self.broken_hop() {
            out += &format!("Hop: {}\n", hop.label());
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
