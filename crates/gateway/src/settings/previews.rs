//! The operator's settings for previews, and the hosts that previews are on.

use std::str::FromStr;
use std::time::Duration;

use http::uri::Authority;
use http::{HeaderMap, Uri, header};
use porthole_protocol::target::is_name;

/// The length of a preview's label, in hexadecimal digits.
const LABEL: usize = porthole_basics::ids::ID_LENGTH;

/// Where previews are served, and their limits.
#[derive(Debug, Clone)]
pub struct Settings {
    pub preview_domain: Option<Domain>,
    pub max_previews: usize,
    pub max_previews_per_user: usize,
    pub max_preview_keys: usize,
    pub max_preview_connections: u16,
    pub preview_idle: Duration,
    pub preview_key_life: Duration,
}

/// The parent of previews' hosts, as browsers reach it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Domain {
    https: bool,
    name: String,
    port: Option<u16>,
}

/// One preview's own origin.
#[derive(Debug, Clone)]
pub struct Site {
    /// Its host, with no port.
    pub host: String,
    /// Its scheme, host and port, as browsers write them.
    pub origin: String,
    /// Whether that scheme is https.
    pub https: bool,
}

impl FromStr for Domain {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected a domain with no path, such as previews.example.net";
        let text = text.trim().to_ascii_lowercase();
        let (scheme, rest) = text.split_once("://").unwrap_or(("https", &text));
        let rest = rest.trim_start_matches(['*', '.']).trim_end_matches('/');
        let (name, port) = match rest.split_once(':') {
            Some((name, port)) => (name, Some(port.parse().map_err(|_| EXPECTED)?)),
            None => (rest, None),
        };
        let name = name.trim_end_matches('.').to_owned();
        if !is_name(&name) || name.parse::<std::net::Ipv4Addr>().is_ok() {
            return Err(EXPECTED);
        }
        // Over plain HTTP, browsers do not say which page made a request.
        let https = scheme == "https";
        if !(https || scheme == "http" && is_local(&name)) {
            return Err("previews need https, except under localhost");
        }
        Ok(Self { https, name, port })
    }
}

impl Domain {
    /// The site of the preview with this label.
    pub fn site(&self, label: &str) -> Site {
        let (scheme, usual) = if self.https {
            ("https", 443)
        } else {
            ("http", 80)
        };
        let host = format!("{label}.{}", self.name);
        let origin = match self.port.filter(|port| *port != usual) {
            Some(port) => format!("{scheme}://{host}:{port}"),
            None => format!("{scheme}://{host}"),
        };
        let https = self.https;
        Site {
            host,
            origin,
            https,
        }
    }
}

impl Settings {
    /// Where to put the previews of the console that sent `headers`, or why nowhere.
    pub fn domain_for(&self, headers: &HeaderMap, tls: bool) -> Result<Domain, &'static str> {
        if self.max_previews == 0 {
            return Err("the operator has turned previews off, with --max-previews=0");
        }
        if let Some(domain) = &self.preview_domain {
            return Ok(domain.clone());
        }
        // A proxy may call the gateway localhost for a browser that is elsewhere.
        let page_is_local = headers.get(header::ORIGIN).is_none_or(|origin| {
            Uri::try_from(origin.as_bytes()).is_ok_and(|uri| uri.host().is_some_and(is_local))
        });
        match authority(headers) {
            Some(host) if page_is_local && is_local(host.host()) => Ok(Domain {
                https: tls,
                name: "localhost".into(),
                port: host.port_u16(),
            }),
            _ => Err(
                "a pod's pages need a domain apart from the console's, and this gateway has none; \
                 its operator sets one with --preview-domain",
            ),
        }
    }

    /// The request's host, if it is one that a preview has, had or could have.
    pub fn preview_host(&self, headers: &HeaderMap) -> Option<String> {
        let host = authority(headers)?.host().to_ascii_lowercase();
        let host = host.trim_end_matches('.');
        let under = |name: &str| host.strip_suffix(name)?.strip_suffix('.');
        let is_label =
            |text: &str| text.len() == LABEL && text.bytes().all(|b| b.is_ascii_hexdigit());
        let domain = self.preview_domain.as_ref();
        (under("localhost").is_some_and(is_label)
            || domain.is_some_and(|domain| under(&domain.name).is_some()))
        .then(|| host.to_owned())
    }
}

fn authority(headers: &HeaderMap) -> Option<Authority> {
    headers.get(header::HOST)?.as_bytes().try_into().ok()
}

/// Whether `host` is at the address that browsers give to `*.localhost`.
fn is_local(host: &str) -> bool {
    ["localhost", "127.0.0.1", "[::1]"].contains(&host) || host.ends_with(".localhost")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(domain: Option<&str>) -> Settings {
        Settings {
            preview_domain: domain.map(|domain| domain.parse().unwrap()),
            max_previews: 1,
            max_previews_per_user: 1,
            max_preview_keys: 1,
            max_preview_connections: 1,
            preview_idle: Duration::MAX,
            preview_key_life: Duration::MAX,
        }
    }

    fn headers(host: &str, origin: Option<&str>) -> HeaderMap {
        let origin = origin.map(|origin| (header::ORIGIN, origin));
        let all = [(header::HOST, host)].into_iter().chain(origin);
        all.map(|(name, value)| (name, value.parse().unwrap()))
            .collect()
    }

    #[test]
    fn a_domain_is_taken_as_people_write_it() {
        let origin = |text: &str| text.parse().map(|domain: Domain| domain.site("a").origin);
        for text in [
            "p.example",
            " *.P.example. ",
            "https://*.p.example:443/",
            ".p.example",
        ] {
            assert_eq!(origin(text).as_deref(), Ok("https://a.p.example"), "{text}");
        }
        assert_eq!(
            origin("http://p.localhost:81").as_deref(),
            Ok("http://a.p.localhost:81")
        );
        for text in [
            "",
            "http://p.example",
            "p.example/x",
            "p.example:x",
            "a@p.example",
            "10.0.0.1",
        ] {
            assert!(origin(text).is_err(), "{text}");
        }
    }

    #[test]
    fn without_a_domain_only_a_local_console_has_previews() {
        let origin = |host, page| {
            let domain = settings(None).domain_for(&headers(host, page), false);
            domain.ok().map(|domain| domain.site("a").origin)
        };
        let local = origin("127.0.0.1:81", Some("http://127.0.0.1:81"));
        assert_eq!(local.as_deref(), Some("http://a.localhost:81"));
        assert_eq!(origin("tools.example", None), None);
        assert_eq!(origin("127.0.0.1:81", Some("https://tools.example")), None);
    }

    #[test]
    fn every_spelling_of_a_preview_host_is_one() {
        let settings = settings(Some("p.example"));
        let is_one = |host: &str| settings.preview_host(&headers(host, None)).is_some();
        let local = format!("{}.LocalHost.:80", "A".repeat(LABEL));
        for host in [&local, "x.p.example", "x.y.P.example.:443"] {
            assert!(is_one(host), "{host}");
        }
        for host in ["localhost", "porthole.localhost", "p.example", "xp.example"] {
            assert!(!is_one(host), "{host}");
        }
    }
}
