//! What a cluster asks of the reason for going into a pod.

use porthole_protocol::api::reason::{MAX_LENGTH, Requirement};
use porthole_protocol::failure::{Failure, Refusal};
use regex_lite::Regex;

/// By default a reason may be given, and need not be.
#[derive(Default)]
pub struct ReasonRule {
    is_required: bool,
    pattern: Option<Regex>,
    hint: Option<String>,
}

impl ReasonRule {
    /// It fails for a pattern that is no regular expression.
    pub fn new(requirement: Option<&Requirement>) -> anyhow::Result<Self> {
        let Some(Requirement { pattern, hint }) = requirement else {
            return Ok(Self::default());
        };
        Ok(Self {
            is_required: true,
            pattern: pattern.as_deref().map(Regex::new).transpose()?,
            hint: hint.clone(),
        })
    }

    /// The reason as it is kept, or why it will not do. No refusal quotes it.
    pub fn judge<'a>(&self, given: Option<&'a str>) -> Result<Option<&'a str>, Failure> {
        let given = given.map(str::trim).filter(|it| !it.is_empty());
        let fault = match (given, &self.pattern) {
            (None, _) if !self.is_required => return Ok(None),
            (None, None) => "this cluster requires a reason".into(),
            (None, Some(pattern)) => {
                format!("this cluster requires a reason that matches {pattern}")
            }
            (Some(text), _) if text.chars().nth(MAX_LENGTH).is_some() => {
                format!("a reason may have {MAX_LENGTH} characters")
            }
            (Some(text), _) if text.contains(is_unseen) => {
                "a reason is one line, with no control characters".into()
            }
            (Some(text), Some(pattern)) if !pattern.is_match(text) => {
                format!("the reason must match {pattern}")
            }
            _ => return Ok(given),
        };
        let hint = self.hint.as_ref().map(|hint| format!(" ({hint})"));
        Err(Failure::gateway(
            Refusal::ReasonRequired,
            fault + &hint.unwrap_or_default(),
        ))
    }
}

/// Whether it shows as nothing, breaks a line or turns the text around it. The
/// joiners and marks that some scripts are written with are none of those.
fn is_unseen(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{200b}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(pattern: Option<&str>) -> ReasonRule {
        let (pattern, hint) = (pattern.map(Into::into), Some("a ticket".into()));
        ReasonRule::new(Some(&Requirement { pattern, hint })).unwrap()
    }

    #[test]
    fn a_reason_is_one_short_line_that_can_be_seen() {
        let (longest, too_long) = ("é".repeat(MAX_LENGTH), "a".repeat(MAX_LENGTH + 1));
        for rule in [rule(None), ReasonRule::default()] {
            assert_eq!(rule.judge(Some(" <b>why</b>\n")), Ok(Some("<b>why</b>")));
            assert!(rule.judge(Some(&longest)).is_ok());
            for bad in [&too_long, "a\nb", "\x1b[2J", "\u{200b}", "a\u{202e}b"] {
                assert!(rule.judge(Some(bad)).is_err(), "{bad:?}");
            }
        }
        for nothing in [None, Some(""), Some(" \u{a0}")] {
            assert!(rule(None).judge(nothing).is_err());
            assert_eq!(ReasonRule::default().judge(nothing), Ok(None));
        }
    }

    #[test]
    fn a_pattern_matches_anywhere_unless_it_is_anchored() {
        assert!(rule(Some(r"INC-\d+")).judge(Some("for INC-7")).is_ok());
        let refusal = rule(Some(r"^INC-\d+")).judge(Some("for INC-7"));
        assert_eq!(
            refusal.unwrap_err().message(),
            r"the reason must match ^INC-\d+ (a ticket)"
        );
    }
}
