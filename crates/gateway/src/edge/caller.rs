//! Whose token a request carries.
//!
//! A browser sends a trusted proxy's cookie whichever site makes the request, so
//! the token that such a proxy supplies counts only for the gateway's own pages,
//! and only for a request that asks for it by giving [`PROXY_TOKEN`] as its own.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::{HeaderMap, HeaderValue, header};
use percent_encoding::percent_decode;
use porthole_access::handles::Traded;
use porthole_access::sign_in::{Proxy, SignIns};
use porthole_access::{Caller, ClientAddress, Via};
use porthole_audit::Party;
use porthole_protocol::api::{AUTHORIZATION_HEADER, HANDLE_PREFIX, PROXY_TOKEN, reason};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::{BearerToken, Offer, TokenError};

use crate::services::Services;
use crate::settings::Settings;

/// The token that the trusted proxy supplied with a request.
#[derive(Clone)]
struct Supplied(BearerToken);

/// What a request's handle stands for.
#[derive(Clone)]
struct Resolved((BearerToken, Via));

/// The caller of `request`. A [`PROXY_TOKEN`] stands for the token that the
/// trusted proxy supplied, and a handle for the one that it was traded for.
pub fn of(request: &Request) -> Result<Caller, Failure> {
    let (sent, extensions) = (sent(request.headers())?, request.extensions());
    let (token, via) = match extensions.get() {
        Some(Resolved(resolved)) => resolved.clone(),
        None if sent.reveal().starts_with(HANDLE_PREFIX) => {
            let message = "this handle has ended, or the gateway has restarted; trade the token for a new one";
            return Err(Failure::gateway(Refusal::UnknownHandle, message));
        }
        None if sent.reveal().starts_with(PROXY_TOKEN) => (proxy_token(request)?, Via::Proxy),
        None => (sent, Via::Caller),
    };
    Ok(Caller {
        via,
        ..bearing(request, token)
    })
}

/// The caller of `request`, who gives `token` in its body.
pub fn bearing<B>(request: &http::Request<B>, token: BearerToken) -> Caller {
    let extensions = request.extensions();
    Caller {
        address: extensions.get().copied(),
        connection: extensions.get().cloned(),
        ..Caller::new(token)
    }
}

/// What the audit log can say of a request that no cluster has judged.
pub fn party(request: &Request) -> Party {
    let (address, token) = (request.extensions().get().copied(), of(request).ok());
    Party {
        address,
        token: token.map(|caller| caller.token),
        ..Party::default()
    }
}

/// The reason in a request's header.
pub fn reason(headers: &HeaderMap) -> Option<String> {
    let decoded = percent_decode(headers.get(reason::HEADER)?.as_bytes());
    Some(decoded.decode_utf8_lossy().into_owned())
}

/// Takes the token from the subprotocol, else `X-Porthole-Authorization`, else
/// `Authorization`. A proxy may overwrite the last, but not the others.
fn sent(headers: &HeaderMap) -> Result<BearerToken, Failure> {
    if let Some(name) = (headers.keys()).find(|name| name.as_str().starts_with("impersonate-")) {
        let message = format!(
            "Porthole does not pass impersonation ({name}), and without it the request would run as someone else"
        );
        return Err(Failure::gateway(Refusal::Impersonation, message));
    }
    if let Some(token) = offer(headers)?.token {
        return Ok(token);
    }
    let value = (headers.get(AUTHORIZATION_HEADER)).or(headers.get(header::AUTHORIZATION));
    match String::from_utf8_lossy(value.map_or(&[], HeaderValue::as_bytes)).split_once(' ') {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
            BearerToken::new(token.trim()).map_err(bad_token)
        }
        _ => Err(Failure::gateway(
            Refusal::NoToken,
            "the request has no bearer token, and Porthole has no rights of its own to lend",
        )),
    }
}

/// The subprotocols that a request offers.
pub fn offer(headers: &HeaderMap) -> Result<Offer, Failure> {
    let lines = headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).iter();
    Offer::parse(lines.filter_map(|line| line.to_str().ok())).map_err(bad_token)
}

/// The refusal of text that cannot be a token.
pub fn bad_token(error: TokenError) -> Failure {
    Failure::gateway(Refusal::BadToken, error.to_string())
}

/// The id in the handle that a request carries in place of a token.
pub fn handle_id(request: &Request) -> Option<String> {
    let token = sent(request.headers()).ok()?;
    token.reveal().strip_prefix(HANDLE_PREFIX).map(Into::into)
}

/// The middleware that looks a request's handle up, unless a replica has left
/// what it was [`Traded`] for among the extensions.
pub async fn resolve_handle(
    State(services): State<Arc<Services>>,
    mut request: Request,
    next: Next,
) -> Response {
    let (handles, fetched) = (
        &services.access.handles,
        request.extensions_mut().remove::<Traded>(),
    );
    if let Some(traded) = fetched.or_else(|| handles.find(&handle_id(&request)?)) {
        (request.extensions_mut()).insert(Resolved(handles.present(traded)));
    }
    next.run(request).await
}

/// The middleware that takes the trusted proxy's token out of its header, so
/// that it is never mistaken for a token that the caller chose to send.
pub async fn take_proxy_token(
    State((settings, sign_ins)): State<(Arc<Settings>, Arc<SignIns>)>,
    mut request: Request,
    next: Next,
) -> Response {
    let client = request.extensions().get::<ClientAddress>().copied();
    let is_peer = |proxy: &&Proxy| client.is_some_and(|it| proxy.is_at(it.peer));
    if let Some(proxy) = sign_ins.proxy().filter(is_peer) {
        if settings.previews.preview_host(request.headers()).is_some() {
            proxy.drop_for_preview(request.headers_mut());
        } else if let Some(token) = proxy.take_for_console(request.headers_mut()) {
            request.extensions_mut().insert(Supplied(token));
        }
    }
    next.run(request).await
}

/// The token that the trusted proxy supplied with `request`.
pub fn proxy_token<B>(request: &http::Request<B>) -> Result<BearerToken, Failure> {
    let message = match request.extensions().get() {
        _ if !is_same_origin(request.headers()) => {
            "a proxy's token is used only for the gateway's own pages, whatever --allow-origin says; \
             the proxy must pass Host or X-Forwarded-Host"
        }
        Some(Supplied(token)) => return Ok(token.clone()),
        None => {
            "the request did not come from the trusted proxy, or the proxy put no token in the configured header"
        }
    };
    Err(Failure::gateway(Refusal::ProxyTokenMissing, message))
}

fn is_same_origin(headers: &HeaderMap) -> bool {
    let is_host = |origin: &HeaderValue| {
        let authority = origin.to_str().ok().and_then(|it| it.split_once("://"));
        let mut hosts = ["host", "x-forwarded-host"]
            .into_iter()
            .filter_map(|name| headers.get(name));
        authority.is_some_and(|(_, it)| {
            hosts.any(|host| host.as_bytes().eq_ignore_ascii_case(it.as_bytes()))
        })
    };
    (headers.get("sec-fetch-site")).is_none_or(|site| site == "same-origin")
        && headers.get(header::ORIGIN).is_none_or(is_host)
}
