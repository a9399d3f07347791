//! What a token says about itself. Nothing here checks a signature, so claims
//! may explain a refusal or suggest a namespace, but never establish identity.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::token::BearerToken;

/// The form of a token.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shape {
    /// Not a JWT, as with EKS, GKE and Rancher. Only the cluster can judge it.
    Opaque,
    /// It starts like a JWT, but its end is missing.
    CutShort(Option<Claims>),
    /// It starts like a JWT, but is not one.
    Malformed,
    /// A whole JWT.
    Jwt(Claims),
}

/// The unverified claims of a JWT. Times are seconds since the Unix epoch.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Claims {
    /// `iss`.
    pub issuer: Option<String>,
    /// `sub`.
    pub subject: Option<String>,
    /// `aud`.
    pub audiences: Vec<String>,
    /// `exp`.
    pub expires: Option<i64>,
    /// `nbf`.
    pub not_before: Option<i64>,
    /// The pod that a service-account token is bound to.
    pub bound_pod: Option<String>,
}

impl Claims {
    /// The namespace and name of the service account that the token claims.
    pub fn service_account(&self) -> Option<(&str, &str)> {
        service_account(self.subject.as_deref()?)
    }
}

/// Splits `system:serviceaccount:<namespace>:<name>`.
pub fn service_account(username: &str) -> Option<(&str, &str)> {
    username
        .strip_prefix("system:serviceaccount:")?
        .split_once(':')
}

impl Shape {
    /// Reads `token`.
    pub fn of(token: &BearerToken) -> Self {
        let text = token.reveal();
        // Every JWT header is a JSON object, and this is base64 for `{"`.
        if !text.starts_with("eyJ") {
            return Self::Opaque;
        }
        let parts: Vec<&str> = text.split('.').collect();
        let header = object::<Header>(parts[0]);
        let claims = parts.get(1).and_then(|part| object(part)).map(read);
        match (header, parts.as_slice(), claims) {
            // Other JSON in base64, or an encrypted JWT.
            (Some(header), _, _) if header.alg.is_null() || !header.enc.is_null() => Self::Opaque,
            (None, [_], _) => Self::CutShort(None),
            (Some(_), [_] | [_, _], claims) => Self::CutShort(claims),
            (Some(header), [_, _, signature], Some(claims)) => {
                if is_cut(header.alg.as_str().unwrap_or_default(), signature) {
                    Self::CutShort(Some(claims))
                } else if URL_SAFE_NO_PAD.decode(signature).is_err() {
                    Self::Malformed
                } else {
                    Self::Jwt(claims)
                }
            }
            _ => Self::Malformed,
        }
    }

    /// The claims, as far as they could be read.
    pub fn claims(&self) -> Option<&Claims> {
        match self {
            Self::Jwt(claims) | Self::CutShort(Some(claims)) => Some(claims),
            _ => None,
        }
    }
}

/// Whether a signature is shorter than any that its algorithm makes.
fn is_cut(algorithm: &str, signature: &str) -> bool {
    let whole: &[usize] = match algorithm {
        "HS256" => &[32],
        "HS384" => &[48],
        "ES256" | "HS512" | "EdDSA" => &[64],
        "ES384" => &[96],
        "ES512" => &[132],
        "RS256" | "RS384" | "RS512" | "PS256" | "PS384" | "PS512" => &[256, 384, 512],
        _ => return false,
    };
    let lengths = || whole.iter().map(|bytes| (bytes * 4).div_ceil(3));
    let in_alphabet = |b: u8| b.is_ascii_alphanumeric() || b == b'-' || b == b'_';
    signature.bytes().all(in_alphabet)
        && lengths().all(|length| length != signature.len())
        && lengths().any(|length| length > signature.len())
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Header {
    alg: Value,
    enc: Value,
}

/// Each claim is any JSON, so that one of a strange type hides no other.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    iss: Value,
    sub: Value,
    aud: Value,
    exp: Value,
    nbf: Value,
    #[serde(rename = "kubernetes.io")]
    kubernetes: Value,
}

#[derive(Deserialize)]
struct Binding {
    pod: Named,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

fn object<T: DeserializeOwned>(part: &str) -> Option<T> {
    let bytes = URL_SAFE_NO_PAD.decode(part.trim_end_matches('=')).ok()?;
    let object = serde_json::from_slice(&bytes).ok().filter(Value::is_object);
    T::deserialize(object?).ok()
}

fn read(payload: Payload) -> Claims {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let time = |value: &Value| value.as_f64().map(|seconds| seconds as i64);
    let binding = Binding::deserialize(payload.kubernetes).ok();
    Claims {
        issuer: text(&payload.iss),
        subject: text(&payload.sub),
        audiences: match &payload.aud {
            Value::Array(list) => list.iter().filter_map(text).collect(),
            one => text(one).into_iter().collect(),
        },
        expires: time(&payload.exp),
        not_before: time(&payload.nbf),
        bound_pod: binding.map(|it| it.pod.name),
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn jwt(payload: &str) -> String {
        [br#"{"alg":"RS256"}"#, payload.as_bytes(), &[0xfb; 256]]
            .map(|part| URL_SAFE_NO_PAD.encode(part))
            .join(".")
    }

    fn shape(text: &str) -> Shape {
        Shape::of(&BearerToken::new(text).unwrap())
    }

    #[test]
    fn a_service_account_token_names_its_account() {
        let token = jwt(r#"{"sub":"system:serviceaccount:dev:ci","aud":"api","exp":17.0}"#);
        let Shape::Jwt(claims) = shape(&token) else {
            panic!("not read as a JWT");
        };
        assert_eq!(claims.service_account(), Some(("dev", "ci")));
        assert_eq!(claims.audiences, ["api"]);
        assert_eq!(claims.expires, Some(17));
    }

    #[test]
    fn a_cut_at_any_place_is_seen() {
        let token = jwt(r#"{"sub":"ann"}"#);
        for end in 3..token.len() {
            let shape = shape(&token[..end]);
            assert!(matches!(shape, Shape::CutShort(_)), "{end}: {shape:?}");
        }
    }

    #[test]
    fn other_tokens_are_opaque_or_malformed() {
        for text in ["k8s-aws-v1.aHR0cHM6", "ya29.a0.b", "kubeconfig-u-1:abc"] {
            assert_eq!(shape(text), Shape::Opaque);
        }
        assert_eq!(shape(&jwt("not json")), Shape::Malformed);
        assert_eq!(shape(&format!("{}%", jwt("{}"))), Shape::Malformed);
    }
}
