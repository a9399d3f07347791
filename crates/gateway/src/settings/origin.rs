//! The origins whose pages may call the gateway.

use std::fmt;
use std::str::FromStr;

use http::Uri;
use http::uri::Authority;

/// A web origin, in the form that makes equal origins compare equal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    pub(crate) https: bool,
    pub(crate) host: String,
    port: u16,
}

impl Origin {
    pub(crate) fn new(https: bool, authority: &Authority) -> Self {
        Self {
            https,
            host: authority.host().to_ascii_lowercase(),
            port: authority.port_u16().unwrap_or(if https { 443 } else { 80 }),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.https { "https" } else { "http" };
        write!(out, "{scheme}://{}:{}", self.host, self.port)
    }
}

impl FromStr for Origin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str =
            "expected one origin with no path or wildcard, such as https://portal.example.com";
        // An origin is written into a policy and a page, where others have meanings.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._:[]".contains(c);
        let uri: Uri = text.trim().parse().map_err(|_| EXPECTED)?;
        match (uri.scheme_str(), uri.authority()) {
            (Some(scheme @ ("http" | "https")), Some(authority))
                if uri.path() == "/"
                    && uri.query().is_none()
                    && authority.as_str().chars().all(is_plain) =>
            {
                Ok(Self::new(scheme == "https", authority))
            }
            _ => Err(EXPECTED),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn origins_compare_as_browsers_compare_them() {
        let origin = |text: &str| text.parse::<Origin>();
        assert_eq!(
            origin("https://Portal.example:443/"),
            origin("https://portal.example")
        );
        assert_ne!(
            origin("http://portal.example:443"),
            origin("https://portal.example")
        );
        for text in [
            "*",
            "null",
            "portal.example",
            "https://*.example",
            "https://a.example/x",
            "https://a@b",
            "https://a;sandbox",
        ] {
            assert!(origin(text).is_err(), "{text}");
        }
    }
}
