//! What each provider must be asked, to give a refresh token and keep its single sign-on.

use porthole_cluster::provider::Discovery;

use super::client::offers;

const OFFLINE: &str = "offline_access";

/// The scopes to ask for, of those on offer, unless the operator names others.
const USUAL_SCOPES: [&str; 3] = ["email", "profile", OFFLINE];

const CONSENT: (&str, &str) = ("prompt", "consent");

/// The scopes and the further parameters of an authorization request. `given`
/// are the operator's scopes.
pub fn asking<'a>(
    settings: &Discovery,
    given: Option<&'a [String]>,
) -> (Vec<&'a str>, &'static [(&'static str, &'static str)]) {
    let mut scopes = vec!["openid"];
    let is_offered = |scope: &&str| offers(&settings.scopes_supported, scope);
    match given {
        Some(given) => scopes.extend(given.iter().map(|it| &**it).filter(|it| *it != "openid")),
        None => scopes.extend(USUAL_SCOPES.into_iter().filter(is_offered)),
    }
    // Providers run under their customers' names, so most are known by their paths.
    let endpoint = settings.authorization_endpoint.as_deref();
    let endpoint = endpoint.unwrap_or_default();
    let is_google = endpoint.starts_with("https://accounts.google.com/");
    let is_keycloak = endpoint.ends_with("/protocol/openid-connect/auth");
    // Dex, Entra ID and Okta, and then Auth0.
    let needs_no_consent = settings.jwks_uri.ends_with("/keys")
        || settings.jwks_uri.ends_with("/.well-known/jwks.json");
    let is_offline = scopes.contains(&OFFLINE);
    // Google refuses the scope. Keycloak refreshes without it, and with it ends its own session.
    if is_google || (is_keycloak && given.is_none()) {
        scopes.retain(|scope| *scope != OFFLINE);
    }
    let parameters: &[_] = match () {
        // Without consent, only a user's first sign-in gets a refresh token.
        () if is_google && (is_offline || given.is_none()) => {
            &[("access_type", "offline"), CONSENT]
        }
        // The standard has a provider ignore the scope without consent. Entra ID
        // would turn away every user who may not give it.
        () if is_offline && !is_keycloak && !needs_no_consent => &[CONSENT],
        () => &[],
    };
    (scopes, parameters)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn asked(base: &str, authorize: &str, keys: &str, given: Option<&[String]>) -> String {
        let settings = json!({
            "authorization_endpoint": format!("https://{base}{authorize}"),
            "jwks_uri": format!("https://{base}{keys}"),
        });
        let (scopes, parameters) = asking(&serde_json::from_value(settings).unwrap(), given);
        let parameters = parameters
            .iter()
            .map(|(key, value)| format!(" {key}={value}"));
        scopes.join(" ") + &parameters.collect::<String>()
    }

    #[test]
    fn each_provider_is_asked_for_a_refresh_token_in_its_own_way() {
        let keycloak = "sso.example/realms/r/protocol/openid-connect";
        for (base, authorize, keys, more) in [
            (keycloak, "/auth", "/certs", ""),
            (
                "accounts.google.com",
                "/o/oauth2/v2/auth",
                "/certs",
                " access_type=offline prompt=consent",
            ),
            ("dex.example", "/auth", "/keys", " offline_access"),
            (
                "login.microsoftonline.com/t",
                "/oauth2/v2.0/authorize",
                "/discovery/v2.0/keys",
                " offline_access",
            ),
            (
                "okta.example/oauth2",
                "/v1/authorize",
                "/v1/keys",
                " offline_access",
            ),
            (
                "standard.example",
                "/auth",
                "/jwks",
                " offline_access prompt=consent",
            ),
        ] {
            assert_eq!(
                asked(base, authorize, keys, None),
                format!("openid email profile{more}")
            );
        }
        let (offline, email) = ([OFFLINE.to_owned()], ["email".to_owned()]);
        assert_eq!(
            asked(keycloak, "/auth", "/certs", Some(&offline)),
            "openid offline_access"
        );
        assert_eq!(
            asked("standard.example", "/auth", "/jwks", Some(&email)),
            "openid email"
        );
    }
}
