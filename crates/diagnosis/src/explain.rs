//! Explaining the errors in another program's output.

use porthole_protocol::target::Target;
use serde::Serialize;

use crate::code::Code;
use crate::denial::{self, Denial};
use crate::diagnosis::Diagnosis;
use crate::evidence::{Context, Evidence};
use crate::findings::{self, client, rights};
use crate::grant::MissingRights;
use crate::margin;
use crate::text::{add, has_any, scrub, without_jwts};

/// The most text that [`explain`] reads, in bytes.
pub const MAX_EXPLAIN_LEN: usize = 8 * 1024 * 1024;

/// The most distinct errors that are explained, and that are kept as unknown.
const MAX_ERRORS: usize = 500;

/// The most of one line that is quoted, in bytes.
const MAX_QUOTE: usize = 4096;

/// Why a text cannot be explained.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ExplainError {
    /// There is no text.
    #[error("There is no text to explain.")]
    Empty,
    /// It is longer than [`MAX_EXPLAIN_LEN`].
    #[error("That is more than 8 MiB of text. Give just the part with the errors.")]
    TooLong,
    /// It holds too many different errors.
    #[error("That text has more than {MAX_ERRORS} different errors. Give a part of it at a time.")]
    TooMany,
}

/// What a text says went wrong.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    /// Each distinct error that was recognised. None has a grant of its own.
    pub diagnoses: Vec<Diagnosis>,
    /// One grant that lifts every denial among them.
    pub grant: Option<MissingRights>,
    /// What to know before applying the grant.
    pub warnings: Vec<String>,
    /// The lines that were not understood, as they came but for tokens: those
    /// that look like errors or, if nothing was recognised, all of them.
    pub unknown: Vec<String>,
    /// How many more such lines there are than `unknown` has room for.
    pub unknown_left_out: usize,
    /// The words of a handshake that failed for want of a credential.
    #[serde(skip)]
    handshake: Option<String>,
}

impl Explanation {
    /// What the text means, given that the same token can exec in `target`: if
    /// it shows a handshake that lacked a credential, the client is at fault.
    pub fn given_working_token(&self, target: &Target) -> Option<Diagnosis> {
        let words = self.handshake.as_deref()?;
        Some(client::token_not_on_socket(target).said(words))
    }
}

/// Explains a Forbidden message, a Status, a traceback or a whole log.
pub fn explain(text: &str) -> Result<Explanation, ExplainError> {
    if text.len() > MAX_EXPLAIN_LEN {
        return Err(ExplainError::TooLong);
    }
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    if text.trim().is_empty() {
        return Err(ExplainError::Empty);
    }
    // A token that was typed where a name belongs comes back as that name.
    let text = without_jwts(&text);
    let lines: Vec<&str> = text.split(['\n', '\r']).collect();
    let clean: Vec<String> = lines.iter().map(|line| plain(line)).collect();
    let Found {
        mut diagnoses,
        grants,
        names_left_out,
        unread,
        ..
    } = Found::read(&lines, &clean)?;

    let lacked_credential = |d: &Diagnosis| matches!(d.code, Code::NoToken | Code::Unauthorized);
    let handshake = lines
        .iter()
        .find(|line| has_any(line, &["Handshake status 40", "server response: 401"]));
    let handshake = handshake.filter(|_| diagnoses.iter().any(lacked_credential));

    let grant = MissingRights::merged(grants);
    let mut warnings = grant
        .as_ref()
        .map(MissingRights::warnings)
        .unwrap_or_default();
    for diagnosis in &mut diagnoses {
        diagnosis
            .warnings
            .retain(|warning| !warnings.contains(warning));
    }
    if names_left_out {
        warnings.push(format!(
            "Rules limited by name cover only the first {MAX_ERRORS} objects."
        ));
    }
    if grant.is_some() && text.contains("Failed to watch") && !text.contains("cannot watch") {
        warnings.push(
            "This program watches what it lists, so expect it to be denied watch next.".to_owned(),
        );
    }

    let (mut unknown, mut unknown_left_out) = (Vec::new(), 0);
    for index in unread {
        if !diagnoses.is_empty() && !is_error(&clean[index]) {
            continue;
        }
        if unknown.len() < MAX_ERRORS {
            add(&mut unknown, quote(lines[index]));
        } else {
            unknown_left_out += 1;
        }
    }
    Ok(Explanation {
        diagnoses,
        grant,
        warnings,
        unknown,
        unknown_left_out,
        handshake: handshake.map(|line| quote(line)),
    })
}

/// What was recognised in a text.
#[derive(Default)]
struct Found {
    diagnoses: Vec<Diagnosis>,
    grants: Vec<MissingRights>,
    /// The distinct denials so far.
    denials: Vec<Denial>,
    /// Whether some objects' names had no room.
    names_left_out: bool,
    /// The indexes of the lines that gave nothing.
    unread: Vec<usize>,
}

impl Found {
    /// Reads `clean`, which is `lines` made [`plain`].
    fn read(lines: &[&str], clean: &[String]) -> Result<Self, ExplainError> {
        let evidence = Evidence::new(Context::default());
        let mut found = Self::default();
        // Denials are sought across lines, since they are long and often wrapped.
        let joined = clean.join("\n");
        let mut denials = denial::find(&margin::blanked(clean)).into_iter().peekable();
        let (mut start, mut covered) = (0, 0);
        for (index, line) in clean.iter().enumerate() {
            let end = start + line.len();
            while let Some((denial, range)) = denials.next_if(|(_, range)| range.start <= end) {
                let words = &joined[start.max(covered).min(range.start)..range.end];
                let after = &joined[range.end..joined.floor_char_boundary(range.end + 40)];
                covered = range.end;
                found.add_denial(&evidence, denial, words, after)?;
            }
            if covered <= start && !line.trim().is_empty() {
                match findings::of_line(&evidence, &without_escapes(line)) {
                    Some(diagnosis) => found.add(diagnosis, lines[index])?,
                    None => found.unread.push(index),
                }
            }
            start = end + 1;
        }
        // A traceback or a Status has the bare status on a line of its own.
        let kubelet = found
            .diagnoses
            .iter()
            .any(|d| d.code == Code::KubeletUnauthorized);
        found.diagnoses.retain(|d| match d.code {
            Code::Forbidden => found.denials.is_empty(),
            Code::Unauthorized => {
                !(kubelet
                    && d.server_said
                        .as_deref()
                        .is_some_and(|words| has_any(words, &["Reason:", "\"reason\""])))
            }
            _ => true,
        });
        Ok(found)
    }

    /// Takes a denial that ends `words`, and that `after` follows.
    fn add_denial(
        &mut self,
        evidence: &Evidence,
        denial: Denial,
        words: &str,
        after: &str,
    ) -> Result<(), ExplainError> {
        if self.denials.contains(&denial) {
            return Ok(());
        }
        let mut diagnosis = rights::admission(&without_escapes(words))
            .unwrap_or_else(|| rights::denied(evidence, &denial, after));
        let grant = diagnosis.grant.take();
        let is_known = self
            .diagnoses
            .iter()
            .any(|old| old.summary == diagnosis.summary);
        if is_known && self.denials.len() >= MAX_ERRORS {
            self.names_left_out = true;
            return Ok(());
        }
        self.denials.push(denial);
        self.grants.extend(grant);
        self.add(diagnosis, words)
    }

    fn add(&mut self, mut diagnosis: Diagnosis, words: &str) -> Result<(), ExplainError> {
        if self
            .diagnoses
            .iter()
            .any(|old| old.summary == diagnosis.summary)
        {
            return Ok(());
        }
        if self.diagnoses.len() == MAX_ERRORS {
            return Err(ExplainError::TooMany);
        }
        self.grants.extend(diagnosis.grant.take());
        self.diagnoses.push(diagnosis.said(&quote(words)));
        Ok(())
    }
}

/// `line` without colours, and with the quotes that the server wrote.
fn plain(line: &str) -> String {
    let mut parts = line.split("\x1b[");
    let mut out = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        out += rest.strip_prefix(['m', 'K']).unwrap_or(rest);
    }
    for quote in ["“", "”", "&quot;", "&#34;", "u0022"] {
        if out.contains(quote) {
            out = out.replace(quote, "\"");
        }
    }
    // A field of a CSV export has every quote doubled.
    if out.contains("User \"\"") {
        out = out.replace("\"\"", "\"");
    }
    out
}

fn without_escapes(line: &str) -> String {
    let parts: Vec<&str> = line
        .split('"')
        .map(|part| part.trim_end_matches('\\'))
        .collect();
    parts.join("\"")
}

/// Whether a line tells of an error, and is not just the wrapping of one.
fn is_error(line: &str) -> bool {
    let wrapping = [
        "Traceback",
        "File \"",
        "raise ",
        "During handling",
        "kubernetes.client.",
        "Reason:",
        "HTTP response headers",
        "\"status\"",
        "\"reason\"",
    ];
    let words = [
        "error",
        "forbidden",
        "denied",
        "failed",
        "fatal",
        "panic",
        "unable to",
    ];
    let is_klog_error =
        line.starts_with('E') && line[1..].starts_with(|c: char| c.is_ascii_digit());
    !wrapping
        .iter()
        .any(|start| line.trim_start().starts_with(start))
        && (is_klog_error || has_any(&line.to_ascii_lowercase(), &words))
}

fn quote(line: &str) -> String {
    let mut line = scrub(line);
    if line.len() > MAX_QUOTE {
        line.truncate(line.floor_char_boundary(MAX_QUOTE));
        line.push('…');
    }
    line
}
