//! HTTP/2, so that the requests to a cluster that hangs cannot take all of a
//! browser's six connections. WebSockets and SPDY still come by HTTP/1.1.
//!
//! Each stream counts as a connection, and reaches the routes as HTTP/1.1.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use http::{HeaderValue, Request, Version, header};
use hyper::body::{Body, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use porthole_access::connections::{Connection, Connections};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

/// The protocol's name in a TLS handshake.
pub const ALPN: &[u8] = b"h2";

/// The most streams at once on one connection.
const MAX_STREAMS: u32 = 250;
/// The most of a request's body that may wait to be read.
const WINDOW: u32 = 256 * 1024;

/// How long a connection that is closing waits for its peer.
const LAST_CALL: Duration = Duration::from_secs(2);

tokio::task_local! {
    /// What the stream that this task serves counts as.
    static STREAM: Arc<Connection>;
}

/// What a connection is held to.
pub struct Limits {
    /// The most bytes in a request's head.
    pub max_head: usize,
    /// How long it may have no stream.
    pub patience: Duration,
}

/// Runs each stream in a task of its own, until it ends or is pushed out.
#[derive(Clone)]
struct Streams {
    connections: Arc<Connections>,
    open: watch::Sender<usize>,
    closed: CancellationToken,
}

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Streams {
    fn execute(&self, work: F) {
        let (this, stream) = (self.clone(), self.connections.open());
        self.open.send_modify(|open| *open += 1);
        tokio::spawn(async move {
            let work = stream.run(STREAM.scope(stream.clone(), work));
            this.closed.run_until_cancelled(work).await;
            this.open.send_modify(|open| *open -= 1);
        });
    }
}

/// Serves `routes` on `io`, whose place among `connections` is `connection`.
pub async fn serve(
    io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: SocketAddr,
    routes: Router,
    shutdown: CancellationToken,
    (connections, connection): (Arc<Connections>, Arc<Connection>),
    Limits { max_head, patience }: Limits,
) {
    let kept = connection.clone();
    let io = InspectReader::new(io, move |bytes| kept.hold(bytes.len()));
    let service = service_fn(move |mut request: Request<Incoming>| {
        let routes = routes.clone();
        async move {
            let stream = STREAM.get();
            stream.hold(weight(&request));
            as_http1(&mut request);
            request.extensions_mut().insert(ConnectInfo(peer));
            request.extensions_mut().insert(stream);
            routes.oneshot(request).await
        }
    });
    let ((open, mut count), closed) = (watch::channel(0), CancellationToken::new());
    let _closing = closed.clone().drop_guard();
    let streams = Streams {
        connections,
        open,
        closed,
    };
    let mut http = pin!(
        hyper::server::conn::http2::Builder::new(streams)
            .max_concurrent_streams(MAX_STREAMS)
            .max_header_list_size(max_head as u32)
            .initial_stream_window_size(WINDOW)
            .max_send_buf_size(64 * 1024)
            .serve_connection(TokioIo::new(io), service)
    );
    // While it has streams, they hold the places.
    let idle = async {
        while let Ok(Ok(())) = timeout(patience, count.changed()).await {
            connection.exempt();
            until_none(&mut count).await;
            connection.become_anonymous();
        }
    };
    tokio::select! {
        _ = connection.run(http.as_mut()) => return,
        () = idle => {}
        () = shutdown.cancelled() => {}
    }
    http.as_mut().graceful_shutdown();
    // A request may have crossed the goodbye. But at a shutdown, a watch or a
    // followed log would never end by itself.
    let last_call = async {
        let finishing = async {
            sleep(LAST_CALL).await;
            until_none(&mut count).await;
        };
        shutdown.run_until_cancelled(finishing).await;
        sleep(LAST_CALL).await;
    };
    tokio::select! {
        _ = connection.run(http) => {}
        () = last_call => {}
    }
}

async fn until_none(count: &mut watch::Receiver<usize>) {
    count.wait_for(|open| *open == 0).await.ok();
}

/// How many bytes a request has sent, or may without being read.
fn weight(request: &Request<Incoming>) -> usize {
    let headers = request.headers().iter();
    let head: usize = headers
        .map(|(name, value)| name.as_str().len() + value.len())
        .sum();
    let body = request.body().size_hint().upper().unwrap_or(u64::MAX);
    head + request.uri().path().len() + body.min(WINDOW.into()) as usize
}

/// The routes read `Host`, and pass requests on to servers that speak HTTP/1.1.
fn as_http1<B>(request: &mut Request<B>) {
    let uri = std::mem::take(request.uri_mut()).into_parts();
    *request.uri_mut() = uri.path_and_query.map(Into::into).unwrap_or_default();
    *request.version_mut() = Version::HTTP_11;
    let headers = request.headers_mut();
    if let Some(Ok(host)) = uri.authority.map(|it| HeaderValue::from_str(it.as_str())) {
        headers.insert(header::HOST, host);
    }
    // A browser sends each cookie in a field of its own.
    let cookies = Vec::from_iter(
        headers
            .get_all(header::COOKIE)
            .iter()
            .map(HeaderValue::as_bytes),
    );
    if cookies.len() > 1
        && let Ok(joined) = HeaderValue::from_bytes(&cookies.join(&b"; "[..]))
    {
        headers.insert(header::COOKIE, joined);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_gets_its_host_and_one_cookie_header() {
        let request = Request::get("https://a.test:8443/p?q").version(Version::HTTP_2);
        let request = request.header("host", "b.test").header("cookie", "a=1");
        let mut request = request.header("cookie", "b=2").body(()).unwrap();
        as_http1(&mut request);
        assert_eq!(request.uri().to_string(), "/p?q");
        assert_eq!(request.version(), Version::HTTP_11);
        assert_eq!(request.headers()["host"], "a.test:8443");
        assert_eq!(request.headers()["cookie"], "a=1; b=2");
    }
}
