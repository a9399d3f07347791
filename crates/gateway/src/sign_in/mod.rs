//! Where callers get their tokens: a provider, a trusted proxy, or local
//! mode's launch link. What a token then becomes is up to [`crate::upstream`].

mod client;
mod flow;

mod launch;

pub mod proxy;
mod routes;

use std::path::Path;
use std::sync::Arc;

use anyhow::ensure;
use porthole_protocol::api::{AUTHORIZATION_HEADER, LOCAL_SIGN_IN, SignInInfo, SignInKind};

use crate::config::fleet::{self, Mode};
use crate::config::{Config, Place};
use crate::text::read_text;
use client::Secret;
use flow::{Flow, OWN_PARAMETERS};
use launch::Launch;
pub use porthole_cluster::provider::{self, Provider};
use proxy::Proxy;
pub use routes::handle;

/// Every sign-in of the configuration.
pub struct SignIns {
    /// Those of the file.
    pub named: Vec<SignIn>,
    /// The launch token, if any cluster is in local mode.
    pub launch: Option<Launch>,
}

/// One entry of `signIns`.
pub struct SignIn {
    /// What the page is told.
    pub info: SignInInfo,
    /// The provider of its tokens, if it names one.
    pub provider: Option<Arc<Provider>>,
    /// The flow that the gateway runs with its provider, if it has one.
    pub flow: Option<Arc<Flow>>,
    proxy: Option<Proxy>,
}

impl SignIns {
    /// Checks the settings, and connects to nothing.
    pub fn load(config: &Config) -> anyhow::Result<Self> {
        let file = &config.file;
        let local = config.local
            || file
                .fleet
                .clusters
                .iter()
                .any(|cluster| cluster.mode == Some(Mode::Local));
        ensure!(
            !local || config.listen.ip().is_loopback(),
            "local mode lends the kubeconfig's credentials, so it listens only on loopback, and not on {}",
            config.listen
        );
        let mut all = Self {
            named: Vec::new(),
            launch: local.then(Launch::new),
        };
        for (index, entry) in file.fleet.sign_ins.iter().enumerate() {
            let place = Place {
                file,
                path: format!("signIns[{index}]"),
            };
            place.name(&entry.name, all.get(&entry.name).is_some())?;
            place.ensure(
                entry.name != LOCAL_SIGN_IN,
                "name",
                "local mode has this name",
            )?;
            let is_second = entry.trusted_proxy.is_some() && all.proxy().is_some();
            place.ensure(
                !is_second,
                "trustedProxy",
                "only one sign-in can have a trusted proxy",
            )?;
            all.named.push(SignIn::new(entry, &place)?);
        }
        Ok(all)
    }

    /// The sign-in called `name`.
    pub fn get(&self, name: &str) -> Option<&SignIn> {
        self.named.iter().find(|sign_in| sign_in.info.name == name)
    }

    /// The proxy that signs users in, if there is one.
    pub fn proxy(&self) -> Option<&Proxy> {
        self.named.iter().find_map(|sign_in| sign_in.proxy.as_ref())
    }
}

impl SignIn {
    fn new(entry: &fleet::SignIn, place: &Place) -> anyhow::Result<Self> {
        let provider = provider_of(entry, place)?;
        let proxy = entry
            .trusted_proxy
            .as_ref()
            .map(|proxy| proxy_of(proxy, entry.issuer.clone(), place))
            .transpose()?;
        let secret = secret_of(entry, place)?;
        if let Some(name) = OWN_PARAMETERS
            .iter()
            .find(|name| entry.parameters.contains_key(**name))
        {
            return Err(place.mistake(
                &format!("parameters.{name}"),
                "Porthole sets this parameter itself",
            ));
        }
        if let Some(url) = entry
            .sign_out_url
            .as_ref()
            .filter(|url| !url.starts_with('/'))
        {
            provider::split(url).map_err(|error| place.mistake("signOutUrl", error))?;
        }
        let kind = match (&proxy, &provider) {
            (Some(_), _) => SignInKind::Proxy,
            (None, Some(_)) => SignInKind::Provider,
            (None, None) => SignInKind::Token,
        };
        let flow = provider.clone().filter(|_| proxy.is_none());
        Ok(Self {
            info: SignInInfo {
                name: entry.name.clone(),
                kind,
                label: entry.label.clone().unwrap_or_else(|| entry.name.clone()),
                sign_out_url: entry.sign_out_url.clone(),
            },
            flow: flow.map(|provider| {
                Arc::new(Flow::new(
                    provider,
                    secret,
                    entry.scopes.clone(),
                    entry.parameters.clone(),
                ))
            }),
            provider,
            proxy,
        })
    }
}

fn provider_of(entry: &fleet::SignIn, place: &Place) -> anyhow::Result<Option<Arc<Provider>>> {
    let Some(issuer) = entry.issuer.clone() else {
        place.ensure(
            entry.client_id.is_none(),
            "issuer",
            "this key is required with clientId",
        )?;
        return Ok(None);
    };
    provider::split(&issuer).map_err(|error| place.mistake("issuer", error))?;
    let client_id = entry.client_id.clone().filter(|id| !id.is_empty());
    let client_id =
        client_id.ok_or_else(|| place.mistake("clientId", "this key is required with issuer"))?;
    let authority = entry
        .certificate_authority
        .as_ref()
        .map(|path| place.file.resolve(path));
    let provider = Provider::new(issuer, client_id, authority);
    Ok(Some(Arc::new(provider.map_err(|error| {
        place.mistake("certificateAuthority", error)
    })?)))
}

fn secret_of(entry: &fleet::SignIn, place: &Place) -> anyhow::Result<Option<Secret>> {
    match (&entry.client_secret_file, &entry.client_secret_env) {
        (Some(_), Some(_)) => {
            Err(place.mistake("clientSecretEnv", "clientSecretFile is set too; remove one"))
        }
        (Some(path), None) => {
            let path = place.file.resolve(path);
            read_text(Path::new(&path))
                .map_err(|error| place.mistake("clientSecretFile", error))?;
            Ok(Some(Secret::File(path.into())))
        }
        // The name is not quoted, since it may be the secret, put here by mistake.
        (None, Some(name)) => match std::env::var(name) {
            Ok(text) if !text.trim().is_empty() => Ok(Some(Secret::Text(text.into()))),
            _ => Err(place.mistake(
                "clientSecretEnv",
                "no environment variable of this name is set",
            )),
        },
        (None, None) => Ok(None),
    }
}

fn proxy_of(
    entry: &fleet::TrustedProxy,
    issuer: Option<String>,
    place: &Place,
) -> anyhow::Result<Proxy> {
    let range = |text: &String| crate::source::range(text).ok();
    let from: Option<Vec<_>> = entry.from.iter().map(range).collect();
    let from = from.filter(|from| !from.is_empty());
    let header = entry
        .header
        .as_deref()
        .unwrap_or("authorization")
        .parse()
        .ok();
    Ok(Proxy {
        issuer,
        from: from.ok_or_else(|| {
            place.mistake(
                "trustedProxy.from",
                "expected addresses or ranges, such as 127.0.0.1 or 10.0.0.0/8",
            )
        })?,
        header: header
            .filter(|name| name != AUTHORIZATION_HEADER)
            .ok_or_else(|| {
                place.mistake(
                    "trustedProxy.header",
                    "expected the name of a header that the page does not use",
                )
            })?,
    })
}
