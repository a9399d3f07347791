//! Finding the token in what a person pasted.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::token::{BearerToken, Offer, SUBPROTOCOL_PREFIX, TokenError};

mod document;
mod terminal;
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
    /// It is a document, and the page could not fetch the code that reads those.
    #[error(
        "The part of the page that reads such text could not be fetched. Try again, or paste just the token."
    )]
    NoReader,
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
    read_plain(text).unwrap_or_else(|| clean(&document::token(&visible(text), names)?))
}

/// What [`read`] gives, unless `text` is JSON or YAML. A program that calls
/// only this needs no reader for those.
pub fn read_plain(text: &str) -> Option<Result<BearerToken, PasteError>> {
    if text.len() > MAX_PASTE_LEN {
        return Some(Err(PasteError::TooLong));
    }
    let text = visible(text);
    let text = text.trim();
    if text.starts_with("-----BEGIN") {
        return Some(Err(PasteError::Certificate));
    }
    let is_command = text.trim_start_matches("$ ").starts_with("kubectl ");
    if !is_command && (text.starts_with('{') || is_yaml(text)) {
        return None;
    }
    Some(match terminal::printed(text).or(terminal::argument(text)) {
        // The shell has yet to put the token there.
        Some(value) if value.starts_with(['$', '`']) || value.contains("Bearer $") => {
            Err(PasteError::Command)
        }
        Some(value) => clean(value),
        None if is_command => Err(PasteError::Command),
        None => clean(text),
    })
}

/// `text` without the invisible characters that chats and editors add.
fn visible(text: &str) -> String {
    let invisible = |c: char| {
        matches!(
            c,
            '\u{feff}' | '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{ad}'
        )
    };
    text.replace(invisible, "")
}

/// Whether `text` is YAML, or what `kubectl describe secret` prints.
fn is_yaml(text: &str) -> bool {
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

/// `word` as one argument of a POSIX shell command.
pub fn shell_quote(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=@,+".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// Takes off quotes, prefixes, line breaks, a prompt and a Secret's base64.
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
    let joined = terminal::without_prompt(rest);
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
