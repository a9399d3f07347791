//! The authorization code flow, run on the page's behalf so that the page
//! talks only to the gateway. The page keeps the flow's state, and the tokens.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use porthole_basics::ids::{Digest, digest, random_text};
use porthole_basics::{attempt::Attempts, lock, rate::RateLimit};
use porthole_cluster::provider::{Provider, split};
use porthole_protocol::api::sign_in::{Started, Tokens};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::BearerToken;

use super::client::{Secret, post, refused};
use super::dialect;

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
    strangers: RateLimit,
    /// The holders of these are no strangers, so a flood cannot lock them out.
    handed_out: Mutex<VecDeque<Digest>>,
    /// New tokens, and when they are due to be renewed.
    refreshes: Attempts<(Tokens, SystemTime)>,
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
            strangers: RateLimit::default(),
            handed_out: Mutex::default(),
            refreshes: Attempts::default(),
        }
    }

    /// The address to send the browser to, and what the page must keep meanwhile.
    pub async fn start(&self, redirect: &str) -> Result<Started, Failure> {
        let settings = &self.provider.published().await?.settings;
        let address = settings.authorization_endpoint.clone().unwrap_or_default();
        let unusable = |why| (self.provider).unusable(&format!("authorization_endpoint: {why}"));
        split(&address).map_err(unusable)?;
        let (scopes, usual) = dialect::asking(settings, self.scopes.as_deref());
        let usual = (usual.iter()).filter(|(name, _)| !self.parameters.contains_key(*name));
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
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(OWN_PARAMETERS.into_iter().zip(values))
            .extend_pairs(usual)
            .extend_pairs(&self.parameters)
            .finish();
        let joint = if address.contains('?') { '&' } else { '?' };
        Ok(Started {
            url: format!("{address}{joint}{query}"),
            state,
            verifier,
        })
    }

    /// Trades a code for tokens. `issuer` is the `iss` that came with it, if one did.
    pub async fn finish(
        &self,
        code: &str,
        verifier: &str,
        redirect: &str,
        issuer: Option<&str>,
    ) -> Result<Tokens, Failure> {
        let settings = &self.provider.published().await?.settings;
        let must_say = settings.authorization_response_iss_parameter_supported == Some(true);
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
        let (tokens, _) = self.trade(&fields, Some(nonce(verifier)), None).await?;
        self.strangers.refund();
        Ok(tokens)
    }

    /// Trades a refresh token for new tokens. The answer is repeated for a
    /// while: a duplicated browser tab asks too, and a provider that saw the
    /// same refresh token twice would end the sign-in.
    pub async fn refresh(self: &Arc<Self>, refresh: &str) -> Result<Tokens, Failure> {
        let attempt = self.refreshes.join(refresh, |_| {
            let is_stranger = self.admit(refresh)?;
            let (this, refresh) = (self.clone(), refresh.to_owned());
            Ok(async move {
                let fields = [("grant_type", "refresh_token"), ("refresh_token", &refresh)];
                let outcome = this.trade(&fields, None, Some(&refresh)).await;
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
        tokens.renew_in = Some(left.as_secs_f64().ceil() as u64);
        Ok(tokens)
    }

    /// Revokes a refresh token, if the provider has a way to.
    pub async fn revoke(&self, refresh: &str) -> Result<(), Failure> {
        self.admit(refresh)?;
        (self.refreshes).discard(|(tokens, _)| tokens.refresh.as_deref() == Some(refresh));
        let settings = &self.provider.published().await?.settings;
        if let Some(url) = &settings.revocation_endpoint {
            let fields = [("token", refresh), ("token_type_hint", "refresh_token")];
            post(&self.provider, self.secret.as_ref(), url, &fields).await?;
        }
        Ok(())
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
    /// forgotten. Says whether the strangers' limit paid instead.
    fn admit(&self, refresh: &str) -> Result<bool, Failure> {
        let (wanted, mut known) = (digest(refresh), lock(&self.handed_out));
        let place = known.iter().position(|each| *each == wanted);
        match place.and_then(|place| known.remove(place)) {
            Some(_) => Ok(false),
            None => self.strangers.spend("the provider").map(|()| true),
        }
    }

    /// The tokens that the provider gives for `fields`, and the ID token's life in seconds.
    async fn trade(
        &self,
        fields: &[(&str, &str)],
        nonce: Option<String>,
        old_refresh: Option<&str>,
    ) -> Result<(Tokens, u64), Failure> {
        let settings = &self.provider.published().await?.settings;
        let url = settings.token_endpoint.as_deref().unwrap_or_default();
        let answer = post(&self.provider, self.secret.as_ref(), url, fields).await?;
        let token = BearerToken::new(&answer.id_token.unwrap_or_default());
        let token = token.map_err(|_| refused("the provider gave no ID token"))?;
        let claims = self.provider.verify(&token, &[]).await?;
        if nonce.is_some() && claims.nonce != nonce {
            let why = "the ID token belongs to another sign-in: its nonce differs";
            return Err(refused(why));
        }
        let refresh = answer.refresh_token.or(old_refresh.map(str::to_owned));
        if let Some(refresh) = &refresh {
            self.remember(refresh);
        }
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let life = (claims.exp.unwrap_or_default() - now) as u64;
        let tokens = Tokens {
            token: token.reveal().to_owned(),
            refresh,
            renew_in: Some(renew_in(life)),
            secret: None,
        };
        Ok((tokens, life))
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
