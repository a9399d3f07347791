//! Tokens that a trusted proxy supplies.
//!
//! A browser sends the proxy's cookie whichever site makes the request, so such
//! a token counts only for the gateway's own pages, and only for a request that
//! asks for it by giving [`PROXY_TOKEN`] as its own token.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::{HeaderMap, HeaderName, HeaderValue, header};
use ipnet::IpNet;
#[cfg(doc)]
use porthole_protocol::api::PROXY_TOKEN;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::BearerToken;
use serde_json::Value;

use crate::serve::Gateway;
use crate::source::Source;

/// Where [`receive`] leaves the proxy's token for [`token`]. No caller can set it.
const SUPPLIED: &str = "x-porthole-supplied-token";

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
    /// Moves the proxy's token to [`SUPPLIED`]. A proxy may fill `Authorization`
    /// whichever header is configured, so that is never the caller's own.
    fn take_for_console(&self, headers: &mut HeaderMap) {
        if let Some(mut value) = headers.remove(&self.header) {
            value.set_sensitive(true);
            headers.insert(SUPPLIED, value);
        }
        headers.remove(header::AUTHORIZATION);
    }

    /// Drops the proxy's token, and leaves an `Authorization` that is the app's own.
    fn drop_for_preview(&self, headers: &mut HeaderMap) {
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
        let claims = token
            .split('.')
            .nth(1)
            .and_then(|part| URL_SAFE_NO_PAD.decode(part.trim_end_matches('=')).ok())
            .and_then(|json| serde_json::from_slice::<Value>(&json).ok());
        claims.filter(Value::is_object).is_some_and(|claims| {
            self.issuer
                .as_deref()
                .is_none_or(|issuer| claims["iss"] == issuer)
        })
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

/// The middleware that takes the proxy's token out of its header, so that it
/// is never mistaken for a token that the caller chose to send.
pub async fn receive(
    State(gateway): State<Arc<Gateway>>,
    mut request: Request,
    next: Next,
) -> Response {
    let source = request.extensions().get::<Source>().copied();
    let headers = request.headers_mut();
    headers.remove(SUPPLIED);
    let is_peer = |proxy: &&Proxy| {
        source.is_some_and(|source| proxy.from.iter().any(|range| range.contains(&source.peer)))
    };
    if let Some(proxy) = gateway.sign_ins.proxy().filter(is_peer) {
        match gateway.config.previews.preview_host(headers) {
            Some(_) => proxy.drop_for_preview(headers),
            None => proxy.take_for_console(headers),
        }
    }
    next.run(request).await
}

/// The token that the trusted proxy supplied with this request.
pub fn token(headers: &HeaderMap) -> Result<BearerToken, Failure> {
    if !is_same_origin(headers) {
        let message = "a proxy's token is used only for the gateway's own pages, whatever --allow-origin says; \
                       the proxy must pass Host or X-Forwarded-Host";
        return Err(Failure::gateway(Refusal::ProxyTokenMissing, message));
    }
    BearerToken::new(headers.get(SUPPLIED).map_or("", bare)).map_err(|_| {
        let message = "the request did not come from the trusted proxy, or the proxy put no token in the configured header";
        Failure::gateway(Refusal::ProxyTokenMissing, message)
    })
}

fn is_same_origin(headers: &HeaderMap) -> bool {
    let is_host = |origin: &HeaderValue| {
        let authority = origin
            .to_str()
            .ok()
            .and_then(|origin| Some(origin.split_once("://")?.1));
        let mut hosts = ["host", "x-forwarded-host"]
            .into_iter()
            .filter_map(|name| headers.get(name));
        authority.is_some_and(|authority| {
            hosts.any(|host| host.as_bytes().eq_ignore_ascii_case(authority.as_bytes()))
        })
    };
    headers
        .get("sec-fetch-site")
        .is_none_or(|site| site == "same-origin")
        && headers.get(header::ORIGIN).is_none_or(is_host)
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
