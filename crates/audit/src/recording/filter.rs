//! Which recordings a query asks for.

use jiff::Timestamp;
use porthole_protocol::api::recordings::{About, Query};
use porthole_protocol::failure::{Failure, Refusal};

use super::name::{Name, day, stamp};

/// What filters look at in a header, in lower case.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Terms {
    user: String,
    place: String,
    reason: String,
    durable: String,
}

impl Terms {
    pub fn of(about: &About) -> Self {
        let lower = |text: Option<&str>| text.unwrap_or_default().to_lowercase();
        Self {
            user: lower(about.user.as_deref()),
            place: lower(about.node.as_deref().or(Some(&about.pod))),
            reason: lower(about.reason.as_deref()),
            durable: lower(about.durable.as_deref()),
        }
    }

    /// How many bytes of text it holds.
    pub fn bytes(&self) -> usize {
        self.user.len() + self.place.len() + self.reason.len() + self.durable.len()
    }
}

/// A query, ready to be matched.
pub struct Filter {
    pub namespace: String,
    terms: Terms,
    /// Ids must sort at or after the first, and before the second.
    ids: (String, Option<String>),
}

impl Filter {
    /// It fails for a time that cannot be read.
    pub fn new(query: &Query) -> Result<Self, Failure> {
        let lower = |text: &str| text.trim().to_lowercase();
        let before = query.before.clone().filter(|it| day(it).is_some());
        let until = time("until", &query.until)?.into_iter().chain(before).min();
        Ok(Self {
            namespace: lower(&query.namespace),
            terms: Terms {
                user: lower(&query.user),
                place: lower(&query.pod),
                reason: lower(&query.reason),
                durable: lower(&query.durable),
            },
            ids: (time("since", &query.since)?.unwrap_or_default(), until),
        })
    }

    /// Whether the folder of `date` can hold a match.
    pub fn takes_day(&self, date: &str) -> bool {
        day(&self.ids.0).is_none_or(|first| first <= date) && self.is_early_enough(date)
    }

    /// Whether a recording matches, as far as its name tells.
    pub fn takes_name(&self, name: &Name) -> bool {
        (self.namespace.is_empty() || self.namespace == name.namespace)
            && self.ids.0 <= name.id
            && self.is_early_enough(&name.id)
    }

    fn is_early_enough(&self, id: &str) -> bool {
        self.ids.1.as_deref().is_none_or(|end| id < end)
    }

    /// Whether a name does not tell all.
    pub fn needs_terms(&self) -> bool {
        self.terms != Terms::default()
    }

    /// Whether it matches in the rest.
    pub fn takes_terms(&self, name: &Name, terms: &Terms) -> bool {
        let wanted = &self.terms;
        (terms.user.contains(&wanted.user) || name.owner == wanted.user)
            && terms.place.contains(&wanted.place)
            && terms.reason.contains(&wanted.reason)
            && (wanted.durable.is_empty() || terms.durable == wanted.durable)
    }
}

/// `text`, which is a time or a date in UTC, as ids begin.
fn time(key: &str, text: &str) -> Result<Option<String>, Failure> {
    // A query turns an unescaped plus into a space.
    let text = match text.trim().split_once(['T', 't']) {
        Some((date, time)) => format!("{date}T{}", time.replace(' ', "+")),
        None => text.trim().to_owned(),
    };
    if text.is_empty() {
        return Ok(None);
    }
    let parsed = (text.parse::<Timestamp>()).or_else(|_| format!("{text}T00:00:00Z").parse());
    let message =
        format!("{key} must be a date or a time with its zone, such as 2026-03-02T09:00:00Z");
    let parsed = parsed.map_err(|_| Failure::gateway(Refusal::BadRequest, message))?;
    Ok(Some(stamp(parsed.max(Timestamp::UNIX_EPOCH))))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn matches(query: Value) -> bool {
        let filter = Filter::new(&serde_json::from_value(query).unwrap()).unwrap();
        let about = json!({"user": "Ann@example.com", "namespace": "web", "pod": "api-0", "reason": "INC-7 Größe"});
        let about: About = serde_json::from_value(about).unwrap();
        let name = Name::new(&about, "0a1b", "2026-03-02T09:00:00Z".parse().unwrap());
        filter.takes_day("20260302")
            && filter.takes_name(&name)
            && filter.takes_terms(&name, &Terms::of(&about))
    }

    #[test]
    fn each_filter_takes_and_leaves() {
        for (key, taken, left) in [
            ("user", " ann@", "bob"),
            ("user", "0a1b", "0a1"),
            ("namespace", "web", "we"),
            ("pod", "API", "api-1"),
            ("reason", "größe", "inc-8"),
            ("since", "2026-03-02", "2026-03-03"),
            (
                "since",
                "2026-03-02T10:00:00 01:00",
                "2026-03-02T09:00:00.001Z",
            ),
            ("until", "2026-03-02T09:00:01Z", "2026-03-02T09:00:00Z"),
            ("before", "20260303", "20260302"),
        ] {
            assert!(matches(json!({key: taken})), "{key}: {taken}");
            assert!(!matches(json!({key: left})), "{key}: {left}");
        }
        assert!(!matches(json!({"user": "ann", "pod": "db"})));
    }

    #[test]
    fn a_time_with_no_zone_is_refused() {
        for text in ["yesterday", "2026-03-02T09:00"] {
            assert!(
                time("since", text)
                    .unwrap_err()
                    .message()
                    .starts_with("since must")
            );
        }
    }
}
