//! A kubeconfig user's credentials, for doctor and for the modes that use them.

use std::io::IsTerminal;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::SystemTime;

use anyhow::{Context, anyhow, ensure};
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
use serde_json::{Value, json};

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
}

impl Credentials {
    /// The token in a file, in any form that the sign-in page would take.
    pub fn from_token_file(path: &Path, context: &str) -> anyhow::Result<Self> {
        Ok(Self {
            token: Some(token_in(path, context)?),
            ..Self::default()
        })
    }

    /// Those of an ExecCredential's status, or of a Concierge's credential,
    /// which has the same fields.
    pub fn from_status(status: &Value) -> anyhow::Result<Self> {
        let field = |key| given(status[key].as_str());
        let token = field("token").map(BearerToken::new).transpose()?;
        let certificate = certificate(field("clientCertificateData"), field("clientKeyData"))?;
        ensure!(
            token.is_some() || certificate.is_some(),
            "it printed neither a token nor a certificate"
        );
        let expires = field("expirationTimestamp").and_then(|time| time.parse::<Timestamp>().ok());
        Ok(Self {
            token,
            certificate,
            expires: expires.map(SystemTime::from),
            ..Self::default()
        })
    }

    /// The credentials of the user of `context`. This runs its plugin, if it has one.
    pub fn from_kubeconfig(
        config: &Kubeconfig,
        context: &NamedContext,
        cluster: &Cluster,
    ) -> anyhow::Result<Self> {
        let name = context
            .context
            .as_ref()
            .and_then(|context| context.user.as_deref());
        let Some(name) = name.filter(|name| !name.is_empty()) else {
            return Ok(Self::default());
        };
        let named = config.auth_infos.iter().find(|user| user.name == name);
        let named = named.with_context(|| {
            format!("the context names the user {name:?}, which the kubeconfig does not have")
        })?;
        match &named.auth_info {
            Some(user) => Self::of_user(user, &context.name, cluster)
                .with_context(|| format!("cannot use the user {name:?}")),
            None => Ok(Self::default()),
        }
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
        let mut token = match (from_file, inline) {
            (Some(Ok(token)), _) => Some(token),
            (_, Some(text)) => Some(BearerToken::new(text)?),
            (missing, None) => missing.transpose()?,
        };
        let key = user
            .client_key_data
            .as_ref()
            .map(ExposeSecret::expose_secret);
        let mut certificate = certificate(
            pem(
                user.client_certificate_data.as_deref(),
                &user.client_certificate,
            )?
            .as_deref(),
            pem(key, &user.client_key)?.as_deref(),
        )?;
        let mut expires = None;
        if let (None, None, Some(plugin)) = (&token, &certificate, &user.exec) {
            let issued = Self::from_status(&run_plugin(plugin, cluster)?)
                .context("its plugin gave no credential")?;
            (token, certificate, expires) = (issued.token, issued.certificate, issued.expires);
        }
        ensure!(
            token.is_some()
                || certificate.is_some()
                || (user.username.is_none() && user.auth_provider.is_none()),
            "it has a password, or an auth-provider with no saved token; give a token with --token-file"
        );
        Ok(Self {
            token,
            certificate,
            expires,
            impersonation: impersonation(user)
                .context("its `as` fields cannot be sent as headers")?,
        })
    }
}

fn token_in(path: &Path, context: &str) -> anyhow::Result<BearerToken> {
    paste::read(&read_input(path, MAX_PASTE_LEN)?, Some(context)).map_err(|error| {
        let command = error.command().map(|command| {
            format!(
                " The command is: {}",
                porthole_diagnosis::printable(command)
            )
        });
        anyhow!(
            "cannot take a token from {path:?}. {error}{}",
            command.unwrap_or_default()
        )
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
    let chain: Vec<_> = CertificateDer::pem_slice_iter(chain.as_bytes())
        .flatten()
        .collect();
    ensure!(
        !chain.is_empty(),
        "its client certificate is not in PEM form"
    );
    let key = key.context("it has a client certificate, but no key")?;
    // The parser's error may quote the key.
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).ok();
    Ok(Some((
        chain,
        key.context("its client key is not an unencrypted key in PEM form")?,
    )))
}

/// Runs a credential plugin as kubectl does, and gives its ExecCredential's status.
fn run_plugin(plugin: &ExecConfig, cluster: &Cluster) -> anyhow::Result<Value> {
    let program = given(plugin.command.as_deref()).context("its plugin has no command")?;
    let interactive = std::io::stdin().is_terminal()
        && !matches!(plugin.interactive_mode, Some(ExecInteractiveMode::Never));
    let mut request = json!({
        "apiVersion": plugin.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": interactive},
    });
    if plugin.provide_cluster_info {
        request["spec"]["cluster"] = serde_json::to_value(ExecAuthCluster::try_from(cluster)?)?;
    }
    let variables = plugin.env.iter().flatten();
    let output = Command::new(program)
        .args(plugin.args.iter().flatten())
        .envs(variables.filter_map(|entry| entry.get("name").zip(entry.get("value"))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive {
            Stdio::inherit()
        } else {
            Stdio::null()
        })
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| {
            let hint = plugin
                .install_hint
                .as_deref()
                .map(|hint| format!(" ({:?})", hint.trim()));
            format!(
                "cannot run its plugin {program:?}{}",
                hint.unwrap_or_default()
            )
        })?;
    ensure!(
        output.status.success(),
        "its plugin {program:?} failed ({})",
        output.status
    );
    let reply: Option<Value> = serde_json::from_str(&decode_text(&output.stdout)).ok();
    let status = reply.and_then(|mut reply| reply.get_mut("status").map(Value::take));
    status.with_context(|| format!("its plugin {program:?} did not print an ExecCredential"))
}

fn impersonation(user: &AuthInfo) -> anyhow::Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    let mut add = |name: &str, value: &str| -> anyhow::Result<()> {
        headers.append(
            HeaderName::try_from(format!("impersonate-{name}"))?,
            HeaderValue::try_from(value)?,
        );
        Ok(())
    };
    for (name, value) in [("user", &user.impersonate), ("uid", &user.impersonate_uid)] {
        if let Some(value) = given(value.as_deref()) {
            add(name, value)?;
        }
    }
    for group in user.impersonate_groups.iter().flatten() {
        add("group", group)?;
    }
    for (key, values) in user.impersonate_user_extra.iter().flatten() {
        for value in values {
            add(&format!("extra-{}", encode(key)), value)?;
        }
    }
    Ok(headers)
}
