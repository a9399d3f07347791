//! Tokens that a trusted proxy supplies.
//!
//! A browser sends the proxy's cookie whichever site makes the request, so such
//! a token counts only for the gateway's own pages, and only for a request that
//! asks for it by giving [`PROXY_TOKEN`] as its own token.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::{HeaderMap, HeaderName, HeaderValue, header};
use ipnet::IpNet;
#[cfg(doc)]
use porthole_protocol::api::PROXY_TOKEN;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::BearerToken;

use crate::serve::Gateway;

/// Where [`receive`] leaves the proxy's token for [`token`]. No caller can set it.
const SUPPLIED: &str = "x-porthole-supplied-token";

/// A proxy that the configuration trusts.
pub struct Proxy {
    /// Where it connects from.
    pub from: Vec<IpNet>,
    /// Where it puts the token.
    pub header: HeaderName,
}

/// The middleware that takes the proxy's token out of its header, so that it
/// is never mistaken for a token that the caller chose to send.
pub async fn receive(
    State(gateway): State<Arc<Gateway>>,
    mut request: Request,
    next: Next,
) -> Response {
    let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
    let peer = peer.map(|peer| peer.ip().to_canonical());
    let headers = request.headers_mut();
    headers.remove(SUPPLIED);
    let is_peer = |proxy: &&Proxy| {
        peer.is_some_and(|peer: IpAddr| proxy.from.iter().any(|range| range.contains(&peer)))
    };
    if let Some(proxy) = gateway.sign_ins.proxy().filter(is_peer)
        && let Some(mut value) = headers.remove(&proxy.header)
    {
        value.set_sensitive(true);
        headers.insert(SUPPLIED, value);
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
    let value = headers
        .get(SUPPLIED)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    let text = match value.split_once(' ') {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token,
        _ => value,
    };
    BearerToken::new(text.trim()).map_err(|_| {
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
