//! From a provider's token to the headers that impersonate its user.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::{HeaderMap, HeaderValue};
use porthole_basics::attempt::Attempts;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::BearerToken;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::api::Transport;
use crate::authenticated::Authenticated;
use crate::jwt::{Claims, refused};
use crate::provider::Provider;

const USER: &str = "impersonate-user";

const GROUP: &str = "impersonate-group";

/// A user with no rights, and a path that no rule grants.
const NOBODY: (&str, &str) = ("porthole:nobody", "/porthole-impersonation-check");

/// How long it stands that the cluster heeds impersonation.
const HEEDED_LIFE: Duration = Duration::from_secs(60);

/// How a verified token's claims become a user and groups.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Impersonate {
    /// A file that holds the gateway's own token. By default the context's user, or the pod's service account.
    pub token_file: Option<String>,
    /// The audiences of which a token must have one. By default the sign-in's client ID.
    pub audiences: Option<Vec<String>>,
    /// The claim that names the user. By default `sub`.
    pub username_claim: Option<String>,
    /// What goes before that name. It may be "".
    pub username_prefix: String,
    /// The claim that lists the groups. By default there are none.
    pub groups_claim: Option<String>,
    /// What goes before each group. It is required with `groupsClaim`, and may be "".
    pub groups_prefix: Option<String>,
}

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
    pub(crate) async fn headers(&self, token: &BearerToken) -> Result<HeaderMap, Failure> {
        let audiences = self.settings.audiences.as_deref().unwrap_or_default();
        let claims = self.provider.verify(token, audiences);
        map(&self.settings, &claims.await?).map_err(|why| refused(&why))
    }

    /// Fails if the cluster takes `user` for another than its headers name, as it
    /// would behind a proxy that drops them. One answer serves everyone.
    pub(crate) async fn ensure_heeded(&self, user: &Authenticated) -> Result<(), Failure> {
        let user = user.clone();
        let asking = async move { Ok(((), SystemTime::now() + heeded_for(user).await?)) };
        self.heeded.join("", |_| Ok(asking))?.result().await
    }
}

/// For how long the cluster's answer vouches for impersonation.
async fn heeded_for(mut user: Authenticated) -> Result<Duration, Failure> {
    let dropped = |message: String| Err(Failure::gateway(Refusal::CannotImpersonate, message));
    let refusal = match user.api().self_review().await {
        Ok(seen) if user.impersonation[USER] == seen.username => return Ok(HEEDED_LIFE),
        Ok(seen) => {
            let name = seen.username;
            return dropped(format!(
                "the cluster took the request for {name:?}, so something on the way drops the Impersonate headers"
            ));
        }
        // The request itself will meet the same refusal.
        Err(Failure::Cluster { status: 401, .. }) => return Ok(Duration::ZERO),
        Err(failure @ Failure::Cluster { status: 403, .. }) => Some(failure),
        // Before Kubernetes 1.28, only a refusal names the user.
        Err(Failure::Cluster { status: 404, .. }) => {
            user.impersonation
                .insert(USER, HeaderValue::from_static(NOBODY.0));
            user.impersonation.remove(GROUP);
            user.api().stream(NOBODY.1).await.err()
        }
        Err(Failure::Cluster { status, .. }) => {
            let body = "the cluster did not say whom it takes an impersonated request for".into();
            return Err(Failure::Cluster {
                status: status.max(500),
                body,
            });
        }
        Err(failure) => return Err(failure),
    };
    let name = String::from_utf8_lossy(user.impersonation[USER].as_bytes());
    let (status, words) = match refusal {
        Some(failure) if forbids_impersonation(&failure) => return Ok(HEEDED_LIFE),
        Some(failure @ Failure::Cluster { status, .. }) => (status, failure.message()),
        Some(failure) => return Err(failure),
        None => (200, String::new()),
    };
    if status == 403 && words.contains(&format!("User {name:?}")) {
        return Ok(HEEDED_LIFE);
    }
    dropped(format!(
        "the cluster did not show that it took the request for {name:?}, so something on the way may drop the Impersonate headers; it answered {status}: {words}"
    ))
}

/// Whether the cluster refuses to let the gateway impersonate. Only its words say so.
pub(crate) fn forbids_impersonation(failure: &Failure) -> bool {
    failure.cluster_status() == Some(403) && failure.message().contains("cannot impersonate")
}

fn map(settings: &Impersonate, claims: &Claims) -> Result<HeaderMap, String> {
    let claim = settings.username_claim.as_deref().unwrap_or("sub");
    // As for the API server, a token may leave this out. Entra ID's do.
    let verified = claims.others.get("email_verified");
    if claim == "email" && verified.is_some_and(|it| it != true) {
        return Err("the token does not say that its e-mail address is verified".into());
    }
    let mut headers = HeaderMap::new();
    let user = name(&settings.username_prefix, claim, &claims.others[claim])?;
    headers.insert(USER, user);
    if let Some(claim) = &settings.groups_claim {
        let groups = match &claims.others[claim] {
            Value::Null if is_left_out(claim, &claims.others) => {
                return Err(format!(
                    "the provider left the claim {claim:?} out of the token, as it does for a user with many groups; have it send only those that this application needs"
                ));
            }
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

/// Whether the token says that the values of `claim` are kept elsewhere.
fn is_left_out(claim: &str, claims: &Value) -> bool {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Elsewhere {
        #[serde(rename = "_claim_names")]
        names: BTreeMap<String, Value>,
        /// Entra ID's short form.
        hasgroups: Value,
    }
    Elsewhere::deserialize(claims).map_or(true, |it| {
        it.names.contains_key(claim) || (claim == "groups" && !it.hasgroups.is_null())
    })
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
        let claims = serde_json::from_value(claims).unwrap();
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
    fn groups_that_were_left_out_are_not_taken_for_none() {
        let with = |key: &str, value| names("", json!({"email": "u@x", key: value}));
        assert!(with("_claim_names", json!({"groups": "src1"})).is_err());
        assert!(with("hasgroups", json!(true)).is_err());
        assert_eq!(
            with("_claim_names", json!({"roles": "src1"})).unwrap(),
            ["u@x"]
        );
    }

    #[test]
    fn an_address_must_be_verified_if_the_token_speaks_of_that() {
        assert_eq!(names("", json!({"email": "u@x"})).unwrap(), ["u@x"]);
        for verified in [json!(false), json!("false"), Value::Null] {
            assert!(names("", json!({"email": "u@x", "email_verified": verified})).is_err());
        }
    }
}
