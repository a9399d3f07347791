//! From a provider's token to the headers that impersonate its user.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::{HeaderMap, HeaderValue, Request, header};
use porthole_diagnosis::access::Identity;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::BearerToken;
use serde_json::Value;

use super::mode::Pass;
use crate::attempt::Attempts;
use crate::config::fleet::Impersonate;
use crate::sign_in::Provider;

const USER: &str = "impersonate-user";

const GROUP: &str = "impersonate-group";

/// A user with no rights, and a path that no rule grants.
const NOBODY: (&str, &str) = ("porthole:nobody", "/porthole-impersonation-check");

/// How long it stands that the cluster heeds impersonation.
const HEEDED_LIFE: Duration = Duration::from_secs(60);

/// Whose tokens a cluster takes, and how their claims are mapped.
pub struct Impersonator {
    provider: Arc<Provider>,
    settings: Impersonate,
    heeded: Attempts<()>,
}

impl Impersonator {
    /// `provider` must have signed every token.
    pub fn new(provider: Arc<Provider>, settings: Impersonate) -> Self {
        Self {
            provider,
            settings,
            heeded: Attempts::default(),
        }
    }

    /// Verifies `token`. The headers always name a user: without one, a request
    /// would run as the gateway itself.
    pub(super) async fn headers(&self, token: &BearerToken) -> Result<HeaderMap, Failure> {
        let claims = self
            .provider
            .verify(token, &self.settings.audiences)
            .await?;
        map(&self.settings, &claims).map_err(|why| Failure::gateway(Refusal::TokenRefused, why))
    }

    /// Fails if the cluster takes `pass` for another user than it names, as it
    /// would behind a proxy that drops the headers. One answer serves everyone.
    pub(super) async fn ensure_heeded(&self, pass: &Pass) -> Result<(), Failure> {
        let pass = pass.clone();
        let asking = async move {
            let request =
                Request::post(Identity::PATH).header(header::CONTENT_TYPE, "application/json");
            let (status, text) = pass.ask(request, Identity::BODY).await?;
            let reply: Value = serde_json::from_str(&text).unwrap_or_default();
            let life = match reply["status"]["userInfo"]["username"].as_str() {
                Some(name) if pass.headers[USER] != name => {
                    let message = format!(
                        "the cluster took the request for {name:?}, so something on the way drops the Impersonate headers"
                    );
                    return Err(Failure::gateway(Refusal::CannotImpersonate, message));
                }
                Some(_) => HEEDED_LIFE,
                None if status == 403 => judge_refusal(&pass, status, text)?,
                // Before Kubernetes 1.28, only a refusal names the user.
                None if status == 404 => {
                    let (mut nobody, (user, path)) = (pass, NOBODY);
                    nobody.headers.insert(USER, HeaderValue::from_static(user));
                    nobody.headers.remove(GROUP);
                    let (status, text) = nobody.ask(Request::get(path), "").await?;
                    judge_refusal(&nobody, status, text)?
                }
                // The request itself will meet the same refusal.
                None if status == 401 => Duration::ZERO,
                None => {
                    let body =
                        "the cluster did not say whom it takes an impersonated request for".into();
                    return Err(Failure::Cluster {
                        status: status.max(500),
                        body,
                    });
                }
            };
            Ok(((), SystemTime::now() + life))
        };
        self.heeded.join("", |_| Ok(asking))?.result().await
    }
}

/// How long a reply vouches for impersonation. Only a refusal that shows that
/// the cluster saw the headers of `pass` does.
fn judge_refusal(pass: &Pass, status: u16, body: String) -> Result<Duration, Failure> {
    let words = Failure::Cluster { status, body }.message();
    let user = String::from_utf8_lossy(pass.headers[USER].as_bytes());
    if status == 403
        && (words.contains("cannot impersonate") || words.contains(&format!("User {user:?}")))
    {
        return Ok(HEEDED_LIFE);
    }
    let message = format!(
        "the cluster did not show that it took the request for {user:?}, so something on the way may drop the Impersonate headers; it answered {status}: {words}"
    );
    Err(Failure::gateway(Refusal::CannotImpersonate, message))
}

fn map(settings: &Impersonate, claims: &Value) -> Result<HeaderMap, String> {
    let claim = settings.username_claim.as_deref().unwrap_or("sub");
    if claim == "email" && claims["email_verified"] != true {
        return Err("the token does not say that its e-mail address is verified".into());
    }
    let mut headers = HeaderMap::new();
    headers.insert(
        USER,
        name(&settings.username_prefix, claim, &claims[claim])?,
    );
    if let Some(claim) = &settings.groups_claim {
        let groups = match &claims[claim] {
            Value::Null => &[],
            Value::Array(groups) => groups.as_slice(),
            group => std::slice::from_ref(group),
        };
        let prefix = settings.groups_prefix.as_deref().unwrap_or_default();
        for group in groups {
            headers.append(GROUP, name(prefix, claim, group)?);
        }
    }
    Ok(headers)
}

fn name(prefix: &str, claim: &str, value: &Value) -> Result<HeaderValue, String> {
    // A server trims a header's value, which would make it another name.
    let is_plain =
        |text: &&str| !text.is_empty() && text.trim() == *text && !text.contains(char::is_control);
    let unusable = || format!("the token's claim {claim:?} is missing, or is not a plain name");
    let name = format!(
        "{prefix}{}",
        value.as_str().filter(is_plain).ok_or_else(unusable)?
    );
    if name.starts_with("system:") {
        return Err(format!(
            "the token's claim {claim:?} gives {name:?}, and system: names are never impersonated"
        ));
    }
    HeaderValue::from_bytes(name.as_bytes()).map_err(|_| unusable())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn names(prefix: &str, claims: Value) -> Result<Vec<String>, String> {
        let settings = json!({
            "usernameClaim": "email", "usernamePrefix": prefix,
            "groupsClaim": "groups", "groupsPrefix": prefix,
        });
        let headers = map(&serde_json::from_value(settings).unwrap(), &claims)?;
        Ok(headers
            .values()
            .map(|value| String::from_utf8_lossy(value.as_bytes()).into())
            .collect())
    }

    fn user(email: Value, groups: Value) -> Value {
        json!({"email": email, "email_verified": true, "groups": groups})
    }

    #[test]
    fn each_group_is_one_header() {
        assert_eq!(
            names("o:", user(json!("é@x"), json!(["a, b", "c"]))).unwrap(),
            ["o:é@x", "o:a, b", "o:c"]
        );
        assert_eq!(
            names("", user(json!("u@x"), json!("a"))).unwrap(),
            ["u@x", "a"]
        );
    }

    #[test]
    fn no_claim_gives_a_system_name_or_none() {
        for bad in [
            json!("system:masters"),
            json!(" system:masters"),
            json!("a\r\nb"),
            json!(""),
            json!(7),
        ] {
            assert!(names("", user(bad.clone(), json!([]))).is_err(), "{bad}");
            assert!(
                names("", user(json!("u@x"), json!([bad]))).is_err(),
                "{bad}"
            );
        }
        assert!(names("sys", user(json!("tem:admin"), json!([]))).is_err());
        assert!(names("o:", user(Value::Null, json!([]))).is_err());
    }

    #[test]
    fn an_address_must_be_verified() {
        for verified in [json!(false), json!("false"), Value::Null] {
            assert!(names("", json!({"email": "u@x", "email_verified": verified})).is_err());
        }
    }
}
