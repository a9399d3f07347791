//! What a kubeconfig's context, or the gateway's pod, says of a cluster.

use std::path::Path;

use kube::config::{Cluster, Kubeconfig, NamedContext};
use porthole_access::sign_in::Launch;
use porthole_basics::ids::{digest, hex};
use porthole_cluster::kubeconfig::cluster_of;
use porthole_cluster::{CredentialSource, Mode, OwnCredential};
use porthole_protocol::api::{ClusterInfo, LOCAL_SIGN_IN, SignInInfo, SignInKind};

use crate::config::Flags;
use crate::config::values::is_segment;

/// Where a cluster is, and what else is known from the same source.
#[derive(Default)]
pub struct Found {
    pub cluster: Cluster,
    pub info: ClusterInfo,
    /// Where the gateway could get a credential of its own.
    pub own: Option<CredentialSource>,
}

impl Found {
    /// The cluster of `context`.
    pub fn of_context(
        flags: &Flags,
        kubeconfig: &Kubeconfig,
        context: &NamedContext,
    ) -> anyhow::Result<Self> {
        let cluster = cluster_of(kubeconfig, context)?.clone();
        let own = Some(CredentialSource::Context {
            kubeconfig: flags.kubeconfig.clone(),
            name: context.name.clone(),
            server: cluster.server.clone(),
        });
        let info = info_of(context);
        Ok(Self { cluster, info, own })
    }

    /// The cluster that the gateway's pod runs in, if it is in one. `folder` is its service account's.
    pub fn of_pod(folder: &Path) -> Option<Self> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let host = variable("KUBERNETES_SERVICE_HOST")?;
        let port = variable("KUBERNETES_SERVICE_PORT")?;
        let mut found = Self::default();
        found.cluster.server = Some(match host.contains(':') {
            true => format!("https://[{host}]:{port}"),
            false => format!("https://{host}:{port}"),
        });
        found.cluster.certificate_authority = Some(folder.join("ca.crt").display().to_string());
        found.info.name = "in-cluster".into();
        found.own = Some(CredentialSource::TokenFile(folder.join("token")));
        Some(found)
    }
}

/// The mode that lends `own` to the holder of the launch token, and tells the page so.
pub fn local_mode(info: &mut ClusterInfo, launch: &Launch, own: CredentialSource) -> Mode {
    info.sign_in = Some(SignInInfo {
        name: LOCAL_SIGN_IN.into(),
        kind: SignInKind::Local,
        label: "your kubeconfig".into(),
        sign_out_url: None,
    });
    Mode::Local(digest(launch.token.reveal()), OwnCredential::of_caller(own))
}

/// What the page is told of a context.
pub fn info_of(named: &NamedContext) -> ClusterInfo {
    let context = named.context.clone().unwrap_or_default();
    let mut extensions = context.extensions.iter().flatten();
    let ours = extensions.find(|extension| extension.name == "porthole");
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
