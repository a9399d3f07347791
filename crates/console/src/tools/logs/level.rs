//! How grave a line says that it is.

use std::mem::replace;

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

/// How a stack trace starts whose next line at the margin is its message: Python's and Rust's.
fn announces_message(text: &str) -> bool {
    text.starts_with("Traceback (")
        || (text.starts_with("thread '") && text.contains(" panicked at "))
}

/// Whether `text` starts a stack trace, as `java.io.IOException: closed` does.
fn starts_trace(text: &str) -> bool {
    const STARTS: [&str; 3] = [
        "Exception in thread",
        "Unhandled exception",
        "fatal error: ",
    ];
    let name = text.split(':').next().unwrap_or_default();
    let is_exception = ["Exception", "Error"].iter().any(|it| name.ends_with(it));
    (is_exception && is_symbol(name))
        || STARTS.iter().any(|it| text.starts_with(it))
        || (text.starts_with("goroutine ") && text.ends_with("]:"))
        || text.contains("http: panic serving ")
}

/// Whether `text`, at the margin, can be in the middle of a stack trace.
fn is_in_trace(text: &str) -> bool {
    const STARTS: [&str; 9] = [
        "During handling of the above exception",
        "The above exception was",
        "[signal ",
        "runtime stack:",
        "created by ",
        "exit status ",
        "...",
        "stack backtrace:",
        "note: run with `RUST_BACKTRACE",
    ];
    // Go's `main.(*T).run(0x1)`, or a class such as `com.example.Fault: why`.
    let (name, rest) = text.split_at(text.find(['(', ':']).unwrap_or(text.len()));
    let is_code = match rest.chars().next() {
        Some('(') => rest.ends_with(')'),
        Some(_) => (name.rsplit_once('.')).is_some_and(|it| it.1.starts_with(char::is_uppercase)),
        None => name.contains('.') && !name.ends_with('.'),
    };
    (is_code && is_symbol(name)) || STARTS.iter().any(|it| text.starts_with(it))
}

fn is_symbol(name: &str) -> bool {
    name.starts_with(char::is_alphabetic)
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "._$/-".contains(c))
}

/// Gives the lines of one log their levels, so that a stack trace has the same throughout.
#[derive(Default)]
pub(super) struct Grader {
    /// The level of the entry that is being read, if it named one.
    named: Option<Level>,
    awaits_message: bool,
}

impl Grader {
    pub(super) fn grade(&mut self, text: &str) -> Level {
        let inner = text.trim_start();
        if inner.len() < text.len() || text.is_empty() || text.starts_with("Caused by") {
            // An exception's message may have had several lines.
            if inner.starts_with("at ") && inner.ends_with(')') {
                self.named.get_or_insert(Level::Error);
            }
        } else {
            let is_message = replace(&mut self.awaits_message, announces_message(text));
            let goes_on = self.named == Some(Level::Error) && is_in_trace(text);
            self.named = match is_message || goes_on || self.awaits_message {
                true => Some(Level::Error),
                false => Level::of(text),
            };
        }
        self.named.unwrap_or(Level::Info)
    }
}

impl Level {
    /// The level that `text` names.
    fn of(text: &str) -> Option<Self> {
        let head = &text[..text.floor_char_boundary(REACH)];
        Self::of_klog(head)
            .or_else(|| Self::of_words(head))
            .or_else(|| starts_trace(head).then_some(Self::Error))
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
        ("finished with no error", None),
        ("ERROR_PAGE=/x é", None),
        ("é0102 ", None),
        ("TypeError: x is undefined", Some(Error)),
        ("caught a TypeError: retrying", None),
    ] {
        assert_eq!(Level::of(line), wanted, "{line}");
    }
}

#[cfg(test)]
#[test]
fn a_stack_trace_is_an_error_from_its_first_line_to_its_last() {
    for trace in [
        "Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'WARN'\n\n\
         During handling of the above exception, another exception occurred:\n\n\
         Traceback (most recent call last):\n  File \"a.py\", line 3\nKeyboardInterrupt",
        "ERROR java boom\njava.lang.NullPointerException: x\n\tat a.b(C.java:1)\n\
         Caused by: java.io.IOException\n\t... 3 more",
        "ERROR boom\ncom.example.Fault: x\n\tat a.b(C.java:1)",
        "java.io.IOException\n\tat a.b(C.java:1)",
        "panic: runtime error: nil\n[signal SIGSEGV: segmentation violation]\n\n\
         goroutine 1 [running]:\npanic({0x1, 0x2})\n\t/go/panic.go:1 +0x1\n\
         example.test/a-b/db.(*Pool).Get(...)\n\t/db.go:2\ncreated by main.main in goroutine 1\n\
         \t/main.go:3 +0x2\nexit status 2",
        "fatal error: concurrent map writes\n\ngoroutine 7 [running]:\nmain.main()\n\t/main.go:3",
        "thread 'main' panicked at src/main.rs:2:5:\nno such order\nstack backtrace:\n   0: main",
    ] {
        for after in ["GET /orders 200", "Done.", "app.main: ready", "INFO ok"] {
            let mut grader = Grader::default();
            assert_eq!(grader.grade("INFO before"), Level::Info);
            for line in trace.lines() {
                assert_eq!(grader.grade(line), Level::Error, "{line}");
            }
            assert_eq!(grader.grade(after), Level::Info, "{after} after {trace}");
            assert_eq!(grader.grade("  indented"), Level::Info);
        }
    }
}
