//! What is searched for in a log, and which of its lines are left out.

use std::ops::Range;

use porthole_protocol::operation::Line;
use regex_lite::{Regex, RegexBuilder};

use super::level::Level;

/// The most memory of a compiled expression. With that, matching takes linear time, whoever wrote the link.
const MAX_REGEX_BYTES: usize = 64 * 1024;

/// What the user has asked for.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Wanted {
    pub search: String,
    pub exclude: String,
    /// Whether those two are regular expressions.
    pub regex: bool,
    /// Whether lines without a match are left out.
    pub only_matches: bool,
    /// The least that is shown.
    pub level: Level,
}

/// The same, ready for use.
#[derive(Default)]
pub struct Sieve {
    pub wanted: Wanted,
    pub search: Pattern,
    pub exclude: Pattern,
}

impl Sieve {
    pub(super) fn new(wanted: Wanted) -> Self {
        Self {
            search: Pattern::new(&wanted.search, wanted.regex),
            exclude: Pattern::new(&wanted.exclude, wanted.regex),
            wanted,
        }
    }

    /// Whether `line` is left out, and whether it is a match. A note is never left
    /// out for its level or its words, since it may say that lines are missing.
    pub(super) fn judge(&self, line: &Line, level: Level) -> (bool, bool) {
        let is_barred =
            line.kind == Line::OUTPUT && (level < self.wanted.level || self.exclude.fits(line));
        let is_hit = !is_barred && self.search.fits(line);
        let must_hit = self.wanted.only_matches && self.search.is_set();
        (is_barred || (must_hit && !is_hit), is_hit)
    }
}

/// Something to find, in either case.
#[derive(Default)]
pub enum Pattern {
    #[default]
    Empty,
    /// In lower case.
    Text(String),
    Regex(Regex),
    /// Why it is no regular expression. It fits nothing.
    Unreadable(String),
}

impl Pattern {
    fn new(typed: &str, regex: bool) -> Self {
        if typed.is_empty() {
            return Self::Empty;
        }
        if !regex {
            return Self::Text(lower(typed));
        }
        // The library folds only ASCII, and `\S` must not become `\s`.
        let folded: String = typed
            .chars()
            .map(|c| if c.is_ascii() { c } else { small(c) })
            .collect();
        let built = RegexBuilder::new(&folded)
            .case_insensitive(true)
            .size_limit(MAX_REGEX_BYTES)
            .build();
        built.map_or_else(|error| Self::Unreadable(error.to_string()), Self::Regex)
    }

    pub fn is_set(&self) -> bool {
        matches!(self, Self::Text(_) | Self::Regex(_))
    }

    pub fn problem(&self) -> Option<&str> {
        match self {
            Self::Unreadable(why) => Some(why),
            _ => None,
        }
    }

    pub(super) fn is_in(&self, text: &str) -> bool {
        match self {
            Self::Text(part) => lower(text).contains(part),
            Self::Regex(regex) => regex.is_match(&lower(text)),
            _ => false,
        }
    }

    /// Whether `line` has it, as it is shown or as it was written.
    fn fits(&self, line: &Line) -> bool {
        self.is_in(&line.text) || line.raw.as_ref().is_some_and(|raw| self.is_in(&raw.0))
    }

    /// The first `most` places in `text` that have it.
    pub fn places(&self, text: &str, most: usize) -> Vec<Range<usize>> {
        let text = lower(text);
        match self {
            Self::Text(part) => (text
                .match_indices(part)
                .take(most)
                .map(|(at, it)| at..at + it.len()))
            .collect(),
            Self::Regex(regex) => regex
                .find_iter(&text)
                .take(most)
                .map(|it| it.range())
                .collect(),
            _ => Vec::new(),
        }
    }
}

/// `text` in lower case, with each character still in its place.
fn lower(text: &str) -> String {
    match text.is_ascii() {
        true => text.to_ascii_lowercase(),
        false => text.chars().map(small).collect(),
    }
}

fn small(c: char) -> char {
    let small = if c == 'ς' {
        Some('σ')
    } else {
        c.to_lowercase().next()
    };
    small
        .filter(|it| it.len_utf8() == c.len_utf8())
        .unwrap_or(c)
}
