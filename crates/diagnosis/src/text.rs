//! Making text safe to show, and the few formats that sentences need.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use porthole_protocol::token::SUBPROTOCOL_PREFIX;

/// How well-known kinds of token start: a JWT, a JWT in base64, EKS, GKE,
/// OpenShift and Rancher.
const TOKEN_STARTS: [&str; 7] = [
    "eyJ",
    "ZXlK",
    "k8s-aws-v1.",
    "ya29.",
    "sha256~",
    "kubeconfig-u-",
    "kubeconfig-user-",
];

/// What a token follows, in lower case. Quotes and spaces may come between.
const TOKEN_LEADS: [&str; 7] = [
    SUBPROTOCOL_PREFIX,
    "bearer ",
    "bearer%20",
    "--token",
    "token=",
    "token:",
    "token\":",
];

/// `text` with everything that looks like a token replaced by `<token>`.
pub fn scrub(text: &str) -> String {
    let bytes = text.as_bytes();
    let mut out = String::with_capacity(text.len());
    let (mut copied, mut at) = (0, 0);
    while at < bytes.len() {
        match token_at(bytes, at) {
            Some((start, end)) => {
                out += &text[copied..start];
                out += "<token>";
                (copied, at) = (end, end);
            }
            None => at += 1,
        }
    }
    out + &text[copied..]
}

/// `text` with its JWTs replaced by `<token>`. Unlike [`scrub`], it leaves every
/// real name as it is, so what remains can still be parsed.
pub(crate) fn without_jwts(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(start) = rest.find("eyJ") {
        out += &rest[..start];
        rest = &rest[start..];
        let is_inside = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let (word, after) = rest.split_at(rest.find(|c| !is_inside(c)).unwrap_or(rest.len()));
        let is_jwt = word.len() >= 32 && word.matches('.').count() >= 2;
        out += if is_jwt { "<token>" } else { word };
        rest = after;
    }
    out + rest
}

/// The range of a token that starts at `at`, or whose lead does.
fn token_at(bytes: &[u8], at: usize) -> Option<(usize, usize)> {
    let run = |from: usize, set: &[u8], alphanumeric: bool| {
        let belongs = |b: &&u8| set.contains(b) || (alphanumeric && b.is_ascii_alphanumeric());
        from + bytes[from..].iter().take_while(belongs).count()
    };
    let token_end = |from| run(from, b"-._~+/=:", true);
    let rest = &bytes[at..];
    if TOKEN_STARTS.iter().any(|s| rest.starts_with(s.as_bytes())) {
        let end = token_end(at);
        let is_word = rest.starts_with(b"eyJ") && !opens_json(rest);
        return (end - at >= 16 && !is_word).then_some((at, end));
    }
    let lead = TOKEN_LEADS.iter().find(|lead| {
        rest.get(..lead.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(lead.as_bytes()))
    })?;
    if *lead == "token:" && is_in_namespace(&bytes[..at]) {
        return None;
    }
    let start = run(at + lead.len(), b" =\"'\\", false);
    // Prose follows these leads too, as in "invalid bearer token".
    let letters = bytes[start..].iter().take_while(|b| b.is_ascii_lowercase());
    let word_end = start + letters.count();
    let is_flag = bytes.get(start) == Some(&b'-') && start == at + lead.len();
    if is_flag && *lead != SUBPROTOCOL_PREFIX {
        return None;
    }
    let end = token_end(start);
    let is_prose = word_end - start < 14 && end <= run(word_end, b".:", false);
    (!is_prose && end - start >= 6).then_some((start, end))
}

/// Whether `text`, which starts with `eyJ`, goes on as the base64 of a JSON
/// object does. A JWT's header and claims do, and `surveyJanuary` does not.
fn opens_json(text: &[u8]) -> bool {
    let is_digit = |b: &&u8| b.is_ascii_alphanumeric() || matches!(b, b'-' | b'_');
    let digits = text.iter().take(12).take_while(is_digit).count();
    let start = str::from_utf8(&text[..digits / 4 * 4]).unwrap_or_default();
    let start = URL_SAFE_NO_PAD.decode(start).unwrap_or_default();
    let mut first_key = start.iter().skip(2).take_while(|b| **b != b'"');
    // Fewer digits show too little, unless dots say that more were left out.
    (digits >= 8 || text[digits..].starts_with(b"..")) && first_key.all(u8::is_ascii_graphic)
}

/// Whether `before` stops within the namespace of a service account's name,
/// which may well end in "token".
fn is_in_namespace(before: &[u8]) -> bool {
    let is_inside = |b: &&u8| b.is_ascii_alphanumeric() || **b == b'-';
    let length = before.iter().rev().take(63).take_while(is_inside).count();
    let lead = &before[..before.len() - length];
    lead.ends_with(b"system:serviceaccount:") || lead.ends_with(b"--serviceaccount=")
}

/// Whether `c` could move a terminal's cursor, or hide or reorder text.
pub(crate) fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(
            c,
            '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// `text` with control characters, but for line feeds and tabs, spelled out as
/// `\u001b`. Inside a JSON or YAML string that spelling means the same.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hidden(c) && c != '\n' && c != '\t' {
            out += &format!("\\u{:04x}", u32::from(c));
        } else {
            out.push(c);
        }
    }
    out
}

/// `text` as a string of both JSON and YAML, on one line.
pub(crate) fn quoted(text: &str) -> String {
    printable(&serde_json::Value::from(text).to_string())
}

/// "a", "a and b", "a, b and c".
pub(crate) fn list(items: &[String]) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        [most @ .., last] => format!("{} and {last}", most.join(", ")),
    }
}

/// What stands between `before` and the next `after`.
pub(crate) fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

/// Whether `text` holds any of `phrases`.
pub(crate) fn has_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// Adds `item` unless it is there.
pub(crate) fn add<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}

/// A Unix time as "2024-02-29 13:05 UTC, 3 hours ago".
pub(crate) fn moment(time: i64, now: i64) -> String {
    const END_OF_9999: i64 = 253_402_300_799;
    let time = time.clamp(0, END_OF_9999);
    let (mut year, mut month, mut day) = (1970, 1, time / 86_400);
    loop {
        let leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let length = match month {
            2 => 28 + i64::from(leap),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        if day < length {
            break;
        }
        day -= length;
        (year, month) = (year + month / 12, month % 12 + 1);
    }
    let (count, unit) = match time.abs_diff(now) {
        seconds @ ..120 => (seconds, "second"),
        seconds @ ..7200 => (seconds / 60, "minute"),
        seconds @ ..172_800 => (seconds / 3600, "hour"),
        seconds => (seconds / 86_400, "day"),
    };
    format!(
        "{year}-{month:02}-{:02} {:02}:{:02} UTC, {count} {unit}{} {}",
        day + 1,
        time / 3600 % 24,
        time / 60 % 60,
        if count == 1 { "" } else { "s" },
        if time <= now { "ago" } else { "from now" },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_go_and_prose_stays() {
        for (text, clean) in [
            ("got eyJhbGciOiJSUzI1NiJ9.e30.c2ln, é", "got <token>, é"),
            (
                "'authorization': 'Bearer s3cr3t'",
                "'authorization': 'Bearer <token>'",
            ),
            (
                "kubectl --token abc.def-1 get",
                "kubectl --token <token> get",
            ),
            (r#"{"token": "abc123xyz"}"#, r#"{"token": "<token>"}"#),
            ("k8s-aws-v1.aHR0cHM6Ly9z", "<token>"),
            ("kubeconfig-u-ab12:x9x9", "<token>"),
            ("kubeconfig-user-ab12:x9x9", "<token>"),
            ("{BearerToken:s3cr3t}", "{BearerToken:<token>}"),
            (
                "base64url.bearer.authorization.k8s.io.bXl0b2tlbg, v4",
                "base64url.bearer.authorization.k8s.io.<token>, v4",
            ),
        ] {
            assert_eq!(scrub(text), clean);
            assert_eq!(scrub(clean), clean);
        }
        for prose in [
            "invalid bearer token, token: expired.",
            "porthole doctor --token-file FILE",
            "kubectl logs kubeconfig-updater-0",
            "system:serviceaccount:vault-token:builder-1",
            "--serviceaccount=token:builder-1",
        ] {
            assert_eq!(scrub(prose), prose);
        }
    }

    #[test]
    fn a_jwt_goes_wherever_it_is_cut_and_a_path_stays() {
        for path in [
            "/data/surveyJanuary2026/report.final.csv",
            "/srv/surveyJS/index.html",
            "/etc/keyJson/settings.yaml",
            "/home/eyJournal/notes-of-march.txt",
            "/tmp/eyJ/monkeyJunction.tar.gz",
        ] {
            assert_eq!(scrub(path), path);
        }
        for header in [
            r#"{"alg":"RS256"}"#,
            r#"{"kid" : "é"}"#,
            r#"{"x5t#S256":"a"}"#,
        ] {
            let parts = [header, r#"{"n":"é","sub":"ann"}"#, "monkey signature"];
            let jwt = parts.map(|part| URL_SAFE_NO_PAD.encode(part)).join(".");
            for rest in [&jwt[..], jwt.split_once('.').unwrap().1] {
                for (before, end) in ["", "/a/", "%20", "key"]
                    .iter()
                    .cycle()
                    .zip(16..=rest.len())
                {
                    let text = format!("{before}{} b", &rest[..end]);
                    assert_eq!(scrub(&text), format!("{before}<token> b"));
                }
            }
        }
        assert_eq!(scrub("eyJhbG...c2lnbmF0dXJl"), "<token>");
    }

    #[test]
    fn control_characters_are_spelled_out() {
        let shown = printable("a\x1b[2J\r\u{9b}\u{202e}é\n");
        assert_eq!(shown, "a\\u001b[2J\\u000d\\u009b\\u202eé\n");
    }

    #[test]
    fn moments() {
        let leap_day = 1_709_211_900;
        let later = leap_day + 3 * 3600;
        assert_eq!(moment(leap_day, later), "2024-02-29 13:05 UTC, 3 hours ago");
        assert_eq!(moment(1, 0), "1970-01-01 00:00 UTC, 1 second from now");
        assert!(moment(i64::MAX, i64::MIN).starts_with("9999-12-31 23:59 UTC"));
    }
}
