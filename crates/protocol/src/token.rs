//! Bearer tokens, and the WebSocket subprotocol entry that carries one.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

/// What a subprotocol entry that holds a token starts with.
pub const SUBPROTOCOL_PREFIX: &str = "base64url.bearer.authorization.k8s.io.";

/// The longest token accepted, in bytes.
pub const MAX_TOKEN_LEN: usize = 32 * 1024;

/// A credential. It has no `Display` or `Serialize`, so every use of its text
/// is a searchable call to [`BearerToken::reveal`] or [`BearerToken::subprotocol`].
#[derive(Clone, PartialEq, Eq)]
pub struct BearerToken(String);

/// Why some text cannot be a token. No variant holds any of that text.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TokenError {
    /// There is no text.
    #[error("the token is empty")]
    Empty,
    /// It is longer than [`MAX_TOKEN_LEN`].
    #[error("the token is longer than the limit of {MAX_TOKEN_LEN} characters")]
    TooLong,
    /// It holds something that an HTTP header cannot carry.
    #[error("character {0} of the token is a space, a control character or not ASCII")]
    BadCharacter(usize),
    /// The subprotocol entry is not unpadded base64url.
    #[error("the token in the subprotocol is not unpadded base64url")]
    BadEncoding,
    /// The offer holds more than one token entry.
    #[error("the subprotocols hold more than one token")]
    Several,
}

impl BearerToken {
    /// Takes `text` exactly as it is. [`crate::paste::read`] cleans up first.
    pub fn new(text: &str) -> Result<Self, TokenError> {
        if text.is_empty() {
            return Err(TokenError::Empty);
        }
        if text.len() > MAX_TOKEN_LEN {
            return Err(TokenError::TooLong);
        }
        match text.chars().position(|c| !c.is_ascii_graphic()) {
            Some(index) => Err(TokenError::BadCharacter(index + 1)),
            None => Ok(Self(text.to_owned())),
        }
    }

    /// The secret text.
    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// The entry to offer beside a socket's real protocol.
    pub fn subprotocol(&self) -> String {
        format!("{SUBPROTOCOL_PREFIX}{}", URL_SAFE_NO_PAD.encode(&self.0))
    }

    /// `text` with this token taken out, both as it is and as it travels in
    /// the subprotocol. Some servers and proxies quote the request in an error.
    pub fn redact(&self, text: &str) -> String {
        // Anything shorter is no secret, and would match ordinary words.
        if self.0.len() < 8 {
            return text.to_owned();
        }
        text.replace(&self.0, "<token>")
            .replace(&URL_SAFE_NO_PAD.encode(&self.0), "<token>")
    }
}

impl std::fmt::Debug for BearerToken {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("BearerToken(<hidden>)")
    }
}

/// A client's `Sec-WebSocket-Protocol` offer with the token taken off.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Offer {
    /// The token, if an entry held one.
    pub token: Option<BearerToken>,
    /// The other entries, in the client's order.
    pub protocols: Vec<String>,
}

impl Offer {
    /// Reads the values of every `Sec-WebSocket-Protocol` header line.
    pub fn parse<'a>(lines: impl IntoIterator<Item = &'a str>) -> Result<Self, TokenError> {
        let mut offer = Self::default();
        let entries = lines.into_iter().flat_map(|line| line.split(','));
        for entry in entries.map(str::trim).filter(|entry| !entry.is_empty()) {
            let Some(encoded) = entry.strip_prefix(SUBPROTOCOL_PREFIX) else {
                offer.protocols.push(entry.to_owned());
                continue;
            };
            let text = URL_SAFE_NO_PAD
                .decode(encoded)
                .ok()
                .and_then(|bytes| String::from_utf8(bytes).ok())
                .ok_or(TokenError::BadEncoding)?;
            if offer.token.replace(BearerToken::new(&text)?).is_some() {
                return Err(TokenError::Several);
            }
        }
        Ok(offer)
    }

    /// Whether the client offered `protocol`.
    pub fn has(&self, protocol: &str) -> bool {
        self.protocols.iter().any(|offered| offered == protocol)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn the_entry_is_unpadded_base64url() {
        let entry = |text| BearerToken::new(text).unwrap().subprotocol();
        assert_eq!(entry("mytoken"), format!("{SUBPROTOCOL_PREFIX}bXl0b2tlbg"));
        assert_eq!(entry(">>>???"), format!("{SUBPROTOCOL_PREFIX}Pj4-Pz8_"));
    }

    #[test]
    fn bad_offers_are_refused() {
        let parse = |line: String| Offer::parse([line.as_str()]).unwrap_err();
        let p = SUBPROTOCOL_PREFIX;
        assert_eq!(parse(format!("{p}bXl0b2tlbg==")), TokenError::BadEncoding);
        assert_eq!(parse(format!("{p}YQ, {p}Yg")), TokenError::Several);
        assert_eq!(parse(p.to_owned()), TokenError::Empty);
        // "a\r\nb" would add a header upstream.
        assert_eq!(parse(format!("{p}YQ0KYg")), TokenError::BadCharacter(2));
    }

    #[test]
    fn the_length_limit_is_exact() {
        assert!(BearerToken::new(&"a".repeat(MAX_TOKEN_LEN)).is_ok());
        let long = "a".repeat(MAX_TOKEN_LEN + 1);
        assert_eq!(BearerToken::new(&long), Err(TokenError::TooLong));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_token_survives_the_subprotocol(text in "[!-~]{1,300}") {
            let token = BearerToken::new(&text).unwrap();
            let entry = token.subprotocol();
            prop_assert!(entry.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b)));
            let line = format!("v5.channel.k8s.io, {entry}");
            let offer = Offer::parse([line.as_str(), "v4.channel.k8s.io"]).unwrap();
            prop_assert_eq!(offer.token, Some(token));
            prop_assert_eq!(offer.protocols, ["v5.channel.k8s.io", "v4.channel.k8s.io"]);
        }

        #[test]
        fn no_token_is_printed(text in "[!-~]{20,300}") {
            let token = BearerToken::new(&text).unwrap();
            let debug = format!("{token:?}");
            prop_assert!(!debug.contains(&text));
            let quoted = format!("got {text} and {}", token.subprotocol());
            prop_assert_eq!(token.redact(&quoted), format!("got <token> and {SUBPROTOCOL_PREFIX}<token>"));
        }
    }
}
