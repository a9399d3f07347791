//! The steps of a sign-in. Each is a POST to `<name>/<step>` under
//! [`super::SIGN_IN_PATH`]. These types hold secrets, so none has `Debug`.

use serde::{Deserialize, Serialize};

/// The request of `start`, which gives a [`Started`].
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Start {
    /// The page that the provider returns to.
    pub redirect: String,
}

/// Where the browser goes, and what the page must keep meanwhile.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Started {
    /// The provider's page.
    pub url: String,
    /// What the provider must send back.
    pub state: String,
    /// The proof that this page began the sign-in.
    pub verifier: String,
}

/// The request of `finish`, which gives [`Tokens`]. Local mode needs only the code.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finish {
    /// The code from the provider, or from the launch link.
    pub code: String,
    /// As in [`Started`].
    pub verifier: String,
    /// As in [`Start`].
    pub redirect: String,
    /// The issuer that came with the code, if one did.
    pub iss: Option<String>,
}

/// The request of `refresh`, which gives [`Tokens`], and of `revoke`.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Refresh {
    /// The refresh token, or local mode's pass. A trusted proxy's sign-in has none.
    pub refresh: Option<String>,
}

/// What a sign-in gives.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tokens {
    /// The token for clusters.
    pub token: String,
    /// The token that renews it.
    pub refresh: Option<String>,
    /// After how many seconds to renew it.
    pub renew_in: Option<u64>,
    /// After a visit to a provider, the secret that owns this person's shells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}
