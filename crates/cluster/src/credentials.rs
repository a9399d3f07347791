//! A kubeconfig user's credentials, for doctor and for the modes that use them.
//!
//! kube's own code quotes a plugin's output in its errors, runs the plugin once
//! for a token and again for a certificate, tells it that there is a terminal
//! where there is none, and takes no token file that was saved as UTF-16.

use std::io::{IsTerminal, Read, Write};
use std::path::Path;
use std::process::{ChildStderr, Command, Output, Stdio};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow, bail, ensure};
use http::{HeaderMap, HeaderName, HeaderValue};
use jiff::Timestamp;
use kube::config::{
    AuthInfo, Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode, Kubeconfig, NamedContext,
};
use porthole_basics::text::{decode_text, read_input};
use porthole_protocol::paste::{self, MAX_PASTE_LEN};
use porthole_protocol::target::encode;
use porthole_protocol::token::BearerToken;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::json;

use crate::kubeconfig::{decode_data, given};

/// A client certificate's chain and key.
pub type Certificate = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

/// Whatever a kubeconfig's user presents. All of it may be absent.
#[derive(Default)]
pub struct Credentials {
    pub token: Option<BearerToken>,
    pub certificate: Option<Certificate>,
    /// The `Impersonate-*` headers of a user with `as`.
    pub impersonation: HeaderMap,
    /// When they expire, if whoever issued them said.
    pub expires: Option<SystemTime>,
    /// Whether a plugin issued them.
    pub is_from_plugin: bool,
}

/// An ExecCredential's status, or a Concierge's credential, which has the same fields.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Issued {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

/// A plugin ended in failure.
#[derive(Debug, thiserror::Error)]
#[error("{summary}")]
pub(crate) struct PluginFailed {
    summary: String,
    /// Its error output without tokens, which is for the plugin's owner alone.
    pub said: String,
}

impl Credentials {
    /// The token in a file, in any form that the sign-in page would take.
    pub fn from_token_file(path: &Path, context: &str) -> anyhow::Result<Self> {
        Ok(Self {
            token: Some(token_in(path, context)?),
            ..Self::default()
        })
    }

    /// Those that a plugin or a Concierge issued.
    pub fn from_status(status: &Issued) -> anyhow::Result<Self> {
        let token = given(status.token.as_deref()).map(BearerToken::new);
        let chain = given(status.client_certificate_data.as_deref());
        ensure!(
            token.is_some() || chain.is_some(),
            "it printed neither a token nor a certificate"
        );
        Ok(Self {
            token: token.transpose()?,
            certificate: certificate(chain, given(status.client_key_data.as_deref()))?,
            expires: status.expiration_timestamp.map(SystemTime::from),
            ..Self::default()
        })
    }

    /// The credentials of the user of `context`. This runs its plugin, if it has one.
    pub fn from_kubeconfig(
        config: &Kubeconfig,
        context: &NamedContext,
        cluster: &Cluster,
    ) -> anyhow::Result<Self> {
        let name = context.context.as_ref().and_then(|it| it.user.as_deref());
        let Some(name) = name.filter(|name| !name.is_empty()) else {
            return Ok(Self::default());
        };
        let named = config.auth_infos.iter().find(|user| user.name == name);
        let named = named.with_context(|| {
            format!("the context names the user {name:?}, which the kubeconfig does not have")
        })?;
        let user = named.auth_info.clone().unwrap_or_default();
        Self::of_user(&user, &context.name, cluster)
            .with_context(|| format!("cannot use the user {name:?}"))
    }

    fn of_user(user: &AuthInfo, context: &str, cluster: &Cluster) -> anyhow::Result<Self> {
        let provided = user.auth_provider.as_ref().and_then(|provider| {
            let saved = |key| provider.config.get(key).map(String::as_str);
            saved("id-token").or(saved("access-token"))
        });
        let inline = given(user.token.as_ref().map(ExposeSecret::expose_secret)).or(provided);
        ensure!(
            inline != Some("REDACTED"),
            "kubectl hid its token; print the kubeconfig with --raw"
        );
        let from_file =
            given(user.token_file.as_deref()).map(|path| token_in(Path::new(path), context));
        let token = match (from_file, inline) {
            (Some(Ok(token)), _) => Some(token),
            (_, Some(text)) => Some(BearerToken::new(text)?),
            (missing, None) => missing.transpose()?,
        };
        let key = user.client_key_data.as_ref().map(|it| it.expose_secret());
        let key = pem(key, &user.client_key)?;
        let chain = user.client_certificate_data.as_deref();
        let chain = pem(chain, &user.client_certificate)?;
        let impersonation =
            impersonation(user).context("its `as` fields cannot be sent as headers")?;
        let certificate = certificate(chain.as_deref(), key.as_deref())?;
        if token.is_none() && certificate.is_none() {
            if let Some(plugin) = &user.exec {
                let issued = Self::from_status(&run_plugin(plugin, cluster)?);
                return Ok(Self {
                    impersonation,
                    is_from_plugin: true,
                    ..issued.context("its plugin gave no credential")?
                });
            }
            ensure!(
                user.username.is_none() && user.auth_provider.is_none(),
                "it has a password, or an auth-provider with no saved token; give a token with --token-file"
            );
        }
        Ok(Self {
            token,
            certificate,
            impersonation,
            ..Self::default()
        })
    }
}

fn token_in(path: &Path, context: &str) -> anyhow::Result<BearerToken> {
    paste::read(&read_input(path, MAX_PASTE_LEN)?, Some(context)).map_err(|error| {
        let command = error.command().map(porthole_diagnosis::printable);
        let hint = command.map_or(String::new(), |it| format!(" The command is: {it}"));
        anyhow!("cannot take a token from {path:?}. {error}{hint}")
    })
}

/// The PEM text of a `-data` field, or else of the file beside it.
fn pem(data: Option<&str>, file: &Option<String>) -> anyhow::Result<Option<String>> {
    if let Some(data) = given(data) {
        let why = "its certificate or key data is not base64; print the kubeconfig with --raw";
        return decode_data(data).context(why).map(Some);
    }
    given(file.as_deref())
        .map(|path| read_input(Path::new(path), MAX_PASTE_LEN))
        .transpose()
}

fn certificate(chain: Option<&str>, key: Option<&str>) -> anyhow::Result<Option<Certificate>> {
    let Some(chain) = chain else {
        return Ok(None);
    };
    let chain = Vec::from_iter(CertificateDer::pem_slice_iter(chain.as_bytes()).flatten());
    ensure!(
        !chain.is_empty(),
        "its client certificate is not in PEM form"
    );
    let key = key.context("it has a client certificate, but no key")?;
    // The parser's error may quote the key.
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).ok();
    let key = key.context("its client key is not an unencrypted key in PEM form")?;
    Ok(Some((chain, key)))
}

/// Runs a credential plugin as kubectl does, and gives its ExecCredential's status.
fn run_plugin(plugin: &ExecConfig, cluster: &Cluster) -> anyhow::Result<Issued> {
    #[derive(Deserialize)]
    struct ExecCredential {
        status: Issued,
    }
    let program = given(plugin.command.as_deref()).context("its plugin has no command")?;
    let interactive = std::io::stdin().is_terminal()
        && !matches!(plugin.interactive_mode, Some(ExecInteractiveMode::Never));
    let spec = match plugin.provide_cluster_info {
        true => json!({"interactive": interactive, "cluster": ExecAuthCluster::try_from(cluster)?}),
        false => json!({"interactive": interactive}),
    };
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let variables = plugin.env.iter().flatten();
    let hint = given(plugin.install_hint.as_deref()).map(|hint| format!(" ({hint:?})"));
    let hint = hint.unwrap_or_default();
    let mut child = Command::new(program)
        .args(plugin.args.iter().flatten())
        .envs(variables.filter_map(|entry| entry.get("name").zip(entry.get("value"))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(interactive.then(Stdio::inherit).unwrap_or_else(Stdio::null))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot run its plugin {program:?}{hint}"))?;
    let errors = pass_on(child.stderr.take().context("its errors have no pipe")?);
    let Output { status, stdout, .. } = child.wait_with_output()?;
    if !status.success() {
        // A browser that it has opened may hold the pipe for much longer.
        let said = errors.recv_timeout(Duration::from_secs(1));
        let said = porthole_diagnosis::scrub(&decode_text(&said.unwrap_or_default()));
        bail!(PluginFailed {
            summary: format!("its plugin {program:?} failed ({status})"),
            said: porthole_diagnosis::printable(said.trim()),
        });
    }
    // The parser's error may quote the credential.
    let reply: Option<ExecCredential> = serde_json::from_str(&decode_text(&stdout)).ok();
    let status = reply.map(|reply| reply.status);
    status.with_context(|| format!("its plugin {program:?} did not print an ExecCredential"))
}

/// Copies a plugin's `errors` to ours as they come, since it may prompt there,
/// and gives their start once they end.
fn pass_on(mut errors: ChildStderr) -> mpsc::Receiver<Vec<u8>> {
    const KEPT: usize = 4096;
    let (done, kept) = mpsc::channel();
    std::thread::spawn(move || {
        let (mut piece, mut all) = ([0; 1024], Vec::new());
        while let Ok(count @ 1..) = errors.read(&mut piece) {
            std::io::stderr().write_all(&piece[..count]).ok();
            all.extend(piece[..count].iter().take(KEPT - all.len()));
        }
        done.send(all).ok();
    });
    kept
}

fn impersonation(user: &AuthInfo) -> anyhow::Result<HeaderMap> {
    let mut fields = Vec::new();
    for (name, value) in [("user", &user.impersonate), ("uid", &user.impersonate_uid)] {
        fields.extend(given(value.as_deref()).map(|value| (name.to_owned(), value)));
    }
    let groups = user.impersonate_groups.iter().flatten();
    fields.extend(groups.map(|group| ("group".to_owned(), &**group)));
    for (key, values) in user.impersonate_user_extra.iter().flatten() {
        let name = format!("extra-{}", encode(key));
        fields.extend(values.iter().map(|value| (name.clone(), &**value)));
    }
    let header = |(name, value): (String, &str)| {
        let name = HeaderName::try_from(format!("impersonate-{name}"))?;
        Ok((name, HeaderValue::try_from(value)?))
    };
    fields.into_iter().map(header).collect()
}
