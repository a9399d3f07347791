//! All that the reader of a log has chosen, and the same as a link's query.

use porthole_protocol::operation::LogOptions;

use super::level::Level;
use super::sieve::Wanted;
use crate::route::Query;
use crate::time;

const DEFAULT_TAIL: u32 = 1000;
const LEVELS: [(&str, Level); 3] = [
    ("info", Level::Info),
    ("warning", Level::Warning),
    ("error", Level::Error),
];

#[derive(Debug, Clone, PartialEq)]
pub struct Choices {
    /// In place of the one that the link's path names.
    pub container: Option<String>,
    pub tail: Option<u32>,
    /// In seconds before now.
    pub since: Option<u32>,
    /// In seconds since the Unix epoch. Either one overrides the two above.
    pub from: Option<u64>,
    pub until: Option<u64>,
    pub follow: bool,
    pub previous: bool,
    pub wanted: Wanted,
    pub timed: bool,
    pub wrap: bool,
    /// Whether JSON and progress lines are shown readably, and not as they were written.
    pub readable: bool,
}

/// Whoever names a time means all of its lines.
fn default_tail(since: Option<u32>) -> Option<u32> {
    since.is_none().then_some(DEFAULT_TAIL)
}

impl Default for Choices {
    fn default() -> Self {
        Self::read(&Query::default()).0
    }
}

impl Choices {
    /// Also gives the names of the values that cannot be read, which are left at their defaults.
    pub(super) fn read(query: &Query) -> (Self, Vec<&'static str>) {
        let mut unread = Vec::new();
        let mut number = |name, read: fn(&str) -> Option<u64>| {
            let text = query.get(name);
            unread.extend((!text.is_empty() && read(&text).is_none()).then_some(name));
            read(&text)
        };
        let count = |text: &str| text.parse::<u32>().ok().filter(|it| *it > 0).map(u64::from);
        let last = (query.get("last") != "all").then(|| number("last", count).map(|it| it as u32));
        let since = number("since", count).map(|it| it as u32);
        let tail = last.and_then(|lines| lines.or(default_tail(since)));
        let (from, until) = (number("from", time::typed), number("until", time::typed));
        let level = number("level", |text| {
            LEVELS
                .iter()
                .position(|it| it.0 == text)
                .map(|it| it as u64)
        });
        let is = |name, value| query.get(name) == value;
        let choices = Self {
            container: Some(query.get("container")).filter(|it| !it.is_empty()),
            tail,
            since,
            from,
            until,
            follow: !is("follow", "no"),
            previous: is("previous", "yes"),
            wanted: Wanted {
                search: query.get("search"),
                exclude: query.get("exclude"),
                regex: is("regex", "yes"),
                only_matches: is("only", "yes"),
                level: level.map_or(Level::Debug, |it| LEVELS[it as usize].1),
            },
            timed: is("times", "yes"),
            wrap: !is("wrap", "no"),
            readable: !is("readable", "no"),
        };
        (choices, unread)
    }

    pub(super) fn query(&self) -> Query {
        let (yes, no) = (
            |on| if on { "yes" } else { "" },
            |on| if on { "" } else { "no" },
        );
        let at = |at: Option<u64>| at.map(|it| time::text(it) + "Z").unwrap_or_default();
        let last = match self.tail {
            tail if tail == default_tail(self.since) => String::new(),
            tail => tail.map_or("all".into(), |it| it.to_string()),
        };
        let wanted = &self.wanted;
        Query::of(&[
            ("container", self.container.as_deref().unwrap_or_default()),
            ("search", &wanted.search),
            ("only", yes(wanted.only_matches)),
            ("exclude", &wanted.exclude),
            ("regex", yes(wanted.regex)),
            (
                "level",
                LEVELS
                    .iter()
                    .find(|it| it.1 == wanted.level)
                    .map_or("", |it| it.0),
            ),
            ("last", &last),
            (
                "since",
                &self.since.map(|it| it.to_string()).unwrap_or_default(),
            ),
            ("from", &at(self.from)),
            ("until", &at(self.until)),
            ("follow", no(self.follow)),
            ("previous", yes(self.previous)),
            ("times", yes(self.timed)),
            ("wrap", no(self.wrap)),
            ("readable", no(self.readable)),
        ])
    }

    /// Takes the place of any range. A number of lines that was chosen stays.
    pub(super) fn set_since(&mut self, since: Option<u32>) {
        if self.tail == default_tail(self.since) {
            self.tail = default_tail(since);
        }
        (self.since, self.from, self.until) = (since, None, None);
    }

    pub fn has_range(&self) -> bool {
        self.from.is_some() || self.until.is_some()
    }

    /// What the gateway is asked for.
    pub fn options(&self) -> LogOptions {
        LogOptions {
            follow: self.follow,
            previous: self.previous,
            since: self.since.filter(|_| !self.has_range()),
            from: self.from,
            until: self.until,
            // A node counts from the end of its log, and not from that of the range.
            tail: self.tail.filter(|_| !self.has_range()),
            ..LogOptions::default()
        }
    }
}
