//! What the site says of itself: its `config.json`, and API servers' addresses in direct mode.

use gloo_net::http::Request;
use porthole_console::plain_http;
use porthole_protocol::api::{ClusterInfo, SiteConfig};
use web_sys::{RequestCredentials, RequestMode, Url};

/// Reads the site's `config.json`. A static site need not have one.
pub async fn config(base: &str) -> Result<SiteConfig, String> {
    let unreadable = |why: String| format!("cannot read config.json: {why}");
    // Only such a request takes the page's preload. With an `Origin`, a proxy that hides the host would get that refused.
    let reply = Request::get(&format!("{base}config.json"))
        .mode(RequestMode::NoCors)
        .credentials(RequestCredentials::Include)
        .send()
        .await
        .map_err(|error| unreadable(error.to_string()))?;
    let text = reply
        .text()
        .await
        .map_err(|error| unreadable(error.to_string()))?;
    match reply.status() {
        200 => serde_json::from_str(&text).map_err(|error| unreadable(error.to_string())),
        404 => Ok(SiteConfig::default()),
        status => Err(unreadable(format!("the server answered {status}"))),
    }
}

/// Why the site may take no token in this page.
pub fn refusal(base: &str, config: &SiteConfig) -> Option<String> {
    plain_http::refusal(base, crate::host::window().is_secure_context(), config)
}

/// Checks an address from a static site's `config.json`.
pub fn check_server(cluster: &mut ClusterInfo) {
    match cluster.server.as_deref().map(server_address) {
        Some(Ok(server)) => cluster.server = Some(server),
        Some(Err(why)) => {
            cluster.problem = Some(format!("Its server in config.json cannot be used. {why}"))
        }
        None => {}
    }
}

/// An API server's address as it was typed, in the form that paths are added to.
pub fn server_address(typed: &str) -> Result<String, &'static str> {
    let typed = typed.trim().trim_matches(['"', '\'']);
    let scheme = if typed.contains("://") {
        ""
    } else {
        "https://"
    };
    let url = Url::new(&format!("{scheme}{typed}"))
        .map_err(|_| "That is not an address. One looks like https://api.example.com:6443.")?;
    if url.protocol() != "https:" {
        return Err("The address must start with https://, or the token would travel unencrypted.");
    }
    if [url.username(), url.password(), url.search(), url.hash()]
        .iter()
        .any(|part| !part.is_empty())
    {
        return Err("The address must have no user name, query or # part.");
    }
    Ok(format!(
        "{}{}",
        url.origin(),
        url.pathname().trim_end_matches('/')
    ))
}
