//! Tokens that a trusted proxy supplies.

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::{HeaderMap, HeaderName, HeaderValue, header};
use ipnet::IpNet;
use porthole_protocol::token::BearerToken;
use serde::Deserialize;

/// A proxy that the configuration trusts.
pub struct Proxy {
    /// Where it connects from.
    pub from: Vec<IpNet>,
    /// Where it puts the token.
    pub header: HeaderName,
    /// Who issues that token, if the configuration says.
    pub issuer: Option<String>,
}

impl Proxy {
    /// Whether it connects from `address`.
    pub fn is_at(&self, address: IpAddr) -> bool {
        self.from.iter().any(|range| range.contains(&address))
    }

    /// Takes the proxy's token out of `headers`. A proxy may fill `Authorization`
    /// whichever header is configured, so that is never the caller's own.
    pub fn take_for_console(&self, headers: &mut HeaderMap) -> Option<BearerToken> {
        let supplied = headers.remove(&self.header);
        headers.remove(header::AUTHORIZATION);
        BearerToken::new(bare(&supplied?)).ok()
    }

    /// Drops the proxy's token, and leaves an `Authorization` that is the app's own.
    pub fn drop_for_preview(&self, headers: &mut HeaderMap) {
        let supplied = (self.header != header::AUTHORIZATION)
            .then(|| headers.remove(&self.header))
            .flatten();
        let is_proxys = |value: &HeaderValue| {
            let token = bare(value);
            self.may_have_issued(token) || supplied.as_ref().is_some_and(|own| bare(own) == token)
        };
        if headers.get_all(header::AUTHORIZATION).iter().any(is_proxys) {
            headers.remove(header::AUTHORIZATION);
        }
    }

    /// Whether `token` is a JWT, however signed, that claims the issuer if there is one.
    fn may_have_issued(&self, token: &str) -> bool {
        #[derive(Deserialize)]
        struct Claims {
            iss: Option<String>,
        }
        let part = token
            .split('.')
            .nth(1)
            .unwrap_or_default()
            .trim_end_matches('=');
        let claims = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(part).unwrap_or_default());
        claims.is_ok_and(|Claims { iss }| self.issuer.is_none() || iss == self.issuer)
    }
}

/// A header's text, less the scheme `Bearer`.
fn bare(value: &HeaderValue) -> &str {
    let value = value.to_str().unwrap_or_default();
    match value.split_once(' ') {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.trim(),
        _ => value.trim(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bearer(issuer: &str) -> String {
        let claims = URL_SAFE_NO_PAD.encode(format!(r#"{{"iss":"{issuer}"}}"#));
        format!("Bearer e30.{claims}.c2ln")
    }

    #[test]
    fn a_pod_gets_its_apps_authorization_and_never_the_proxys_token() {
        let (ours, apps) = (bearer("https://sso.test"), bearer("https://app.test"));
        for (name, issuer, sent, is_kept) in [
            ("authorization", None, "Basic YTpi", true),
            ("authorization", None, "Bearer opaque", true),
            ("authorization", None, &apps, false),
            ("authorization", Some("https://sso.test"), &apps, true),
            ("authorization", Some("https://sso.test"), &ours, false),
            ("x-token", Some("https://sso.test"), "Basic YTpi", true),
            ("x-token", Some("https://sso.test"), &ours, false),
            ("x-token", None, "Bearer supplied", false),
        ] {
            let proxy = Proxy {
                from: Vec::new(),
                header: HeaderName::from_static(name),
                issuer: issuer.map(str::to_owned),
            };
            let mut headers = HeaderMap::new();
            headers.insert(name, HeaderValue::from_static("supplied"));
            headers.insert(header::AUTHORIZATION, sent.parse().unwrap());
            proxy.drop_for_preview(&mut headers);
            let left: Vec<_> = headers
                .values()
                .map(|value| value.to_str().unwrap())
                .collect();
            assert_eq!(
                left,
                Vec::from_iter(is_kept.then_some(sent)),
                "{name}: {sent}"
            );
        }
    }
}
