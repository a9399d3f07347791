//! Accepting connections, with or without TLS.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use axum::extract::ConnectInfo;
use axum::{Extension, Router};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::Layer;

use crate::config::Config;
use crate::serve::Gateway;
use crate::upstream::crypto;
use crate::watched::Watched;

/// How long a caller may take over a TLS handshake or a request's head.
const PATIENCE: Duration = Duration::from_secs(30);

/// The most bytes in a request's head: room for the longest token in base64.
const MAX_HEAD: usize = 128 * 1024;

/// The gateway's bound port.
pub struct Listener {
    tcp: TcpListener,
    address: SocketAddr,
    tls: Option<Watched<Arc<ServerConfig>>>,
}

impl Listener {
    /// Reads the TLS files, if any, and binds the port.
    pub async fn bind(config: &Config) -> anyhow::Result<Self> {
        let tls = tls(config)?;
        let tcp = TcpListener::bind(config.listen).await.with_context(|| {
            format!(
                "cannot listen on {} (--listen picks another address)",
                config.listen
            )
        })?;
        let address = tcp.local_addr()?;
        if tls.is_none() && !address.ip().is_loopback() {
            tracing::warn!(
                "tokens will cross the network unencrypted unless a proxy adds TLS; see --tls-cert"
            );
        }
        Ok(Self { tcp, address, tls })
    }

    /// The scheme and address that it answers on.
    pub fn origin(&self) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{}", self.address)
    }

    /// Serves `routes` until dropped.
    pub async fn serve(self, routes: Router, gateway: &Gateway) {
        loop {
            let (stream, peer) = match self.tcp.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    // Most likely out of descriptors, which only time can mend.
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            // A keystroke must not wait for the one before it to be acknowledged.
            stream.set_nodelay(true).ok();
            let tls = self.tls.as_ref().map(|tls| TlsAcceptor::from(tls.get()));
            let (routes, shutdown) = (routes.clone(), gateway.shutdown.clone());
            gateway.tasks.spawn(async move {
                let Some(tls) = tls else {
                    return connection(stream, peer, routes, shutdown).await;
                };
                match shutdown
                    .run_until_cancelled(timeout(PATIENCE, tls.accept(stream)))
                    .await
                {
                    Some(Ok(Ok(stream))) => connection(stream, peer, routes, shutdown).await,
                    Some(Ok(Err(error))) => tracing::debug!(%error, "a TLS handshake failed"),
                    _ => {}
                }
            });
        }
    }
}

async fn connection(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: SocketAddr,
    routes: Router,
    shutdown: CancellationToken,
) {
    let routes = Extension(ConnectInfo(peer)).layer(routes);
    let connection = hyper::server::conn::http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_buf_size(MAX_HEAD)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes))
        .with_upgrades();
    let mut connection = std::pin::pin!(connection);
    if shutdown
        .run_until_cancelled(connection.as_mut())
        .await
        .is_none()
    {
        connection.as_mut().graceful_shutdown();
        // A watch or a followed log would never end by itself.
        timeout(Duration::from_secs(2), connection).await.ok();
    }
}

/// The TLS settings, if there are any. They follow their files.
pub fn tls(config: &Config) -> anyhow::Result<Option<Watched<Arc<ServerConfig>>>> {
    let Some((chain, key)) = config.tls_cert.clone().zip(config.tls_key.clone()) else {
        return Ok(None);
    };
    let paths = vec![chain.clone(), key.clone()];
    Watched::new(paths, move |texts| {
        server_config((&chain, &texts[0]), (&key, &texts[1]))
    })
    .map(Some)
}

fn server_config(
    (chain_file, chain): (&Path, &str),
    (key_file, key): (&Path, &str),
) -> anyhow::Result<Arc<ServerConfig>> {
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
    let config = ServerConfig::builder_with_provider(crypto())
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
    Ok(Arc::new(config))
}
