//! A cluster from its entry in the configuration file.

use std::path::Path;

use kube::config::{Cluster, Kubeconfig};
use porthole_protocol::api::{ClusterInfo, SignInKind};
use porthole_protocol::target::is_name;

use super::{Entry, cluster_of, local_mode, own_cluster};
use crate::config::{Config, Place, fleet, hint};
use crate::credentials::Credentials;
use crate::kubeconfig;
use crate::sign_in::{SignIn, SignIns};
use crate::text::read_text;
use crate::upstream::Upstream;
use porthole_cluster::tls::roots_in;
use porthole_cluster::{
    Concierge, CredentialSource, Impersonate, Impersonator, Mode, OwnCredential,
};

/// The clusters that the file lists. A mistake in any is an error.
pub fn load(config: &Config, sign_ins: &SignIns) -> anyhow::Result<Vec<Entry>> {
    let file = &config.file;
    let needs_kubeconfig = file
        .fleet
        .clusters
        .iter()
        .any(|entry| entry.server.is_none() && !entry.in_cluster);
    let kubeconfig = match needs_kubeconfig {
        true => kubeconfig::load(config.kubeconfig.as_deref())?.unwrap_or_default(),
        false => Kubeconfig::default(),
    };
    let mut entries: Vec<Entry> = Vec::new();
    for (index, entry) in file.fleet.clusters.iter().enumerate() {
        let place = Place {
            file,
            path: format!("clusters[{index}]"),
        };
        place.name(
            &entry.name,
            entries.iter().any(|other| other.info.name == entry.name),
        )?;
        let reader = Reader {
            config,
            sign_ins,
            entry,
            place,
        };
        entries.push(reader.read(&kubeconfig)?);
    }
    Ok(entries)
}

struct Reader<'a> {
    config: &'a Config,
    sign_ins: &'a SignIns,
    entry: &'a fleet::Cluster,
    place: Place<'a>,
}

/// Where a cluster is, and what else is known from the same source.
struct Found {
    cluster: Cluster,
    info: ClusterInfo,
    own: Option<CredentialSource>,
    /// The key to blame if the address cannot be used.
    key: &'static str,
}

impl Reader<'_> {
    fn read(&self, kubeconfig: &Kubeconfig) -> anyhow::Result<Entry> {
        let (entry, place) = (self.entry, &self.place);
        let Found {
            cluster,
            info,
            own,
            key,
        } = self.find(kubeconfig)?;
        let sign_in = self.sign_in()?;
        let color = serde_json::to_value(entry.color)?;
        let mut info = ClusterInfo {
            name: entry.name.clone(),
            label: entry.label.clone(),
            color: color.as_str().map(str::to_owned),
            namespace: entry.namespace.clone().or(info.namespace),
            notice: entry.notice.clone().or(info.notice),
            sign_in: sign_in.map(|sign_in| sign_in.info.clone()),
            disabled: entry.disable.clone(),
            ..ClusterInfo::default()
        };
        let is_local = self.config.local && sign_in.is_none() && own.is_some();
        let usual = if is_local {
            fleet::Mode::Local
        } else {
            fleet::Mode::Passthrough
        };
        let mode = entry.mode.unwrap_or(usual);
        for (key, is_set, its_mode) in [
            ("pinniped", entry.pinniped.is_some(), fleet::Mode::Pinniped),
            (
                "impersonate",
                entry.impersonate.is_some(),
                fleet::Mode::Impersonate,
            ),
        ] {
            let words = format!("this key and `mode: {key}` go together");
            place.ensure(is_set == (mode == its_mode), key, &words)?;
        }
        let mode = match (&entry.pinniped, &entry.impersonate, &self.sign_ins.launch) {
            (Some(settings), ..) => {
                let is_good = settings.api_group_suffix.as_deref().is_none_or(is_name);
                place.ensure(
                    is_good,
                    "pinniped.apiGroupSuffix",
                    "expected a domain, such as pinniped.dev",
                )?;
                Mode::Pinniped(Concierge::new(
                    settings,
                    sign_in.and_then(|sign_in| sign_in.provider.clone()),
                ))
            }
            (_, Some(settings), _) => self.impersonate(settings, sign_in, own)?,
            (.., Some(launch)) if mode == fleet::Mode::Local => {
                place.ensure(
                    sign_in.is_none(),
                    "signIn",
                    "local mode signs in by its launch link; remove this key",
                )?;
                let own = own.ok_or_else(|| {
                    place.mistake("mode", "local mode needs a context in place of server")
                })?;
                local_mode(&mut info, &launch.token, own)
            }
            _ => Mode::Passthrough,
        };
        let behind_proxy = sign_in.is_some_and(|sign_in| sign_in.info.kind == SignInKind::Proxy);
        let upstream = Upstream::new(&entry.name, &cluster, mode, behind_proxy)
            .map_err(|error| place.mistake(key, error))?;
        Ok(Entry::new(info, Ok(upstream)))
    }

    fn find(&self, kubeconfig: &Kubeconfig) -> anyhow::Result<Found> {
        let (entry, place) = (self.entry, &self.place);
        let ways = [
            entry.server.is_some(),
            entry.context.is_some(),
            entry.in_cluster,
        ];
        let key = if entry.in_cluster {
            "inCluster"
        } else {
            "context"
        };
        place.ensure(
            ways.iter().filter(|way| **way).count() < 2,
            key,
            "set only one of server, context and inCluster",
        )?;
        let details = [
            ("certificateAuthority", &entry.certificate_authority),
            (
                "certificateAuthorityData",
                &entry.certificate_authority_data,
            ),
            ("tlsServerName", &entry.tls_server_name),
            ("proxyUrl", &entry.proxy_url),
        ];
        for (key, value) in details {
            place.ensure(
                value.is_none() || entry.server.is_some(),
                key,
                "this key goes with server",
            )?;
        }
        if entry.server.is_some() {
            let authority = entry
                .certificate_authority
                .as_ref()
                .map(|path| place.file.resolve(path));
            if let Some(path) = &authority {
                read_text(Path::new(path))
                    .and_then(|pem| roots_in(&pem))
                    .map_err(|error| place.mistake("certificateAuthority", error))?;
            }
            let cluster = Cluster {
                server: entry.server.clone(),
                certificate_authority: authority,
                certificate_authority_data: entry.certificate_authority_data.clone(),
                tls_server_name: entry.tls_server_name.clone(),
                proxy_url: entry.proxy_url.clone(),
                ..Cluster::default()
            };
            return Ok(Found {
                cluster,
                info: ClusterInfo::default(),
                own: None,
                key: "server",
            });
        }
        if entry.in_cluster {
            let token = self.config.service_account_dir.join("token");
            return Ok(Found {
                cluster: own_cluster(self.config)
                    .ok_or_else(|| place.mistake(key, "the gateway is not running in a pod"))?,
                info: ClusterInfo::default(),
                own: Some(CredentialSource::TokenFile(token)),
                key,
            });
        }
        let name = entry.context.as_ref().unwrap_or(&entry.name);
        let Some(context) = kubeconfig
            .contexts
            .iter()
            .find(|context| context.name == *name)
        else {
            let names: Vec<_> = kubeconfig
                .contexts
                .iter()
                .map(|context| context.name.as_str())
                .collect();
            let words = format!(
                "the entry has no server, and the kubeconfig no context {name:?}{}",
                hint(name, &names)
            );
            return Err(place.mistake(key, words));
        };
        let cluster = cluster_of(kubeconfig, context).map_err(|error| place.mistake(key, error))?;
        Ok(Found {
            cluster: cluster.clone(),
            info: super::info(context),
            own: Some(super::user_of(self.config, context, cluster)),
            key,
        })
    }

    fn sign_in(&self) -> anyhow::Result<Option<&SignIn>> {
        let find = |name: &String| {
            self.sign_ins.get(name).ok_or_else(|| {
                let names: Vec<_> = self
                    .sign_ins
                    .named
                    .iter()
                    .map(|each| each.info.name.as_str())
                    .collect();
                self.place.mistake(
                    "signIn",
                    format!("signIns has no {name:?}{}", hint(name, &names)),
                )
            })
        };
        self.entry.sign_in.as_ref().map(find).transpose()
    }

    fn impersonate(
        &self,
        settings: &Impersonate,
        sign_in: Option<&SignIn>,
        own: Option<CredentialSource>,
    ) -> anyhow::Result<Mode> {
        const TOKEN_FILE: &str = "impersonate.tokenFile";
        let place = &self.place;
        let provider = sign_in.and_then(|sign_in| sign_in.provider.clone());
        let provider = provider.ok_or_else(|| {
            place.mistake(
                "signIn",
                "impersonation needs a sign-in with an issuer, to verify tokens by",
            )
        })?;
        let has_prefix = settings.groups_claim.is_none() || settings.groups_prefix.is_some();
        place.ensure(
            has_prefix,
            "impersonate.groupsPrefix",
            r#"this key is required with groupsClaim; it may be """#,
        )?;
        let own = match &settings.token_file {
            Some(path) => {
                let path = place.file.resolve(path);
                Credentials::from_token_file(Path::new(&path), "")
                    .map_err(|error| place.mistake(TOKEN_FILE, error))?;
                CredentialSource::TokenFile(path.into())
            }
            None => {
                own.ok_or_else(|| place.mistake(TOKEN_FILE, "this key is required with server"))?
            }
        };
        Ok(Mode::Impersonate(
            Box::new(Impersonator::new(provider, settings.clone())),
            OwnCredential::new(own),
        ))
    }
}
