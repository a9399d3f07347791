//! What every request to a preview's host meets, in place of the origin checks and the routes.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use porthole_access::connections::Connection;
use porthole_protocol::failure::{FROM_GATEWAY, Failure, SOURCE_HEADER};
use tokio_util::sync::CancellationToken;

use super::port::Preview;
use super::{Previews, headers, proxy};
use crate::edge::socket::asks_for;
use porthole_basics::lock;

/// The one path on a preview's host that is not the app's. Its query is a ticket.
pub const ENTRANCE: &str = "/.porthole/enter";

/// The start of each page that the gateway itself shows on a preview's host.
const PAGE: &str = "<!doctype html><html lang=en><meta charset=utf-8>\
    <meta name=viewport content='width=device-width'><title>Porthole preview</title><style>\
    :root{color-scheme:light dark}h1{font-size:22px}p::first-letter{text-transform:uppercase}\
    body{max-width:36em;margin:14vh auto;padding:0 20px;font:16px/1.5 system-ui,sans-serif;\
    overflow-wrap:anywhere}</style><main><h1>Porthole preview</h1>";

const PAGE_HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
    (SOURCE_HEADER, FROM_GATEWAY),
];

/// The gateway's own answer, in the app's place.
struct Notice {
    status: StatusCode,
    words: String,
    /// Whether asking again from this very page could succeed.
    offers_link: bool,
}

fn notice(status: StatusCode, words: impl Into<String>) -> Notice {
    Notice {
        status,
        words: words.into(),
        offers_link: false,
    }
}

impl From<Failure> for Notice {
    fn from(failure: Failure) -> Self {
        let words = match failure.cluster_status() {
            Some(status) => format!("the cluster answered {status}: {}", failure.message()),
            None => failure.message(),
        };
        notice(StatusCode::BAD_GATEWAY, words)
    }
}

impl Notice {
    fn response(self, as_page: bool) -> Response {
        let (kind, body) = if as_page {
            let words = self.words.replace('&', "&amp;").replace('<', "&lt;");
            let link = if self.offers_link {
                "<p><a href=''>Continue to this address</a>"
            } else {
                ""
            };
            (
                "text/html; charset=utf-8",
                format!("{PAGE}<p>{words}.{link}</main>"),
            )
        } else {
            (
                "text/plain; charset=utf-8",
                format!("porthole: {}\n", self.words),
            )
        };
        (
            self.status,
            PAGE_HEADERS,
            [(header::CONTENT_TYPE, kind)],
            body,
        )
            .into_response()
    }
}

/// The middleware before the origin checks. It passes on only requests for other hosts.
pub async fn serve_visitors(
    State(previews): State<Arc<Previews>>,
    request: Request,
    next: Next,
) -> Response {
    let Some(host) = previews.settings.preview_host(request.headers()) else {
        return next.run(request).await;
    };
    let accept = request.headers().get(header::ACCEPT);
    let as_page = accept.is_some_and(|accept| accept.as_bytes().starts_with(b"text/html"));
    let answer = match previews.find(|preview| preview.site.host == host) {
        Some(preview) if request.uri().path() == ENTRANCE => enter(&preview, &request),
        Some(preview) => carry(preview, request).await,
        None => Err(notice(
            StatusCode::NOT_FOUND,
            "this preview has ended, or never was; open the port again from the console",
        )),
    };
    answer.unwrap_or_else(|notice| notice.response(as_page))
}

/// Trades a ticket for the cookie. The way on is a page's own navigation and
/// no redirect, so it is same-origin, and has no referrer to show the ticket.
fn enter(preview: &Preview, request: &Request) -> Result<Response, Notice> {
    let ticket = request
        .uri()
        .query()
        .filter(|_| request.method() == Method::GET);
    let Some(cookie) = ticket.and_then(|ticket| lock(&preview.secrets).redeem(ticket)) else {
        let words = "this link works once, and for a minute; open the port again from the console";
        return Err(notice(StatusCode::FORBIDDEN, words));
    };
    let onward = [
        (
            header::SET_COOKIE,
            headers::admission(&preview.site, &cookie),
        ),
        (header::REFRESH, "0; url=/".to_owned()),
    ];
    Ok((
        onward,
        notice(StatusCode::OK, "opening the app").response(true),
    )
        .into_response())
}

/// Admits a request, and gives it to the pod.
async fn carry(preview: Arc<Preview>, mut request: Request) -> Result<Response, Notice> {
    let void = admit(&preview, request.headers())?;
    let forbid = |words| Err(notice(StatusCode::FORBIDDEN, words));
    if request.headers().contains_key("service-worker") {
        return forbid(
            "a preview has no service workers, which would see its tickets and outlive it",
        );
    }
    let Some(path) =
        (request.uri().path_and_query()).filter(|_| request.method() != Method::CONNECT)
    else {
        return forbid("a preview is no proxy");
    };
    *request.uri_mut() = path.clone().into();

    let key = request.headers().get(headers::KEY).cloned();
    let websocket = asks_for(request.headers(), "websocket");
    headers::to_pod(&preview.site, request.headers_mut(), websocket);
    let token = preview.grant.token();
    let mut secrets = [token.reveal().as_bytes()]
        .into_iter()
        .chain(key.as_ref().map(HeaderValue::as_bytes));
    if secrets.any(|secret| headers::hold(request.headers(), secret))
        || headers::hold_handle(request.headers())
    {
        return forbid(
            "a header holds your cluster token, a handle for it or this preview's key, which no pod may see",
        );
    }

    if preview.grant.locked_since().is_some() {
        let words = "this preview is paused, since its owner's token has expired or is refused; it goes on when the console has a good one";
        return Err(notice(StatusCode::SERVICE_UNAVAILABLE, words));
    }
    let used = (preview.begin()).map_err(|words| notice(StatusCode::TOO_MANY_REQUESTS, words))?;
    (request.extensions().get::<Arc<Connection>>()).inspect(|it| it.exempt());
    let forwarding = proxy::forward(preview, request, websocket, void.clone(), used);
    match void.run_until_cancelled(forwarding).await {
        Some(response) => Ok(response?),
        None => Err(notice(
            StatusCode::FORBIDDEN,
            "this preview or key has just ended",
        )),
    }
}

/// Checks the key or the cookie, and gives what is cancelled when that ends.
fn admit(preview: &Preview, request: &HeaderMap) -> Result<CancellationToken, Notice> {
    let (site, mut secrets) = (&preview.site, lock(&preview.secrets));
    let forbidden = |words| notice(StatusCode::FORBIDDEN, words);
    if let Some(key) = request.get(headers::KEY) {
        let key = secrets.key(key.as_bytes()).map(|key| key.void.clone());
        return key.ok_or_else(|| {
            forbidden("that key has expired, was revoked, or is not this preview's")
        });
    }
    if !headers::is_own_request(site, request) {
        return Err(Notice {
            offers_link: request
                .get("sec-fetch-dest")
                .is_some_and(|to| to == "document"),
            ..forbidden(
                "another site asked for this address, and a preview answers only its own pages",
            )
        });
    }
    if headers::admissions(site, request).any(|value| secrets.is_cookie(value)) {
        return Ok(preview.ended.clone());
    }
    Err(forbidden(
        "open this preview from the console, or send one of its keys in X-Porthole-Key",
    ))
}
