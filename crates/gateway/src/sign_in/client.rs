//! Calling a provider's token and revocation endpoints as its client.

use std::path::PathBuf;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{Request, header};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::target::encode;
use porthole_protocol::token::BearerToken;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::Provider;
use crate::text::read_text;

/// Where the client secret is.
pub enum Secret {
    /// In a file, which is read each time.
    File(PathBuf),
    /// It was in the environment.
    Text(SecretString),
}

/// Posts a form to the endpoint that discovery lists under `name`, as a client
/// that has `secret` or else as a public one.
pub async fn post(
    provider: &Arc<Provider>,
    secret: Option<&Secret>,
    name: &str,
    fields: &[(&str, &str)],
) -> Result<Value, Failure> {
    let settings = &provider.published().await?.settings;
    let secret = match secret {
        Some(Secret::File(path)) => {
            Some(read_text(path).map_err(|error| provider.unusable(&format!("{error:#}")))?)
        }
        Some(Secret::Text(text)) => Some(text.expose_secret().to_owned()),
        None => None,
    };
    let methods = settings["token_endpoint_auth_methods_supported"].as_array();
    let basic =
        methods.is_none_or(|methods| methods.iter().any(|method| method == "client_secret_basic"));
    let mut request =
        Request::post("/").header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
    let mut fields = fields.to_vec();
    let secret = secret.as_deref().map(str::trim);
    match secret {
        Some(secret) if basic => {
            let pair = format!("{}:{}", encode(&provider.client_id), encode(secret));
            request = request.header(
                header::AUTHORIZATION,
                format!("Basic {}", STANDARD.encode(pair)),
            );
        }
        secret => {
            fields.push(("client_id", &provider.client_id));
            fields.extend(secret.map(|secret| ("client_secret", secret)));
        }
    }
    let url = settings[name].as_str().unwrap_or_default();
    let (status, reply) = provider
        .call(url, request, form(fields.iter().copied()).into())
        .await?;
    match (status, reply["error"].as_str()) {
        (200, None) => Ok(reply),
        (200 | 400..=403, Some(error)) => {
            let reason = reply["error_description"].as_str();
            let words = format!("{error} ({})", reason.unwrap_or("no reason given"));
            let words = redact(words, &fields, secret);
            Err(refused(&format!(
                "the provider {} refused: {words}",
                provider.issuer
            )))
        }
        _ => Err(provider.unusable(&format!("its {name} answered HTTP {status}"))),
    }
}

/// A provider's `words` without the secrets that it was sent. Some quote what they refuse.
fn redact(words: String, fields: &[(&str, &str)], secret: Option<&str>) -> String {
    let public = ["grant_type", "client_id", "redirect_uri"];
    let sent = fields.iter().filter(|(name, _)| !public.contains(name));
    let secrets = sent.map(|(_, value)| *value).chain(secret);
    secrets
        .filter_map(|text| BearerToken::new(text).ok())
        .fold(words, |words, secret| secret.redact(&words))
}

/// `fields` as a query or a form's body.
pub fn form<'a>(fields: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let pairs: Vec<_> = fields
        .map(|(name, value)| format!("{}={}", encode(name), encode(value)))
        .collect();
    pairs.join("&")
}

/// The failure of a sign-in that the provider would not, or did not, complete.
pub fn refused(why: &str) -> Failure {
    Failure::gateway(Refusal::ProviderRefused, why)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_quotes_no_secret_even_one_that_went_in_a_header() {
        let fields = [
            ("client_id", "porthole"),
            ("code", "the-code-that-was-sent"),
        ];
        let words = "porthole: the-code-that-was-sent with the-clients-own-secret".to_owned();
        let words = redact(words, &fields, Some("the-clients-own-secret"));
        assert!(
            words.starts_with("porthole: ") && !words.contains("the-"),
            "{words}"
        );
    }
}
