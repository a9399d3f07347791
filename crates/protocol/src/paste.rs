//! Finding the token in what a person pasted.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::token::{BearerToken, Offer, SUBPROTOCOL_PREFIX, TokenError};

mod yaml;

/// The most text that is searched for a token, in bytes.
pub const MAX_PASTE_LEN: usize = 1024 * 1024;

/// Why a paste gives no token. No variant holds a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PasteError {
    /// It is longer than [`MAX_PASTE_LEN`].
    #[error("That is more than 1 MiB of text. Paste just the token.")]
    TooLong,
    /// It is not a usable token.
    #[error("That is not a token: {0}.")]
    Token(#[from] TokenError),
    /// It is a command, not that command's output.
    #[error("That is a command. Run it in a terminal, and paste what it prints.")]
    Command,
    /// It is a document without a token.
    #[error("There is no token in that text.")]
    NoToken,
    /// It is a kubeconfig in which kubectl hid the token.
    #[error("kubectl hid the token in that kubeconfig. Print it with --raw.")]
    Redacted,
    /// It is a kubeconfig that does not say which user is meant.
    #[error(
        "That kubeconfig has several clusters or users, and no context is named like this cluster. Paste just the right one."
    )]
    Ambiguous,
    /// It is a certificate, or a kubeconfig whose user has only that.
    #[error(
        "That holds a client certificate, which a browser cannot use here. Make a token with it instead."
    )]
    Certificate,
    /// It is a kubeconfig whose user gets a token from this command.
    #[error(
        "That kubeconfig gets its token from a plugin. Run the plugin, and paste what it prints."
    )]
    Plugin(String),
}

impl PasteError {
    /// The command whose output would work, where that is known.
    pub fn command(&self) -> Option<&str> {
        match self {
            Self::Plugin(command) => Some(command),
            Self::Redacted | Self::Ambiguous => Some("kubectl config view --minify --raw"),
            Self::Certificate => Some("kubectl create token SERVICE_ACCOUNT -n NAMESPACE"),
            _ => None,
        }
    }
}

/// Finds the token in `text`. From a kubeconfig it takes the user of the
/// context named `context`, or, if it has just one cluster, the current or only user.
pub fn read(text: &str, context: Option<&str>) -> Result<BearerToken, PasteError> {
    read_among(text, context.as_slice())
}

/// The same as [`read`], where the context may have any of these `names`, the best first.
pub fn read_among(text: &str, names: &[&str]) -> Result<BearerToken, PasteError> {
    if text.len() > MAX_PASTE_LEN {
        return Err(PasteError::TooLong);
    }
    let invisible = |c: char| {
        matches!(
            c,
            '\u{feff}' | '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{ad}'
        )
    };
    let text = text.replace(invisible, "");
    let trimmed = text.trim();
    if trimmed.starts_with("-----BEGIN") {
        return Err(PasteError::Certificate);
    }
    if trimmed.trim_start_matches("$ ").starts_with("kubectl ") {
        return Err(PasteError::Command);
    }
    let token = if trimmed.starts_with('{') {
        // A terminal may have wrapped it in the middle of a string.
        let json = serde_json::from_str(&trimmed.replace(['\r', '\n'], ""));
        from_document(&json.unwrap_or_else(|_| yaml::parse(&text)), names)?
    } else if is_document(trimmed) {
        from_document(&yaml::parse(&text), names)?
    } else {
        trimmed.to_owned()
    };
    clean(&token)
}

/// Whether `text` is YAML, or what `kubectl describe secret` prints.
fn is_document(text: &str) -> bool {
    let keys = [
        "apiVersion:",
        "kind:",
        "users:",
        "data:",
        "status:",
        "Name:",
    ];
    text.lines()
        .any(|line| keys.iter().any(|key| line.trim_start().starts_with(key)))
}

fn from_document(document: &Value, names: &[&str]) -> Result<String, PasteError> {
    if let Some(users) = document["users"].as_array() {
        return from_user(&choose_user(document, users, names)?["user"]);
    }
    let places = [
        "/status/token",
        "/data/token",
        "/token",
        "/id_token",
        "/access_token",
        "/accessToken",
    ];
    match places
        .iter()
        .find_map(|place| document.pointer(place)?.as_str())
    {
        Some(token) => Ok(token.to_owned()),
        None if document["status"]["clientKeyData"].is_string() => Err(PasteError::Certificate),
        None => Err(PasteError::NoToken),
    }
}

fn choose_user<'a>(
    config: &'a Value,
    users: &'a [Value],
    names: &[&str],
) -> Result<&'a Value, PasteError> {
    let contexts = config["contexts"].as_array().map_or(&[][..], Vec::as_slice);
    // Among several clusters, the current one need not be the one that gets the token.
    let cluster = |entry: &'a Value| &entry["context"]["cluster"];
    let one_cluster = contexts
        .windows(2)
        .all(|pair| cluster(&pair[0]) == cluster(&pair[1]));
    let current = config["current-context"].as_str().filter(|_| one_cluster);
    let chosen = (names.iter().copied().chain(current))
        .find_map(|name| contexts.iter().find(|entry| entry["name"] == name));
    match (chosen, users) {
        (Some(entry), _) => users
            .iter()
            .find(|user| user["name"] == entry["context"]["user"])
            .ok_or(PasteError::NoToken),
        (None, [only]) if one_cluster => Ok(only),
        (None, []) => Err(PasteError::NoToken),
        (None, _) => Err(PasteError::Ambiguous),
    }
}

fn from_user(user: &Value) -> Result<String, PasteError> {
    let provider = &user["auth-provider"]["config"];
    let tokens = [
        &user["token"],
        &provider["id-token"],
        &provider["access-token"],
    ];
    match tokens.into_iter().find_map(Value::as_str) {
        Some("REDACTED") => return Err(PasteError::Redacted),
        Some(token) => return Ok(token.to_owned()),
        None => {}
    }
    if let Some(file) = user["tokenFile"].as_str() {
        return Err(PasteError::Plugin(format!("cat {}", shell_quote(file))));
    }
    if user["exec"].is_object() {
        return Err(PasteError::Plugin(plugin_command(&user["exec"])));
    }
    if user["client-certificate"].is_string() || user["client-certificate-data"].is_string() {
        return Err(PasteError::Certificate);
    }
    Err(PasteError::NoToken)
}

fn plugin_command(exec: &Value) -> String {
    let list = |key: &str| exec[key].as_array().into_iter().flatten();
    let mut words: Vec<String> = list("env")
        .filter_map(|entry| {
            Some(format!(
                "{}={}",
                entry["name"].as_str()?,
                entry["value"].as_str()?
            ))
        })
        .collect();
    if !words.is_empty() {
        words.insert(0, "env".into());
    }
    words.extend(
        [&exec["command"]]
            .into_iter()
            .chain(list("args"))
            .filter_map(|word| Some(word.as_str()?.to_owned())),
    );
    words
        .iter()
        .map(|word| shell_quote(word))
        .collect::<Vec<_>>()
        .join(" ")
}

/// `word` as one argument of a POSIX shell command.
pub fn shell_quote(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=@,+".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// Takes off quotes, prefixes, line breaks and a Secret's base64.
fn clean(text: &str) -> Result<BearerToken, PasteError> {
    let mut rest = text;
    loop {
        let before = rest.len();
        // zsh ends output that lacks a newline with `%`.
        rest = rest.trim_end_matches([',', ';', '%']);
        rest = rest.trim_matches(|c: char| c.is_whitespace() || "\"'`‘’“”".contains(c));
        for prefix in [
            "authorization:",
            "bearer ",
            "bearer\n",
            "bearer\r",
            "bearer\t",
            "token: ",
            "token:\n",
            "token:\r",
            "token:\t",
            "token\":",
        ] {
            if rest
                .get(..prefix.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(prefix))
            {
                rest = &rest[prefix.len()..];
            }
        }
        if rest.len() == before {
            break;
        }
    }
    let joined: String = rest.split_whitespace().collect();
    if joined.starts_with(SUBPROTOCOL_PREFIX) {
        return Offer::parse([joined.as_str()])?
            .token
            .ok_or(PasteError::NoToken);
    }
    // Other tokens can look like base64 too, so only a JWT inside is taken out.
    let decoded = STANDARD
        .decode(&joined)
        .ok()
        .and_then(|bytes| String::from_utf8(bytes).ok());
    let jwt = decoded
        .as_deref()
        .map(str::trim)
        .filter(|text| text.starts_with("eyJ"));
    Ok(BearerToken::new(jwt.unwrap_or(&joined))?)
}

#[cfg(test)]
mod tests;
