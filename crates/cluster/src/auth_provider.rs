//! Renewing the token of a kubeconfig's `auth-provider: oidc`, as kubectl does.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, anyhow, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http::request::Builder;
use http::{Request, header};
use kube::config::Cluster;
use porthole_protocol::claims::Shape;
use porthole_protocol::target::encode;
use porthole_protocol::token::BearerToken;
use serde::Deserialize;

use crate::endpoint::Endpoint;
use crate::kubeconfig::given;
use crate::provider::split;

const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";
const REPLY_WAIT: Duration = Duration::from_secs(10);

/// The `config` of an `auth-provider`.
type Saved = HashMap<String, String>;

/// The fields that are used of a discovery document, or of a token endpoint's answer.
#[derive(Default, Deserialize)]
struct Answer {
    token_endpoint: Option<String>,
    id_token: Option<String>,
    refresh_token: Option<String>,
    error: Option<String>,
}

/// Renews the ID token in `saved`, and in the `files` that hold it, unless it
/// lasts past `until`. Gives its expiry. It blocks, so call it outside the runtime.
pub fn renew(
    saved: &mut Saved,
    until: SystemTime,
    files: &[PathBuf],
) -> anyhow::Result<Option<SystemTime>> {
    let is_good = expiry(saved).is_some_and(|expiry| expiry > until);
    if !is_good && field(saved, REFRESH_TOKEN).is_some() {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let answer = runtime.enable_all().build()?.block_on(refresh(saved))?;
        let fresh = [
            (ID_TOKEN, answer.id_token),
            (REFRESH_TOKEN, answer.refresh_token),
        ];
        let mut changes = Vec::new();
        for (key, new) in fresh.into_iter().filter_map(|(key, new)| Some((key, new?))) {
            let old = saved.insert(key.into(), BearerToken::new(&new)?.reveal().into());
            changes.extend(old.filter(|old| !old.is_empty()).zip(Some(new)));
        }
        for file in files {
            if let Err(error) = replace_in(file, &changes) {
                tracing::warn!(%error, ?file, "the renewed tokens cannot be saved for kubectl");
            }
        }
    }
    Ok(expiry(saved))
}

fn field<'a>(saved: &'a Saved, key: &str) -> Option<&'a str> {
    given(saved.get(key).map(String::as_str))
}

fn expiry(saved: &Saved) -> Option<SystemTime> {
    let shape = Shape::of(&BearerToken::new(field(saved, ID_TOKEN)?).ok()?);
    let seconds = shape.claims()?.expires?.try_into().ok()?;
    UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
}

async fn refresh(saved: &Saved) -> anyhow::Result<Answer> {
    let need = |key| field(saved, key).with_context(|| format!("its auth-provider has no {key}"));
    let (issuer, client) = (need("idp-issuer-url")?, need("client-id")?);
    let base = issuer.trim_end_matches('/');
    let url = format!("{base}/.well-known/openid-configuration");
    let settings = call(saved, &url, Request::builder(), String::new()).await?;
    let url =
        (settings.token_endpoint).with_context(|| format!("{url} names no token endpoint"))?;
    let [token, client] = [need(REFRESH_TOKEN)?, client].map(encode);
    let secret = field(saved, "client-secret").map(encode);
    let form = format!("grant_type=refresh_token&refresh_token={token}");
    let post =
        || Request::post("/").header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
    // Like Go, it tries the secret in a header, and then in the form.
    let mut named = format!("{form}&client_id={client}");
    if let Some(secret) = secret {
        let basic = format!("Basic {}", STANDARD.encode(format!("{client}:{secret}")));
        let answer = call(
            saved,
            &url,
            post().header(header::AUTHORIZATION, basic),
            form,
        )
        .await?;
        if answer.id_token.is_some() {
            return Ok(answer);
        }
        named += &format!("&client_secret={secret}");
    }
    let answer = call(saved, &url, post(), named).await?;
    if answer.id_token.is_none() {
        // Its longer words may quote the token.
        let error = answer.error.as_deref().unwrap_or("no ID token");
        bail!("{issuer} did not renew its token ({error:.40}); sign in again as for kubectl");
    }
    Ok(answer)
}

async fn call(saved: &Saved, url: &str, request: Builder, body: String) -> anyhow::Result<Answer> {
    let ((origin, path), setting) = (split(url)?, |key| saved.get(key).cloned());
    let endpoint = Endpoint::new(&Cluster {
        server: Some(origin),
        certificate_authority: setting("idp-certificate-authority"),
        certificate_authority_data: setting("idp-certificate-authority-data"),
        ..Cluster::default()
    })?;
    let request = request.uri(path).body(Bytes::from(body));
    let reply = endpoint.fetch(request, REPLY_WAIT).await;
    let (_, body) = reply.map_err(|failure| anyhow!(failure.message()))?;
    Ok(serde_json::from_str(&body).unwrap_or_default())
}

/// A refresh token may be good only once, so kubectl needs the new one. Nothing
/// else in the file changes, and it is never left half written.
fn replace_in(file: &Path, changes: &[(String, String)]) -> std::io::Result<()> {
    let file = fs::canonicalize(file)?;
    let old = fs::read_to_string(&file)?;
    let new = (changes.iter()).fold(old.clone(), |text, (old, new)| text.replace(old, new));
    if new != old {
        let copy = tempfile::NamedTempFile::new_in(file.with_file_name(""))?;
        fs::write(&copy, new)?;
        fs::set_permissions(&copy, fs::metadata(&file)?.permissions())?;
        copy.persist(file)?;
    }
    Ok(())
}
