//! The text of a line.

use jiff::Timestamp;
use porthole_diagnosis::{Action, Context, Inquiry, printable};
use porthole_protocol::claims::Shape;
use porthole_protocol::failure::Failure;
use porthole_protocol::target::{Target, is_name};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::outcome::Outcome;
use crate::party::Party;

/// The version of the format. Fields and values may be added within one.
const VERSION: u32 = 1;
/// The most bytes of one field, and of one from a caller whom no cluster has accepted.
const FIELD: usize = 32 * 1024;
const STRANGERS_FIELD: usize = 256;

#[derive(Serialize)]
struct Line<'a> {
    version: u32,
    time: String,
    event: &'a str,
    #[serde(flatten)]
    fields: &'a Map<String, Value>,
}

/// A whole line, with nothing in it that a terminal would obey or a reader take for a line's end.
pub fn render(event: &str, fields: &Map<String, Value>) -> String {
    let line = Line {
        version: VERSION,
        time: format!("{:.3}", Timestamp::now()),
        event,
        fields,
    };
    printable(&serde_json::to_string(&line).expect("a line is plain data")) + "\n"
}

/// What the lines of one activity share.
#[derive(Clone)]
pub struct Subject {
    action: &'static str,
    party: Party,
    target: Target,
    fields: Map<String, Value>,
}

impl Subject {
    /// `details` is an object of further fields.
    pub fn new(action: &'static str, party: Party, target: &Target, details: Value) -> Self {
        let who = party.fields();
        let mut subject = Self {
            action,
            party,
            target: target.clone(),
            fields: Map::new(),
        };
        subject.set("action", action.into());
        for object in [who, json!(target), details] {
            for (key, value) in object.as_object().into_iter().flatten() {
                subject.set(key, value.clone());
            }
        }
        subject
    }

    /// The key of its user, if a cluster has accepted them.
    pub fn user(&self) -> Option<porthole_basics::ids::Digest> {
        self.party.identity.as_ref().map(|it| it.key)
    }

    /// Sets a field, unless `value` is empty.
    pub fn set(&mut self, key: &str, mut value: Value) {
        if value.is_null() || value == "" {
            return;
        }
        let mut room = self
            .party
            .identity
            .as_ref()
            .map_or(STRANGERS_FIELD, |_| FIELD);
        let has_token = |text: &str| (self.party.token.iter()).any(|it| text.contains(it.reveal()));
        // A name can look like a token, as `kubeconfig-updater-7d9f` does.
        let is_kept = match key {
            "user" | "owner" => true,
            "tokenSubject" | "recording" => value.as_str().is_some_and(|name| name.len() <= room),
            "namespace" | "pod" | "container" | "node" => {
                (value.as_str()).is_some_and(|name| is_name(name) && !has_token(name))
            }
            _ => false,
        };
        if !is_kept && self.clean(&mut value, &mut room) {
            self.fields.insert("truncated".into(), true.into());
        }
        self.fields.insert(key.into(), value);
    }

    /// Takes tokens out of `value`, and says whether it had to be cut to fit in `room`.
    fn clean(&self, value: &mut Value, room: &mut usize) -> bool {
        match value {
            Value::String(text) => {
                *text = self.party.redact(text);
                let (whole, kept) = (text.len(), text.floor_char_boundary(*room));
                text.truncate(kept);
                *room = room.saturating_sub(whole + 1);
                kept < whole
            }
            Value::Array(items) => {
                let (mut cut, mut before) = (false, Value::Null);
                items.retain_mut(|item| {
                    if std::mem::replace(&mut before, item.clone()) == "--token" {
                        *item = "<token>".into();
                    }
                    let fits = *room > 0;
                    cut |= !fits || self.clean(item, room);
                    fits
                });
                cut
            }
            _ => false,
        }
    }

    /// The line of `event`.
    pub fn line(&self, event: &str, outcome: Option<&Outcome>) -> String {
        let Some(outcome) = outcome else {
            return render(event, &self.fields);
        };
        let mut ended = self.clone();
        ended.set("outcome", outcome.name().into());
        match outcome {
            Outcome::Exited(code) => ended.set("exitCode", (*code).into()),
            Outcome::Problem(words) => ended.set("reason", words.as_str().into()),
            Outcome::Failed(failure) | Outcome::Revoked(failure) => {
                ended.set("code", self.code(failure).into());
                ended.set("reason", failure.message().into());
            }
            Outcome::Succeeded | Outcome::Closed | Outcome::Unknown => {}
        }
        render(event, &ended.fields)
    }

    /// The diagnosis from the failure alone: the log asks the cluster nothing.
    fn code(&self, failure: &Failure) -> &'static str {
        let context = Context {
            action: match self.action {
                _ if self.party.identity.is_none() => Action::SignIn,
                "logs" => Action::Logs,
                "preview" | "port-forward" => Action::Forward,
                _ => Action::Exec,
            },
            target: self.target.clone(),
            token: self.party.token.as_ref().map(Shape::of),
            now: Timestamp::now().as_second(),
            ..Context::default()
        };
        let diagnosis = Inquiry::new(failure.clone(), context).conclude();
        diagnosis.code.as_str()
    }
}

#[cfg(test)]
mod tests {
    use porthole_protocol::token::BearerToken;

    use super::*;
    use porthole_access::Identity;

    fn line(party: &Party, details: Value) -> (String, Value) {
        let text =
            Subject::new("exec", party.clone(), &Target::default(), details).line("start", None);
        let json = serde_json::from_str(&text).unwrap();
        (text, json)
    }

    fn bearer(token: &str) -> Party {
        Party {
            token: BearerToken::new(token).ok(),
            ..Party::default()
        }
    }

    fn accepted(token: &str, name: Option<&str>) -> Party {
        let (name, key) = (name.map(str::to_owned), [7; 32]);
        Party {
            identity: Some(Identity { name, key }),
            ..bearer(token)
        }
    }

    #[test]
    fn a_command_stays_text_and_holds_no_token() {
        let odd = "a\n{\"version\":1}\x1b[2J\u{9b}\u{2028}\u{202e}";
        let command = [odd, "my-opaque-secret", "Bearer An0therSecret"];
        let (text, json) = line(
            &accepted("my-opaque-secret", Some("ann")),
            json!({"command": command}),
        );
        assert!(text.trim_end().chars().all(|c| matches!(c, ' '..='~')));
        assert_eq!(json["command"], json!([odd, "<token>", "Bearer <token>"]));
        assert_eq!(
            (&json["version"], &json["user"]),
            (&json!(1), &json!("ann"))
        );
    }

    #[test]
    fn a_flag_gives_a_token_away_and_a_name_is_not_taken_for_one() {
        let name = "kubeconfig-updater-7d9f";
        let details =
            json!({"command": ["--token", "abc", "get"], "pod": name, "node": "my-opaque-secret"});
        let (_, json) = line(&accepted("my-opaque-secret", None), details);
        assert_eq!(json["command"], json!(["--token", "<token>", "get"]));
        assert_eq!([&json["pod"], &json["node"]], [name, "<token>"]);
    }

    #[test]
    fn a_long_field_is_cut_and_the_line_says_so() {
        let (text, json) = line(&bearer("t"), json!({"command": vec!["€€"; 10_000]}));
        assert!(text.len() < 1024, "{}", text.len());
        assert_eq!(json["truncated"], true);
        let whole = "x".repeat(FIELD);
        let (_, json) = line(&accepted("t", None), json!({"path": whole}));
        assert_eq!(
            (&json["path"], &json["truncated"]),
            (&json!(whole), &Value::Null)
        );
    }

    #[test]
    fn only_an_accepted_token_is_believed_about_its_subject() {
        // {"alg":"none"} and {"sub":"ann"}.
        let jwt = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhbm4ifQ.c2ln";
        let (_, unnamed) = line(&accepted(jwt, None), json!({}));
        assert_eq!(
            (&unnamed["user"], &unnamed["tokenSubject"]),
            (&Value::Null, &json!("ann"))
        );
        assert_eq!(unnamed["userKey"], "07".repeat(16));
        assert_eq!(line(&bearer(jwt), json!({})).1.get("tokenSubject"), None);
    }
}
