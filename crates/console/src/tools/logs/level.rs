//! How grave a line says that it is.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    #[default]
    Debug,
    /// Also a line that names no level.
    Info,
    Warning,
    Error,
}

/// How far into a line its level is looked for, in bytes.
const REACH: usize = 100;

const NAMES: [(Level, &[&str]); 4] = [
    (
        Level::Error,
        &[
            "error", "err", "fatal", "panic", "critical", "crit", "severe", "emerg",
        ],
    ),
    (Level::Warning, &["warning", "warn", "wrn"]),
    (Level::Info, &["info", "inf", "notice"]),
    (Level::Debug, &["debug", "dbg", "trace"]),
];

impl Level {
    /// The level that `text` names. None if it goes on from the line before, as a stack trace does.
    pub(super) fn of(text: &str) -> Option<Self> {
        if text.starts_with([' ', '\t']) || text.starts_with("Caused by") {
            return None;
        }
        let head = &text[..text.floor_char_boundary(REACH)];
        Some(
            Self::of_klog(head)
                .or_else(|| Self::of_words(head))
                .unwrap_or(Self::Info),
        )
    }

    /// `E0102 15:04:05`, as Kubernetes' own programs write.
    fn of_klog(head: &str) -> Option<Self> {
        let (date, after) = (head.get(1..5)?, head.get(5..6)?);
        (after == " " && date.bytes().all(|it| it.is_ascii_digit())).then_some(())?;
        match &head[..1] {
            "E" | "F" => Some(Self::Error),
            "W" => Some(Self::Warning),
            "I" => Some(Self::Info),
            _ => None,
        }
    }

    /// The first name of a level that is set off from prose: `WARN`, `[warn]`, `level=warn`, or `warn:` at the start.
    fn of_words(head: &str) -> Option<Self> {
        if head.starts_with("Traceback (") || head.starts_with("Exception in thread") {
            return Some(Self::Error);
        }
        let mut at = 0;
        head.as_bytes()
            .split(|it| !it.is_ascii_alphanumeric() && *it != b'_')
            .find_map(|word| {
                let (before, after) =
                    (&head.as_bytes()[..at], head.as_bytes().get(at + word.len()));
                at += word.len() + 1;
                let is_named = |name: &&str| word.eq_ignore_ascii_case(name.as_bytes());
                let (level, _) = NAMES.iter().find(|it| it.1.iter().any(is_named))?;
                let is_set_off = word.iter().all(u8::is_ascii_uppercase)
                    || matches!(
                        (before.last(), after),
                        (Some(b'['), Some(b']')) | (Some(b'\t'), Some(b'\t')) | (None, Some(b':'))
                    )
                    || [&b"level="[..], b"level=\"", b"lvl="]
                        .iter()
                        .any(|it| before.ends_with(it));
                is_set_off.then_some(*level)
            })
    }
}

#[cfg(test)]
#[test]
fn a_level_is_found_in_the_usual_formats_and_not_in_prose() {
    use Level::*;
    for (line, wanted) in [
        ("ERROR payment timed out order=6", Some(Error)),
        (
            "2027-01-02 03:04:05.678  WARN 1 --- [main] slow",
            Some(Warning),
        ),
        (
            "2027/01/02 03:04:05 [error] 7#7: connect() failed",
            Some(Error),
        ),
        ("ts=1 level=debug msg=\"ERROR is a word\"", Some(Debug)),
        ("2027-01-02T03:04:05Z\twarn\tslow", Some(Warning)),
        (
            "E0102 03:04:05.000000 1 reflector.go:1] failed",
            Some(Error),
        ),
        ("panic: runtime error", Some(Error)),
        ("INFO retrying after an ERROR", Some(Info)),
        ("finished with no error", Some(Info)),
        ("ERROR_PAGE=/x é", Some(Info)),
        ("é0102 ", Some(Info)),
        ("\tat com.example.Main", None),
    ] {
        assert_eq!(Level::of(line), wanted, "{line}");
    }
}
