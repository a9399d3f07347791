//! Fuzzing the headers that cross between a visitor and a pod.

use http::{HeaderMap, HeaderName, HeaderValue};
use porthole_fuzz::{Fuzzer, run};

use super::headers::{admissions, from_pod, to_pod};
use crate::settings::{Domain, Site};

const WORDS: [&str; 10] = [
    ";",
    "=",
    ",",
    "@",
    ":80",
    "_",
    "; Domain=p.example",
    "__Host-porthole-preview=",
    "localhost",
    ".other.example",
];

pub fn site() -> Site {
    "p.example".parse::<Domain>().unwrap().site("a")
}

fn damaged(fuzzer: &mut Fuzzer, lines: &[&str]) -> HeaderMap {
    let line = |_| {
        let line = fuzzer.text(lines, &WORDS);
        let (name, value) = line.split_once(": ")?;
        let value = HeaderValue::from_bytes(value.as_bytes()).ok()?;
        Some((name.parse::<HeaderName>().ok()?, value))
    };
    (0..5).filter_map(line).collect()
}

#[test]
fn fuzz_the_pod_gets_nothing_of_the_gateways() {
    let lines = [
        "cookie: a=1; __Host-porthole-preview=secret; b=2",
        "x-porthole-key: secret",
        "x-forwarded-access-token: secret",
        "connection: host, cookie, x-forwarded-host",
        "host: elsewhere",
    ];
    let site = site();
    run(2000, |fuzzer| {
        let mut headers = damaged(fuzzer, &lines);
        to_pod(&site, &mut headers, fuzzer.rng.bool());
        assert_eq!(admissions(&site, &headers).count(), 0);
        assert!(headers.get_all("host").iter().eq(["a.p.example"]));
        for name in headers.keys().map(|name| name.as_str().replace('_', "-")) {
            let is_set_here = ["x-forwarded-host", "x-forwarded-proto"].contains(&name.as_str());
            assert!(is_set_here || !name.starts_with("x-forwarded-"), "{name}");
            assert!(!name.starts_with("x-porthole-"), "{name}");
        }
    });
}

#[test]
fn fuzz_a_reply_stays_on_its_host() {
    let lines = [
        "set-cookie: a=1; Path=/; domain = p.example; HttpOnly",
        "set-cookie: =__Host-porthole-preview=x",
        "location: http://localhost:80/x?y#z",
        "location: //a.p.example",
    ];
    let site = site();
    run(2000, |fuzzer| {
        let mut headers = damaged(fuzzer, &lines);
        let before = headers.get("location").cloned();
        from_pod(&site, 80, &mut headers, false);
        for cookie in headers.get_all("set-cookie") {
            let cookie = String::from_utf8_lossy(cookie.as_bytes()).to_lowercase();
            let mut names = cookie.split(';').map(|part| {
                let name = part.trim_start_matches([' ', '\t', '=']).split('=').next();
                name.unwrap_or_default().trim_matches([' ', '\t'])
            });
            assert_ne!(names.next(), Some("__host-porthole-preview"));
            assert!(names.all(|name| name != "domain"), "{cookie}");
        }
        if let Some(moved) = headers
            .get("location")
            .filter(|it| Some(*it) != before.as_ref())
        {
            let rest = moved.as_bytes().strip_prefix(site.origin.as_bytes());
            assert!(matches!(rest, Some([] | [b'/' | b'?' | b'#', ..])));
        }
    });
}
