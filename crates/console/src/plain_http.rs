//! Where a token could be read on its way, and so is not taken.

use std::net::IpAddr;

use porthole_protocol::api::SiteConfig;

/// Why the site at `base`, as the browser spells it, may take no token. `is_page_secure`
/// is the browser's verdict on the page, which around an element is another site's.
pub fn refusal(base: &str, is_page_secure: bool, config: &SiteConfig) -> Option<String> {
    let what = match (is_in_the_clear(base), is_page_secure) {
        _ if config.allow_plain_http => return None,
        (false, true) => return None,
        (true, _) => base,
        (false, false) => "This page",
    };
    let allow = match config.gateway {
        true => "start the gateway with --allow-plain-http",
        false => "set \"allowPlainHttp\": true in config.json",
    };
    Some(format!(
        "{what} is on plain HTTP, where others on the network could read your token. Its operator can serve it over HTTPS, or {allow}."
    ))
}

fn is_in_the_clear(base: &str) -> bool {
    let Some(rest) = base.strip_prefix("http://") else {
        return false;
    };
    let authority = rest.split('/').next().unwrap_or_default();
    let host = match authority.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => authority.split(':').next(),
    };
    let host = host.unwrap_or_default().trim_end_matches('.');
    !(host == "localhost"
        || host.ends_with(".localhost")
        || host.parse::<IpAddr>().is_ok_and(|it| it.is_loopback()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_https_and_loopback_take_tokens_unless_the_operator_says() {
        let mut config = SiteConfig::default();
        for base in [
            "https://a.test/",
            "http://localhost:8080/a/",
            "http://a.localhost/",
            "http://127.0.0.2:1/",
            "http://[::1]:1/",
        ] {
            assert_eq!(refusal(base, true, &config), None, "{base}");
            assert!(refusal(base, false, &config).is_some(), "{base}");
        }
        for base in [
            "http://10.0.0.1/",
            "http://localhost.a.test/",
            "http://127.0.0.1.a.test/",
            "http://a.test/.localhost/",
            "http://[fd00::1]/",
        ] {
            assert!(refusal(base, true, &config).is_some(), "{base}");
        }
        config.allow_plain_http = true;
        assert_eq!(refusal("http://a.test/", false, &config), None);
    }
}
