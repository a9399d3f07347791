//! Exchanging a token for a client certificate at a Pinniped Concierge.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::{Request, header};
use porthole_basics::attempt::{Attempts, Lease};
use porthole_basics::rate::RateLimit;
use porthole_protocol::claims::Shape;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::BearerToken;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::authenticated::Authenticated;
use crate::credentials::{Credentials, Issued};
use crate::endpoint::Endpoint;
use crate::provider::Provider;

const EXCHANGE_WAIT: Duration = Duration::from_secs(15);
/// The life of the Concierge's certificates, and the most that one is kept.
const CERTIFICATE_LIFE: Duration = Duration::from_secs(5 * 60);

/// A Pinniped Concierge.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Pinniped {
    /// The name of the authenticator that judges tokens.
    pub authenticator: String,
    /// Its type. By default `jwt`.
    pub authenticator_type: Option<AuthenticatorType>,
    /// The suffix of the Concierge's API groups. By default `pinniped.dev`.
    pub api_group_suffix: Option<String>,
}

/// A JWTAuthenticator or a WebhookAuthenticator.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AuthenticatorType {
    Jwt,
    Webhook,
}

/// The answer to a TokenCredentialRequest.
#[derive(Default, Deserialize)]
struct Answer {
    status: Status,
}

#[derive(Default, Deserialize)]
struct Status {
    credential: Option<Issued>,
    message: Option<String>,
}

/// One cluster's Concierge, and the certificates that it has issued.
pub struct Concierge {
    settings: Pinniped,
    provider: Option<Arc<Provider>>,
    certificates: Attempts<Authenticated>,
    strangers: RateLimit,
}

impl Concierge {
    /// `provider` is that of the cluster's sign-in, whose users are no strangers.
    pub fn new(settings: &Pinniped, provider: Option<Arc<Provider>>) -> Self {
        Self {
            settings: settings.clone(),
            provider,
            certificates: Attempts::default(),
            strangers: RateLimit::default(),
        }
    }

    pub(crate) async fn authenticate(
        &self,
        endpoint: &Endpoint,
        token: &BearerToken,
    ) -> Result<Authenticated, Failure> {
        let join = |vouched_for: bool| {
            self.certificates.join(token.reveal(), |known| {
                let limit = (!known && !vouched_for).then(|| self.strangers.clone());
                if let Some(limit) = &limit {
                    limit.spend("the Concierge")?;
                }
                let exchange = self.exchange(endpoint.clone(), token.clone());
                Ok(async move {
                    let lease = exchange.await?;
                    limit.inspect(RateLimit::refund);
                    Ok(lease)
                })
            })
        };
        let attempt = match (join(false), &self.provider) {
            (Err(_), Some(provider)) if provider.verify(token, &[]).await.is_ok() => join(true),
            (attempt, _) => attempt,
        };
        attempt?.result().await
    }

    pub(crate) fn forget_stale(&self, token: &BearerToken) {
        self.certificates.forget_stale(token.reveal());
    }

    /// A TokenCredentialRequest. It is anonymous: the token is in the body.
    fn exchange(
        &self,
        endpoint: Endpoint,
        token: BearerToken,
    ) -> impl Future<Output = Result<Lease<Authenticated>, Failure>> + use<> {
        let suffix = self.settings.api_group_suffix.as_deref();
        let suffix = suffix.unwrap_or("pinniped.dev");
        let kind = match self.settings.authenticator_type {
            Some(AuthenticatorType::Webhook) => "WebhookAuthenticator",
            Some(AuthenticatorType::Jwt) | None => "JWTAuthenticator",
        };
        let name = self.settings.authenticator.clone();
        let group = format!("authentication.concierge.{suffix}");
        let version = format!("login.concierge.{suffix}/v1alpha1");
        let authenticator = json!({"apiGroup": group, "kind": kind, "name": name});
        let spec = json!({"token": token.reveal(), "authenticator": authenticator});
        let body = json!({"apiVersion": version, "kind": "TokenCredentialRequest", "spec": spec});
        let path = format!("/apis/{version}/tokencredentialrequests");
        let request = Request::post(&path)
            .header(header::CONTENT_TYPE, "application/json")
            .body(body.to_string().into());
        async move {
            let (status, body) = endpoint.fetch(request, EXCHANGE_WAIT).await?;
            let missing = |why: &str| {
                let message = format!("no Concierge answers at {}{path}: {why}", endpoint.server());
                Failure::gateway(Refusal::ConciergeMissing, message)
            };
            if !(200..300).contains(&status) {
                let words = Failure::Cluster { status, body }.message();
                let words: String = token.redact(&words).chars().take(500).collect();
                return Err(missing(&format!("HTTP {status}: {words}")));
            }
            let Answer { status } = serde_json::from_str(&body).unwrap_or_default();
            if let (None, Some(words)) = (&status.credential, &status.message) {
                let words = token.redact(words);
                let message = format!("the Concierge's {kind} {name:?} refused the token: {words}");
                return Err(Failure::gateway(Refusal::ExchangeRefused, message));
            }
            let issued = status.credential.unwrap_or_default();
            let lease = Credentials::from_status(&issued).and_then(|credentials| {
                let until = keep_until(SystemTime::now(), credentials.expires, &token);
                Ok((Authenticated::new(&endpoint, credentials)?, until))
            });
            lease.map_err(|error| missing(&format!("the reply is no credential: {error:#}")))
        }
    }
}

/// A certificate is used for four fifths of its life, and never past the
/// expiry of the token that it stands for.
fn keep_until(now: SystemTime, expiry: Option<SystemTime>, token: &BearerToken) -> SystemTime {
    let left = |until: SystemTime| until.duration_since(now).unwrap_or_default();
    let of_token = Shape::of(token).claims().and_then(|claims| claims.expires);
    let of_token =
        of_token.and_then(|at| UNIX_EPOCH.checked_add(Duration::from_secs(at.try_into().ok()?)));
    let life = expiry.map_or(CERTIFICATE_LIFE, left).min(CERTIFICATE_LIFE) * 4 / 5;
    // Clocks that differ must not turn every request into an exchange.
    now + of_token
        .map_or(life, left)
        .min(life)
        .max(Duration::from_secs(1))
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::URL_SAFE_NO_PAD;

    use super::*;

    #[test]
    fn a_certificate_is_dropped_before_it_or_its_token_expires() {
        let at = |seconds| UNIX_EPOCH + Duration::from_secs(seconds);
        let jwt = [r#"{"alg":"none"}"#, r#"{"exp":1100}"#, "sig"]
            .map(|part| URL_SAFE_NO_PAD.encode(part));
        let until = |expiry, token: &str| {
            keep_until(
                at(1000),
                Some(at(expiry)),
                &BearerToken::new(token).unwrap(),
            )
        };
        assert_eq!(until(1300, "opaque"), at(1240));
        assert_eq!(until(9000, "opaque"), at(1240));
        assert_eq!(until(900, "opaque"), at(1001));
        assert_eq!(until(1300, &jwt.join(".")), at(1100));
    }
}
