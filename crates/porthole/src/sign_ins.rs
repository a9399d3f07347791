//! The sign-ins that the file lists.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::ensure;
use porthole_access::sign_in::{
    Flow, Launch, OWN_PARAMETERS, PersonalSecrets, Proxy, Secret, SignIn, SignIns,
};
use porthole_basics::text::read_text;
use porthole_cluster::provider::{self, Provider};
use porthole_protocol::api::{AUTHORIZATION_HEADER, LOCAL_SIGN_IN, SignInInfo, SignInKind};

use crate::config::fleet::{self, Mode, check_name};
use crate::config::values::range;
use crate::config::{At, Config, File, Mistake, require};

/// Checks the settings, and connects to nothing.
pub fn load(Config { flags, file, .. }: &Config) -> anyhow::Result<SignIns> {
    let is_local = |cluster: &fleet::Cluster| cluster.mode == Some(Mode::Local);
    let local = flags.local || file.fleet.clusters.iter().any(is_local);
    let listen = flags.gateway.listen;
    ensure!(
        !local || listen.ip().is_loopback(),
        "local mode lends the kubeconfig's credentials, so it listens only on loopback, and not on {listen}"
    );
    let mut all = SignIns {
        named: Vec::new(),
        launch: local.then(Launch::generate),
        personal: match &flags.gateway.replicas.peer_key {
            Some(path) => PersonalSecrets::shared(path.clone()),
            None => PersonalSecrets::own(state_folder().map(|it| it.join("owner-key"))),
        },
    };
    for (index, entry) in file.fleet.sign_ins.iter().enumerate() {
        let locate = |mistake| file.locate(&format!("signIns[{index}]."), mistake);
        all.named.push(build(entry, &all, file).map_err(locate)?);
    }
    Ok(all)
}

/// Where a gateway keeps what must outlast it.
fn state_folder() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    let usual = || Some(std::env::home_dir()?.join(".local/state"));
    let state = named.filter(|it| it.is_absolute()).or_else(usual)?;
    Some(state.join("porthole"))
}

fn build(entry: &fleet::SignInEntry, earlier: &SignIns, file: &File) -> Result<SignIn, Mistake> {
    let name = &entry.name;
    check_name(name, earlier.get(name).is_some())?;
    require(name != LOCAL_SIGN_IN, "name", "local mode has this name")?;
    let is_only = entry.trusted_proxy.is_none() || earlier.proxy().is_none();
    require(
        is_only,
        "trustedProxy",
        "only one sign-in can have a trusted proxy",
    )?;
    let (provider, proxy) = (provider(entry, file)?, proxy(entry)?);
    let secret = secret(entry, file)?;
    for own in OWN_PARAMETERS {
        let (key, is_free) = (
            format!("parameters.{own}"),
            !entry.parameters.contains_key(own),
        );
        require(is_free, &key, "Porthole sets this parameter itself")?;
    }
    if let Some(url) = &entry.sign_out_url
        && !url.starts_with('/')
    {
        provider::split(url).at("signOutUrl")?;
    }
    let (kind, flow) = match (&proxy, provider.clone()) {
        (Some(_), _) => (SignInKind::Proxy, None),
        (None, None) => (SignInKind::Token, None),
        (None, Some(provider)) => {
            let (scopes, parameters) = (entry.scopes.clone(), entry.parameters.clone());
            let flow = Flow::new(provider, secret, scopes, parameters);
            (SignInKind::Provider, Some(Arc::new(flow)))
        }
    };
    let info = SignInInfo {
        name: name.clone(),
        kind,
        label: entry.label.as_ref().unwrap_or(name).clone(),
        sign_out_url: entry.sign_out_url.clone(),
    };
    Ok(SignIn {
        info,
        provider,
        flow,
        proxy,
    })
}

fn provider(entry: &fleet::SignInEntry, file: &File) -> Result<Option<Arc<Provider>>, Mistake> {
    let Some(issuer) = entry.issuer.clone() else {
        let words = "this key is required with clientId";
        return require(entry.client_id.is_none(), "issuer", words).map(|()| None);
    };
    provider::split(&issuer).at("issuer")?;
    let id = entry.client_id.clone().unwrap_or_default();
    require(
        !id.is_empty(),
        "clientId",
        "this key is required with issuer",
    )?;
    let authority = entry.certificate_authority.as_ref();
    let provider = Provider::new(issuer, id, authority.map(|path| file.resolve(path)));
    Ok(Some(Arc::new(provider.at("certificateAuthority")?)))
}

fn secret(entry: &fleet::SignInEntry, file: &File) -> Result<Option<Secret>, Mistake> {
    match (&entry.client_secret_file, &entry.client_secret_env) {
        (Some(_), Some(_)) => Err("clientSecretFile is set too; remove one").at("clientSecretEnv"),
        (Some(path), None) => {
            let path = file.resolve(path);
            read_text(Path::new(&path)).at("clientSecretFile")?;
            Ok(Some(Secret::File(path.into())))
        }
        // The name is not quoted, since it may be the secret, put here by mistake.
        (None, Some(name)) => match std::env::var(name) {
            Ok(text) if !text.trim().is_empty() => Ok(Some(Secret::Text(text.into()))),
            _ => Err("no environment variable of this name is set").at("clientSecretEnv"),
        },
        (None, None) => Ok(None),
    }
}

fn proxy(entry: &fleet::SignInEntry) -> Result<Option<Proxy>, Mistake> {
    const FROM: &str = "trustedProxy.from";
    let Some(fleet::TrustedProxy { from, header }) = &entry.trusted_proxy else {
        return Ok(None);
    };
    require(!from.is_empty(), FROM, "expected addresses or ranges")?;
    let from: Result<_, _> = from.iter().map(|text| range(text)).collect();
    let header = header.as_deref().unwrap_or("authorization").parse().ok();
    Ok(Some(Proxy {
        issuer: entry.issuer.clone(),
        from: from.at(FROM)?,
        header: (header.filter(|name| name != AUTHORIZATION_HEADER))
            .ok_or("expected the name of a header that the page does not use")
            .at("trustedProxy.header")?,
    }))
}
