//! A cluster from its entry in the configuration file.

use std::path::Path;

use anyhow::{Context, anyhow};
use kube::config::Kubeconfig;
use porthole_access::sign_in::{SignIn, SignIns};
use porthole_access::{Clusters, ReasonRule};
use porthole_basics::text::read_text;
use porthole_cluster::Cluster;
use porthole_cluster::credentials::Credentials;
use porthole_cluster::tls::roots_in;
use porthole_cluster::{Concierge, CredentialSource, Impersonator, Mode, OwnCredential};
use porthole_protocol::api::ClusterInfo;
use porthole_protocol::api::reason::Requirement;
use porthole_protocol::target::is_name;

use super::found::{Found, local_mode};
use crate::config::fleet::{self, check_name};
use crate::config::{At, Config, Mistake, hint, require};

/// Adds the clusters that the file lists. A mistake in any is an error.
pub fn add(
    all: &mut Clusters,
    config: &Config,
    sign_ins: &SignIns,
    kubeconfig: &Kubeconfig,
) -> anyhow::Result<()> {
    for (index, entry) in config.file.fleet.clusters.iter().enumerate() {
        let (info, served) = check_name(&entry.name, all.get(&entry.name).is_ok())
            .and_then(|()| build(entry, config, sign_ins, kubeconfig))
            .map_err(|mistake| config.file.locate(&format!("clusters[{index}]."), mistake))?;
        all.add(info, Ok(served));
    }
    Ok(())
}

fn build(
    entry: &fleet::Cluster,
    config: &Config,
    sign_ins: &SignIns,
    kubeconfig: &Kubeconfig,
) -> Result<(ClusterInfo, Cluster), Mistake> {
    let (Found { cluster, info, own }, address_key) = find(entry, config, kubeconfig)?;
    let sign_in = entry.sign_in.as_ref().map(|name| {
        let names = sign_ins.named.iter().map(|each| each.info.name.as_str());
        let missing = || format!("signIns has no {name:?}{}", hint(name, names));
        sign_ins.get(name).ok_or_else(missing).at("signIn")
    });
    let sign_in = sign_in.transpose()?;
    for name in &entry.namespaces {
        let words = format!("{name:?} cannot be a namespace");
        require(is_name(name), "namespaces", &words)?;
    }
    let mut info = ClusterInfo {
        name: entry.name.clone(),
        label: entry.label.clone(),
        color: entry.color.map(|color| format!("{color:?}").to_lowercase()),
        namespace: entry.namespace.clone().or(info.namespace),
        namespaces: entry.namespaces.clone(),
        notice: entry.notice.clone().or(info.notice),
        sign_in: sign_in.map(|sign_in| sign_in.info.clone()),
        disabled: entry.disable.iter().map(|it| it.name().into()).collect(),
        durable_shells: entry.durable_shells,
        require_reason: requirement(entry)?,
        ..ClusterInfo::default()
    };
    for (key, is_set, mode) in [
        ("pinniped", entry.pinniped.is_some(), fleet::Mode::Pinniped),
        (
            "impersonate",
            entry.impersonate.is_some(),
            fleet::Mode::Impersonate,
        ),
    ] {
        let words = format!("this key and `mode: {key}` go together");
        require(is_set == (entry.mode == Some(mode)), key, &words)?;
    }
    let is_local = match entry.mode {
        Some(mode) => mode == fleet::Mode::Local,
        None => config.flags.local && sign_in.is_none() && own.is_some(),
    };
    let mode = if let Some(settings) = &entry.pinniped {
        let is_domain = settings.api_group_suffix.as_deref().is_none_or(is_name);
        let words = "expected a domain, such as pinniped.dev";
        require(is_domain, "pinniped.apiGroupSuffix", words)?;
        let provider = sign_in.and_then(|sign_in| sign_in.provider.clone());
        Mode::Pinniped(Concierge::new(settings, provider))
    } else if let Some(settings) = &entry.impersonate {
        impersonate(settings, config, sign_in, own)?
    } else if let Some(launch) = sign_ins.launch.as_ref().filter(|_| is_local) {
        let words = "local mode signs in by its launch link; remove this key";
        require(sign_in.is_none(), "signIn", words)?;
        let own = own.ok_or("local mode needs a context in place of server");
        local_mode(&mut info, launch, own.at("mode")?)
    } else {
        Mode::Passthrough
    };
    let served = Cluster::new(&entry.name, &cluster, mode);
    Ok((info, served.at(address_key)?))
}

fn requirement(entry: &fleet::Cluster) -> Result<Option<Requirement>, Mistake> {
    let (pattern, hint) = (entry.reason_pattern.clone(), entry.reason_hint.clone());
    for (key, value) in [("reasonPattern", &pattern), ("reasonHint", &hint)] {
        let words = "this key goes with `requireReason: true`";
        require(value.is_none() || entry.require_reason, key, words)?;
    }
    let requirement = entry
        .require_reason
        .then_some(Requirement { pattern, hint });
    ReasonRule::new(requirement.as_ref()).at("reasonPattern")?;
    Ok(requirement)
}

/// Where the cluster is, and the key that says so.
fn find(
    entry: &fleet::Cluster,
    config: &Config,
    kubeconfig: &Kubeconfig,
) -> Result<(Found, &'static str), Mistake> {
    let key = match (
        entry.server.is_some(),
        entry.context.is_some(),
        entry.in_cluster,
    ) {
        (true, false, false) => return Ok((of_server(entry, config)?, "server")),
        (false, _, false) => "context",
        (false, false, true) => "inCluster",
        (.., in_cluster) => {
            let key = if in_cluster { "inCluster" } else { "context" };
            return Err("set only one of server, context and inCluster").at(key);
        }
    };
    for (key, value) in [
        ("certificateAuthority", &entry.certificate_authority),
        (
            "certificateAuthorityData",
            &entry.certificate_authority_data,
        ),
        ("tlsServerName", &entry.tls_server_name),
        ("proxyUrl", &entry.proxy_url),
    ] {
        require(value.is_none(), key, "this key goes with server")?;
    }
    let name = entry.context.as_ref().unwrap_or(&entry.name);
    let mut contexts = kubeconfig.contexts.iter();
    let hint = hint(name, contexts.clone().map(|context| context.name.as_str()));
    let found = match contexts.find(|context| context.name == *name) {
        _ if entry.in_cluster => Found::of_pod(&config.flags.service_account_dir)
            .context("the gateway is not running in a pod"),
        Some(context) => Found::of_context(&config.flags, kubeconfig, context),
        None => Err(anyhow!(
            "the entry has no server, and the kubeconfig no context {name:?}{hint}"
        )),
    };
    Ok((found.at(key)?, key))
}

fn of_server(entry: &fleet::Cluster, config: &Config) -> Result<Found, Mistake> {
    let mut found = Found::default();
    if let Some(path) = &entry.certificate_authority {
        let path = config.file.resolve(path);
        let roots = read_text(Path::new(&path)).and_then(|pem| roots_in(&pem));
        roots.at("certificateAuthority")?;
        found.cluster.certificate_authority = Some(path);
    }
    found.cluster.server = entry.server.clone();
    found.cluster.certificate_authority_data = entry.certificate_authority_data.clone();
    found.cluster.tls_server_name = entry.tls_server_name.clone();
    found.cluster.proxy_url = entry.proxy_url.clone();
    Ok(found)
}

fn impersonate(
    settings: &porthole_cluster::Impersonate,
    config: &Config,
    sign_in: Option<&SignIn>,
    mut own: Option<CredentialSource>,
) -> Result<Mode, Mistake> {
    const TOKEN_FILE: &str = "impersonate.tokenFile";
    let provider = (sign_in.and_then(|sign_in| sign_in.provider.clone()))
        .ok_or("impersonation needs a sign-in with an issuer, to verify tokens by")
        .at("signIn")?;
    let has_prefix = settings.groups_claim.is_none() || settings.groups_prefix.is_some();
    let words = r#"this key is required with groupsClaim; it may be """#;
    require(has_prefix, "impersonate.groupsPrefix", words)?;
    if let Some(path) = &settings.token_file {
        let path = config.file.resolve(path);
        Credentials::from_token_file(Path::new(&path), "").at(TOKEN_FILE)?;
        own = Some(CredentialSource::TokenFile(path.into()));
    }
    let own = own.ok_or("this key is required with server");
    let impersonator = Box::new(Impersonator::new(provider, settings.clone()));
    Ok(Mode::Impersonate(
        impersonator,
        OwnCredential::new(own.at(TOKEN_FILE)?),
    ))
}
