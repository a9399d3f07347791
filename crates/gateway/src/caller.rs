//! Who is calling: the token that a request carries.

use http::{HeaderMap, HeaderValue, header};
use porthole_protocol::api::{AUTHORIZATION_HEADER, PROXY_TOKEN};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::{BearerToken, Offer, TokenError};

use crate::sign_in::proxy;

/// The identity that the gateway acts with. Nothing goes upstream without one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Caller {
    token: BearerToken,
    from_proxy: bool,
}

impl Caller {
    /// The holder of `token`.
    pub fn new(token: BearerToken) -> Self {
        Self {
            token,
            from_proxy: false,
        }
    }

    /// Takes the token from the subprotocol, else `X-Porthole-Authorization`,
    /// else `Authorization`. A proxy may overwrite the last, but not the others.
    /// A [`PROXY_TOKEN`] stands for the one that the trusted proxy supplied.
    pub fn from_headers(headers: &HeaderMap) -> Result<Self, Failure> {
        let caller = Self::as_sent(headers)?;
        if !caller.token.reveal().starts_with(PROXY_TOKEN) {
            return Ok(caller);
        }
        Ok(Self {
            token: proxy::token(headers)?,
            from_proxy: true,
        })
    }

    fn as_sent(headers: &HeaderMap) -> Result<Self, Failure> {
        if let Some(name) = headers
            .keys()
            .find(|name| name.as_str().starts_with("impersonate-"))
        {
            let message = format!(
                "Porthole does not pass impersonation ({name}), and without it the request would run as someone else"
            );
            return Err(Failure::gateway(Refusal::Impersonation, message));
        }
        if let Some(token) = offer(headers)?.token {
            return Ok(Self::new(token));
        }
        let value = headers
            .get(AUTHORIZATION_HEADER)
            .or(headers.get(header::AUTHORIZATION));
        let value = value
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
            .unwrap_or_default();
        match value.split_once(' ') {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                BearerToken::new(token.trim())
                    .map(Self::new)
                    .map_err(bad_token)
            }
            _ => Err(Failure::gateway(
                Refusal::NoToken,
                "the request has no bearer token, and Porthole has no rights of its own to lend",
            )),
        }
    }

    /// The caller's token.
    pub fn token(&self) -> &BearerToken {
        &self.token
    }

    /// Whether the trusted proxy supplied the token.
    pub fn is_from_proxy(&self) -> bool {
        self.from_proxy
    }

    /// The token as an `Authorization` value.
    pub fn authorization(&self) -> HeaderValue {
        let mut value = HeaderValue::try_from(format!("Bearer {}", self.token.reveal()))
            .expect("a token is printable ASCII");
        value.set_sensitive(true);
        value
    }
}

/// The subprotocols that a request offers.
pub fn offer(headers: &HeaderMap) -> Result<Offer, Failure> {
    let lines = headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).iter();
    Offer::parse(lines.filter_map(|line| line.to_str().ok())).map_err(bad_token)
}

fn bad_token(error: TokenError) -> Failure {
    Failure::gateway(Refusal::BadToken, error.to_string())
}
