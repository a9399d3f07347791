//! The gateway's own credential, in the two modes that have one.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use kube::config::Kubeconfig;
use porthole_basics::attempt::{Attempts, Lease};
use porthole_protocol::failure::{Failure, Refusal};
use tokio::sync::oneshot;

use crate::auth_provider;
use crate::authenticated::Authenticated;
use crate::credentials::{Credentials, PluginFailed};
use crate::endpoint::Endpoint;
use crate::kubeconfig::{self, cluster_of};

/// How long what was read from a file is used before it is read again.
const FILE_LIFE: Duration = Duration::from_secs(60);
/// As with kubectl, a plugin that names no expiry runs again only after a 401.
const UNTIL_REFUSED: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// How long before its expiry a plugin's credential is replaced.
const MARGIN: Duration = Duration::from_secs(10);
/// How long a request waits for a plugin, which may be waiting for a person.
const PLUGIN_WAIT: Duration = Duration::from_secs(60);

/// Where the credential is.
#[derive(Clone)]
pub enum CredentialSource {
    /// A file that holds a token.
    TokenFile(PathBuf),
    /// The user of a kubeconfig's context.
    Context {
        /// The file, if it is not the usual one.
        kubeconfig: Option<PathBuf>,
        /// The context's name.
        name: String,
        /// Its server when the gateway started.
        server: Option<String>,
    },
}

/// A credential that is read when it is needed, and again when it goes stale.
pub struct OwnCredential {
    source: CredentialSource,
    latest: Attempts<Authenticated>,
    /// Whether whoever asks is the person whose credential it is.
    is_callers: bool,
}

impl OwnCredential {
    /// Reads nothing yet, so that no plugin runs for a cluster that is not used.
    pub fn new(source: CredentialSource) -> Self {
        Self {
            source,
            latest: Attempts::default(),
            is_callers: false,
        }
    }

    /// The same for local mode, whose user may read what their plugin says.
    pub fn of_caller(source: CredentialSource) -> Self {
        Self {
            is_callers: true,
            ..Self::new(source)
        }
    }

    pub(crate) async fn authenticate(&self, endpoint: &Endpoint) -> Result<Authenticated, Failure> {
        let attempt = self.latest.join("", |_| {
            let (source, endpoint) = (self.source.clone(), endpoint.clone());
            let (done, lease) = oneshot::channel();
            // The runtime would wait for one of its own threads before it stops.
            std::thread::spawn(move || done.send(source.read(&endpoint)).ok());
            let is_callers = self.is_callers;
            Ok(async move {
                let lease = lease.await.unwrap_or_else(|error| Err(error.into()));
                lease.map_err(|error| match error.downcast_ref() {
                    Some(PluginFailed { said, .. }) if is_callers && !said.is_empty() => {
                        unusable(&format!("{error:#}: {said}"))
                    }
                    _ => unusable(&format!("{error:#}")),
                })
            })
        })?;
        let waited = tokio::time::timeout(PLUGIN_WAIT, attempt.result()).await;
        waited.map_err(|_| unusable("its plugin is still running; see the gateway's terminal"))?
    }

    pub(crate) fn forget_stale(&self) {
        self.latest.forget_stale("");
    }
}

impl CredentialSource {
    fn read(&self, endpoint: &Endpoint) -> anyhow::Result<Lease<Authenticated>> {
        let credentials = match self {
            Self::TokenFile(path) => Credentials::from_token_file(path, "")?,
            Self::Context {
                kubeconfig,
                name,
                server,
            } => {
                let mut config = kubeconfig::load(kubeconfig.as_deref())?.unwrap_or_default();
                let renewed = oidc_of(&mut config, name).map(|saved| {
                    let files = kubeconfig::files(kubeconfig.as_deref());
                    auth_provider::renew(saved, SystemTime::now() + MARGIN, &files)
                });
                let expires = renewed.transpose()?.flatten();
                let context = config.contexts.iter().find(|context| context.name == *name);
                let context = context.context("the kubeconfig no longer has this context")?;
                let cluster = cluster_of(&config, context)?;
                ensure!(
                    cluster.server == *server,
                    "the context now names another server; restart the gateway"
                );
                let mut credentials = Credentials::from_kubeconfig(&config, context, cluster)?;
                credentials.expires = credentials.expires.or(expires);
                credentials
            }
        };
        let now = SystemTime::now();
        let until = match credentials.expires {
            Some(expiry) => (expiry - MARGIN).max(now + Duration::from_secs(1)),
            None if credentials.is_from_plugin => now + UNTIL_REFUSED,
            None => now + FILE_LIFE,
        };
        Ok((Authenticated::new(endpoint, credentials)?, until))
    }
}

/// The settings of the `oidc` auth-provider of the user of `context`, if that has one.
fn oidc_of<'a>(
    config: &'a mut Kubeconfig,
    context: &str,
) -> Option<&'a mut HashMap<String, String>> {
    let context = config.contexts.iter().find(|it| it.name == context)?;
    let name = context.context.as_ref()?.user.as_ref()?;
    let user = config.auth_infos.iter_mut().find(|it| it.name == *name)?;
    let provider = user.auth_info.as_mut()?.auth_provider.as_mut()?;
    (provider.name == "oidc").then_some(&mut provider.config)
}

fn unusable(why: &str) -> Failure {
    tracing::warn!(why, "the gateway's own credential cannot be used");
    let message = format!("the gateway's own credential cannot be used: {why}");
    Failure::gateway(Refusal::GatewayCredential, message)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn lease_of(user: Value) -> anyhow::Result<Duration> {
        let cluster = json!({"server": "http://127.0.0.1"});
        let config = json!({
            "clusters": [{"name": "c", "cluster": cluster}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "users": [{"name": "u", "user": user}],
        });
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, config.to_string())?;
        let source = CredentialSource::Context {
            kubeconfig: Some(file.path().into()),
            name: "c".into(),
            server: cluster["server"].as_str().map(str::to_owned),
        };
        let (_, until) = source.read(&Endpoint::new(&serde_json::from_value(cluster)?)?)?;
        Ok(until.duration_since(SystemTime::now()).unwrap_or_default())
    }

    fn plugin(status: Value) -> Value {
        json!({"exec": {"command": "echo", "args": [json!({"status": status}).to_string()]}})
    }

    #[test]
    fn a_plugin_runs_again_only_if_it_named_an_expiry() {
        assert!(lease_of(json!({"token": "t"})).unwrap() <= FILE_LIFE);
        assert!(lease_of(plugin(json!({"token": "t"}))).unwrap() > 1000 * FILE_LIFE);
        let expired = json!({"token": "t", "expirationTimestamp": "2020-01-01T00:00:00Z"});
        assert!(lease_of(plugin(expired)).unwrap() <= Duration::from_secs(1));
    }

    #[test]
    fn a_plugins_output_is_not_quoted() {
        let error = format!("{:#}", lease_of(plugin(json!("s3cret"))).unwrap_err());
        assert!(
            error.ends_with("did not print an ExecCredential"),
            "{error}"
        );
    }
}
