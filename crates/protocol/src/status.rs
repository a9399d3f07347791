//! The Kubernetes Status, which ends an exec and is the body of most refusals.

use serde::Deserialize;

#[derive(Default, Deserialize)]
pub(crate) struct Status {
    /// `Success` or `Failure`.
    pub status: Option<String>,
    pub message: Option<String>,
    details: Option<Details>,
}

#[derive(Deserialize)]
struct Details {
    causes: Option<Vec<Cause>>,
}

#[derive(Deserialize)]
struct Cause {
    reason: Option<String>,
    message: Option<String>,
}

impl Status {
    pub fn parse(text: &str) -> Option<Self> {
        // Or a list would be read as the fields in their order.
        let object = Some(text).filter(|text| text.trim_start().starts_with('{'));
        serde_json::from_str(object?).ok()
    }

    pub fn exit_code(&self) -> Option<i64> {
        let mut causes = self.details.as_ref()?.causes.iter().flatten();
        let exit = causes.find(|cause| cause.reason.as_deref() == Some("ExitCode"))?;
        exit.message.as_ref()?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use crate::channel::Outcome;

    #[test]
    fn a_list_is_no_status() {
        let list = r#"["Success", null, null]"#;
        let outcome = Outcome::parse(list.as_bytes());
        assert_eq!(outcome, Some(Outcome::Failed(list.into())));
    }
}
