//! What doctor found, as text and as JSON.

use porthole_diagnosis::{Diagnosis, scrub};
use porthole_protocol::target::Target;
use serde::Serialize;

/// Every check, in order.
#[derive(Serialize)]
pub struct Report {
    /// Whether exec worked, in each way that could be tried.
    pub ok: bool,
    pub target: Target,
    pub checks: Vec<Check>,
}

/// One step of the walk.
#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub result: Verdict,
    /// What was seen, in one line.
    pub detail: String,
    pub diagnosis: Option<Diagnosis>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Ok,
    Failed,
    NotTried,
}

impl Check {
    pub fn new(name: &'static str, result: Verdict, detail: &str) -> Self {
        // A server's text must not start a line of its own.
        let detail = scrub(detail).replace('\n', " ");
        Self {
            name,
            result,
            detail,
            diagnosis: None,
        }
    }

    pub fn failed(name: &'static str, diagnosis: Diagnosis) -> Self {
        let detail = format!("{}: {}", diagnosis.code.as_str(), diagnosis.summary);
        Self {
            diagnosis: Some(diagnosis),
            ..Self::new(name, Verdict::Failed, &detail)
        }
    }

    pub fn line(&self) -> String {
        let result = match self.result {
            Verdict::Ok => "ok",
            Verdict::Failed => "FAILED",
            Verdict::NotTried => "not tried",
        };
        format!("{result:<9}  {:<16}  {}\n", self.name, self.detail)
    }
}

impl Report {
    /// Each diagnosis in full, once, under the checks that led to it.
    pub fn details(&self, only_named: bool) -> String {
        let mut groups: Vec<(&Diagnosis, Vec<&str>)> = Vec::new();
        for check in &self.checks {
            let Some(diagnosis) = &check.diagnosis else {
                continue;
            };
            match groups
                .iter_mut()
                .find(|(other, _)| other.summary == diagnosis.summary)
            {
                Some((_, names)) => names.push(check.name),
                None => groups.push((diagnosis, vec![check.name])),
            }
        }
        let section = |(diagnosis, names): (&Diagnosis, Vec<&str>)| {
            format!(
                "\n== {} ==\n{}",
                names.join(", "),
                diagnosis.report_for(only_named)
            )
        };
        groups.into_iter().map(section).collect()
    }
}
