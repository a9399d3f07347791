//! An OpenID Connect provider: its published settings and keys.
//!
//! The `openidconnect` crate neither keeps keys nor reads them again, does not
//! check `nbf`, and leaves revocation and `iss` in answers to its user.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use bytes::Bytes;
use http::request::Builder;
use http::{Request, Uri};
use kube::config::Cluster;
use porthole_basics::attempt::{Attempt, Attempts};
use porthole_basics::lock;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::BearerToken;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use crate::dial::is_loopback;
use crate::endpoint::Endpoint;
pub use crate::jwt::Claims;
use crate::jwt::{Jwt, Key, refused};

const REPLY_WAIT: Duration = Duration::from_secs(10);
/// The least time between two readings of the keys, whoever asks.
const REST: Duration = Duration::from_secs(3);
/// The age at which keys are read again, so that a withdrawn one stops working.
const STALE: Duration = Duration::from_secs(5 * 60);
/// The age past which they are not trusted, while the provider is down.
const EXPIRED: Duration = Duration::from_secs(60 * 60);

/// The fields that Porthole uses of a discovery document.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Discovery {
    issuer: String,
    pub jwks_uri: String,
    pub authorization_endpoint: Option<String>,
    pub token_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<serde_json::Value>,
}

/// What a provider publishes.
pub struct Published {
    /// Its discovery document.
    pub settings: Discovery,
    keys: Vec<Key>,
    read: Instant,
}

/// A provider, and Porthole's name there.
pub struct Provider {
    /// Its `iss`.
    pub issuer: String,
    /// Porthole's client ID.
    pub client_id: String,
    authority: Option<String>,
    last: Mutex<Option<Arc<Published>>>,
    reading: Attempts<Arc<Published>>,
}

impl Provider {
    /// `authority` is the path of its CA. Nothing is fetched yet.
    pub fn new(
        issuer: String,
        client_id: String,
        authority: Option<String>,
    ) -> anyhow::Result<Self> {
        let provider = Self {
            issuer,
            client_id,
            authority,
            last: Mutex::default(),
            reading: Attempts::default(),
        };
        provider.locate(&provider.issuer)?;
        Ok(provider)
    }

    /// The claims of `token`, if the provider signed it for one of `audiences`
    /// or, with none given, for Porthole's client ID, and it is in date.
    pub async fn verify(
        self: &Arc<Self>,
        token: &BearerToken,
        audiences: &[String],
    ) -> Result<Claims, Failure> {
        let audiences = match audiences {
            [] => std::slice::from_ref(&self.client_id),
            given => given,
        };
        let jwt = Jwt::parse(token.reveal(), &self.issuer)?;
        if let Some(verdict) = jwt.verify(&self.published().await?.keys, audiences) {
            return verdict;
        }
        // The key may be new.
        let verdict = jwt.verify(&self.read()?.result().await?.keys, audiences);
        let why = format!(
            "the token's signature was not made by a key of {}",
            self.issuer
        );
        verdict.unwrap_or_else(|| Err(refused(&why)))
    }

    /// What it publishes. Only a caller with nothing usable waits for it.
    pub async fn published(self: &Arc<Self>) -> Result<Arc<Published>, Failure> {
        let last = lock(&self.last).clone();
        let Some(last) = last.filter(|last| last.read.elapsed() < EXPIRED) else {
            return self.read()?.result().await;
        };
        if last.read.elapsed() > STALE {
            self.read()?;
        }
        Ok(last)
    }

    fn read(self: &Arc<Self>) -> Result<Attempt<Arc<Published>>, Failure> {
        let this = self.clone();
        let reading = async move {
            let base = this.issuer.trim_end_matches('/');
            let url = format!("{base}/.well-known/openid-configuration");
            let settings: Discovery = this.get(&url, "settings").await?;
            let issuer = &settings.issuer;
            if *issuer != this.issuer {
                let why = format!("it calls itself {issuer:?}, and the two must be the same");
                return Err(this.unusable(&why));
            }
            let KeySet { keys } = this.get(&settings.jwks_uri, "keys").await?;
            let published = Arc::new(Published {
                keys: keys.into_iter().filter_map(Key::read).collect(),
                settings,
                read: Instant::now(),
            });
            *lock(&this.last) = Some(published.clone());
            Ok((published, SystemTime::now() + REST))
        };
        self.reading.join("", |_| Ok(reading))
    }

    async fn get<T: DeserializeOwned>(&self, url: &str, what: &str) -> Result<T, Failure> {
        let (status, json) = self.call(url, Request::builder(), Bytes::new()).await?;
        let why = format!("{url} answered HTTP {status}, and not with its {what}");
        (json.filter(|_| status == 200)).ok_or_else(|| self.unusable(&why))
    }

    /// Sends a request to one of its addresses, and gives the status and, if it is a `T`, the body.
    pub async fn call<T: DeserializeOwned>(
        &self,
        url: &str,
        request: Builder,
        body: Bytes,
    ) -> Result<(u16, Option<T>), Failure> {
        let located = self.locate(url);
        let (endpoint, path) = located.map_err(|error| self.unusable(&format!("{error:#}")))?;
        let request = request.uri(path).header("accept", "application/json");
        let reply = endpoint.fetch(request.body(body), REPLY_WAIT).await;
        let (status, body) = reply.map_err(|failure| self.unusable(&failure.message()))?;
        Ok((status, serde_json::from_str(&body).ok()))
    }

    fn locate(&self, url: &str) -> anyhow::Result<(Endpoint, String)> {
        let (origin, path) = split(url)?;
        let endpoint = Endpoint::new(&Cluster {
            server: Some(origin),
            certificate_authority: self.authority.clone(),
            ..Cluster::default()
        })?;
        Ok((endpoint, path))
    }

    /// The failure of a provider that is down, or is not one.
    pub fn unusable(&self, why: &str) -> Failure {
        let message = format!("the provider {} cannot be used: {why}", self.issuer);
        Failure::gateway(Refusal::ProviderUnreachable, message)
    }
}

/// The origin and the rest of an address that is safe to send secrets to.
pub fn split(url: &str) -> anyhow::Result<(String, String)> {
    const EXPECTED: &str = "expected an https address; plain http is taken only on loopback";
    let uri: Uri = url.parse().ok().context(EXPECTED)?;
    let (scheme, authority) = uri.scheme_str().zip(uri.authority()).context(EXPECTED)?;
    let is_private = scheme == "https" || (scheme == "http" && is_loopback(authority.host()));
    ensure!(is_private && !authority.as_str().contains('@'), EXPECTED);
    let rest = uri.path_and_query().map_or("/", |rest| rest.as_str());
    Ok((format!("{scheme}://{authority}"), rest.to_owned()))
}
