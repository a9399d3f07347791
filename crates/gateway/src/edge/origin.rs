//! What every request passes first, and every reply last: the `Host` and
//! `Origin` checks, the base path, CORS and the security headers.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use porthole_cluster::is_loopback;
use porthole_protocol::failure::{FROM_GATEWAY, Refusal, SOURCE_HEADER};

use super::assets;
use super::refusal::Refused;
use crate::settings::{Origin, Settings};

/// Headers of every reply that does not set its own. Only the page may run
/// anything, and it sets its own policy.
const DEFAULT_HEADERS: [(&str, &str); 8] = [
    (
        "content-security-policy",
        "default-src 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
    (SOURCE_HEADER, FROM_GATEWAY),
];

/// The middleware around all routes.
pub async fn check(
    State(config): State<Arc<Settings>>,
    mut request: Request,
    next: Next,
) -> Response {
    // Browsers name their origin when they fetch a module. The site's files are
    // public, and behind a proxy that hides the host, or in a page that is not
    // allowed, they must still load, to say so.
    let path = request.uri().path().strip_prefix(&config.base_path);
    let is_frame = path.and_then(|path| path.strip_prefix('/')) == Some(assets::FRAME);
    if path.is_some_and(assets::is_public) {
        request.headers_mut().remove(header::ORIGIN);
    }
    let origin = request.headers().get(header::ORIGIN).cloned();
    let mut response = match admit(&config, request.headers()) {
        Err(refused) => refused.into_response(),
        Ok(()) => {
            let mut response = route(&config.base_path, request, next).await;
            if let Some(origin) = origin {
                let headers = response.headers_mut();
                headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
                headers.insert(
                    header::ACCESS_CONTROL_EXPOSE_HEADERS,
                    HeaderValue::from_static(SOURCE_HEADER),
                );
            }
            response
        }
    };
    let headers = response.headers_mut();
    headers.append(header::VARY, HeaderValue::from_static("origin"));
    for (name, value) in DEFAULT_HEADERS {
        headers
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    if is_frame {
        // It cannot name origins. The policy's `frame-ancestors` does.
        headers.remove(header::X_FRAME_OPTIONS);
    }
    response
}

fn admit(config: &Settings, headers: &HeaderMap) -> Result<(), Refused> {
    let text = |name| Some(String::from_utf8_lossy(headers.get(name)?.as_bytes()));
    let host_text = text(header::HOST).unwrap_or_default();
    let host = host_text.parse::<Authority>().ok();

    // Any site can point a name of its own at 127.0.0.1, and so be same-origin.
    let is_ours = |host: &Authority| {
        is_loopback(host.host())
            || config
                .allow_origin
                .iter()
                .any(|origin| host.host().eq_ignore_ascii_case(&origin.host))
    };
    if config.listen.ip().is_loopback() && !host.as_ref().is_some_and(is_ours) {
        let message = format!(
            "the gateway listens on loopback and does not answer to the name {host_text:?}; \
             behind a proxy, start it with --allow-origin and the page's address"
        );
        return Err(Refused::new(Refusal::HostNotAllowed, message));
    }

    let Some(origin_text) = text(header::ORIGIN) else {
        return Ok(());
    };
    let is_allowed = |origin: Origin| {
        // Without TLS of its own, the gateway cannot know the scheme of the proxy before it.
        let scheme_fits = origin.https || config.tls_cert.is_none();
        let same =
            scheme_fits && host.is_some_and(|host| Origin::new(origin.https, &host) == origin);
        same || config.allow_origin.contains(&origin)
    };
    if origin_text.parse().is_ok_and(is_allowed) {
        return Ok(());
    }
    let message = format!(
        "the origin {origin_text:?} is not the gateway's own ({host_text:?}), and no --allow-origin names it"
    );
    Err(Refused::new(Refusal::OriginNotAllowed, message))
}

async fn route(base_path: &str, mut request: Request, next: Next) -> Response {
    if request.method() == Method::OPTIONS {
        let headers = [
            (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE"),
            (
                header::ACCESS_CONTROL_ALLOW_HEADERS,
                "authorization, content-type, x-porthole-authorization, x-porthole-reason",
            ),
            (header::ACCESS_CONTROL_MAX_AGE, "600"),
        ];
        return (StatusCode::NO_CONTENT, headers).into_response();
    }
    let whole = request
        .uri()
        .path_and_query()
        .map_or("/", |whole| whole.as_str());
    match whole.strip_prefix(base_path) {
        Some(rest) if rest.starts_with('/') => {
            *request.uri_mut() = rest.parse().unwrap_or_default();
            next.run(request).await
        }
        // The page's addresses are relative, so it needs the trailing slash.
        Some(query) if query.is_empty() || query.starts_with('?') => {
            let last = base_path.rsplit('/').next().unwrap_or_default();
            Redirect::temporary(&format!("./{last}/{query}")).into_response()
        }
        _ => (
            StatusCode::NOT_FOUND,
            format!("Porthole is under {base_path}/\n"),
        )
            .into_response(),
    }
}
