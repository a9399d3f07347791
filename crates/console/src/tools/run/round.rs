//! One run of a command, with what its pods said.

use porthole_protocol::operation::{Ran, Stop};
use porthole_protocol::target::Target;
use serde::{Deserialize, Serialize};

/// How many bytes of output a run's record holds.
const KEPT_OUTPUT: usize = 256 << 10;

#[derive(Clone, Copy)]
pub enum Format {
    Text,
    Json,
}

/// The pods in which the command did the same.
#[derive(Clone, Serialize, Deserialize)]
pub struct Group {
    pub ran: Ran,
    pub pods: Vec<String>,
}

impl Group {
    /// The pod to explain a failure by: the one that its words name, if any.
    pub fn example(&self) -> &str {
        let named = |pod: &&String| matches!(&self.ran.end, Err(Stop::Failed(it)) if it.message().contains(&format!("\"{pod}\"")));
        let found = self.pods.iter().find(named).or(self.pods.first());
        found.map_or("", String::as_str)
    }

    /// Why they gave no exit code, if they gave none.
    fn error(&self) -> Option<String> {
        match self.ran.end.as_ref().err()? {
            Stop::Failed(failure) => Some(failure.message()),
            Stop::Problem(words) => Some(words.clone()),
            Stop::Exists => None,
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Round {
    pub command: String,
    pub pods: Vec<String>,
    /// In milliseconds since the Unix epoch.
    pub started: u64,
    /// The largest first.
    pub groups: Vec<Group>,
    pub stop: Option<Stop>,
    /// Whether the page that started it saw it end.
    #[serde(default)]
    pub is_over: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Export<'a> {
    cluster: &'a str,
    namespace: &'a str,
    command: &'a str,
    started_ms: u64,
    results: Vec<PodResult<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PodResult<'a> {
    pod: &'a str,
    exit_code: Option<u8>,
    error: Option<String>,
    stdout: &'a str,
    stderr: &'a str,
}

impl Round {
    fn group_of(&self, pod: &String) -> Option<&Group> {
        self.groups.iter().find(|group| group.pods.contains(pod))
    }

    /// The pods that have given no result.
    pub fn unanswered(&self) -> Vec<String> {
        let left = self.pods.iter().filter(|it| self.group_of(it).is_none());
        left.cloned().collect()
    }

    /// How many pods gave the exit code 0.
    pub fn successes(&self) -> usize {
        let good = self.groups.iter().filter(|it| it.ran.end == Ok(0));
        good.map(|it| it.pods.len()).sum()
    }

    pub(super) fn add(&mut self, pod: String, ran: Ran) {
        let mut group = match self.groups.iter().position(|it| it.ran.key == ran.key) {
            Some(place) => self.groups.remove(place),
            None => Group {
                ran,
                pods: Vec::new(),
            },
        };
        let place = group.pods.partition_point(|it| *it < pod);
        group.pods.insert(place, pod);
        let place = (self.groups).partition_point(|it| it.pods.len() >= group.pods.len());
        self.groups.insert(place, group);
    }

    /// It as JSON, with no more output than can be stored.
    pub(super) fn record(&self) -> String {
        let mut round = self.clone();
        let outputs =
            (round.groups.iter_mut()).flat_map(|it| [&mut it.ran.stdout, &mut it.ran.stderr]);
        let outputs = Vec::from_iter(outputs.filter(|it| !it.is_empty()));
        if outputs.iter().map(|it| it.len()).sum::<usize>() > KEPT_OUTPUT {
            let share = KEPT_OUTPUT / outputs.len();
            for output in outputs.into_iter().filter(|it| it.len() > share) {
                output.truncate(output.floor_char_boundary(share));
                output.push_str("\n… The rest was not kept.");
            }
        }
        serde_json::to_string(&round).unwrap_or_default()
    }

    /// A file's name and text.
    pub(super) fn export(&self, place: &Target, format: Format) -> (String, String) {
        let name = format!("run-{}-{}", place.namespace, self.started / 1000);
        match format {
            Format::Text => (name + ".txt", self.text(place)),
            Format::Json => (name + ".json", self.json(place)),
        }
    }

    fn text(&self, place: &Target) -> String {
        let mut text = format!(
            "# {} / {}\n$ {}\n",
            place.cluster, place.namespace, self.command
        );
        for group in &self.groups {
            let Ran {
                stdout,
                stderr,
                end,
                ..
            } = &group.ran;
            let code = end.as_ref().ok().map(|code| format!("exit code {code}"));
            let end = code.or(group.error()).unwrap_or_default();
            text += &format!("\n## {}: {end}\n{stdout}", group.pods.join(", "));
            if !stderr.is_empty() {
                text += &format!("\n### Error output\n{stderr}");
            }
        }
        match self.unanswered() {
            left if left.is_empty() => text,
            left => format!("{text}\n## {}: no result\n", left.join(", ")),
        }
    }

    fn json(&self, place: &Target) -> String {
        let results = self.pods.iter().map(|pod| {
            let group = self.group_of(pod);
            PodResult {
                pod,
                exit_code: group.and_then(|it| it.ran.end.clone().ok()),
                error: group.map_or(Some("no result".into()), Group::error),
                stdout: group.map_or("", |it| &it.ran.stdout),
                stderr: group.map_or("", |it| &it.ran.stderr),
            }
        });
        let export = Export {
            cluster: &place.cluster,
            namespace: &place.namespace,
            command: &self.command,
            started_ms: self.started,
            results: results.collect(),
        };
        serde_json::to_string(&export).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::testing::target;

    fn round(stdout: &str) -> Round {
        let mut round = Round {
            command: "id".into(),
            pods: vec!["a".into(), "b".into()],
            ..Round::default()
        };
        let ran = Ran {
            key: String::new(),
            stdout: stdout.into(),
            stderr: "oh\n".into(),
            end: Ok(3),
        };
        round.add("a".into(), ran);
        round
    }

    #[test]
    fn an_export_names_every_pod() {
        let export = |format| round("out\n").export(&target(), format).1;
        let text =
            "# c / ns\n$ id\n\n## a: exit code 3\nout\n\n### Error output\noh\n\n## b: no result\n";
        assert_eq!(export(Format::Text), text);
        assert!(export(Format::Json).contains(r#""pod":"b","exitCode":null,"error":"no result""#));
    }

    #[test]
    fn a_record_says_where_it_is_cut() {
        let record = round(&"é".repeat(KEPT_OUTPUT)).record();
        assert!(record.len() < KEPT_OUTPUT && record.contains("é\\n… The rest was not kept."));
    }
}
