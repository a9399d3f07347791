//! The authorization code flow, run on the page's behalf so that the page
//! talks only to the gateway. The page keeps the flow's state, and the tokens.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::BearerToken;
use serde_json::{Value, json};

use super::client::{self, Secret, form, refused};
use super::provider::{Provider, now, split};
use crate::ids::{Digest, digest, random_text};
use porthole_basics::{attempt::Attempts, lock, rate::RateLimit as Budget};

/// The parameters that the flow sets itself.
pub const OWN_PARAMETERS: [&str; 9] = [
    "response_type",
    "response_mode",
    "client_id",
    "redirect_uri",
    "scope",
    "state",
    "nonce",
    "code_challenge",
    "code_challenge_method",
];

/// How many of the refresh tokens that it has handed out a flow remembers.
const REMEMBERED: usize = 10_000;

/// The flow with one provider.
pub struct Flow {
    provider: Arc<Provider>,
    secret: Option<Secret>,
    scopes: Option<Vec<String>>,
    parameters: BTreeMap<String, String>,
    strangers: Budget,
    /// The holders of these are no strangers, so a flood cannot lock them out.
    handed_out: Mutex<VecDeque<Digest>>,
    /// New tokens, and when they are due to be renewed.
    refreshes: Attempts<(Value, SystemTime)>,
}

impl Flow {
    /// A client with no secret is a public one.
    pub fn new(
        provider: Arc<Provider>,
        secret: Option<Secret>,
        scopes: Option<Vec<String>>,
        parameters: BTreeMap<String, String>,
    ) -> Self {
        Self {
            provider,
            secret,
            scopes,
            parameters,
            strangers: Budget::default(),
            handed_out: Mutex::default(),
            refreshes: Attempts::default(),
        }
    }

    /// The address to send the browser to, and what the page must keep meanwhile.
    pub async fn start(&self, redirect: &str) -> Result<Value, Failure> {
        let settings = &self.provider.published().await?.settings;
        let address = settings["authorization_endpoint"]
            .as_str()
            .unwrap_or_default();
        split(address).map_err(|error| {
            self.provider
                .unusable(&format!("authorization_endpoint: {error}"))
        })?;
        let offered = settings["scopes_supported"].as_array();
        let mut scopes = vec!["openid"];
        match &self.scopes {
            Some(given) => scopes.extend(
                given
                    .iter()
                    .map(String::as_str)
                    .filter(|scope| *scope != "openid"),
            ),
            None => scopes.extend(["email", "profile", "offline_access"].into_iter().filter(
                |scope| offered.is_none_or(|offered| offered.iter().any(|each| each == scope)),
            )),
        }
        let (state, verifier) = (random_text::<32>(), random_text::<32>());
        let values = [
            "code",
            "query",
            &self.provider.client_id,
            redirect,
            &scopes.join(" "),
            &state,
            &nonce(&verifier),
            &URL_SAFE_NO_PAD.encode(digest(&verifier)),
            "S256",
        ];
        let more = self
            .parameters
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        let query = form(OWN_PARAMETERS.into_iter().zip(values).chain(more));
        let joint = if address.contains('?') { '&' } else { '?' };
        Ok(json!({"url": format!("{address}{joint}{query}"), "state": state, "verifier": verifier}))
    }

    /// Trades a code for tokens. `issuer` is the `iss` that came with it, if one did.
    pub async fn finish(
        &self,
        code: &str,
        verifier: &str,
        redirect: &str,
        issuer: Option<&str>,
    ) -> Result<Value, Failure> {
        let settings = &self.provider.published().await?.settings;
        let must_say = settings["authorization_response_iss_parameter_supported"] == true;
        if issuer.map_or(must_say, |issuer| issuer != self.provider.issuer) {
            return Err(refused(
                "the answer came from another provider than the one that was asked",
            ));
        }
        self.strangers.spend("the provider")?;
        let fields = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", redirect),
        ];
        let reply = self.post("token_endpoint", &fields).await?;
        let (tokens, _) = self.tokens(&reply, Some(&nonce(verifier)), None).await?;
        self.strangers.refund();
        Ok(tokens)
    }

    /// Trades a refresh token for new tokens. The answer is repeated for a
    /// while: a duplicated browser tab asks too, and a provider that saw the
    /// same refresh token twice would end the sign-in.
    pub async fn refresh(self: &Arc<Self>, refresh: &str) -> Result<Value, Failure> {
        let attempt = self.refreshes.join(refresh, |_| {
            let is_stranger = self.admit(refresh)?;
            let (this, refresh) = (self.clone(), refresh.to_owned());
            Ok(async move {
                let outcome = this.trade(&refresh).await;
                match &outcome {
                    Ok(_) if is_stranger => this.strangers.refund(),
                    Err(failure) if !is_stranger && !is_refusal(failure) => this.remember(&refresh),
                    _ => {}
                }
                let ((tokens, life), now) = (outcome?, SystemTime::now());
                let due = now + Duration::from_secs(renew_in(life));
                Ok(((tokens, due), now + Duration::from_secs((life / 3).min(75))))
            })
        })?;
        // Every tab is given the same moment, however late it asks.
        let (mut tokens, due) = attempt.result().await?;
        let left = due.duration_since(SystemTime::now()).unwrap_or_default();
        tokens["renewIn"] = (left.as_secs_f64().ceil() as u64).into();
        Ok(tokens)
    }

    async fn trade(&self, refresh: &str) -> Result<(Value, u64), Failure> {
        let fields = [("grant_type", "refresh_token"), ("refresh_token", refresh)];
        let reply = self.post("token_endpoint", &fields).await?;
        self.tokens(&reply, None, Some(refresh)).await
    }

    /// Revokes a refresh token, if the provider has a way to.
    pub async fn revoke(&self, refresh: &str) -> Result<Value, Failure> {
        self.admit(refresh)?;
        self.refreshes
            .discard(|(tokens, _)| tokens["refresh"] == refresh);
        if self.provider.published().await?.settings["revocation_endpoint"].is_string() {
            let fields = [("token", refresh), ("token_type_hint", "refresh_token")];
            self.post("revocation_endpoint", &fields).await?;
        }
        Ok(json!({}))
    }

    /// Whether it handed out the refresh token with this digest, or has just traded it.
    pub fn knows(&self, refresh: &Digest) -> bool {
        // In this order, since a trade moves it from the first to the second.
        let handed_out = lock(&self.handed_out).contains(refresh);
        handed_out || self.refreshes.has(refresh)
    }

    fn remember(&self, refresh: &str) {
        let mut known = lock(&self.handed_out);
        known.truncate(REMEMBERED - 1);
        known.push_front(digest(refresh));
    }

    /// A refresh token that is remembered gets an attempt for free, and is
    /// forgotten. Says whether the budget paid instead.
    fn admit(&self, refresh: &str) -> Result<bool, Failure> {
        let (wanted, mut known) = (digest(refresh), lock(&self.handed_out));
        match known
            .iter()
            .position(|each| *each == wanted)
            .and_then(|place| known.remove(place))
        {
            Some(_) => Ok(false),
            None => self.strangers.spend("the provider").map(|()| true),
        }
    }

    /// What the page gets of the token endpoint's reply, and the token's life in seconds.
    async fn tokens(
        &self,
        reply: &Value,
        nonce: Option<&str>,
        old: Option<&str>,
    ) -> Result<(Value, u64), Failure> {
        let token = reply["id_token"]
            .as_str()
            .and_then(|text| BearerToken::new(text).ok());
        let token = token.ok_or_else(|| refused("the provider gave no ID token"))?;
        let claims = self.provider.verify(&token, &[]).await?;
        if nonce.is_some_and(|nonce| claims["nonce"] != nonce) {
            return Err(refused(
                "the ID token belongs to another sign-in: its nonce differs",
            ));
        }
        let refresh = reply["refresh_token"].as_str().or(old);
        if let Some(refresh) = refresh {
            self.remember(refresh);
        }
        let life = (claims["exp"].as_f64().unwrap_or_default() - now()) as u64;
        Ok((
            json!({"token": token.reveal(), "refresh": refresh, "renewIn": renew_in(life)}),
            life,
        ))
    }

    async fn post(&self, name: &str, fields: &[(&str, &str)]) -> Result<Value, Failure> {
        client::post(&self.provider, self.secret.as_ref(), name, fields).await
    }
}

/// After how many seconds to renew a token: early enough for a browser that
/// runs a hidden tab's timers once a minute.
fn renew_in(life: u64) -> u64 {
    life.saturating_sub(240).max(life / 2).max(1)
}

/// The nonce of a sign-in. Only the page that started it has the verifier.
fn nonce(verifier: &str) -> String {
    URL_SAFE_NO_PAD.encode(digest(format!("nonce {verifier}")))
}

fn is_refusal(failure: &Failure) -> bool {
    matches!(
        failure,
        Failure::Gateway {
            code: Refusal::ProviderRefused,
            ..
        }
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_outage_makes_no_stranger_of_a_user_and_no_user_of_a_stranger() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let issuer = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move { while listener.accept().await.is_ok() {} });
        let provider = Arc::new(Provider::new(issuer, "porthole".into(), None).unwrap());
        let flow = Arc::new(Flow::new(provider, None, None, BTreeMap::new()));
        flow.remember("handed out");
        for (refresh, is_stranger) in [("handed out", false), ("made up", true)] {
            assert!(flow.refresh(refresh).await.is_err());
            assert_eq!(flow.admit(refresh).unwrap(), is_stranger, "{refresh}");
        }
    }
}
