//! Where a request comes from. Anyone can write a forwarded header, so one
//! counts only as far back as the chain of configured proxies reaches.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::{HeaderMap, HeaderName, header};
use porthole_access::ClientAddress;
use porthole_access::sign_in::SignIns;

use crate::settings::Settings;

/// The most proxies that are followed back.
const MAX_HOPS: usize = 16;

/// The outermost middleware, which gives a request its [`ClientAddress`]. It drops the
/// forwarded headers of strangers, so that nothing further in can believe them.
pub async fn locate(
    State((settings, sign_ins)): State<(Arc<Settings>, Arc<SignIns>)>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Response {
    let settings = &settings.forwarding;
    let is_proxy = |address: IpAddr| {
        settings
            .forwarded_from
            .iter()
            .any(|it| it.contains(&address))
            || sign_ins.proxy().is_some_and(|it| it.is_at(address))
    };
    let (peer, headers) = (peer.ip().to_canonical(), request.headers_mut());
    let address = client(peer, headers, &settings.forwarded_header, is_proxy);
    if !is_proxy(peer) {
        let forwarded = headers
            .keys()
            .filter(|name| *name == header::FORWARDED || name.as_str().starts_with("x-forwarded-"));
        for name in forwarded.cloned().collect::<Vec<_>>() {
            headers.remove(name);
        }
    }
    request
        .extensions_mut()
        .insert(ClientAddress { address, peer });
    next.run(request).await
}

/// Each proxy appends the address that it saw, so the list is read from the
/// right, and never past an entry that a stranger could have written.
fn client(
    peer: IpAddr,
    headers: &HeaderMap,
    name: &HeaderName,
    is_proxy: impl Fn(IpAddr) -> bool,
) -> IpAddr {
    let lines = headers.get_all(name).into_iter().rev();
    let entries = lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','));
    let hops = entries.take(MAX_HOPS).map_while(|entry| {
        let entry = str::from_utf8(entry).ok()?;
        if name != header::FORWARDED {
            return address(entry);
        }
        let mut pairs = entry.split(';').filter_map(|pair| pair.split_once('='));
        address(
            pairs
                .find(|(key, _)| key.trim().eq_ignore_ascii_case("for"))?
                .1,
        )
    });
    let mut nearest = peer;
    for hop in hops {
        if !is_proxy(nearest) {
            break;
        }
        nearest = hop;
    }
    nearest
}

/// An address as proxies write it, perhaps with quotes, brackets or a port.
fn address(text: &str) -> Option<IpAddr> {
    let text = text.trim().trim_matches('"');
    let with_port = || text.parse::<SocketAddr>().ok().map(|both| both.ip());
    let address = text.trim_matches(['[', ']']).parse().ok();
    address.or_else(with_port).map(|ip| ip.to_canonical())
}

#[cfg(test)]
mod tests {
    use ipnet::IpNet;

    use super::*;

    fn found(peer: &str, name: &'static str, lines: &[(&'static str, &str)]) -> String {
        let mut headers = HeaderMap::new();
        for (name, line) in lines {
            headers.append(*name, line.as_bytes().try_into().unwrap());
        }
        let proxies = "10.0.0.0/8".parse::<IpNet>().unwrap();
        let name = HeaderName::from_static(name);
        client(peer.parse().unwrap(), &headers, &name, |address| {
            proxies.contains(&address)
        })
        .to_string()
    }

    #[test]
    fn the_client_is_the_nearest_hop_that_is_no_proxy() {
        const NAME: &str = "x-forwarded-for";
        for (peer, lines, client) in [
            ("192.0.2.9", &["192.0.2.1"][..], "192.0.2.9"),
            ("10.0.0.1", &[], "10.0.0.1"),
            ("10.0.0.1", &["192.0.2.1"], "192.0.2.1"),
            ("10.0.0.1", &["10.9.9.9, 192.0.2.1, 10.0.0.2"], "192.0.2.1"),
            ("10.0.0.1", &["192.0.2.7", "192.0.2.1:80"], "192.0.2.1"),
            ("10.0.0.1", &["é, ::ffff:192.0.2.1"], "192.0.2.1"),
            ("10.0.0.1", &["192.0.2.7, unknown, 10.0.0.2"], "10.0.0.2"),
        ] {
            let lines: Vec<_> = lines.iter().map(|line| (NAME, *line)).collect();
            assert_eq!(found(peer, NAME, &lines), client, "{lines:?}");
        }
    }

    #[test]
    fn only_the_configured_header_is_read() {
        let lines = [
            ("x-forwarded-for", "192.0.2.1"),
            (
                "forwarded",
                r#"for="open, proto=https;For="[2001:db8::1]:4711", for=10.0.0.2"#,
            ),
        ];
        assert_eq!(found("10.0.0.1", "x-forwarded-for", &lines), "192.0.2.1");
        assert_eq!(found("10.0.0.1", "forwarded", &lines), "2001:db8::1");
        assert_eq!(found("10.0.0.1", "x-real-ip", &lines), "10.0.0.1");
    }
}
