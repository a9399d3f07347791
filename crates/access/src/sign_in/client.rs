//! Calling a provider's token and revocation endpoints as its client.

use std::path::PathBuf;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use form_urlencoded::Serializer as Form;
use http::{Request, header};
use porthole_basics::text::read_text;
use porthole_cluster::provider::Provider;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::target::encode;
use porthole_protocol::token::BearerToken;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

/// Where the client secret is.
pub enum Secret {
    /// In a file, which is read each time.
    File(PathBuf),
    /// It was in the environment.
    Text(SecretString),
}

/// The answer of the token endpoint, or of the one for revocation.
#[derive(Default, Deserialize)]
pub struct Answer {
    pub id_token: Option<String>,
    pub refresh_token: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

/// Posts a form to `url`, as a client that has `secret` or else as a public one.
pub async fn post(
    provider: &Arc<Provider>,
    secret: Option<&Secret>,
    url: &str,
    fields: &[(&str, &str)],
) -> Result<Answer, Failure> {
    let secret = secret.map(|secret| match secret {
        Secret::File(path) => read_text(path).map_err(|it| provider.unusable(&format!("{it:#}"))),
        Secret::Text(text) => Ok(text.expose_secret().to_owned()),
    });
    let secret = secret.transpose()?;
    let secret = secret.as_deref().map(str::trim);
    let settings = &provider.published().await?.settings;
    let methods = &settings.token_endpoint_auth_methods_supported;
    let mut request =
        Request::post("/").header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
    let mut fields = fields.to_vec();
    if let Some(secret) = secret.filter(|_| offers(methods, "client_secret_basic")) {
        let pair = STANDARD.encode([&provider.client_id, secret].map(encode).join(":"));
        request = request.header(header::AUTHORIZATION, format!("Basic {pair}"));
    } else {
        fields.push(("client_id", &provider.client_id));
        fields.extend(secret.map(|secret| ("client_secret", secret)));
    }
    let form = Form::new(String::new()).extend_pairs(&fields).finish();
    let (status, answer) = provider.call(url, request, form.into()).await?;
    let answer: Answer = answer.unwrap_or_default();
    match (status, &answer.error) {
        (200, None) => Ok(answer),
        (200 | 400..=403, Some(error)) => {
            let (issuer, reason) = (&provider.issuer, answer.error_description.as_deref());
            let words = format!("{error} ({})", reason.unwrap_or("no reason given"));
            let words = redact(words, &fields, secret);
            Err(refused(&format!("the provider {issuer} refused: {words}")))
        }
        _ => Err(provider.unusable(&format!("{url} answered HTTP {status}"))),
    }
}

/// Whether a list in a discovery document has `name`. One that is left out has everything.
pub fn offers(list: &Option<Vec<String>>, name: &str) -> bool {
    (list.as_ref()).is_none_or(|list| list.iter().any(|each| each == name))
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
