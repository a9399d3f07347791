//! The clusters that the gateway serves. They come from its configuration,
//! never from a request.

mod configured;

use anyhow::{Context, bail};
use kube::config::{Cluster, Kubeconfig, NamedContext};
use porthole_protocol::api::{ClusterInfo, Feature, LOCAL_SIGN_IN, SignInInfo, SignInKind};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::BearerToken;

use crate::config::{Config, is_segment};
use crate::ids::{digest, hex};
use crate::kubeconfig::{self, cluster_of};
use crate::sign_in::SignIns;
use crate::upstream::Upstream;
use porthole_cluster::{CredentialSource, Mode, OwnCredential};

/// Every cluster, usable or not.
pub struct Clusters(Vec<Entry>);

struct Entry {
    info: ClusterInfo,
    upstream: Option<Upstream>,
}

impl Entry {
    fn new(mut info: ClusterInfo, upstream: anyhow::Result<Upstream>) -> Self {
        match &upstream {
            Ok(upstream) => tracing::info!(
                cluster = info.name,
                server = upstream.server(),
                mode = upstream.mode(),
                "serving a cluster"
            ),
            Err(error) => {
                let problem = format!("{error:#}");
                tracing::warn!(cluster = info.name, problem, "a context cannot be used");
                info.problem = Some(problem);
            }
        }
        let upstream = upstream.ok();
        Self { info, upstream }
    }
}

impl Clusters {
    /// Those that the file lists, else one for each context of the kubeconfig,
    /// else the cluster that the gateway's pod runs in.
    pub fn load(settings: &Config, sign_ins: &SignIns) -> anyhow::Result<Self> {
        let mut all = Self::find(settings, sign_ins)?;
        for Entry { info, .. } in &mut all.0 {
            info.disabled.extend_from_slice(&settings.disable);
            info.disabled.sort();
            info.disabled.dedup();
        }
        Ok(all)
    }

    fn find(settings: &Config, sign_ins: &SignIns) -> anyhow::Result<Self> {
        if !settings.file.fleet.clusters.is_empty() {
            return configured::load(settings, sign_ins).map(Self);
        }
        if let Some(config) = kubeconfig::load(settings.kubeconfig.as_deref())? {
            if config.contexts.is_empty() {
                bail!("the kubeconfig has no contexts; `kubectl config set-context` adds one");
            }
            return Ok(Self::from_kubeconfig(&config, settings, sign_ins));
        }
        if settings.local {
            bail!("found no kubeconfig, which local mode needs; name one with --kubeconfig");
        }
        let cluster = own_cluster(settings)
            .context("found no kubeconfig, and this is not a pod; name one with --kubeconfig")?;
        let upstream = Upstream::new("in-cluster", &cluster, Mode::Passthrough, false)
            .context("cannot use the pod's own cluster")?;
        let info = ClusterInfo {
            name: "in-cluster".into(),
            ..ClusterInfo::default()
        };
        Ok(Self(vec![Entry::new(info, Ok(upstream))]))
    }

    fn from_kubeconfig(config: &Kubeconfig, settings: &Config, sign_ins: &SignIns) -> Self {
        let mut contexts: Vec<_> = config.contexts.iter().collect();
        contexts.sort_by_key(|context| {
            (
                config.current_context.as_ref() != Some(&context.name),
                &context.name,
            )
        });
        contexts.dedup_by_key(|context| &context.name);
        let entry = |context| {
            let mut info = info(context);
            let upstream = cluster_of(config, context).and_then(|cluster| {
                let mode = match &sign_ins.launch {
                    Some(launch) => local_mode(
                        &mut info,
                        &launch.token,
                        user_of(settings, context, cluster),
                    ),
                    None => Mode::Passthrough,
                };
                Upstream::new(&info.name, cluster, mode, false)
            });
            Entry::new(info, upstream)
        };
        Self(contexts.into_iter().map(entry).collect())
    }

    /// What the page is told.
    pub fn infos(&self) -> Vec<ClusterInfo> {
        self.0.iter().map(|entry| entry.info.clone()).collect()
    }

    /// Fails if `feature` is turned off in the cluster called `name`.
    pub fn allow(&self, name: &str, feature: Feature) -> Result<(), Failure> {
        let entry = self.0.iter().find(|entry| entry.info.name == name);
        match entry.and_then(|entry| entry.info.why_not(feature)) {
            Some(why) => Err(Failure::gateway(Refusal::TurnedOff, why)),
            None => Ok(()),
        }
    }

    /// The way to the cluster called `name`.
    pub fn get(&self, name: &str) -> Result<&Upstream, Failure> {
        let entry = self.0.iter().find(|entry| entry.info.name == name);
        let entry = entry.ok_or_else(|| {
            Failure::gateway(
                Refusal::UnknownCluster,
                format!("there is no cluster named {name:?}"),
            )
        })?;
        let broken = || {
            Failure::gateway(
                Refusal::BrokenCluster,
                entry.info.problem.clone().unwrap_or_default(),
            )
        };
        entry.upstream.as_ref().ok_or_else(broken)
    }
}

/// The cluster that the gateway's pod runs in, if it is in one.
fn own_cluster(settings: &Config) -> Option<Cluster> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let (host, port) =
        variable("KUBERNETES_SERVICE_HOST").zip(variable("KUBERNETES_SERVICE_PORT"))?;
    let host = if host.contains(':') {
        format!("[{host}]")
    } else {
        host
    };
    let authority = settings.service_account_dir.join("ca.crt");
    Some(Cluster {
        server: Some(format!("https://{host}:{port}")),
        certificate_authority: Some(authority.display().to_string()),
        ..Cluster::default()
    })
}

fn user_of(settings: &Config, context: &NamedContext, cluster: &Cluster) -> CredentialSource {
    CredentialSource::Context {
        kubeconfig: settings.kubeconfig.clone(),
        name: context.name.clone(),
        server: cluster.server.clone(),
    }
}

/// The mode that lends `own` to the holder of `launch`, and tells the page so.
fn local_mode(info: &mut ClusterInfo, launch: &BearerToken, own: CredentialSource) -> Mode {
    info.sign_in = Some(SignInInfo {
        name: LOCAL_SIGN_IN.into(),
        kind: SignInKind::Local,
        label: "your kubeconfig".into(),
        sign_out_url: None,
    });
    Mode::Local(digest(launch.reveal()), OwnCredential::new(own))
}

fn info(named: &NamedContext) -> ClusterInfo {
    let context = named.context.clone().unwrap_or_default();
    let ours = context
        .extensions
        .iter()
        .flatten()
        .find(|extension| extension.name == "porthole");
    let name = route_name(&named.name);
    ClusterInfo {
        label: (name != named.name).then(|| named.name.clone()),
        name,
        notice: ours.and_then(|ours| Some(ours.extension["notice"].as_str()?.to_owned())),
        namespace: context.namespace.filter(|namespace| !namespace.is_empty()),
        ..ClusterInfo::default()
    }
}

/// A context's name in URLs. One that had to change ends in a hash of the
/// original, so that no link ever comes to mean another cluster.
fn route_name(context: &str) -> String {
    if is_segment(context) {
        return context.to_owned();
    }
    let words = context
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let hash = hex(&digest(context)[..4]);
    words.chain([hash.as_str()]).collect::<Vec<_>>().join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn route_names_are_safe_and_distinct() {
        assert_eq!(route_name("gke_p_eu-1.prod"), "gke_p_eu-1.prod");
        assert_eq!(
            route_name("arn:aws:eks:eu-west-1:000000000000:cluster/prod"),
            "arn-aws-eks-eu-west-1-000000000000-cluster-prod-034142f6"
        );
        assert_ne!(route_name("a/b"), route_name("a:b"));
        for context in ["", "..", "生产"] {
            assert_eq!(route_name(context).len(), 8);
        }
    }
}
