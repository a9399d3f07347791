//! The token in a pasted kubeconfig, Secret, ExecCredential or provider's reply.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{PasteError, shell_quote, yaml};

/// The keys that can lead to a token, in any of those documents.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    #[serde(deserialize_with = "if_fitting")]
    users: Option<Vec<NamedUser>>,
    contexts: Option<Vec<NamedContext>>,
    #[serde(rename = "current-context")]
    current_context: Option<String>,
    #[serde(deserialize_with = "if_fitting")]
    status: Option<Credential>,
    #[serde(deserialize_with = "if_fitting")]
    data: Option<Credential>,
    #[serde(deserialize_with = "if_fitting")]
    token: Option<String>,
    id_token: Option<String>,
    access_token: Option<String>,
    /// As the Azure CLI spells it.
    #[serde(rename = "accessToken")]
    azure_access_token: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Credential {
    token: Option<String>,
    client_key_data: Option<String>,
}

#[derive(Deserialize)]
struct NamedContext {
    name: Option<String>,
    context: Option<Context>,
}

#[derive(Deserialize)]
struct Context {
    cluster: Option<String>,
    user: Option<String>,
}

#[derive(Deserialize)]
struct NamedUser {
    name: Option<String>,
    user: Option<User>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct User {
    token: Option<String>,
    #[serde(rename = "tokenFile")]
    token_file: Option<String>,
    auth_provider: Option<AuthProvider>,
    exec: Option<Plugin>,
    client_certificate: Option<String>,
    client_certificate_data: Option<String>,
}

#[derive(Deserialize)]
struct AuthProvider {
    config: Option<ProviderTokens>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct ProviderTokens {
    id_token: Option<String>,
    access_token: Option<String>,
}

#[derive(Deserialize)]
struct Plugin {
    command: Option<String>,
    args: Option<Vec<Option<String>>>,
    env: Option<Vec<Variable>>,
}

#[derive(Deserialize)]
struct Variable {
    name: Option<String>,
    value: Option<String>,
}

/// For a common key, which another kind of document may use for something else.
fn if_fitting<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    from: D,
) -> Result<Option<T>, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(from)?).ok())
}

/// The token as `text` has it. In a kubeconfig, the context may have any of these `names`.
pub(super) fn token(text: &str, names: &[&str]) -> Result<String, PasteError> {
    let json = Some(text.trim()).filter(|text| text.starts_with('{'));
    // A terminal may have wrapped it in the middle of a string.
    let json = json.and_then(|text| serde_json::from_str(&text.replace(['\r', '\n'], "")).ok());
    let tree = json.unwrap_or_else(|| yaml::parse(text));
    let document: Document = serde_json::from_value(tree).unwrap_or_default();
    if let Some(users) = &document.users {
        let user = document.choose_user(users, names)?.user.as_ref();
        return user.ok_or(PasteError::NoToken)?.token();
    }
    let status = document.status.unwrap_or_default();
    let token = (status.token)
        .or(document.data.and_then(|data| data.token))
        .or(document.token)
        .or(document.id_token)
        .or(document.access_token)
        .or(document.azure_access_token);
    token.ok_or(match status.client_key_data {
        Some(_) => PasteError::Certificate,
        None => PasteError::NoToken,
    })
}

impl Document {
    fn choose_user<'a>(
        &self,
        users: &'a [NamedUser],
        names: &[&str],
    ) -> Result<&'a NamedUser, PasteError> {
        let contexts = self.contexts.as_deref().unwrap_or_default();
        // Among several clusters, the current one need not be the one that gets the token.
        let one_cluster = contexts
            .windows(2)
            .all(|pair| pair[0].cluster() == pair[1].cluster());
        let current = self.current_context.as_deref().filter(|_| one_cluster);
        let named = |name| contexts.iter().find(|it| it.name.as_deref() == Some(name));
        match (names.iter().copied().chain(current).find_map(named), users) {
            (Some(context), _) => users
                .iter()
                .find(|user| user.name.as_deref() == context.user())
                .ok_or(PasteError::NoToken),
            (None, [only]) if one_cluster => Ok(only),
            (None, []) => Err(PasteError::NoToken),
            (None, _) => Err(PasteError::Ambiguous),
        }
    }
}

impl NamedContext {
    fn cluster(&self) -> Option<&str> {
        self.context.as_ref()?.cluster.as_deref()
    }

    fn user(&self) -> Option<&str> {
        self.context.as_ref()?.user.as_deref()
    }
}

impl User {
    fn token(&self) -> Result<String, PasteError> {
        let provided = || {
            let tokens = self.auth_provider.as_ref()?.config.as_ref()?;
            tokens.id_token.clone().or(tokens.access_token.clone())
        };
        match self.token.clone().or_else(provided) {
            Some(token) if token == "REDACTED" => return Err(PasteError::Redacted),
            Some(token) => return Ok(token),
            None => {}
        }
        Err(if let Some(file) = &self.token_file {
            PasteError::Plugin(format!("cat {}", shell_quote(file)))
        } else if let Some(plugin) = &self.exec {
            PasteError::Plugin(plugin.command_line())
        } else if self.client_certificate.is_some() || self.client_certificate_data.is_some() {
            PasteError::Certificate
        } else {
            PasteError::NoToken
        })
    }
}

impl Plugin {
    fn command_line(&self) -> String {
        let assignment =
            |it: &Variable| Some(format!("{}={}", it.name.as_ref()?, it.value.as_ref()?));
        let mut words: Vec<_> = self.env.iter().flatten().filter_map(assignment).collect();
        if !words.is_empty() {
            words.insert(0, "env".into());
        }
        words.extend(self.command.clone());
        words.extend(self.args.iter().flatten().flatten().cloned());
        let quoted: Vec<_> = words.iter().map(|word| shell_quote(word)).collect();
        quoted.join(" ")
    }
}
