//! Who is calling: the token that a request carries.

use http::{HeaderMap, HeaderValue, header};
use porthole_protocol::api::{AUTHORIZATION_HEADER, HANDLE_PREFIX, PROXY_TOKEN};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::{BearerToken, Offer, TokenError};

use crate::sign_in::proxy;

/// Where [`note_traded`] leaves a handle's cluster and token. No caller can set it.
const TRADED: &str = "x-porthole-traded-token";

/// The identity that the gateway acts with. Nothing goes upstream without one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Caller {
    token: BearerToken,
    from_proxy: bool,
    /// The one cluster that it may reach, if it came by a handle.
    only_for: Option<String>,
}

impl Caller {
    /// The holder of `token`.
    pub fn new(token: BearerToken) -> Self {
        Self {
            token,
            from_proxy: false,
            only_for: None,
        }
    }

    /// The holder of a handle for `token` in `cluster`.
    pub fn only_for(cluster: &str, token: BearerToken) -> Self {
        Self {
            only_for: Some(cluster.to_owned()),
            ..Self::new(token)
        }
    }

    /// Takes the token from the subprotocol, else `X-Porthole-Authorization`,
    /// else `Authorization`. A proxy may overwrite the last, but not the others.
    /// A [`PROXY_TOKEN`] stands for the one that the trusted proxy supplied,
    /// and a handle for the one that it was traded for.
    pub fn from_headers(headers: &HeaderMap) -> Result<Self, Failure> {
        let caller = Self::as_sent(headers)?;
        if caller.token.reveal().starts_with(HANDLE_PREFIX) {
            return Self::traded(headers).ok_or_else(|| {
                let message = "this handle has ended, or the gateway has restarted; trade the token for a new one";
                Failure::gateway(Refusal::UnknownHandle, message)
            });
        }
        if !caller.token.reveal().starts_with(PROXY_TOKEN) {
            return Ok(caller);
        }
        Ok(Self {
            from_proxy: true,
            ..Self::new(proxy::token(headers)?)
        })
    }

    fn traded(headers: &HeaderMap) -> Option<Self> {
        let (cluster, token) = headers.get(TRADED)?.to_str().ok()?.split_once(' ')?;
        Some(Self::only_for(cluster, BearerToken::new(token).ok()?))
    }

    /// Fails if it came by a handle for another cluster than `cluster`.
    pub fn may_reach(&self, cluster: &str) -> Result<(), Failure> {
        if self.only_for.as_ref().is_none_or(|only| only == cluster) {
            return Ok(());
        }
        let message = "this handle was issued for another cluster";
        Err(Failure::gateway(Refusal::UnknownHandle, message))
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

    /// The one cluster that it may reach, if it came by a handle.
    pub fn cluster(&self) -> Option<&str> {
        self.only_for.as_deref()
    }

    /// Whether the trusted proxy supplied the token.
    pub fn is_from_proxy(&self) -> bool {
        self.from_proxy
    }
}

/// The id in the handle that a request carries in place of a token.
pub fn handle_id(headers: &HeaderMap) -> Option<String> {
    let token = Caller::as_sent(headers).ok()?.token;
    token.reveal().strip_prefix(HANDLE_PREFIX).map(Into::into)
}

/// Tells [`Caller::from_headers`] whom the request's handle stands for.
pub fn note_traded(headers: &mut HeaderMap, caller: Option<&Caller>) {
    headers.remove(TRADED);
    let text =
        caller.and_then(|it| Some(format!("{} {}", it.only_for.as_ref()?, it.token.reveal())));
    if let Some(Ok(mut value)) = text.map(HeaderValue::try_from) {
        value.set_sensitive(true);
        headers.insert(TRADED, value);
    }
}

/// The subprotocols that a request offers.
pub fn offer(headers: &HeaderMap) -> Result<Offer, Failure> {
    let lines = headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).iter();
    Offer::parse(lines.filter_map(|line| line.to_str().ok())).map_err(bad_token)
}

/// The refusal of text that cannot be a token.
pub fn bad_token(error: TokenError) -> Failure {
    Failure::gateway(Refusal::BadToken, error.to_string())
}
