//! What crosses between a visitor and the pod, header by header. No I/O.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::{HeaderMap, HeaderName, HeaderValue, Uri, header};
use porthole_protocol::api::HANDLE_PREFIX;

use crate::settings::Site;

/// The request header that carries a preview's key.
pub const KEY: &str = "x-porthole-key";

/// The start of the names of the gateway's own headers.
const OWN: &str = "x-porthole-";

/// Headers of one connection, which a proxy does not pass on.
const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// The starts of request headers in which proxies in front of the gateway
/// name the user, or pass their tokens.
const FROM_PROXIES: [&str; 9] = [
    "forwarded",
    "x-forwarded-",
    "x-auth-request-",
    "x-remote-",
    "x-amzn-oidc-",
    "x-goog-iap-",
    "x-goog-authenticated-",
    "x-pomerium-",
    "cf-access-",
];

/// The starts of reply headers that would steer a proxy in front of the
/// gateway, or reach beyond this one host in the browser.
const OVERREACHING: [&str; 8] = [
    "alt-svc",
    "clear-site-data",
    "cdn-cache-control",
    "surrogate-control",
    "strict-transport-security",
    "x-accel-",
    "x-reproxy-",
    "x-sendfile",
];

/// The name of the cookie that admits a browser. With the prefix, no other host can set it.
fn cookie_name(site: &Site) -> &'static str {
    if site.https {
        "__Host-porthole-preview"
    } else {
        "porthole-preview"
    }
}

/// The `Set-Cookie` value that admits a browser to `site` alone.
pub fn admission(site: &Site, secret: &str) -> String {
    let (name, secure) = (cookie_name(site), if site.https { "; Secure" } else { "" });
    format!("{name}={secret}; Path=/; HttpOnly; SameSite=Strict{secure}")
}

/// Every value of that cookie. A neighbouring host may have added false ones.
pub fn admissions<'a>(site: &Site, headers: &'a HeaderMap) -> impl Iterator<Item = &'a [u8]> {
    let name = cookie_name(site).as_bytes();
    cookies(headers).filter_map(move |pair| pair.strip_prefix(name)?.strip_prefix(b"="))
}

/// Whether the preview's own page made the request, or its user did. Previews
/// are one site to the browser, which sends each its cookie whoever asks.
pub fn is_own_request(site: &Site, headers: &HeaderMap) -> bool {
    match (headers.get("sec-fetch-site"), headers.get(header::ORIGIN)) {
        (Some(asker), _) => asker == "same-origin" || asker == "none",
        (None, Some(origin)) => *origin == site.origin,
        (None, None) => true,
    }
}

/// Whether any header holds `secret`, unless that is short enough to be a plain word.
pub fn hold(headers: &HeaderMap, secret: &[u8]) -> bool {
    let holds = |value: &HeaderValue| memchr::memmem::find(value.as_bytes(), secret).is_some();
    secret.len() >= 16 && headers.values().any(holds)
}

/// Whether any header holds a handle, as it is or as it travels in a subprotocol.
pub fn hold_handle(headers: &HeaderMap) -> bool {
    // Whole groups of three bytes are encoded alike, whatever follows them.
    let encoded = URL_SAFE_NO_PAD.encode(&HANDLE_PREFIX[..HANDLE_PREFIX.len() / 3 * 3]);
    hold(headers, HANDLE_PREFIX.as_bytes()) || hold(headers, encoded.as_bytes())
}

/// Makes a visitor's request fit for the pod.
pub fn to_pod(site: &Site, headers: &mut HeaderMap, websocket: bool) {
    let theirs: Vec<_> = cookies(headers).filter(|pair| !is_ours(pair)).collect();
    let theirs = HeaderValue::from_bytes(&theirs.join(&b"; "[..]));
    headers.remove(header::COOKIE);
    if let Some(theirs) = theirs.ok().filter(|theirs| !theirs.is_empty()) {
        headers.insert(header::COOKIE, theirs);
    }
    strip(headers, &FROM_PROXIES, websocket);
    // The gateway has answered that itself.
    headers.remove(header::EXPECT);
    if let Some((scheme, host)) = site.origin.split_once("://") {
        for (name, value) in [
            ("host", host),
            ("x-forwarded-host", host),
            ("x-forwarded-proto", scheme),
        ] {
            headers.insert(name, value.parse().expect("a site's name is ASCII"));
        }
    }
}

/// Makes the reply of the pod's `port` fit for the visitor.
pub fn from_pod(site: &Site, port: u16, headers: &mut HeaderMap, websocket: bool) {
    strip(headers, &OVERREACHING, websocket);
    let set = headers.get_all(header::SET_COOKIE).iter();
    let kept: Vec<_> = set.filter_map(host_only).collect();
    headers.remove(header::SET_COOKIE);
    for cookie in kept {
        headers.append(header::SET_COOKIE, cookie);
    }
    if let Some(location) = headers.get_mut(header::LOCATION)
        && let Some(moved) = relocate(site, port, location)
    {
        *location = moved;
    }
    // No shared cache may answer in the gateway's place, and nginx must not hold a stream back.
    headers.append(header::CACHE_CONTROL, HeaderValue::from_static("private"));
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    // Nor may the browser's own cache answer another page.
    headers.append(header::VARY, HeaderValue::from_static("sec-fetch-site"));
    // This keeps `document.domain` from joining two previews.
    headers.insert("origin-agent-cluster", HeaderValue::from_static("?1"));
    let quiet = HeaderValue::from_static("same-origin");
    headers.entry(header::REFERRER_POLICY).or_insert(quiet);
}

/// Removes the hop-by-hop headers, the gateway's own, and those that begin with one of `starts`.
fn strip(headers: &mut HeaderMap, starts: &[&str], websocket: bool) {
    let lines = headers.get_all(header::CONNECTION).iter();
    let named = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b','));
    let mut unwanted: Vec<_> = named
        .filter_map(|name| HeaderName::from_bytes(name.trim_ascii()).ok())
        .collect();
    let is_listed = |name: &&HeaderName| {
        // CGI and its heirs read both spellings alike.
        let name = name.as_str().replace('_', "-");
        HOP_BY_HOP.contains(&name.as_str())
            || starts
                .iter()
                .chain([&OWN])
                .any(|start| name.starts_with(start))
    };
    unwanted.extend(headers.keys().filter(is_listed).cloned());
    // The body was read by its encoding, so a length beside that is not its length.
    if headers.contains_key(header::TRANSFER_ENCODING) {
        unwanted.push(header::CONTENT_LENGTH);
    }
    for name in unwanted {
        headers.remove(name);
    }
    if websocket {
        headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
    }
}

fn parts(value: &HeaderValue) -> impl Iterator<Item = &[u8]> {
    value.as_bytes().split(|byte| *byte == b';')
}

/// What stands before the `=` of a cookie or an attribute. A cookie with an
/// empty name comes back as its value alone, so that is read as the name.
fn name(part: &[u8]) -> Vec<u8> {
    let mut pieces = part.split(|byte| *byte == b'=').map(<[u8]>::trim_ascii);
    let name = pieces.find(|piece| !piece.is_empty());
    name.unwrap_or_default().to_ascii_lowercase()
}

fn cookies(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    let pairs = headers.get_all(header::COOKIE).iter().flat_map(parts);
    pairs
        .map(<[u8]>::trim_ascii)
        .filter(|pair| !pair.is_empty())
}

/// Whether a cookie has a name that any part of Porthole might use.
fn is_ours(pair: &[u8]) -> bool {
    memchr::memmem::find(&name(pair), b"porthole").is_some()
}

/// An app's `Set-Cookie` without its `Domain`, unless it is not the app's to set.
fn host_only(cookie: &HeaderValue) -> Option<HeaderValue> {
    let mut parts = parts(cookie);
    let pair = parts.next().filter(|pair| !is_ours(pair))?;
    let attributes = parts.filter(|part| name(part) != b"domain");
    let kept: Vec<_> = [pair].into_iter().chain(attributes).collect();
    HeaderValue::from_bytes(&kept.join(&b';')).ok()
}

/// Brings home a redirect in which the app names itself as it sees itself.
fn relocate(site: &Site, port: u16, location: &HeaderValue) -> Option<HeaderValue> {
    let location = str::from_utf8(location.as_bytes()).ok()?;
    let (scheme, rest) = location.split_once("//")?;
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let usual = match scheme.to_ascii_lowercase().as_str() {
        "" | "http:" => 80,
        "https:" => 443,
        _ => return None,
    };
    let named: Uri = format!("http://{}", authority.to_ascii_lowercase())
        .parse()
        .ok()?;
    let host = named.host()?;
    let is_itself = ["localhost", "127.0.0.1", "0.0.0.0", "[::1]", "[::]"].contains(&host)
        && named.port_u16().unwrap_or(usual) == port;
    let moved = (is_itself || host == site.host).then(|| format!("{}{path}", site.origin))?;
    HeaderValue::from_bytes(moved.as_bytes()).ok()
}

#[cfg(test)]
mod tests {
    use super::super::fuzz::site;
    use super::*;

    fn map(lines: &[&str]) -> HeaderMap {
        let pairs = lines.iter().map(|line| line.split_once(": ").unwrap());
        pairs
            .map(|(name, value)| {
                (
                    name.parse().unwrap(),
                    HeaderValue::from_bytes(value.as_bytes()).unwrap(),
                )
            })
            .collect()
    }

    #[test]
    fn the_pod_gets_the_apps_headers_and_no_others() {
        let mut headers = map(&[
            "authorization: Basic abc",
            "cookie: a=1; __Host-porthole-preview=x; b=é\"=;porthole-session=y",
            "cookie: c=porthole",
            "connection: keep-alive, X-Private",
            "x-private: 1",
            "upgrade: h2c",
            "x-porthole-key: k",
            "x_porthole_authorization: Bearer t",
            "x-forwarded-access-token: t",
            "x-forwarded-host: elsewhere",
        ]);
        assert_eq!(admissions(&site(), &headers).collect::<Vec<_>>(), [b"x"]);
        to_pod(&site(), &mut headers, false);
        let expected = map(&[
            "authorization: Basic abc",
            "cookie: a=1; b=é\"=; c=porthole",
            "host: a.p.example",
            "x-forwarded-host: a.p.example",
            "x-forwarded-proto: https",
        ]);
        assert_eq!(headers, expected);
    }

    #[test]
    fn a_reply_reaches_no_further_than_its_host() {
        let mut headers = map(&[
            "set-cookie: domain=1; DOMAIN = p.example; Path=/;domain=example; HttpOnly",
            "set-cookie: __Host-Porthole-preview=x",
            "set-cookie:  =__Host-porthole-preview=x",
            "clear-site-data: \"cookies\"",
            "x-accel-redirect: /internal",
            "x-porthole-source: gateway",
            "transfer-encoding: chunked",
            "content-length: 1",
            "referrer-policy: origin",
        ]);
        from_pod(&site(), 80, &mut headers, false);
        let expected = map(&[
            "set-cookie: domain=1; Path=/; HttpOnly",
            "cache-control: private",
            "x-accel-buffering: no",
            "vary: sec-fetch-site",
            "origin-agent-cluster: ?1",
            "referrer-policy: origin",
        ]);
        assert_eq!(headers, expected);
    }

    #[test]
    fn only_a_redirect_to_the_app_itself_is_rewritten() {
        let moved = |port, location: &str| relocate(&site(), port, &location.parse().unwrap());
        for (port, location) in [
            (81, "http://LOCALHOST:81/x?y#z"),
            (81, "//127.0.0.1:81/x?y#z"),
            (81, "https://[::1]:81/x?y#z"),
            (80, "http://0.0.0.0/x?y#z"),
            (81, "http://a.p.example:81/x?y#z"),
        ] {
            assert_eq!(moved(port, location).unwrap(), "https://a.p.example/x?y#z");
        }
        for location in [
            "/x?next=http://localhost:81/",
            "http://localhost:82/",
            "http://localhost.example:81/",
            "http://localhost:81@login.example/",
        ] {
            assert_eq!(moved(81, location), None, "{location}");
        }
    }

    #[test]
    fn a_request_by_another_page_is_not_the_previews_own() {
        let is_own = |lines: &[&str]| is_own_request(&site(), &map(lines));
        assert!(is_own(&["sec-fetch-site: same-origin", "origin: null"]));
        assert!(is_own(&["origin: https://a.p.example"]));
        for line in [
            "sec-fetch-site: same-site",
            "origin: https://b.p.example",
            "origin: null",
        ] {
            assert!(!is_own(&[line]), "{line}");
        }
    }
}
