//! Accepting connections, with or without TLS.

use std::net::SocketAddr;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use axum::extract::{ConnectInfo, Request};
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use http::StatusCode;
use porthole_access::connections::{Connection, Connections};
use porthole_basics::metrics::METRICS;
use porthole_basics::watched::Watched;
use porthole_cluster::tls::crypto;
use tokio_util::io::InspectReader;

use axum::{Extension, Router};
use futures_util::FutureExt;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use porthole_protocol::failure::{Failure, Refusal, SOURCE_HEADER};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::Layer;

use super::{body, http2};
use crate::services::Lifecycle;
use crate::settings::{AdmissionSettings, Settings};

/// How long a caller may take over a TLS handshake or a request's head.
const PATIENCE: Duration = Duration::from_secs(30);

/// The most bytes in a request's head: room for the longest token in base64.
const MAX_HEAD: usize = 128 * 1024;

/// How long a connection is silent before the kernel asks whether its peer is there.
const KEEP_ALIVE: Duration = Duration::from_secs(60);

/// How often the TLS files are read again.
const REREAD: Duration = Duration::from_secs(1);

/// The gateway's bound port.
pub struct Listener {
    tcp: TcpListener,
    /// The address that it answers on.
    pub address: SocketAddr,
    tls: Option<Watched<Arc<ServerConfig>>>,
}

impl Listener {
    /// Reads the TLS files, if any, and binds the port.
    pub async fn public(config: &Settings) -> anyhow::Result<Self> {
        let listener = Self::at(config.listen, "--listen", tls(config)?).await?;
        if listener.tls.is_none() && !listener.address.ip().is_loopback() {
            tracing::warn!(
                "tokens will cross the network unencrypted unless a proxy adds TLS; see --tls-cert"
            );
        }
        Ok(listener)
    }

    /// Binds `address`, which `flag` gave.
    pub async fn at(
        address: SocketAddr,
        flag: &str,
        tls: Option<Watched<Arc<ServerConfig>>>,
    ) -> anyhow::Result<Self> {
        let tcp = listen(address, flag).await?;
        let address = tcp.local_addr()?;
        Ok(Self { tcp, address, tls })
    }

    /// The scheme and address that it answers on.
    pub fn origin(&self) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{}", self.address)
    }

    /// Serves `routes` until dropped.
    pub async fn serve(self, routes: Router, limits: AdmissionSettings, lifecycle: &Lifecycle) {
        let (connections, routes) = (Connections::new(limits), routes.layer(from_fn(track)));
        let tls = self.tls.map(|tls| tls.follow(REREAD));
        loop {
            let (stream, peer) = accept(&self.tcp).await;
            let (connection, connections) = (connections.open(), connections.clone());
            let tls = tls
                .as_ref()
                .map(|tls| TlsAcceptor::from(tls.borrow().clone()));
            let (routes, shutdown) = (routes.clone(), lifecycle.shutdown.clone());
            lifecycle.tasks.spawn(async move {
                let Some(tls) = tls else {
                    return serve_http(stream, peer, routes, shutdown, connection).await;
                };
                let handshake = connection.run(timeout(PATIENCE, tls.accept(stream)));
                match shutdown.run_until_cancelled(handshake).await.flatten() {
                    Some(Ok(Ok(stream)))
                        if stream.get_ref().1.alpn_protocol() == Some(http2::ALPN) =>
                    {
                        let limits = http2::Limits {
                            max_head: MAX_HEAD,
                            patience: PATIENCE,
                        };
                        let places = (connections, connection);
                        Box::pin(http2::serve(stream, peer, routes, shutdown, places, limits)).await
                    }
                    Some(Ok(Ok(stream))) => {
                        serve_http(stream, peer, routes, shutdown, connection).await
                    }
                    Some(Ok(Err(error))) => tracing::debug!(%error, "a TLS handshake failed"),
                    _ => {}
                }
            });
        }
    }
}

/// A bare port at `address`, which `flag` gave.
pub async fn listen(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    let bound = TcpListener::bind(address).await;
    bound.with_context(|| format!("cannot listen on {address} ({flag} picks another address)"))
}

/// The next connection to `tcp`.
pub async fn accept(tcp: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match tcp.accept().await {
            Ok((stream, peer)) => {
                // A keystroke must not wait for the one before it to be acknowledged.
                stream.set_nodelay(true).ok();
                // Or a quiet watch whose caller has vanished would be counted for ever.
                let probes = TcpKeepalive::new().with_time(KEEP_ALIVE);
                SockRef::from(&stream).set_tcp_keepalive(&probes).ok();
                return (stream, peer);
            }
            Err(error) => {
                // Most likely out of descriptors, which only time can mend.
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: SocketAddr,
    routes: Router,
    shutdown: CancellationToken,
    connection: Arc<Connection>,
) {
    // The stream keeps its place, whichever task an upgrade hands it to.
    let kept = connection.clone();
    let stream = InspectReader::new(stream, move |bytes| kept.hold(bytes.len()));
    let routes = (Extension(ConnectInfo(peer)), Extension(connection.clone())).layer(routes);
    let mut http = hyper::server::conn::http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_buf_size(MAX_HEAD)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes))
        .with_upgrades();
    let serving = connection.run(&mut http);
    let (status, why) = match shutdown.run_until_cancelled(serving).await {
        None => {
            Pin::new(&mut http).graceful_shutdown();
            // A watch or a followed log would never end by itself.
            timeout(Duration::from_secs(2), http).await.ok();
            return;
        }
        Some(None) => (
            "503 Service Unavailable",
            "too many connections have not signed in, and this one had waited longest".into(),
        ),
        Some(Some(Err(error))) if error.is_timeout() => (
            "408 Request Timeout",
            format!("a request's headers must arrive within {PATIENCE:?}"),
        ),
        Some(Some(_)) => return,
    };
    // An idle connection has asked nothing, and is just closed.
    if let Some(parts) = http.into_parts()
        && (connection.owes_reply() || !parts.read_buf.is_empty())
    {
        turn_away(parts.io.into_inner(), status, why);
    }
}

/// The middleware that makes a connection anonymous again after each reply.
async fn track(
    Extension(connection): Extension<Arc<Connection>>,
    request: Request,
    next: Next,
) -> Response {
    struct Replying(Arc<Connection>);

    impl Drop for Replying {
        fn drop(&mut self) {
            self.0.become_anonymous();
        }
    }

    connection.begin();
    let response = next.run(request).await;
    connection.answer();
    match response.status() {
        StatusCode::SWITCHING_PROTOCOLS => response,
        _ => body::keeping(response, Replying(connection)),
    }
}

/// Says why a connection is closed, if that takes no waiting.
fn turn_away(mut stream: impl AsyncWrite + Unpin, status: &str, why: String) {
    let (code, length) = (Refusal::Limit.code(), why.len() + 1);
    let reply = format!(
        "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-type: text/plain\r\n\
         content-length: {length}\r\n{SOURCE_HEADER}: {code}\r\n\r\n{why}\n"
    );
    METRICS.refused(&Failure::gateway(Refusal::Limit, why));
    let writing = async {
        stream.write_all(reply.as_bytes()).await?;
        stream.shutdown().await
    };
    writing.now_or_never();
}

/// The TLS settings, if there are any. They follow their files.
pub fn tls(config: &Settings) -> anyhow::Result<Option<Watched<Arc<ServerConfig>>>> {
    let Some((chain, key)) = config.tls_cert.clone().zip(config.tls_key.clone()) else {
        return Ok(None);
    };
    let paths = vec![chain.clone(), key.clone()];
    Watched::new(paths, move |texts| {
        server_config((&chain, &texts[0]), (&key, &texts[1]))
    })
    .map(Some)
}

/// The certificate chain and the key in the PEM texts of two files.
pub fn read_pair(
    (chain_file, chain): (&Path, &str),
    (key_file, key): (&Path, &str),
) -> anyhow::Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(chain.as_bytes())
        .collect::<Result<_, _>>()
        .unwrap_or_default();
    if chain.is_empty() {
        bail!("{} holds no PEM certificate", chain_file.display());
    }
    // The parser's own error can quote a line of the key.
    let Ok(key) = PrivateKeyDer::from_pem_slice(key.as_bytes()) else {
        bail!(
            "{} holds no unencrypted PEM private key",
            key_file.display()
        );
    };
    Ok((chain, key))
}

fn server_config(
    (chain_file, chain): (&Path, &str),
    (key_file, key): (&Path, &str),
) -> anyhow::Result<Arc<ServerConfig>> {
    let (chain, key) = read_pair((chain_file, chain), (key_file, key))?;
    let mut config = ServerConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .with_context(|| {
            format!(
                "cannot use {} with {}",
                key_file.display(),
                chain_file.display()
            )
        })?;
    config.alpn_protocols = [http2::ALPN, b"http/1.1", b"http/1.0"]
        .map(Vec::from)
        .into();
    Ok(Arc::new(config))
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, duplex, split};
    use tokio::time::{Instant, sleep};

    use super::*;

    /// The reply to `bytes`, sent one a second, and the seconds until the close.
    async fn dribble(bytes: &'static [u8]) -> (String, u64) {
        let connections = Connections::new(AdmissionSettings {
            max_connections: 1,
            max_connections_per_user: 1,
        });
        let ((near, far), start) = (duplex(1024), Instant::now());
        let (peer, running) = (([127, 0, 0, 1], 1).into(), CancellationToken::new());
        tokio::spawn(serve_http(
            far,
            peer,
            Router::new(),
            running,
            connections.open(),
        ));
        let (mut from, mut to) = split(near);
        tokio::spawn(async move {
            for &byte in bytes {
                to.write_u8(byte).await.ok();
                sleep(Duration::from_secs(1)).await;
            }
        });
        let mut reply = String::new();
        from.read_to_string(&mut reply).await.unwrap();
        (reply, start.elapsed().as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_head_has_thirty_seconds_in_all() {
        let (reply, _) = dribble(b"GET / HTTP/1.0\r\n\r\n").await;
        assert!(reply.starts_with("HTTP/1.0 404"), "{reply}");
        let (reply, seconds) = dribble(b"GET / HTTP/1.1\r\nx-long: and so on, and so on").await;
        assert!(reply.starts_with("HTTP/1.1 408"), "{reply}");
        assert!(reply.ends_with("within 30s\n"), "{reply}");
        assert_eq!(seconds, 30);
        assert_eq!(dribble(b"").await, (String::new(), 30));
    }
}
