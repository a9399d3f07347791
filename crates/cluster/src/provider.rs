//! An OpenID Connect provider: its published settings and keys.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, ensure};
use bytes::Bytes;
use http::request::Builder;
use http::{Request, Uri};
use kube::config::Cluster;
use porthole_basics::attempt::{Attempt, Attempts};
use porthole_basics::lock;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::BearerToken;
use serde_json::Value;
use tokio::time::Instant;

use crate::dial::is_loopback;
use crate::endpoint::Endpoint;
use crate::jwt::{Jwt, refused};

const REPLY_WAIT: Duration = Duration::from_secs(10);
/// The least time between two readings of the keys, whoever asks.
const REST: Duration = Duration::from_secs(3);
/// The age at which keys are read again, so that a withdrawn one stops working.
const STALE: Duration = Duration::from_secs(5 * 60);
/// The age past which they are not trusted, while the provider is down.
const EXPIRED: Duration = Duration::from_secs(60 * 60);

/// What a provider publishes.
pub struct Published {
    /// Its discovery document.
    pub settings: Value,
    keys: Vec<Value>,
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
    ) -> Result<Value, Failure> {
        let audiences = match audiences {
            [] => std::slice::from_ref(&self.client_id),
            given => given,
        };
        let jwt = Jwt::parse(token.reveal())?;
        jwt.check(&self.issuer, audiences, now())?;
        // A signature that fails may be that of a key which is new.
        if jwt.is_signed_by(&self.published().await?.keys)
            || jwt.is_signed_by(&self.read()?.result().await?.keys)
        {
            return Ok(jwt.into_claims());
        }
        Err(refused(&format!(
            "the token's signature was not made by a key of {}",
            self.issuer
        )))
    }

    /// What it publishes. Only a caller with nothing usable waits for it.
    pub async fn published(self: &Arc<Self>) -> Result<Arc<Published>, Failure> {
        let last = lock(&self.last).clone();
        match last.filter(|last| last.read.elapsed() < EXPIRED) {
            Some(last) => {
                if last.read.elapsed() > STALE {
                    self.read()?;
                }
                Ok(last)
            }
            None => self.read()?.result().await,
        }
    }

    fn read(self: &Arc<Self>) -> Result<Attempt<Arc<Published>>, Failure> {
        let this = self.clone();
        let reading = async move {
            let base = this.issuer.trim_end_matches('/');
            let settings = this
                .get(&format!("{base}/.well-known/openid-configuration"))
                .await?;
            if settings["issuer"] != *this.issuer {
                let why = format!(
                    "it calls itself {}, and the two must be the same",
                    settings["issuer"]
                );
                return Err(this.unusable(&why));
            }
            let set = this
                .get(settings["jwks_uri"].as_str().unwrap_or_default())
                .await?;
            let keys = set["keys"]
                .as_array()
                .ok_or_else(|| this.unusable("it publishes no keys"))?;
            let published = Arc::new(Published {
                keys: keys.clone(),
                settings,
                read: Instant::now(),
            });
            *lock(&this.last) = Some(published.clone());
            Ok((published, SystemTime::now() + REST))
        };
        self.reading.join("", |_| Ok(reading))
    }

    async fn get(&self, url: &str) -> Result<Value, Failure> {
        match self.call(url, Request::builder(), Bytes::new()).await? {
            (200, json) if json.is_object() => Ok(json),
            (status, _) => Err(self.unusable(&format!(
                "{url} answered HTTP {status}, and not with its settings"
            ))),
        }
    }

    /// Sends a request to one of its addresses, and gives the status and JSON.
    pub async fn call(
        &self,
        url: &str,
        request: Builder,
        body: Bytes,
    ) -> Result<(u16, Value), Failure> {
        let (endpoint, path) = self
            .locate(url)
            .map_err(|error| self.unusable(&format!("{error:#}")))?;
        let request = request
            .uri(path)
            .header("accept", "application/json")
            .body(body);
        let reply = endpoint.fetch(request, REPLY_WAIT).await;
        let (status, body) = reply.map_err(|failure| self.unusable(&failure.message()))?;
        Ok((status, serde_json::from_str(&body).unwrap_or_default()))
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

/// Seconds since the Unix epoch.
pub fn now() -> f64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}
