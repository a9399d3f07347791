//! The web site that is built into the binary.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodRouter, any};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use rust_embed::Embed;

use crate::settings::{Origin, Settings};

/// The one page that other sites may frame.
pub const FRAME: &str = "frame.html";
/// The tag of that page which takes the origins that may.
const ORIGINS_TAG: &str = r#"<meta name="allow-origin" content=""#;

/// The page is styled inline until it has started, hence `'unsafe-inline'` for
/// styles. Styles cannot send anything away: no other origin may be reached.
const PAGE_POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; \
    style-src 'self' 'unsafe-inline'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// The frame's policy, which the allowed origins complete. Downloads need `frame-src`.
const FRAME_POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; \
    connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'self'";

/// The site's files, each beside its `.br` and `.gz` forms.
#[derive(Embed)]
#[folder = "$PORTHOLE_WEB_DIST"]
struct Site;

/// Fails if there is no page to serve.
pub fn check() -> anyhow::Result<()> {
    anyhow::ensure!(
        Site::get("index.html").is_some(),
        "this debug build reads its page from {}, which has none; build it again",
        env!("PORTHOLE_WEB_DIST")
    );
    Ok(())
}

/// Whether the file at `path` is code, which any origin may load.
pub fn is_public(path: &str) -> bool {
    path.starts_with("/assets/") || matches!(path, "/porthole.js" | "/frame.js")
}

/// Answers every path with a file, or with 404.
pub fn routes(settings: &Arc<Settings>) -> MethodRouter {
    any(serve).with_state(settings.clone())
}

/// Serves one file, compressed if the browser can read that.
async fn serve(State(settings): State<Arc<Settings>>, request: Request) -> Response {
    let mut response = file(&request, &settings.allow_origin);
    if is_public(request.uri().path()) {
        let headers = response.headers_mut();
        let any = HeaderValue::from_static("*");
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, any);
    }
    response
}

/// The frame page, for `allowed` to frame and to send messages to.
fn frame(page: &[u8], allowed: &[Origin]) -> Response {
    let origins: Vec<_> = allowed.iter().map(Origin::to_string).collect();
    let origins = origins.join(" ");
    let page = String::from_utf8_lossy(page);
    let page = page.replace(ORIGINS_TAG, &format!("{ORIGINS_TAG}{origins}"));
    let policy = format!("{FRAME_POLICY} {origins}");
    let headers = [(header::CONTENT_SECURITY_POLICY, policy.trim_end())];
    (headers, Html(page)).into_response()
}

fn file(request: &Request, allowed: &[Origin]) -> Response {
    let name = match request.uri().path().trim_start_matches('/') {
        "" => "index.html",
        name => name,
    };
    let kind =
        content_type(name).filter(|_| matches!(*request.method(), Method::GET | Method::HEAD));
    let found = [("br", ".br"), ("gzip", ".gz"), ("identity", "")]
        .into_iter()
        .filter(|(encoding, suffix)| suffix.is_empty() || accepts(request.headers(), encoding))
        .find_map(|(encoding, suffix)| Some((encoding, Site::get(&format!("{name}{suffix}"))?)));
    let (Some(kind), Some((encoding, file))) = (kind, found) else {
        return (StatusCode::NOT_FOUND, "not found\n").into_response();
    };
    if name == FRAME {
        return frame(&file.data, allowed);
    }

    let hash = porthole_basics::ids::hex(&file.metadata.sha256_hash()[..8]);
    let tag = format!("\"{hash}\"");
    // The names under assets/ hold a hash of their contents.
    let cache = if name.starts_with("assets/") {
        "public, max-age=31536000, immutable"
    } else {
        "no-cache"
    };
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CACHE_CONTROL, cache),
        (header::ETAG, &tag),
        (header::VARY, "accept-encoding"),
        (header::CONTENT_SECURITY_POLICY, PAGE_POLICY),
    ];
    let cached = request
        .headers()
        .get(header::IF_NONE_MATCH)
        .and_then(|tags| tags.to_str().ok());
    if cached.is_some_and(|tags| tags.contains(&tag)) {
        return (StatusCode::NOT_MODIFIED, headers).into_response();
    }
    let mut response = (headers, file.data).into_response();
    if encoding != "identity" {
        response
            .headers_mut()
            .insert(header::CONTENT_ENCODING, HeaderValue::from_static(encoding));
    }
    response
}

fn content_type(name: &str) -> Option<&'static str> {
    Some(match name.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "txt" => "text/plain; charset=utf-8",
        "wasm" => "application/wasm",
        "svg" => "image/svg+xml",
        _ => return None,
    })
}

fn accepts(headers: &HeaderMap, encoding: &str) -> bool {
    let accepted = headers
        .get(header::ACCEPT_ENCODING)
        .and_then(|value| value.to_str().ok());
    accepted.unwrap_or_default().split(',').any(|entry| {
        let (name, weight) = entry.split_once(';').unwrap_or((entry, ""));
        name.trim() == encoding && weight.trim().trim_start_matches("q=").parse() != Ok(0.0_f32)
    })
}
