//! Reaching an API server's port: straight, or through a proxy as kubectl would.

use std::net::IpAddr;
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::{Context as _, bail};
use futures_util::future::BoxFuture;
use http::Uri;
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tower::{BoxError, Service, ServiceExt};

use crate::large_reads::LargeReads;
use crate::tls;

/// How long a server, or the proxy before it, may take to accept a connection.
pub const CONNECT_WAIT: Duration = Duration::from_secs(10);

/// A connector that gives a byte stream to the API server.
#[derive(Clone)]
pub enum Dialer {
    Direct(HttpConnector),
    Tunnel(Tunnel<HttpsConnector<HttpConnector>>),
    Socks(SocksV5<HttpConnector>),
}

impl Dialer {
    /// Uses `proxy_url` if there is one, else the proxy variables.
    pub fn new(server: &Uri, proxy_url: Option<&str>) -> anyhow::Result<Self> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_WAIT));
        tcp.set_keepalive(Some(Duration::from_secs(30)));

        let proxy = match proxy_url {
            Some(url) => Some(
                Matcher::builder()
                    .all(url.to_owned())
                    .build_lossy()
                    .intercept(server)
                    .context("proxy-url is not an http, https or socks5 URL")?,
            ),
            None => from_variables(server, |name| std::env::var(name).ok()).intercept(server),
        };
        let Some(proxy) = proxy else {
            return Ok(Self::Direct(tcp));
        };
        let address = proxy.uri().clone();
        Ok(match address.scheme_str() {
            Some(scheme @ ("http" | "https")) => {
                let roots = if scheme == "https" {
                    tls::system_roots()?
                } else {
                    rustls::RootCertStore::empty().into()
                };
                let tls = tls::builder()?
                    .with_root_certificates(roots)
                    .with_no_client_auth();
                let tunnel = Tunnel::new(address, HttpsConnector::from((tcp, tls)));
                Self::Tunnel(match proxy.basic_auth() {
                    Some(credentials) => tunnel.with_auth(credentials.clone()),
                    None => tunnel,
                })
            }
            Some("socks5" | "socks5h") => {
                let socks = SocksV5::new(address, tcp);
                Self::Socks(match proxy.raw_auth() {
                    Some((user, password)) => socks.with_auth(user.into(), password.into()),
                    None => socks,
                })
            }
            _ => bail!("the proxy is not an http, https or socks5 URL"),
        })
    }
}

/// Go's reading of the proxy variables: no `ALL_PROXY`, never for loopback,
/// and a `NO_PROXY` entry may have a port or start with `*.`.
fn from_variables(server: &Uri, variable: impl Fn(&str) -> Option<String>) -> Matcher {
    if is_loopback(server.host().unwrap_or_default()) {
        return Matcher::builder().build_lossy();
    }
    let read = |name: &str| {
        let mut values = [name, &name.to_lowercase()]
            .map(&variable)
            .into_iter()
            .flatten();
        values.find(|value| !value.is_empty()).unwrap_or_default()
    };
    let exceptions = read("NO_PROXY");
    let exceptions: Vec<_> = exceptions.split(',').map(str::trim).collect();
    if exceptions.contains(&"*") {
        return Matcher::builder().build_lossy();
    }
    let port = format!(":{}", port(server));
    let exceptions: Vec<_> = exceptions
        .iter()
        .map(|entry| entry.trim_start_matches('*').trim_end_matches(&port))
        .collect();
    Matcher::builder()
        .http(read("HTTP_PROXY"))
        .https(read("HTTPS_PROXY"))
        .no(exceptions.join(","))
        .build_lossy()
}

/// Whether `host`, as it stands in a URL, is this machine.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host
            .trim_matches(['[', ']'])
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

fn port(server: &Uri) -> u16 {
    server
        .port_u16()
        .unwrap_or(if server.scheme_str() == Some("http") {
            80
        } else {
            443
        })
}

impl Service<Uri> for Dialer {
    type Response = TokioIo<LargeReads<TokioIo<MaybeHttpsStream<TokioIo<TcpStream>>>>>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, server: Uri) -> Self::Future {
        let dialer = self.clone();
        Box::pin(async move {
            // The proxy connectors take a missing port for 443, whatever the scheme.
            let server = format!(
                "tcp://{}:{}",
                server.host().unwrap_or_default(),
                port(&server)
            )
            .parse()?;
            let stream = match dialer {
                Self::Direct(tcp) => MaybeHttpsStream::Http(tcp.oneshot(server).await?),
                Self::Tunnel(tunnel) => tunnel.oneshot(server).await?,
                Self::Socks(socks) => MaybeHttpsStream::Http(socks.oneshot(server).await?),
            };
            Ok(TokioIo::new(LargeReads::new(TokioIo::new(stream))))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_proxied(server: &str, no_proxy: &str) -> bool {
        let server = server.parse().unwrap();
        let variable = |name: &str| match name {
            "HTTPS_PROXY" => Some(String::new()),
            "https_proxy" => Some("proxy.example:3128".to_owned()),
            "ALL_PROXY" => Some("socks5://other.example".to_owned()),
            "no_proxy" => Some(no_proxy.to_owned()),
            _ => None,
        };
        from_variables(&server, variable)
            .intercept(&server)
            .is_some()
    }

    #[test]
    fn the_proxy_variables_mean_what_they_mean_to_kubectl() {
        assert!(is_proxied("https://api.corp.example", ""));
        assert!(is_proxied(
            "https://api.corp.example:6443",
            "api.corp.example:443"
        ));
        assert!(!is_proxied("http://api.corp.example", ""));
        assert!(!is_proxied("https://127.0.0.1:6443", ""));
        assert!(!is_proxied("https://192.0.2.7", "*"));
        assert!(!is_proxied("https://192.0.2.7", "a, 192.0.2.0/24"));
        for entry in [
            "corp.example",
            ".corp.example",
            "*.corp.example",
            "api.corp.example:6443",
        ] {
            assert!(
                !is_proxied("https://api.corp.example:6443", entry),
                "{entry}"
            );
        }
    }
}
