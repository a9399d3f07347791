//! Reaching an API server's port: straight, or through a proxy as kubectl would.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, bail};
use http::Uri;
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use kube::config::Cluster;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Service, ServiceExt};

use crate::large_reads::LargeReads;
use crate::tls;

/// How long a server, or the proxy before it, may take to accept a connection.
pub const CONNECT_WAIT: Duration = Duration::from_secs(10);

/// A connection to the server or to its proxy.
type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;

/// A connector that gives a byte stream to one server.
pub type Dialer = BoxCloneSyncService<Uri, TokioIo<LargeReads<TokioIo<Stream>>>, BoxError>;

/// Makes TCP connections within `connect_wait`, and tests one that was quiet for `keep_alive`.
pub fn tcp(connect_wait: Duration, keep_alive: Duration) -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(connect_wait));
    tcp.set_keepalive(Some(keep_alive));
    tcp
}

/// The way to `server`: through `proxy_url` if there is one, else as the proxy variables say.
pub fn dialer(server: &Uri, proxy_url: Option<&str>) -> anyhow::Result<Dialer> {
    let tcp = tcp(CONNECT_WAIT, Duration::from_secs(30));
    let proxy = match proxy_url {
        Some(url) => {
            let proxy = Matcher::builder()
                .all(url.to_owned())
                .build_lossy()
                .intercept(server);
            Some(proxy.context("proxy-url is not an http, https or socks5 URL")?)
        }
        None => from_variables(server, |name| std::env::var(name).ok()).intercept(server),
    };
    let Some(proxy) = proxy else {
        return boxed(server, tcp.map_response(Stream::Http));
    };
    let address = proxy.uri().clone();
    match address.scheme_str() {
        Some("http" | "https") => {
            let trust = tls::trusting(&Cluster {
                server: Some(address.to_string()),
                ..Cluster::default()
            })?;
            let connector = HttpsConnector::from((tcp, trust.with_no_client_auth()));
            let mut tunnel = Tunnel::new(address, connector);
            if let Some(credentials) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(credentials.clone());
            }
            boxed(server, tunnel)
        }
        Some("socks5" | "socks5h") => {
            let mut socks = SocksV5::new(address, tcp);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            boxed(server, socks.map_response(Stream::Http))
        }
        _ => bail!("the proxy is not an http, https or socks5 URL"),
    }
}

fn boxed<C>(server: &Uri, connector: C) -> anyhow::Result<Dialer>
where
    C: Service<Uri, Response = Stream, Error: Into<BoxError>, Future: Send>,
    C: Clone + Send + Sync + 'static,
{
    // The proxy connectors take a missing port for 443, whatever the scheme.
    let host = server.host().unwrap_or_default();
    let address: Uri = format!("tcp://{host}:{}", port(server)).parse()?;
    let connector = connector
        .map_request(move |_: Uri| address.clone())
        .map_response(|stream| TokioIo::new(LargeReads::new(TokioIo::new(stream))));
    Ok(Dialer::new(connector.map_err(Into::into)))
}

/// Go's reading of the proxy variables: no `ALL_PROXY`, never for loopback,
/// and a `NO_PROXY` entry may have a port or start with `*.`.
fn from_variables(server: &Uri, variable: impl Fn(&str) -> Option<String>) -> Matcher {
    if is_loopback(server.host().unwrap_or_default()) {
        return Matcher::builder().build_lossy();
    }
    let read = |name: &str| {
        let given = |name: &str| variable(name).filter(|value| !value.is_empty());
        (given(name).or_else(|| given(&name.to_lowercase()))).unwrap_or_default()
    };
    let (exceptions, port) = (read("NO_PROXY"), format!(":{}", port(server)));
    let exceptions = exceptions.split(',').map(|entry| match entry.trim() {
        "*" => "*",
        entry => entry.trim_start_matches('*').trim_end_matches(&port),
    });
    Matcher::builder()
        .http(read("HTTP_PROXY"))
        .https(read("HTTPS_PROXY"))
        .no(Vec::from_iter(exceptions).join(","))
        .build_lossy()
}

/// Whether `host`, as it stands in a URL, is this machine.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|it| it.is_loopback())
}

fn port(server: &Uri) -> u16 {
    let is_plain = server.scheme_str() == Some("http");
    server.port_u16().unwrap_or(if is_plain { 80 } else { 443 })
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
