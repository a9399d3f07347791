//! The settings that only the file has. The comments on fields are the
//! descriptions in its schema.

use std::collections::BTreeMap;

use porthole_cluster::{Impersonate, Pinniped};
use porthole_protocol::api::{DurableShells, Feature};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::mistake::{Mistake, require};
use super::values::{boolean, is_segment};

/// The clusters, and the ways to sign in to them.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(title = "Porthole's configuration")]
#[schemars(description = "The file of `porthole serve --config`.")]
pub struct Fleet {
    /// Where tokens come from. Clusters that name the same sign-in share its token.
    #[serde(default, deserialize_with = "list")]
    pub sign_ins: Vec<SignInEntry>,
    /// The clusters, the default one first. With none, the kubeconfig's contexts are served.
    #[serde(default, deserialize_with = "list")]
    pub clusters: Vec<Cluster>,
}

/// A provider, a trusted proxy or, with neither, a pasted token.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SignInEntry {
    /// Its name, for a cluster's `signIn`.
    pub name: String,
    /// Its name on the sign-in button.
    pub label: Option<String>,
    /// The OpenID Connect provider, exactly as its tokens' `iss` has it.
    pub issuer: Option<String>,
    /// Porthole's client ID at the provider.
    pub client_id: Option<String>,
    /// A file that holds the client secret.
    pub client_secret_file: Option<String>,
    /// An environment variable that holds the client secret.
    pub client_secret_env: Option<String>,
    /// A PEM file of the provider's CA, if the system does not trust it.
    pub certificate_authority: Option<String>,
    /// The scopes to ask for beside `openid`. By default `email`, `profile` and `offline_access`.
    pub scopes: Option<Vec<String>>,
    /// More parameters of the authorization request, such as `prompt`.
    #[serde(default, deserialize_with = "parameters")]
    pub parameters: BTreeMap<String, String>,
    /// A proxy that signs users in and supplies their tokens.
    pub trusted_proxy: Option<TrustedProxy>,
    /// Where the browser goes after signing out, to end the provider's or proxy's session too.
    pub sign_out_url: Option<String>,
}

/// A proxy such as oauth2-proxy.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TrustedProxy {
    /// The addresses or CIDR ranges that it connects from.
    pub from: Vec<String>,
    /// The header that holds the token. By default `Authorization`.
    pub header: Option<String>,
}

/// One cluster.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Cluster {
    /// Its name in links and routes.
    pub name: String,
    /// Its name for people.
    pub label: Option<String>,
    /// The colour that marks its pages and tabs.
    pub color: Option<Color>,
    /// The namespace to start in.
    pub namespace: Option<String>,
    /// The namespaces to search for someone who may not list all pods. Anyone who reaches the page can read these names.
    #[serde(default, deserialize_with = "list")]
    #[schemars(extend("default" = []))]
    pub namespaces: Vec<String>,
    /// A sentence to show on each of its pages.
    pub notice: Option<String>,
    /// The features that are off here, beside those that `--disable` turns off everywhere.
    #[serde(default, deserialize_with = "list")]
    #[schemars(with = "Vec<String>", extend("default" = []))]
    #[schemars(extend("items" = {"type": "string", "enum": Feature::ALL.map(Feature::name)}))]
    pub disable: Vec<Feature>,
    /// Whether shells may run under a keeper here. By default as `--durable-shells` says.
    #[schemars(with = "Option<String>", extend("enum" = ["off", "offered", "always", null]))]
    pub durable_shells: Option<DurableShells>,
    /// Whether nothing starts in its pods unless the user gives a reason.
    #[serde(default, deserialize_with = "switch")]
    pub require_reason: bool,
    /// A regular expression that must match in the reason, such as `INC-\d+`.
    pub reason_pattern: Option<String>,
    /// What users are told to give as the reason.
    pub reason_hint: Option<String>,
    /// The kubeconfig context that has its address. By default its name.
    pub context: Option<String>,
    /// Whether it is the cluster that the gateway's pod runs in.
    #[serde(default, deserialize_with = "switch")]
    pub in_cluster: bool,
    /// The address of its API server, or of the proxy before that, in place of a context.
    pub server: Option<String>,
    /// A PEM file of the server's CA.
    pub certificate_authority: Option<String>,
    /// The server's CA, as PEM in base64.
    pub certificate_authority_data: Option<String>,
    /// The name in the server's certificate, if it is not that of its address.
    pub tls_server_name: Option<String>,
    /// An http, https or socks5 proxy on the way to the server.
    pub proxy_url: Option<String>,
    /// The name of one of `signIns`. With none, it takes a pasted token of its own.
    pub sign_in: Option<String>,
    /// How a caller's token becomes a credential. By default `passthrough`.
    pub mode: Option<Mode>,
    /// The settings of the mode `pinniped`.
    pub pinniped: Option<Pinniped>,
    /// The settings of the mode `impersonate`.
    pub impersonate: Option<Impersonate>,
}

/// The colours, each of which has a shade for both themes.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Color {
    Red,
    Orange,
    Yellow,
    Green,
    Blue,
    Purple,
    Gray,
}

/// How a caller's token becomes a credential.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Passthrough,
    Pinniped,
    Impersonate,
    Local,
}

// A key with no value counts as absent.

fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(value: D) -> Result<Vec<T>, D::Error> {
    Option::deserialize(value).map(Option::unwrap_or_default)
}

fn parameters<'de, D: Deserializer<'de>>(value: D) -> Result<BTreeMap<String, String>, D::Error> {
    let all = Option::<BTreeMap<_, Option<_>>>::deserialize(value)?
        .into_iter()
        .flatten();
    Ok(all.filter_map(|(key, text)| Some((key, text?))).collect())
}

fn switch<'de, D: Deserializer<'de>>(value: D) -> Result<bool, D::Error> {
    let text = Option::<String>::deserialize(value)?;
    text.map_or(Ok(false), |text| boolean(&text).map_err(de::Error::custom))
}

/// Checks an entry's name, which stands in URLs.
pub fn check_name(name: &str, is_taken: bool) -> Result<(), Mistake> {
    let words = "expected letters, digits and -._~; `label` takes any text";
    require(is_segment(name), "name", words)?;
    require(!is_taken, "name", "an earlier entry has this name")
}
